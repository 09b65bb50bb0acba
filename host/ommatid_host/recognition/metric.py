"""The host's own measure of likeness, refitted as objects come and go.

It whitens vectors by how views of one object differ, so that those differences count for less than
the ones between objects. This is what lets enrolled and taught objects do nearly as well as trained
ones, under a map that never saw them.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ommatid_host.recognition.examples import Example
from ommatid_node.words.vocabulary import VectorVocabulary

# Chosen on splits of training photos, where accuracy changes little around them.
SHRINKAGE = 1.0  # of the mean variance, added to every direction's
FEW_VIEWS = 100  # with this many, the shrinkage is one more
FEW_OBJECTS = 10  # with this many, half of their mean is taken out of every vector
_CHUNK = 100  # objects at a time, which bounds memory

DAY, NIGHT = range(2)  # at night, cameras show grey pictures

Group = Sequence[Example]  # of one object


class Rows(NamedTuple):
    """An object's views, in an order that does not depend on how it came by them."""

    vectors: np.ndarray
    examples: np.ndarray  # the number of each view's example
    word_count: float  # of a typical view
    lights: np.ndarray  # views × 2: whether it serves by DAY, and by NIGHT


def rows_of(vocabulary: VectorVocabulary, groups: Sequence[Group]) -> Iterator[Rows]:
    for first in range(0, len(groups), _CHUNK):
        chunk = [list(_views(vocabulary, group)) for group in groups[first : first + _CHUNK]]
        words, examples, by_day = zip(*chain(*chunk), strict=True)
        columns = vocabulary.vectors(words), *map(np.array, (examples, [*map(len, words)], by_day))
        ends = np.cumsum([len(views) for views in chunk[:-1]], dtype=int)
        parts = (np.split(column, ends) for column in (*columns, vocabulary.are_grey(words)))
        for vectors, numbers, counts, day, grey in zip(*parts, strict=True):
            # With no grey view, as when it was taught by day, an object's others must do.
            yield Rows(vectors, numbers, counts.mean(), np.stack([day, grey | ~grey.any()], axis=1))


def _views(vocabulary: VectorVocabulary, group: Group) -> Iterator[tuple[np.ndarray, int, bool]]:
    """Yield each view's words, its example's number, and whether it is no grey copy."""
    for number, example in enumerate(sorted(group)):
        views = example.views
        coloured = len(views) - vocabulary.grey_copies * example.is_photo
        yield from (
            (words, number, place < coloured) for place, words in enumerate(views) if len(words)
        )


class _Summary(NamedTuple):
    group: Group
    means: np.ndarray  # by light
    view_count: int


class Metric:
    def __init__(
        self, vocabulary: VectorVocabulary, groups: Sequence[Group], earlier: "Metric | None" = None
    ) -> None:
        """Only the objects that differ from `earlier`'s are read."""
        size = vocabulary.dimensions
        self.members = keys = [tuple([example.id for example in group]) for group in groups]
        known = earlier._summaries if earlier else {}
        self._summaries: dict[tuple[str, ...], _Summary] = {k: known[k] for k in keys if k in known}
        self._scatter: np.ndarray = earlier._scatter.copy() if earlier else np.zeros((size, size))
        self._freedom: int = earlier._freedom if earlier else 0
        gone = [summary.group for key, summary in known.items() if key not in self._summaries]
        for rows in rows_of(vocabulary, gone):
            self._count(rows, -1)
        new = {key: group for key, group in zip(keys, groups, strict=True) if key not in known}
        for key, rows in zip(new, rows_of(vocabulary, list(new.values())), strict=True):
            self._summaries[key] = _Summary(new[key], self._count(rows, +1), len(rows.vectors))
        summaries = [self._summaries[key] for key in keys]
        means = np.array([summary.means for summary in summaries], np.float32).reshape(-1, 2, size)
        self.view_counts = np.array([summary.view_count for summary in summaries], int)
        self._centre = means[:, DAY].sum(0) / np.float32(len(means) + FEW_OBJECTS)
        self._whitening = self._fit_whitening()
        self.centroids = np.stack([self.apply(means[:, light]) for light in (DAY, NIGHT)])

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        """Return unit vectors whose dot products are likenesses."""
        whitened = (vectors - self._centre) @ self._whitening
        return whitened / (np.linalg.norm(whitened, axis=1, keepdims=True) + np.float32(1e-12))

    def _count(self, rows: Rows, sign: int) -> np.ndarray:
        """Add views to the within-object scatter, or take them out. Return their means."""
        vectors = rows.vectors[rows.lights[:, DAY]].astype(
            np.float64
        )  # colour must not become noise
        offsets = vectors - (mean := vectors.mean(0))
        self._scatter += sign * (offsets.T @ offsets)
        self._freedom += sign * (len(vectors) - 1)
        return np.stack([mean, rows.vectors[rows.lights[:, NIGHT]].mean(0)])

    def _fit_whitening(self) -> np.ndarray:
        if not self._freedom:
            return np.eye(len(self._scatter), dtype=np.float32)
        variances, axes = np.linalg.eigh(self._scatter)
        floor = variances.mean() * (SHRINKAGE + FEW_VIEWS / self._freedom) + 1e-9
        return (axes / np.sqrt(variances + floor)).astype(np.float32)
