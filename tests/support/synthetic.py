"""The demo's objects as photo folders, and standing in a room or any other picture."""

import colorsys
from pathlib import Path

import cv2
import numpy as np

from ommatid_host.demo.synthetic import object_names, photo, render

__all__ = ["empty_scene", "object_names", "photo", "place", "render", "write_photos"]

_WIDTH, _HEIGHT = 640, 480


def empty_scene(seed: int = 0) -> np.ndarray:
    """Return a 640×480 frame of a wooden table before a wall with a shelf of books."""
    rng = np.random.default_rng(seed)

    def colour(saturation: float, value: float) -> tuple[float, ...]:
        return colorsys.hsv_to_rgb(rng.random(), saturation, value)

    room = np.full((_HEIGHT, _WIDTH, 3), colour(0.15, 150), np.float32)
    shelf, table = int(rng.integers(95, 125)), int(rng.integers(230, 270))
    left = 0
    while left < _WIDTH:
        width, top = int(rng.integers(12, 30)), shelf - int(rng.integers(50, 85))
        if rng.random() < 0.75:
            room[top:shelf, left : left + width - 2] = colour(0.4, rng.uniform(70, 170))
            room[top + 10 : top + 16, left + 2 : left + width - 4] = 175
        left += width
    room[shelf : shelf + 10] = 50, 70, 95
    room[shelf + 10 : shelf + 22] *= 0.8
    grain = cv2.resize(
        rng.normal(1, 0.05, (70, 6)), (_WIDTH, _HEIGHT - table), interpolation=cv2.INTER_CUBIC
    )
    room[table:] = grain[..., None] * (88, 112, 138)
    y, x = np.ogrid[-1 : 1 : _HEIGHT * 1j, -1 : 1 : _WIDTH * 1j]
    vignette = 1 - 0.14 * (x * x + y * y)
    return (cv2.GaussianBlur(room, (0, 0), 1.5) * vignette[..., None]).astype(np.uint8)


def place(
    scene: np.ndarray,
    cutout: np.ndarray,
    centre: tuple[int, int] = (320, 260),
    height: int = 220,
    shadow: float = 0.35,
) -> np.ndarray:
    """Return `scene` with a BGRA cutout in it, whose soft shadow takes that share of the light."""
    width = max(1, round(cutout.shape[1] * height / len(cutout)))
    method = cv2.INTER_AREA if height < len(cutout) else cv2.INTER_LINEAR
    sprite = cv2.cvtColor(cutout, cv2.COLOR_RGBA2mRGBA)
    sprite = cv2.resize(sprite, (width, height), interpolation=method)
    margin = height // 4 if shadow else 0
    sprite = cv2.copyMakeBorder(sprite, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
    passing = 255 - cv2.extractChannel(sprite, 3)
    if shadow:
        blur = (height // 8 + 1,) * 2
        shade = cv2.blur(
            cv2.blur(np.roll(255 - passing, (height // 24, height // 16), (0, 1)), blur), blur
        )
        passing = cv2.multiply(passing, 255 - (shade * shadow).astype(np.uint8), scale=1 / 255)

    frame = scene.copy()
    left, top = centre[0] - width // 2 - margin, centre[1] - height // 2 - margin
    window = frame[
        max(0, top) : max(0, top + len(sprite)), max(0, left) : max(0, left + sprite.shape[1])
    ]
    if window.size:
        visible = np.s_[max(0, -top) :, max(0, -left) :]
        rows, columns = window.shape[:2]
        sprite, passing = sprite[visible][:rows, :columns], passing[visible][:rows, :columns]
        behind = cv2.multiply(window, cv2.merge([passing] * 3), scale=1 / 255)
        window[:] = cv2.add(behind, cv2.cvtColor(sprite, cv2.COLOR_BGRA2BGR))
    return frame


def write_photos(folder: Path, count: int = 16, views: int = 12) -> dict[str, list[Path]]:
    """Write a folder for each object, with photos at multiples of 360 / `views` degrees."""
    photos: dict[str, list[Path]] = {}
    for index, name in enumerate(object_names(count)):
        (Path(folder) / name).mkdir(parents=True, exist_ok=True)
        photos[name] = [Path(folder) / name / f"{view}.png" for view in range(views)]
        for view, path in enumerate(photos[name]):
            path.write_bytes(cv2.imencode(".png", photo(index, 360 * view / views))[1].tobytes())
    return photos
