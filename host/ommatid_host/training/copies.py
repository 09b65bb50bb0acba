"""Disturbed copies of a photo, which stand in for other days and other cameras."""

import cv2
import numpy as np

from ommatid_node.foreground import cut_out

ZOOM, SHIFT, GAIN, CAST = 0.25, 0.06, 0.3, 0.1  # at most, either way


def disturbed_copy(cutout: np.ndarray, turn: float, rng: np.random.Generator) -> np.ndarray:
    """Return the cutout in other light, turned by up to `turn` degrees and framed differently."""
    angle, zoom, right, down, gain, *cast = rng.uniform(-1, 1, 8)
    gains = np.exp(GAIN * gain + CAST * np.array(cast))
    height, width = cutout.shape[:2]
    if cutout.shape[2] == 3:
        warp = cv2.getRotationMatrix2D((width / 2, height / 2), angle * turn, np.exp(ZOOM * zoom))
        warp[:, 2] += SHIFT * right * width, SHIFT * down * height
        moved = cv2.warpAffine(cutout, warp, (width, height), borderMode=cv2.BORDER_REFLECT)
        return cv2.transform(moved, np.diag(gains))
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), angle * turn, 1)
    size = np.abs(warp[:, :2]) @ (width, height) + 2
    warp[:, 2] += (size - (width, height)) / 2
    moved = cv2.warpAffine(cutout, warp, size.astype(int).tolist())
    if zoom < 0:  # as if from further away
        moved = cv2.GaussianBlur(moved, (5, 5), 0.3 - zoom)
    return cut_out(cv2.multiply(moved, (*gains, 1.0)))
