"""Running the two commands, and photos of the demo's objects to run them on."""

import subprocess
import sys

import cv2
import numpy as np

from ommatid_host.recognition.teaching import sighting_example
from ommatid_host.recovery import View
from tests.support import synthetic


def run(*arguments, module="ommatid_host", stdin=""):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8")


def output(*arguments, **options):
    done = run(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def assert_one_line_error(done, cause):
    assert done.returncode != 0
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert cause in done.stderr


def sighting_of(views, time=1.0):
    """An example of a sighting whose views had these words."""
    seen = [View(1, (words.tobytes(),), np.sort(words), True) for words in views]
    return sighting_example(seen, "bench", time, int(time))[0]


def taught(model, views):
    """Teach each object's views, three to a sighting, in one edit."""
    examples = [
        sighting_of(words[first : first + 3])._replace(name=name)
        for name, words in views.items()
        for first in range(0, len(words), 3)
    ]
    return model.changed("teach", examples)


def write_views(folder, index, angles):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{angle}.png" for angle in angles]
    for path, angle in zip(paths, angles, strict=True):
        path.write_bytes(cv2.imencode(".png", synthetic.photo(index, angle))[1].tobytes())
    return paths
