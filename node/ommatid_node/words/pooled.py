"""Pooled recipes: all patches are pooled, mapped to one short vector, and spelt in words."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from ommatid_native.pooling import PARTS, Pooling, map_pooled
from ommatid_node.storage import Arrays
from ommatid_node.words import atoms
from ommatid_node.words.mapping import learn_map
from ommatid_node.words.patches import Patches, sample_descriptors
from ommatid_node.words.pooling import learn_pooling
from ommatid_node.words.vocabulary import TrainingSet, VectorVocabulary

SAMPLED_PATCHES = 40_000
# The map's root mean square. A finer step would only make the profile longer to send.
TYPICAL_WEIGHT = 3


class SpeltVocabulary(VectorVocabulary):
    """A description is an int16 vector, or zeros for a featureless image."""

    word_count, dimensions = atoms.WORD_COUNT, atoms.DIMENSIONS

    def words(self, description: np.ndarray, count: int) -> np.ndarray:
        return atoms.spell(description, count)

    def vectors(self, views: Sequence[np.ndarray]) -> np.ndarray:
        return atoms.read(views)


class PooledVocabulary(SpeltVocabulary):
    copies, grey_copies = 5, 1

    def __init__(self, pooling: Pooling, matrix: np.ndarray, offsets: np.ndarray) -> None:
        self.pooling, self.matrix, self.offsets = pooling, matrix, offsets

    @staticmethod
    @abstractmethod
    def patches(image: np.ndarray) -> Patches: ...

    def describe(self, image: np.ndarray) -> np.ndarray:
        return self._map(self.pooling.pool(*self.patches(image)))

    def _map(self, pooled: np.ndarray) -> np.ndarray:
        if not pooled.any():
            return np.zeros(self.dimensions, np.int16)
        return atoms.to_int16(map_pooled(self.matrix, pooled) - self.offsets)

    @classmethod
    def learn(cls, pictures: TrainingSet) -> tuple[Self, list[list[list[np.ndarray]]]]:
        pooling = learn_pooling(sample_descriptors(pictures, cls.patches, SAMPLED_PATCHES))

        def pool(images: Iterator[np.ndarray]) -> np.ndarray:
            return np.stack([pooling.pool(*cls.patches(image)) for image in images])

        objects = pictures.photos(pool)
        groups = [np.concatenate(photos) for photos in objects if photos] + pictures.collages(pool)
        mean, matrix = learn_map([views[views.any(1)] for views in groups], PARTS, cls.dimensions)
        matrix = np.rint(matrix * TYPICAL_WEIGHT / matrix.std()).clip(-127, 127)
        self = cls(pooling, matrix.astype(np.int8, "C"), np.rint(matrix @ mean).astype(np.int32))
        return self, [[[*map(self._map, photo)] for photo in photos] for photos in objects]

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        pooling = self.pooling
        arrays = {"axes": pooling.axes, "borders": pooling.borders, "centres": pooling.centres}
        return {}, {**arrays, "matrix": self.matrix, "offsets": self.offsets}

    @classmethod
    def from_stored(cls, fields: dict[str, Any], arrays: Arrays) -> Self:
        pooling = Pooling(arrays["axes"], arrays["borders"], arrays["centres"])
        return cls(pooling, arrays["matrix"], arrays["offsets"])
