"""One view's counting measurements, as equations in the words that they leave possible."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ommatid_native.pfp import pursue_counts
from ommatid_node.projection.counting import CountingProjection, Counts

# Of iterative proportional fitting. Searched for the fewest pivots on COIL-100 views.
OVERRELAXATION = 1.8  # 1 is the plain step, and from 2 it diverges
FRICTION = 2.6  # Nesterov's momentum has 3


def stacked(first: Counts, second: Counts) -> Counts:
    """Join two measurements of the same words."""
    candidates, in_first, in_second = np.intersect1d(
        first.candidates, second.candidates, assume_unique=True, return_indices=True
    )
    rows = np.hstack([first.rows[in_first], second.rows[in_second] + np.int32(len(first.y))])
    return first._replace(y=np.concatenate([first.y, second.y]), candidates=candidates, rows=rows)


class Equations:
    """Ax = y for x ≥ 0, from the payloads that carry the most words.

    A belief, like x, has a value for each of `candidates`: the chance that it was sent.
    """

    def __init__(self, projection: CountingProjection, payloads: Sequence[bytes]):
        parts = [projection.read(payload) for payload in payloads]
        self.total = max(part.total for part in parts)
        pairs = list(zip(payloads, parts, strict=True))
        # A view that opened small: that payload has fewer words, which only hint at these.
        self.openings = [payload for payload, part in pairs if part.total < self.total]
        self._used = [(payload, part) for payload, part in pairs if part.total == self.total]
        counts = reduce(stacked, [part for _, part in self._used])
        self.projection, self.candidates, self.rows = projection, counts.candidates, counts.rows
        self.y = counts.y.astype(np.float64)
        self._entries = self.rows.astype(np.intp)

    def fit(self, belief: np.ndarray, steps: int) -> np.ndarray:
        """Scale a positive belief, row by row, towards the nearest one that satisfies Ax = y.

        The scales leave the least Σ −log(belief)·x where it is, but PFP gets there in fewer pivots.
        """
        entries, y = self._entries, self.y
        flat, blocks = entries.ravel(), entries.shape[1]
        pace, momentum = np.full(blocks, OVERRELAXATION / blocks), 1 - FRICTION / (steps + 1)
        belief, speed = belief * (self.total / belief.sum()), np.zeros(len(y))
        for _ in range(steps):
            sums = np.bincount(flat, belief.repeat(blocks), len(y))
            speed = momentum * speed + np.log(y / (sums + 1e-30))
            # Equations that have no solution would otherwise swing until they overflow.
            belief *= np.exp(np.minimum(speed, 4, out=speed).take(entries) @ pace)
        return belief

    def pursue(self, costs: np.ndarray) -> np.ndarray:
        """Return the x of least cost, or zeros if polytope faces pursuit finds none in time.

        No word is sent twice, so any that PFP puts above 1 is held at 1, and the rest solved again.
        """
        # Every x has the same sum, so a constant changes nothing. PFP needs positive costs.
        costs, y = costs + (1 - costs.min()), self.y
        for _ in range(3):
            x = pursue_counts(self.rows, y, costs, 100 + 16 * self.total)[0]
            if x.max() < 1.001:
                break
            over = x >= 1.001
            costs[over] = np.inf
            y = y - np.bincount(self._entries[over].ravel(), minlength=len(y))
        x[costs == np.inf] = 1
        return x

    def exact_words(self, x: np.ndarray) -> np.ndarray | None:
        """Return the words of x, if the camera would have sent these very bytes for them."""
        words = self.candidates[x > 0.5]
        if len(words) != self.total:
            return None
        for payload, part in self._used:
            if self.projection.write(words, len(payload), part.round) != payload:
                return None
        words.sort()
        return words
