"""Disturbed copies of a photo, which stand in for other days, other sides and other cameras."""

import cv2
import numpy as np

from ommatid_node.foreground import cut_out

# At most, either way. All but SHIFT, a share of the side, are logarithms.
STRETCH, ZOOM, SHIFT, GAIN, CAST = 0.3, 0.25, 0.06, 0.25, 0.08


def disturbed_copy(
    cutout: np.ndarray, turn: float, mirror: bool, rng: np.random.Generator
) -> np.ndarray:
    """Return the cutout in other light, turned by up to `turn` degrees and framed differently."""
    angle, stretch, zoom, right, down, gain, *cast = rng.uniform(-1, 1, 9)
    gains = np.exp(GAIN * gain + CAST * np.array(cast))
    # From further round, an object looks wider or narrower, and often like its mirror image.
    sides = (-1 if mirror else 1) * np.exp(STRETCH * stretch), 1
    shape = cv2.getRotationMatrix2D((0, 0), angle * turn, 1)[:, :2] * sides
    size = np.array(cutout.shape[1::-1])
    if cutout.shape[2] == 3:
        centre = size * (0.5 + SHIFT * np.array([right, down]))
        moved = _warped(cutout, shape * np.exp(ZOOM * zoom), centre, size, cv2.BORDER_REFLECT)
        return cv2.transform(moved, np.diag(gains))
    size = (np.abs(shape) @ size).astype(int) + 2
    moved = _warped(cutout, shape, size / 2, size, cv2.BORDER_CONSTANT)
    if zoom < 0:  # A cutout has one size, but from further away it is less sharp.
        moved = cv2.GaussianBlur(moved, (5, 5), 0.3 - zoom)
    return cut_out(cv2.transform(moved, np.diag([*gains, 1])))


def _warped(
    picture: np.ndarray, shape: np.ndarray, centre: np.ndarray, size: np.ndarray, border: int
) -> np.ndarray:
    """Apply the 2×2 matrix `shape`, and bring the picture's middle to `centre`."""
    warp = np.column_stack([shape, centre - shape @ picture.shape[1::-1] / 2])
    return cv2.warpAffine(picture, warp, size.tolist(), borderMode=border)
