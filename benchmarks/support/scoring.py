"""Scores a model on pictures, from payload bytes alone."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.support.protocols import triples
from ommatid_host.model import Model
from ommatid_host.photos import load_image
from ommatid_host.recognizer import Answer, Recognizer
from ommatid_host.recovery import Received
from ommatid_node.encoder import Encoder
from ommatid_node.foreground import cut_out


class Outcome(NamedTuple):
    """Each test picture as a sighting of its own, and as the first of three views."""

    truths: np.ndarray
    singles: list[Answer]
    triples: list[Answer]
    exact: float  # share of the views whose recovered words are the ones that were sent
    largest: int  # payload, in bytes

    def percent(self, views: int, among: np.ndarray | None = None, key: str = "best") -> float:
        """The share right. With the key "label", an unknown counts as wrong."""
        answers = self.singles if views == 1 else self.triples
        right = np.array([getattr(answer, key) for answer in answers]) == self.truths
        return 100 * right[slice(None) if among is None else among].mean()


def cutouts_of(
    photos: Mapping[str, Sequence[Path]], change: Callable[[np.ndarray], np.ndarray] | None = None
) -> list[tuple[str, np.ndarray]]:
    pictures = ((name, load_image(path)) for name, paths in photos.items() for path in paths)
    return [(name, cut_out(change(picture) if change else picture)) for name, picture in pictures]


def score(model: Model, cutouts: Sequence[tuple[str, np.ndarray]]) -> Outcome:
    """Each view is encoded and recovered once, alone, by one of three cameras in turn."""
    encoders = [Encoder(model.profile, slot) for slot in (1, 2, 3)]
    recognizer = Recognizer(model)
    sent = [encoders[index % 3].encode(cutout) for index, (_, cutout) in enumerate(cutouts)]
    singles = recognizer.recognize_many(
        [[Received(index % 3 + 1, (view.payload,))] for index, view in enumerate(sent)]
    )
    views = [answer.views[0] for answer in singles]
    truths = np.array([name for name, _ in cutouts])
    rows = triples(truths, np.random.default_rng(0))
    exact = [np.array_equal(np.sort(a.words), b.words) for a, b in zip(sent, views, strict=True)]
    return Outcome(
        truths,
        singles,
        recognizer.classify([[views[index] for index in row] for row in rows]),
        float(np.mean(exact)),
        max(len(view.payload) for view in sent),
    )
