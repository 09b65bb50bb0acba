"""Keeps a live camera drained, so that a slow reader still gets a new frame, and reopens it."""

import logging
import math
import threading
import time
from collections.abc import Callable

from ommatid_node.errors import OmmatidError
from ommatid_node.faults import DeviceError, Fault, Finding
from ommatid_node.sources.cameras import Camera
from ommatid_node.sources.frames import Frame, Source, reduced

log = logging.getLogger(__name__)

STALL = 20.0  # seconds; above the drivers' own timeouts, and Picamera2's start on a slow board
WARM_UP = 1.0  # seconds of frames to skip while exposure settles, or a stream catches up
_MOST_STUCK_THREADS = 3
_FIRST_RETRY, _LONGEST_RETRY = 0.25, 5.0  # seconds


class LiveSource(Source):
    """Grabs every frame, which is cheap, but converts frames only while one is asked for."""

    live = True

    def __init__(self, name: str, connect: Callable[[], Camera]) -> None:
        self._name = name
        self._connect = connect
        self._changed = threading.Condition()
        self._wanted = False
        self._newest: Frame | None = None
        self._stuck: list[threading.Thread] = []
        self._give_up_at = math.inf
        self._start_thread()

    def read(self, timeout: float) -> Frame | None:
        with self._changed:
            self._wanted = True
            self._changed.wait_for(lambda: self._newest or self.finished, timeout)
            frame, self._newest = self._newest, None
            self._wanted = frame is None
            if frame is None and not self.finished:
                self._watch_for_hangs()
            return frame

    def close(self) -> None:
        self._dismissed.set()
        with self._changed:
            super().close()
            self._changed.notify_all()
        self._thread.join(2)

    def _start_thread(self) -> None:
        self._last_progress = time.monotonic()
        self._dismissed = threading.Event()
        self._thread = threading.Thread(
            target=self._keep_open, args=(self._dismissed,), name="camera", daemon=True
        )
        self._thread.start()

    def _watch_for_hangs(self) -> None:
        """Replace a thread that is stuck in a driver. It cannot be stopped, only left behind."""
        now = time.monotonic()
        if now > self._last_progress + STALL:
            self._dismissed.set()
            self._stuck.append(self._thread)
            self._give_up_at = min(self._give_up_at, now + 3 * STALL)
            self._report(Finding(Fault.CAMERA_NO_FRAMES, f"{self._name} has stalled"))
            self._start_thread()
        # A stuck thread may hold the device, which only the end of the process then frees.
        self._stuck = [thread for thread in self._stuck if thread.is_alive()]
        if len(self._stuck) > _MOST_STUCK_THREADS or (self._stuck and now > self._give_up_at):
            raise OmmatidError(f"the driver of camera {self._name} hangs; restart the node")

    def _keep_open(self, dismissed: threading.Event) -> None:
        self._retry = _FIRST_RETRY
        while not dismissed.is_set():
            try:
                self._drain(dismissed)
                finding = Finding(Fault.CAMERA_NO_FRAMES, self._name)
            except DeviceError as error:
                finding = error.finding
            except Exception as error:  # camera libraries raise many kinds
                finding = Finding(Fault.CAMERA_NO_FRAMES, f"{self._name}: {str(error).strip()}")
            if not dismissed.is_set():
                self._report(finding)
                self._last_progress = time.monotonic()
            dismissed.wait(self._retry)
            self._retry = min(2 * self._retry, _LONGEST_RETRY)

    def _drain(self, dismissed: threading.Event) -> None:
        camera = self._connect()
        try:
            settled = math.inf
            while (captured := camera.grab()) is not None and not dismissed.is_set():
                settled = min(settled, captured + WARM_UP)
                # Only a whole frame proves that a camera works again.
                if captured >= settled and (self._wanted or self.finding):
                    if (picture := camera.retrieve()) is None:
                        continue  # one bad frame is no reason to reopen; a run of them is a stall
                    self._publish(Frame(reduced(picture), captured))
                    del picture
                self._last_progress = time.monotonic()
        finally:
            camera.release()

    def _publish(self, frame: Frame) -> None:
        if self.finding:
            log.info("camera %s gives frames again", self._name)
        with self._changed:
            self.finding, self._retry, self._give_up_at = None, _FIRST_RETRY, math.inf
            self._newest = frame if self._wanted else None
            self._changed.notify_all()

    def _report(self, finding: Finding) -> None:
        if finding != self.finding:
            log.warning("the camera is down, and will be tried again: %s", finding)
        with self._changed:
            self.finding, self._newest = finding, None
