"""How likely it is that a sighting's best object is right, and not another or a stranger.

It is a logistic regression, whose terms place the threshold for each object: by how closely its own
examples resemble each other, how closely its rivals resemble it, and how many there are of both.
"""

from typing import NamedTuple

import numpy as np

# Fitted by `python -m benchmarks.support.calibration`, on splits of training photos.
WEIGHTS = {
    "constant": -0.04,
    "best score": 3.23,
    "second score": -3.02,
    "likeness": 4.86,
    "own likeness": -2.1,
    "rival likeness": -3.74,
    "log examples": -0.88,
    "alone": -1.67,
    "alone × likeness": 4.49,
    "alone × own likeness": -1.13,
    "noise": 2.82,
    "noise × likeness": 0.9,
    "own noise": -2.18,
    "own noise × likeness": -2.56,
    "night": -0.51,
    "night × best score": 0.97,
    "fused": -1.8,
    "fused × best score": 2.7,
    "best score squared": 2.62,
    "log examples × own likeness": -1.15,
    "log examples × rival likeness": 1.73,
}
MOST_EXAMPLES = 12  # more count as this many, as the fit saw no object with many more
_WORDS_A_NAT = 16  # k words spell a vector with a squared error of about exp(−k / this)
RIVAL_SLOPE = 10  # the log of how much less likely an object is, for each unit less of its score


class Evidence(NamedTuple):
    """What speaks for each sighting's best object. A likeness is a cosine to an object's views."""

    likeness: np.ndarray  # of the sighting
    own_likeness: np.ndarray  # of the object's own examples
    rival_likeness: np.ndarray  # of its rivals' examples
    examples: np.ndarray
    own_words: np.ndarray  # in each of the object's views
    words: np.ndarray  # in each of the sighting's
    night: np.ndarray  # the share of views that are grey
    views: np.ndarray
    objects: int  # in the model


def terms(scores: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Return a row for each sighting, in the order of WEIGHTS. `scores` are sightings × objects."""
    second, first = np.sort(np.c_[scores, np.zeros((len(scores), 1))])[:, -2:].T
    likeness, own, ones = evidence.likeness, evidence.own_likeness, np.ones(len(scores))
    alone = ones / evidence.objects  # with few rivals, likeness must do what the score cannot
    fused = 1 - 1 / evidence.views  # a stranger seldom looks like one object from every side
    columns = [ones, first, np.maximum(second, 0), likeness, own, evidence.rival_likeness]
    examples = np.log(np.minimum(evidence.examples, MOST_EXAMPLES))
    columns += [examples, alone, alone * likeness, alone * own]
    for count in evidence.words, evidence.own_words:  # few words make all likenesses lower
        noise = np.exp(-count / _WORDS_A_NAT)
        columns += [noise, noise * likeness]
    columns += [evidence.night, evidence.night * first, fused, fused * first]
    columns += [first**2, examples * own, examples * evidence.rival_likeness]
    return np.stack(columns, axis=1)


def probabilities(scores: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Return each object's probability, in the order of the scores. The rest is a stranger's."""
    best = 1 / (1 + np.exp(-terms(scores, evidence) @ [*WEIGHTS.values()]))[:, None]
    ratios = np.exp(RIVAL_SLOPE * (scores - scores.max(1, keepdims=True)))
    others = ratios.sum(1, keepdims=True) - 1
    best = np.minimum(best, 1 / (1 + others))  # two that score alike cannot both be likely
    return best * ratios
