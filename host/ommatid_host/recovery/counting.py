"""The default decoder: ever dearer attempts, until one gives words that reproduce the payload.

A prior only orders the search. It cannot make a view exact, and has no part in a best guess, so it
never turns a stranger into a known object.
"""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np

from ommatid_host.recovery.equations import Equations
from ommatid_host.recovery.prior import Prior
from ommatid_host.recovery.views import Recovered
from ommatid_node.projection.counting import CountingCode

CERTAIN = 1000  # the odds of a word that a view's own opening has shown
ATTEMPTS = 4  # after the first


class CountingDecoder:
    def __init__(self, prior: Prior):
        self._prior = prior

    def recover(self, views: Sequence[tuple[CountingCode, Sequence[bytes]]]) -> list[Recovered]:
        """Recover a sighting's views, each given as its camera's code and its payloads."""
        systems = [Equations(*view) for view in views]
        found = [self._at_once(system) for system in systems]
        results = []
        for index, system in enumerate(systems):
            words = found[index]
            if words is not None:
                results.append(Recovered(words, True))
                continue
            results.append(self._search(system, [other for other in found if other is not None]))
            if results[-1].exact:
                found[index] = results[-1].words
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

    def _search(self, system: Equations, other_views: Sequence[np.ndarray]) -> Recovered:
        """Weigh words by the likeliest enrolled views and by the sighting's other views."""
        candidates = system.candidates
        if len(candidates) <= system.total:
            return Recovered(np.sort(candidates), False)
        own = np.ones(len(candidates))
        if system.openings:
            (opening,) = self.recover([(system.code, system.openings)])
            if opening.exact:
                own[np.isin(candidates, opening.words)] = CERTAIN
        chances = self._prior.near(system)
        if other_views:
            chances += 0.1 * np.mean([np.isin(candidates, view) for view in other_views], axis=0)
        odds = own * chances / (1.6 - chances)
        belief = system.fit(odds, steps=20)
        # Seek the likeliest x and the corner nearest to the belief by turns, and shun what failed.
        objectives = cycle([(_surprise(belief), 0.25), (-belief.clip(0, 1), 0.03)])
        failed = np.zeros(len(candidates))
        for costs, aversion in islice(objectives, ATTEMPTS):
            x = system.pursue(costs + aversion * failed)
            words = system.exact_words(x)
            if words is not None:
                return Recovered(words, True)
            failed += x
        strongest = np.argsort(-system.fit(own, steps=20))[: system.total]
        return Recovered(np.sort(candidates[strongest]), False)


def _surprise(belief: np.ndarray) -> np.ndarray:
    return -np.log(belief + 1e-300)
