"""A profile: all that a camera needs to turn pictures into payloads."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ommatid_node.errors import AbsentError, DamagedError, NewerFormatError
from ommatid_node.projection.payload import MAX_BUDGET, MIN_BUDGET, Projection
from ommatid_node.storage import from_file_bytes, to_file_bytes
from ommatid_node.words import STORED_RECIPES, recipe_named
from ommatid_node.words.vocabulary import Vocabulary

FILE_NAME = "profile.omp"
FORMAT = 2
_FORMAT_1_RECIPES = {"default": "tree", "keypoints": "keypoint-tree"}  # by their names today
MAX_SEED = (1 << 32) - 1
MAX_FILE_BYTES = 16 << 20


@dataclass(frozen=True, eq=False)
class Profile:
    recipe: str
    budget: int  # payload bytes a view
    seed: int  # of the projection matrices
    vocabulary: Vocabulary
    # A loaded profile keeps its bytes: another zlib could pack the same arrays differently.
    _stored: bytes | None = field(default=None, init=False, repr=False)

    @property
    def word_count(self) -> int:
        return self.vocabulary.word_count

    def projection(self, slot: int) -> Projection:
        return self.vocabulary.projection(self, slot)

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.to_bytes()).digest()

    @cached_property
    def tag(self) -> int:
        """Tells this profile's payloads from another's."""
        return int.from_bytes(self.digest[:2], "big")

    def to_bytes(self) -> bytes:
        if self._stored is None:
            own, arrays = self.vocabulary.stored()
            fields = {"recipe": self.recipe, "budget": self.budget, "seed": self.seed, **own}
            # It is compressed for the radio.
            stored = to_file_bytes("profile", FORMAT, fields, arrays, compress=True)
            object.__setattr__(self, "_stored", stored)
        assert self._stored is not None
        return self._stored

    @classmethod
    def from_bytes(cls, data: bytes, origin: object = "the profile") -> "Profile":
        """Refuse anything that an encoder could not work with."""
        fields, arrays = from_file_bytes(data, "profile", FORMAT, origin)
        try:
            recipe = fields["recipe"]
            if fields["format"] == 1:
                recipe = _FORMAT_1_RECIPES.get(recipe, recipe)
            if recipe not in STORED_RECIPES:
                raise NewerFormatError(f"{origin} uses the recipe {recipe!r}; upgrade Ommatid")
            vocabulary = recipe_named(recipe).from_stored(fields, arrays)
            budget = _integer(fields, "budget", MIN_BUDGET, MAX_BUDGET)
            profile = cls(recipe, budget, _integer(fields, "seed", 0, MAX_SEED), vocabulary)
        except KeyError as error:
            raise DamagedError(f"{origin} is not a valid profile: it lacks {error}") from error
        except (TypeError, ValueError) as error:
            raise DamagedError(f"{origin} is not a valid profile: {error}") from error
        object.__setattr__(profile, "_stored", data)
        return profile


def _integer(fields: dict[str, Any], name: str, lowest: int, highest: int) -> int:
    if type(value := fields[name]) is not int or not lowest <= value <= highest:
        raise ValueError(f"its {name} should be from {lowest} to {highest}, not {value!r:.40}")
    return value


def load_profile(path: Path | str) -> Profile:
    """Read a profile file, or the one in a model folder."""
    path = Path(path)
    if path.is_dir():
        if not (path / FILE_NAME).exists():
            raise AbsentError(f"{path} is not a model: it holds no {FILE_NAME}")
        path /= FILE_NAME
    with path.open("rb") as file:
        return Profile.from_bytes(file.read(MAX_FILE_BYTES), path)
