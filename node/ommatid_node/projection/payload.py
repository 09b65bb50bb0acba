"""What all projections share: their interface, limits, tag and source of matrices."""

import hashlib
from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from ommatid_native.projection import MAX_VOCABULARY
from ommatid_node.errors import OmmatidError, PayloadError

MIN_BUDGET = 16
MAX_BUDGET = 1024
SLOTS = range(1, 17)  # of a station
ROUNDS = range(4)  # 0 opens a view, and the others measure it again with fresh matrices
TAG_SIZE = 2


class ProjectionSettings(Protocol):
    """The part of a profile that a projection reads."""

    @property
    def budget(self) -> int: ...
    @property
    def seed(self) -> int: ...
    @property
    def word_count(self) -> int: ...
    @property
    def tag(self) -> int: ...


class Projection(ABC):
    """Writes and checks one camera's payloads. Each slot in a station has its own matrices."""

    def __init__(self, profile: ProjectionSettings, slot: int) -> None:
        if slot not in SLOTS:
            raise PayloadError(f"a camera's slot is {SLOTS[0]} to {SLOTS[-1]}, not {slot}")
        if (count := profile.word_count) > MAX_VOCABULARY:
            raise OmmatidError(f"a profile has up to {MAX_VOCABULARY} words, not {count}")
        self._word_count, self._seed, self._slot = count, profile.seed, slot
        self._tag, self._budget = profile.tag, profile.budget

    def pack(
        self, ranked: np.ndarray, budget: int | None = None, round: int = 0
    ) -> tuple[np.ndarray, bytes]:
        """Return the first of the int32 `ranked` words that fit `budget`, and their payload."""
        budget = check_budget(self._budget if budget is None else budget)
        if round not in ROUNDS:
            raise OmmatidError(f"a round is {ROUNDS[0]} to {ROUNDS[-1]}, not {round}")
        words = ranked[: self.capacity(budget)]
        return words, self.write(words, self.size(len(words), budget), round)

    @abstractmethod
    def capacity(self, budget: int) -> int:
        """Return how many words a payload of `budget` bytes carries."""

    def size(self, count: int, budget: int) -> int:
        """Return how many of `budget` bytes are spent on `count` words."""
        return budget

    @abstractmethod
    def write(self, words: np.ndarray, size: int, round: int = 0) -> bytes:
        """Return `size` bytes of measurements of all `words`, whether or not that is enough."""

    @abstractmethod
    def check(self, payload: bytes) -> object:
        """Raise PayloadError if a payload with the right tag cannot be read."""


def check_budget(budget: int) -> int:
    if type(budget) is not int or not MIN_BUDGET <= budget <= MAX_BUDGET:
        raise OmmatidError(f"a budget is {MIN_BUDGET} to {MAX_BUDGET} bytes, not {budget!r}")
    return budget


def payload_tag(payload: bytes) -> int:
    """Return the tag of the profile that a payload was made under."""
    if not TAG_SIZE < len(payload) <= MAX_BUDGET:
        raise PayloadError(
            f"a payload has {TAG_SIZE + 1} to {MAX_BUDGET} bytes, not {len(payload)}"
        )
    return payload[0] << 8 | payload[1]


def random_bytes(count: int, *key: object) -> np.ndarray:
    """Return `count` bytes fixed by `key`. SHAKE is a standard, so no upgrade can change them."""
    return np.frombuffer(
        hashlib.shake_128(" ".join(map(str, key)).encode()).digest(count), np.uint8
    )


def random_integers(count: int, *key: object) -> np.ndarray:
    """Return `count` integers below 2³², fixed by `key`."""
    return random_bytes(4 * count, *key).view("<u4").astype(np.int64)
