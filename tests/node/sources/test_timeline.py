import math
import shutil
import subprocess

import numpy as np
import pytest

from ommatid_node.sources import open_source
from ommatid_node.sources.timeline import in_order, with_stills
from tests.support.videos import write_video


@pytest.mark.parametrize(
    "stamps",
    [
        [5, 6, 7, 8, 9, 10, 11, 12, 13],
        [1, 5, 3, 2, 4, 9, 7, 6, 8],  # B-frames in AVI
        [0] * 9,  # a raw stream
        [math.nan] * 9,
        [0, 1, 2, 3, 4, 5, 6, 0, 0],  # frames that the decoder gives up last
        [90, 91, 92, 93, 1, 2, 3, 4, 5],  # two recordings, joined
    ],
)
def test_stamps_of_evenly_spaced_frames_come_out_even(stamps):
    pictures, times = zip(*in_order(enumerate(np.divide(stamps, 10)), 0.1), strict=True)
    assert pictures == tuple(range(9))
    assert times == pytest.approx(np.arange(9) / 10)


def test_a_gap_shows_the_frame_before_it_for_a_while_but_a_slow_film_has_no_gaps():
    shown = list(with_stills([("a", 0), ("b", 0.1), ("c", 1.1), ("d", 3600)], 0.1))
    assert [time for name, time in shown if name == "b"] == pytest.approx([0.1, 0.3, 0.5, 0.7, 0.9])
    assert ("d", 3600) in shown and len(shown) < 30
    slow = [("a", 0), ("b", 1), ("c", 2)]
    assert list(with_stills(slow, 1)) == slow


@pytest.mark.native_only
@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_a_file_with_b_frames_in_avi_keeps_its_length(tmp_path):
    plain, coded = write_video(tmp_path / "plain.avi", "MJPG", 50), tmp_path / "coded.avi"
    options = "-v", "error", "-c:v", "libx264", "-x264-params", "bframes=3:b-adapt=0:scenecut=0"
    subprocess.run(["ffmpeg", "-i", plain, *options, coded], check=True)
    with open_source(str(coded)) as source:
        times = [frame.time for frame in iter(lambda: source.read(0), None)]
    assert times == pytest.approx(np.arange(50) / 25, abs=0.1)
