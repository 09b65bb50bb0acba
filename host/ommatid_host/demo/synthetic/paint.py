"""Paints the textures that are wrapped around solids."""

import cv2
import numpy as np

Colour = tuple[int, int, int]
_WIDE, _TALL = 512, 256


class Wrap:
    """A texture being painted. Heights run from 0 at the top to 1 at the bottom."""

    def __init__(self, colour: Colour) -> None:
        self.pixels = np.full((_TALL, _WIDE, 3), colour, np.uint8)

    def band(self, top: float, bottom: float, colour: Colour) -> "Wrap":
        self.pixels[round(top * _TALL) : round(bottom * _TALL)] = colour
        return self

    def staves(self, count: int, width: float, *colours: Colour) -> "Wrap":
        for stave in range(count):
            left, right = (round(at * _WIDE / count) for at in (stave, stave + width))
            self.pixels[:, left:right] = colours[stave % len(colours)]
        return self

    def smeared(self) -> "Wrap":
        self.pixels[:] = cv2.blur(self.pixels, (41, 1))
        return self

    def wave(self, height: float, count: int, colour: Colour, swing: float = 0.05) -> "Wrap":
        x = np.arange(0, _WIDE + 1, 2)
        y = (height + swing * np.sin(x * 2 * np.pi * count / _WIDE)) * _TALL
        cv2.polylines(
            self.pixels, [np.stack([x, y], 1).astype(np.int32)], False, colour, 8, cv2.LINE_AA
        )
        return self

    def dots(self, heights: tuple[float, ...], count: int, size: int, colour: Colour) -> "Wrap":
        for row, height in enumerate(heights):
            for dot in range(count + 1):
                centre = round((dot + row % 2 / 2) * _WIDE / count), round(height * _TALL)
                cv2.circle(self.pixels, centre, size, colour, -1, cv2.LINE_AA)
        return self

    def text(
        self, word: str, height: float, count: int, colour: Colour, tall: float = 0.16
    ) -> "Wrap":
        font = cv2.FONT_HERSHEY_DUPLEX
        (width, rise), _ = cv2.getTextSize(word, font, 2, 5)
        ink = np.zeros((rise + 12, round(width * 1.3)), np.uint8)
        cv2.putText(ink, word, (round(width * 0.15), rise + 6), font, 2, (255,), 5, cv2.LINE_AA)
        top, bottom = (round((height + side * tall / 2) * _TALL) for side in (-1, 1))
        ink = np.roll(np.tile(ink, count), ink.shape[1] // 2, axis=1)
        cover = (
            cv2.resize(ink, (_WIDE, bottom - top), interpolation=cv2.INTER_AREA)[..., None] / 255
        )
        self.pixels[top:bottom] = self.pixels[top:bottom] * (1 - cover) + cover * colour
        return self
