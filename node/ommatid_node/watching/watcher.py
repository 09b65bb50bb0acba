"""Turns a source's frames into the cutouts that a camera reports."""

import time

import cv2
import numpy as np

from ommatid_node.protocol.messages import MAX_OPEN_TRIGGERS
from ommatid_node.sources import Frame, Source
from ommatid_node.watching.foreground import cut_out
from ommatid_node.watching.reports import Report, WatchSettings
from ommatid_node.watching.scene import Scene

SNAPSHOT_SIDE = 160  # pixels
_LIVE_PAUSE = 0.07  # seconds; a scene looks at only ten frames a second anyway
_READ_TIMEOUT = 0.25


class Watcher:
    """Call `look` whenever `next_look` has come, or a trigger has."""

    def __init__(self, source: Source, settings: WatchSettings) -> None:
        on_motion, loop = settings.capture != "trigger", settings.loop
        self._tracks = 0
        self.source = source
        self.next_look = 0.0
        self._on_motion, self._loop = on_motion, loop
        self._scene = Scene()
        self._trigger: int | None = None
        self._frame: Frame | None = None
        # Files are read one ahead, so that their end is known without another trigger. Looping
        # stills have no end, and reading them late lets another program replace them.
        self._reads_ahead = not source.live and not (source.stills and loop)
        self._ahead = source.read(0) if self._reads_ahead else None

    @property
    def finished(self) -> bool:
        return self._ahead is None and self.source.finished

    def look(self, trigger: int | None) -> list[Report]:
        """Return what is newly to be reported, in monotonic time. A trigger's answer is last."""
        if (seen := self._look(trigger)) is None:
            return []
        self._tracks += 1
        track = None if trigger is not None or self.source.stills else self._tracks
        return [Report(seen.picture, seen.time, seen.time, None, track)]

    def another_cutout(self, track: int) -> np.ndarray | None:
        """Return a good frame of a reported track that has not been given yet, if there is one."""
        return None

    def _look(self, trigger: int | None) -> Frame | None:
        if self.source.stills:
            return self._look_at_still(trigger)
        arrival, now = None, time.monotonic()
        if self.source.live:
            if not (frame := self._read()):
                return None
            arrival = self._scene.update(frame.picture[..., :3], frame.time)
            now, self.next_look = frame.time, time.monotonic() + _LIVE_PAUSE
        elif now >= self.next_look and (frame := self._read()):
            arrival = self._scene.update(frame.picture, frame.time)
            # A video plays at its own speed, or slower if we cannot keep up.
            step = self._ahead.time - frame.time if self._ahead else 0.0
            self.next_look = max(self.next_look, now - _READ_TIMEOUT) + step
        if trigger is not None and self._frame:
            cutout = self._scene.cutout
            return Frame(cut_out(self._frame.picture) if cutout is None else cutout, now)
        return Frame(arrival, now) if self._on_motion and arrival is not None else None

    def _look_at_still(self, trigger: int | None) -> Frame | None:
        now = time.monotonic()
        self.next_look = now + (0.0 if self._on_motion and not self._loop else 1.0)
        if trigger is not None:
            # A trigger that never came still used up a picture at the station's other cameras.
            missed = 0 if self._trigger is None else (trigger - self._trigger - 1) % 65536
            for _ in range(missed if missed < MAX_OPEN_TRIGGERS else 0):
                self._read()
            self._trigger = trigger
        frame = self._read() if trigger is not None or self._on_motion else None
        return Frame(cut_out(frame.picture), now) if frame else None

    def _read(self) -> Frame | None:
        frame = self.source.read(_READ_TIMEOUT)
        if self._reads_ahead:
            frame, self._ahead = self._ahead, frame
        self._frame = frame or self._frame
        return frame

    def snapshot(self) -> bytes:
        """Return a small JPEG of the newest frame with its crop box, or nothing."""
        frame = self._frame or self._ahead or self._read()
        if frame is None or self.source.finding:
            return b""
        height, width = frame.picture.shape[:2]
        scale = min(1, SNAPSHOT_SIDE / max(height, width))
        size = (max(1, round(width * scale)), max(1, round(height * scale)))
        small = cv2.resize(frame.picture[..., :3], size, interpolation=cv2.INTER_AREA)
        x, y, w, h = (round(value * scale) for value in self._scene.box or (0, 0, width, height))
        cv2.rectangle(small, (x, y), (x + w - 1, y + h - 1), (0, 255, 0))
        quality = [cv2.IMWRITE_JPEG_QUALITY, 60, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        return cv2.imencode(".jpg", small, quality)[1].tobytes()
