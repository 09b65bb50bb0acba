import numpy as np
import pytest

from ommatid_native.histograms import MAX_SIDE, PARTS, histograms, is_grey

HUE_BORDERS = np.array([-32, -19, -10, -4, -1, 1, 4, 10, 19, 32, 48])
AROUND = (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)


def mean(a, b):
    return (a + b + 1) // 2


def reference(image, emphasis):
    visible = image[..., 3] >= 128
    pixels = image[..., :3].astype(np.int64) * visible[..., None]
    rows = mean(pixels[::2], pixels[1::2])
    blue, green, red = mean(rows[:, ::2], rows[:, 1::2]).transpose(2, 0, 1)
    luma = mean(mean(blue, red), green)
    squares = luma**2 // 256
    width = ((squares * luma).sum() // (squares.sum() + 1) + 70) // 4
    patterns, by_brightness, by_gradient = np.zeros(256), *np.zeros((2, 14, 14, 4))
    for y in range(1, len(luma) - 1):
        for x in range(1, len(luma) - 1):
            vote = int(emphasis[y, x]) * visible[2 * y : 2 * y + 2, 2 * x : 2 * x + 2].all()
            b, g, r, here = blue[y, x], green[y, x], red[y, x], luma[y, x]
            bits = [luma[y + down, x + right] > here + 2 for down, right in AROUND]
            patterns[sum(int(bit) << place for place, bit in enumerate(bits))] += vote
            borders = HUE_BORDERS * ((b + g + r) // 2 + 30)
            row, column = (64 * (r - g) > borders).sum(), (32 * (r + g - 2 * b) > borders).sum()
            gradient = abs(luma[y, x + 1] - luma[y, x - 1]) + abs(luma[y + 1, x] - luma[y - 1, x])
            hues, spread = np.s_[row : row + 3, column : column + 3], np.outer(*[[1, 2, 1]] * 2)
            by_brightness[hues][..., sum(here > n * width for n in (1, 2, 3))] += vote * spread
            grade = sum(32 * gradient > n * (here + 30) for n in (3, 8, 20))
            by_gradient[hues][..., grade] += vote * spread
    parts = patterns, by_brightness[1:-1, 1:-1].ravel(), by_gradient[1:-1, 1:-1].ravel()
    return np.concatenate([8192 * np.sqrt(part / (part.sum() + 1)) for part in parts])


@pytest.mark.parametrize("side", [8, 10, 34, 66])
@pytest.mark.parametrize("levels", [(0, 256), (120, 130), (250, 256), (0, 20)])
def test_matches_the_reference(side, levels):
    rng = np.random.default_rng(side)
    blocks = rng.integers(*levels, (side, side, 4), np.uint8)
    image = np.ascontiguousarray(blocks.repeat(2, 0).repeat(3, 1)[1 : side + 1, :side])
    image[..., 3] = rng.choice([0, 127, 128, 255], (side, side), p=[0.03, 0.02, 0.05, 0.9])
    emphasis = rng.integers(0, 256, (side // 2, side // 2), np.uint8)
    # Roots are rounded down to 256ths.
    errors = reference(image, emphasis) - histograms(image, emphasis)
    assert errors.min() >= -1e-6 and errors.max() < 34


def test_the_largest_plain_image_fills_one_pattern():
    image = np.full((MAX_SIDE, MAX_SIDE, 4), 255, np.uint8)
    values = histograms(image, image[::2, ::2, 0].copy())
    assert np.flatnonzero(values[: PARTS[0]]).tolist() == [0]
    for part in np.split(values, np.cumsum(PARTS)[:-1]):
        assert np.linalg.norm(part) == pytest.approx(8192, rel=0.02)


def test_noise_is_not_colour_but_a_tint_or_a_small_label_is():
    rng, emphasis = np.random.default_rng(0), np.ones((64, 64), np.uint8)
    grey = np.full((128, 128, 4), 255, np.uint8)
    grey[..., :3] = rng.integers(40, 220, (16, 16, 1)).repeat(8, 0).repeat(8, 1)
    noisy, tinted, labelled = grey.copy(), grey.copy(), grey.copy()
    noisy[..., :3] += rng.integers(0, 5, (128, 128, 3), np.uint8)
    tinted[..., 2] += 10
    labelled[60:68, 60:68, :3] = 0, 0, 200
    images = grey, noisy, tinted, labelled
    found = [is_grey(histograms(image, emphasis)[-PARTS[-1] :]) for image in images]
    assert found == [True, True, False, False]


def test_a_hidden_image_gives_zeros():
    assert not histograms(np.zeros((16, 16, 4), np.uint8), np.ones((8, 8), np.uint8)).any()


@pytest.mark.parametrize("shape", [(6, 6, 4), (9, 9, 4), (194, 194, 4), (16, 18, 4), (16, 16, 3)])
def test_wrong_shapes_are_refused(shape):
    with pytest.raises(ValueError, match=r"side|shape"):
        histograms(np.zeros(shape, np.uint8), np.ones((shape[0] // 2,) * 2, np.uint8))
