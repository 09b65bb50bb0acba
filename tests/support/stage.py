"""Rendered objects and rooms for the foreground tests, with the truth about where things are."""

from functools import cache

import cv2
import numpy as np

from tests.support import synthetic


@cache
def sprite(index):
    return synthetic.render(index, 25, 200)


@cache
def room(seed=1):
    return synthetic.empty_scene(seed)


@cache
def clutter():
    """Several hundred overlapping boxes of any colour."""
    rng = np.random.default_rng(0)
    frame = np.full((480, 640, 3), 120, np.uint8)
    for _ in range(400):
        corner, size = rng.integers(-40, (640, 480)), rng.integers(8, 90, 2)
        colour = rng.integers(50, 170) + rng.integers(-35, 35, 3)
        cv2.rectangle(frame, corner.tolist(), (corner + size).tolist(), colour.tolist(), -1)
    return cv2.GaussianBlur(frame, (0, 0), 1.5)


def standing(background, index, centre=(320, 260), height=200):
    return synthetic.place(background, sprite(index), centre, height)


def assert_shows(cutout, index, height=200):
    """The cutout has the object's size, outline and colours."""
    truth = sprite(index)
    assert cutout is not None
    assert cutout.shape[2] == 4
    assert abs(len(cutout) - height) <= 0.06 * height
    assert abs(cutout.shape[1] - truth.shape[1] * height / len(truth)) <= 0.06 * height
    found = cv2.resize(cutout, truth.shape[1::-1])
    inside, marked = truth[..., 3] > 127, found[..., 3] > 127
    assert (inside & marked).sum() > 0.85 * (inside | marked).sum()
    colours = [image[inside & marked, :3].mean(axis=0) for image in (found, truth)]
    assert np.allclose(*(colour / colour.sum() for colour in colours), atol=0.04)
