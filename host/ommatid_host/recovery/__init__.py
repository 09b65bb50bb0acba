"""Recovers each view's words from its payloads."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls
from scipy.sparse import csr_matrix

from ommatid_host.recovery.views import Received, Recovered
from ommatid_node.errors import PayloadError
from ommatid_node.projection.counting import CountingCode
from ommatid_node.projection.payload import SLOTS, ProjectionSettings, payload_tag

__all__ = ["Received", "Recovered", "Recovery"]


class Recovery:
    def __init__(self, profile: ProjectionSettings, enrolled: csr_matrix, labels: np.ndarray):
        self._tag = profile.tag
        self._codes = {slot: CountingCode(profile, slot) for slot in SLOTS}

    def check(self, payload: bytes) -> None:
        if payload_tag(payload) != self._tag:
            raise PayloadError("the payload was made under another profile")
        self._codes[1].read(payload)

    def recover(self, views: Sequence[Received]) -> list[Recovered]:
        return [self._recover(view) for view in views]

    def _recover(self, view: Received) -> Recovered:
        self.check(view.payloads[-1])
        code = self._codes[view.slot]
        counts = code.read(view.payloads[-1])
        size = counts.matrix.rows
        blocks = np.arange(-(-len(counts.y) // size))[:, None]
        rows = (code.positions + counts.matrix.shifts[blocks, code.positions // size]) % size
        rows = np.minimum(rows + blocks * size, len(counts.y))
        y = np.append(counts.y, len(blocks) * counts.word_total - counts.y.sum())
        live = np.flatnonzero(y[rows].all(axis=0)).astype(np.int32)
        matrix = np.zeros((len(y), len(live)))
        matrix[rows[:, live], np.arange(len(live))] = 1
        x = nnls(matrix[y > 0], y[y > 0], maxiter=10_000)[0] if len(live) else np.zeros(0)
        chosen = np.sort(np.argsort(-x)[: counts.word_total])
        fits = np.array_equal(matrix[:, chosen].sum(axis=1), y)
        return Recovered(live[chosen], fits and code.check(live[chosen]) == counts.check)
