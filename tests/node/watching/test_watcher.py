import cv2
import numpy as np

from ommatid_node.sources import open_source
from ommatid_node.watching.reports import WatchSettings
from ommatid_node.watching.watcher import Watcher


def test_a_missed_trigger_skips_its_picture(tmp_path):
    for number in range(5):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.full((32, 32, 3), 100 + number, np.uint8))
    watcher = Watcher(open_source(str(tmp_path)), WatchSettings("trigger"))
    assert watcher.look(None) == []
    seen = [watcher.look(trigger)[0].cutout[0, 0, 0] for trigger in (65534, 1, 4000)]
    assert seen == [100, 103, 104]  # the last is from a restarted host
    assert watcher.finished


def test_an_unreadable_picture_uses_up_its_trigger_so_that_folders_stay_in_step(tmp_path):
    for number in range(3):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.full((32, 32, 3), 100 + number, np.uint8))
    (tmp_path / "1.png").write_bytes((tmp_path / "1.png").read_bytes()[:50])
    watcher = Watcher(open_source(str(tmp_path)), WatchSettings("trigger"))
    seen = [[report.cutout[0, 0, 0] for report in watcher.look(trigger)] for trigger in range(3)]
    assert seen == [[100], [], [102]]


def test_photos_and_snapshots_are_turned_upright(tmp_path):
    picture = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    cv2.imwrite(str(tmp_path / "a.png"), picture)
    watcher = Watcher(open_source(str(tmp_path)), WatchSettings(rotate=90))
    assert cv2.imdecode(np.frombuffer(watcher.snapshot(), np.uint8), 1).shape == (60, 40, 3)
    [report] = watcher.look(None)
    assert (report.cutout == cv2.rotate(picture, cv2.ROTATE_90_CLOCKWISE)).all()
