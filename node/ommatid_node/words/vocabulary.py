"""What every recipe provides, and what the host gives it to learn from."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from ommatid_node.projection.counting import CountingProjection
from ommatid_node.projection.payload import Projection
from ommatid_node.storage import Arrays

In = TypeVar("In")
Out = TypeVar("Out")
Work = Callable[[Iterator[np.ndarray]], Out]  # takes a picture's working image, then its copies'


class TrainingSet(Protocol):
    sample_size: int
    photo_counts: list[int]  # of each object

    def sample(self, work: Work[Out]) -> list[Out]:
        """Apply `work` to some of the photos, and to the collages."""

    def photos(self, work: Work[Out], counts: Sequence[int] | None = None) -> list[list[Out]]:
        """Apply `work` to every photo, or to `counts` of each object's. Return a list for each."""

    def collages(self, work: Work[Out]) -> list[Out]: ...

    def network(self) -> bytes:
        """Return the pretrained network, as ONNX."""

    def each(self, work: Callable[[In], Out], items: Sequence[In], title: str) -> list[Out]:
        """Map over threads."""


class Vocabulary(ABC):
    """The class is a recipe, and an instance is what that recipe has learnt."""

    budget: ClassVar[int] = 64  # payload bytes, unless the user says otherwise
    projection: ClassVar[type[Projection]] = CountingProjection
    copies: ClassVar[int] = 5  # disturbed copies of each training photo
    grey_copies: ClassVar[int] = 0  # how many of those, at their end, are grey as at night
    turn: ClassVar[float] = 18  # degrees that a copy may be turned, either way
    wants_collages: ClassVar[bool] = True
    word_count: int

    @staticmethod
    @abstractmethod
    def working_image(cutout: np.ndarray) -> np.ndarray:
        """Bring a BGR or BGRA cutout to the size that `describe` works on."""

    @abstractmethod
    def describe(self, image: np.ndarray) -> np.ndarray:
        """Return a working image's description, from which words are taken for any budget."""

    @abstractmethod
    def words(self, description: np.ndarray, count: int) -> np.ndarray:
        """Return at most `count` words, as int32. A featureless image has none."""

    @staticmethod
    @abstractmethod
    def opening_odds(opening: np.ndarray, candidates: np.ndarray, /) -> np.ndarray:
        """Return each candidate's odds to be a view's word, given its small opening's words."""

    @classmethod
    @abstractmethod
    def learn(cls, pictures: TrainingSet) -> tuple[Self, list[list[list[np.ndarray]]]]:
        """Return a vocabulary, and the descriptions that it made, by object, photo and copy."""

    @abstractmethod
    def stored(self) -> tuple[dict[str, Any], Arrays]:
        """Return JSON fields and arrays."""

    @classmethod
    @abstractmethod
    def from_stored(cls, fields: dict[str, Any], arrays: Arrays) -> Self:
        """Undo `stored`. Raises KeyError, TypeError or ValueError if they make no vocabulary."""

    @cached_property
    def digest(self) -> bytes:
        """The same wherever words mean the same, whatever the budget and the seed."""
        fields, arrays = self.stored()
        parts = [json.dumps(fields).encode(), *(array.tobytes() for array in arrays.values())]
        return hashlib.sha256(b"".join(parts)).digest()


def checked(arrays: Arrays, name: str, dtype: type, *shape: int) -> np.ndarray:
    """Return a stored array, or raise ValueError if it has another type or shape."""
    array = np.asarray(arrays[name])
    if array.dtype != dtype or array.shape != shape:
        raise ValueError(
            f"{name!r} is {array.dtype} {array.shape}, and should be {np.dtype(dtype)} {shape}"
        )
    return np.ascontiguousarray(array)


class BagVocabulary(Vocabulary):
    """Each word is something seen, so the host compares views by the words that they share."""

    @staticmethod
    def opening_odds(opening: np.ndarray, candidates: np.ndarray, /) -> np.ndarray:
        """An opening holds the strongest words, so they are all but certain."""
        return np.where(np.isin(candidates, opening), 1000.0, 1.0)

    def features(self, words: np.ndarray) -> np.ndarray:
        """Return the distinct numbers whose overlap counts."""
        return words

    @property
    def feature_count(self) -> int:
        return self.word_count


class VectorVocabulary(Vocabulary):
    """The words together spell out a vector, and the host compares views by their vectors."""

    dimensions: int

    @abstractmethod
    def vectors(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """Return a float32 row of unit length for each view's words, whatever their number."""

    @abstractmethod
    def are_grey(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """Return whether each view's picture had no colour to speak of, as in night mode."""
