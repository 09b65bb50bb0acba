"""Random collages that stand in for photos when there are none: the "dead leaves" model."""

import cv2
import numpy as np

SIDE = 256
MOST_SHAPES = 400
LETTERING = 0.12  # of the shapes
# The light varies at several scales: the cells of a grid, and the most deviation of its logarithm.
SHADING = (3, 0.25), (10, 0.2), (32, 0.12), (100, 0.1)


def collage(rng: np.random.Generator) -> np.ndarray:
    """Return overlapping shapes and letters in a few colours, unevenly lit. Half are cut out."""
    palette, spread = _palette(rng), rng.uniform(0, 0.3)
    canvas = np.full((SIDE, SIDE, 3), palette[0], np.uint8)
    smallest, count = _log_uniform(3, 25, rng), int(_log_uniform(7, MOST_SHAPES, rng))
    # As in photographs, there are many more small shapes than large ones.
    sizes = np.sort(smallest / rng.uniform(2 * smallest / SIDE, 1, count))[::-1]
    colours = rng.choice(palette, count) * np.exp(rng.normal(0, spread, (count, 1)))
    for size, colour in zip(sizes, colours.clip(0, 255).tolist(), strict=True):
        draw = _draw_letters if rng.random() < LETTERING else _draw_shape
        draw(canvas, rng.uniform(0, SIDE, 2), size, colour, rng)
    lit = cv2.multiply(cv2.blur(canvas, (3, 3)), cv2.merge([_light(rng)] * 3), dtype=cv2.CV_8U)
    if rng.random() < 0.5:
        return lit
    mask = np.zeros((SIDE, SIDE), np.uint8)
    _draw_shape(mask, np.full(2, SIDE / 2), SIDE * 0.8, [255], rng)
    left, top, width, height = cv2.boundingRect(mask)
    return np.dstack([lit, mask])[top : top + height, left : left + width]


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return low * (high / low) ** rng.random()


def _palette(rng: np.random.Generator) -> np.ndarray:
    """Return a few BGR colours. Half of all palettes are warm, as food, wood and skin are."""
    count = rng.integers(2, 7)
    hues = rng.normal(15, 25, count) % 180 if rng.random() < 0.5 else rng.uniform(0, 180, count)
    shades = np.stack([hues, 255 * rng.random(count) ** 1.3, rng.uniform(30, 255, count)], axis=1)
    return cv2.cvtColor(shades[None].astype(np.uint8), cv2.COLOR_HSV2BGR)[0]


def _light(rng: np.random.Generator) -> np.ndarray:
    logarithm = np.full((SIDE, SIDE), -0.2, np.float32)
    for cells, most in SHADING:
        grid = rng.standard_normal((cells, cells), np.float32) * np.float32(rng.uniform(0, most))
        logarithm += cv2.resize(grid, (SIDE, SIDE))
    return np.exp(logarithm)


def _draw_letters(
    canvas: np.ndarray, centre: np.ndarray, size: float, colour: list[int], rng: np.random.Generator
) -> None:
    letters = "".join(map(chr, rng.integers(ord("A"), ord("z") + 1, 6)))
    size, start = min(size, 40), (int(centre[0]) - 30, int(centre[1]))
    font = cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(canvas, letters, start, font, size / 20, colour, 1 + int(size / 10))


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
