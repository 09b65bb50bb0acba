"""Follows objects through frames, and reports each once. It has no clock and does no I/O."""

import itertools
import math

import cv2
import numpy as np

from ommatid_node.watching import changes, verdicts
from ommatid_node.watching import silhouette as shapes
from ommatid_node.watching.background import Look
from ommatid_node.watching.blobs import Blob
from ommatid_node.watching.cutouts import Outline, Shot
from ommatid_node.watching.foreground import find_object
from ommatid_node.watching.mounting import upright, upright_box
from ommatid_node.watching.reports import Report, WatchSettings
from ommatid_node.watching.scene import Scene
from ommatid_node.watching.silhouette import Box
from ommatid_node.watching.tracks import SHOTS_APART, SHOTS_KEPT, Appearance, Identity, Track

TRACKS_REMEMBERED = 8  # for `another_cutout`
# Seconds between glances, a little short so that 15, 10 and 5 frames a second fit them.
_QUICK_PAUSE, _USUAL_PAUSE, _SLOW_PAUSE = 0.06, 0.095, 0.195
_WAITING_SECONDS, _IDLE_SECONDS = 0.28, 0.95  # between full looks while the picture stays the same
_LINGER_SECONDS = 4.0  # what stays on the move is reported this long after its best frame
_UPHEAVAL_SECONDS = 2.0  # the longest wait for the picture to calm down


class Tracker:
    _scene: Scene

    def __init__(self, settings: WatchSettings) -> None:
        self._settings = settings
        self._numbers = itertools.count(1)
        self._spare: dict[int, list[Shot]] = {}
        self._shape: tuple[int, ...] = ()
        self._glanced = self._looked = -math.inf
        self._pause = _USUAL_PAUSE
        self._upheaval: tuple[float, Look] | None = None  # its start, and the first calm look

    @property
    def tracks(self) -> list[Track]:
        return self._scene.tracks if self._shape else []

    @property
    def pause(self) -> float:
        """Seconds from one glance to the next. Frames that come sooner cost nothing."""
        return self._pause

    def update(self, frame: np.ndarray, now: float) -> list[Report]:
        """Take a BGR frame, and the time in seconds at which it was captured."""
        if frame.shape != self._shape or now < self._glanced:
            return self._restart(frame, now)
        if now - self._glanced < self.pause:
            return []
        scene, self._glanced, self._pause = self._scene, now, _USUAL_PAUSE
        is_settled = not self._upheaval and all(map(verdicts.is_settled, scene.tracks))
        may_skip = now - self._looked < (_IDLE_SECONDS if is_settled else _WAITING_SECONDS)
        if (look := scene.background.compare(frame, now, may_skip)) is None:
            return []
        self._looked = now
        foreground = cv2.bitwise_and(look.foreground, scene.zones.visible)
        if verdicts.is_upheaval(look, foreground, scene.objects, scene.background.is_young(now)):
            return self._wait_out_upheaval(look)
        self._upheaval = None
        scene.follow(look, foreground)
        reports = [self._judge(track) for track in list(scene.tracks) if track in scene.tracks]
        scene.learn()
        if not scene.background.is_young(now):
            needed = min(map(verdicts.longest_pause, scene.tracks), default=math.inf)
            self._pause = max(_QUICK_PAUSE, min(needed, _SLOW_PAUSE if may_skip else _USUAL_PAUSE))
        return [report for report in reports if report]

    def finish(self) -> list[Report]:
        """Report what was still passing when the frames ended."""
        reports = [self._report_passing(track, track.seen) for track in self.tracks]
        self.tracks.clear()
        return [report for report in reports if report]

    def in_view(self) -> tuple[np.ndarray, Box] | None:
        """Cut out the foremost object of the last look, whether it rests or moves."""
        for track in sorted(self.tracks, key=verdicts.prominence, reverse=True):
            if track.seen == self._looked and self._scene.zones.hold(track.blob):
                outline = self._outline(self._scene.shot(track.blob))
                if track.is_intact or verdicts.is_thing(outline):
                    return self._upright(*outline.cutout())
        return None

    def another_cutout(self, number: int) -> np.ndarray | None:
        """Return a good frame of a reported track that has not been given yet, if there is one."""
        if not self._spare.get(number):
            return None
        return self._upright(*self._outline(self._spare[number].pop(0)).cutout())[0]

    def _restart(self, frame: np.ndarray, now: float) -> list[Report]:
        reports = self.finish()
        self._scene = Scene(frame, now, self._settings, self._numbers)
        self._shape, self._glanced, self._looked, self._upheaval = frame.shape, now, now, None
        self._spare.clear()
        return reports

    def _wait_out_upheaval(self, look: Look) -> list[Report]:
        """The camera looks elsewhere, has switched its mode, or has something right before it."""
        began, calm = self._upheaval or (look.time, look)
        if verdicts.has_stirred(look, calm):
            began, calm = min(began, look.time), look
        self._upheaval = began, calm
        is_calm = look.time - calm.time >= verdicts.SETTLE_SECONDS
        if began == math.inf or not (is_calm or look.time - began > _UPHEAVAL_SECONDS):
            return []
        changed = np.full_like(look.foreground, 255) if verdicts.was_dark(look) else look.foreground
        filling = self._report_as_photo(look, began, changed)
        if filling and 2 * filling.cutout[..., 0].size > look.frame[..., 0].size:
            self._upheaval = math.inf, calm  # the background is still good, once this has gone
            return [*self.finish(), filling]
        return self._restart(look.frame, look.time) + ([filling] if filling else [])

    def _judge(self, track: Track) -> Report | None:
        scene, now = self._scene, self._looked
        if track.seen < now:
            if not verdicts.is_lost(track, now):
                return None
            scene.lose(track)
            return self._report_passing(track, track.seen)
        if track.is_intact:
            is_wanted = track.number in self._spare and 0 < len(track.shots) < SHOTS_KEPT
            if is_wanted and now - track.shots[-1].time > SHOTS_APART:
                track.shots.append(scene.shot(track.blob))
                self._spare[track.number].append(track.shots[-1])
            return None
        if track.still_for >= verdicts.SETTLE_SECONDS and (report := self._settle(track)):
            return report
        if track.reported or track not in scene.tracks:
            return None
        if scene.zones.hold(track.blob) and (track.travel.furthest > 2 or track.was_brought):
            merit = track.merit(scene.background.shape)
            if track.wants(merit, now):
                track.keep(scene.shot(track.blob, merit))
        best = track.shots[0] if track.shots else None
        if best and best.blob.is_whole and now - best.time > _LINGER_SECONDS:
            return self._report_passing(track, None)
        return None

    def _settle(self, track: Track) -> Report | None:
        """A blob that has stopped is an arrival, something known, or no thing at all."""
        scene, shape = self._scene, self._scene.background.shape
        is_due = track.still_for >= verdicts.seconds_to_rest(track, shape)
        if not is_due and track.examined_at >= track.still_since:
            return None
        track.examined_at = self._looked
        if is_due and not track.reported:
            scene.gather_pieces(track)
        blob, beneath = scene.without_resting(track.blob)
        outline = self._outline(scene.shot(blob))
        if verdicts.is_background(track, outline, is_due, shape):
            scene.absorb(track, blob)
            if blob.area < verdicts.LARGE:
                return None
            # Perhaps another object has taken the place of one that was there at the start.
            blob.paint(place := np.zeros(shape, np.uint8))
            return self._report_as_photo(scene.look, track.entered, place)
        if not is_due or verdicts.is_attended(track, scene.tracks):
            return None
        return self._lay_to_rest(track, blob, beneath, outline)

    def _lay_to_rest(
        self, track: Track, blob: Blob, beneath: list[Track], outline: Outline
    ) -> Report | None:
        scene = self._scene
        look, waver = scene.look, scene.background.waver
        identity = Identity(blob.palette(look.colours), blob.area, not blob.is_whole)
        is_new = verdicts.is_new(track, identity, beneath)
        if not is_new:
            blob = track.blob
        elif track.reported:  # another object has taken its place, or stands in front of it
            if track.rest and blob is not track.blob:
                track.rest = track.rest.without(blob, look, waver)
            else:
                beneath.append(track)
            arrived, track = track.still_since, scene.begin(blob)
            track.entered = arrived
        scene.tracks[:] = [
            other for other in scene.tracks if other is track or other not in beneath
        ]
        track.blob, track.rest = blob, Appearance.of(blob, look, waver)
        if is_new and not scene.zones.hold(blob):
            return self._report_passing(track, look.time)
        track.identity, track.reported, track.altered = identity, True, 0.0
        if not is_new:
            return None
        track.shots = [outline.shot]
        return self._report(track, outline, None)

    def _report_passing(self, track: Track, left: float | None) -> Report | None:
        while self._settings.capture == "motion" and verdicts.has_passed(track):
            outline = self._outline(track.shots[0])
            if verdicts.is_thing(outline, has_moved=True):
                track.reported = True
                return self._report(track, outline, left)
            del track.shots[0]
        return None

    def _report_as_photo(self, look: Look, entered: float, changed: np.ndarray) -> Report | None:
        """With no background to go by, an object can still be found on a plain backdrop."""
        if (mask := find_object(look.frame)) is None:
            return None
        small = cv2.resize(mask, changed.shape[::-1], interpolation=cv2.INTER_NEAREST)
        zones = self._scene.zones
        if changes.share(changed & zones.watched & zones.visible, small) < 0.7:
            return None
        if look.has_switched_mode and 2 * cv2.countNonZero(small) < small.size:
            return None
        box = shapes.scaled_box(Box(*cv2.boundingRect(mask)), mask, look.frame)
        cutout, box = self._upright(shapes.cropped(look.frame, mask), box)
        return Report(cutout, look.time, entered, None, next(self._numbers), box)

    def _report(self, track: Track, outline: Outline, left: float | None) -> Report:
        best, *others = track.shots
        self._spare[track.number] = [shot for shot in others if shot.merit > best.merit - 1]
        if len(self._spare) > TRACKS_REMEMBERED:
            del self._spare[next(iter(self._spare))]
        cutout, box = self._upright(*outline.cutout())
        return Report(cutout, best.time, track.entered, left, track.number, box)

    def _outline(self, shot: Shot) -> Outline:
        return Outline(shot, self._scene.background)

    def _upright(self, cutout: np.ndarray, box: Box) -> tuple[np.ndarray, Box]:
        rotate = self._settings.rotate
        return upright(cutout, rotate), upright_box(box, self._shape, rotate)
