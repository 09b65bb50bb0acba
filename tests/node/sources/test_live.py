import sys
import threading
import time
from unittest.mock import MagicMock

import numpy as np
import pytest

from ommatid_node.errors import OmmatidError
from ommatid_node.faults import DeviceError, Fault
from ommatid_node.sources import cameras, live, open_source
from ommatid_node.sources.live import LiveSource
from tests.support.radios import wait_for
from tests.support.videos import rtsp_camera, write_video


@pytest.fixture(autouse=True)
def no_warm_up(monkeypatch):
    monkeypatch.setattr(live, "WARM_UP", 0)


class Camera:
    def __init__(self, frames=10**9, then=None):
        self.grabbed = self.converted = 0
        self.frames, self.then, self.released = frames, then, False

    def grab(self):
        time.sleep(0.002)
        if self.grabbed == self.frames:
            return self.then and self.then()
        self.grabbed += 1
        return time.monotonic()

    def retrieve(self):
        self.converted += 1
        return np.full((2, 2, 3), self.grabbed)

    def release(self):
        self.released = True


def test_slow_reader_gets_the_newest_frame_and_skipped_ones_cost_nothing():
    camera = Camera()
    with LiveSource("test", lambda: camera) as source:
        assert source.read(30)
        converted, grabbed = camera.converted, camera.grabbed
        wait_for(lambda: camera.grabbed > grabbed + 20)
        assert camera.converted <= converted + 1
        latest = camera.grabbed
        assert source.read(30).picture[0, 0, 0] >= latest
    wait_for(lambda: camera.released)


def test_first_frames_are_skipped_while_exposure_settles(monkeypatch):
    monkeypatch.setattr(live, "WARM_UP", 0.1)
    start = time.monotonic()
    with LiveSource("test", Camera) as source:
        assert source.read(30).time >= start + 0.1


def test_camera_that_opens_without_frames_is_reported_once_and_retried(caplog):
    attempts = iter([Camera(0), Camera(0), Camera()])
    with LiveSource("/dev/video0", lambda: next(attempts)) as source:
        assert source.read(30)
        assert source.finding is None
    (warning,) = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert "gives no frames (/dev/video0)" in warning
    assert "picamera2" in warning


@pytest.fixture
def hanging(monkeypatch):
    """Makes cameras that hang in their first grab, until the test ends."""
    monkeypatch.setattr(live, "STALL", 0.3)
    freed = threading.Event()
    yield lambda: Camera(0, then=freed.wait)
    freed.set()


def test_hung_camera_is_replaced(hanging):
    first = [hanging()]
    with LiveSource("test", lambda: first.pop() if first else Camera()) as source:
        assert wait_for(lambda: source.read(0.05))


@pytest.mark.parametrize("holds_device", [True, False])
def test_hangs_that_reopening_cannot_cure_end_the_node(hanging, holds_device):
    first = [hanging()]
    later = (lambda: Camera(0)) if holds_device else hanging
    source = LiveSource("test", lambda: first.pop() if first else later())
    with pytest.raises(OmmatidError, match="hangs; restart"):
        wait_for(lambda: source.read(0.05))
    source._dismissed.set()


def test_missing_device_is_a_finding():
    with open_source("/dev/video987") as source:
        assert wait_for(lambda: source.finding).fault == Fault.CAMERA_MISSING
        assert source.read(0) is None


def test_missing_picamera2_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with open_source("picamera2") as source:
        assert "apt install python3-picamera2" in str(wait_for(lambda: source.finding))


def test_picamera2_is_asked_for_bgr_of_the_whole_view_and_gets_its_buffers_back(monkeypatch):
    library = MagicMock()
    monkeypatch.setitem(sys.modules, "picamera2", library)
    device = library.Picamera2.return_value
    device.sensor_resolution, device.camera_controls = (3280, 2464), {}
    request, exposed = device.capture_request.return_value, time.monotonic()
    request.get_metadata.return_value = {"SensorTimestamp": int(exposed * 1e9)}
    monkeypatch.setattr(cameras, "_OLDEST_STAMP", 600)

    camera = cameras.RibbonCamera()
    asked = device.create_preview_configuration.call_args.kwargs
    assert asked["main"] == {"size": (640, 480), "format": "RGB888"}
    assert asked["raw"] == {"size": (1640, 1232)}
    assert camera.grab() == camera.grab() == pytest.approx(exposed, abs=1e-6)
    camera.release()
    assert (request.release.call_count, device.close.call_count) == (2, 1)


def test_auto_prefers_a_usb_camera_then_a_ribbon_sensor(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(DeviceError, match="camera is missing"):
        cameras.first_camera(tmp_path)
    (tmp_path / "sys/class/video4linux/v4l-subdev0/device/name").mkdir(parents=True)
    with pytest.raises(DeviceError, match="Picamera2"):
        cameras.first_camera(tmp_path)
    (tmp_path / "dev/v4l/by-id/usb-Webcam-video-index0").mkdir(parents=True)
    monkeypatch.setattr(cameras, "v4l2_camera", lambda path: path.name)
    assert cameras.first_camera(tmp_path) == "usb-Webcam-video-index0"


def test_rtsp_camera_is_read_and_reconnected_without_showing_its_password(tmp_path, caplog, capfd):
    stream = write_video(tmp_path / "clip.ts", "mpg2", frames=200).read_bytes()
    with rtsp_camera(stream) as (url, cut), open_source(url) as source:
        assert source.read(60).picture.shape == (48, 64, 3)
        cut.set()
        wait_for(lambda: caplog.records)
        assert source.read(60)
    assert "rtsp://127.0.0.1" in caplog.text
    assert "hunter2" not in caplog.text + capfd.readouterr().err
