"""Time and memory of the commands that work on files, at a usual size and at ten times that."""

import json
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path

import cv2

from benchmarks.support.processes import cost_of
from tests.support import synthetic
from tests.support.pages import publish, table

PHOTOS = 10
METHOD = """
Synthetic objects, with ten photos of 128×128 each. Each command is one process, start-up included.
Recovery with more words is under [recovery](recovery.md), video under [foreground](foreground.md),
and cameras and history under [console](console.md).
"""


def write_object(folder, index):
    (folder / f"object {index}").mkdir(parents=True)
    paths = [folder / f"object {index}" / f"{view}.png" for view in range(PHOTOS)]
    for view, path in enumerate(paths):
        cv2.imwrite(str(path), synthetic.photo(index, 360 * view / PHOTOS, 128))
    return paths


def costs(folder, photos, model, views, cameras):
    """Yield each command's title, its size and its cost. `views` holds each object's photos."""
    host = partial(cost_of, "ommatid_host")
    objects, files = f"{len(views):,} objects", list(chain(*views))
    yield "`--help`", "", host("--help")
    yield "`init`", "", host("init", model.with_suffix(".empty"))
    yield "`train`", objects, host("train", photos, "--out", model)
    yield "`enroll` one more", objects, host("enroll", model, folder / "new")
    yield "`objects list`", objects, host("objects", "list", model)
    yield "`objects rename`", objects, host("objects", "rename", model, "object 1", "other")
    yield "`objects remove`", objects, host("objects", "remove", model, "other")
    sighting = islice(cycle(views[0]), cameras)
    yield "`recognize`", f"{objects}, {cameras} views", host("recognize", model, *sighting)
    encoded = cost_of("ommatid_node", "encode", model, "--camera=1", *files)
    yield "`encode`", f"{len(files):,} files", encoded
    records = [json.loads(line) for line in encoded.output.splitlines()]
    lines = [json.dumps(records[at : at + cameras]) for at in range(0, len(records), cameras)]
    decoded = host("decode", model, stdin="\n".join(lines).encode())
    yield "`decode`", f"{objects}, {len(files):,} views in {cameras}s", decoded
    evaluated = host("evaluate", photos, "--out", model.with_suffix(".evaluation"))
    yield "`evaluate`", objects, evaluated
    stations = 10 * len(views) // 100
    options = f"--cameras={3 * stations} --rate=0.2 --loss=0.1 --seconds=60 --seed=1".split()
    yield "`simulate` a minute", f"{3 * stations} cameras", host("simulate", *options)


def main(folder):
    with ProcessPoolExecutor() as pool:
        views = list(pool.map(partial(write_object, folder / "many"), range(1000), chunksize=20))
    for paths in views[:100]:
        shutil.copytree(paths[0].parent, folder / "few" / paths[0].parent.name)
    write_object(folder / "new", 1000)
    usual = costs(folder, folder / "few", folder / "small", views[:100], 3)
    tenfold = costs(folder, folder / "many", folder / "large", views, 16)
    rows = [
        [
            pair[0][0],
            *chain(*([size, f"{c.seconds:.2f}", f"{c.megabytes:.0f}"] for _, size, c in pair)),
        ]
        for pair in zip(usual, tenfold, strict=True)
    ]
    header = ["Command", "Usual", "Seconds", "Peak MB", "Tenfold", "Seconds", "Peak MB"]
    publish("commands", "Commands at usual and tenfold size", table(header, rows), METHOD)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
