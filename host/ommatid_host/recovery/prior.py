"""What the enrolled views say of which words a camera is likely to send."""

import numpy as np
from scipy.sparse import csr_array

from ommatid_host.recovery.equations import Equations

NEAREST_VIEWS = 200
SHARPNESS = 6  # the power of a view's score that weighs it


class Prior:
    """With no enrolled views, every word is equally likely."""

    def __init__(self, enrolled: csr_array, labels: np.ndarray):
        self._views = csr_array(enrolled, dtype=np.float32)
        self._by_word = csr_array(self._views.T)
        self._labels = np.asarray(labels, np.intp)
        uses = np.diff(self._by_word.indptr)
        # Each word's chance to be in a view. The floor is for strangers, and for small models.
        self.frequency = (uses + 0.05 * uses.mean() + 0.5) / (len(labels) + 40)

    def near(self, view: Equations) -> np.ndarray:
        """Return each candidate's chance, if the view is like those that fit it best."""
        frequency = self.frequency[view.candidates]
        floor = frequency / 20
        # Rare words say the most.
        evidence = np.log1p(view.fit(frequency, steps=4).clip(0, 1) / frequency)
        scores = evidence.astype(np.float32) @ self._by_word[view.candidates]
        if not scores.any():
            return floor
        weights = (scores / scores.max()) ** SHARPNESS
        # A likely object lends weight to all of its views, as the camera may stand between them.
        by_object = np.bincount(self._labels, weights) / np.bincount(self._labels).clip(1)
        weights = weights + by_object[self._labels] / 2
        nearest = np.argpartition(-weights, min(NEAREST_VIEWS, len(weights)) - 1)[:NEAREST_VIEWS]
        shares = weights[nearest] / weights[nearest].sum()
        return floor + (shares @ self._views[nearest])[view.candidates]
