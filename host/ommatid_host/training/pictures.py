"""Cutouts, their copies and collages, as the working images that a recipe learns from."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from ommatid_host.progress import each
from ommatid_host.recognition.cutouts import unpack_cutout
from ommatid_host.training.collages import collage
from ommatid_host.training.copies import working_images
from ommatid_host.training.network import fetch_network
from ommatid_node.words.vocabulary import Out, Vocabulary, Work

SAMPLED_PHOTOS = 400
# Collages make up for few photos, and leave words for the objects that are enrolled later.
FEWEST_PICTURES, FEWEST_COLLAGES = 200, 40
GENERAL_COLLAGES = 600  # with no photos at all


class Pictures:
    """A `TrainingSet` of each object's packed cutouts."""

    each = staticmethod(each)

    def __init__(self, objects: Sequence[Sequence[bytes]], recipe: type[Vocabulary]) -> None:
        self._recipe, self._objects = recipe, objects
        self.photo_counts = list(map(len, objects))
        self._photos = list(chain(*objects))
        self._sampled = np.random.default_rng(0).permutation(len(self._photos))[:SAMPLED_PHOTOS]
        rng = np.random.default_rng(0)  # of its own, so that all models share their first collages
        count = max(FEWEST_PICTURES - len(self._photos), FEWEST_COLLAGES) * recipe.wants_collages
        self._collages = [collage(rng) for _ in range(count if objects else GENERAL_COLLAGES)]
        self.sample_size = len(self._sampled) + len(self._collages)

    def sample(self, work: Work[Out]) -> list[Out]:
        photos = [self._photos[number] for number in self._sampled]
        return self._each(work, [*photos, *self._collages], "Sampling patches")

    def photos(self, work: Work[Out], counts: Sequence[int] | None = None) -> list[list[Out]]:
        counts = self.photo_counts if counts is None else counts
        chosen = [
            photos[place * len(photos) // count]
            for photos, count in zip(self._objects, counts, strict=True)
            for place in range(count)
        ]
        done = iter(self._each(work, chosen, "Describing photos"))
        return [list(islice(done, count)) for count in counts]

    def collages(self, work: Work[Out]) -> list[Out]:
        return self._each(work, self._collages, "Describing collages")

    def network(self) -> bytes:
        return fetch_network()

    def _each(
        self, work: Work[Out], cutouts: Sequence[bytes | np.ndarray], title: str
    ) -> list[Out]:
        def images(cutout: bytes | np.ndarray) -> Iterator[np.ndarray]:
            unpacked = unpack_cutout(cutout) if isinstance(cutout, bytes) else cutout
            return working_images(unpacked, self._recipe)

        return each(lambda cutout: work(images(cutout)), cutouts, title)
