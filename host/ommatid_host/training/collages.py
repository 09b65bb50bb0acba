"""Random collages that stand in for photos when there are none: the "dead leaves" model."""

import cv2
import numpy as np

SIDE = 256
SHAPES = 120


def collage(rng: np.random.Generator) -> np.ndarray:
    """Return a cutout of overlapping shapes in a few colours, softly lit."""
    shades = np.stack([rng.uniform(0, 180, 4), 255 * rng.random(4) ** 1.3, rng.uniform(30, 255, 4)])
    palette = cv2.cvtColor(shades.T[None].astype(np.uint8), cv2.COLOR_HSV2BGR)[0].tolist()
    canvas = np.full((SIDE, SIDE, 3), palette[0], np.uint8)
    # As in photographs, there are many more small shapes than large ones.
    for size in np.sort(4 / rng.uniform(0.03, 1, rng.integers(3, SHAPES)))[::-1]:
        _draw_shape(canvas, rng.uniform(0, SIDE, 2), size, palette[rng.integers(4)], rng)
    light = cv2.resize(rng.uniform(0.55, 1.05, (3, 3)).astype(np.float32), (SIDE, SIDE))
    lit = cv2.multiply(cv2.blur(canvas, (3, 3)), cv2.merge([light] * 3), dtype=cv2.CV_8U)
    mask = np.zeros((SIDE, SIDE), np.uint8)
    _draw_shape(mask, np.full(2, SIDE / 2), SIDE * 0.8, [255], rng)
    left, top, width, height = cv2.boundingRect(mask)
    return np.dstack([lit, mask])[top : top + height, left : left + width]


def _draw_shape(
    canvas: np.ndarray, centre: np.ndarray, size: float, colour: list[int], rng: np.random.Generator
) -> None:
    sides = size * np.exp(rng.uniform(-0.7, 0.5, 2))
    angle = rng.normal(0, 8) if rng.random() < 0.6 else rng.uniform(0, 180)
    box = (centre.tolist(), sides.tolist(), float(angle))
    if rng.random() < 0.5:
        cv2.ellipse(canvas, box, colour, cv2.FILLED)
    else:
        cv2.fillConvexPoly(canvas, cv2.boxPoints(box).astype(np.int32), colour)
