"""Runs the `neural` recipe's network in OpenCV, and pools its feature maps."""

import hashlib
import threading
import zlib
from collections.abc import Sequence
from typing import ClassVar
from weakref import WeakValueDictionary

import cv2
import numpy as np

from ommatid_node.errors import DamagedError
from ommatid_node.watching.silhouette import reduced

SIDE = 160
FEATURES = 2 * (40 + 112 + 960)  # two for each channel at strides 8, 16 and 32
_CENTRE = 0.8  # of each side of a picture with no mask; more was worse on validation splits
_ROOM = 0.9  # of the side, for a masked object
_GREY = 128
# ImageNet's, in RGB order
_MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1) * 255
_FLOAT_BYTES = 4
_LARGEST_GRAPH = 32 << 20  # bytes


def network_picture(cutout: np.ndarray) -> np.ndarray:
    """Return SIDE × SIDE BGR: a masked object in its own shape on grey, or a picture's centre."""
    height, width = cutout.shape[:2]
    if cutout.shape[2] == 3:
        longest = min(height, width) * 4 // 3  # A panorama is cut, and not squeezed.
        rows, columns = (max(1, int(min(side, longest) * _CENTRE)) for side in (height, width))
        top, left = (height - rows) // 2, (width - columns) // 2
        return _resized(cutout[top : top + rows, left : left + columns], SIDE, SIDE)
    on_grey = np.full((height, width, 3), _GREY, np.uint8)
    mask = np.bitwise_and(cv2.extractChannel(cutout, 3), 128)
    on_grey[:] = cv2.copyTo(cv2.cvtColor(cutout, cv2.COLOR_BGRA2BGR), mask, on_grey)
    scale = _ROOM * SIDE / max(height, width)
    rows, columns = (max(1, int(side * scale)) for side in (height, width))
    top, left = (SIDE - rows) // 2, (SIDE - columns) // 2
    picture = np.full((SIDE, SIDE, 3), _GREY, np.uint8)
    picture[top : top + rows, left : left + columns] = _resized(on_grey, columns, rows)
    return picture


def _resized(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    small = reduced(picture, 2 * max(width, height))
    return cv2.resize(small, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)


def network_input(picture: np.ndarray) -> np.ndarray:
    """Return 1 × 3 × height × width, as networks that learnt from ImageNet expect."""
    planes = np.ascontiguousarray(picture.transpose(2, 0, 1)[2::-1], np.float32)
    return ((planes - _MEAN) / _DEVIATION)[None]


def channel_statistics(maps: Sequence[np.ndarray]) -> np.ndarray:
    """Return each channel's mean and standard deviation, for maps of 1 × channels × ...."""
    by_width = sorted(maps, key=lambda each: each.shape[1])  # OpenCV's order differs by version.
    channels = [each.reshape(each.shape[1], -1) for each in by_width]
    return np.concatenate([part for each in channels for part in (each.mean(1), each.std(1))])


class Network:
    """An ONNX graph. It is kept packed, since a small board has no room for a second copy."""

    _loaded: ClassVar[WeakValueDictionary] = WeakValueDictionary()

    def __init__(self, packed: np.ndarray, size: int) -> None:
        self.packed, self.size = packed, size
        self._net: cv2.dnn.Net | None = None  # A host that only decodes never needs it.
        self._lock = threading.Lock()

    @classmethod
    def shared(cls, packed: np.ndarray, size: int) -> "Network":
        """A new profile mostly has the old one's network, which then need not be loaded twice."""
        return cls._loaded.setdefault(
            (hashlib.sha256(packed.data).digest(), size), cls(packed, size)
        )

    @classmethod
    def from_onnx(cls, graph: bytes) -> "Network":
        """Like bytes of the floats are put together, as they then compress better."""
        padded = np.frombuffer(graph + bytes(-len(graph) % _FLOAT_BYTES), np.uint8)
        packed = zlib.compress(padded.reshape(-1, _FLOAT_BYTES).T.tobytes())
        return cls.shared(np.frombuffer(packed, np.uint8), len(graph))

    def pool(self, picture: np.ndarray) -> np.ndarray:
        values = network_input(picture)
        try:
            with self._lock:
                self._net = self._net or cv2.dnn.readNetFromONNX(self._unpacked())
                self._net.setInput(values)
                maps = self._net.forward(self._net.getUnconnectedOutLayersNames())
                return channel_statistics(maps).reshape(FEATURES)
        except (cv2.error, zlib.error, ValueError) as error:
            raise DamagedError(
                f"OpenCV {cv2.__version__} cannot run the profile's network"
            ) from error

    def _unpacked(self) -> np.ndarray:
        planes = np.frombuffer(
            zlib.decompressobj().decompress(self.packed.data, _LARGEST_GRAPH), np.uint8
        )
        return planes.reshape(_FLOAT_BYTES, -1).T.ravel()[: self.size]
