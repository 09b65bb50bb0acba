"""Vocabulary trees: each patch votes for the leaf that its descriptor reaches."""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ommatid_native.tree import Tree
from ommatid_node.errors import OmmatidError
from ommatid_node.storage import Arrays
from ommatid_node.words.growing import grow_tree
from ommatid_node.words.vocabulary import BagVocabulary, TrainingSet
from ommatid_node.words.weights import Votes, word_weights

SAMPLED_PATCHES = 160_000


class Patches(NamedTuple):
    descriptors: np.ndarray  # uint8, patches × dimensions
    votes: np.ndarray  # uint8: how much each patch counts; 0 for not at all


class TreeVocabulary(BagVocabulary):
    """Sends every word, once for each of its votes."""

    branches: ClassVar[int] = 16
    depth: ClassVar[int] = 3

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.word_count = tree.leaf_count

    @staticmethod
    @abstractmethod
    def patches(image: np.ndarray) -> Patches: ...

    def describe(self, image: np.ndarray) -> np.ndarray:
        """Return every word seen, strongest first."""
        return self._rank(*self._count(image))

    def words(self, description: np.ndarray, count: int) -> np.ndarray:
        return description[:count]

    def _count(self, image: np.ndarray) -> Votes:
        descriptors, votes = self.patches(image)
        totals = np.bincount(self.tree.descend(descriptors), votes)
        words = np.flatnonzero(totals > 0)
        return words.astype(np.uint16), totals[words].astype(np.uint32)

    def _rank(self, words: np.ndarray, votes: np.ndarray) -> np.ndarray:
        return np.repeat(words.astype(np.int32), votes.astype(np.int32))

    @classmethod
    def learn(cls, pictures: TrainingSet) -> tuple[Self, list[list[list[np.ndarray]]]]:
        share = SAMPLED_PATCHES // (2 * pictures.sample_size) + 1

        def sample(images: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
            for descriptors, votes in map(cls.patches, islice(images, 2)):
                if votes.any():  # Each patch is as likely to be drawn as its vote is high.
                    ends = np.cumsum(votes)
                    draws = np.random.default_rng(ends[-1]).integers(ends[-1], size=share)
                    yield descriptors[np.searchsorted(ends, draws, "right")]

        samples = list(chain(*pictures.sample(lambda images: list(sample(images)))))
        if not samples:
            raise OmmatidError("every photo is featureless")
        self = cls(grow_tree(np.concatenate(samples), cls.branches, cls.depth, pictures.each))
        objects = pictures.photos(lambda images: list(map(self._count, images)))
        self._weigh([list(chain(*photos)) for photos in objects], pictures)
        return self, [[[self._rank(*view) for view in photo] for photo in o] for o in objects]

    def _weigh(self, objects: list[list[Votes]], pictures: TrainingSet) -> None:
        """Learn what `_rank` needs."""

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        tree = self.tree
        arrays = {"splits": tree.nodes[:, :-1].astype(np.int8), "biases": tree.nodes[:, -1:]}
        return {"branches": tree.branches, "depth": tree.depth}, arrays

    @classmethod
    def from_stored(cls, fields: dict[str, Any], arrays: Arrays) -> Self:
        nodes = np.concatenate([arrays["splits"], arrays["biases"]], axis=1)
        return cls(Tree(nodes, fields["branches"], fields["depth"]))


class WeightedTree(TreeVocabulary):
    """Ranks words by votes × weight, and sends the strongest once each."""

    weights: np.ndarray  # uint16, one a word

    def _rank(self, words: np.ndarray, votes: np.ndarray) -> np.ndarray:
        # The word breaks ties, so that every machine's sort gives the same order.
        keys = np.sort((votes.astype(np.int64) * self.weights[words]) << 16 | words)
        return (keys[::-1] & 0xFFFF).astype(np.int32)

    def _weigh(self, objects: list[list[Votes]], pictures: TrainingSet) -> None:
        made_up = pictures.collages(lambda images: list(map(self._count, islice(images, 3))))
        self.weights = word_weights([*objects, *made_up], self.word_count)

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        fields, arrays = super().stored()
        return fields, {**arrays, "weights": self.weights}

    @classmethod
    def from_stored(cls, fields: dict[str, Any], arrays: Arrays) -> Self:
        self = super().from_stored(fields, arrays)
        self.weights = arrays["weights"]
        return self
