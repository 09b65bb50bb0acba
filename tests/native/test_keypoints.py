"""The keypoint kernel against plain sums of pixels, with no integral image and no 16-bit wrap."""

import math

import cv2
import numpy as np
import pytest

from ommatid_native.keypoints import DIMENSIONS, MAX_SIDE, describe_keypoints

LAYERS = [(0, 3), (0, 5), (0, 7), (1, 5), (1, 7), (2, 5), (2, 7), (3, 5), (3, 7)]  # octave, lobe


def pyramid(image):
    greys = [image.astype(np.int64) @ (1, 2, 1) >> 3]
    for _ in range(3):
        height, width = (side // 2 for side in greys[-1].shape)
        blocks = greys[-1][: 2 * height, : 2 * width].reshape(height, 2, width, 2)
        greys.append(blocks.sum(axis=(1, 3)) + 2 >> 2)
    return greys


def blobs(grey, lobe):
    """Yield the strength, y and x of each local maximum of the Hessian's determinant."""
    size, margin = 3 * lobe, (lobe + 1) // 2
    if min(grey.shape) < size:
        return
    xx_filter, xy_filter = np.zeros((2, size, size), np.int64)
    xx_filter[margin:-margin] = np.repeat([1, -2, 1], lobe)
    signs = np.repeat([1, 0, -1], [lobe, 1, lobe])
    xy_filter[margin - 1 : 1 - margin, margin - 1 : 1 - margin] = np.outer(signs, signs)
    windows = np.lib.stride_tricks.sliding_window_view(grey, (size, size))
    xx, yy, xy = (np.einsum("yxij,ij", windows, f).T for f in (xx_filter, xx_filter.T, xy_filter))
    determinant = xx * yy - xy * (xy - (xy >> 3) - (xy >> 4))
    for y, x in np.argwhere(determinant[1:-1, 1:-1] > 0):
        if determinant[y : y + 3, x : x + 3].argmax() == 4:
            yield (
                int(determinant[y + 1, x + 1]) * 64 // lobe**4,
                y + 1 + size // 2,
                x + 1 + size // 2,
            )


def grid(side):
    return [(u, v) for v in range(1 - side, side, 2) for u in range(1 - side, side, 2)]


def gradients(grey, x, y, lobe, side, cosine, sine):
    radius = (lobe + 1) // 2
    for u, v in grid(side):
        across = np.clip(
            x + 1 + (lobe * (u * cosine - v * sine) >> 14), radius, grey.shape[1] - radius
        )
        down = np.clip(y + 1 + (lobe * (u * sine + v * cosine) >> 14), radius, len(grey) - radius)
        patch = grey[down - radius : down + radius, across - radius : across + radius]
        dx = patch[:, radius:].sum() - patch[:, :radius].sum()
        yield int(dx), int(patch[radius:].sum() - patch[:radius].sum())


def direction(grey, x, y, lobe):
    sums = np.zeros((16, 2), np.int64)
    for (u, v), (dx, dy) in zip(grid(8), gradients(grey, x, y, lobe, 8, 4096, 0), strict=True):
        sector = sum(abs(dy) * run > abs(dx) * rise for rise, run in [(5, 12), (1, 1), (12, 5)])
        sector = 7 - sector if dx < 0 else sector
        sums[15 - sector if dy < 0 else sector] += max(0, 66 - u * u - v * v) * np.array([dx, dy])
    windows = sums + np.roll(sums, -1, axis=0) + np.roll(sums, -2, axis=0)
    best = windows[(windows**2).sum(axis=1).argmax()] if windows.any() else np.array([1, 0])
    return [int(part * 4096 / math.isqrt(best @ best)) for part in best]


def shape_of(grey, x, y, lobe, cosine, sine):
    dx, dy = np.array(list(gradients(grey, x, y, lobe, 12, cosine, sine)), np.int64).T
    du, dv = (dx * cosine + dy * sine) >> 12, (dy * cosine - dx * sine) >> 12
    sums = np.array([du, dv, abs(du), abs(dv)]).reshape(4, 4, 3, 4, 3).sum(axis=(2, 4)).ravel()
    return (128 + (sums * ((120 << 16) // math.isqrt(1 + sums @ sums)) >> 16)).tolist()


def colour_of(image, x, y, size, cosine, sine):
    u, v = np.array(grid(4)).T
    across = np.clip(x + (size * (u * cosine - v * sine) + 2**14 >> 15), 0, image.shape[1] - 1)
    down = np.clip(y + (size * (u * sine + v * cosine) + 2**14 >> 15), 0, len(image) - 1)
    pixels = image[down, across].astype(np.int64)
    zones = [8 * pixels[zone].mean(axis=0) for zone in (u == -3, abs(u) == 1, u == 3)]
    values = []
    for blue, green, red in zones:
        total = blue + green + red + 400
        values += [(red - green) * 127 / total, (red + green - 2 * blue) * 63 / total]
    behind, middle, ahead = (zone.sum() for zone in zones)
    values += [middle // 48 - 128, (ahead - behind) * 32 / (ahead + behind + 400)]
    return [128 + int(value) for value in values]


def reference(image, limit, threshold):
    greys = pyramid(image)
    found = [
        (strength, layer, y, x)
        for layer, (octave, lobe) in enumerate(LAYERS)
        for strength, y, x in blobs(greys[octave], lobe)
        if strength >= threshold
    ]
    points, descriptors = [], []
    for strength, layer, y, x in sorted(found, reverse=True)[:limit]:
        octave, lobe = LAYERS[layer]
        turn = direction(greys[octave], x, y, lobe)
        place = [int((x + 0.5) * 2**octave), int((y + 0.5) * 2**octave), 3 * lobe * 2**octave]
        points.append([*place, strength, *turn])
        descriptors.append(
            shape_of(greys[octave], x, y, lobe, *turn) + colour_of(image, *place, *turn)
        )
    return points, descriptors


def blotches(height, width, grain=6):
    small = np.random.default_rng(width).integers(
        0, 256, (height // grain + 1, width // grain + 1, 3)
    )
    return cv2.resize(small.astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)


def chequers(height, width, side):
    """Full contrast in squares of a lobe's size gives the largest sums, and many ties."""
    board = np.add.outer(np.arange(height) // side, np.arange(width) // side) % 2 * 255
    return np.dstack([board.astype(np.uint8)] * 3)


@pytest.mark.parametrize(
    "image",
    [
        *(blotches(*size) for size in [(1, 1), (10, 40), (11, 11), (37, 53), (23, 1031)]),
        blotches(24, 521, 2),
        blotches(199, 211, 45),
        chequers(45, 67, 7),
        np.ascontiguousarray(chequers(40, 40, 7) & chequers(1, 40, 7)),
    ],
    ids=lambda image: str(image.shape[:2]),
)
@pytest.mark.parametrize(
    ("limit", "threshold"),
    [
        (5, 1),
        pytest.param(60, 1, marks=pytest.mark.native_only),
        pytest.param(60, 9000, marks=pytest.mark.native_only),
    ],
)
def test_matches_the_reference(image, limit, threshold):
    points, descriptors = describe_keypoints(image, limit, threshold)
    assert (points.tolist(), descriptors.tolist()) == reference(image, limit, threshold)


def test_strips_of_a_wide_image_meet_without_gap_or_overlap():
    image = blotches(40, 1100, 2)
    points, _ = describe_keypoints(image, 20_000)
    expected = [[x, y] for strength, y, x in blobs(pyramid(image)[0], 3) if strength]
    assert sorted(points[points[:, 2] == 9, :2].tolist()) == sorted(expected)


@pytest.mark.parametrize("radius", [3, 6, 12, 24])
def test_a_disc_is_found_at_its_centre_and_in_proportion(radius):
    image = cv2.circle(np.zeros((240, 240, 3), np.uint8), (130, 110), radius, (255, 255, 255), -1)
    [[x, y, size, *_]], _ = describe_keypoints(image, 1)
    assert math.dist((x, y), (130, 110)) <= radius / 4
    assert 2.5 * radius <= size <= 5.5 * radius


@pytest.mark.parametrize("angle", [25, 90, 135, 200])
def test_descriptors_find_their_points_again_in_a_turned_image(angle):
    image = cv2.bitwise_and(
        blotches(256, 256, 9),
        cv2.circle(np.zeros((256, 256, 3), np.uint8), (128, 128), 125, (255,) * 3, -1),
    )
    warp = cv2.getRotationMatrix2D((128, 128), angle, 1)
    points, descriptors = describe_keypoints(image, 150)
    others, candidates = describe_keypoints(cv2.warpAffine(image, warp, (256, 256)), 400)
    nearest = ((descriptors[:, None].astype(np.int64) - candidates) ** 2).sum(axis=2).argmin(axis=1)
    errors = np.hypot(*(points[:, :2] @ warp[:, :2].T + warp[:, 2] - others[nearest, :2]).T)
    assert np.mean(errors < 5) > 0.5


def test_a_blank_image_has_no_keypoints():
    for shape in [(100, 100, 3), (0, 5, 3)]:
        assert describe_keypoints(np.full(shape, 77, np.uint8), 10)[1].shape == (0, DIMENSIONS)


@pytest.mark.parametrize(
    "arguments",
    [
        (np.zeros((20, 20), np.uint8), 5),
        (np.zeros((20, 20, 3), np.float32), 5),
        (np.zeros((20, 40, 3), np.uint8)[:, ::2], 5),
        (np.zeros((1, MAX_SIDE + 1, 3), np.uint8), 5),
        (np.zeros((20, 20, 3), np.uint8), 0),
        (np.zeros((20, 20, 3), np.uint8), 5, 0),
        (None, 5),
    ],
)
def test_bad_arguments_never_reach_the_c(arguments):
    with pytest.raises((TypeError, ValueError)):
        describe_keypoints(*arguments)
