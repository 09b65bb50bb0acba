"""Pooled recipes: all patches are pooled, mapped to one short vector, and spelt in words."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, ClassVar, Self

import cv2
import numpy as np

from ommatid_native import histograms
from ommatid_native import pooling as kernel
from ommatid_native.pooling import AXES, CENTRES, Pooling, apply_map
from ommatid_node.storage import Arrays
from ommatid_node.words import atoms
from ommatid_node.words.mapping import learn_map, mapped_counts, separate_greys
from ommatid_node.words.patches import Patches, sample_descriptors
from ommatid_node.words.pooling import learn_pooling
from ommatid_node.words.vocabulary import TrainingSet, VectorVocabulary, checked

PARTS = *kernel.PARTS, *histograms.PARTS
# These two were chosen on splits of training photos.
PART_WEIGHTS = 1, 1, 0.5, 0.5, 0.5
VARIANCE_FLOOR = 3
SAMPLED_PATCHES = 40_000
# The map's root mean square. A finer step would only make the profile longer to send.
TYPICAL_WEIGHT = 3


@cache
def central_emphasis(places: int, pitch: int, side: int) -> np.ndarray:
    """Return uint8 votes for a square grid of `places`, `pitch` pixels apart, on an image.

    The middle is likelier to show the object, and to show it again from another side. The curve is
    close to a Gaussian whose deviation is a quarter of the side, but needs only integers.
    """
    squares = ((2 * np.arange(places, dtype=np.int64) - places + 1) * pitch // 2) ** 2
    reach = (3 * side // 4) ** 2
    closeness = (reach - np.add.outer(squares, squares)).clip(0) * 1024 // reach
    return (closeness**4 * 64 >> 40).astype(np.uint8)


class SpeltVocabulary(VectorVocabulary):
    """A description comes from `atoms.to_int16`, and is zeros for a featureless image."""

    word_count, dimensions = atoms.WORD_COUNT, atoms.DIMENSIONS
    opening_odds = staticmethod(atoms.odds_near)

    def words(self, description: np.ndarray, count: int) -> np.ndarray:
        return atoms.spell(description, count)

    def vectors(self, views: Sequence[np.ndarray]) -> np.ndarray:
        return atoms.read(views)

    def are_grey(self, views: Sequence[np.ndarray]) -> np.ndarray:
        return atoms.are_grey(views)


class PooledVocabulary(SpeltVocabulary):
    copies, grey_copies = 5, 1
    descriptor_size: ClassVar[int]

    def __init__(self, pooling: Pooling, matrix: np.ndarray, offsets: np.ndarray) -> None:
        self.pooling, self.matrix, self.offsets = pooling, matrix, offsets

    @staticmethod
    @abstractmethod
    def patches(image: np.ndarray) -> Patches: ...

    def describe(self, image: np.ndarray) -> np.ndarray:
        return self._map(self.pool(self.pooling, image))

    @classmethod
    def pool(cls, pooling: Pooling, image: np.ndarray) -> np.ndarray:
        """Return a working image's int16 PARTS, end to end; zeros if it is featureless."""
        pooled = pooling.pool(*cls.patches(image))
        if pooled is None:
            return np.zeros(sum(PARTS), np.int16)
        if image.shape[2] == 3:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)
        emphasis = central_emphasis(len(image) // 2, 2, len(image))
        return np.concatenate([pooled, histograms.histograms(image, emphasis)])

    def _map(self, values: np.ndarray) -> np.ndarray:
        if not np.count_nonzero(values):
            return np.zeros(self.dimensions, np.int16)
        vector = apply_map(self.matrix, values) - self.offsets
        return atoms.to_int16(vector, histograms.is_grey(values[-PARTS[-1] :]))

    @classmethod
    def learn(cls, pictures: TrainingSet) -> tuple[Self, list[list[list[np.ndarray]]]]:
        pooling = learn_pooling(sample_descriptors(pictures, cls.patches, SAMPLED_PATCHES, views=1))

        def pool(images: Iterator[np.ndarray]) -> np.ndarray:
            return np.stack([cls.pool(pooling, image) for image in images])

        counts = mapped_counts(pictures.photo_counts)
        objects = pictures.photos(pool, counts)
        collages = [[views] for views in pictures.collages(pool)]
        groups = separate_greys([*objects, *collages], cls.grey_copies)
        mean, matrix = learn_map(groups, PARTS, cls.dimensions, PART_WEIGHTS, VARIANCE_FLOOR)
        matrix = np.rint(matrix * TYPICAL_WEIGHT / matrix.std()).clip(-127, 127)
        self = cls(pooling, matrix.astype(np.int8, "C"), np.rint(matrix @ mean).astype(np.int32))
        if counts != pictures.photo_counts:
            return self, pictures.photos(lambda images: list(map(self.describe, images)))
        return self, [[list(map(self._map, photo)) for photo in photos] for photos in objects]

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        pooling = self.pooling
        arrays = {"axes": pooling.axes, "borders": pooling.borders, "centres": pooling.centres}
        return {}, {**arrays, "matrix": self.matrix, "offsets": self.offsets}

    @classmethod
    def from_stored(cls, fields: dict[str, Any], arrays: Arrays) -> Self:
        pooling = Pooling(
            checked(arrays, "axes", np.int16, cls.descriptor_size + 1, AXES),
            checked(arrays, "borders", np.int16, AXES + 1, CENTRES),
            checked(arrays, "centres", np.int8, CENTRES, AXES),
        )
        matrix = checked(arrays, "matrix", np.int8, cls.dimensions, sum(PARTS))
        return cls(pooling, matrix, checked(arrays, "offsets", np.int32, cls.dimensions))
