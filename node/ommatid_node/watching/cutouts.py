"""Outlines a tracked blob finely, and tells a thing from a shadow or a place that it has left."""

from typing import NamedTuple

import cv2
import numpy as np

from ommatid_node.watching import changes
from ommatid_node.watching import silhouette as shapes
from ommatid_node.watching.background import Background, Look
from ommatid_node.watching.bands import with_bands
from ommatid_node.watching.blobs import Blob
from ommatid_node.watching.exposure import Exposure
from ommatid_node.watching.silhouette import Box, Part

_NOISE = 4  # grey levels
_SLIP = 8  # fine pixels by which scenery may have shifted


class Shot(NamedTuple):
    """The part of a frame around a blob, kept in case it turns out to be the best."""

    time: float
    merit: float
    blob: Blob
    region: Box  # in the look's small images
    place: Box  # the same in the frame
    picture: np.ndarray
    others: np.ndarray  # marks other objects in the region
    exposure: Exposure
    bands: np.ndarray | None  # of the region

    @classmethod
    def of(cls, blob: Blob, look: Look, objects: np.ndarray, merit: float = 0) -> "Shot":
        height, width = objects.shape
        x, y, across, down = blob.box.grown(4 + round(blob.size / 5))
        region = Box(x, y, min(across, width - x), min(down, height - y))
        others = objects[region.slices].copy()
        blob._replace(box=_within(blob.box, region)).paint(others, 0)
        place = shapes.scaled_box(region, objects, look.frame)
        if look.pose is not None:  # over so small a part, a sway is only a shift
            middle = np.array([blob.centre.real, blob.centre.imag])
            shift = (look.pose @ (*middle, 1) - middle) * look.frame.shape[1] / width
            place = place._replace(x=place.x + round(shift[0]), y=place.y + round(shift[1]))
        place, picture = _cropped(look.frame, place)
        bands = None if look.bands is None else look.bands[region.slices[0]]
        return cls(look.time, merit, blob, region, place, picture, others, look.exposure, bands)


class Outline:
    """A shot held against the background, at twice the resolution of tracking."""

    def __init__(self, shot: Shot, background: Background) -> None:
        self.shot = shot
        self._region = Box(*(2 * value for value in shot.region))
        self._scene = background.picture
        self._now = cv2.resize(shot.picture, self._region[2:], interpolation=cv2.INTER_AREA)
        self._before = shot.exposure.applied(background.picture[self._region.slices])
        if shot.bands is not None:
            self._before = with_bands(self._before, shot.bands)
        rough = np.zeros_like(shot.others)
        shot.blob._replace(box=_within(shot.blob.box, shot.region)).paint(rough)
        self._rough = self._enlarged(rough)
        self.mask = self._refined(self._enlarged(background.waver[shot.region.slices]))

    def cutout(self) -> tuple[np.ndarray, Box]:
        """Return BGRA at the frame's resolution, and where it lies in the frame."""
        picture, place = self.shot.picture, self.shot.place
        mask = _without_arm(self.mask) if not self.shot.blob.is_whole else self.mask
        if min(picture.shape[:2]) < min(mask.shape):
            picture_sized = cv2.resize(mask, picture.shape[1::-1], interpolation=cv2.INTER_AREA)
            mask = shapes.above(picture_sized, 127 if picture_sized.max() > 127 else -1)
        box = shapes.scaled_box(Box(*cv2.boundingRect(mask)), mask, picture)
        x, y = max(0, place.x + box.x), max(0, place.y + box.y)
        return shapes.cropped(picture, mask), box._replace(x=x, y=y)

    def sharpness(self) -> float:
        """Its outline's contrast in the frame over that in the background; below 1, it left."""
        outline = cv2.morphologyEx(self.mask, cv2.MORPH_GRADIENT, changes.SQUARE)
        outline = cv2.subtract(
            outline, cv2.dilate(self._enlarged(self.shot.others), changes.SQUARE)
        )
        now, before = (
            cv2.mean(shapes.contrast(shapes.logarithm(image)), outline)[0]
            for image in (self._now, self._before)
        )
        return (now + 1) / (before + 1)

    def strength(self) -> tuple[float, float]:
        """How far its brightness and its hue lie from the background's, in log units."""
        now, before = changes.colours_of(self._now), changes.colours_of(self._before)
        brightness, blue, red, _ = cv2.mean(cv2.absdiff(now, before), self.mask)
        return brightness, blue + red

    def is_only_light(self) -> bool:
        """Whether the background's texture shows through it, as through a shadow or a sunbeam."""
        inside = cv2.erode(self.mask, changes.SQUARE, iterations=2) > 0
        if np.count_nonzero(inside) < 40:
            return False
        now, before = (_texture(image)[inside] for image in (self._now, self._before))
        energies = float(now @ now), float(before @ before)
        return bool(now @ before > 0.8 * np.sqrt(energies[0] * energies[1]) + len(now) / 4)

    def is_shifted_scenery(self) -> bool:
        """Whether the background holds the same thing close by, as when a branch has bent."""
        box = Box(*cv2.boundingRect(self.mask))
        at = box._replace(x=box.x + self._region.x, y=box.y + self._region.y)
        around = self.shot.exposure.applied(self._scene[at.grown(_SLIP).slices])
        now, mask = self._now[box.slices], self.mask[box.slices]
        errors = cv2.matchTemplate(around, now, cv2.TM_SQDIFF, mask=mask)
        unmoved = cv2.norm(now, self._before[box.slices], cv2.NORM_L2SQR, mask)
        return bool(errors.min() < 0.3 * unmoved)

    def _enlarged(self, image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, self._region[2:], interpolation=cv2.INTER_NEAREST)

    def _refined(self, waver: np.ndarray) -> np.ndarray:
        slack = np.full_like(self._before, _NOISE)
        low, high = cv2.subtract(self._before, slack), cv2.add(self._before, slack)
        near = cv2.min(cv2.max(self._now, low), high)
        ratio = cv2.addWeighted(shapes.logarithm(self._now), 1, shapes.logarithm(near), -1, 128)
        # Shake and compression leave traces along the background's own edges.
        traces = shapes.contrast(shapes.logarithm(self._before))
        contrast = cv2.addWeighted(shapes.contrast(ratio), 1, traces, -0.3, 0)
        bare = np.sort(contrast[self._rough == 0])
        noise = int(bare[len(bare) // 3]) if len(bare) else 0
        deviation = cv2.absdiff(shapes.opponents(ratio), np.full_like(ratio, 128))
        excess = cv2.subtract(deviation, changes.vividness(changes.colours_of(self._before)))
        foreign = changes.foreign(excess, 3 + noise // 2)
        edges = shapes.above(contrast, 8 + 2 * noise)
        # Beyond the rough mask, only a calm background can be trusted to show more of the object.
        calm = cv2.inRange(waver, (0, 0, 0), (12, 8, 8))
        allowed = cv2.bitwise_or(cv2.dilate(self._rough, changes.SQUARE), calm)
        others = cv2.dilate(self._enlarged(self.shot.others), changes.SQUARE)
        allowed = cv2.subtract(allowed, cv2.subtract(others, self._rough))
        found = shapes.silhouette(foreign & allowed, edges & allowed)
        parts = [
            part
            for part in shapes.parts_of(found)
            if changes.share(self._rough, shapes.mask_of([part], found.shape)) > 0.25
        ]
        if not parts:
            return self._rough
        weak = changes.foreign(excess, 1 + noise // 2) | shapes.above(contrast, 4 + 2 * noise)
        mask = _completed(shapes.belonging_to(parts[0], parts), weak & allowed)
        return mask if changes.share(mask, self._rough) > 0.4 else self._rough


def _completed(parts: list[Part], weak: np.ndarray) -> np.ndarray:
    """Between an object's sure parts, weaker signs will do, as where it is made of glass."""
    hull = cv2.convexHull(np.concatenate([part.outline for part in parts]))
    between = cv2.fillConvexPoly(np.zeros_like(weak), hull, (255,))
    likely = shapes.filled(shapes.closed(shapes.mask_of(parts, weak.shape) | (weak & between)))
    # Weak edges lie outside an outline too, so the outermost pixels need to be sure.
    inner = cv2.erode(likely, changes.SQUARE)
    return shapes.filled(cv2.max(inner, shapes.mask_of(parts, weak.shape)))


def _cropped(frame: np.ndarray, place: Box) -> tuple[Box, np.ndarray]:
    """Copy a part of a frame, repeating the frame's edge where the part reaches past it."""
    place = place._replace(width=max(1, place.width), height=max(1, place.height))
    if min(place[:2]) >= 0 and (part := frame[place.slices]).shape[1::-1] == place[2:]:
        return place, part.copy()
    centre = place.x + (place.width - 1) / 2, place.y + (place.height - 1) / 2
    return place, cv2.getRectSubPix(frame, place[2:], centre)


def _within(box: Box, region: Box) -> Box:
    return box._replace(x=box.x - region.x, y=box.y - region.y)


def _texture(picture: np.ndarray) -> np.ndarray:
    logs = shapes.logarithm(picture)[..., 1].astype(np.float32)
    return logs - cv2.blur(logs, (5, 5))


def _without_arm(mask: np.ndarray) -> np.ndarray:
    """Drop what leads in from the border, if it is much thinner than what it leads to."""
    padded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    depth = cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1]
    wrist = max(depth[[0, -1]].max(), depth[:, [0, -1]].max()) + 2
    if not 2 < wrist < 0.7 * depth.max() < max(mask.shape):
        return mask
    thin = np.where(depth > wrist, 0, 255).astype(np.uint8)
    return mask & np.where(cv2.distanceTransform(thin, cv2.DIST_L2, 3) < 1.45 * wrist, mask, 0)
