import re
import threading
from pathlib import Path

import cv2
import numpy as np

from ommatid_node.memory import release_startup_pages


def resident_library_kilobytes():
    return int(re.search(r"RssFile:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def test_libraries_still_work_after_their_pages_are_released(monkeypatch):
    monkeypatch.setattr(threading, "active_count", lambda: 1)  # other tests leave idle ones
    picture = np.arange(64 * 64, dtype=np.uint8).reshape(64, 64)
    expected, before = cv2.blur(picture, (5, 5)), resident_library_kilobytes()
    release_startup_pages()
    if b"qemu" not in Path("/proc/self/smaps").read_bytes():
        assert resident_library_kilobytes() < before - 5000
    assert np.array_equal(cv2.blur(picture, (5, 5)), expected)
