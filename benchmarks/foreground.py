"""What it costs to load a photo and cut out its object, at usual and large sizes."""

import io

import cv2
import numpy as np

from benchmarks.support import protocols
from benchmarks.support.report import race
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from tests.support import synthetic
from tests.support.pages import publish, table

STILLS = """
## Still photos
A rendered object on a rendered table. OpenCV decodes and shrinks to the same size.
"""


def still(suffix: str, size: tuple[int, int]) -> list[str]:
    top = protocols.plain_table((110, 150, 185), np.random.default_rng(0))
    photo = cv2.resize(synthetic.place(top, synthetic.render(3, 30, 220)), size)
    file = cv2.imencode(suffix, photo)[1]
    picture = load_image(io.BytesIO(file.tobytes()))

    def with_opencv() -> np.ndarray:
        whole = cv2.imdecode(file, cv2.IMREAD_COLOR)
        return cv2.resize(whole, picture.shape[1::-1], interpolation=cv2.INTER_AREA)

    runners = {
        "load": lambda: load_image(io.BytesIO(file.tobytes())),
        "opencv": with_opencv,
        "cut": lambda: cut_out(picture),
    }
    times = race(runners, 3 if size[0] > 1000 else 20).values()
    return [f"{suffix[1:].upper()}, {size[0]}×{size[1]}", *(f"{1e3 * time:.2f}" for time in times)]


if __name__ == "__main__":
    cv2.setNumThreads(1)
    photos = [
        (".png", (160, 120)),
        (".jpg", (640, 480)),
        (".jpg", (4032, 3024)),
        (".jpg", (8160, 6120)),
    ]
    stills = table(
        ["Photo", "`load_image`, ms", "OpenCV, ms", "`cut_out`, ms"],
        [still(*photo) for photo in photos],
    )
    publish("foreground", "Loading and foreground", STILLS, stills)
