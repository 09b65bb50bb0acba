"""Photos, their copies and collages, as the working images that a recipe learns from."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice

import numpy as np

from ommatid_host.progress import each
from ommatid_host.training.collages import collage
from ommatid_host.training.copies import working_images
from ommatid_node.sources.images import ImageLike, load_image
from ommatid_node.watching.foreground import cut_out
from ommatid_node.words.vocabulary import Out, Vocabulary, Work

Photos = Mapping[str, Sequence[ImageLike]]


class Pictures:
    """A `TrainingSet`. Only the sample is held; other photos are read when they are needed."""

    each = staticmethod(each)

    def __init__(self, photos: Photos, recipe: type[Vocabulary]) -> None:
        self._recipe, self._counts = recipe, [len(group) for group in photos.values()]
        self._photos = list(chain(*photos.values()))
        self._sampled: dict[int, np.ndarray] = {}
        self._collages: list[np.ndarray] = []
        self.sample_size = 0

    def draw(self, photos: int, collages: int, rng: np.random.Generator) -> None:
        numbers = rng.permutation(len(self._photos))[:photos].tolist()
        self._sampled = dict(zip(numbers, each(self._read, numbers, "Reading photos"), strict=True))
        self._collages = [collage(rng) for _ in range(collages)]
        self.sample_size = len(numbers) + collages

    def sample(self, work: Work[Out]) -> list[Out]:
        cutouts = [*self._sampled.values(), *self._collages]
        return each(lambda cutout: work(self._images(cutout)), cutouts, "Sampling patches")

    def photos(self, work: Work[Out]) -> list[list[Out]]:
        numbers = range(len(self._photos))
        done = iter(each(lambda n: work(self._images(self._read(n))), numbers, "Finding words"))
        return [list(islice(done, count)) for count in self._counts]

    def collages(self, work: Work[Out]) -> list[Out]:
        return [work(self._images(cutout)) for cutout in self._collages]

    def _read(self, number: int) -> np.ndarray:
        cutout = self._sampled.pop(number, None)
        return cut_out(load_image(self._photos[number])) if cutout is None else cutout

    def _images(self, cutout: np.ndarray) -> Iterator[np.ndarray]:
        return working_images(cutout, self._recipe)
