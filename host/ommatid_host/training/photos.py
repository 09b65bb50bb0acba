"""Finds a user's photos."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ommatid_host.names import name_key, tidy
from ommatid_host.training import videos
from ommatid_node.errors import AbsentError, OmmatidError
from ommatid_node.profile import FILE_NAME as PROFILE_FILE
from ommatid_node.sources import images

_FLAT_NAME = re.compile(r"(.+?)__.+")
_LAYOUT = "put each object's photos in a folder named after it, or name them OBJECT__VIEW.jpg"


Photo = Path | images.Still


def find_photos(folder: str | os.PathLike[str]) -> dict[str, list[Photo]]:
    """Return each object's photos, with names and photos in natural order, and log what is skipped.

    An object is a subfolder, with all that lies below it, the start of names like obj7__45.png, or
    a video such as mug.mp4. Names that look alike are one object, spelt as the first of them.
    """
    root = Path(folder)
    if not root.is_dir():
        problem = "is not a folder" if root.exists() else "does not exist"
        raise AbsentError(f"{root} {problem}; {_LAYOUT}")
    files = {entry: list(_files_of(entry, root)) for entry in images.entries(root)}
    usable = _usable([path for paths in files.values() for path in paths])
    skipped = [path for paths in files.values() for path in paths if path not in usable]
    images.report_skipped(root, skipped)
    photos: dict[str, list[Photo]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for entry, paths in files.items():
        if found := [path for path in paths if path in usable]:
            name = _object_name(entry)
            group = photos[spellings.setdefault(name_key(name), name)]
            for path in found:
                group += [path] if images.is_image_name(path.name) else videos.stills(path)
        elif entry.is_dir() and not _is_model(entry):
            raise OmmatidError(
                f"{entry} holds no {images.KINDS} photos, and no video; "
                "add some, or remove the folder"
            )
    if not photos:
        raise OmmatidError(f"{root} holds no photos; {_LAYOUT}")
    return {name: photos[name] for name in sorted(photos, key=images.natural_order)}


def _files_of(entry: Path, root: Path) -> Iterator[Path]:
    if not entry.is_dir():
        yield entry
    elif not _is_model(entry):
        yield from images.files_below(entry, {root.resolve()})


def _is_model(folder: Path) -> bool:
    return (folder / PROFILE_FILE).exists()


def _usable(paths: list[Path]) -> set[Path]:
    """Photos and videos, but not the clip that a phone saves beside a live photo."""
    photos = set(filter(images.is_image, paths))
    clips = [path for path in paths if path.suffix.lower() in videos.SUFFIXES and path.is_file()]
    stems = {path.with_suffix("") for path in photos} if clips else set()
    return photos | {path for path in clips if path.with_suffix("") not in stems}


def _object_name(entry: Path) -> str:
    if entry.is_dir():
        name = entry.name
    elif flat := _FLAT_NAME.fullmatch(entry.name):
        name = flat[1]
    elif images.is_image_name(entry.name):
        raise OmmatidError(f"cannot tell which object {entry} shows; {_LAYOUT}")
    else:
        name = entry.stem
    return tidy(os.fsencode(name).decode(errors="backslashreplace"))  # old archives are not UTF-8
