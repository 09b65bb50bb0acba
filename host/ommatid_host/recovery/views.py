"""A view on the host, from its arrival to the history."""

from typing import NamedTuple

import numpy as np

Words = tuple[np.ndarray, bool]  # what a decoder finds: a view's `words` and `exact`


class View(NamedTuple):
    slot: int
    payloads: tuple[bytes, ...]  # the opening payload, then any refinements
    words: np.ndarray = np.empty(0, np.int32)  # sorted, once recovered; a guess unless `exact`
    exact: bool = False
    camera: str = ""
    rssi: int | None = None  # dBm, if the link reports it
    picture: bytes | None = None  # a JPEG; only the demo has any, and they are never stored

    @property
    def size(self) -> int:
        return sum(map(len, self.payloads))
