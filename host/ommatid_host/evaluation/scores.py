"""Measures a model on photos that it has not seen, from their payloads alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ommatid_host.progress import progress
from ommatid_host.recognition.model import Model
from ommatid_host.recognition.recognizer import Answer, Recognizer
from ommatid_host.recovery import View
from ommatid_host.training.photos import Photo
from ommatid_node.encoder import Encoder
from ommatid_node.errors import OmmatidError
from ommatid_node.projection.payload import MIN_BUDGET
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out

Photos = Mapping[str, Sequence[Photo]]


@dataclass(frozen=True)
class Score:
    """Results at one budget. Shares run from 0 to 1, and are None where nothing could be tried."""

    budget: int
    mean_bytes: float
    exact: float  # of views, recovered as the very words that were sent
    one_view: float | None  # of sightings of the model's objects, whose likeliest object is right
    three_views: float | None
    named: float | None  # of those single views, answered rightly and not as unknown
    wrongly_named: float | None  # of all single views, given a name that is not theirs
    refused: float | None  # of single views of other objects, answered as unknown


@dataclass(frozen=True)
class Confusion:
    shown: str
    taken_for: str
    photos: list[Photo]


@dataclass(frozen=True)
class Evaluation:
    scores: list[Score]  # by rising budget; the last is the model's own
    tested: dict[str, int]  # photos of each of the model's objects
    confusions: list[Confusion]  # of single views at the model's budget, most frequent first


def hold_out(photos: Photos) -> tuple[Photos, Photos]:
    """Split each object's photos at random, the same way every time, into training and test."""
    rng = np.random.default_rng(0)
    train, test = {}, {}
    for name, paths in photos.items():
        held = set(rng.permutation(len(paths))[: len(paths) // 2].tolist())
        train[name] = [path for place, path in enumerate(paths) if place not in held]
        if held:
            test[name] = [paths[place] for place in sorted(held)]
    if not test:
        raise OmmatidError("no object has a second photo to test on; add photos, or give --test")
    return train, test


def triples(labels: Sequence[object] | np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return rows of three different views of one object. Each view starts a row, if it can."""
    numbers = np.unique(np.asarray(labels), return_inverse=True)[1]
    rows = [np.empty((0, 3), int)]
    for views in np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1]):
        if len(views) >= 3:
            rng.shuffle(views)
            rows.append(np.stack([np.roll(views, -step) for step in range(3)], axis=1))
    found = np.concatenate(rows)
    return found[np.argsort(found[:, 0])]


def evaluate(model: Model, photos: Photos) -> Evaluation:
    if not model.objects:
        raise OmmatidError("the model has no objects yet; enroll or teach some first")
    paths = [path for group in photos.values() for path in group]
    labels = [model.spelling(name) for name, group in photos.items() for _ in group]
    encoder, recognizer = Encoder(model.profile, 1), Recognizer(model)
    descriptions = [
        encoder.encode(cut_out(load_image(path))).description
        for path in progress(paths, "Reading photos")
    ]
    budgets = sorted({max(MIN_BUDGET, model.profile.budget * n // 8) for n in (2, 3, 4, 6, 8)})
    trials = [
        try_budget(recognizer, descriptions, labels, budget)
        for budget in progress(budgets, "Recognising")
    ]
    counts = Counter(labels)
    tested = {name: counts[name] for name in model.objects}
    mistakes: dict[tuple[str, str], list[Photo]] = {}
    for path, label, answer in zip(paths, labels, trials[-1][1], strict=True):
        if label in tested and answer.best and answer.best != label:
            mistakes.setdefault((label, answer.best), []).append(path)
    confusions = [Confusion(*pair, found) for pair, found in mistakes.items()]
    confusions.sort(key=lambda confusion: -len(confusion.photos))
    return Evaluation([score for score, _ in trials], tested, confusions)


def try_budget(
    recognizer: Recognizer, descriptions: list[np.ndarray], labels: list[str], budget: int
) -> tuple[Score, list[Answer]]:
    """Send each described view within `budget`. Also return the answer to each alone."""
    encode = Encoder(recognizer.model.profile, 1).encode_description
    _, sent, payloads = zip(*(encode(each, budget) for each in descriptions), strict=True)
    answers = recognizer.recognize_many([[View(1, (payload,))] for payload in payloads])
    views = [answer.views[0] for answer in answers]
    known = set(recognizer.model.objects)
    rows = [row for row in triples(labels, np.random.default_rng(0)) if labels[row[0]] in known]
    fused = recognizer.classify([[views[view] for view in row] for row in rows]) if rows else []
    singles = list(zip(labels, answers, strict=True))
    exact = [np.array_equal(np.sort(a), b.words) for a, b in zip(sent, views, strict=True)]
    score = Score(
        budget,
        mean_bytes=sum(map(len, payloads)) / len(payloads),
        exact=sum(exact) / len(exact),
        one_view=_share([answer.best == label for label, answer in singles if label in known]),
        three_views=_share([a.best == labels[row[0]] for row, a in zip(rows, fused, strict=True)]),
        named=_share([answer.label == label for label, answer in singles if label in known]),
        wrongly_named=_share([answer.label not in (None, label) for label, answer in singles]),
        refused=_share([answer.label is None for label, answer in singles if label not in known]),
    )
    return score, answers


def _share(outcomes: list[bool]) -> float | None:
    return sum(outcomes) / len(outcomes) if outcomes else None
