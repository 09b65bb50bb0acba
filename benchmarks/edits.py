"""What it costs to change a model, from a small one to the largest."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.support.load import memory
from ommatid_host.recognition.examples import Example, pack_views
from ommatid_host.recognition.model import Model
from ommatid_host.training.learning import train
from tests.support import synthetic
from tests.support.console import http, make_site, serve
from tests.support.fleet import Fleet
from tests.support.pages import publish, table
from tests.support.radios import wait_for

SIZES, VIEWS, ROUNDS, SIGHTINGS = (50, 500, 5000), 60, 5, 1000
METHOD = f"""
A real `ommatid serve` holds a model under the default recipe, with {VIEWS} views of each object.
The objects are synthetic: random vectors, each view with noise of its own, as photos that share
one picture. Edits go through HTTP, and are timed until the reply, when they are on the disk and in
use. Each figure is the median of {ROUNDS}. The peak is the host's resident memory after
all that, and {SIGHTINGS:,} sightings of random objects. The command's time includes starting
Python.
"""


def build(folder, base, objects, rng):
    """Save a model, and return a function that gives the words of a new view of an object."""
    profile, vocabulary = base.profile, base.profile.vocabulary
    count, copies = profile.projection(1).capacity(profile.budget), 1 + vocabulary.copies
    shape = vocabulary.describe(vocabulary.working_image(synthetic.photo(0, 0))).shape
    centres = rng.standard_normal((objects, *shape))

    def view(number):
        vector = centres[number] + 0.6 * rng.standard_normal(shape)
        return vocabulary.words((3000 * vector).astype(np.int16), count)

    examples = [
        Example(
            f"{n:08x}{photo:08x}",
            f"o{n}",
            "trained",
            pack_views([view(n) for _ in range(copies)]),
            1,
        )
        for n in range(objects)
        for photo in range(VIEWS // copies)
    ]
    picture = base.cutouts(base.examples()[0])
    Model.of(profile, examples, {each.id: picture for each in examples}).save(folder)
    return view


def timed(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options).raise_for_status()
    return time.perf_counter() - start


def measure(folder, base, objects):
    rng, profile = np.random.default_rng(0), base.profile
    view, site = build(folder / "model", base, objects, rng), make_site(folder / "site", ["door"])
    started, times = time.perf_counter(), []
    with (
        Fleet(site, profile) as fleet,
        serve(folder / "model", site, fleet.urls) as host,
        http(host.url) as api,
    ):
        start_up = time.perf_counter() - started
        wait_for(lambda: fleet.ready)

        def see(number):
            seen = len(host.lines)
            payloads = [profile.projection(slot).pack(view(number))[1] for slot in (1, 2, 3)]
            fleet.scene["door"] = [(payload, lambda round, p=payload: p) for payload in payloads]
            api.post("api/trigger", json={"station": "door"})
            wait_for(lambda: len(host.lines) > seen)
            return json.loads(host.lines[-1])

        for number in range(ROUNDS):
            name, sighting = f"o{number}", see(number)
            lesson = {"name": name, "sighting": sighting["id"]}
            times.append(
                [
                    timed(api.post, "api/objects/teach", json=lesson),
                    timed(api.post, "api/objects/rename", json={"name": name, "to": f"new {name}"}),
                    timed(api.delete, "api/objects", params={"name": f"new {name}"}),
                    timed(api.post, "api/undo"),
                ]
            )
        shown = rng.integers(ROUNDS, objects, SIGHTINGS)
        right = np.mean([see(number)["best"] == f"o{number}" for number in shown])
        peak = memory(host.process.pid, "VmHWM")
    started = time.perf_counter()
    command = [
        sys.executable,
        "-m",
        "ommatid_host",
        "objects",
        "rename",
        folder / "model",
        "o9",
        "x",
    ]
    subprocess.run(command, check=True, capture_output=True)
    cells = [f"{1000 * median(each):.0f}" for each in zip(*times, strict=True)]
    seconds = f"{start_up:.1f}", f"{time.perf_counter() - started:.1f}"
    return [f"{objects:,}", *cells, f"{peak:.0f}", *seconds, f"{right:.1%}"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        base = train(synthetic.write_photos(Path(scratch, "photos"), 2, views=3))
        rows = [measure(Path(scratch, str(size)), base, size) for size in SIZES]
    header = ["Objects", "Teach, ms", "Rename", "Remove", "Undo", "Peak MB"]
    header += ["Host starts, s", "`objects rename`, s", "Right"]
    publish("edits", "Editing a model", table(header, rows), METHOD)
