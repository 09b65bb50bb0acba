"""Training and models. Each call goes straight to the code that the commands run."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple, Self

from ommatid._arguments import (
    Image,
    Images,
    Photos,
    Place,
    as_images,
    as_name,
    as_names,
    as_path,
    as_photos,
    as_slot,
    as_views,
)
from ommatid_host.progress import SHOWN
from ommatid_host.recognition import model
from ommatid_host.recognition.recognizer import Answer, Recognizer
from ommatid_host.training import learning, saving

# Without a handler, logging would print warnings. A program that sets up logging still gets them.
for _package in ("ommatid_host", "ommatid_node"):
    logging.getLogger(_package).addHandler(logging.NullHandler())


@contextmanager
def _quietly(progress: bool = False) -> Iterator[None]:
    token = SHOWN.set(progress)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            yield
    finally:
        SHOWN.reset(token)


class Example(NamedTuple):
    """A photo or a taught sighting that a model has learnt from."""

    id: str
    object: str
    kind: str  # "trained", "enrolled", "taught" or "migrated"
    source: str  # a photo's file name, or a sighting's station
    sighting: int | None  # its id in the history


class Model:
    """A profile and its objects. It never changes: each edit returns a new model."""

    def __init__(self, inner: model.Model, seen: frozenset[str] = frozenset()) -> None:
        """Use `ommatid.train` or `Model.load`."""
        self._inner = inner
        self._seen = seen.union(inner.contents.examples)  # in this model or those it came from

    @classmethod
    def load(cls, path: Place) -> Self:
        return cls(model.Model.load(as_path(path), pictures=True))

    def save(self, path: Place, replace: bool = False) -> None:
        """Write the model's folder, which the commands and a running host can then use.

        Unless `replace`, it refuses to lose what someone else enrolled or taught there.
        """
        saving.save_over(self._inner, as_path(path), self._seen, replace)

    @property
    def objects(self) -> tuple[str, ...]:
        return self._inner.objects

    def examples(self, name: str | None = None, removed: bool = False) -> list[Example]:
        """Return the examples of one object or of all; or else those that can be restored."""
        found = self._inner.examples(None if name is None else as_name(name), removed)
        return [Example(e.id, e.name, e.kind, e.source, e.sighting) for e in found]

    @cached_property
    def _recognizer(self) -> Recognizer:
        return Recognizer(self._inner)

    def recognize(self, images: Images) -> Answer:
        """Name the object in 1 to 16 views, by way of their payloads."""
        with _quietly():
            return self._recognizer.recognize_images(as_images(images))

    def encode(self, image: Image, camera: int = 1) -> bytes:
        """Return the payload that the camera in this slot, from 1 to 16, would send."""
        with _quietly():
            return self._recognizer.encode(image, as_slot(camera))

    def decode(self, payloads: Mapping[int, bytes]) -> Answer:
        """Name the object in one sighting's payloads, by camera."""
        return self._recognizer.recognize(as_views(payloads))

    def enroll(self, name: str, images: Images, progress: bool = False) -> "Model":
        """Add photos, or a video, of an object. The profile stays as it is."""
        with _quietly(progress):
            return self._next(learning.enroll(self._inner, as_photos({name: images})))

    def retrain(
        self,
        photos: Photos | None = None,
        recipe: str | None = None,
        bytes: int | None = None,
        replace: bool = False,
        progress: bool = False,
    ) -> "Model":
        """Learn a new profile from this model's examples, as `ommatid train` does over a model."""
        with _quietly(progress):
            found = None if photos is None else as_photos(photos)
            recipe = None if recipe is None else as_name(recipe)
            return self._next(learning.train(found, recipe, bytes, self._inner, replace))

    def rename(self, old: str, new: str) -> "Model":
        return self._next(self._inner.renamed(as_name(old), as_name(new)))

    def merge(self, *names: str, into: str) -> "Model":
        return self._next(self._inner.merged(as_names(names), as_name(into)))

    def remove(self, *names: str) -> "Model":
        return self._next(self._inner.without(*as_names(names)))

    def restore(self, *names: str) -> "Model":
        return self._next(self._inner.restored(*as_names(names)))

    def move_examples(self, *ids: str, to: str) -> "Model":
        return self._next(self._inner.with_examples_moved(as_names(ids), as_name(to)))

    def remove_examples(self, *ids: str) -> "Model":
        return self._next(self._inner.without_examples(as_names(ids)))

    def restore_examples(self, *ids: str) -> "Model":
        return self._next(self._inner.with_examples_restored(as_names(ids)))

    def undo(self) -> "Model":
        """Take back the last edit, also one that was made before the model was saved."""
        return self._next(self._inner.undone())

    def _next(self, inner: model.Model) -> "Model":
        return Model(inner, self._seen)

    def __repr__(self) -> str:
        profile = self._inner.profile
        return f"<Model of {len(self.objects)} objects: {profile.recipe}, {profile.budget} bytes>"


def train(
    photos: Photos, recipe: str = "default", bytes: int | None = None, progress: bool = False
) -> Model:
    """Learn from a folder of photos, or from each object's images. `bytes` is a view's payload."""
    with _quietly(progress):
        return Model(learning.train(as_photos(photos), as_name(recipe), bytes))
