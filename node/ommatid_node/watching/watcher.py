"""Turns a source's frames into the reports of a camera, by the clock."""

import time

import cv2
import numpy as np

from ommatid_node.protocol.messages import MAX_OPEN_TRIGGERS
from ommatid_node.sources import Frame, Source
from ommatid_node.watching.foreground import cut_out
from ommatid_node.watching.mounting import upright
from ommatid_node.watching.reports import Report, WatchSettings
from ommatid_node.watching.tracker import Tracker

SNAPSHOT_SIDE = 160  # pixels
_READ_TIMEOUT = 0.25


class Watcher:
    """Call `look` whenever `next_look` has come, or a trigger has."""

    def __init__(self, source: Source, settings: WatchSettings) -> None:
        self.source = source
        self.next_look = 0.0
        self._settings = settings
        self._reports_unasked = settings.capture != "trigger"
        self._tracker = Tracker(settings)
        self._trigger: int | None = None
        self._frame: Frame | None = None
        # Files are read one ahead, so that their end is known without another trigger. Looping
        # stills have no end, and reading them late lets another program replace them.
        self._reads_ahead = not source.live and not (source.stills and settings.loop)
        self._ahead = source.read(0) if self._reads_ahead else None

    @property
    def finished(self) -> bool:
        return self._ahead is None and self.source.finished

    def look(self, trigger: int | None) -> list[Report]:
        """Return what is newly to be reported, in monotonic time. A trigger's answer is last."""
        if self.source.stills:
            return self._look_at_still(trigger)
        reports, now = [], time.monotonic()
        if self.source.live:
            before = self._frame
            reports = self.step()
            if self._frame is None or self._frame is before:
                return reports
            now = self._frame.time
            self.next_look = now + self._tracker.pause
        elif now >= self.next_look and not self.finished:
            # A video plays at its own speed, or slower if we cannot keep up.
            due, reports = max(self.next_look, now - _READ_TIMEOUT), self.step()
            shown = self._frame.time if self._frame else 0.0
            reports = [report.delayed(due - shown) for report in reports]
            self.next_look = due + (self._ahead.time - shown if self._ahead else 0.0)
        if trigger is not None and self._frame:
            found = self._tracker.in_view()
            reports.append(_untracked(found[0] if found else self._as_photo(self._frame), now))
        return reports

    def step(self) -> list[Report]:
        """Track the next frame at once, and return its reports in the source's own time."""
        frame = self._read()
        reports = self._tracker.update(frame.picture, frame.time) if frame else []
        if self.finished:
            reports += self._tracker.finish()
        return reports if self._reports_unasked else []

    def another_cutout(self, track: int) -> np.ndarray | None:
        """Return a good frame of a reported track that has not been given yet, if there is one."""
        return self._tracker.another_cutout(track)

    def snapshot(self) -> bytes:
        """Return a small JPEG of the newest frame with its crop box, or nothing."""
        frame = self._frame or self._ahead or self._read()
        if frame is None or self.source.finding or not frame.picture.size:
            return b""
        picture = upright(frame.picture[..., :3], self._settings.rotate)
        height, width = picture.shape[:2]
        scale = min(1, SNAPSHOT_SIDE / max(height, width))
        size = (max(1, round(width * scale)), max(1, round(height * scale)))
        small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        found = self._tracker.in_view()
        x, y, w, h = (round(n * scale) for n in (found[1] if found else (0, 0, width, height)))
        cv2.rectangle(small, (x, y), (x + w - 1, y + h - 1), (0, 255, 0))
        quality = [cv2.IMWRITE_JPEG_QUALITY, 60, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        return cv2.imencode(".jpg", small, quality)[1].tobytes()

    def _look_at_still(self, trigger: int | None) -> list[Report]:
        now = time.monotonic()
        self.next_look = now + (0.0 if self._reports_unasked and not self._settings.loop else 1.0)
        if trigger is not None:
            # A trigger that never came still used up a picture at the station's other cameras.
            missed = 0 if self._trigger is None else (trigger - self._trigger - 1) % 65536
            for _ in range(missed if missed < MAX_OPEN_TRIGGERS else 0):
                self._read()
            self._trigger = trigger
        frame = self._read() if trigger is not None or self._reports_unasked else None
        return [_untracked(self._as_photo(frame), now)] if frame and frame.picture.size else []

    def _as_photo(self, frame: Frame) -> np.ndarray:
        return cut_out(upright(frame.picture, self._settings.rotate))

    def _read(self) -> Frame | None:
        frame = self.source.read(_READ_TIMEOUT)
        if self._reads_ahead:
            frame, self._ahead = self._ahead, frame
        self._frame = frame or self._frame
        return frame


def _untracked(cutout: np.ndarray, now: float) -> Report:
    return Report(cutout, now, now, None, None)
