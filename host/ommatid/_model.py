"""Training and models. Each call goes straight to the code that the commands run."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Self

from ommatid._arguments import (
    Image,
    Place,
    as_images,
    as_name,
    as_path,
    as_photos,
    as_slot,
    as_views,
)
from ommatid_host.progress import SHOWN
from ommatid_host.recognition import model
from ommatid_host.recognition.recognizer import Answer, Recognizer
from ommatid_host.training import learning


@contextmanager
def _quietly(progress: bool = False) -> Iterator[None]:
    token = SHOWN.set(progress)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            yield
    finally:
        SHOWN.reset(token)


class Model:
    """A profile and its objects. It never changes: each edit returns a new model."""

    def __init__(self, inner: model.Model) -> None:
        """Use `ommatid.train` or `Model.load`."""
        self._inner = inner

    @classmethod
    def load(cls, path: Place) -> Self:
        return cls(model.Model.load(as_path(path)))

    def save(self, path: Place) -> None:
        """Write the model's folder, which the commands and a running host can then use."""
        self._inner.save(as_path(path))

    @property
    def objects(self) -> tuple[str, ...]:
        return self._inner.objects

    @cached_property
    def _recognizer(self) -> Recognizer:
        return Recognizer(self._inner)

    def recognize(self, images: Image | Iterable[Image]) -> Answer:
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

    def enroll(self, name: str, images: Image | Iterable[Image], progress: bool = False) -> "Model":
        """Return a model that also has these photos of an object. The profile stays as it is."""
        with _quietly(progress):
            return Model(learning.enroll(self._inner, {as_name(name): as_images(images)}))

    def __repr__(self) -> str:
        profile = self._inner.profile
        return f"<Model of {len(self.objects)} objects: {profile.recipe}, {profile.budget} bytes>"


def train(
    photos: Place | Mapping[str, Iterable[Image]],
    recipe: str = "default",
    bytes: int | None = None,
    progress: bool = False,
) -> Model:
    """Learn from a folder of photos, or from each object's images. `bytes` is a view's payload."""
    with _quietly(progress):
        return Model(learning.train(as_photos(photos), as_name(recipe), bytes))
