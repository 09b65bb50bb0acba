"""Shows COIL views to real `ommatid-node run` processes on video, and gathers what the host got."""

import itertools
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.support import protocols
from ommatid_host.emulator import Channel, Emulator
from ommatid_host.recognition.model import Model
from ommatid_host.recovery import View
from ommatid_host.service.network import Network
from ommatid_host.service.records import Sighting
from ommatid_host.service.site import Site
from ommatid_node.links import open_link
from ommatid_node.sources.images import load_image
from tests.support import synthetic

FRAME_RATE = 5
_EMPTY_FRAMES, _SHOWN_FRAMES = 5, 9
_SHOWING = (_EMPTY_FRAMES + _SHOWN_FRAMES) / FRAME_RATE  # seconds
_ON_TIME = 0.5  # seconds from an object's entry; any further, and a sighting is of something else


class Reel(NamedTuple):
    """What one camera will see."""

    background: np.ndarray
    views: Sequence[Path]


def write_video(reel: Reel, path: Path, rng: np.random.Generator) -> None:
    """A beach ball opens and closes the reel, so that a missed object shows as a gap in time."""
    ball = synthetic.place(reel.background, synthetic.render(12, 0))
    noise = (3 * rng.standard_normal((3, *reel.background.shape), np.float32)).astype(np.int8)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), FRAME_RATE, protocols.FRAME)
    for view in [None, *reel.views, None]:
        shown = protocols.cluttered(load_image(view), reel.background, rng) if view else ball
        frames = [reel.background] * _EMPTY_FRAMES + [shown] * _SHOWN_FRAMES
        for frame, grain in zip(frames, itertools.cycle(noise)):
            video.write(cv2.add(frame, grain, dtype=cv2.CV_8U))
    video.release()


def play(model: Model, videos: Sequence[Path], folder: Path) -> list[list[Sighting]]:
    """Return each video's sightings. Every camera is a station of its own."""
    site = Site.create(folder)
    profile = site.provide_profile(model.profile.to_bytes())
    sightings = []
    with ExitStack() as stack:
        emulator = stack.enter_context(Emulator(Channel(), port=0))
        for video in videos:
            options = {"link": emulator.url, "source": str(video), "profile": str(profile)}
            site.add_camera(video.stem, video.stem, **options)
        model.save(folder / "model")
        links = [open_link(emulator.url, site.radio)]
        stack.enter_context(Network(site, folder / "model", links, sightings.extend))
        nodes = []
        for video in videos:
            command = [sys.executable, "-m", "ommatid_node", "run", site.config_path(video.stem)]
            environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
            nodes.append(subprocess.Popen(command, stderr=subprocess.PIPE, env=environment))
            stack.callback(nodes[-1].kill)
        for node in nodes:
            log = node.communicate(timeout=300)[1]
            if node.returncode:
                sys.exit(log.decode())
    # Packets that had to be sent again come out of order.
    sightings.sort(key=lambda seen: seen.time)
    return [[seen for seen in sightings if seen.station == video.stem] for video in videos]


def views_of(reel: Reel, sightings: Sequence[Sighting]) -> list[View | None]:
    """Return what came for each of the reel's objects, or None where nothing did."""
    came, place, last = {}, 0, sightings[0].origins[0].stay.entered
    for sighting in sightings[1:]:
        entered = sighting.origins[0].stay.entered
        steps = round((entered - last) / _SHOWING)
        if steps > 0 and abs(entered - last - steps * _SHOWING) < _ON_TIME:
            place, last = place + steps, entered
            came[place] = sighting.views[0]
    if not len(reel.views) - 1 <= place <= len(reel.views) + 1:
        sys.exit("the videos did not play at their own speed; run this on a quieter machine")
    return [came.get(place + 1) for place in range(len(reel.views))]
