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
