"""The rules that tell objects from hands, scenery and changes to the camera.

Lengths and areas are in pixels of the tracked image, and colours in log units. The levels were set
on the footage and the composited scenes of benchmarks/watching.py and the tests.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ommatid_node.watching import silhouette as shapes
from ommatid_node.watching.background import SIDE, Background, Look
from ommatid_node.watching.blobs import Blob, gap, likeness
from ommatid_node.watching.cutouts import Outline
from ommatid_node.watching.tracks import Identity, Track
from ommatid_node.watching.travel import PASSAGE

SETTLE_SECONDS = 0.28  # two frames at three a second
HELD_SECONDS = 2.0  # longer than a hand pauses to put something down
_SMALL_SECONDS = 1.5  # longer than a digit of a clock stays
_LOST_SECONDS, _HIDDEN_SECONDS = 0.45, 1.5

TINY, SMALL, LARGE = 40, 80, 200  # areas
_SMALLEST_APPARITION = 0.003  # share of the frame, for what was not seen to arrive
_SURE_PASSAGE = 0.3 * SIDE
_LEAST_SALIENCE = 50  # mean excess × size, which is how far the sum stands above its noise
_STRIKING = 30
_GHOST, _SHARP = 0.75, 1.1  # levels of `Outline.sharpness`


def stands_out(blob: Blob, look: Look, restlessness: float) -> bool:
    """The smaller a blob, and the more restless its place, the more it must differ."""
    excess = sum(cv2.mean(look.excess[blob.box.slices], blob.mask))
    return excess * blob.size > _LEAST_SALIENCE * (1 + 4 * restlessness)


def is_thing(outline: Outline, has_moved: bool = False) -> bool:
    """Whether it is neither a shadow, nor a patch of light, nor the place that something left."""
    brightness, hue = outline.strength()
    is_large = outline.shot.blob.area > LARGE
    if brightness + hue < (12 if is_large else 20):
        return False
    # Before a busy background an outline proves little, but a ghost does not move.
    sharp = _SHARP if has_moved or is_large else _SHARP + 0.3
    if is_large and brightness + hue > _STRIKING:  # no trace of light, so an object or its ghost
        sharp = 0.9
    is_distinct = (has_moved and hue > 10 + brightness / 3) or outline.sharpness() > sharp
    return is_distinct and not outline.is_only_light()


def seconds_to_rest(track: Track, shape: tuple[int, int]) -> float:
    share = track.blob.area / (shape[0] * shape[1])
    # No hand is still from the very frame in which it first shows.
    appeared_at_once = track.still_since == track.entered and not track.was_brought and share > 0.02
    if not track.blob.is_whole and not appeared_at_once:
        return HELD_SECONDS
    doubt = 0 if appeared_at_once else 2 * track.restlessness
    return (_SMALL_SECONDS if share < 0.004 else SETTLE_SECONDS) + doubt


def is_background(track: Track, outline: Outline, is_due: bool, shape: tuple[int, int]) -> bool:
    """Whether a still blob is no object. Until it `is_due` to rest, only a plain ghost is none."""
    if not is_due:
        return outline.sharpness() < _GHOST
    if track.reported:
        return outline.sharpness() < 0.9
    if not is_thing(outline):
        return True
    if track.has_travelled:
        return False
    blob, (height, width) = track.blob, shape
    is_caption = blob.box.height < 0.1 * height and not 0.15 < blob.centre.imag / height < 0.85
    # Things do not grow out of nothing, but patches of light do.
    has_grown = not track.came_in and 2 * track.first.area < blob.area
    is_speck = blob.area < _SMALLEST_APPARITION * height * width
    return is_caption or has_grown or is_speck or outline.is_shifted_scenery()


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


def is_new(track: Track, identity: Identity, beneath: Sequence[Track]) -> bool:
    """Whether what has come to rest is something else than was reported here, or carried here."""
    if track.reported and track.identity is None:  # it was reported while on the move
        return False
    if track.rest and track.disturbed_at == track.still_since:
        return True  # it changed between two looks, so even a look-alike is a swap
    known = [other.identity for other in [track, *beneath] if other.identity]
    return not any(_is_same(old, identity, track) for old in known)


def _is_same(old: Identity, new: Identity, track: Track) -> bool:
    if track.rest and 3 * new.area < old.area < 2 * track.blob.area:  # only a limb has moved
        return True
    if track.rest and track.altered < 0.5 and 0.85 < new.area / old.area < 1.15:
        return True
    if old.held:  # the arm was part of it then
        return new.area < 2 * old.area and likeness(old.palette, new.palette) > 0.5
    return 1 / 3 < new.area / old.area < 3 and likeness(old.palette, new.palette) > 0.75


def has_passed(track: Track) -> bool:
    if track.reported or track.is_leaving or not track.travel.has_passed or not track.shots:
        return False
    blob = track.shots[0].blob
    is_restless = track.restlessness > (0.1 if blob.area < SMALL else 0.5)
    if (is_restless or track.hidden_at > track.seen) and track.travel.furthest < _SURE_PASSAGE:
        return False
    return blob.is_whole or track.travel.has_crossed


def is_lost(track: Track, now: float) -> bool:
    """Whether to give up on a track that this look did not find."""
    if track.hidden_at == now and (track.rest or now - track.seen < _HIDDEN_SECONDS):
        return False
    may_be_behind = track.travel.furthest > 2 and not track.blob.contact and not track.rest
    patience = _LOST_SECONDS if may_be_behind else _LOST_SECONDS / 3
    return track.looks == 1 or now - max(track.seen, track.hidden_at) >= patience


def had_stood(track: Track, background: Background) -> bool:
    """For what moves off the background: whether it stood there, or was passing at the start."""
    return track.entered - background.started > 1


def is_scenery(track: Track, background: Background) -> bool:
    """Whether it keeps moving and gets nowhere."""
    if track.identity or track.reported or track.still_for > SETTLE_SECONDS / 2:
        return False
    box, (height, width) = track.blob.box, background.shape
    if background.is_young(track.entered) and max(box.width / width, box.height / height) > 0.95:
        return not track.travel.has_passed  # a belt, or water
    if track.has_travelled:
        return False
    return track.seen - track.entered > (2.5 if track.came_in else 0.8)


def may_be_object(track: Track, background: Background) -> bool:
    """Whether it is credible enough that its pixels must not be learnt as wavering."""
    if track.rest or track.has_travelled or track.still_for > 0:
        return True
    is_entering = track.came_in and not background.is_young(track.entered)
    return track.restlessness < 0.1 and (is_entering or track.looks == 1)


def continues(track: Track, lost: Track) -> bool:
    """Whether it came out just ahead of where the other vanished, and goes the same way."""
    if track.came_in or track.reported or track.entered <= lost.entered or not lost.has_travelled:
        return False
    if lost.blob.contact or track.travel.furthest < 2:
        return False
    size = max([lost.blob.size, *(shot.blob.size for shot in lost.shots)])
    course = lost.blob.centre - lost.first.centre
    offset, onward = (
        (way * course.conjugate()) / max(1, abs(course))  # along its course, and across it
        for way in (track.first.centre - lost.blob.centre, track.travel.velocity)
    )
    is_ahead = -size / 2 < offset.real < 1.5 * size and abs(offset.imag) < size / 2
    is_alike = 0.4 < track.blob.size / size < 1.5
    return is_ahead and is_alike and onward.real > abs(onward.imag)


def are_distinct(track: Track, owner: Track) -> bool:
    """Whether two tracks that have run into one blob are two objects, or pieces of one."""
    return min(track.looks, owner.looks) >= 4 and track.has_travelled and not track.was_brought


def longest_pause(track: Track) -> float:
    """Seconds until it must be looked at again, which is before it has moved by much of itself."""
    if track.is_intact or (not track.has_travelled and track.restlessness > 0.15):
        return math.inf
    if track.looks < 3:
        return 0 if track.came_in and track.blob.area > TINY else 0.1
    if track.travel.is_erratic:
        return 0.1 if track.has_travelled else math.inf
    return min(0.35 * track.blob.size, PASSAGE / 3) / max(1, abs(track.travel.velocity))


def is_settled(track: Track) -> bool:
    """Whether nothing about it is waiting to be decided."""
    return track.is_intact or (track.blob.area < TINY and not track.has_travelled)


def prominence(track: Track) -> tuple[bool, bool, float]:
    """The order in which tracks answer a trigger."""
    return track.blob.is_whole, track.reported or track.has_travelled, track.blob.area


def worth(track: Track) -> tuple[bool, bool, float]:
    """The order in which tracks are dropped when there are too many."""
    is_owed = track.travel.has_passed and not track.reported
    return is_owed, not track.is_intact, track.blob.area * min(track.looks, 5)


def is_upheaval(look: Look, foreground: np.ndarray, before: np.ndarray, is_young: bool) -> bool:
    """Whether so much has changed that no object in the scene can be the cause."""
    covered = cv2.countNonZero(foreground) / foreground.size
    if look.has_switched_mode or was_dark(look):
        return True
    if is_young or covered > 0.75:
        return not is_young
    if covered < 0.1 + cv2.countNonZero(before) / before.size:  # objects come in gradually
        return False
    _, _, width, height = cv2.boundingRect(foreground)
    is_all_across = width > 0.95 * foreground.shape[1] or height > 0.95 * foreground.shape[0]
    is_all_round = 4 * np.count_nonzero(rim := shapes.rim(foreground)) > len(rim)
    return is_all_across and look.landmarks_lost > (0.4 if is_all_round else 0.7)


def was_dark(look: Look) -> bool:
    """Whether the background was learnt in too little light to go by."""
    return look.exposure.gain > 4


def has_stirred(look: Look, before: Look) -> bool:
    stirred = shapes.above(cv2.absdiff(look.fine, before.fine)[::4, ::4, 1], 20)
    return cv2.countNonZero(stirred) > 0.1 * stirred.size
