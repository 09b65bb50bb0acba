"""How much later one camera of a station sees an object than another does."""

from collections import deque
from functools import cache
from typing import NamedTuple

import numpy as np

from ommatid_host.service.protocol.likeness import Impression, Likeness

MAX_DELAY = 5.0  # seconds, either way
_DELAYS = np.linspace(-MAX_DELAY, MAX_DELAY, 101, dtype=np.float32)
# By how many seconds it varies: on a belt, under a hand, and where something hides the object.
_SPREADS = np.array([[0.15], [0.5], [1.5]], np.float32)
_PRIOR = np.log([[0.5], [0.3], [0.2]]).astype(np.float32) - np.abs(_DELAYS) / 1.5
_REACH = MAX_DELAY + 1  # seconds between entries, past which two views are no evidence
_GAP_STEP = 0.04  # seconds; as precise as a stay is
_UNSEEN = 0.1  # the chance that a camera misses an object that the other saw
_OBJECTS = 16  # that it learns from, so that it follows a change of speed within about half as many
_SPACING = 0.6  # seconds between those at least, which bounds the work at a busy station
_NEAR = 0.35  # seconds around a delay, that count as the same
# Equal parts at equal gaps fit several delays alike, and each change of mind would miscount one.
_LOYALTY = 6.0  # nats for the delay that was likeliest last, if all objects have one name


class _Entry(NamedTuple):
    time: float
    impression: Impression
    rate: float  # of other objects around then, a second


class Delay:
    """A posterior over the delay and its spread. It needs no decision about who matches whom.

    Under a delay d, an entry at the first camera has the likelihood
    unseen + Σ density(gap − d) × likeness / rate, summed over the second camera's entries.
    """

    def __init__(self, likeness: Likeness) -> None:
        self._likeness = likeness
        self._firsts: deque[tuple[_Entry, np.ndarray]] = deque(maxlen=_OBJECTS)
        self._seconds: deque[_Entry] = deque(maxlen=2 * _OBJECTS)
        self._cached: np.ndarray | None = None
        self._likeliest = 0.0

    def learn(self, is_second: bool, entered: float, impression: Impression, rate: float) -> None:
        entry = _Entry(entered, impression, rate)
        if is_second:
            self._seconds.append(entry)
            for first, likelihood in self._firsts:
                self._add(likelihood, first, entry)
        elif self._firsts and abs(entered - self._firsts[-1][0].time) < _SPACING:
            return
        else:
            likelihood = np.full_like(_PRIOR, _UNSEEN)
            self._firsts.append((entry, likelihood))
            for second in self._seconds:
                self._add(likelihood, entry, second)
        self._cached = None

    def density(self, gap: float) -> float:
        """Of the second camera seeing one and the same object `gap` seconds after the first."""
        return float(np.vdot(self._posterior(), _normal(gap)))

    def likeliest(self) -> float:
        self._posterior()
        return self._likeliest

    def chance(self, gap: float, within: float = _NEAR) -> float:
        """That the delay is about `gap`."""
        return float(self._posterior().sum(0) @ (np.abs(_DELAYS - gap) < within))

    def _add(self, likelihood: np.ndarray, first: _Entry, second: _Entry) -> None:
        if abs(gap := second.time - first.time) < _REACH:
            ratio = self._likeness.ratio(first.impression, second.impression)
            likelihood += _normal(gap) * (ratio / first.rate)

    def _posterior(self) -> np.ndarray:
        if self._cached is None:
            loyalty = (
                _LOYALTY * self._likeness.repeats * (np.abs(_DELAYS - self._likeliest) < _NEAR)
            )
            logs = _PRIOR + self._evidence() + loyalty.astype(np.float32)
            chances = np.exp(logs - logs.max())
            self._cached = chances / chances.sum()
            self._likeliest = float(_DELAYS[chances.sum(0).argmax()])
        return self._cached

    def _evidence(self) -> np.ndarray | float:
        """The log-likelihood. Entries whose partners are not due yet count as the others do."""
        if not (self._firsts and self._seconds):
            return 0.0
        times = np.array([first.time for first, _ in self._firsts]) - self._seconds[-1].time
        due = (times[:, None] + _DELAYS < _NEAR).astype(np.float32)
        logs = np.log([likelihood for _, likelihood in self._firsts])
        # The halves keep a delay with one lucky entry from counting as much as one with many.
        return np.einsum("isd,id->sd", logs, due) * ((len(times) + 0.5) / (due.sum(0) + 0.5))


def _normal(gap: float) -> np.ndarray:
    """The density of `gap` under each spread and delay."""
    return _normal_at(round(min(max(gap, -2 * _REACH), 2 * _REACH) / _GAP_STEP))


@cache
def _normal_at(steps: int) -> np.ndarray:
    errors = (steps * _GAP_STEP - _DELAYS) / _SPREADS
    exponent = np.maximum(-0.5 * errors**2, -30)  # denormal numbers are slow
    return np.exp(exponent) / (_SPREADS * (2 * np.pi) ** 0.5)
