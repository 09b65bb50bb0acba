"""Cutouts as a model keeps them: a small JPEG, then a PNG of the mask if there is one."""

import cv2
import numpy as np

from ommatid_node.watching.silhouette import above, reduced

LONG_SIDE = 256  # twice a working image's, which leaves room to crop and to zoom copies
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 92]
if hasattr(cv2, "IMWRITE_JPEG_SAMPLING_FACTOR"):  # words depend on fine colour; from OpenCV 4.7
    _JPEG += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
_PNG_START = b"\xff\xd9\x89PNG"  # with the end of the JPEG, which cannot occur inside it


def pack_cutout(cutout: np.ndarray) -> bytes:
    small = reduced(cutout, LONG_SIDE)
    data = cv2.imencode(".jpg", np.ascontiguousarray(small[..., :3]), _JPEG)[1].tobytes()
    if small.shape[2] == 4:
        mask = above(cv2.extractChannel(small, 3), 127)
        data += cv2.imencode(".png", mask, [cv2.IMWRITE_PNG_BILEVEL, 1])[1].tobytes()
    return data


def is_cut_out(data: bytes) -> bool:
    """Whether the object was told from its background."""
    return _PNG_START in data


def unpack_cutout(data: bytes) -> np.ndarray:
    buffer = np.frombuffer(data, np.uint8)
    parts = [cv2.imdecode(buffer, cv2.IMREAD_COLOR)]
    if is_cut_out(data):
        parts.append(cv2.imdecode(buffer[data.index(_PNG_START) + 2 :], cv2.IMREAD_GRAYSCALE))
    return np.dstack(parts)  # type: ignore[arg-type]


def small_jpeg(picture: np.ndarray, long_side: int) -> bytes:
    """Return a picture for the console, with hidden pixels black."""
    small = reduced(picture, long_side)
    if small.shape[2] == 4:
        small = small[..., :3] * (small[..., 3:] > 127)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
