"""The paper's payloads: Gaussian measurements of a histogram, at one byte each."""

import struct
from binascii import crc_hqx
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ommatid_native.projection import GAUSSIAN_MAX_WORDS, gaussian_project
from ommatid_node.errors import PayloadError
from ommatid_node.projection.payload import ROUNDS, Projection, ProjectionSettings, random_bytes

HEAD = struct.Struct(">HBHHH")  # tag, round, words, step, check
SPREAD = 32  # the standard deviation of the matrix's entries
_QUANTILES = np.array([round(NormalDist(0, SPREAD).inv_cdf((i + 0.5) / 256)) for i in range(256)])


class Sums(NamedTuple):
    """What a payload says: each y is within step / 2 of a row of Ax, and x adds up to `total`."""

    total: int
    round: int
    y: np.ndarray
    step: int


class GaussianProjection(Projection):
    """A word is repeated once for each count."""

    def __init__(self, profile: ProjectionSettings, slot: int):
        super().__init__(profile, slot)
        self.columns = lru_cache(maxsize=8)(self._make_columns)

    def _make_columns(self, round: int, rows: int) -> np.ndarray:
        """Return A transposed: words × rows."""
        draws = random_bytes(self._word_count * rows, "gaussian", self._seed, self._slot, round)
        return _QUANTILES.astype(np.int8).take(draws).reshape(self._word_count, rows)

    def capacity(self, budget: int) -> int:
        return GAUSSIAN_MAX_WORDS

    def write(self, words: np.ndarray, size: int, round: int = 0) -> bytes:
        y, step = gaussian_project(self.columns(round, size - HEAD.size), words)
        check = crc_hqx(np.sort(words).astype(">u2").tobytes(), self._slot)
        return HEAD.pack(self._tag, round, len(words), step, check) + y.tobytes()

    def check(self, payload: bytes) -> None:
        if len(payload) <= HEAD.size:
            raise PayloadError(f"the payload is cut short, at {len(payload)} bytes")
        _, round, total, step, _ = HEAD.unpack_from(payload)
        if round not in ROUNDS or total > GAUSSIAN_MAX_WORDS or not 0 < step <= total + 1:
            raise PayloadError("the payload is damaged: its header is impossible")

    def read(self, payload: bytes) -> Sums:
        self.check(payload)
        _, round, total, step, _ = HEAD.unpack_from(payload)
        return Sums(
            total, round, np.frombuffer(payload, np.int8, offset=HEAD.size) * float(step), step
        )
