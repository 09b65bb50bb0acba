"""Tells an object from its background, for still photos and live frames alike.

It works on logarithms, where light adds and subtracts. A shadow or a lamp then moves the three
channels together and gradually, whereas an object has a colour of its own or a sharp outline.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

DOUBLING = 42  # log units in a factor of two
_DARK = 20  # added before the logarithm, so that noise in dark pixels stays small
_LOGARITHMS = np.round(DOUBLING * np.log2(1 + np.arange(256) / _DARK)).astype(np.uint8)
_TO_OPPONENTS = np.array([[0, 1, 0, 0], [1, -1, 0, 128], [0, -1, 1, 128]], np.float32)
_SQUARE = np.ones((3, 3), np.uint8)
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def grown(self, margin: int) -> "Box":
        """It may reach past the right and the bottom of an image, where slices stop anyway."""
        x, y = max(0, self.x - margin), max(0, self.y - margin)
        return Box(x, y, self.x + self.width + margin - x, self.y + self.height + margin - y)

    def overlaps(self, other: "Box") -> bool:
        return -other.width < other.x - self.x < self.width and (
            -other.height < other.y - self.y < self.height
        )


class Part(NamedTuple):
    """A connected piece of a mask."""

    area: float
    box: Box
    outline: np.ndarray


def reduced(picture: np.ndarray, long_side: int) -> np.ndarray:
    """Shrink by way of an exact half, which OpenCV does far faster than other area averages."""
    height, width = picture.shape[:2]
    scale = max(height, width) / long_side
    if scale <= 1:
        return picture
    size = max(1, round(width / scale)), max(1, round(height / scale))
    if scale > 2:
        picture = _resized(picture, (2 * size[0], 2 * size[1]))
    return _resized(picture, size)


def _resized(image: np.ndarray, size: Sequence[int]) -> np.ndarray:
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR_EXACT)  # alike on every CPU


def logarithm(picture: np.ndarray) -> np.ndarray:
    return cv2.LUT(picture, _LOGARITHMS)


def opponents(logs: np.ndarray) -> np.ndarray:
    """Green, then blue and red against green about 128. Light changes only the first."""
    return cv2.transform(logs, _TO_OPPONENTS)


def strongest_channel(picture: np.ndarray) -> np.ndarray:
    blue, green, red = cv2.split(picture)
    return cv2.max(cv2.max(blue, green), red)


def contrast(logs: np.ndarray) -> np.ndarray:
    """The range of values around each pixel."""
    return strongest_channel(cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, _SQUARE))


def above(image: np.ndarray, level: int) -> np.ndarray:
    return cv2.threshold(image, level, 255, cv2.THRESH_BINARY)[1]


def outside(colours: np.ndarray, low: Sequence[int], high: Sequence[int]) -> np.ndarray:
    return cv2.bitwise_not(cv2.inRange(colours, tuple(low), tuple(high)))


def rim(image: np.ndarray) -> np.ndarray:
    """The pixels around the border, one step in, since the outermost are often spoilt."""
    return np.concatenate([image[1], image[-2], image[:, 1], image[:, -2]])


def silhouette(foreign: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Join pixels of a colour that the background lacks with all that sharp edges enclose."""
    foreign = cv2.morphologyEx(foreign, cv2.MORPH_OPEN, _SQUARE)
    # Edges lie a pixel to each side of an outline. Opening drops lone lines, such as a table's rim.
    enclosed = cv2.erode(filled(closed(edges | foreign)), _SQUARE)
    return closed(cv2.max(cv2.morphologyEx(enclosed, cv2.MORPH_OPEN, _DISC), foreign))


def closed(mask: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _SQUARE)


def filled(mask: np.ndarray) -> np.ndarray:
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros_like(mask), outlines, -1, (255,), cv2.FILLED)


def parts_of(mask: np.ndarray) -> list[Part]:
    """Largest first."""
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    parts = [Part(cv2.contourArea(line), Box(*cv2.boundingRect(line)), line) for line in outlines]
    return sorted(parts, key=lambda part: -part.area)


def belonging_to(main: Part, parts: Sequence[Part]) -> list[Part]:
    """An object falls into pieces where a band of it has the colour of the background."""
    reach = main.box.grown(max(main.box.width, main.box.height) // 3)
    return [part for part in parts if part.area >= main.area / 40 and reach.overlaps(part.box)]


def mask_of(parts: Sequence[Part], shape: Sequence[int]) -> np.ndarray:
    outlines = [part.outline for part in parts]
    return cv2.drawContours(np.zeros(shape[:2], np.uint8), outlines, -1, (255,), cv2.FILLED)


def scaled_box(box: Box, mask: np.ndarray, picture: np.ndarray) -> Box:
    """Carry a box from a reduced mask to the picture that it was made from."""
    down, across = picture.shape[0] / mask.shape[0], picture.shape[1] / mask.shape[1]
    x, y = round(box.x * across), round(box.y * down)
    return Box(
        x, y, round((box.x + box.width) * across) - x, round((box.y + box.height) * down) - y
    )


def cropped(picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the part of a BGR picture that a reduced mask covers, with the mask as alpha."""
    box = Box(*cv2.boundingRect(mask))
    cutout = cv2.cvtColor(picture[scaled_box(box, mask, picture).slices], cv2.COLOR_BGR2BGRA)
    alpha = _resized(mask[box.slices], cutout.shape[1::-1])
    # The high threshold trims the outermost pixels, which are partly background.
    return cv2.insertChannel(above(alpha, 208), cutout, 3)
