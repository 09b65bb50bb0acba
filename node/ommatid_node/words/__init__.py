"""From a cutout to words. A recipe is a subclass of `Vocabulary`, and a line in this table."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ommatid_node.errors import OmmatidError

if TYPE_CHECKING:  # `--help` lists the recipes, and should not wait for NumPy.
    from ommatid_node.words.vocabulary import Vocabulary

RECIPES = {
    "default": "dense:DensePooled",
    "neural": "neural:NeuralVocabulary",
    "tree": "dense:DenseTree",
    "keypoints": "keypoints:KeypointPooled",
    "paper": "paper:PaperTree",
}
# Stored profiles may name these too, but they are not offered for new ones.
STORED_RECIPES = {**RECIPES, "keypoint-tree": "keypoints:KeypointTree"}


def recipe_named(name: str) -> type[Vocabulary]:
    if name not in STORED_RECIPES:
        raise OmmatidError(f"there is no recipe {name!r}; choose from {', '.join(RECIPES)}")
    return resolve_name(f"{__name__}.{STORED_RECIPES[name]}")
