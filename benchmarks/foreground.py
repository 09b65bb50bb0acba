"""What it costs to load a photo, cut out its object and watch a video, at usual and large sizes."""

import io
import itertools
import tracemalloc

import cv2
import numpy as np

from benchmarks.support import protocols
from benchmarks.support.report import race
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from ommatid_node.watching.scene import Scene
from tests.support import synthetic
from tests.support.pages import publish, table

FRAME_RATE, SECONDS = 30, 6
STILLS = """
## Still photos
A rendered object on a rendered table. OpenCV decodes and shrinks to the same size.
"""
VIDEO = f"""
## Live frames
{SECONDS} s of noisy video at {FRAME_RATE} frames a second, in which an object slides into a shelf
scene, rests and vanishes. Decoding is not counted. OpenCV's MOG2 only marks pixels, on every frame
reduced to 320 px; it is timed on the first second. Memory is the peak of Python's and NumPy's.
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


def video(size: tuple[int, int]) -> list[str]:
    rng = np.random.default_rng(0)
    empty, box = protocols.backgrounds(1, rng)[0], synthetic.render(3, 30, 220)
    noise = (3 * rng.standard_normal((2, size[1], size[0], 3), np.float32)).astype(np.int8)

    def filmed(frame: np.ndarray, takes: int) -> list[np.ndarray]:
        return [cv2.add(cv2.resize(frame, size), grain, dtype=cv2.CV_8U) for grain in noise[:takes]]

    sliding = [filmed(synthetic.place(empty, box, (20 * step, 260)), 1)[0] for step in range(16)]
    rest, bare = filmed(synthetic.place(empty, box), 2), filmed(empty, 2)
    frames = (bare * 30 + sliding + rest * 30 + bare * 30)[: SECONDS * FRAME_RATE]

    def watch() -> None:
        scene = Scene()
        cutouts = [scene.update(frame, n / FRAME_RATE) for n, frame in enumerate(frames)]
        assert sum(cutout is not None for cutout in cutouts) == 1

    def with_opencv() -> None:
        subtractor = cv2.createBackgroundSubtractorMOG2()
        for frame in itertools.islice(frames, FRAME_RATE):
            subtractor.apply(cv2.resize(frame, (320, 320 * size[1] // size[0])))

    ours, theirs = race({"scene": watch, "opencv": with_opencv}, 3).values()
    tracemalloc.start()
    watch()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    cells = 1e3 * ours / SECONDS, 1e3 * theirs, peak / 1e6
    return [f"{size[0]}×{size[1]}", *(f"{cell:.1f}" for cell in cells)]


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
    header = ["Frames", "`Scene`, ms a second", "MOG2, ms a second", "`Scene`, MB"]
    videos = table(header, [video(size) for size in [(640, 480), (1920, 1080)]])
    publish("foreground", "Loading and foreground", STILLS, stills, VIDEO, videos)
