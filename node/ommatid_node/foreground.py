"""Finds the object in a still photo, which comes with no empty frame to compare with."""

import cv2
import numpy as np

from ommatid_node import silhouette as shapes
from ommatid_node.silhouette import DOUBLING, Box

_SMALLEST_SIDE = 16  # pixels
_SMALLEST_OBJECT = 0.003  # share of the picture
_DARK = 64  # the brightest value that a black backdrop may have
_PLAIN = 14  # the most contrast that a plain ground may have, in log units


def cut_out(picture: np.ndarray) -> np.ndarray:
    """Crop to the object and return BGRA, or where no ground is plain, return the picture."""
    if picture.shape[2] == 4:
        mask = cv2.threshold(cv2.extractChannel(picture, 3), 127, 255, cv2.THRESH_BINARY)[1]
        if not cv2.countNonZero(mask):
            return np.zeros((*mask.shape, 3), np.uint8)
        colours = cv2.cvtColor(picture, cv2.COLOR_BGRA2BGR)
        return shapes.cropped(cv2.bitwise_and(colours, colours, mask=mask), mask)
    found = find_object(picture)
    return picture if found is None else shapes.cropped(picture, found)


def find_object(picture: np.ndarray) -> np.ndarray | None:
    """Return a reduced mask of the object, if it stands on a plain ground."""
    long_side = max(picture.shape[:2])
    small = shapes.reduced(picture, min(max(64, long_side // 2), 256))
    if min(small.shape[:2]) < _SMALLEST_SIDE:
        return None
    mask = _against_black(small)
    if mask is None:
        mask = _against_plain(small)
    if mask is None or not (parts := shapes.parts_of(mask)):
        return None
    height, width = mask.shape

    def is_inside(box: Box) -> bool:
        return min(box.x, box.y, width - box.x - box.width, height - box.y - box.height) > 0

    def is_central(box: Box) -> bool:
        return box.overlaps(Box(width // 3, height // 3, width // 3, height // 3))

    # What only peeps in at the border is the table's edge, or the next thing on it.
    parts = [part for part in parts if is_inside(part.box) or is_central(part.box)]
    if not parts or parts[0].area < _SMALLEST_OBJECT * mask.size:
        return None
    # Large pieces count however far off they lie: a crop to one of them would be arbitrary.
    kept = shapes.belonging_to(parts[0], parts)
    kept += [p for p in parts if p.area > parts[0].area / 4 and all(p is not k for k in kept)]
    return shapes.mask_of(kept, mask.shape)


def _rim(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[1], image[-2], image[:, 1], image[:, -2]])


def _against_black(small: np.ndarray) -> np.ndarray | None:
    """On an even, dark backdrop, all that is brighter is the object, and it may fill the frame."""
    values = shapes.strongest_channel(small)
    rim = _rim(values)
    if np.count_nonzero(rim < _DARK) < 0.4 * rim.size:
        return None
    counts = cv2.calcHist([values], [0], None, [_DARK // 4], [0, _DARK]).ravel().tolist()
    # The lowest values are padding, as around a photo that was turned, unless there are no others.
    black = sum(counts[:2])
    peak, level = max((sum(counts[at - 1 : at + 2]), at * 4 + 2) for at in range(3, len(counts)))
    if peak < 0.5 * (sum(counts) - black) or peak < 0.08 * values.size:
        peak, level = 0, 8
    if black + peak < 0.55 * sum(counts):
        return None
    limit = 1.25 * level + 10
    if np.count_nonzero(rim <= limit) < 0.4 * rim.size:
        return None
    return shapes.closed(cv2.threshold(values, limit, 255, cv2.THRESH_BINARY)[1])


def _against_plain(small: np.ndarray) -> np.ndarray | None:
    """The rim shows the ground's colours and how rough it is."""
    logs = shapes.logarithm(small)
    contrast = shapes.contrast(logs)
    rim = np.sort(_rim(contrast))
    roughness = int(rim[rim.size * 3 // 4])
    if roughness > _PLAIN:
        return None
    colours = shapes.opponents(logs)
    samples = np.sort(_rim(colours), axis=0).astype(int)
    low, high = samples[len(samples) // 8], samples[-len(samples) // 8]
    hue = 7 + roughness / 2
    foreign = shapes.outside(
        colours,
        low - np.array([1.2 * DOUBLING, hue, hue]),
        high + np.array([0.8 * DOUBLING, hue, hue]),
    )
    edges = cv2.threshold(contrast, 5 + 1.5 * roughness, 255, cv2.THRESH_BINARY)[1]
    if np.count_nonzero(_rim(edges | foreign)) > 0.15 * rim.size:
        return None
    return shapes.silhouette(foreign, edges)
