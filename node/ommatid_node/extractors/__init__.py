"""Extractors turn a cutout into patch descriptors. Each recipe has a module here."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

if TYPE_CHECKING:  # `--help` lists the recipes, and should not wait for NumPy.
    import numpy as np

EXTRACTORS = {"default": "dense", "keypoints": "keypoints", "paper": "sift"}


class Patches(NamedTuple):
    descriptors: np.ndarray  # uint8, patches × DIMENSIONS
    votes: np.ndarray  # uint8: how much each patch counts; 0 for not at all


class Extractor(Protocol):
    DIMENSIONS: int

    def working_image(self, cutout: np.ndarray) -> np.ndarray:
        """Bring a BGR or BGRA cutout to the size that `describe` works on."""

    def describe(self, image: np.ndarray) -> Patches:
        """Describe a working image."""


def extractor_for(recipe: str) -> Extractor:
    return cast(Extractor, import_module(f"{__name__}.{EXTRACTORS[recipe]}"))
