"""Measures the bands that lamps on mains make, as a rolling shutter reads one row after another."""

import cv2
import numpy as np

from ommatid_node.watching.silhouette import DOUBLING

_COLUMNS = 12
_FAINTEST, _DEEPEST = 6, 26  # log units from trough to crest, and to either side


def measure_bands(colours: np.ndarray, background: np.ndarray) -> np.ndarray | None:
    """Return how much brighter each row is than the background's, if there are bands."""
    step = max(1, colours.shape[1] // _COLUMNS)
    rows = colours[:, step // 2 :: step, 0].astype(np.int16) - background[:, step // 2 :: step, 0]
    rows.sort(axis=1)
    middle, third = rows[:, rows.shape[1] // 2], rows.shape[1] // 3
    if middle.max() - middle.min() < _FAINTEST:
        return None
    depth = np.abs(middle)
    is_even = (rows[:, -1 - third] - rows[:, third] <= 2 + depth // 4) & (depth <= _DEEPEST)
    even = np.flatnonzero(is_even)
    if 2 * len(even) < len(rows):
        return None
    bands = np.interp(np.arange(len(rows)), even, middle[even]).astype(np.float32)
    return cv2.blur(bands[:, None], (1, 3))  # so the edge of something wide stays sharp


def without_bands(colours: np.ndarray, bands: np.ndarray) -> np.ndarray:
    colours[..., 0] = np.clip(colours[..., 0] - bands + 0.5, 0, 255)
    return colours


def with_bands(picture: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """`bands` covers the picture's rows, at any resolution."""
    gains = cv2.resize(np.exp2(bands / DOUBLING), (1, len(picture)))
    return cv2.convertScaleAbs(picture * gains[..., None])
