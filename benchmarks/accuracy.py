"""Recognition on photographs, with one set of defaults."""

from concurrent.futures import ProcessPoolExecutor
from functools import cache

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.support import protocols
from ommatid_host.evaluation.scores import try_budget
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.training.copies import in_grey
from ommatid_host.training.learning import enroll, train
from ommatid_node.encoder import Encoder
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from tests.support.pages import publish, table

SETS = ("Vegetables", "DreamBooth", "Cartons", "COIL-100")
SAMPLED_VIEWS = 20
METHOD = f"""
Every answer comes from payload bytes alone. *Right* is the likeliest object; for unknown answers,
see [strangers](strangers.md). Three views are three random test views of one object, each
recovered alone.

- **Vegetables, cartons:** 22 and 31 kinds in the Grocery Store Dataset, by its own folders.
- **DreamBooth:** 30 subjects, three photos each to train on. Its 68 test photos make a figure good
  to about 5 points, and are too few for three views.
- **COIL-100:** ten random views of each object to train on. The first row is the mean of three
  splits, on all 62 other views; the other rows use {SAMPLED_VIEWS} of them, in one split.
- **Disturbed:** test views with a gain of 0.6 to 1.3, a colour cast of ±10% a channel, a turn of
  ±10°, a scale of 0.8 to 1.1, a shift of ±8 px, blur of σ 0.8 and noise of σ 4.
- **In grey:** all photos are grey. **At night:** only the test photos are.
- **Enrolled:** `ommatid init`, which has seen no photograph, and then `enroll`.

Settings were chosen on splits of each set's training photos. For COIL those were the first split's,
some of which are test views in the other two.
"""


def split_of(title, seed=0, whole=False):
    if title != "COIL-100":
        return getattr(protocols, title.lower())()
    split, rng = protocols.coil(seed), np.random.default_rng(seed)
    return split if whole else split._replace(test=protocols.sample(split.test, SAMPLED_VIEWS, rng))


@cache
def cutout(path):
    return cut_out(load_image(path))


def trial(model, photos, prepare=cutout):
    """Return the score, the views' true names, and the answers to one view and to three."""
    describe, recognizer = Encoder(model.profile, 1).encode, Recognizer(model)
    names = [name for name, paths in photos.items() for _ in paths]
    described = [describe(prepare(path)).description for paths in photos.values() for path in paths]
    score, singles = try_budget(recognizer, described, names, model.profile.budget)
    rows = protocols.triples(names, np.random.default_rng(0))
    threes = recognizer.classify([[singles[view].views[0] for view in row] for row in rows])
    pairs = list(zip(names, singles, strict=True))
    return score, pairs, [(names[row[0]], answer) for row, answer in zip(rows, threes, strict=True)]


def rows_of(title, recipe, seed):
    """Return the score under each condition."""
    rng, split = np.random.default_rng(0), split_of(title, seed)
    model = train(split.train, recipe)
    tested = split_of(title, seed, whole=recipe == "default").test
    scores = {"": trial(model, tested)[0]}
    if seed or recipe == "tree":
        return scores
    scores[", 32 B"] = trial(train(split.train, recipe, 32), split.test)[0]
    if recipe == "default":
        greys = {n: [in_grey(load_image(p)) for p in paths] for n, paths in split.train.items()}
        night = lambda path: cut_out(in_grey(load_image(path)))  # noqa: E731
        disturbed = lambda path: cut_out(protocols.disturbed(load_image(path), rng))  # noqa: E731
        scores[", enrolled"] = trial(enroll(train({}), split.train), split.test)[0]
        scores[", in grey"] = trial(train(greys), split.test, night)[0]
        scores[", at night"] = trial(model, split.test, night)[0]
        if title == "COIL-100":
            scores[", disturbed"] = trial(model, split.test, disturbed)[0]
    return scores


def right(title, scores):
    if not scores:
        return ""
    one, three = np.mean([(s.one_view, s.three_views or 0) for s in scores], axis=0) * 100
    digits = 2 if title == "COIL-100" else 1
    return f"{one:.{digits}f}" + f" / {three:.{digits}f}" * (title != "DreamBooth")


def one_thread():
    cv2.setNumThreads(1)
    threadpool_limits(1)


def main():
    recipes = "default", "neural", "tree"
    with ProcessPoolExecutor(2, initializer=one_thread) as pool:
        plain = {
            (title, recipe): [
                pool.submit(rows_of, title, recipe, seed)
                for seed in range(3 if (title, recipe) == ("COIL-100", "default") else 1)
            ]
            for recipe in recipes
            for title in SETS
        }
    runs = {key: [job.result() for job in jobs] for key, jobs in plain.items()}
    rows = [
        [f"`{recipe}`{kind}"]
        + [right(t, [run[kind] for run in runs[t, recipe] if kind in run]) for t in SETS]
        for recipe in recipes
        for kind in runs["COIL-100", recipe][0]
    ]
    exact = min(score.exact for jobs in runs.values() for run in jobs for score in run.values())
    publish(
        "accuracy",
        "Recognition",
        table(["% right, one view / three", *SETS], rows),
        f"Payloads have at most 64 B unless stated. In every cell, at least {exact:.1%} of views "
        "were recovered as the very words that were sent.",
        METHOD,
    )


if __name__ == "__main__":
    main()
