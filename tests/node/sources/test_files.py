import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from ommatid_node.errors import OmmatidError
from ommatid_node.sources import open_source
from tests.support.videos import write_video


def everything(source):
    return list(iter(lambda: source.read(0), None))


def write_grey(path, level):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(cv2.imencode(".png", np.full((8, 8, 3), level, np.uint8))[1])


def test_folder_gives_stills_in_natural_order(tmp_path):
    for name, level in [("10.png", 3), ("2.PNG", 2), ("é/1.png", 4), (".trash/1.png", 9)]:
        write_grey(tmp_path / name, level)
    (tmp_path / "notes.txt").touch()
    with open_source(str(tmp_path)) as source:
        assert (source.stills, source.live) == (True, False)
        frames = everything(source)
        assert source.finished
    assert [(f.picture[0, 0, 0], f.time) for f in frames] == [(2, 0), (3, 1), (4, 2)]


def test_one_image_can_loop(tmp_path):
    write_grey(tmp_path / "a.png", 7)
    with open_source(str(tmp_path / "a.png"), loop=True) as source:
        assert source.stills
        assert [source.read(0).time for _ in range(3)] == [0, 1, 2]
    assert source.read(0) is None


def test_unreadable_image_is_named_once_and_keeps_its_place(tmp_path, caplog):
    write_grey(tmp_path / "b.png", 7)
    (tmp_path / "a.png").write_text("not an image")
    source = open_source(str(tmp_path), loop=True)
    assert [len(source.read(0).picture) for _ in range(5)] == [0, 8, 0, 8, 0]
    assert ["a.png" in record.message for record in caplog.records] == [True]
    (tmp_path / "b.png").unlink()
    with pytest.raises(OmmatidError, match=r"b\.png"):
        source.read(0)


@pytest.mark.parametrize(("name", "codec"), [("café 1:2.avi", "MJPG"), ("clip.mp4", "mp4v")])
def test_video_gives_every_frame_on_its_own_timeline(tmp_path, name, codec):
    path = write_video(tmp_path / name, codec, frames=12, rate=10)
    with open_source(str(path)) as source:
        assert (source.stills, source.live) == (False, False)
        frames = everything(source)
        assert source.finished
    assert [f.picture.mean() for f in frames] == pytest.approx(range(0, 120, 10), abs=4)
    with open_source(str(path), loop=True) as source:
        assert [source.read(0).time for _ in range(30)] == pytest.approx(np.arange(30) / 10)


def test_large_frames_are_reduced(tmp_path):
    path = write_video(tmp_path / "hd.avi", "MJPG", frames=1, size=(1920, 1080))
    assert open_source(str(path)).read(0).picture.shape == (360, 640, 3)


def test_bad_sources_name_the_cause_and_nothing_else_is_printed(tmp_path, capfd):
    with pytest.raises(OmmatidError, match="holds no images"):
        open_source(str(tmp_path))
    for missing in ("", "webcam", str(tmp_path / "gone.mp4")):
        with pytest.raises(OmmatidError, match="is not a folder, a file"):
            open_source(missing)
    (tmp_path / "cut.mp4").write_bytes(b"\0\0\0\x18ftypmp42")
    assert capfd.readouterr() == ("", "")
    # FFmpeg's log level is set once for a process, and this one has written videos.
    code = f"from ommatid_node.sources import *; open_source('{tmp_path}/cut.mp4')"
    lines = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert lines.startswith("Traceback") and "cut.mp4: it is not a video" in lines


def test_video_does_not_import_pillow(tmp_path, monkeypatch):
    path = write_video(tmp_path / "clip.avi", "MJPG", frames=1)
    monkeypatch.setitem(sys.modules, "PIL", None)
    monkeypatch.setitem(sys.modules, "ommatid_node.sources.images", None)
    assert open_source(str(path)).read(0)


def test_linked_subfolders_are_used_and_what_is_skipped_is_named(tmp_path, caplog):
    write_grey(tmp_path / "elsewhere/1.png", 2)
    write_grey(tmp_path / "source/a.png", 1)
    (tmp_path / "source/more").symlink_to(tmp_path / "elsewhere")
    os.mkfifo(tmp_path / "source/pipe.jpg")
    frames = everything(open_source(str(tmp_path / "source")))
    assert [frame.picture[0, 0, 0] for frame in frames] == [1, 2]
    assert "pipe.jpg" in caplog.text
    with pytest.raises(OmmatidError, match="is not a folder, a file"):
        open_source(str(tmp_path / "source/pipe.jpg"))
