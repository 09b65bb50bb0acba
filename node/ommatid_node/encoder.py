"""From a cutout to a payload."""

from typing import NamedTuple

import numpy as np

from ommatid_node.profile import Profile
from ommatid_node.projection.payload import check_budget


class EncodedView(NamedTuple):
    description: np.ndarray
    words: np.ndarray  # those that the payload carries
    payload: bytes


class Encoder:
    """The camera in one slot of a station."""

    def __init__(self, profile: Profile, slot: int) -> None:
        self.vocabulary, self._projection = profile.vocabulary, profile.projection(slot)
        self._budget = profile.budget

    def encode(self, cutout: np.ndarray, budget: int | None = None) -> EncodedView:
        """Encode within `budget` bytes; None stands for the profile's."""
        return self.encode_working_image(self.vocabulary.working_image(cutout), budget)

    def encode_working_image(self, image: np.ndarray, budget: int | None = None) -> EncodedView:
        return self.encode_description(self.vocabulary.describe(image), budget)

    def encode_description(
        self, description: np.ndarray, budget: int | None = None, round: int = 0
    ) -> EncodedView:
        budget = self._budget if budget is None else check_budget(budget)
        words = self.vocabulary.words(description, self._projection.capacity(budget))
        return EncodedView(description, *self._projection.pack(words, budget, round))

    def refine(self, view: EncodedView, round: int) -> bytes:
        """Return further measurements of a view, which differ in each round from 1 to 3."""
        return self.encode_description(view.description, round=round).payload
