"""What the enrolled views say of which words a camera is likely to send."""

import numpy as np
from scipy.sparse import csr_array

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

    def near(self, words: np.ndarray, belief: np.ndarray) -> np.ndarray:
        """Return the share of the likeliest views that holds each of `words`.

        `belief` is each word's chance to have been sent. Rare words say the most.
        """
        evidence = np.log1p(belief / self.frequency[words]).astype(np.float32)
        scores = evidence @ self._by_word[words]
        if not scores.any():
            return np.zeros(len(words))
        weights = (scores / scores.max()) ** SHARPNESS
        # A likely object lends weight to all of its views, as the camera may stand between them.
        by_object = np.bincount(self._labels, weights) / np.bincount(self._labels).clip(1)
        weights = weights + by_object[self._labels] / 2
        nearest = np.argpartition(-weights, min(NEAREST_VIEWS, len(weights)) - 1)[:NEAREST_VIEWS]
        return (weights[nearest] @ self._views[nearest])[words] / weights[nearest].sum()
