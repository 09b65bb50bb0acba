"""Local descriptors, and the sample of them that a recipe learns from."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ommatid_node.errors import OmmatidError
from ommatid_node.words.vocabulary import TrainingSet


class Patches(NamedTuple):
    descriptors: np.ndarray  # uint8, patches × dimensions
    votes: np.ndarray  # uint8: how much each patch counts; 0 for not at all


def sample_descriptors(
    pictures: TrainingSet, patches: Callable[[np.ndarray], Patches], count: int, views: int
) -> np.ndarray:
    """Return about `count` descriptors, from each picture's first `views` working images.

    Each is as likely to be drawn as its vote is high.
    """
    share = count // (views * pictures.sample_size) + 1

    def sample(images: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        for descriptors, votes in map(patches, islice(images, views)):
            if votes.any():
                ends = np.cumsum(votes)
                draws = np.random.default_rng(ends[-1]).integers(ends[-1], size=share)
                yield descriptors[np.searchsorted(ends, draws, "right")]

    samples = list(chain(*pictures.sample(lambda images: list(sample(images)))))
    if not samples:
        raise OmmatidError("every photo is featureless")
    return np.concatenate(samples)
