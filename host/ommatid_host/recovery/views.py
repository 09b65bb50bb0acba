"""What recovery takes and gives."""

from typing import NamedTuple

import numpy as np


class Received(NamedTuple):
    """One camera's view as it arrived: the opening payload, then any refinements."""

    slot: int
    payloads: tuple[bytes, ...]


class Recovered(NamedTuple):
    """Sorted words. Unless `exact`, they are a best guess."""

    words: np.ndarray
    exact: bool
