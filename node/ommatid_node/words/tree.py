"""Vocabulary trees: each patch votes for the leaf that its descriptor reaches."""

from abc import abstractmethod
from itertools import chain, islice
from typing import Any, ClassVar, Self

import numpy as np

from ommatid_native.tree import LANES, Tree
from ommatid_node.storage import Arrays
from ommatid_node.words.growing import grow_tree
from ommatid_node.words.patches import Patches, sample_descriptors
from ommatid_node.words.vocabulary import BagVocabulary, TrainingSet, checked
from ommatid_node.words.weights import Votes, word_weights

SAMPLED_PATCHES = 160_000


class TreeVocabulary(BagVocabulary):
    """Sends every word, once for each of its votes."""

    branches: ClassVar[int] = 16
    depth: ClassVar[int] = 3
    descriptor_size: ClassVar[int]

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
        samples = sample_descriptors(pictures, cls.patches, SAMPLED_PATCHES, views=2)
        self = cls(grow_tree(samples, cls.branches, cls.depth, pictures.each))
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
        if (fields["branches"], fields["depth"]) != (cls.branches, cls.depth):
            raise ValueError(f"its tree should have {cls.branches} branches and {cls.depth} levels")
        count = sum(cls.branches**level for level in range(cls.depth))
        splits = checked(arrays, "splits", np.int8, count, cls.descriptor_size, LANES)
        biases = checked(arrays, "biases", np.int16, count, 1, LANES)
        return cls(Tree(np.concatenate([splits, biases], axis=1), cls.branches, cls.depth))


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
        self.weights = checked(arrays, "weights", np.uint16, self.word_count)
        return self
