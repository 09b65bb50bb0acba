"""An example: a photo or a taught sighting that belongs to an object."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

# From `train`'s folder; from `enroll` or an upload; a sighting; or a row of a model of format 1.
Kind = Literal["trained", "enrolled", "taught", "migrated"]
WORD = np.dtype("<u2")


class Example(NamedTuple):
    id: str  # a hash of what it shows, so that the same photo or sighting is never held twice
    name: str  # of its object
    kind: Kind
    words: bytes  # of its views, by `pack_views`. A photo's first view is itself, then its copies
    pictures: int = 0  # how many cutouts the model keeps of it
    source: str = ""  # a photo's file name, or a sighting's station
    folder: str = ""  # the name that a photo came under, which a rename leaves as it was
    sighting: int | None = None  # the id in its history
    time: float | None = None  # of that sighting
    removed: int = 0  # 0, or the number of the removal, which later ones exceed

    @property
    def view_count(self) -> int:
        return int.from_bytes(self.words[:2], "little")

    @property
    def views(self) -> list[np.ndarray]:
        numbers = np.frombuffer(self.words, WORD)
        ends = numbers[1 : 1 + self.view_count].tolist()
        words = numbers[1 + len(ends) :].astype(np.int32)
        return [words[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def as_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return {
            "id": self.id,
            "object": self.name,
            "kind": self.kind,
            "source": self.source,
            "sighting": self.sighting,
            "views": self.view_count,
            "pictures": self.pictures,
            "removed": bool(self.removed),
        }

    @property
    def is_photo(self) -> bool:
        return self.kind in ("trained", "enrolled")

    @property
    def can_be_relearnt(self) -> bool:
        """A migrated example's picture, if it has one, is only a portrait of its object."""
        return bool(self.pictures) and self.kind != "migrated"


def pack_views(views: Sequence[np.ndarray]) -> bytes:
    """The number of views, where each ends, and then their sorted words, in 16 bits each."""
    ends = np.cumsum([len(view) for view in views])
    return np.concatenate([[len(views)], ends, *map(np.sort, views)]).astype(WORD).tobytes()


def example_id(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def migrated_id(words: np.ndarray) -> str:
    """Format 1 kept no photos, so the words of a photo's first view must stand for it."""
    return example_id([pack_views([words])])
