"""A model's views as the rows of a matrix."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ommatid_host.recognition.examples import Example


def count_words(views: Sequence[np.ndarray], word_count: int) -> csr_array:
    """Return a views × words matrix of counts."""
    words = np.concatenate([np.empty(0, np.int32), *views]).astype(np.int32)
    starts = np.cumsum([0, *map(len, views)], dtype=np.int32)
    counts = csr_array((np.ones(len(words), np.float32), words, starts), (len(views), word_count))
    counts.sum_duplicates()
    return counts


class Enrolled(NamedTuple):
    counts: csr_array  # views × words, ordered by label
    labels: np.ndarray  # each view's object, from 0 and with no gaps
    sources: np.ndarray  # a photo and its disturbed copies share a number
    views: list[np.ndarray]

    @classmethod
    def of(cls, groups: Iterable[Sequence[Example]], word_count: int) -> "Enrolled":
        examples = ((label, each) for label, group in enumerate(groups) for each in group)
        rows = [
            (label, source, view)
            for source, (label, example) in enumerate(examples)
            for view in example.views
            if len(view)
        ]
        labels, sources = (np.array([row[n] for row in rows], np.int32) for n in range(2))
        views = [row[2] for row in rows]
        return cls(count_words(views, word_count), labels, sources, views)
