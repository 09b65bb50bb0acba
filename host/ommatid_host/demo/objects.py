"""What the demo and the simulator show to their cameras: never a picture that trained the model."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ommatid_host.demo import synthetic
from ommatid_host.recognition.model import Model
from ommatid_host.training.learning import train
from ommatid_host.training.photos import Photo, find_photos
from ommatid_node.errors import OmmatidError
from ommatid_node.sources.images import load_image

Picture = Callable[[], np.ndarray]  # made only if it is shown

_SYNTHETIC_OBJECTS, _SYNTHETIC_STRANGERS = 16, 3
_TRAINING_VIEWS = 12
_UNSEEN_ANGLES = [angle for angle in range(0, 360, 10) if angle % (360 // _TRAINING_VIEWS)]


@dataclass(frozen=True)
class DemoObjects:
    model: Model
    known: Mapping[str, Sequence[Picture]]
    strangers: Mapping[str, Sequence[Picture]]  # that the model has never seen
    description: str

    def pick(
        self, rng: random.Random, cameras: int, stranger: bool = False
    ) -> tuple[str, list[Picture]]:
        """Return an object's name, and a picture of it for each camera."""
        name, pictures = rng.choice(list((self.strangers if stranger else self.known).items()))
        different = rng.sample(pictures, min(cameras, len(pictures)))
        return name, [different[camera % len(different)] for camera in range(cameras)]


def prepare_objects(images: Path | None, strangers: bool = False) -> DemoObjects:
    """Train on some of the photos in `images`, or on synthetic objects if that is None."""
    return _from_photos(images, strangers) if images else _synthetic()


def _synthetic() -> DemoObjects:
    angles, names = (
        range(0, 360, 360 // _TRAINING_VIEWS),
        synthetic.object_names(_SYNTHETIC_OBJECTS),
    )
    rgb = ([synthetic.photo(n, angle)[..., ::-1] for angle in angles] for n in range(len(names)))
    model = train(dict(zip(names, rgb, strict=True)))
    objects = [
        (name, [partial(synthetic.photo, index, angle) for angle in _UNSEEN_ANGLES])
        for index, name in enumerate(
            synthetic.object_names(_SYNTHETIC_OBJECTS + _SYNTHETIC_STRANGERS)
        )
    ]
    known, strangers = dict(objects[:_SYNTHETIC_OBJECTS]), dict(objects[_SYNTHETIC_OBJECTS:])
    description = f"{len(known)} synthetic objects, from angles that training did not see"
    return DemoObjects(model, known, strangers, description)


def _from_photos(folder: Path, strangers: bool) -> DemoObjects:
    photos = find_photos(folder)
    count = min(_SYNTHETIC_STRANGERS, len(photos) // 8) if strangers else 0
    unknown = {name: photos.pop(name) for name in list(photos)[len(photos) - count :]}
    training, held_out = {}, {}
    for name, paths in photos.items():
        count = min(_TRAINING_VIEWS, max(1, 2 * len(paths) // 3))
        training[name] = [paths[view * len(paths) // count] for view in range(count)]
        if rest := [path for path in paths if path not in training[name]]:
            held_out[name] = rest
    if not held_out:
        raise OmmatidError(f"{folder} needs two or more photos of an object: to train and to show")
    description = f"{len(photos)} objects, in photos that training did not see"
    return DemoObjects(train(training), as_pictures(held_out), as_pictures(unknown), description)


def as_pictures(photos: Mapping[str, Sequence[Photo]]) -> dict[str, list[Picture]]:
    return {name: [partial(load_image, path) for path in paths] for name, paths in photos.items()}
