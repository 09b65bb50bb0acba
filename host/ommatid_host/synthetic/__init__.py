"""Made-up objects, rendered from any angle, so that the demo and the tests need no photos."""

from pathlib import Path

import cv2
import numpy as np

from ommatid_host.synthetic.catalogue import design, object_names
from ommatid_host.synthetic.solids import draw
from ommatid_host.synthetic.staging import empty_scene, place

__all__ = ["empty_scene", "object_names", "photo", "place", "render", "write_photos"]


def render(index: int, angle: float, size: int = 128) -> np.ndarray:
    """Return object `index`, turned by `angle` degrees, as BGRA that is `size` pixels long."""
    return draw(design(index), angle, size)


def photo(index: int, angle: float, size: int = 160) -> np.ndarray:
    """Return a square BGR photo of the object on a plain, dark ground."""
    cutout = render(index, angle, round(size * 0.85))
    ground = np.full((size, size, 3), (30, 27, 25), np.uint8)
    return place(ground, cutout, (size // 2, size // 2), len(cutout), shadow=0)


def write_photos(folder: Path, count: int = 16, views: int = 12) -> dict[str, list[Path]]:
    """Write a folder for each object, with photos at multiples of 360 / `views` degrees."""
    photos: dict[str, list[Path]] = {}
    for index, name in enumerate(object_names(count)):
        (Path(folder) / name).mkdir(parents=True, exist_ok=True)
        photos[name] = [Path(folder) / name / f"{view}.png" for view in range(views)]
        for view, path in enumerate(photos[name]):
            path.write_bytes(cv2.imencode(".png", photo(index, 360 * view / views))[1].tobytes())
    return photos
