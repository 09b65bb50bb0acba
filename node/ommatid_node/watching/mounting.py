"""How a camera is turned, and which parts of its view matter."""

import cv2
import numpy as np

from ommatid_node.watching import changes
from ommatid_node.watching.blobs import Blob
from ommatid_node.watching.reports import WatchSettings, Zone
from ommatid_node.watching.silhouette import Box


def upright(picture: np.ndarray, rotate: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(picture, -rotate // 90))


def upright_box(box: Box, shape: tuple[int, ...], rotate: int) -> Box:
    """`shape` is that of the frame as it came."""
    height, width = shape[:2]
    for _ in range(rotate // 90):
        box = Box(max(0, height - box.y - box.height), box.x, box.height, box.width)
        height, width = width, height
    return box


class Zones:
    """Masks of the frame as it comes: turning them once is cheaper than turning every frame."""

    def __init__(self, settings: WatchSettings, shape: tuple[int, int]) -> None:
        self.visible = cv2.bitwise_not(_mask(settings.ignore, shape, settings.rotate))
        self.watched = _mask(settings.watch or ((0, 0, 1, 1),), shape, settings.rotate)
        # What reaches in from an ignored zone is cut off just as at the edge of the frame.
        self._edge = self._rim_of(self.visible)

    def border(self, pose: np.ndarray | None) -> np.ndarray:
        """Mark the outermost pixels that the camera sees."""
        if pose is None:
            return self._edge
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        seen = cv2.warpAffine(
            np.full_like(self.visible, 255), pose, self._edge.shape[::-1], None, flags
        )
        return self._edge | self._rim_of(cv2.erode(seen, changes.SQUARE))

    def hold(self, blob: Blob) -> bool:
        """Whether the blob's middle is in a watched zone."""
        return bool(self.watched[int(blob.centre.imag), int(blob.centre.real)])

    @staticmethod
    def _rim_of(mask: np.ndarray) -> np.ndarray:
        inner = cv2.erode(mask, changes.SQUARE, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
        return cv2.subtract(mask, inner)


def _mask(zones: tuple[Zone, ...], shape: tuple[int, int], rotate: int) -> np.ndarray:
    mask = upright(np.zeros(shape, np.uint8), rotate)
    height, width = mask.shape
    for x, y, across, down in zones:
        rows = slice(int(y * height), int(np.ceil((y + down) * height)))
        mask[rows, int(x * width) : int(np.ceil((x + across) * width))] = 255
    return upright(mask, -rotate)
