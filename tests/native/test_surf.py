from math import isqrt

import cv2
import numpy as np
import pytest

from ommatid_native.surf import describe_dense


def reference(image, emphasis):
    """surf.h, a pixel and a patch at a time."""
    visible = image[..., 3] >= 128
    pixels = image[..., :3].astype(np.int64) * visible[..., None]
    luma = ((pixels[..., 0] + pixels[..., 2] + 1) // 2 + pixels[..., 1] + 1) // 2
    luma = np.pad(luma, 1, "edge")
    dx, dy = luma[1:-1, 2:] - luma[1:-1, :-2], luma[2:, 1:-1] - luma[:-2, 1:-1]
    rows, columns = image.shape[0] // 4, image.shape[1] // 4

    def cells(planes):
        return planes.reshape(rows, 4, columns, 4, -1).sum((1, 3))

    colours = cells(pixels)
    steps = [colours[1:, 1:] - colours[1:, :-1], colours[1:, 1:] - colours[:-1, 1:]]
    if np.abs(steps).max() <= 96:
        return [], []
    exposure, gains = light(colours.reshape(-1, 3) // 16)
    gradients = np.minimum(cells(np.dstack([dx, -dx, dy, -dy]).clip(0)) * exposure // 256, 4095)
    blue, green, red = np.moveaxis(colours * gains // 4096, 2, 0)
    level = blue + green + red + 60
    inverse = 180 * 4096 // level
    hues = (red - green) * inverse // 4096, (red + green - 2 * blue) * inverse // 8192
    descriptors, votes = [], []
    for row, column in np.ndindex(emphasis.shape):
        share = visible[4 * row : 4 * row + 16, 4 * column : 4 * column + 16].sum() * 255 // 256 + 1
        if share < 52:
            continue
        sums = gradients[row : row + 4, column : column + 4].ravel().tolist()
        length = isqrt((sum(sums) + 2048) // 16)
        values = [isqrt(16 * each) * (70 * 16 // length) // 256 for each in sums]
        for down, right in (0, 0), (0, 2), (2, 0), (2, 2):
            quarter = np.s_[row + down : row + down + 2, column + right : column + right + 2]
            values.append(np.clip(100 + hues[0][quarter].sum() // 4, 0, 255))
            values.append(np.clip(150 + hues[1][quarter].sum() // 4, 0, 255))
            values.append(isqrt(level[quarter].clip(0, 1023).sum()))
        height = (rows - 4) // 2 if visible[:4, :4].any() else row
        descriptors.append([*values, isqrt(500 * length), 3 * height, 0, 0])
        votes.append(int(emphasis[row, column]) * share // 256)
    return descriptors, votes


def light(means):
    levels = means.sum(1)
    weights = levels**3 >> 18
    exposure = 256 * 740 // (weights @ levels // (weights.sum() + 1) + 212)
    casts = ((levels - 3 * np.ptp(means, axis=1)).clip(0) ** 3 >> 18) @ means
    doubt = weights @ levels // 150 + 1
    balances = (256 * (casts.sum() // 3 + doubt) // (casts + doubt)).clip(224, 288)
    return exposure, exposure * balances // 256


def picture(kind, height, width, rng):
    noise = rng.integers(0, 256, (height, width, 4), np.uint8)
    smooth = cv2.resize(noise[:5, :7], (width, height), interpolation=cv2.INTER_CUBIC)
    if kind == "cut out":
        smooth[:4, :4, 3] = 0
        return smooth
    extremes = (noise > 127).astype(np.uint8) * 255
    white = np.full_like(noise, 255)
    white[8:12, 8:12] = 0
    image = {"noise": noise, "extremes": extremes, "dark": smooth // 6, "white": white}[kind]
    image[..., 3] = 255
    return image


@pytest.mark.parametrize("kind", ["noise", "extremes", "dark", "white", "cut out"])
@pytest.mark.parametrize(("height", "width"), [(16, 16), (20, 68), (52, 36), (128, 128), (24, 192)])
def test_matches_the_reference(kind, height, width):
    rng = np.random.default_rng(height)
    image = picture(kind, height, width, rng)
    emphasis = rng.integers(0, 256, (height // 4 - 3, width // 4 - 3), np.uint8)
    descriptors, votes = describe_dense(image, emphasis)
    assert (descriptors.tolist(), votes.tolist()) == reference(image, emphasis)


def test_the_largest_brightest_image_does_not_overflow():
    image = picture("white", 192, 192, np.random.default_rng(0))
    emphasis = np.full((45, 45), 255, np.uint8)
    assert describe_dense(image, emphasis)[0].tolist() == reference(image, emphasis)[0]


def test_noise_on_a_shaded_wall_is_featureless():
    rng = np.random.default_rng(0)
    wall = np.linspace(120, 160, 128)[:, None, None] + rng.normal(0, 3, (128, 128, 4))
    wall[..., 3] = 255
    assert len(describe_dense(wall.astype(np.uint8), np.ones((29, 29), np.uint8))[0]) == 0


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((32, 32, 3), np.uint8),
        np.zeros((32, 30, 4), np.uint8),
        np.zeros((12, 32, 4), np.uint8),
        np.zeros((196, 32, 4), np.uint8),
        np.zeros((36, 32, 4), np.uint8),
        np.zeros((32, 32, 4), np.int8),
        np.zeros((32, 64, 4), np.uint8)[:, ::2],
        np.zeros(5, np.uint8),
    ],
)
def test_refuses_what_the_c_cannot_take(image):
    with pytest.raises((TypeError, ValueError)):
        describe_dense(image, np.ones((5, 5), np.uint8))
