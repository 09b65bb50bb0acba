"""The classifier for bags of words, which compares views by the words that they share."""

from collections.abc import Sequence
from itertools import accumulate, chain
from math import log

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from ommatid_host.recognition.enrolled import Enrolled, count_words
from ommatid_host.recognition.overlap_confidence import calibrate, probabilities
from ommatid_host.recognition.overlap_scores import Scorer, fit_weights
from ommatid_node.storage import Arrays
from ommatid_node.words.vocabulary import BagVocabulary


def fit(
    vocabulary: BagVocabulary, enrolled: Enrolled, earlier: tuple[Enrolled, Arrays] | None
) -> Arrays:
    """`earlier` is another fit, from which what still holds is taken."""
    features, known, calibration = _features(vocabulary, enrolled.views), None, None
    if earlier and earlier[0].views:
        known = _features(vocabulary, earlier[0].views), _weights(*earlier)
        # A calibration moves slowly, so it is redone with each tenth more or fewer views.
        if len({int(log(1 + len(each.views), 1.1)) for each in (enrolled, earlier[0])}) == 1:
            calibration = earlier[1]["calibration"]
    with threadpool_limits(1):  # Threads only slow down thousands of small solves.
        weights = fit_weights(features, enrolled.labels, known)
        if calibration is None:
            calibration = calibrate(features, enrolled.labels, enrolled.sources)
    return {
        "weights": weights.data,
        "weighted_views": weights.indices,
        "weight_starts": weights.indptr,
        "calibration": calibration,
    }


class OverlapClassifier:
    def __init__(self, vocabulary: BagVocabulary, enrolled: Enrolled, fit: Arrays) -> None:
        self._vocabulary, self._calibration = vocabulary, fit["calibration"]
        self._scorer = Scorer(_features(vocabulary, enrolled.views), _weights(enrolled, fit))

    def chances(
        self, sightings: Sequence[Sequence[np.ndarray]]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each sighting's views, return objects' numbers and their probabilities."""
        scores = self._scorer.scores(_features(self._vocabulary, list(chain(*sightings))))
        numbers = np.arange(scores.shape[1])
        return [
            (numbers, probabilities(scores[end - len(views) : end], self._calibration))
            for views, end in zip(sightings, accumulate(map(len, sightings)), strict=True)
        ]


def _features(vocabulary: BagVocabulary, views: Sequence[np.ndarray]) -> csr_array:
    return count_words(list(map(vocabulary.features, views)), vocabulary.feature_count)


def _weights(enrolled: Enrolled, fit: Arrays) -> csr_array:
    parts = fit["weights"], fit["weighted_views"], fit["weight_starts"]
    return csr_array(parts, (len(parts[2]) - 1, len(enrolled.labels)))
