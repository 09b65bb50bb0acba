"""What is in view: the background, and the tracks that are kept up to date on it."""

from collections.abc import Iterator

import cv2
import numpy as np

from ommatid_node.watching import changes, verdicts
from ommatid_node.watching import silhouette as shapes
from ommatid_node.watching.background import Background, Look
from ommatid_node.watching.blobs import Blob, common_area, find_blobs, gap, joined
from ommatid_node.watching.cutouts import Shot
from ommatid_node.watching.matching import are_close, match
from ommatid_node.watching.mounting import Zones
from ommatid_node.watching.reports import WatchSettings
from ommatid_node.watching.tracks import Track

MOST_TRACKS = 24
_UNREST, _CALMING = 0.3, 0.965  # what a false alarm adds to a place, and each lesson leaves of it


class Scene:
    look: Look  # the latest

    def __init__(
        self, frame: np.ndarray, now: float, settings: WatchSettings, numbers: Iterator[int]
    ) -> None:
        self.background = Background(frame, now)
        self.zones = Zones(settings, self.background.shape)
        self.tracks: list[Track] = []
        self.objects = np.zeros(self.background.shape, np.uint8)  # the latest foreground
        self._numbers = numbers
        self._restless = np.zeros(self.background.shape, np.float32)

    def follow(self, look: Look, foreground: np.ndarray) -> None:
        """Bring the tracks up to date, and begin new ones."""
        self.look, self.objects = look, foreground.copy()
        self._take_out_resting(foreground)
        if not cv2.countNonZero(foreground):
            return
        found = find_blobs(foreground, self.zones.border(look.pose))
        blobs = [blob for blob in found if verdicts.stands_out(blob, look, self._unrest(blob))]
        matches = match([track for track in self.tracks if not track.is_intact], blobs, look.time)
        for track, blob in matches.followed.items():
            track.follow(blob, look, self.background.waver)
            track.restlessness += (self._unrest(blob) - track.restlessness) / track.looks
        for track, owner in matches.merged.items():
            if track.rest or verdicts.are_distinct(track, owner):
                track.hidden_at, track.hidden_by, owner.is_crowded = look.time, owner.number, True
            else:
                owner.take_over(track)
                self.tracks.remove(track)
        for blob in matches.new:
            self._consider(blob)

    def shot(self, blob: Blob, merit: float = 0) -> Shot:
        return Shot.of(blob, self.look, self.objects, merit)

    def begin(self, blob: Blob) -> Track:
        if len(self.tracks) >= MOST_TRACKS:
            least = min(self.tracks, key=verdicts.worth)
            if least.is_intact:  # or it would be found, and reported, again
                self.absorb(least, least.blob)
            else:
                self.tracks.remove(least)
        self.tracks.append(track := Track(next(self._numbers), blob, self.look.time))
        track.anchor(self.look, self.background.waver)
        return track

    def lose(self, track: Track) -> None:
        self.tracks.remove(track)
        for other in self.tracks:
            if verdicts.continues(other, track):
                other.succeed(track)
                return
        if not (track.travel.has_passed or track.reported or track.came_in or track.still_for > 0):
            self._mark_restless(track.blob)

    def absorb(self, track: Track, blob: Blob) -> None:
        """Make a blob background. What has moved off from there was background too."""
        others = self.objects.copy()
        blob.paint(others, 0)
        self.background.absorb(self.look, blob.box, blob.mask, others)
        self.tracks.remove(track)
        for other in self.tracks:
            if common_area(other.first.box, blob.box) and not other.came_in:
                other.is_leaving = verdicts.had_stood(other, self.background)

    def gather_pieces(self, track: Track) -> None:
        """What stops at the same time and place is one object, parted by a faint band."""
        for other in list(self.tracks):
            is_fresh = other is not track and not other.reported and other.seen == track.seen
            if is_fresh and other.still_for > 0 and are_close(other.blob, track.blob):
                track.take_over(other)
                track.blob = joined([track.blob, other.blob])
                self.tracks.remove(other)

    def without_resting(self, blob: Blob) -> tuple[Blob, list[Track]]:
        """Return a blob less the resting objects that still show, and those that do not."""
        canvas = np.zeros(self.background.shape, np.uint8)
        blob.paint(canvas)
        gone, is_shared = [], False
        for other in self.tracks:
            if other.rest and not other.is_intact and common_area(other.rest.blob.box, blob.box):
                old = other.rest.blob
                kept = cv2.subtract(old.mask, shapes.closed(other.rest.changed(self.look)))
                kept = cv2.morphologyEx(kept, cv2.MORPH_OPEN, changes.SQUARE)
                is_in_place = other.rest.remaining(self.look) > 0.9
                if (
                    is_in_place
                    and blob.area > 1.2 * old.area
                    and changes.share(kept, old.mask) > 0.3
                ):
                    old._replace(mask=cv2.dilate(kept, changes.SQUARE)).paint(canvas, 0)
                    is_shared = True
                else:
                    gone.append(other)
        if is_shared:
            canvas = cv2.morphologyEx(canvas, cv2.MORPH_OPEN, changes.SQUARE)
            blob = next(iter(find_blobs(canvas, self.zones.border(self.look.pose))), blob)
        return blob, gone

    def learn(self) -> None:
        """Let the background follow the look, but not under an object or in its shadow."""
        if not self.background.is_due(self.look.time):
            return
        covered = np.zeros(self.background.shape, np.uint8)
        objects = covered.copy()
        self._restless *= _CALMING
        for track in self.tracks:
            if verdicts.is_scenery(track, self.background):
                self._mark_restless(track.blob)
                continue
            for blob in (track.blob, track.rest.blob) if track.rest else (track.blob,):
                place = blob.box.grown(2 + round(blob.size / 4)).slices
                covered[place] = 255
                if verdicts.may_be_object(track, self.background):
                    objects[place] = 255
        self.background.learn(self.look, covered, objects)

    def _take_out_resting(self, foreground: np.ndarray) -> None:
        """Then their neighbours are seen alone."""
        for track in list(self.tracks):
            if track.rest is None:
                continue
            if (intact := track.check_rest(track.rest, self.look)) is not None:
                own = np.zeros_like(foreground)
                own[track.blob.box.slices] = intact
                cv2.subtract(foreground, cv2.dilate(own, changes.SQUARE), foreground)
            elif track.rest is None:
                for carrier in [other for other in self.tracks if other.number == track.hidden_by]:
                    carrier.identity = track.identity
                    self.tracks.remove(track)

    def _consider(self, blob: Blob) -> None:
        for other in self.tracks:
            is_near = other.is_intact and gap(other.blob.box, blob.box) <= 2
            if is_near and 3 * blob.area < other.blob.area:
                return  # a resting object's elbow, or its shadow
        track = self.begin(blob)
        for parent in self.tracks:
            if not parent.is_intact and parent.looks > 1 and common_area(parent.previous, blob.box):
                track.part_from(parent)

    def _unrest(self, blob: Blob) -> float:
        return cv2.mean(self._restless[blob.box.slices], blob.mask)[0]

    def _mark_restless(self, blob: Blob) -> None:
        region = self._restless[blob.box.grown(2).slices]
        region += _UNREST * (1 - region)
