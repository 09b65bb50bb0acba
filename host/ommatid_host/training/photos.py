"""Finds a user's photos."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ommatid_node.errors import AbsentError, OmmatidError
from ommatid_node.profile import FILE_NAME as PROFILE_FILE
from ommatid_node.sources.images import is_hidden, is_image_name, natural_order
from ommatid_node.watching.silhouette import reduced

_FLAT_NAME = re.compile(r"(.+?)__.+")
_LAYOUT = "put each object's photos in a folder named after it, or name them OBJECT__VIEW.jpg"


def find_photos(folder: str | os.PathLike[str]) -> dict[str, list[Path]]:
    """Return each object's photos, with names and photos in natural order.

    An object is a subfolder, with all that lies below it, or the start of names like obj7__45.png.
    """
    root = Path(folder)
    if not root.is_dir():
        problem = "is not a folder" if root.exists() else "does not exist"
        raise AbsentError(f"{root} {problem}; {_LAYOUT}")
    photos: dict[str, list[Path]] = defaultdict(list)
    for entry in _entries(root):
        if entry.is_dir():
            if Path(entry, PROFILE_FILE).exists():  # a model, kept beside its photos
                continue
            found = list(_images_below(Path(entry), {root.resolve()}))
            if not found:
                raise OmmatidError(
                    f"{entry.path} holds no JPEG, PNG, WebP, HEIC, BMP or TIFF photos; "
                    "add some, or remove the folder"
                )
            photos[_object_name(entry.name)] += found
        elif is_image_name(entry.name):
            flat = _FLAT_NAME.fullmatch(entry.name)
            if not flat:
                raise OmmatidError(f"cannot tell which object {entry.path} shows; {_LAYOUT}")
            photos[_object_name(flat[1])].append(root / entry.name)
    if not photos:
        raise OmmatidError(f"{root} holds no photos; {_LAYOUT}")
    return {name: photos[name] for name in sorted(photos, key=natural_order)}


def _object_name(file_name: str) -> str:
    """macOS stores accents decomposed, and old archives hold names that are not UTF-8."""
    return unicodedata.normalize("NFC", os.fsencode(file_name).decode(errors="backslashreplace"))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    visible = [entry for entry in os.scandir(folder) if not is_hidden(entry.name)]
    return sorted(visible, key=lambda entry: natural_order(entry.name))


def _images_below(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:  # a link that leads back
        return
    visited.add(folder.resolve())
    for entry in _entries(folder):
        if entry.is_dir():
            yield from _images_below(Path(entry), visited)
        elif is_image_name(entry.name):
            yield folder / entry.name


def small_jpeg(picture: np.ndarray, long_side: int) -> bytes:
    """Return a picture for the console, with hidden pixels black."""
    small = reduced(picture, long_side)
    if small.shape[2] == 4:
        small = small[..., :3] * (small[..., 3:] > 127)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
