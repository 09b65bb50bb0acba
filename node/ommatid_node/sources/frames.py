"""What every source has in common."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import cv2
import numpy as np

from ommatid_node.faults import Finding

FRAME_SIZE = (640, 480)  # asked of cameras; larger frames are reduced to its long side


class Frame(NamedTuple):
    picture: np.ndarray
    time: float  # live: monotonic seconds at capture; files: seconds from the first frame


class Source(ABC):
    live = False  # it runs by itself and skips frames; otherwise the reader sets the pace
    stills = False  # each frame is a photo of its own, rather than a moment of one scene
    finished = False  # `read` has met the end of the files
    finding: Finding | None = None  # why a live source gives no frames

    @abstractmethod
    def read(self, timeout: float) -> Frame | None:
        """Return the next frame, or None at the end or after `timeout` seconds."""

    def close(self) -> None:
        self.finished = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def reduced(picture: np.ndarray) -> np.ndarray:
    height, width = picture.shape[:2]
    scale = FRAME_SIZE[0] / max(height, width)
    if scale >= 1:
        return picture
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
