"""What the host does differently for each recipe. The node's half is in ommatid_node.extractors."""

from collections.abc import Callable
from dataclasses import dataclass

from scipy.sparse import csr_array

from ommatid_host.intersection import BRANCHES, intersection_features


@dataclass(frozen=True)
class Recipe:
    budget: int  # payload bytes, unless the user says otherwise
    branches: int
    depth: int
    selects_words: bool  # send the strongest words as a 0/1 vector, or else all with counts
    copies: int  # disturbed copies of each training photo
    turn: float  # degrees that a copy may be turned, either way
    # Maps views × words counts to the 0/1 rows whose overlap the classifier measures.
    features: Callable[[csr_array], csr_array] = lambda counts: counts


RECIPES = {
    "default": Recipe(budget=64, branches=16, depth=3, selects_words=True, copies=5, turn=18),
    "keypoints": Recipe(budget=64, branches=16, depth=3, selects_words=True, copies=5, turn=180),
    "paper": Recipe(
        budget=512,
        branches=BRANCHES,
        depth=3,
        selects_words=False,
        copies=0,
        turn=0,
        features=intersection_features,
    ),
}
