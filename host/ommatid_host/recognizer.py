"""From a sighting's payloads to its answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ommatid_host.enrolled import count_words
from ommatid_host.model import Model
from ommatid_host.recipes import RECIPES
from ommatid_host.recovery import Received, Recovered, Recovery

RANKED = 5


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
        return self.confidence < 0.8 and any(len(view.words) for view in self.views)


class Recognizer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.recovery = Recovery(model.profile, model.enrolled.counts, model.enrolled.labels)
        self._features = RECIPES[model.profile.recipe].features

    def recognize(self, views: Sequence[Received]) -> Answer:
        """Name what one station's views show. Raises PayloadError."""
        return self.recognize_many([views])[0]

    def recognize_many(self, sightings: Sequence[Sequence[Received]]) -> list[Answer]:
        """Like `recognize` on each, but faster."""
        return self.classify([self.recovery.recover(views) for views in sightings])

    def classify(self, sightings: Sequence[list[Recovered]]) -> list[Answer]:
        """Name sightings whose words are already known."""
        objects = self.model.objects
        words = [view.words for views in sightings for view in views]
        scores = self._features(count_words(words, self.model.profile.word_count))
        scores = scores @ self.model.weights
        answers, start = [], 0
        for views in sightings:
            fused = scores[start : start + len(views)].sum(0) / max(len(views), 1)
            start += len(views)
            odds = np.exp(15 * (fused - 0.25))
            odds /= odds.sum() + 1
            ranking = [(objects[i], float(odds[i])) for i in np.argsort(-fused)[:RANKED]]
            best, confidence = ranking[0] if ranking else (None, 0.0)
            answers.append(
                Answer(best if confidence > 0.5 else None, best, confidence, ranking, views)
            )
        return answers
