"""The node's speed, and training's, beside their peers."""

import shutil
import tempfile
from functools import partial
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from benchmarks.support import peers, protocols
from benchmarks.support.processes import cost_of
from benchmarks.support.report import race
from ommatid_node.encoder import Encoder
from ommatid_node.profile import load_profile
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from tests.support.pages import publish, table

KERNEL = """
## Working image to payload
One thread, 128×128, the same grid of 841 patches of 16 px. Ommatid describes the patches in colour,
pools and maps them, spells the words, and projects and codes those. The peers only describe a grey
image. Ommatid skips the patches that a mask hides, so COIL's objects are quicker than cartons,
which have none. [The comparison with networks](embedding.md) has their times.
"""
FILES = """
## Files to payloads
`ommatid-node encode` on {} COIL files, beside a process that reads them with OpenCV and computes
dense SIFT on the same grid. The best of three runs in turn, start-up included.
"""
TRAINING = """
## Training
`ommatid train` on 1,000 COIL photos, beside the paper's recipe: OpenCV's dense SIFT on 225 patches,
a 10×10×10 tree by scikit-learn's `KMeans`, and its `LinearSVC`. Both may use every core. The best
of three runs in turn, start-up included.
"""


def on_each(work, items):
    for item in items:
        work(item)


def kernel_row(title, model, paths):
    encoder = Encoder(load_profile(model), 1)
    images = [encoder.vocabulary.working_image(cut_out(load_image(path))) for path in paths]
    greys = [cv2.cvtColor(image, cv2.COLOR_BGRA2GRAY) for image in images]
    floats = [grey.astype(np.float32) for grey in greys]
    ours, *theirs = race(
        {
            "Ommatid": partial(on_each, encoder.encode_working_image, images),
            "OpenCV": partial(on_each, peers.opencv_dense_sift(), greys),
            "VLFeat": partial(on_each, peers.vlfeat_fast_dense_sift(), floats),
        }
    ).values()
    cells = [f"{seconds / len(paths) * 1e6:,.0f} µs ({seconds / ours:.1f}×)" for seconds in theirs]
    return [title, f"{ours / len(paths) * 1e6:.0f} µs", *cells]


def best_costs(*commands, before=lambda: None):
    rounds = []
    for _ in range(3):
        before()
        rounds.append([cost_of(*command) for command in commands])
    return [min(costs) for costs in zip(*rounds, strict=True)]


def compared(key, ours, theirs):
    rows = [
        [name, f"{cost.seconds:.2f}", f"{cost.cpu_seconds:.2f}", f"{cost.megabytes:.0f}"]
        for name, cost in (("Ommatid", ours), ("Peer", theirs))
    ]
    ratio = getattr(theirs, key) / getattr(ours, key)
    measure = {"seconds": "as long", "cpu_seconds": "as much CPU time"}[key]
    header = ["", "Seconds", "CPU seconds", "Peak MB"]
    return f"{table(header, rows)}\n\nThe peer takes {ratio:.1f} times {measure}."


def main(folder):
    split = protocols.coil(0)
    photos, model = folder / "photos", folder / "model"
    photos.mkdir()
    copies = [shutil.copy(path, photos) for path in chain(*split.train.values())]
    trainings = best_costs(
        ("ommatid_host", "train", photos, "--out", model),
        (peers.__name__, "train", *copies),
        before=partial(shutil.rmtree, model, ignore_errors=True),
    )
    files = list(chain(*split.test.values()))[::2]
    encodings = best_costs(
        ("ommatid_node", "encode", model, "--camera=1", *files),
        (peers.__name__, "describe", *files),
    )
    cv2.setNumThreads(1)
    cost_of("ommatid_host", "train", photos, "--out", folder / "tree", "--recipe=tree")
    cartons = list(chain(*protocols.cartons().test.values()))
    rows = [
        kernel_row(f"{title}, `{recipe}`", trained, paths)
        for recipe, trained in (("default", model), ("tree", folder / "tree"))
        for title, paths in (("COIL-100", files[::31]), ("Cartons", cartons[::8]))
    ]
    publish(
        "encoding",
        "Encoding and training speed",
        KERNEL,
        table(
            ["Images and recipe", "Ommatid", "OpenCV dense SIFT", "VLFeat fast dense SIFT"], rows
        ),
        FILES.format(f"{len(files):,}"),
        compared("cpu_seconds", *encodings),
        TRAINING,
        compared("seconds", *trainings),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
