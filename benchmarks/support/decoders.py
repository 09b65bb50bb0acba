"""The parts of the default decoder, each on its own, and the sparse innovation model as a rival.

Each takes a sighting's views and returns the words that it finds for the first, if they are exact.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csc_array

from ommatid_host.recovery.equations import Equations
from ommatid_host.recovery.prior import Prior
from ommatid_host.solvers import SIM, SolverError


def _weighted(view: Equations, chances: np.ndarray) -> np.ndarray | None:
    return view.exact_words(view.pursue(-np.log(view.fit(chances, steps=2))))


def alone(views: Sequence[Equations]) -> np.ndarray | None:
    return _weighted(views[0], np.ones(len(views[0].candidates)))


def by_frequency(prior: Prior, views: Sequence[Equations]) -> np.ndarray | None:
    return _weighted(views[0], prior.frequency[views[0].candidates])


def by_likeliest_objects(prior: Prior, views: Sequence[Equations]) -> np.ndarray | None:
    return _weighted(views[0], prior.near(views[0]))


def jointly(views: Sequence[Equations]) -> np.ndarray | None:
    words = np.unique(np.concatenate([view.candidates for view in views]))
    places = [np.searchsorted(words, view.candidates) for view in views]
    costs, matrices = np.full((len(views) + 1, len(words)), np.inf), []
    for index, (view, columns) in enumerate(zip(views, places, strict=True)):
        costs[index, columns] = 1
        entries = view.rows.ravel(), columns.repeat(view.rows.shape[1])
        matrices.append(csc_array((np.ones(view.rows.size), entries), (len(view.y), len(words))))
    costs[-1] = costs[:-1].max(axis=0)  # a word that any camera rules out is not common to all
    try:
        x = SIM(matrices).solve([view.y for view in views], weights=costs)
    except SolverError:
        return None
    return views[0].exact_words(x[0, places[0]])
