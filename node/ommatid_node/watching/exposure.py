"""Measures the change of exposure and white balance between two frames of one scene."""

import cv2
import numpy as np

CLIPPED = 245  # above this level a channel may have burnt out
_LEVELS = np.arange(256, dtype=np.float32)[:, None]
_FEWEST_SAMPLES = 20
_GAINS = 0.02, 50  # keeps the inverse finite when a frame is black


class Exposure:
    """frame = gain × reference + offset, in each channel."""

    def __init__(self, gain: np.ndarray, offset: np.ndarray) -> None:
        gain = np.clip(gain, *_GAINS)
        self.gain = float(gain[1])
        self._forward = _table(_LEVELS * gain + offset)
        self._inverse = _table((_LEVELS - offset) / gain)
        self._is_identity = np.abs(self._inverse - _LEVELS).max() <= 2
        self._has_brightened = self._inverse[0, 255].min() < CLIPPED

    @classmethod
    def unchanged(cls) -> "Exposure":
        return cls(np.ones(3), np.zeros(3))

    @classmethod
    def between(
        cls, reference: np.ndarray, frame: np.ndarray, margin: np.ndarray, gain_only: bool
    ) -> "Exposure":
        """Fit N×3 samples robustly. `margin` marks those near the border."""
        usable = np.maximum(reference, frame).max(axis=1) < CLIPPED
        # A near object may cover most of the frame, but seldom most of its margin.
        voters = usable & margin
        if np.count_nonzero(voters) < _FEWEST_SAMPLES:
            voters = usable
        if not voters.any():
            return cls.unchanged()
        before, after = reference.astype(np.float32), frame.astype(np.float32)
        ratios = np.sort((after[voters] + 2) / (before[voters] + 2), axis=0)
        gain, offset = ratios[len(ratios) // 2], np.zeros(3, np.float32)

        before, after = before[usable], after[usable]
        for _ in range(0 if gain_only else 2):
            errors = np.abs(after - before * gain - offset).sum(axis=1)
            agree = errors <= 3 + 3 * np.sort(errors)[len(errors) // 4]
            x, y = before[agree], after[agree]
            x_mean, y_mean = x.sum(axis=0) / len(x), y.sum(axis=0) / len(x)
            x, y = x - x_mean, y - y_mean
            # A plain scene cannot tell gain from offset, so lean towards gain alone.
            lean = 50 * len(x)
            gain = ((x * y).sum(axis=0) + lean * (y_mean + 2) / (x_mean + 2)) / (
                (x * x).sum(axis=0) + lean
            )
            offset = y_mean - gain * x_mean
        return cls(gain, offset)

    def applied(self, reference: np.ndarray) -> np.ndarray:
        return cv2.LUT(reference, self._forward)

    def undone(self, frame: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Return `frame` in the light of `reference`."""
        if self._is_identity:
            return frame
        result = cv2.LUT(frame, self._inverse)
        if self._has_brightened:  # what has burnt out may be anything brighter
            burnt = cv2.threshold(frame, CLIPPED, 255, cv2.THRESH_BINARY)[1]
            result = cv2.max(result, cv2.bitwise_and(reference, burnt))
        return result


def _table(levels: np.ndarray) -> np.ndarray:
    return np.clip(levels + 0.5, 0, 255).astype(np.uint8)[None]
