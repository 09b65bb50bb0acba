"""From a cutout to a payload."""

from typing import NamedTuple

import numpy as np

from ommatid_node.profile import Profile


class EncodedView(NamedTuple):
    ranked: np.ndarray  # every word seen, strongest first
    words: np.ndarray  # those that the payload carries
    payload: bytes


class Encoder:
    """The camera in one slot of a station."""

    def __init__(self, profile: Profile, slot: int) -> None:
        self.vocabulary, self._projection = profile.vocabulary, profile.projection(slot)

    def encode(self, cutout: np.ndarray, budget: int | None = None) -> EncodedView:
        """Encode within `budget` bytes; None stands for the profile's."""
        return self.encode_working_image(self.vocabulary.working_image(cutout), budget)

    def encode_working_image(self, image: np.ndarray, budget: int | None = None) -> EncodedView:
        ranked = self.vocabulary.words(image)
        return EncodedView(ranked, *self._projection.pack(ranked, budget))

    def refine(self, view: EncodedView, round: int) -> bytes:
        """Return further measurements of a view, which differ in each round from 1 to 3."""
        return self._projection.pack(view.ranked, round=round)[1]
