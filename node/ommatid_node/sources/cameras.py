"""Live cameras: V4L2, RTSP and Picamera2."""

import os
import re
import time
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from ommatid_node.faults import DeviceError, Fault
from ommatid_node.sources.frames import FRAME_SIZE
from ommatid_node.sources.opencv import open_capture

_NETWORK_TIMEOUT_MS = 5000
_CONTINUOUS_FOCUS = 2  # libcamera's AfModeEnum.Continuous
_OLDEST_STAMP = 1.0  # seconds; a driver's stamp beyond this must be from another clock
_SCHEME = r"[A-Za-z][\w+.-]*://"
# After a /, ? or #, an @ may end a password that holds those, or lie inside one in the path.
_PLAIN_URL = re.compile(
    rf"(?P<scheme>{_SCHEME})(?:[^/?#]*@)?(?P<host>(?:[\w.-]+|\[[\w:.%]+\])(?::\d+)?)(?:[/?#][^@]*)?"
)


class Camera(Protocol):
    def grab(self) -> float | None:
        """Wait for the next frame, and return when it was captured, or None on failure."""

    def retrieve(self) -> np.ndarray | None:
        """Convert the frame last grabbed to BGR."""

    def release(self) -> None: ...


class OpenCVCamera:
    def __init__(self, capture: cv2.VideoCapture, stamped: bool) -> None:
        self._capture = capture
        self._stamped = stamped

    def grab(self) -> float | None:
        if not self._capture.grab():
            return None
        stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 if self._stamped else 0
        return _capture_time(stamp)

    def retrieve(self) -> np.ndarray | None:
        return self._capture.retrieve()[1]

    def release(self) -> None:
        self._capture.release()


class RibbonCamera:
    def __init__(self) -> None:
        os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:ERROR")
        try:
            from picamera2 import Picamera2
        except ImportError as error:
            raise DeviceError(Fault.CAMERA_NO_DRIVER, str(error)) from error
        if not Picamera2.global_camera_info():
            raise DeviceError(Fault.CAMERA_MISSING, "libcamera finds none")
        self._request: Any = None
        self._camera = Picamera2()
        try:
            self._camera.configure(self._configuration())
            self._camera.start()
        except Exception:
            self._camera.close()
            raise

    def grab(self) -> float | None:
        self._return_buffer()
        self._request = self._camera.capture_request()
        return _capture_time(self._request.get_metadata().get("SensorTimestamp", 0) / 1e9)

    def retrieve(self) -> np.ndarray | None:
        return self._request.make_array("main")

    def release(self) -> None:
        self._return_buffer()
        self._camera.close()

    def _configuration(self) -> dict[str, Any]:
        width, height = self._camera.sensor_resolution
        can_focus = "AfMode" in self._camera.camera_controls
        return self._camera.create_preview_configuration(
            main={"size": FRAME_SIZE, "format": "RGB888"},  # which is blue first in memory
            raw={"size": (width // 4 * 2, height // 4 * 2)},  # smaller modes crop the view
            controls={"AfMode": _CONTINUOUS_FOCUS} if can_focus else {},
            queue=False,
        )

    def _return_buffer(self) -> None:
        if self._request:
            self._request.release()
        self._request = None


def v4l2_camera(path: Path) -> Camera:
    if not path.exists():
        raise DeviceError(Fault.CAMERA_MISSING, str(path))
    if not os.access(path, os.R_OK | os.W_OK):
        raise DeviceError(Fault.CAMERA_DENIED, str(path))
    capture = open_capture(str(path.resolve()), cv2.CAP_V4L2)
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, FRAME_SIZE[0])
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, FRAME_SIZE[1])
    capture.set(cv2.CAP_PROP_BUFFERSIZE, 2)  # one being read, one being filled
    return OpenCVCamera(capture, stamped=True)


def network_camera(url: str) -> Camera:
    limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _NETWORK_TIMEOUT_MS]
    limits += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, _NETWORK_TIMEOUT_MS]
    capture = open_capture(url, cv2.CAP_FFMPEG, *limits)
    if not capture.isOpened():
        detail = f"{without_secrets(url)} does not answer, or refuses the path or password"
        if not _PLAIN_URL.fullmatch(url):
            detail += "; in a password, write / as %2F, ? as %3F and # as %23"
        raise DeviceError(Fault.CAMERA_MISSING, detail)
    return OpenCVCamera(capture, stamped=False)


def first_camera(root: Path = Path("/")) -> Camera:
    """A USB camera, or else a ribbon camera. On a Pi, /dev/video0 may be neither."""
    if usb := sorted(root.glob("dev/v4l/by-id/*-video-index0")):
        return v4l2_camera(usb[0])
    if any(root.glob("sys/class/video4linux/v4l-subdev*/device/name")):  # a sensor on I2C
        return RibbonCamera()
    return v4l2_camera(root / "dev/video0")


def without_secrets(url: str) -> str:
    """Return the scheme and the host, or less where the host cannot be told from a password.

    Cameras take passwords before the host's name, and some in the path or the query.
    """
    if plain := _PLAIN_URL.fullmatch(url.strip()):
        return plain["scheme"] + plain["host"]
    if scheme := re.match(_SCHEME, url.strip()):
        return f"{scheme[0]}…"
    return "…" if re.search(r":.*@|=|://", url, re.DOTALL) else url  # a mistyped URL, or a path


def _capture_time(stamp: float) -> float:
    now = time.monotonic()
    return stamp if 0 <= now - stamp < _OLDEST_STAMP else now
