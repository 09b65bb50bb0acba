"""Recognition through live cameras, in scenes that training never saw."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from benchmarks.support import protocols
from benchmarks.support.filming import Reel, play, views_of, write_video
from ommatid_host.recognition.model import Model
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.recovery import View
from ommatid_host.training.learning import train
from ommatid_node.sources.images import load_image
from tests.support.models import taught
from tests.support.pages import publish, table

TEST_VIEWS, TAUGHT_VIEWS = 6, 5 * 3
WOOD = (110, 150, 185)
METHOD = """
COIL-100 test views are cut from their black background and pasted, 100 to 300 px high, at random
places in 640×480 photographs of shop shelves. Sensor noise (σ 3) is added, and the frames are saved
as Motion JPEG. Real `ommatid-node run` processes watch these videos, find the objects and send
them over the emulated radio channel to the host. The scenes are composites, not footage.

Each camera has its own background. Three views of an object are fused afterwards, from the words
that the host recovered. A view that a camera missed counts as wrong, or as absent from its three.
"Right" is the likeliest object; "named" also requires that the answer is not unknown.

- **Cluttered:** all 100 objects, trained on ten plain COIL views each.
- **From one table:** 20 objects, trained on ten views each that are pasted with a shadow onto one
  rendered wooden table top.
- **Taught:** the same 20 after `ommatid init`, each taught from five sightings by three cameras in
  front of three other photographs.
"""


def reels_of(views: list[Path], backgrounds: list[np.ndarray]) -> list[Reel]:
    step = len(backgrounds)
    return [Reel(background, views[start::step]) for start, background in enumerate(backgrounds)]


def watch(model: Model, reels: list[Reel], folder: Path) -> dict[Path, View | None]:
    videos = [folder / f"{number}.avi" for number in range(len(reels))]
    seen = {}
    for reel, sightings in zip(reels, play(model, videos, folder / "site"), strict=True):
        seen.update(zip(reel.views, views_of(reel, sightings), strict=True))
    return seen


def table_photos(photos: dict[str, list[Path]], folder: Path, rng) -> dict[str, list[Path]]:
    top = protocols.plain_table(WOOD, rng)
    made = {name: [folder / f"{path.stem}.jpg" for path in paths] for name, paths in photos.items()}
    for name, paths in photos.items():
        for path, target in zip(paths, made[name], strict=True):
            cv2.imwrite(str(target), protocols.cluttered(load_image(path), top, rng, shadow=0.3))
    return made


def score(model: Model, test: dict[str, list[Path]], seen: dict, rng) -> list[str]:
    labels = np.repeat(list(test), TEST_VIEWS)
    views = [seen[path] for paths in test.values() for path in paths]
    recognizer, nothing = Recognizer(model), View(1, ())
    cells = []
    for rows in (np.arange(len(labels))[:, None], protocols.triples(labels, rng)):
        came = [[views[i] for i in row if views[i]] for row in rows]
        answers = recognizer.classify([group or [nothing] for group in came])
        trials = list(zip(came, answers, labels[rows[:, 0]], strict=True))
        cells.append(np.mean([bool(got) and answer.best == name for got, answer, name in trials]))
    cells.append(np.mean([answer.label == name for _, answer, name in trials]))
    sent = [view for view in views if view]
    cells.append(np.mean([view.exact for view in sent]))
    counts = [len(views), len(views) - len(sent), f"{max(view.size for view in sent)} B"]
    return [*(f"{share:.1%}" for share in cells), *map(str, counts)]


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    split = protocols.coil(0)
    shuffled = protocols.sample(split.test, TEST_VIEWS + TAUGHT_VIEWS, rng)
    test = {name: paths[:TEST_VIEWS] for name, paths in shuffled.items()}
    few = {name: test[name] for name in rng.choice(list(test), 20, replace=False).tolist()}
    lessons = {name: shuffled[name][-TAUGHT_VIEWS:] for name in few}

    def flat(photos: dict[str, list[Path]]) -> list[Path]:
        return [path for paths in photos.values() for path in paths]

    shelves = protocols.backgrounds(27, rng)
    reels = {
        "Cluttered": reels_of(flat(test), shelves[:20]),
        "From one table": reels_of(flat(few), shelves[20:24]),
        "Taught": reels_of(flat(few), shelves[20:24]) + reels_of(flat(lessons), shelves[24:] * 3),
    }
    for title, group in reels.items():
        (folder / title).mkdir()
        for number, reel in enumerate(group):
            write_video(reel, folder / title / f"{number}.avi", rng)
    models = [
        train(split.train),
        train(table_photos({name: split.train[name] for name in few}, folder, rng)),
        train({}),
    ]
    with ThreadPoolExecutor(3) as pool:  # videos play in real time, so play them all at once
        seen = list(pool.map(watch, models, reels.values(), [folder / title for title in reels]))
    models[2] = taught(
        models[2],
        {name: [seen[2][p].words for p in paths if seen[2][p]] for name, paths in lessons.items()},
    )
    rows = [
        [title, *score(model, tested, got, rng)]
        for title, model, tested, got in zip(reels, models, (test, few, few), seen, strict=True)
    ]
    header = ["Protocol", "Right, one view", "Right, three", "Named, three", "Exact", "Views"]
    results = table([*header, "Missed", "Most bytes, with refinement"], rows)
    publish("cluttered", "Live cameras in cluttered scenes", results, METHOD)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
