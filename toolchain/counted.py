"""The jobs whose instructions are counted. This script runs in the emulated Python."""

import contextlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import cv2

from ommatid_node.encoder import Encoder
from ommatid_node.profile import load_profile
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out

START, STOP = 0x0C0FFEE0, 0x0C0FFEE1  # as in counter.c


def mark(number: int) -> None:
    with contextlib.suppress(OSError):
        os.close(number)


cv2.setNumThreads(0)
encoder = Encoder(load_profile(Path(sys.argv[1])), slot=1)
cutouts = [cut_out(load_image(Path(name))) for name in sys.argv[3:]]
images = [encoder.vocabulary.working_image(cutout) for cutout in cutouts]
unmasked = [encoder.vocabulary.working_image(cutout[..., :3].copy()) for cutout in cutouts]
greys = [cv2.cvtColor(cv2.resize(cutout, (128, 128)), cv2.COLOR_BGR2GRAY) for cutout in cutouts]
# 841 upright patches of 16 px. SIFT's patch is six times its keypoint's size.
grid = [cv2.KeyPoint(x, y, 16 / 6, 0) for y in range(8, 121, 4) for x in range(8, 121, 4)]
sift = cv2.SIFT.create()
JOBS: dict[str, tuple[Callable, list]] = {
    "resize": (encoder.vocabulary.working_image, cutouts),
    "encode": (encoder.encode_working_image, images),
    "unmasked": (encoder.encode_working_image, unmasked),
    "sift": (lambda grey: sift.compute(grey, grid), greys),
}

for name in json.loads(sys.argv[2]):
    job, inputs = JOBS[name]
    for picture in inputs:  # first calls bind symbols and fill caches
        job(picture)
    mark(START)
    for picture in inputs:
        job(picture)
    mark(STOP)
print(Path("/proc/self/maps").read_text(), end="")
