"""Checks what callers pass, so that a wrong type is named before any work starts."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import PIL.Image

from ommatid_host.recovery import View
from ommatid_host.training import videos
from ommatid_host.training.photos import find_photos
from ommatid_node.errors import OmmatidError

Place = str | os.PathLike[str]
Image = Place | PIL.Image.Image | np.ndarray
Images = Image | Iterable[Image]
Photos = Place | Mapping[str, Images]


def wrong(expected: str, value: object) -> OmmatidError:
    return OmmatidError(f"expected {expected}, not {type(value).__name__}")


def as_path(path: Place) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise wrong("a str or a Path", path)
    return Path(path)


def as_name(name: str) -> str:
    if not isinstance(name, str):
        raise wrong("a name or an id as a str", name)
    return name


def as_names(names: Iterable[str]) -> list[str]:
    return list(map(as_name, names))


def as_slot(camera: int) -> int:
    if isinstance(camera, bool) or not isinstance(camera, int | np.integer):
        raise wrong("a camera's slot as an int", camera)
    return int(camera)


def as_images(images: Images) -> list[Image]:
    """One image stands for a list of one. An array of four axes is a stack of images."""
    if isinstance(images, np.ndarray):
        found: list[Image] = list(images) if images.ndim == 4 else [images]
    elif isinstance(images, str | os.PathLike | PIL.Image.Image):
        found = [images]
    elif isinstance(images, Iterable) and not isinstance(images, bytes | Mapping):
        found = list(images)
    else:
        raise wrong("images: paths, Pillow images or RGB arrays", images)
    if not found:
        raise OmmatidError("expected at least one image")
    return found


def as_photos(photos: Photos) -> Mapping[str, list]:
    if isinstance(photos, Mapping):
        return {as_name(name): _with_stills(as_images(images)) for name, images in photos.items()}
    if not isinstance(photos, str | os.PathLike):
        raise wrong("a folder, or a mapping of names to images", photos)
    return find_photos(photos)


def _with_stills(images: list[Image]) -> list:
    found: list = []
    for image in images:
        path = Path(image) if isinstance(image, str | os.PathLike) else None
        found += videos.stills(path) if path and path.suffix.lower() in videos.SUFFIXES else [image]
    return found


def as_views(payloads: Mapping[int, bytes]) -> list[View]:
    if not isinstance(payloads, Mapping):
        raise wrong("a mapping of cameras to payloads", payloads)
    if not payloads:
        raise OmmatidError("expected at least one payload")
    for payload in payloads.values():
        if not isinstance(payload, bytes | bytearray | memoryview):
            raise wrong("a payload as bytes", payload)
    return [View(as_slot(camera), (bytes(payload),)) for camera, payload in payloads.items()]
