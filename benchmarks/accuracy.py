"""Recognition on photographs, with one set of defaults."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from benchmarks.support import protocols
from ommatid_host.evaluation.scores import try_budget
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.training.learning import enroll, train
from ommatid_node.encoder import Encoder
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from tests.support.pages import publish, table

SEEDS = (0, 1, 2)
METHOD = """
Every answer comes from payload bytes alone. "Right" is the likeliest object. "Named" also requires
that the answer is not unknown. Three views are three random test views of one object, each
recovered alone. "Exact" compares the recovered words with the ones that were sent.

- **COIL-100:** ten random views of each object to train on and 62 to test; the mean of three
  splits.
- **Disturbed:** those test views with a gain of 0.6 to 1.3, a colour cast of ±10% a channel, a turn
  of ±10°, a scale of 0.8 to 1.1, a shift of ±8 px, blur of σ 0.8 and noise of σ 4.
- **Cartons:** the 31 kinds of carton in the Grocery Store Dataset, by its train and test folders.
- **General profile:** `ommatid init`, which has seen no photograph, and then `enroll`.

The defaults were chosen on splits of the cartons' training folder, and on 12 to 26 views of each
COIL object. Since COIL's splits are random, some of those views are test views here, and its
figures may be slightly high. No setting was chosen on the cartons' test folder.
"""
STRANGERS = """
## Strangers and later objects
A model is trained on 70 random COIL objects and shown all 100, three views at a time. Then the
other 30 are enrolled, and compared with a model that was trained on all 100. Percentages are the
mean of three splits, with the range in brackets.
"""


def cutouts(photos, change=lambda picture: picture):
    return [
        (name, cut_out(change(load_image(path))))
        for name, paths in photos.items()
        for path in paths
    ]


def trial(model, views):
    """Return a row of results, then each view's name and the answer to the three that it starts."""
    encoder, recognizer = Encoder(model.profile, 1), Recognizer(model)
    names = np.array([name for name, _ in views])
    ranked = [encoder.encode(cutout).description for _, cutout in views]
    score, singles = try_budget(recognizer, ranked, names.tolist(), model.profile.budget)
    rows = protocols.triples(names, np.random.default_rng(0))
    answers = recognizer.classify([[singles[view].views[0] for view in row] for row in rows])
    bests, labels = (np.array([getattr(a, key) for a in answers]) for key in ("best", "label"))
    shares = [score.one_view, score.three_views, np.mean(labels == names), score.exact]
    return [100 * share for share in shares] + [score.mean_bytes], names, bests, labels


def grey(picture):
    return cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def trained_in_grey(photos):
    with tempfile.TemporaryDirectory() as folder:
        copies = {name: [Path(folder, path.name) for path in photos[name]] for name in photos}
        for name in photos:
            for path, copy in zip(photos[name], copies[name], strict=True):
                cv2.imwrite(str(copy), grey(load_image(path)))
        return train(copies)


def common_rows(title, split, views):
    return {
        f"{title}, `--bytes 32`": trial(train(split.train, budget=32), views)[0],
        f"{title}, in grey": trial(trained_in_grey(split.train), cutouts(split.test, grey))[0],
        f"{title}, general profile": trial(enroll(train({}), split.train), views)[0],
    }


def on_cartons():
    split = protocols.cartons()
    model, views = train(split.train), cutouts(split.test)
    return {"Cartons": trial(model, views)[0], **common_rows("Cartons", split, views)}


def on_coil(seed):
    rng, split = np.random.default_rng(seed), protocols.coil(seed)
    model, views = train(split.train), cutouts(split.test)
    row, names, retrained, _ = trial(model, views)
    disturbed = cutouts(split.test, lambda picture: protocols.disturbed(picture, rng))
    rows = {"COIL-100": row, "COIL-100, disturbed": trial(model, disturbed)[0]}
    del disturbed

    later = rng.permutation(list(split.train))[:30].tolist()
    is_later = np.isin(names, later)
    first = train({name: paths for name, paths in split.train.items() if name not in later})
    labels = trial(first, views)[3]
    enrolled = trial(enroll(first, {name: split.train[name] for name in later}), views)[2]
    outcomes = {
        "Known objects named": (labels == names)[~is_later],
        "Strangers refused": [label is None for label in labels[is_later]],
        "The 30 right, enrolled": (enrolled == names)[is_later],
        "The 30 right, trained with the rest": (retrained == names)[is_later],
    }
    shares = {title: 100 * np.mean(outcome) for title, outcome in outcomes.items()}
    return {**rows, **common_rows("COIL-100", split, views)}, shares


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        coil, cartons = pool.map(on_coil, SEEDS), pool.submit(on_cartons)
        rows, shares = zip(*coil, strict=True)
    means = {title: np.mean([each[title] for each in rows], axis=0) for title in rows[0]}
    spreads = {title: [each[title] for each in shares] for title in shares[0]}
    publish(
        "accuracy",
        "Recognition",
        table(
            ["Images", "% right, one view", "% right, three", "% named, three", "% exact", "Bytes"],
            [
                [title, *(f"{value:.2f}" for value in row[:4]), f"{row[4]:.1f}"]
                for title, row in {**means, **cartons.result()}.items()
            ],
        ),
        METHOD,
        STRANGERS,
        table(
            ["Sightings", "%"],
            [[t, f"{np.mean(v):.1f} ({min(v):.1f} to {max(v):.1f})"] for t, v in spreads.items()],
        ),
    )
