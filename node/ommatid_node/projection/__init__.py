"""Turns a view's ranked words into a payload of random measurements, y = Ax."""

import numpy as np

from ommatid_native.projection import MAX_VOCABULARY
from ommatid_node.errors import OmmatidError
from ommatid_node.projection.counting import CountingCode, words_within
from ommatid_node.projection.gaussian import GaussianCode
from ommatid_node.projection.payload import (
    MAX_BUDGET,
    MIN_BUDGET,
    ROUNDS,
    SLOTS,
    ProjectionSettings,
    payload_tag,
)

__all__ = ["MAX_BUDGET", "MIN_BUDGET", "Projector", "payload_tag", "words_within"]


def code_for(profile: ProjectionSettings, slot: int) -> CountingCode | GaussianCode:
    """Return what writes and reads the payloads of the camera in `slot`."""
    if slot not in SLOTS:
        raise OmmatidError(f"a camera's slot is {SLOTS[0]} to {SLOTS[-1]}, not {slot}")
    if profile.word_count > MAX_VOCABULARY:
        raise OmmatidError(f"a profile has up to {MAX_VOCABULARY} words, not {profile.word_count}")
    return (GaussianCode if profile.recipe == "paper" else CountingCode)(profile, slot)


class Projector:
    """One camera's projection. Each slot in a station has its own matrices."""

    def __init__(self, profile: ProjectionSettings, slot: int):
        self._budget = profile.budget
        self._code = code_for(profile, slot)

    def pack(
        self, ranked_words: np.ndarray, budget: int | None = None, round: int = 0
    ) -> tuple[np.ndarray, bytes]:
        """Return the strongest words that fit `budget` bytes, and their payload.

        `ranked_words` is int32, strongest first. `budget` is the profile's unless given. Round 0
        opens a view, and rounds 1 to 3 measure it again with fresh matrices.
        """
        if budget is None:
            budget = self._budget
        if not MIN_BUDGET <= budget <= MAX_BUDGET:
            raise OmmatidError(f"a budget is {MIN_BUDGET} to {MAX_BUDGET} bytes, not {budget}")
        if round not in ROUNDS:
            raise OmmatidError(f"a round is {ROUNDS[0]} to {ROUNDS[-1]}, not {round}")
        return self._code.pack(ranked_words, budget, round)
