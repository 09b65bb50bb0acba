"""Watches saved frames while instructions are counted. This script runs in the emulated Python."""

import contextlib
import os
import sys

import cv2
import numpy as np

from ommatid_node.watching.reports import WatchSettings
from ommatid_node.watching.tracker import Tracker

START, STOP = 0x0C0FFEE0, 0x0C0FFEE1  # as in counter.c


def mark(number: int) -> None:
    with contextlib.suppress(OSError):
        os.close(number)


cv2.setNumThreads(0)
for name in sys.argv[1:]:
    clip, tracker = np.load(name), Tracker(WatchSettings())
    frames, times, warm_up = clip["frames"], clip["times"].tolist(), int(clip["warm_up"])
    for number, (frame, time) in enumerate(zip(frames, times, strict=True)):
        if number == warm_up:
            mark(START)
        tracker.update(frame, time)
    mark(STOP)
