import json
import shutil
import subprocess

import cv2
import pytest

from ommatid_node.camera.scan import SHEET, scan
from ommatid_node.errors import OmmatidError
from tests.support.stage import assert_shows, room, standing

pytestmark = pytest.mark.native_only
CEREAL, VASE = 3, 8


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """A vase passes, and at 3 s a box appears. The file is larger than a camera's frames."""
    path = tmp_path_factory.mktemp("scan") / "clip.avi"
    passing = [standing(room(), VASE, (x, 300), 120) for x in range(-40, 720, 40)]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 10, (960, 720))
    for frame in [room()] * 3 + passing + [room()] * 8 + [standing(room(), CEREAL)] * 10:
        writer.write(cv2.resize(frame, (960, 720)))
    writer.release()
    return path


def records(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_reports_give_the_time_and_the_box_in_the_file_s_own_frame(clip, tmp_path, capsys):
    scan(clip, None, tmp_path / "out")
    vase, cereal = records(capsys)
    assert 0.5 < vase["time"] < vase["left"] < 2.3
    assert (cereal["time"], cereal["left"]) == (pytest.approx(3.3, abs=0.11), None)
    x, y, width, height = cereal["box"]
    assert (x + width / 2, y + height / 2, height) == pytest.approx((480, 390, 300), abs=10)
    assert_shows(cv2.imread(cereal["file"], cv2.IMREAD_UNCHANGED), CEREAL)
    assert cv2.imread(str(tmp_path / "out" / SHEET)).shape[1] == 2 * 160
    with pytest.raises(OmmatidError, match="is not empty"):
        scan(clip, None, tmp_path / "out")


def test_a_config_needs_only_the_settings_for_watching(clip, tmp_path, capsys):
    (config := tmp_path / "rest.toml").write_text('capture = "rest"\nloop = true\n')
    scan(clip, config, None)
    assert [record["entered"] for record in records(capsys)] == [3]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_a_file_with_its_still_frames_dropped_gives_the_same_reports(clip, tmp_path, capsys):
    options = "-v", "error", "-vf", "mpdecimate", "-fps_mode", "vfr", "-preset", "ultrafast"
    subprocess.run(["ffmpeg", "-i", clip, *options, tmp_path / "short.mp4"], check=True)
    scan(tmp_path / "short.mp4", None, None)
    assert [record["entered"] for record in records(capsys)] == pytest.approx([0.4, 3], abs=0.11)


def test_what_is_no_video_is_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "photo.png"), room())
    for path in (tmp_path, tmp_path / "photo.png"):
        with pytest.raises(OmmatidError, match="is not a video file"):
            scan(path, None, None)
    with pytest.raises(FileNotFoundError):
        scan(tmp_path / "gone.mp4", None, None)
