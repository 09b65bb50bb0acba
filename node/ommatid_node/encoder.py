"""From a cutout to a payload."""

from typing import NamedTuple

import numpy as np

from ommatid_node.extractors import extractor_for
from ommatid_node.profile import Profile
from ommatid_node.projection import Projector
from ommatid_node.vocabulary import count_votes, rank_words


class View(NamedTuple):
    ranked: np.ndarray  # every word seen, strongest first
    words: np.ndarray  # those that the payload carries
    payload: bytes


class Encoder:
    """The camera in one slot of a station."""

    def __init__(self, profile: Profile, slot: int) -> None:
        self.profile = profile
        self.extractor = extractor_for(profile.recipe)
        self._projector = Projector(profile, slot)

    def encode(self, cutout: np.ndarray, budget: int | None = None) -> View:
        """Encode within `budget` bytes; None stands for the profile's."""
        return self.encode_working_image(self.extractor.working_image(cutout), budget)

    def encode_working_image(self, image: np.ndarray, budget: int | None = None) -> View:
        words, votes = count_votes(self.profile.tree, self.extractor.describe(image))
        ranked = rank_words(words, votes, self.profile.weights)
        return View(ranked, *self._projector.pack(ranked, budget))

    def refine(self, view: View, round: int) -> bytes:
        """Return further measurements of a view, which differ in each round from 1 to 3."""
        return self._projector.pack(view.ranked, round=round)[1]
