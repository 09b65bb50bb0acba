"""Turns the scores of shared words into probabilities that allow for a stranger."""

from bisect import bisect_right
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from ommatid_host.recognition.fusion import fuse
from ommatid_host.recognition.overlap_scores import Scorer, fit_weights

# A calibration is a (slope, threshold) for sightings of each of these sizes and up.
SIZES = (1, 2, 3, 6)
# Typical of the calibrations that cross-validation finds on training photos.
USUAL = np.array([[14.0, 0.40], [17.0, 0.44], [20.0, 0.45], [22.0, 0.43]])
STRANGER_SHARE = 0.5  # of the sightings that calibration expects
PRIOR_OBJECTS = 8  # with this many objects, the photos count as much as USUAL does
_TRIALS = 20  # simulated sightings an object
_SLOPES = np.geomspace(6, 48, 10)
_THRESHOLDS = np.linspace(0.15, 0.64, 50)


def probabilities(scores: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    """Return each object's probability from views × objects scores. The rest is a stranger's."""
    slope, threshold = calibration[bisect_right(SIZES, len(scores)) - 1]
    odds = np.exp(slope * (fuse(scores) - threshold))
    return odds / (1 + odds.sum())


def calibrate(views: csr_array, labels: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Fit by cross-validation, which holds out some photos, and some objects as strangers."""
    object_count = labels.max(initial=-1) + 1
    if object_count < 3:
        return USUAL
    object_folds = np.random.default_rng(0).permutation(object_count)[labels] % 4
    photo_folds = sources % 5

    def validate(fold: int) -> list[tuple[bool, np.ndarray]]:
        return _validate(views, labels, object_folds == fold, photo_folds == fold)

    with ThreadPoolExecutor(2) as pool:
        trials = list(chain(*pool.map(validate, range(np.clip(200 // object_count, 1, 4)))))
    known = np.array([is_known for is_known, _ in trials])
    if known.all() or not known.any():
        return USUAL
    # Axes: size, trial, score. The first score is the true object's, and the others its rivals'.
    scores = np.concatenate([trial for _, trial in trials], axis=1)
    fitted = np.array([_likeliest(size, np.repeat(known, _TRIALS)) for size in scores])
    return USUAL + (fitted - USUAL) * object_count / (object_count + PRIOR_OBJECTS)


def _validate(
    views: csr_array, labels: np.ndarray, strangers: np.ndarray, hidden: np.ndarray
) -> list[tuple[bool, np.ndarray]]:
    """For each object with hidden views: whether it stayed known, and its sightings' scores."""
    shown = np.flatnonzero(~strangers & ~hidden)
    if not len(shown):
        return []
    known, numbers = np.unique(labels[shown], return_inverse=True)
    scorer = Scorer(views[shown], fit_weights(views[shown], numbers))
    rng, trials = np.random.default_rng(0), []
    for label in rng.permutation(np.unique(labels[strangers | hidden]))[:200]:
        rows = rng.permutation(np.flatnonzero((labels == label) & (strangers | hidden)))[:20]
        scores = scorer.scores(views[rows])
        picks = rng.integers(len(rows), size=(_TRIALS, SIZES[-1]))
        fused = np.stack([fuse(scores[picks[:, :size]]) for size in SIZES])
        is_own = known == label
        own = fused[..., is_own].max(-1, keepdims=True, initial=-1)
        rivals = np.sort(np.dstack([fused[..., ~is_own], np.full((*own.shape[:2], 3), -1)]))
        trials.append((is_own.any(), np.dstack([own, rivals[..., -3:]])))
    return trials


def _likeliest(scores: np.ndarray, known: np.ndarray) -> tuple[float, float]:
    shares = np.where(known, (1 - STRANGER_SHARE) / known.sum(), STRANGER_SHARE / (~known).sum())
    losses = []
    for slope in _SLOPES:
        cut = slope * _THRESHOLDS[:, None]
        total = np.log1p(np.exp(slope * scores).sum(1) * np.exp(-cut))
        losses.append((total - known * (slope * scores[:, 0] - cut)) @ shares)
    slope, threshold = np.unravel_index(np.argmin(losses), np.shape(losses))
    return _SLOPES[slope], _THRESHOLDS[threshold]
