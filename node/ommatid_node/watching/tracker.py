"""Follows objects through frames, and reports each once. It has no clock and does no I/O."""

import itertools
import math

import cv2
import numpy as np

from ommatid_node.watching import changes, verdicts
from ommatid_node.watching import silhouette as shapes
from ommatid_node.watching.background import Background, Look
from ommatid_node.watching.blobs import Blob, common_area, find_blobs, gap, joined
from ommatid_node.watching.cutouts import Outline, Shot
from ommatid_node.watching.foreground import find_object
from ommatid_node.watching.matching import are_close, match
from ommatid_node.watching.mounting import Zones, upright, upright_box
from ommatid_node.watching.reports import Report, WatchSettings
from ommatid_node.watching.silhouette import Box
from ommatid_node.watching.tracks import Appearance, Identity, Track

MOST_TRACKS = 24
TRACKS_REMEMBERED = 8  # for `another_cutout`
BUSY_LOOK_SECONDS, QUIET_LOOK_SECONDS = 0.06, 0.095  # frames that come faster cost nothing
_LOST_SECONDS, _HIDDEN_SECONDS = 0.45, 1.5
_WAITING_SECONDS, _IDLE_SECONDS = 0.28, 0.95  # between full looks while the picture stays the same
_LINGER_SECONDS = 4.0  # what stays on the move is reported this long after its best frame
_INTACT = 0.8  # share of a resting object's pixels


class Tracker:
    _background: Background
    _zones: Zones
    _look: Look
    _covered: float

    def __init__(self, settings: WatchSettings) -> None:
        self._settings = settings
        self._numbers = itertools.count(1)
        self._tracks: list[Track] = []
        self._spare: dict[int, list[Shot]] = {}
        self._shape: tuple[int, ...] = ()
        self._glanced = self._looked = -math.inf
        self._upheaval: tuple[float, Look] | None = None

    @property
    def pause(self) -> float:
        """Seconds from one look to the next."""
        is_busy = any(map(verdicts.is_quick, self._tracks))
        return BUSY_LOOK_SECONDS if is_busy else QUIET_LOOK_SECONDS

    def update(self, frame: np.ndarray, now: float) -> list[Report]:
        """Take a BGR frame, and the time in seconds at which it was captured."""
        if frame.shape != self._shape or now < self._glanced:
            return self._restart(frame, now)
        if now - self._glanced < self.pause:
            return []
        self._glanced = now
        is_settled = not self._upheaval and all(map(verdicts.is_settled, self._tracks))
        may_skip = now - self._looked < (_IDLE_SECONDS if is_settled else _WAITING_SECONDS)
        if (look := self._background.compare(frame, now, may_skip)) is None:
            return []
        self._look, self._looked = look, now
        foreground = cv2.bitwise_and(look.foreground, self._zones.visible)
        if verdicts.is_upheaval(look, foreground, self._covered):
            return self._wait_out_upheaval(look)
        self._upheaval, self._covered = None, cv2.countNonZero(foreground) / foreground.size
        self._objects = foreground.copy()
        self._follow(look, foreground)
        reports = [report for track in list(self._tracks) if (report := self._judge(track, look))]
        if self._background.is_due(now):
            self._learn(look)
        return reports

    def finish(self) -> list[Report]:
        """Report what was still passing when the frames ended."""
        ended, self._tracks = self._tracks, []
        return [report for track in ended if (report := self._report_passing(track, track.seen))]

    def in_view(self) -> tuple[np.ndarray, Box] | None:
        """Cut out the foremost object of the last look, whether it rests or moves."""
        present = [
            track
            for track in self._tracks
            if track.seen == self._looked and self._zones.hold(track.blob)
        ]
        for track in sorted(present, key=verdicts.prominence, reverse=True):
            outline = Outline(Shot.of(track.blob, self._look, self._objects), self._background)
            if track.reported or verdicts.is_thing(outline):
                return self._upright(*outline.cutout())
        return None

    def another_cutout(self, number: int) -> np.ndarray | None:
        """Return a good frame of a reported track that has not been given yet, if there is one."""
        if not self._spare.get(number):
            return None
        return self._upright(*Outline(self._spare[number].pop(0), self._background).cutout())[0]

    def _restart(self, frame: np.ndarray, now: float) -> list[Report]:
        reports = self.finish()
        self._shape, self._looked, self._upheaval = frame.shape, now, None
        self._background = Background(frame, now)
        self._zones = Zones(self._settings, self._background.shape)
        self._restless = np.zeros(self._background.shape, np.float32)
        self._spare.clear()
        self._covered, self._glanced = 0.0, now
        return reports

    def _wait_out_upheaval(self, look: Look) -> list[Report]:
        """The camera looks elsewhere, has switched its mode, or has something right before it."""
        began, calm = self._upheaval or (look.time, look)
        stirred = changes.changed(look.colours, calm.colours, changes.tremble(calm.colours) + 4)
        if cv2.countNonZero(stirred) > 0.1 * stirred.size:
            began, calm = min(began, look.time), look
        self._upheaval = began, calm
        if began == math.inf or (
            look.time - calm.time < verdicts.SETTLE_SECONDS and look.time - began < 2
        ):
            return []
        was_dark = look.exposure.gain > 4
        changed = np.full_like(look.foreground, 255) if was_dark else look.foreground
        filling = self._report_as_photo(look, began, changed)
        if filling and 2 * filling.cutout[..., 0].size > look.frame[..., 0].size:
            self._upheaval = math.inf, calm  # the background is still good, once this has gone
            return [*self.finish(), filling]
        return self._restart(look.frame, look.time) + ([filling] if filling else [])

    def _report_as_photo(self, look: Look, entered: float, changed: np.ndarray) -> Report | None:
        """With no background to go by, an object can still be found on a plain backdrop."""
        if (mask := find_object(look.frame)) is None:
            return None
        small = cv2.resize(mask, changed.shape[::-1], interpolation=cv2.INTER_NEAREST)
        if changes.share(changed & self._zones.watched, small) < 0.7:
            return None
        if look.has_switched_mode and 2 * cv2.countNonZero(small) < small.size:
            return None
        box = shapes.scaled_box(Box(*cv2.boundingRect(mask)), mask, look.frame)
        cutout, box = self._upright(shapes.cropped(look.frame, mask), box)
        return Report(cutout, look.time, entered, None, next(self._numbers), box)

    def _follow(self, look: Look, foreground: np.ndarray) -> None:
        for track in list(self._tracks):
            if track.rest:
                self._check_on(track, track.rest, look, foreground)
        if not cv2.countNonZero(foreground):
            return
        blobs = find_blobs(foreground, self._zones.border(look.pose))
        loose = [track for track in self._tracks if not track.is_intact]
        matches = match(loose, blobs, look.time)
        for track, blob in matches.followed.items():
            track.follow(blob, look, self._background.waver)
            track.is_crowded = False
        for track, owner in matches.merged.items():
            if track.rest:
                track.hidden_by = owner
                track.hidden_at = look.time
            elif verdicts.are_distinct(track, owner):
                track.hidden_at, owner.is_crowded = look.time, True
            else:
                owner.take_over(track)
                self._tracks.remove(track)
        for blob in matches.new:
            self._begin(blob, look)

    def _check_on(self, track: Track, rest: Appearance, look: Look, foreground: np.ndarray) -> None:
        """Take a resting object out of the foreground, so that its neighbours are seen alone."""
        blob = rest.blob
        changed = rest.changed(look)
        remaining = changes.share(look.foreground[blob.box.slices], blob.mask)
        altered = changes.share(changed, blob.mask)
        if track.is_intact:
            track.disturbed_at = look.time if track.is_unchanged else math.inf
        track.is_intact = altered < 1 - _INTACT and remaining > 0.3
        track.is_unchanged = altered < 0.05
        if track.is_intact:
            track.blob, track.seen, track.velocity = blob, look.time, 0j
            track.still_since = math.inf
            own = np.zeros_like(foreground)
            own[blob.box.slices] = cv2.subtract(blob.mask, changed)
            cv2.subtract(foreground, cv2.dilate(own, changes.SQUARE), foreground)
        elif remaining < 0.3:
            track.rest = None
            if track.hidden_by in self._tracks and track.hidden_by:  # it was picked up
                track.hidden_by.identity = track.identity
                self._tracks.remove(track)

    def _begin(self, blob: Blob, look: Look) -> None:
        near = [track for track in self._tracks if gap(track.blob.box, blob.box) <= 2]
        if any(track.is_intact and 3 * blob.area < track.blob.area for track in near):
            return  # a resting object's elbow, or its shadow
        if blob.area < 40 and self._restlessness(blob) > 0.4:
            return
        if len(self._tracks) >= MOST_TRACKS:
            self._tracks.remove(min(self._tracks, key=verdicts.worth))
        track = Track(next(self._numbers), blob, look.time)
        track.anchor(look, self._background.waver)
        for parent in self._tracks:
            if not parent.is_intact and parent.looks > 1 and common_area(parent.previous, blob.box):
                is_arm = parent.came_in and parent.blob.area > 100
                track.was_brought |= parent.has_travelled or is_arm
                track.family = parent.family
                if parent.identity and 5 * blob.area > parent.identity.area:
                    track.identity = parent.identity
        self._tracks.append(track)

    def _judge(self, track: Track, look: Look) -> Report | None:
        now = look.time
        if track not in self._tracks:
            return None
        if track.seen < now:
            is_hidden = track.hidden_at == now and (
                track.rest or now - track.seen < _HIDDEN_SECONDS
            )
            patience = _LOST_SECONDS / 3 if track.blob.contact or track.rest else _LOST_SECONDS
            if is_hidden or now - max(track.seen, track.hidden_at) < patience:
                return None
            self._tracks.remove(track)
            if not track.has_passed and not track.reported and not track.came_in:
                self._mark_restless(track.blob)
            return self._report_passing(track, track.seen)
        if track.is_intact:
            spare = self._spare.get(track.number)
            if spare is not None and len(track.shots) < 3 and now - track.shots[-1].time > 0.25:
                track.shots.append(Shot.of(track.blob, look, self._objects))
                spare.append(track.shots[-1])
            return None
        restlessness = self._restlessness(track.blob)
        track.restlessness += (restlessness - track.restlessness) / track.looks
        if track.still_for >= verdicts.SETTLE_SECONDS and (report := self._settle(track, look)):
            return report
        if track.reported or track not in self._tracks or not self._zones.hold(track.blob):
            return None
        merit = track.merit(self._background.shape)
        if (track.furthest > 2 or track.was_brought) and track.wants(merit, now):
            track.keep(Shot.of(track.blob, look, self._objects, merit))
        if (
            track.shots
            and track.shots[0].blob.is_whole
            and now - track.shots[0].time > _LINGER_SECONDS
        ):
            return self._report_passing(track, None)
        return None

    def _settle(self, track: Track, look: Look) -> Report | None:
        """A blob that has stopped is an arrival, something known, or no thing at all."""
        is_due = track.still_for >= verdicts.seconds_to_rest(track, self._background.shape)
        if not is_due and track.examined_at >= track.still_since:
            return None
        track.examined_at = look.time
        if is_due and not track.reported:
            self._gather_pieces(track)
        blob, beneath = self._without_resting(track, look)
        shot = Shot.of(blob, look, self._objects)
        outline = Outline(shot, self._background)
        if verdicts.is_background(track, outline, is_due, self._background.shape):
            spared = self._objects.copy()
            blob.paint(spared, 0)
            self._background.absorb(look, blob.box, blob.mask, spared)
            self._tracks.remove(track)
            for other in self._tracks:
                if common_area(other.first.box, blob.box) and not other.came_in:
                    other.is_leaving = other.entered - self._background.started > 1
            # Perhaps another has taken the place of what was there at the start.
            place = np.zeros_like(spared)
            blob.paint(place)
            return self._report_as_photo(look, track.entered, place) if blob.area > 200 else None
        if not is_due or verdicts.is_attended(track, self._tracks):
            return None
        identity = Identity(blob.palette(look.colours), blob.area, not blob.is_whole)
        known = [other.identity for other in [track, *beneath] if other.identity]
        is_new = not any(verdicts.is_same(old, identity, track) for old in known)
        is_new |= track.rest is not None and track.disturbed_at == track.still_since
        is_new &= track.identity is not None or not track.reported
        if track.rest and is_new and blob is not track.blob:
            self._tracks.append(successor := Track(next(self._numbers), blob, track.still_since))
            track.rest = track.rest.without(blob, look, self._background.waver)
            track, successor.seen = successor, look.time
        elif is_new and track.reported:
            track.number, track.entered = next(self._numbers), track.still_since
        elif not is_new:
            blob = track.blob
        self._tracks = [other for other in self._tracks if other is track or other not in beneath]
        track.blob, track.rest = blob, Appearance.of(blob, look, self._background.waver)
        if is_new and not self._zones.hold(blob):
            return None
        track.identity, track.reported = identity, True
        if not is_new:
            return None
        track.shots = [shot]
        return self._report(track, outline, None)

    def _gather_pieces(self, track: Track) -> None:
        """What stops at the same time and place is one object, parted by a faint band."""
        for other in list(self._tracks):
            is_fresh = other is not track and not other.reported and other.seen == track.seen
            if is_fresh and other.still_for > 0 and are_close(other.blob, track.blob):
                track.take_over(other)
                track.blob = joined([track.blob, other.blob])
                self._tracks.remove(other)

    def _without_resting(self, track: Track, look: Look) -> tuple[Blob, list[Track]]:
        """Return its blob less the resting objects that still show, and those that do not."""
        blob, gone = track.blob, []
        canvas = np.zeros(self._background.shape, np.uint8)
        blob.paint(canvas)
        is_shared = False
        for other in self._tracks:
            if other.rest and not other.is_intact and common_area(other.rest.blob.box, blob.box):
                old = other.rest.blob
                kept = cv2.subtract(old.mask, shapes.closed(other.rest.changed(look)))
                kept = cv2.morphologyEx(kept, cv2.MORPH_OPEN, changes.SQUARE)
                remaining = changes.share(look.foreground[old.box.slices], old.mask)
                if (
                    remaining > 0.9
                    and blob.area > 1.2 * old.area
                    and changes.share(kept, old.mask) > 0.3
                ):
                    old._replace(mask=cv2.dilate(kept, changes.SQUARE)).paint(canvas, 0)
                    is_shared = True
                else:
                    gone.append(other)
        if is_shared:
            canvas = cv2.morphologyEx(canvas, cv2.MORPH_OPEN, changes.SQUARE)
            blob = next(iter(find_blobs(canvas, self._zones.border(look.pose))), blob)
        return blob, gone

    def _report_passing(self, track: Track, left: float | None) -> Report | None:
        if self._settings.capture != "motion" or not verdicts.has_passed(track):
            return None
        outline = Outline(track.shots[0], self._background)
        if not verdicts.is_thing(outline):
            track.shots.clear()
            return None
        track.reported = True
        return self._report(track, outline, left)

    def _report(self, track: Track, outline: Outline, left: float | None) -> Report:
        best, *others = track.shots
        self._spare[track.number] = [shot for shot in others if shot.merit > best.merit - 1]
        if len(self._spare) > TRACKS_REMEMBERED:
            del self._spare[next(iter(self._spare))]
        cutout, box = self._upright(*outline.cutout())
        return Report(cutout, best.time, track.entered, left, track.number, box)

    def _upright(self, cutout: np.ndarray, box: Box) -> tuple[np.ndarray, Box]:
        rotate = self._settings.rotate
        return upright(cutout, rotate), upright_box(box, self._shape, rotate)

    def _restlessness(self, blob: Blob) -> float:
        return cv2.mean(self._restless[blob.box.slices], blob.mask)[0]

    def _mark_restless(self, blob: Blob) -> None:
        region = self._restless[blob.box.grown(2).slices]
        region += 0.3 * (1 - region)

    def _learn(self, look: Look) -> None:
        covered = np.zeros(self._background.shape, np.uint8)
        objects = covered.copy()
        self._restless *= 0.98
        for track in self._tracks:
            if verdicts.is_scenery(track, self._background):
                self._mark_restless(track.blob)
                continue
            blob = track.rest.blob if track.rest else track.blob
            for part in (blob, track.blob):
                part.paint(covered)
                if track.rest or track.has_travelled or track.came_in or track.still_for > 0:
                    part.paint(objects)
        if self._tracks:
            covered, objects = (
                cv2.dilate(m, changes.SQUARE, iterations=3) for m in (covered, objects)
            )
        self._background.learn(look, covered, objects)
