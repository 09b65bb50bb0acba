"""What the demo and the simulator show to their cameras: never a picture that trained the model."""

import random
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ommatid_host import synthetic
from ommatid_host.model import Model
from ommatid_host.photos import find_photos, load_image
from ommatid_host.training import train
from ommatid_node.errors import OmmatidError

Picture = Callable[[], np.ndarray]  # made only if it is shown

_SYNTHETIC_OBJECTS, _SYNTHETIC_STRANGERS = 16, 3
_TRAINING_VIEWS = 12
_UNSEEN_ANGLES = [angle for angle in range(0, 360, 10) if angle % (360 // _TRAINING_VIEWS)]


@dataclass(frozen=True)
class Exhibits:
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


def prepare_exhibits(images: Path | None, strangers: bool = False) -> Exhibits:
    """Train on some of the photos in `images`, or on synthetic objects if that is None."""
    return _from_photos(images, strangers) if images else _synthetic()


def _synthetic() -> Exhibits:
    with tempfile.TemporaryDirectory(prefix="ommatid-") as folder:
        model = train(synthetic.write_photos(Path(folder), _SYNTHETIC_OBJECTS, _TRAINING_VIEWS))
    objects = [
        (name, [partial(synthetic.photo, index, angle) for angle in _UNSEEN_ANGLES])
        for index, name in enumerate(
            synthetic.object_names(_SYNTHETIC_OBJECTS + _SYNTHETIC_STRANGERS)
        )
    ]
    known, strangers = dict(objects[:_SYNTHETIC_OBJECTS]), dict(objects[_SYNTHETIC_OBJECTS:])
    description = f"{len(known)} synthetic objects, from angles that training did not see"
    return Exhibits(model, known, strangers, description)


def _from_photos(folder: Path, strangers: bool) -> Exhibits:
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
    return Exhibits(train(training), as_pictures(held_out), as_pictures(unknown), description)


def as_pictures(photos: Mapping[str, Sequence[Path]]) -> dict[str, list[Picture]]:
    return {name: [partial(load_image, path) for path in paths] for name, paths in photos.items()}
