"""Finds the object in a still photo, which comes with no empty frame to compare with."""

import cv2
import numpy as np

from ommatid_node.watching import silhouette as shapes
from ommatid_node.watching.silhouette import DOUBLING, Box, Part

_SMALLEST_SIDE = 16  # pixels
_SMALLEST_OBJECT = 0.003  # share of the picture
_DARK = 16  # a black backdrop lies below this level, in steps of four values
_TINT = 13  # and its channels differ by at most this
_PLAIN = 11  # the most contrast that a plain background may have, in log units
# Shares of a picture that may be clear without outlining an object. A picture that meets only one
# of the two conditions must also show an object on a plain background.
_CORNERS = 0.1  # little is clear
_FRAME = 0.35  # it is symmetric, as rounded corners, an oval and a turned photo are
_STRAY = 0.01  # counts as symmetric
_LARGEST_INSIDE = 0.5  # of the picture, for such an object
_ASYMMETRY = 0.05  # share of the clear pixels; an object's own outline is seldom so regular


def cut_out(picture: np.ndarray) -> np.ndarray:
    """Crop to the object and return BGRA, or where no background is plain, return the picture."""
    if picture.shape[2] == 4:
        return _cut_by_alpha(picture)
    found = find_object(picture)
    return picture if found is None else shapes.cropped(picture, found)


def _cut_by_alpha(picture: np.ndarray) -> np.ndarray:
    """Transparency is the object's mask, unless it only trims the edges of a photo."""
    mask = shapes.above(cv2.extractChannel(picture, 3), 127)
    clear = 1 - cv2.countNonZero(mask) / mask.size
    if clear == 1:
        return np.zeros((*mask.shape, 3), np.uint8)
    colours = cv2.cvtColor(picture, cv2.COLOR_BGRA2BGR)
    regular = clear < _STRAY or (clear < _FRAME and _is_symmetric(mask))
    if regular and clear < _CORNERS:
        return cut_out(_filled(colours, mask))
    if regular or clear < _CORNERS:
        found = find_object(filled := _filled(colours, mask))
        if found is not None and cv2.countNonZero(found) < _LARGEST_INSIDE * found.size:
            return shapes.cropped(filled, found)
    return shapes.cropped(cv2.bitwise_and(colours, colours, mask=mask), mask)


def _is_symmetric(mask: np.ndarray) -> bool:
    """Whether half a turn leaves it alike, give or take the pixel by which drawing tools err."""
    unmatched = cv2.subtract(mask, cv2.dilate(cv2.flip(mask, -1), np.ones((3, 3), np.uint8)))
    return cv2.countNonZero(unmatched) <= _ASYMMETRY * (mask.size - cv2.countNonZero(mask))


def _filled(colours: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Give each hidden pixel the colour of the nearest that shows."""
    _, nearest = cv2.distanceTransformWithLabels(
        cv2.bitwise_not(mask), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return colours[mask > 0][nearest.astype(np.intp) - 1]


def find_object(picture: np.ndarray) -> np.ndarray | None:
    """Return a reduced mask of the object, if it stands on a plain background."""
    long_side = max(picture.shape[:2])
    small = shapes.reduced(picture, min(max(64, long_side // 2), 256))
    if min(small.shape[:2]) < _SMALLEST_SIDE:
        return None
    mask = _against_black(small)
    if mask is None:
        mask = _against_plain(small)
    if mask is None or not (parts := shapes.parts_of(mask)):
        return None
    least = parts[0].area / 100
    parts = [part for part in parts if part.area >= least and not _peeps_in(part, mask)]
    if not parts or parts[0].area < _SMALLEST_OBJECT * mask.size:
        return None
    # Large pieces count however far off they lie: a crop to one of them would be arbitrary.
    kept = shapes.belonging_to(parts[0], parts)
    kept += [p for p in parts if p.area > parts[0].area / 4 and all(p is not k for k in kept)]
    return shapes.mask_of(kept, mask.shape)


def _peeps_in(part: Part, mask: np.ndarray) -> bool:
    """Whether the border cuts through it, as through a table's edge or the next thing on it."""
    height, width = mask.shape
    if part.box.overlaps(Box(width // 3, height // 3, width // 3, height // 3)):
        return False
    contact = np.count_nonzero(shapes.rim(shapes.mask_of([part], mask.shape)))
    return bool(contact > 0.25 * cv2.arcLength(part.outline, True))


def _against_black(small: np.ndarray) -> np.ndarray | None:
    """On an even, dark backdrop, all that is brighter is the object, and it may fill the frame."""
    blue, green, red = cv2.split(small)
    values = cv2.max(cv2.max(blue, green), red)
    rim = np.bincount(shapes.rim(values) >> 2, minlength=64).tolist()
    if sum(rim[:_DARK]) < 0.25 * sum(rim):
        return None
    tint = cv2.subtract(values, cv2.min(cv2.min(blue, green), red))
    tinted = shapes.above(tint, _TINT)
    counts = cv2.calcHist([values], [0], ~tinted, [_DARK], [0, 4 * _DARK]).ravel().tolist()
    # The lowest values are padding, as around a photo that was turned, unless there are no others.
    peak, level = max((sum(counts[at - 1 : at + 2]) + counts[at], at) for at in range(3, _DARK))
    if peak < 0.05 * values.size:
        level = 2
    even = sum(rim[:2]) + sum(rim[max(2, level - 2) : level + 3])
    if even < max(0.25 * sum(rim), 0.65 * sum(rim[:_DARK])):
        return None
    bright = shapes.above(values, 5 * level + 12)
    mask = bright | tinted
    covered = np.count_nonzero(shapes.rim(mask)) / sum(rim)
    # One object leaves the corners free, unlike a heap in a dark crate.
    corners = sum(bool(mask[y, x]) for y in (1, -2) for x in (1, -2))
    return shapes.closed(mask) if covered < (0.4 if corners > 1 else 0.75) else None


def _against_plain(small: np.ndarray) -> np.ndarray | None:
    """The rim shows the background's colours and how rough it is."""
    logs = shapes.logarithm(small)
    contrast = shapes.contrast(logs)
    rim = np.sort(shapes.rim(contrast))
    roughness = int(rim[rim.size * 3 // 4])
    if roughness > _PLAIN:
        return None
    colours = shapes.opponents(logs)
    samples = np.sort(shapes.rim(colours), axis=0).astype(int)
    low, high = samples[len(samples) // 8], samples[-len(samples) // 8]
    hue = 7 + roughness // 2
    low = low - np.array([DOUBLING * 5 // 4, hue, hue])
    high = high + np.array([DOUBLING * 3 // 4, hue, hue])
    foreign = shapes.outside(colours, low.tolist(), high.tolist())
    edges = shapes.above(contrast, 5 + roughness * 3 // 2)
    if np.count_nonzero(shapes.rim(edges | foreign)) > 0.15 * rim.size:
        return None
    mask = shapes.silhouette(foreign, edges)
    # A background that is plain only at the rim leaves many pieces, and edges that belong to none.
    areas = [part.area for part in shapes.parts_of(mask)] or [0]
    stray = cv2.countNonZero(cv2.subtract(edges, cv2.dilate(mask, np.ones((5, 5), np.uint8))))
    return None if stray > 0.004 * mask.size and areas[0] < 0.7 * (sum(areas) + stray / 2) else mask
