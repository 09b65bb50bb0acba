"""The `neural` recipe: pooled SURF-lite, joined to a small pretrained network."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, starmap
from typing import Any, Self, cast

import numpy as np

from ommatid_node.storage import Arrays
from ommatid_node.words import atoms, dense
from ommatid_node.words.mapping import learn_map, mapped_counts, separate_greys
from ommatid_node.words.neural_network import FEATURES, SIDE, Network, network_picture
from ommatid_node.words.pooled import SpeltVocabulary
from ommatid_node.words.vocabulary import Out, TrainingSet, Work, checked

VARIANCE_FLOOR = 3  # chosen on splits of training photos
_PRIOR_VIEWS = 10  # the weight of the prior on the joint axes
_VIEWS_AT_ONCE = 4096
_SURF = np.s_[: dense.SIDE, SIDE:]  # the two parts of a working image
_NETWORK = np.s_[:, :SIDE, :3]


def unit(vectors: np.ndarray) -> np.ndarray:
    floats = vectors.astype(np.float32)
    return floats / (np.linalg.norm(floats, axis=-1, keepdims=True) + np.float32(1e-12))


class FeatureMap:
    """From a network's pooled features to a unit vector."""

    def __init__(self, mean: np.ndarray, matrix: np.ndarray) -> None:
        self.mean, self.matrix = mean.astype(np.float32), matrix.astype(np.float32, "C")

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return unit((features - self.mean) @ self.matrix.T)

    @classmethod
    def learn(
        cls, pictures: TrainingSet, features: Callable[[np.ndarray], np.ndarray], grey_copies: int
    ) -> tuple[Self, list[list[np.ndarray]]]:
        """Also return the vectors of each object's photos, as views × dimensions."""

        def pool(images: Iterable[np.ndarray]) -> np.ndarray:
            return np.stack([features(image) for image in images])

        counts = mapped_counts(pictures.photo_counts)
        objects = pictures.photos(pool, counts)
        groups = separate_greys(objects, grey_copies)
        groups += pictures.collages(lambda images: pool([*images][:-grey_copies]))
        mean, matrix = learn_map(
            groups, [groups[0].shape[1]], atoms.DIMENSIONS, variance_floor=VARIANCE_FLOOR
        )
        self = cls(mean, (matrix / np.abs(matrix).max()).astype(np.float16))
        if counts != pictures.photo_counts:
            return self, pictures.photos(lambda images: self(pool(images)))
        return self, [[self(views) for views in photos] for photos in objects]


class NeuralVocabulary(SpeltVocabulary):
    copies, grey_copies = 3, 1

    def __init__(
        self, surf: dense.DensePooled, network: Network, features: FeatureMap, joint: np.ndarray
    ) -> None:
        self.surf, self.network, self.features, self.joint = surf, network, features, joint

    @staticmethod
    def working_image(cutout: np.ndarray) -> np.ndarray:
        """The network's picture, and SURF-lite's working image beside it."""
        image = np.zeros((SIDE, SIDE + dense.SIDE, 4), np.uint8)
        image[_NETWORK] = network_picture(cutout)
        image[_SURF] = dense.DensePooled.working_image(cutout)
        return image

    def describe(self, image: np.ndarray) -> np.ndarray:
        vector = self.features(self.network.pool(image[_NETWORK]))
        return self._joined(self.surf.describe(_surf_image(image)), vector)

    def _joined(self, surf: np.ndarray, vector: np.ndarray) -> np.ndarray:
        """SURF-lite says whether a picture is featureless, and whether it is grey."""
        if not surf.any():
            return surf
        return atoms.to_int16(self.joint @ _stacked(surf, vector), grey=bool(surf[-1]))

    @classmethod
    def learn(cls, pictures: TrainingSet) -> tuple[Self, list[list[list[np.ndarray]]]]:
        network = Network.from_onnx(pictures.network())
        features, vectors = FeatureMap.learn(
            pictures, lambda image: network.pool(image[_NETWORK]), cls.grey_copies
        )
        surf, described = _Surf.learn(cast(TrainingSet, _SurfPictures(pictures)))
        pairs = zip(chain(*chain(*described)), chain(*chain(*vectors)), strict=True)
        self = cls(surf, network, features, _joint_axes(starmap(_stacked, pairs)))
        return self, [
            [list(map(self._joined, *views)) for views in zip(*photos, strict=True)]
            for photos in zip(described, vectors, strict=True)
        ]

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        fields, arrays = self.surf.stored()
        own = {
            "network": self.network.packed,
            "feature_mean": self.features.mean,
            "feature_matrix": self.features.matrix.astype(np.float16),
            "joint": self.joint,
        }
        return {**fields, "network_bytes": self.network.size}, {**arrays, **own}

    @classmethod
    def from_stored(cls, fields: dict[str, Any], arrays: Arrays) -> Self:
        mean = checked(arrays, "feature_mean", np.float32, FEATURES)
        matrix = checked(arrays, "feature_matrix", np.float16, cls.dimensions, FEATURES)
        joint = checked(arrays, "joint", np.float32, cls.dimensions, 2 * cls.dimensions)
        if not all(np.isfinite(array).all() for array in (mean, matrix, joint)):
            raise ValueError("its maps are not finite")
        packed = checked(arrays, "network", np.uint8, arrays["network"].size)
        network = Network.shared(packed, int(fields["network_bytes"]))
        return cls(_Surf.from_stored(fields, arrays), network, FeatureMap(mean, matrix), joint)


class _Surf(dense.DensePooled):
    copies, grey_copies = NeuralVocabulary.copies, NeuralVocabulary.grey_copies


@dataclass
class _SurfPictures:
    """A training set that shows only SURF-lite's part of each working image."""

    whole: TrainingSet

    def __getattr__(self, name: str) -> Any:
        return getattr(self.whole, name)

    def sample(self, work: Work[Out]) -> list[Out]:
        return self.whole.sample(self._on_part(work))

    def photos(self, work: Work[Out], counts: Sequence[int] | None = None) -> list[list[Out]]:
        return self.whole.photos(self._on_part(work), counts)

    def collages(self, work: Work[Out]) -> list[Out]:
        return self.whole.collages(self._on_part(work))

    @staticmethod
    def _on_part(work: Work[Out]) -> Work[Out]:
        return lambda images: work(map(_surf_image, images))


def _surf_image(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(image[_SURF])


def _stacked(surf: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Equal lengths did best on splits of training photos."""
    return np.concatenate([unit(surf), vector])


def _joint_axes(views: Iterator[np.ndarray]) -> np.ndarray:
    """Return the principal axes of stacked vectors, as rows, the widest first.

    Where photos are few, a prior keeps the leading dimensions of both parts.
    """
    ranks = 1 + np.arange(atoms.DIMENSIONS)
    moments = np.diag(_PRIOR_VIEWS * np.tile(1 / ranks, 2))
    while len(chunk := np.array([*islice(views, _VIEWS_AT_ONCE)])):
        moments += chunk.T @ chunk
    return np.linalg.eigh(moments)[1].T[::-1][: atoms.DIMENSIONS].astype(np.float32, "C")
