"""Reads photos, and decides which are new to a model and which object each belongs to."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ommatid_host.names import name_key
from ommatid_host.progress import each
from ommatid_host.recognition.cutouts import pack_cutout
from ommatid_host.recognition.examples import Example, Kind, example_id, migrated_id
from ommatid_host.recognition.model import Model, object_name
from ommatid_node.encoder import Encoder
from ommatid_node.errors import OmmatidError
from ommatid_node.sources.images import ImageLike, Still, load_image
from ommatid_node.watching.foreground import cut_out

log = logging.getLogger(__name__)

Photos = Mapping[str, Sequence[ImageLike]]  # by the name of their folder


class ReadPhoto(NamedTuple):
    id: str
    source: str
    cutout: bytes
    migrated_id: str | None  # the id that it would have, had it come from a model of format 1


Folders = dict[str, list[ReadPhoto]]


def read_photos(photos: Photos, model: Model | None) -> Folders:
    """Names that look alike become one, and a photo that comes twice counts once."""
    spellings: dict[str, str] = {}
    names = [spellings.setdefault(name_key(name), object_name(name)) for name in photos]
    held = model.contents.examples.values() if model else ()
    encoder = (
        Encoder(model.profile, 1) if model and any(e.kind == "migrated" for e in held) else None
    )

    def read(image: ImageLike) -> ReadPhoto:
        picture = load_image(image)
        id, cutout = example_id([repr(picture.shape).encode(), picture.tobytes()]), cut_out(picture)
        earlier = migrated_id(encoder.encode(cutout).words) if encoder else None
        return ReadPhoto(id, _file_name(image), pack_cutout(cutout), earlier)

    done = iter(
        each(read, [image for group in photos.values() for image in group], "Reading photos")
    )
    folders: Folders = {name: [] for name in names}
    seen: dict[str, tuple[str, ReadPhoto]] = {}
    for name, group in zip(names, photos.values(), strict=True):
        for photo in islice(done, len(group)):
            other, first = seen.setdefault(photo.id, (name, photo))
            if other != name:
                raise OmmatidError(
                    f"one photo is under two names, as {_told(first, other)} and "
                    f"{_told(photo, name)}; keep it under one"
                )
            if first is photo:
                folders[name].append(photo)
    return folders


def enrolled(model: Model, folders: Folders) -> list[Example]:
    """Return the examples that enrolling adds or brings back. New ones have no words yet."""
    examples = []
    for folder, photos in folders.items():
        name = _owner(model, folder, photos)
        for photo in photos:
            known = _known(model, photo)
            if known is None:
                examples.append(_example(photo, name, folder, "enrolled"))
            elif known.removed:
                examples.append(known._replace(name=name, folder=folder, removed=0))
            elif known.name != name and not _came_as(known, folder):
                raise _conflict(photo, folder, known)
    return examples


def trained(model: Model | None, folders: Folders) -> list[Example]:
    """Return all the examples that a model has after training on these folders.

    The folders decide which trained photos there are. Everything else that people did stands:
    what they enrolled, taught, renamed, moved and removed.
    """
    examples = dict(model.contents.examples) if model else {}
    present, went_to = set(), defaultdict(set)
    for folder, photos in folders.items():
        name = _owner(model, folder, photos) if model else folder
        for photo in photos:
            known = _known(model, photo) if model else None
            example = _example(photo, name, folder, "trained")
            if known is None:
                pass
            elif known.kind == "migrated":
                example = example._replace(removed=known.removed)
                examples.pop(known.id, None)  # two photos may have had the same words
            elif known.kind == "trained" and _came_as(known, folder):
                example = known._replace(source=photo.source)
            elif known.kind == "trained":
                went_to[known.name].add(name)
            elif not known.removed:
                if known.name != name and not _came_as(known, folder):
                    raise _conflict(photo, folder, known)
                example = known
            examples[example.id] = example
            present.add(example.id)
    if left_out := sum(bool(examples[id].removed) for id in present):
        log.warning(
            "left out %d photos that were removed from the model; `ommatid objects restore` or "
            "`ommatid examples restore` brings them back",
            left_out,
        )
    supplied = {examples[id].name for id in present}
    # A renamed folder takes along what else its object had, or that would be left as a rival.
    renamed = {
        old: min(new) for old, new in went_to.items() if len(new) == 1 and old not in supplied
    }
    return [
        each._replace(name=renamed.get(each.name, each.name))
        for each in examples.values()
        if each.kind != "trained" or each.id in present
    ]


def _owner(model: Model, folder: str, photos: Sequence[ReadPhoto]) -> str:
    """A folder's photos belong where its earlier ones now are, after any rename or merge."""
    known = filter(None, (_known(model, photo) for photo in photos))
    owners = Counter(each.name for each in known if not each.removed and _came_as(each, folder))
    name = model.spelling(folder)
    return name if not owners or name in owners else owners.most_common(1)[0][0]


def _known(model: Model, photo: ReadPhoto) -> Example | None:
    held = model.contents.examples
    return held.get(photo.id) or held.get(photo.migrated_id or "")


def _came_as(example: Example, folder: str) -> bool:
    return example.kind == "migrated" or name_key(example.folder) == name_key(folder)


def _example(photo: ReadPhoto, name: str, folder: str, kind: Kind) -> Example:
    return Example(photo.id, name, kind, b"", 1, photo.source, folder)


def _conflict(photo: ReadPhoto, folder: str, known: Example) -> OmmatidError:
    return OmmatidError(
        f"{_told(photo, folder)} is already example {known.id} of {known.name!r}; move or remove "
        "that example, or leave the photo out"
    )


def _told(photo: ReadPhoto, folder: str) -> str:
    return f"{photo.source or 'an image'} of {folder!r}"


def _file_name(image: ImageLike) -> str:
    named = isinstance(image, str | os.PathLike | Still)
    path = str(image) if named else getattr(image, "filename", "") or ""
    return os.fsencode(Path(path).name).decode(errors="replace")
