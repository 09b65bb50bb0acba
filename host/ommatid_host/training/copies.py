"""Disturbed copies of a photo, which stand in for other days and other cameras."""

import cv2
import numpy as np


def disturbed_copy(image: np.ndarray, turn: float, rng: np.random.Generator) -> np.ndarray:
    height, width = image.shape[:2]
    angle, zoom, right, down, gain, *cast = rng.uniform(-1, 1, 8)
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), angle * turn, np.exp(0.2 * zoom))
    warp[:, 2] += 0.05 * right * width, 0.05 * down * height
    gains = np.ones(image.shape[2])
    gains[:3] = np.exp(0.3 * gain + 0.1 * np.array(cast))
    return cv2.transform(cv2.warpAffine(image, warp, (width, height)), np.diag(gains))
