"""Disturbed copies of a photo, which stand in for other days, other sides and other cameras."""

import zlib
from collections.abc import Iterator

import cv2
import numpy as np

from ommatid_node.watching.silhouette import reduced
from ommatid_node.words.vocabulary import Vocabulary

# At most, either way. All but SHIFT, a share of the side, are logarithms.
STRETCH, ZOOM, SHIFT, GAIN, CAST = 0.3, 0.25, 0.06, 0.25, 0.08
_LEVELS = np.arange(256).reshape(256, 1, 1)


def working_images(cutout: np.ndarray, recipe: type[Vocabulary]) -> Iterator[np.ndarray]:
    """Yield a photo's working image, and then its copies', which are the same each time."""
    yield (image := recipe.working_image(cutout))
    images, rng = [image], np.random.default_rng(zlib.crc32(image.tobytes()))
    cutout = reduced(cutout, 2 * len(image))
    coloured = recipe.copies - recipe.grey_copies
    for number in range(coloured):
        copy = disturbed_copy(cutout, recipe.turn, mirror=number % 2 == 1, rng=rng)
        if number == coloured - 1 and copy.shape[2] == 4:
            copy = uncut(copy, rng)
        images.append(recipe.working_image(copy))
        yield images[-1]
    yield from map(in_grey, images[: recipe.grey_copies])


def in_grey(image: np.ndarray) -> np.ndarray:
    """Return a BGR or BGRA image as a camera in night mode shows it."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return cv2.merge([grey, grey, grey, *cv2.split(image)[3:]])


def disturbed_copy(
    cutout: np.ndarray, turn: float, mirror: bool, rng: np.random.Generator
) -> np.ndarray:
    """Return the cutout in other light, turned by up to `turn` degrees and framed differently."""
    angle, stretch, zoom, right, down, gain, *cast = rng.uniform(-1, 1, 9)
    gains = [*np.exp(GAIN * gain + CAST * np.array(cast)), 1][: cutout.shape[2]]
    relit = np.minimum(_LEVELS * gains + 0.5, 255).astype(np.uint8)
    # From further round, an object looks wider or narrower, and often like its mirror image.
    sides = (-1 if mirror else 1) * np.exp(STRETCH * stretch), 1
    shape = cv2.getRotationMatrix2D((0, 0), angle * turn, 1)[:, :2] * sides
    size = np.array(cutout.shape[1::-1])
    if cutout.shape[2] == 3:
        centre = size * (0.5 + SHIFT * np.array([right, down]))
        moved = _warped(cutout, shape * np.exp(ZOOM * zoom), centre, size, cv2.BORDER_REFLECT)
        return cv2.LUT(moved, relit)
    size = (np.abs(shape) @ size).astype(int) + 2
    moved = _warped(cutout, shape, size / 2, size, cv2.BORDER_CONSTANT)
    left, top, width, height = cv2.boundingRect(_mask(moved))
    moved = moved[top : top + height, left : left + width] if width else moved
    if zoom < 0:  # A cutout has one size, but from further away it is less sharp.
        moved = cv2.GaussianBlur(moved, (5, 5), 0.3 - zoom)
    return cv2.LUT(moved, relit)


def uncut(cutout: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Put a BGRA cutout back on a background, for the times when it cannot be told from one."""
    height, width = cutout.shape[:2]
    side = int(max(height, width) * rng.uniform(1.25, 2))
    picture = np.full((side, side, 3), rng.integers(40, 220), np.uint8)
    top, left = (side - height) // 2, (side - width) // 2
    place = picture[top : top + height, left : left + width]
    place[:] = cv2.copyTo(cv2.cvtColor(cutout, cv2.COLOR_BGRA2BGR), _mask(cutout), place.copy())
    return picture


def _mask(cutout: np.ndarray) -> np.ndarray:
    return np.bitwise_and(cv2.extractChannel(cutout, 3), 128)


def _warped(
    picture: np.ndarray, shape: np.ndarray, centre: np.ndarray, size: np.ndarray, border: int
) -> np.ndarray:
    """Apply the 2×2 matrix `shape`, and bring the picture's middle to `centre`."""
    warp = np.column_stack([shape, centre - shape @ picture.shape[1::-1] / 2])
    return cv2.warpAffine(picture, warp, size.tolist(), borderMode=border)
