"""The paper's two experiments on photographs, through the product's own `paper` recipe."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from ommatid_host.progress import each
from ommatid_host.recognition.model import Model
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.recovery import View
from ommatid_host.reproduce.output import figure_at, markdown_table, write_csv
from ommatid_host.reproduce.run_length import encode_words
from ommatid_host.training.learning import train
from ommatid_host.training.photos import find_photos
from ommatid_node.encoder import Encoder
from ommatid_node.errors import OmmatidError
from ommatid_node.projection.gaussian import HEAD, GaussianProjection
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out

TRAINING_VIEWS = 10
CAMERAS = 3
DIRECT_ROWS = (25, 50, 100, 200, 400)
RECOVERED_ROWS = (100, 200, 400)


class _Views(NamedTuple):
    words: list[np.ndarray]
    labels: np.ndarray


def run(coil_folder: Path, out_folder: Path, sightings: int = 2, seed: int = 0) -> str:
    """Write each experiment's CSV and figure, and return their tables as Markdown.

    Each object is tested on `sightings` sets of three random views that it was not trained on.
    """
    rng = np.random.default_rng(seed)
    training, testing = {}, {}
    for name, paths in find_photos(coil_folder).items():
        needed = TRAINING_VIEWS + CAMERAS * sightings
        if len(paths) < needed:
            raise OmmatidError(f"the experiments need {needed} photos of {name}, not {len(paths)}")
        chosen = [paths[index] for index in rng.permutation(len(paths))[:needed]]
        training[name], testing[name] = chosen[:TRAINING_VIEWS], chosen[TRAINING_VIEWS:]
    if len(training) < 2:
        raise OmmatidError(f"the experiments need two objects or more, and {coil_folder} has one")
    model = train(training, "paper")
    encoder = Encoder(model.profile, 1)
    words = each(
        lambda path: encoder.encode(cut_out(load_image(path))).words,
        [path for paths in testing.values() for path in paths],
        "Reading test views",
    )
    test = _Views(words, np.arange(len(testing)).repeat(CAMERAS * sightings))
    out_folder.mkdir(parents=True, exist_ok=True)
    return f"{_direct(model, test, out_folder)}\n\n{_recovered(model, test, out_folder)}"


def _percent(hits: Sequence[bool] | np.ndarray) -> float:
    return round(100 * float(np.mean(hits)), 1)


def _direct(model: Model, test: _Views, out_folder: Path) -> str:
    """Experiment I: classify the projections themselves."""
    projection, leaves = GaussianProjection(model.profile, 1), np.arange(model.profile.word_count)
    histograms = model.enrolled.counts.toarray().astype(int)
    views = [leaves.repeat(counts).astype(np.int32) for counts in histograms] + test.words

    def accuracies(vectors: list[np.ndarray]) -> list[float]:
        known, unknown = np.split(normalize(np.array(vectors, float)), [len(histograms)])
        return [
            _percent(rival.fit(known, model.enrolled.labels).predict(unknown) == test.labels)
            for rival in (KNeighborsClassifier(1), LinearSVC(dual=True, tol=0.01, random_state=0))
        ]

    rows: list[list] = []
    for d in DIRECT_ROWS:
        size = HEAD.size + d
        rows.append(
            [d, size, *accuracies([projection.read(projection.write(x, size)).y for x in views])]
        )
    coded = round(float(np.mean([len(encode_words(words)) for words in test.words])))
    whole = accuracies([np.bincount(words, minlength=len(leaves)) for words in views])
    with figure_at(out_folder / "experiment-1.png") as figure:
        axes = figure.subplots()
        _, sizes, *curves = zip(*rows, strict=True)
        for name, curve, best in zip(
            ("nearest neighbour", "linear SVM"), curves, whole, strict=True
        ):
            (line,) = axes.plot(sizes, curve, "o-", label=f"projections, {name}")
            axes.plot(coded, best, "*", ms=14, color=line.get_color(), label=f"run-length, {name}")
        axes.set(xlabel=f"bytes a view (d + {HEAD.size})", ylabel="% right", title="Experiment I")
        axes.legend()
    header = ["d", "Bytes a view", "Nearest neighbour, % right", "Linear SVM, % right"]
    rows.append(["run-length coded histogram", coded, *whole])
    write_csv(out_folder / "experiment-1.csv", header, rows)
    title = f"Experiment I: one view, classified without recovery ({len(test.words)} test views)."
    return f"{title}\n\n{markdown_table(header, rows)}"


def _recovered(model: Model, test: _Views, out_folder: Path) -> str:
    """Experiment II: recover one to three views, and classify by the intersection kernel."""
    recognizer = Recognizer(model)
    projections = [GaussianProjection(model.profile, slot + 1) for slot in range(CAMERAS)]
    truth = [test.words[first : first + CAMERAS] for first in range(0, len(test.words), CAMERAS)]
    names = [model.objects[label] for label in test.labels[::CAMERAS]]

    def score(results: list[list[list[View]]]) -> list[float]:
        """From each number of views' sightings: the shares named right, then the share exact."""
        right = [
            _percent([a.best == b for a, b in zip(recognizer.classify(found), names, strict=True)])
            for found in results
        ]
        pairs = zip((view for views in results[-1] for view in views), test.words, strict=True)
        return [*right, _percent([np.array_equal(view.words, words) for view, words in pairs])]

    def first_views(sightings: list[list]) -> list[list[list]]:
        return [[views[: count + 1] for views in sightings] for count in range(CAMERAS)]

    rows: list[list] = []
    recover = recognizer.recovery.recover
    for d in RECOVERED_ROWS:
        sent = [
            [View(i + 1, (projections[i].write(x, HEAD.size + d),)) for i, x in enumerate(views)]
            for views in truth
        ]
        apart = each(lambda views: [recover([view])[0] for view in views], sent, f"PFP, d = {d}")
        together = [each(recover, part, f"SIM, d = {d}") for part in first_views(sent)]
        rows += [[d, "PFP", *score(first_views(apart))], [d, "SIM", *score(together)]]
    whole = [[View(1, (), words) for words in views] for views in truth]
    rows.append(["whole histogram", "none", *score(first_views(whole))])
    with figure_at(out_folder / "experiment-2.png") as figure:
        axes = figure.subplots()
        counts = range(1, CAMERAS + 1)
        for index, (d, method, *right, _) in enumerate(rows[:-1]):
            style = "o--" if method == "PFP" else "o-"
            axes.plot(counts, right, style, color=f"C{index // 2}", label=f"d = {d}, {method}")
        axes.plot(counts, rows[-1][2:-1], "k+", ms=14, label="whole histogram")
        axes.set(xlabel="views", xticks=counts, ylabel="% right", title="Experiment II")
        figure.legend(loc="outside right upper")
    header = ["d", "Recovery", "1 view, % right", "2 views", "3 views", "% of 3 views exact"]
    write_csv(out_folder / "experiment-2.csv", header, rows)
    title = f"Experiment II: recognition after recovery ({len(truth)} sightings)."
    return f"{title}\n\n{markdown_table(header, rows)}"
