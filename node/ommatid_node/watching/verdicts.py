"""The rules that tell objects from hands, scenery and changes to the camera."""

from collections.abc import Sequence

import cv2
import numpy as np

from ommatid_node.watching.background import SIDE, Background, Look
from ommatid_node.watching.blobs import gap, likeness
from ommatid_node.watching.cutouts import Outline
from ommatid_node.watching.tracks import Identity, Track

SETTLE_SECONDS = 0.28
HELD_SECONDS = 2.0


def seconds_to_rest(track: Track, shape: tuple[int, int]) -> float:
    blob = track.blob
    appeared_at_once = track.still_since == track.entered and not track.was_brought
    if not blob.is_whole and not (appeared_at_once and blob.area > 0.02 * shape[0] * shape[1]):
        return HELD_SECONDS
    seconds = SETTLE_SECONDS + 2 * track.restlessness
    return seconds + (1.2 if blob.area < 0.004 * shape[0] * shape[1] else 0)


def is_thing(outline: Outline) -> bool:
    return (
        outline.sharpness() > 1.1
        and outline.strength() > (12 if outline.area > 150 else 20)
        and not outline.is_only_light()
    )


def is_background(track: Track, outline: Outline, is_due: bool, shape: tuple[int, int]) -> bool:
    if outline.sharpness() < (1.05 if is_due else 0.85):
        return True
    if not is_due or track.reported:
        return False
    if not is_thing(outline):
        return True
    if track.has_travelled:
        return False
    box, height = track.blob.box, shape[0]
    is_caption = box.height < 0.1 * height and not 0.15 < track.blob.centre.imag / height < 0.85
    if is_caption or track.blob.area < 0.003 * shape[0] * shape[1]:
        return True
    if not track.came_in and 2 * track.first.area < track.blob.area:
        return True  # things do not grow out of nothing, but patches of light do
    return outline.is_shifted_scenery()


def is_attended(track: Track, tracks: Sequence[Track]) -> bool:
    """Whether something as large still moves right beside it, as the hand that put it down."""
    return track.still_for < HELD_SECONDS and any(
        other is not track
        and other.seen == track.seen
        and not other.is_intact
        and other.still_for <= 0
        and 2 * other.blob.area > track.blob.area
        and gap(other.blob.box, track.blob.box) <= 2
        for other in tracks
    )


def is_same(old: Identity, new: Identity, track: Track) -> bool:
    if track.rest and 3 * new.area < old.area and track.blob.area > old.area / 2:
        return True
    if old.held:
        return new.area < 2 * old.area and likeness(old.palette, new.palette) > 0.5
    return 1 / 3 < new.area / old.area < 3 and likeness(old.palette, new.palette) > 0.75


def has_passed(track: Track) -> bool:
    if track.reported or track.is_leaving or not track.has_passed or not track.shots:
        return False
    is_small = track.shots[0].blob.area < 80
    is_doubtful = track.restlessness > (0.1 if is_small else 0.5) or track.hidden_at > track.seen
    if is_doubtful and track.furthest < 0.3 * SIDE:
        return False
    return track.shots[0].blob.is_whole or track.has_crossed


def is_scenery(track: Track, background: Background) -> bool:
    if track.rest or track.has_travelled or track.still_for > 0.15:
        return False
    return track.seen - track.entered > (2.5 if track.came_in else 0.8)


def are_distinct(track: Track, owner: Track) -> bool:
    """Whether two tracks that have run into one blob are two objects, or pieces of one."""
    return track.looks >= 4 and owner.looks >= 4 and track.has_travelled and not track.was_brought


def is_quick(track: Track) -> bool:
    if track.reported or track.restlessness > 0.2:
        return False
    if track.looks < 3:
        return track.came_in
    return track.has_travelled and abs(track.velocity) > max(40, 3 * track.blob.size)


def is_settled(track: Track) -> bool:
    """Whether nothing about it is waiting to be decided."""
    return track.is_intact or (track.blob.area < 40 and not track.has_travelled)


def prominence(track: Track) -> tuple[bool, bool, float]:
    return track.blob.is_whole, track.reported or track.has_travelled, track.blob.area


def worth(track: Track) -> tuple[bool, bool, float]:
    return track.has_passed, track.reported, track.blob.area * min(track.looks, 5)


def is_upheaval(look: Look, foreground: np.ndarray, covered_before: float) -> bool:
    """Whether so much has changed that no object can be the cause."""
    if look.has_switched_mode or look.exposure.gain > 4:
        return True
    covered = cv2.countNonZero(foreground) / foreground.size
    if covered > 0.75:
        return True
    if covered < 0.1 + covered_before:  # objects come in gradually
        return False
    _, _, width, height = cv2.boundingRect(foreground)
    is_all_across = width > 0.95 * foreground.shape[1] and height > 0.6 * foreground.shape[0]
    return is_all_across and look.landmarks_lost > 0.7
