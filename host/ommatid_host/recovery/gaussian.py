"""The paper's decoder: ℓ1 recovery of histograms, over all of a sighting's views together."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

from ommatid_host.recovery.views import Words
from ommatid_host.solvers import PFP, SIM, SolverError
from ommatid_node.projection.gaussian import GaussianProjection
from ommatid_node.projection.payload import SLOTS
from ommatid_node.words.vocabulary import Vocabulary

# A camera's projection, and the round and the number of rows of each of a view's payloads.
Layout = tuple[GaussianProjection, tuple[tuple[int, int], ...]]
MAX_ROWS = 1024  # more say nothing new of the paper's 1,000 words
SLACK = 1.2  # the noise bound, over the expected length of the rounding errors


def _columns(layout: Layout) -> np.ndarray:
    projection, parts = layout
    return np.hstack([projection.columns(*part) for part in parts])[:, :MAX_ROWS]


class _Equations:
    def __init__(self, projection: GaussianProjection, payloads: Sequence[bytes]):
        self._payloads = sorted(payloads, key=len, reverse=True)
        self._projection, self._parts = (
            projection,
            [projection.read(payload) for payload in self._payloads],
        )
        self.layout: Layout = projection, tuple((part.round, len(part.y)) for part in self._parts)
        self.y = np.concatenate([part.y for part in self._parts])[:MAX_ROWS]
        self.noise = len(self.y) * max(part.step for part in self._parts) ** 2 / 12  # its energy

    def settle(self, x: np.ndarray) -> Words:
        """Round x to counts. ℓ1 shrinks them, so least squares on its support comes first."""
        guess = self._words(x)
        for _ in range(2):
            support = np.flatnonzero(x > 0.25)
            if 0 < len(support) < len(self.y):
                columns = _columns(self.layout)[support].astype(np.float64)
                gram = columns @ columns.T + np.eye(len(support))
                x = np.zeros(len(x))
                x[support] = linalg.cho_solve(linalg.cho_factor(gram), columns @ self.y)
            words = self._words(x)
            pairs = zip(self._payloads, self._parts, strict=True)
            if all(
                self._projection.write(words, len(sent), part.round) == sent for sent, part in pairs
            ):
                return words, True
        return guess, False

    def _words(self, x: np.ndarray) -> np.ndarray:
        """Return the view's known number of words, shared out as x has them."""
        total, x = self._parts[0].total, x.clip(0)
        if not x.any():
            return np.empty(0, np.int32)
        shares = x * (total / x.sum())
        counts = shares.astype(np.intp)
        counts[np.argsort(counts - shares)[: total - counts.sum()]] += 1
        return np.arange(len(x), dtype=np.int32).repeat(counts)


class GaussianDecoder:
    def __init__(self, enrolled: csr_array, labels: np.ndarray, vocabulary: Vocabulary):
        self._word_count = enrolled.shape[1]
        self._alone = lru_cache(maxsize=16)(lambda layout: PFP(_columns(layout).T))
        self._jointly = lru_cache(maxsize=4)(lambda *all: SIM([_columns(one).T for one in all]))

    def recover(self, views: Sequence[tuple[GaussianProjection, Sequence[bytes]]]) -> list[Words]:
        """Try each view alone, which is cheaper, and then all by the sparse innovation model."""
        measured = [_Equations(*view) for view in views]
        results = [view.settle(self._solve([view])[0]) for view in measured]
        if all(exact for _, exact in results) or not 1 < len(views) <= len(SLOTS):
            return results
        joint = zip(results, measured, self._solve(measured), strict=True)
        return [alone if alone[1] or not x.any() else view.settle(x) for alone, view, x in joint]

    def _solve(self, views: Sequence[_Equations]) -> np.ndarray:
        """Return views × words, all zero if the measurements allow no histogram."""
        epsilon = SLACK * sum(view.noise for view in views) ** 0.5
        try:
            if len(views) == 1:
                return self._alone(views[0].layout).solve(views[0].y, epsilon=epsilon)[None]
            solver = self._jointly(*(view.layout for view in views))
            return solver.solve([view.y for view in views], epsilon=epsilon)
        except SolverError:
            return np.zeros((len(views), self._word_count))
