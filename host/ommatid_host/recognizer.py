"""From a sighting's payloads to its answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain

import numpy as np

from ommatid_host.classifier import Classifier
from ommatid_host.confidence import probabilities
from ommatid_host.enrolled import count_words
from ommatid_host.model import Model
from ommatid_host.recipes import RECIPES
from ommatid_host.recovery import Received, Recovered, Recovery

RANKED = 5
NAMED_FROM = 0.5  # confidence
SURE_FROM = 0.8


@dataclass(frozen=True)
class Answer:
    label: str | None  # None for unknown
    best: str | None  # the likeliest object regardless; None only if the model has no objects
    confidence: float  # that `best` is right, and not another object or a stranger
    ranking: list[tuple[str, float]]  # the likeliest objects and their probabilities, `best` first
    views: list[Recovered]

    @property
    def unsure(self) -> bool:
        """Whether more words might change the answer."""
        return self.confidence < SURE_FROM and any(len(view.words) for view in self.views)


class Recognizer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.recovery = Recovery(model.profile, model.enrolled.counts, model.enrolled.labels)
        self._features = RECIPES[model.profile.recipe].features
        self._classifier = Classifier(self._features(model.enrolled.counts), model.weights)

    def recognize(self, views: Sequence[Received]) -> Answer:
        """Name what one station's views show. Raises PayloadError."""
        return self.recognize_many([views])[0]

    def recognize_many(self, sightings: Sequence[Sequence[Received]]) -> list[Answer]:
        """Like `recognize` on each, but faster."""
        return self.classify([self.recovery.recover(views) for views in sightings])

    def classify(self, sightings: Sequence[list[Recovered]]) -> list[Answer]:
        """Name sightings whose words are already known."""
        # A featureless view says nothing, for or against.
        seen = [[view.words for view in views if len(view.words)] for views in sightings]
        counts = count_words(list(chain(*seen)), self.model.profile.word_count)
        scores = self._classifier.scores(self._features(counts))
        return [
            self._answer(scores[end - len(words) : end], views)
            for views, words, end in zip(sightings, seen, accumulate(map(len, seen)), strict=True)
        ]

    def _answer(self, scores: np.ndarray, views: list[Recovered]) -> Answer:
        objects = self.model.objects
        if not scores.size:
            return Answer(None, objects[0] if objects else None, 0.0, [], views)
        chances = probabilities(scores, self.model.calibration)
        leaders = (-chances).argsort()[:RANKED].tolist()
        ranking = [(objects[number], chances.item(number)) for number in leaders]
        best, confidence = ranking[0]
        return Answer(best if confidence > NAMED_FROM else None, best, confidence, ranking, views)
