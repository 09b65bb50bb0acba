"""What the payloads of all recipes share: their limits, their tag and their source of matrices."""

import hashlib
from typing import Protocol

import numpy as np

from ommatid_node.errors import PayloadError

MIN_BUDGET = 16
MAX_BUDGET = 1024
SLOTS = range(1, 17)
ROUNDS = range(4)
TAG_SIZE = 2


class ProjectionSettings(Protocol):
    """The part of a profile that projection and recovery read."""

    @property
    def recipe(self) -> str: ...
    @property
    def budget(self) -> int: ...
    @property
    def seed(self) -> int: ...
    @property
    def word_count(self) -> int: ...
    @property
    def tag(self) -> int: ...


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
