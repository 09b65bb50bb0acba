"""Sixteen designed objects, several of one colour, and after them as many random ones as wanted."""

import colorsys
import random
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from ommatid_host.demo.synthetic.paint import Colour, Wrap
from ommatid_host.demo.synthetic.solids import Solid

Profile = tuple[tuple[float, float], ...]

RED, ORANGE, YELLOW = (45, 40, 215), (25, 125, 245), (50, 205, 250)
GREEN, BLUE, NAVY = (80, 160, 50), (205, 115, 35), (130, 65, 35)
WHITE, CREAM, STEEL = (245, 245, 243), (200, 230, 245), (200, 195, 190)
BROWN, WOOD, PURPLE = (45, 75, 125), (95, 155, 205), (150, 60, 125)


def _ball(height: float, radius: float, stalk: float = 0) -> Profile:
    arc = np.linspace(0.25, np.pi - 0.09, 40)
    rise = (np.cos(arc[0]) - np.cos(arc)) * height / 2
    body = tuple(zip(rise.tolist(), (radius * np.sin(arc)).tolist(), strict=True))
    return (*body, (body[-1][0] + stalk, 0.035)) if stalk else body


def _smooth(*points: tuple[float, float]) -> Profile:
    levels = np.linspace(0, points[-1][0], 80)
    radii = cv2.GaussianBlur(
        np.interp(levels, *np.array(points).T), (1, 19), 0, borderType=cv2.BORDER_REPLICATE
    ).ravel()
    return tuple(zip(levels.tolist(), radii.tolist(), strict=True))


def _straight(radius: float) -> Profile:
    return (0, radius), (1, radius)


_CAN = (0, 0.24), (0.05, 0.29), (0.9, 0.29), (0.97, 0.24), (1, 0.25)
_JAR = (0, 0.33), (0.06, 0.39), (0.72, 0.39), (0.82, 0.32), (0.83, 0.35), (1, 0.35)
_BOTTLE = _smooth((0, 0.19), (0.55, 0.19), (0.72, 0.07), (1, 0.06))
_VASE = _smooth((0, 0.15), (0.3, 0.36), (0.5, 0.34), (0.78, 0.11), (1, 0.22))
_CUP = (0, 0.26), (0.88, 0.37), (0.89, 0.4), (0.94, 0.4), (1, 0.33)
_BARREL = _smooth((0, 0.31), (0.3, 0.41), (0.7, 0.41), (1, 0.31))
_CARTON = (0, 0.23), (0.8, 0.23), (0.94, 0.07), (1, 0.07)
_CONE = (0, 0.42), (0.06, 0.42), (0.061, 0.3), (1, 0.05)
_PIN = _smooth((0, 0.1), (0.3, 0.21), (0.68, 0.06), (0.9, 0.125), (0.98, 0.07), (1, 0))

_DESIGNS: dict[str, Callable[[], Solid]] = {
    "cola can": lambda: Solid(
        _CAN,
        Wrap(RED)
        .text("COLA", 0.42, 3, WHITE, 0.2)
        .wave(0.68, 3, WHITE)
        .band(0, 0.07, STEEL)
        .band(0.96, 1, STEEL),
        gloss=0.7,
    ),
    "cherry soda": lambda: Solid(
        _CAN,
        Wrap(RED)
        .dots((0.22, 0.38, 0.54, 0.7, 0.86), 10, 10, WHITE)
        .band(0, 0.07, STEEL)
        .band(0.96, 1, STEEL),
        gloss=0.7,
    ),
    "soup tin": lambda: Solid(
        _straight(0.38),
        Wrap(RED)
        .band(0.5, 1, WHITE)
        .text("TOMATO", 0.27, 3, WHITE)
        .text("SOUP", 0.77, 4, RED)
        .dots((0.5,), 6, 17, YELLOW)
        .band(0, 0.04, STEEL)
        .band(0.96, 1, STEEL),
    ),
    "cereal box": lambda: Solid(
        _straight(0.36),
        Wrap(YELLOW)
        .band(0.1, 0.36, BLUE)
        .text("OATS", 0.23, 4, WHITE)
        .dots((0.62,), 4, 44, WHITE)
        .dots((0.55, 0.62, 0.69), 24, 6, ORANGE)
        .band(0.88, 1, RED),
        squareness=24,
        depth=0.6,
        gloss=0.1,
    ),
    "tea box": lambda: Solid(
        _straight(0.52),
        Wrap(GREEN)
        .band(0.3, 0.7, CREAM)
        .text("TEA", 0.5, 4, BROWN, 0.3)
        .dots((0.16, 0.85), 24, 6, YELLOW),
        squareness=24,
        gloss=0.1,
    ),
    "milk carton": lambda: Solid(
        _CARTON,
        Wrap(WHITE)
        .band(0.76, 1, BLUE)
        .wave(0.76, 8, BLUE, 0.02)
        .text("MILK", 0.42, 4, NAVY)
        .dots((0.6,), 12, 7, BLUE)
        .band(0, 0.07, BLUE),
        squareness=24,
        gloss=0.1,
    ),
    "wine bottle": lambda: Solid(
        _BOTTLE,
        Wrap((60, 120, 45))
        .band(0, 0.16, RED)
        .band(0.52, 0.88, CREAM)
        .text("VINO", 0.66, 3, PURPLE, 0.1)
        .band(0.78, 0.8, BROWN),
        gloss=0.8,
    ),
    "jam jar": lambda: Solid(
        _JAR,
        Wrap(WHITE)
        .staves(20, 0.5, RED)
        .band(0, 0.02, RED)
        .band(0.18, 1, PURPLE)
        .band(0.4, 0.8, CREAM)
        .text("PLUM", 0.6, 3, PURPLE, 0.22),
        gloss=0.7,
    ),
    "china vase": lambda: Solid(
        _VASE,
        Wrap(WHITE)
        .wave(0.42, 9, NAVY, 0.03)
        .wave(0.82, 9, NAVY, 0.03)
        .dots((0.62,), 7, 24, BLUE)
        .dots((0.62,), 7, 10, WHITE)
        .band(0, 0.06, NAVY),
        gloss=0.6,
    ),
    "apple": lambda: Solid(
        _ball(0.9, 0.5, 0.16),
        Wrap(RED).staves(7, 0.3, (50, 105, 230)).smeared().band(0, 0.152, BROWN),
        gloss=0.6,
    ),
    "pumpkin": lambda: Solid(
        _ball(0.75, 0.55, 0.15),
        Wrap(ORANGE).staves(12, 0.1, (15, 85, 195)).band(0, 0.17, GREEN),
        ribs=12,
        gloss=0.25,
    ),
    "traffic cone": lambda: Solid(
        _CONE, Wrap(ORANGE).band(0.22, 0.38, WHITE).band(0.54, 0.7, WHITE), gloss=0.2
    ),
    "beach ball": lambda: Solid(
        _ball(1, 0.5),
        Wrap(WHITE).staves(6, 0.55, RED, YELLOW, BLUE).band(0, 0.03, WHITE),
        gloss=0.6,
    ),
    "coffee cup": lambda: Solid(
        _CUP,
        Wrap(WHITE).band(0.36, 0.76, WOOD).text("CAFE", 0.56, 3, BROWN, 0.2).band(0, 0.12, BROWN),
        gloss=0.15,
    ),
    "barrel": lambda: Solid(
        _BARREL,
        Wrap(BROWN)
        .staves(18, 0.88, WOOD, (80, 135, 185))
        .band(0, 0.02, WOOD)
        .band(0.14, 0.22, STEEL)
        .band(0.78, 0.86, STEEL),
        gloss=0.1,
    ),
    "bowling pin": lambda: Solid(
        _PIN,
        Wrap(WHITE).band(0.24, 0.28, RED).band(0.32, 0.36, RED).dots((0.62,), 6, 9, RED),
        gloss=0.6,
    ),
}


def object_names(count: int = len(_DESIGNS)) -> list[str]:
    return [*_DESIGNS, *(f"product {index}" for index in range(len(_DESIGNS), count))][:count]


@lru_cache(maxsize=32)
def design(index: int) -> Solid:
    return list(_DESIGNS.values())[index]() if index < len(_DESIGNS) else _random_design(index)


def _random_design(index: int) -> Solid:
    chance = random.Random(index)

    def colour() -> Colour:
        shade = colorsys.hsv_to_rgb(
            chance.random(), chance.random() ** 0.6, chance.uniform(110, 250)
        )
        return round(shade[0]), round(shade[1]), round(shade[2])

    wrap = Wrap(colour())
    if chance.random() < 0.3:
        wrap.staves(chance.randint(5, 20), chance.uniform(0.2, 0.6), colour())
    wrap.band(0, chance.uniform(0.04, 0.3), colour())
    label, dots, wave = chance.sample([0.35, 0.6, 0.85], 3)
    wrap.dots((dots - 0.05, dots + 0.05), chance.randint(6, 20), chance.randint(5, 13), colour())
    wrap.wave(wave, chance.randint(3, 14), colour(), chance.uniform(0, 0.08))
    wrap.band(label - 0.12, label + 0.12, colour())
    wrap.text(
        "".join(chance.choices("ABEGHKMORSTUXZ", k=4)), label, 4, chance.choice([WHITE, NAVY])
    )
    shape = chance.choice([_CAN, _JAR, _BOTTLE, _VASE, _CUP, _BARREL, _CARTON, _ball(1, 0.45)])
    stretch = chance.uniform(0.9, 1.4)
    profile = tuple((height, radius * stretch) for height, radius in shape)
    return Solid(profile, wrap, squareness=chance.choice([2, 2, 4, 24]))
