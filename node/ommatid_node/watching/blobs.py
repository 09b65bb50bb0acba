"""Connected pieces of a look's foreground."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ommatid_node.watching.silhouette import Box

SMALLEST_AREA = 10  # pixels: about a 1,500th of the frame
MOST_BLOBS = 32
_THIN = 0.2  # a string or a corner meets the border along less than this share of a blob's size
_PALETTE_BINS, _PALETTE_RANGES = [10, 14, 14], [0, 180, 93, 163, 93, 163]


class Blob(NamedTuple):
    box: Box
    mask: np.ndarray  # of the box
    area: int
    contact: int  # pixels along the border of the view

    @property
    def size(self) -> float:
        return math.sqrt(self.area)

    @property
    def centre(self) -> complex:
        return complex(self.box.x + self.box.width / 2, self.box.y + self.box.height / 2)

    @property
    def centroid(self) -> complex:
        """It is dearer than `centre`, but a wisp at the outline hardly moves it."""
        sums = cv2.moments(self.mask, binaryImage=True)
        middle = complex(sums["m10"], sums["m01"]) / max(1, sums["m00"])
        return complex(self.box.x, self.box.y) + middle

    @property
    def is_whole(self) -> bool:
        """Whether the border neither cuts it nor lets an arm in to hold it."""
        return self.contact <= _THIN * self.size

    def paint(self, image: np.ndarray, level: int = 255) -> None:
        image[self.box.slices][self.mask > 0] = level

    def palette(self, colours: np.ndarray) -> np.ndarray:
        """A histogram of its colours that sums to 1."""
        crop = np.clip(colours[self.box.slices], (0, 98, 98), 157).astype(np.uint8)
        counts = cv2.calcHist([crop], [0, 1, 2], self.mask, _PALETTE_BINS, _PALETTE_RANGES)
        counts = counts.reshape(_PALETTE_BINS)
        for axis in range(3):  # or a slight change of light would move a colour to another bin
            counts = counts + (np.roll(counts, 1, axis) + np.roll(counts, -1, axis)) / 2
        return counts.ravel() / max(1, counts.sum())


def find_blobs(foreground: np.ndarray, border: np.ndarray) -> list[Blob]:
    """Largest first. `border` marks the edge of the view."""
    outlines, _ = cv2.findContours(foreground, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = [(Box(*cv2.boundingRect(outline)), outline) for outline in outlines]
    boxes.sort(key=lambda pair: -pair[0].width * pair[0].height)
    blobs = []
    for box, outline in boxes[:MOST_BLOBS]:
        if box.width * box.height < SMALLEST_AREA:
            break
        mask = np.zeros((box.height, box.width), np.uint8)
        cv2.drawContours(mask, [outline], 0, (255,), cv2.FILLED, offset=(-box.x, -box.y))
        if (area := cv2.countNonZero(mask)) >= SMALLEST_AREA:
            contact = cv2.countNonZero(cv2.bitwise_and(mask, border[box.slices]))
            blobs.append(Blob(box, mask, area, contact))
    return sorted(blobs, key=lambda blob: -blob.area)


def joined(blobs: Sequence[Blob]) -> Blob:
    if len(blobs) == 1:
        return blobs[0]
    x, y = min(blob.box.x for blob in blobs), min(blob.box.y for blob in blobs)
    right = max(blob.box.x + blob.box.width for blob in blobs)
    bottom = max(blob.box.y + blob.box.height for blob in blobs)
    canvas = np.zeros((bottom, right), np.uint8)
    for blob in blobs:
        blob.paint(canvas)
    area, contact = sum(blob.area for blob in blobs), sum(blob.contact for blob in blobs)
    return Blob(Box(x, y, right - x, bottom - y), canvas[y:, x:].copy(), area, contact)


def likeness(palette: np.ndarray, other: np.ndarray) -> float:
    """The Bhattacharyya coefficient: 1 for the same colours, 0 for none in common."""
    return float(np.sqrt(palette * other).sum())


def common_area(a: Box, b: Box) -> int:
    across = min(a.x + a.width, b.x + b.width) - max(a.x, b.x)
    down = min(a.y + a.height, b.y + b.height) - max(a.y, b.y)
    return across * down if across > 0 and down > 0 else 0


def gap(a: Box, b: Box) -> int:
    across = max(a.x, b.x) - min(a.x + a.width, b.x + b.width)
    down = max(a.y, b.y) - min(a.y + a.height, b.y + b.height)
    return max(0, across, down)
