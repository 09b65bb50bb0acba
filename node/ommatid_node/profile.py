"""A profile: all that a camera needs to turn pictures into payloads."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from ommatid_native.tree import Tree
from ommatid_node.errors import OmmatidError
from ommatid_node.extractors import EXTRACTORS
from ommatid_node.storage import seal, unseal

FILE_NAME = "profile.omp"
FORMAT = 1
MAX_FILE_BYTES = 16 << 20


@dataclass(frozen=True, eq=False)
class Profile:
    recipe: str
    budget: int  # payload bytes a view
    seed: int  # of the projection matrices
    tree: Tree
    weights: np.ndarray | None  # uint16, one a word; None sends every word with its count
    # A loaded profile keeps its bytes: another zlib could pack the same arrays differently.
    _stored: bytes | None = field(default=None, init=False, repr=False)

    @property
    def word_count(self) -> int:
        return self.tree.leaf_count

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.to_bytes()).digest()

    @cached_property
    def tag(self) -> int:
        """Tells this profile's payloads from another's."""
        return int.from_bytes(self.digest[:2], "big")

    def to_bytes(self) -> bytes:
        if self._stored is None:
            fields = {
                "recipe": self.recipe,
                "budget": self.budget,
                "seed": self.seed,
                "branches": self.tree.branches,
                "depth": self.tree.depth,
            }
            nodes = self.tree.nodes
            arrays = {"splits": nodes[:, :-1].astype(np.int8), "biases": nodes[:, -1:]}
            if self.weights is not None:
                arrays["weights"] = self.weights
            stored = seal("profile", FORMAT, fields, arrays, compress=True)  # It travels by radio.
            object.__setattr__(self, "_stored", stored)
        assert self._stored is not None
        return self._stored

    @classmethod
    def from_bytes(cls, data: bytes, origin: object = "the profile") -> "Profile":
        fields, arrays = unseal(data, "profile", FORMAT, origin)
        try:
            nodes = np.concatenate([arrays["splits"], arrays["biases"]], axis=1)
            tree = Tree(nodes, fields["branches"], fields["depth"])
            weights = arrays.get("weights")
            profile = cls(fields["recipe"], fields["budget"], fields["seed"], tree, weights)
        except (KeyError, TypeError, ValueError) as error:
            raise OmmatidError(f"{origin} is not a valid profile: {error}") from error
        if profile.recipe not in EXTRACTORS:
            raise OmmatidError(f"{origin} uses the recipe {profile.recipe!r}; upgrade Ommatid")
        object.__setattr__(profile, "_stored", data)
        return profile


def load_profile(path: Path | str) -> Profile:
    """Read a profile file, or the one in a model folder."""
    path = Path(path)
    if path.is_dir():
        if not (path / FILE_NAME).exists():
            raise OmmatidError(f"{path} is not a model: it holds no {FILE_NAME}")
        path /= FILE_NAME
    with path.open("rb") as file:
        return Profile.from_bytes(file.read(MAX_FILE_BYTES), path)
