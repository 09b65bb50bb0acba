"""The default decoder: ever dearer attempts, until one gives words that reproduce the payload.

A prior only orders the search. It cannot make a view exact, and has no part in a best guess, so it
never turns a stranger into a known object.
"""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np
from scipy.sparse import csr_array

from ommatid_host.recovery.equations import Equations
from ommatid_host.recovery.prior import Prior
from ommatid_host.recovery.views import Words
from ommatid_node.projection.counting import CountingProjection
from ommatid_node.words.vocabulary import Vocabulary

ATTEMPTS = 4  # after the first
# These were searched for the most exact recoveries of COIL-100 views in payloads cut short.
SHARED_CHANCE = 0.1  # added for a word that all of a sighting's other views have
CERTAINTY = 1.6  # stands for 1 in odds = p / (1 − p), so that no prior is ever sure
PENALTIES = 0.25, 0.03  # on the words of a failed attempt, under each of the two objectives


class CountingDecoder:
    def __init__(self, enrolled: csr_array, labels: np.ndarray, vocabulary: Vocabulary):
        self._prior, self._opening_odds = Prior(enrolled, labels), vocabulary.opening_odds

    def recover(self, views: Sequence[tuple[CountingProjection, Sequence[bytes]]]) -> list[Words]:
        """Recover a sighting's views, each given as its camera's projection and its payloads."""
        systems = [Equations(*view) for view in views]
        found = [self._at_once(system) for system in systems]
        results = []
        for index, system in enumerate(systems):
            words = found[index]
            if words is not None:
                results.append((words, True))
                continue
            results.append(self._search(system, [other for other in found if other is not None]))
            if results[-1][1]:
                found[index] = results[-1][0]
        return results

    def _at_once(self, system: Equations) -> np.ndarray | None:
        """Screening alone, or else a fit and one pursuit, weighted by how common each word is."""
        if len(system.candidates) <= system.total:
            return system.exact_words(np.ones(len(system.candidates)))
        # A pivot costs the square of the words, so a large view is worth fitting to the end.
        steps = min(2 + system.total**3 // 200_000, 80)
        belief = system.fit(self._prior.frequency.take(system.candidates), steps)
        words = system.exact_words(belief)
        return system.exact_words(system.pursue(_surprise(belief))) if words is None else words

    def _search(self, system: Equations, other_views: Sequence[np.ndarray]) -> Words:
        """Weigh words by the likeliest enrolled views and by the sighting's other views."""
        candidates = system.candidates
        if len(candidates) <= system.total:
            return np.sort(candidates), False
        own = np.ones(len(candidates))
        if system.openings:
            ((opening, exact),) = self.recover([(system.projection, system.openings)])
            if exact:
                own = self._opening_odds(opening, candidates)
        chances = self._prior.near(system)
        if other_views:
            chances += SHARED_CHANCE * np.mean(
                [np.isin(candidates, view) for view in other_views], axis=0
            )
        odds = own * chances / (CERTAINTY - chances)
        belief = system.fit(odds, steps=20)
        # Seek the likeliest x and the corner nearest to the belief by turns, and shun what failed.
        objectives = cycle(zip([_surprise(belief), -belief.clip(0, 1)], PENALTIES, strict=True))
        failed = np.zeros(len(candidates))
        for costs, penalty in islice(objectives, ATTEMPTS):
            x = system.pursue(costs + penalty * failed)
            words = system.exact_words(x)
            if words is not None:
                return words, True
            failed += x
        strongest = np.argsort(-system.fit(own, steps=20))[: system.total]
        return np.sort(candidates[strongest]), False


def _surprise(belief: np.ndarray) -> np.ndarray:
    return -np.log(belief + 1e-300)
