"""Undoes changes of exposure and white balance between two frames of one scene."""

import cv2
import numpy as np

_LEVELS = np.arange(256, dtype=np.float32)[:, None]
_CLIPPED = 245
_SAMPLES_ACROSS = 26


def relit(reference: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Return `reference` as it would look in the light of `frame`, whatever has come into it."""
    step = max(1, max(frame.shape[:2]) // _SAMPLES_ACROSS)
    before, after = (image[::step, ::step].astype(np.float32) for image in (reference, frame))
    usable: np.ndarray = np.maximum(before, after).max(axis=2) < _CLIPPED
    # A near object may cover most of the frame, but seldom most of its margin.
    margin = usable.copy()
    margin[3:-3, 3:-3] = False
    voters = margin if np.count_nonzero(margin) >= 20 else usable
    if not voters.any():
        return reference
    ratios = np.sort((after[voters] + 2) / (before[voters] + 2), axis=0)
    gain, offset = ratios[len(ratios) // 2], np.zeros(3, np.float32)

    before, after = before[usable], after[usable]
    for _ in range(2):
        errors = np.abs(after - before * gain - offset).sum(axis=1)
        agree = errors <= 3 + 3 * np.sort(errors)[len(errors) // 4]
        x, y = before[agree], after[agree]
        x_mean, y_mean = x.mean(axis=0), y.mean(axis=0)
        x, y = x - x_mean, y - y_mean
        # A plain scene cannot tell gain from offset, so lean towards gain alone.
        lean = 50 * len(x)
        gain = ((x * y).sum(axis=0) + lean * (y_mean + 2) / (x_mean + 2)) / (
            (x * x).sum(axis=0) + lean
        )
        offset = y_mean - gain * x_mean

    curve = np.clip(_LEVELS * gain + offset + 0.5, 0, 255).astype(np.uint8)
    result = cv2.LUT(reference, curve[None])
    if curve[255].min() < _CLIPPED:  # what was burnt out may now have any brightness above this
        burnt = cv2.threshold(reference, _CLIPPED, 255, cv2.THRESH_BINARY)[1]
        result = cv2.max(result, frame & burnt)
    return result
