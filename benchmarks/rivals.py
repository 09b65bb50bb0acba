"""Other things that a camera could send, by accuracy and size."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.figure import Figure
from sklearn.kernel_ridge import KernelRidge

from benchmarks.support import protocols
from ommatid_host.evaluation.scores import try_budget
from ommatid_host.recognition.model import Model
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.reproduce.run_length import encode_words
from ommatid_host.training.learning import train
from ommatid_node.encoder import Encoder
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from tests.support.pages import PAGES, publish, table

TEST_VIEWS = {"COIL-100": 6, "Cartons": 10}
SIFT_SIDE, SIFT_POINTS, SIFT_RATIO = 200, 100, 0.8
METHOD = f"""
![Accuracy against bytes](rivals.png)

To keep the run short, all methods are tested on the same random sample of the test views:
{TEST_VIEWS["COIL-100"]} of each COIL-100 object (trained on ten, one split) and up to
{TEST_VIEWS["Cartons"]} of each carton. So differences of a point on COIL-100, or five on cartons,
may be chance. Three views are fused by adding their scores.

- **Ommatid** is one model, trained for 64 B. Its smaller payloads carry fewer words to that model.
- **Run-length coding** sends the same words as Ommatid does at 64 B, so only the size differs. It
  leaves out the profile's tag, and cannot be refined or decoded jointly.
- **The thumbnail** is 5×5 pixels at 6 bits a channel, classified by kernel ridge regression.
- **WebP and JPEG** carry the picture at 128 px to the host, which runs Ommatid's model on it.
- **SIFT** sends up to {SIFT_POINTS} descriptors of 128 B, from the grey picture at up to
  {SIFT_SIDE} px. Each votes for the object with its nearest training descriptor, if that is nearer
  than {SIFT_RATIO} of the distance to any other object's.
"""


class Result(NamedTuple):
    method: str
    size: float
    one_view: float
    three_views: float


class Pictures(NamedTuple):
    pictures: list[np.ndarray]
    labels: np.ndarray  # numbers

    @classmethod
    def load(cls, photos: dict[str, list[Path]]) -> "Pictures":
        labels = np.repeat(np.arange(len(photos)), [len(paths) for paths in photos.values()])
        return cls([load_image(path) for paths in photos.values() for path in paths], labels)


def within(picture: np.ndarray, side: int) -> np.ndarray:
    scale = min(1, side / max(picture.shape))
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def judged(method: str, size: float, scores: np.ndarray, labels: np.ndarray) -> Result:
    rows = protocols.triples(labels, np.random.default_rng(0))
    three = np.mean(scores[rows].sum(axis=1).argmax(axis=1) == labels[rows[:, 0]])
    return Result(method, size, np.mean(scores.argmax(axis=1) == labels), three)


def thumbnail(seen: Pictures, test: Pictures) -> Result:
    known, shown = (
        np.array(
            [
                cv2.resize(p, (5, 5), interpolation=cv2.INTER_AREA).ravel() >> 2
                for p in group.pictures
            ]
        )
        for group in (seen, test)
    )
    classifier = KernelRidge(alpha=0.01, kernel="rbf", gamma=1 / known.var(axis=0).sum())
    classifier.fit(known, np.eye(seen.labels.max() + 1)[seen.labels])
    return judged("Thumbnail", np.ceil(75 * 6 / 8), classifier.predict(shown), test.labels)


def sift_matching(seen: Pictures, test: Pictures) -> Result:
    sift = cv2.SIFT.create(SIFT_POINTS)

    def describe(picture: np.ndarray) -> np.ndarray:
        found = sift.detectAndCompute(within(picture, SIFT_SIDE), None)[1]
        return np.empty((0, 128), np.float32) if found is None else found

    described = [describe(picture) for picture in seen.pictures]
    known = np.concatenate(described)
    owners = np.repeat(seen.labels, [len(found) for found in described])
    objects, starts = np.unique(owners, return_index=True)
    halves = (known**2).sum(axis=1) / 2
    votes, sizes = np.zeros((len(test.labels), seen.labels.max() + 1)), []
    for row, picture in zip(votes, test.pictures, strict=True):
        found = describe(picture)
        sizes.append(found.size)
        nearness = found @ known.T
        nearness -= halves
        squares = (found**2).sum(axis=1)[:, None] - 2 * np.maximum.reduceat(nearness, starts, 1)
        first, second = np.partition(squares, 1, axis=1)[:, :2].T
        ratios = np.sqrt(np.maximum(first, 0) / np.maximum(second, 1))
        # Failed matches only break ties.
        np.add.at(row, objects[squares.argmin(axis=1)], (ratios < SIFT_RATIO) + (1 - ratios) / 100)
    return judged("SIFT matching", np.mean(sizes), votes, test.labels)


def with_model(model: Model, names: list[str], test: Pictures) -> list[Result]:
    encoder, recognizer = Encoder(model.profile, 1), Recognizer(model)
    labels = [names[label] for label in test.labels]

    def tried(method: str, views: list, budget: int = 64, size: float = 0) -> Result:
        score = try_budget(recognizer, [view.description for view in views], labels, budget)[0]
        return Result(method, size or score.mean_bytes, score.one_view, score.three_views)

    views = [encoder.encode(cut_out(picture)) for picture in test.pictures]
    results = [tried("Ommatid", views, budget) for budget in (16, 32, 64)]
    size = np.mean([len(encode_words(view.words)) for view in views])
    results.append(results[-1]._replace(method="Run-length coding", size=size))
    codecs = {
        "WebP, quality 50": (".webp", [cv2.IMWRITE_WEBP_QUALITY, 50]),
        "JPEG, quality 75": (".jpg", [cv2.IMWRITE_JPEG_QUALITY, 75]),
    }
    for method, (suffix, options) in codecs.items():
        files = [cv2.imencode(suffix, within(p, 128), options)[1] for p in test.pictures]
        views = [encoder.encode(cut_out(cv2.imdecode(file, cv2.IMREAD_COLOR))) for file in files]
        results.append(tried(method, views, size=np.mean([len(file) for file in files])))
    return results


def compare(split: protocols.Split, test_views: int) -> list[Result]:
    seen = Pictures.load(split.train)
    test = Pictures.load(protocols.sample(split.test, test_views, np.random.default_rng(0)))
    ours = with_model(train(split.train), list(split.test), test)
    return [*ours, thumbnail(seen, test), sift_matching(seen, test)]


def draw(results: dict[str, list[Result]]) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, (title, found) in zip(figure.subplots(1, 2), results.items(), strict=True):
        for method, marker in zip(dict.fromkeys(r.method for r in found), "oDs^vP", strict=True):
            points = [(r.size, 100 * r.one_view) for r in found if r.method == method]
            axes.semilogx(*zip(*points, strict=True), marker=marker, label=method)
        axes.set(title=title, xlabel="Bytes a view", ylabel="% right from one view")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(PAGES / "rivals.png", dpi=100)


def main() -> None:
    splits = {"COIL-100": protocols.coil(0), "Cartons": protocols.cartons()}
    results = {title: compare(split, TEST_VIEWS[title]) for title, split in splits.items()}
    header = [
        "Method",
        *(f"{title}: {what}" for title in results for what in ("bytes", "one / three views")),
    ]
    rows = [
        [pair[0].method]
        + [
            cell
            for r in pair
            for cell in (f"{r.size:,.0f}", f"{r.one_view:.1%} / {r.three_views:.1%}")
        ]
        for pair in zip(*results.values(), strict=True)
    ]
    publish("rivals", "What else a camera could send", table(header, rows), METHOD)
    draw(results)


if __name__ == "__main__":
    main()
