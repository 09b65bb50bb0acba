"""Histograms of an image's texture and colours. histograms.h defines them."""

import numpy as np

from ommatid_native._kernels import lib
from ommatid_native.arrays import pointer

PARTS: tuple[int, ...] = lib.HISTOGRAM_PATTERNS, lib.HISTOGRAM_COLOURS, lib.HISTOGRAM_COLOURS
MAX_SIDE: int = lib.HISTOGRAM_MAX_SIDE

# By a hue's distance from grey, which is at 5, 5 and spreads to its neighbours: noise may push a
# seventh of the pixels one hue further, but next to none beyond.
_STEPS = np.maximum.outer(*[abs(np.arange(12) - 5)] * 2).repeat(4)
_COLOURFULNESS = np.select([_STEPS > 2, _STEPS == 2], [1000, 20]).astype(np.int64)


def is_grey(colours: np.ndarray) -> bool:
    """Tell from either histogram of colours."""
    return bool(np.square(colours, dtype=np.int64) @ _COLOURFULNESS < lib.HISTOGRAM_LENGTH**2)


def histograms(image: np.ndarray, emphasis: np.ndarray) -> np.ndarray:
    """Return the int16 parts, end to end, of a square BGRA image. `emphasis` has half its side."""
    if (side := len(image)) % 2 or not 8 <= side <= MAX_SIDE:
        raise ValueError(f"the side must be even, from 8 to {MAX_SIDE}")
    values = np.empty(sum(PARTS), np.int16)
    lib.histograms_describe(
        pointer(image, np.uint8, (side, side, 4)),
        side,
        pointer(emphasis, np.uint8, (side // 2, side // 2)),
        pointer(values, np.int16, values.shape),
    )
    return values
