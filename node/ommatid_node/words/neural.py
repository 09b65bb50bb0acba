"""The `neural` recipe: pooled SURF-lite, joined to a small pretrained network."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self, cast

import numpy as np

from ommatid_node.storage import Arrays
from ommatid_node.words import atoms, dense
from ommatid_node.words.mapping import learn_map
from ommatid_node.words.neural_network import SIDE, Network, network_picture
from ommatid_node.words.pooled import SpeltVocabulary
from ommatid_node.words.vocabulary import Out, TrainingSet, Work

# Against the network's 1. On validation splits, more helped cartons and less helped the other sets.
SURF_WEIGHT = 0.7
_PRIOR_VIEWS = 10  # the weight of the prior on the joint axes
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

        objects = pictures.photos(pool)
        coloured, grey = np.s_[:-grey_copies], np.s_[-grey_copies:]
        # Grey copies count as another object, or the map would learn to ignore colour.
        groups = [
            np.concatenate([views[part] for views in photos])
            for photos in filter(None, objects)
            for part in (coloured, grey)
        ]
        groups += pictures.collages(lambda images: pool([*images][coloured]))
        mean, matrix = learn_map(groups, [groups[0].shape[1]], atoms.DIMENSIONS)
        self = cls(mean, (matrix / np.abs(matrix).max()).astype(np.float16))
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
        return self._joined(_stacked(self.surf.describe(_surf_image(image)), vector))

    def _joined(self, stacked: np.ndarray) -> np.ndarray:
        return atoms.to_int16(self.joint @ stacked)

    @classmethod
    def learn(cls, pictures: TrainingSet) -> tuple[Self, list[list[list[np.ndarray]]]]:
        network = Network.from_onnx(pictures.network())
        features, vectors = FeatureMap.learn(
            pictures, lambda image: network.pool(image[_NETWORK]), cls.grey_copies
        )
        surf, described = _Surf.learn(cast(TrainingSet, _SurfPictures(pictures)))
        stacked = [
            [np.stack([*map(_stacked, *views)]) for views in zip(*photos, strict=True)]
            for photos in zip(described, vectors, strict=True)
        ]
        joint = _joint_axes(list(chain(*stacked)))
        self = cls(surf, network, features, joint)
        return self, [[[*map(self._joined, views)] for views in photos] for photos in stacked]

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
        features = FeatureMap(arrays["feature_mean"], arrays["feature_matrix"])
        shapes = features.matrix.shape, arrays["joint"].shape
        if shapes != ((cls.dimensions, len(features.mean)), (cls.dimensions, 2 * cls.dimensions)):
            raise ValueError("its maps do not fit each other")
        network = Network.shared(arrays["network"], int(fields["network_bytes"]))
        return cls(_Surf.from_stored(fields, arrays), network, features, arrays["joint"])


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

    def photos(self, work: Work[Out], *counts: Any) -> list[list[Out]]:
        return self.whole.photos(self._on_part(work), *counts)

    def collages(self, work: Work[Out]) -> list[Out]:
        return self.whole.collages(self._on_part(work))

    @staticmethod
    def _on_part(work: Work[Out]) -> Work[Out]:
        return lambda images: work(map(_surf_image, images))


def _surf_image(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(image[_SURF])


def _stacked(surf: np.ndarray, network: np.ndarray) -> np.ndarray:
    """What SURF-lite finds featureless stays so, whatever the network makes of it."""
    return np.concatenate([SURF_WEIGHT * unit(surf), network * surf.any()])


def _joint_axes(photos: Sequence[np.ndarray]) -> np.ndarray:
    """Return the principal axes of stacked vectors, as rows, the widest first.

    Where photos are few, a prior keeps the leading dimensions of both parts.
    """
    ranks = 1 + np.arange(atoms.DIMENSIONS)
    moments = np.diag(_PRIOR_VIEWS * np.concatenate([SURF_WEIGHT**2 / ranks, 1 / ranks]))
    for views in photos:
        moments += views.T @ views
    return np.linalg.eigh(moments)[1].T[::-1][: atoms.DIMENSIONS].astype(np.float32, "C")
