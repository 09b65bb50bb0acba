"""How the image sets are split, and how test views are made harder."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.support.report import data_folder
from ommatid_host.evaluation.scores import Score, try_budget
from ommatid_host.evaluation.scores import triples as triples
from ommatid_host.recognition.model import Model
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.training.photos import find_photos
from ommatid_node.encoder import Encoder
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from tests.support.synthetic import place

FRAME = (640, 480)


class Split(NamedTuple):
    train: dict[str, list[Path]]
    test: dict[str, list[Path]]


def coil(seed: int, train_views: int = 10) -> Split:
    """Random views of each object to train on, and the others to test."""
    rng = np.random.default_rng(seed)
    split = Split({}, {})
    for name, paths in find_photos(data_folder() / "coil-100").items():
        order = rng.permutation(len(paths))
        split.train[name] = [paths[view] for view in sorted(order[:train_views])]
        split.test[name] = [paths[view] for view in sorted(order[train_views:])]
    return split


def cartons() -> Split:
    return Split(*(find_photos(data_folder() / "grocery" / part) for part in Split._fields))


def vegetables() -> Split:
    return Split(*(find_photos(data_folder() / "vegetables" / part) for part in Split._fields))


def dreambooth(train_photos: int = 3) -> Split:
    """Each subject's first photos to train on, and the others to test."""
    photos = find_photos(data_folder() / "dreambooth")
    return Split(
        {name: paths[:train_photos] for name, paths in photos.items()},
        {name: paths[train_photos:] for name, paths in photos.items()},
    )


def sample(
    photos: dict[str, list[Path]], count: int, rng: np.random.Generator
) -> dict[str, list[Path]]:
    """At most `count` photos of each object, in random order."""
    return {name: list(rng.permutation(paths)[:count]) for name, paths in photos.items()}


def score(
    model: Model, photos: dict[str, list[Path]], change: Callable[[np.ndarray], np.ndarray]
) -> Score:
    """Score a model at its own budget, on photos that pass through `change` first."""
    encoder = Encoder(model.profile, 1)
    labels = [name for name, paths in photos.items() for _ in paths]
    pictures = (change(load_image(path)) for paths in photos.values() for path in paths)
    ranked = [encoder.encode(cut_out(picture)).description for picture in pictures]
    return try_budget(Recognizer(model), ranked, labels, model.profile.budget)[0]


def _warped(picture: np.ndarray, angle: float, scale: float, shift: np.ndarray) -> np.ndarray:
    height, width = picture.shape[:2]
    warp = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, scale)
    warp[:, 2] += shift
    return cv2.warpAffine(picture, warp, (width, height))


def disturbed(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another gain, colour cast, angle, size and place, with blur and noise."""
    moved = _warped(picture, rng.uniform(-10, 10), rng.uniform(0.8, 1.1), rng.uniform(-8, 8, 2))
    light = (rng.uniform(0.6, 1.3) * rng.uniform(0.9, 1.1, 3)).astype(np.float32)
    blurred = cv2.GaussianBlur(moved * light, (0, 0), 0.8)
    noise = 4 * rng.standard_normal(blurred.shape, np.float32)
    return np.clip(blurred + noise + 0.5, 0, 255).astype(np.uint8)


def turned(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turned by any angle in the image's plane. The corners are lost, and black fills in."""
    return _warped(picture, rng.uniform(0, 360), 1, np.zeros(2))


def backgrounds(count: int, rng: np.random.Generator, part: str = "test") -> list[np.ndarray]:
    """Photographs of shop shelves, as 640×480 frames."""
    paths = [path for paths in getattr(cartons(), part).values() for path in paths]
    chosen = rng.choice(len(paths), count, replace=count > len(paths))
    return [cv2.resize(load_image(paths[index]), FRAME) for index in chosen]


def off_its_background(picture: np.ndarray) -> np.ndarray:
    """Cut a COIL view from its black background as BGRA, independently of `cut_out`."""
    values = picture.max(axis=2)
    background = np.median(values[[2, 2, -3, -3], [2, -3, 2, -3]])
    mask = (values > min(background, 50) + 15).astype(np.uint8)
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline = max(outlines, key=cv2.contourArea)
    alpha = cv2.drawContours(np.zeros_like(mask), [outline], -1, 255, cv2.FILLED)
    x, y, width, height = cv2.boundingRect(outline)
    return np.dstack([picture, alpha])[y : y + height, x : x + width]


def cluttered(
    picture: np.ndarray, background: np.ndarray, rng: np.random.Generator, shadow: float = 0
) -> np.ndarray:
    """A COIL view at a random place in a frame, 100 to 300 px high as far as it fits."""
    cutout = off_its_background(picture)
    aspect = cutout.shape[1] / len(cutout)
    height = int(min(rng.integers(100, 301), (FRAME[0] - 20) / aspect))
    reach = np.array([height * aspect, height]) / 2 + 1
    x, y = rng.uniform(reach, FRAME - reach).astype(int).tolist()
    return place(background, cutout, (x, y), height, shadow)


def plain_table(colour: tuple[int, int, int], rng: np.random.Generator) -> np.ndarray:
    """A frame of bare table top, faintly grained, lit from one side and darker at the corners."""
    y, x = np.ogrid[-1 : 1 : FRAME[1] * 1j, -1 : 1 : FRAME[0] * 1j]
    across, down = rng.uniform(-0.08, 0.08, 2)
    light = 1 + across * x + down * y - 0.1 * (x * x + y * y)
    grain = cv2.resize(rng.normal(1, 0.025, (120, 10)), FRAME, interpolation=cv2.INTER_CUBIC)
    return np.clip((light * grain)[..., None] * colour, 0, 255).astype(np.uint8)
