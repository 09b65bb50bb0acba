"""The views that a model has learnt from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack


def count_words(views: Sequence[np.ndarray], word_count: int) -> csr_array:
    """Return a views × words matrix of counts."""
    words = np.concatenate([np.empty(0, np.int32), *views]).astype(np.int32)
    starts = np.cumsum([0, *map(len, views)], dtype=np.int32)
    counts = csr_array((np.ones(len(words), np.float32), words, starts), (len(views), word_count))
    counts.sum_duplicates()
    return counts


@dataclass(frozen=True)
class Enrolled:
    counts: csr_array  # views × words, ordered by label
    labels: np.ndarray  # each view's object, from 0 and with no gaps
    sources: np.ndarray  # a photo and its disturbed copies share a number

    @classmethod
    def empty(cls, word_count: int) -> "Enrolled":
        return cls(count_words([], word_count), np.empty(0, np.int32), np.empty(0, np.int32))

    def __len__(self) -> int:
        return len(self.labels)

    def words(self) -> list[np.ndarray]:
        counts = self.counts
        ends = counts.sum(axis=1).astype(int).cumsum()
        return np.split(counts.indices.repeat(counts.data.astype(int)), ends)[:-1]

    def take(self, rows: np.ndarray) -> "Enrolled":
        """Return these views, with labels renumbered to leave no gaps."""
        labels = np.unique(self.labels[rows], return_inverse=True)[1].astype(np.int32)
        return Enrolled(self.counts[rows], labels, self.sources[rows])

    def extended(self, counts: csr_array, labels: np.ndarray, sources: np.ndarray) -> "Enrolled":
        """Add views, leaving out those that their object already has."""
        counts = csr_array(vstack([self.counts, counts], format="csr"))
        labels = np.concatenate([self.labels, labels])
        sources = np.concatenate([self.sources, sources + self.sources.max(initial=-1) + 1])
        first: dict[tuple[int, bytes], int] = {}
        for row in np.argsort(labels, kind="stable").tolist():
            words = counts.indices[counts.indptr[row] : counts.indptr[row + 1]]
            first.setdefault((labels[row], words.tobytes()), row)
        return Enrolled(counts, labels, sources).take(np.array(list(first.values()), int))
