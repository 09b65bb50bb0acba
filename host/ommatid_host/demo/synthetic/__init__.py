"""Made-up objects, rendered from any angle, so that the demo and the tests need no photos."""

import cv2
import numpy as np

from ommatid_host.demo.synthetic.catalogue import design, object_names
from ommatid_host.demo.synthetic.solids import draw

__all__ = ["object_names", "photo", "render"]


def render(index: int, angle: float, size: int = 128) -> np.ndarray:
    """Return object `index`, turned by `angle` degrees, as BGRA that is `size` pixels long."""
    return draw(design(index), angle, size)


def photo(index: int, angle: float, size: int = 160) -> np.ndarray:
    """Return a square BGR photo of the object on a plain, dark background."""
    cutout = render(index, angle, round(size * 0.85))
    background = np.full((size, size, 3), (30, 27, 25), np.uint8)
    top, left = (size // 2 - side // 2 for side in cutout.shape[:2])
    window = background[top : top + len(cutout), left : left + cutout.shape[1]]
    behind = cv2.multiply(window, 255 - cutout[..., [3, 3, 3]], scale=1 / 255)
    window[:] = cv2.add(behind, cv2.cvtColor(cutout, cv2.COLOR_RGBA2mRGBA)[..., :3])
    return background
