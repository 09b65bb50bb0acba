"""Whether two views show one object, to judge by what each says alone."""

import math

import numpy as np

from ommatid_host.recognition.recognizer import SURE_FROM, Answer
from ommatid_node.words.vocabulary import VectorVocabulary, Vocabulary

Looks = np.ndarray | int | None  # a unit vector, or a bit for each word of a bag

_MISNAMED = 0.05  # the chance that a view is wrong, whatever its confidence says
_HALF_KNOWN = 0.5  # the ratio when one view has a name and the other has none
_RAREST_REPEAT = 0.1  # the least chance assumed that the next object has the same name
_NEGLIGIBLE = 0.005  # a chance
_MEMORY = 16  # views over which what is usual is averaged
_MAX_SURPRISE = 2.5  # standard deviations of the cosine that count
_MEAN_BONUS = 1.5  # of exp(surprise) between unrelated views, if that is normal and cut off so


class Impression:
    __slots__ = ("chances", "known", "looks", "sure_name")

    def __init__(self, chances: dict[str, float], looks: Looks = None) -> None:
        """`chances` are those of the likeliest objects."""
        self.chances, self.looks = chances, looks
        self.known = sum(chances.values())  # the rest is a stranger's
        self.sure_name = next((name for name in chances if chances[name] >= SURE_FROM), None)

    @classmethod
    def of(cls, answer: Answer, vocabulary: Vocabulary) -> "Impression":
        """`answer` is that for a single view."""
        words = answer.views[0].words
        looks: Looks = None
        if len(words) and isinstance(vocabulary, VectorVocabulary):
            looks = vocabulary.vectors([words])[0]
        elif len(words):
            looks = sum(1 << word for word in set(words.tolist()))
        return cls({name: chance for name, chance in answer.ranking if chance > _NEGLIGIBLE}, looks)

    def contradicts(self, other: "Impression") -> bool:
        return len({self.sure_name, other.sure_name} - {None}) == 2

    def agreement(self, other: "Impression") -> float:
        return sum(chance * other.chances.get(name, 0.0) for name, chance in self.chances.items())

    def cosine(self, other: "Impression") -> float:
        ours, theirs = self.looks, other.looks
        if isinstance(ours, int) and isinstance(theirs, int):
            return (ours & theirs).bit_count() / math.sqrt(ours.bit_count() * theirs.bit_count())
        if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray):
            return float(ours @ theirs) if len(ours) == len(theirs) else 0.0  # another profile's
        return 0.0


class Likeness:
    """Learns how alike a station's objects are by chance, from each camera's successive views.

    On a belt of equal parts, equal names then count for nothing.
    """

    def __init__(self) -> None:
        self._previous: dict[int, Impression] = {}
        self._count = 0
        self.repeats = 0.0  # the chance that the next object has the same name
        self._mean, self._variance = 0.0, 0.0  # of the cosine

    def learn(self, slot: int, impression: Impression) -> None:
        if previous := self._previous.get(slot):
            self._count += 1
            step = 1 / min(self._count, _MEMORY)
            self.repeats += step * (previous.agreement(impression) - self.repeats)
            error = previous.cosine(impression) - self._mean
            self._mean += step * error
            self._variance = (1 - step) * (self._variance + step * error**2)
        self._previous[slot] = impression

    def ratio(self, one: Impression, other: Impression) -> float:
        """How much likelier these two are from one object than from two."""
        known, also = one.known, other.known
        by_name = one.agreement(other) / max(self.repeats, _RAREST_REPEAT)
        unnamed = (1 - known) * (1 - also) + _HALF_KNOWN * (known + also - 2 * known * also)
        if self._variance:
            # Two sides of one object may look nothing alike, so a low cosine proves nothing.
            surprise = (one.cosine(other) - self._mean) / math.sqrt(self._variance)
            unnamed *= math.exp(min(max(surprise, 0.0), _MAX_SURPRISE)) / _MEAN_BONUS
        return _MISNAMED + (1 - _MISNAMED) * (by_name + unnamed)
