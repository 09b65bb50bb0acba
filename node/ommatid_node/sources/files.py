"""Sources that read files. They never drop a frame, and carry their own timeline."""

import itertools
import logging
import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ommatid_node.errors import OmmatidError
from ommatid_node.sources.frames import Frame, Source, reduced
from ommatid_node.sources.opencv import open_capture
from ommatid_node.sources.timeline import in_order, with_stills

log = logging.getLogger(__name__)

STILL_INTERVAL = 1.0  # seconds
_USUAL_RATE = 25.0  # frames a second, for a file that does not say


def is_image_file(path: Path) -> bool:
    path.open("rb").close()  # OpenCV would not say why it cannot read it
    if path.suffix.lower() == ".gif":
        capture = open_capture(str(path.absolute()), cv2.CAP_FFMPEG)
        return not (capture.grab() and capture.grab())  # an animation is a video
    if not cv2.haveImageReader(str(path)):
        return False
    from ommatid_node.sources.images import is_image_name  # only now: video can spare Pillow

    return is_image_name(path.name)  # Motion JPEG starts as an image does


class ImageFiles(Source):
    """One image, or those in a folder and its subfolders, in natural order.

    An unreadable one gives an empty picture, so that a station's folders stay in step.
    """

    stills = True

    def __init__(self, path: Path, loop: bool) -> None:
        from ommatid_node.sources import images

        paths = images.images_below(path) if path.is_dir() else [path]
        if not paths:
            raise OmmatidError(f"{path} holds no images")
        self._load = images.load_image
        self._paths = enumerate(itertools.cycle(paths) if loop else paths)
        self._count = len(paths)
        self._unreadable: set[Path] = set()

    def read(self, timeout: float) -> Frame | None:
        for index, path in () if self.finished else self._paths:
            try:
                picture = self._load(path)
            except OmmatidError as error:
                if len(self._unreadable | {path}) == self._count:
                    raise
                if path not in self._unreadable:
                    log.warning("%s", error)
                self._unreadable.add(path)
                picture = np.zeros((0, 0, 3), np.uint8)
            else:
                self._unreadable.discard(path)
            return Frame(picture, index * STILL_INTERVAL)
        self.finished = True
        return None


class VideoFile(Source):
    reduction = 1.0  # how many times larger the file's frames are than those given

    def __init__(self, path: Path, loop: bool) -> None:
        self._path = path
        self._open()
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self._step = 1 / (rate if 0 < rate < math.inf else _USUAL_RATE)
        self._frames = self._play(loop)

    def read(self, timeout: float) -> Frame | None:
        frame = None if self.finished else next(self._frames, None)
        if frame is None:
            self.close()
        return frame

    def close(self) -> None:
        super().close()
        self._capture.release()

    def _open(self) -> None:
        # FFmpeg would take what comes before a colon in a relative name for a protocol.
        self._capture = open_capture(str(self._path.absolute()), cv2.CAP_FFMPEG)
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones record sideways
        if not self._capture.grab():
            raise OmmatidError(f"cannot read {self._path}: it is not a video, or is damaged")

    def _play(self, loop: bool) -> Iterator[Frame]:
        start = 0.0
        while True:
            time = None
            for picture, time in with_stills(in_order(self._decode(), self._step), self._step):
                yield Frame(picture, start + time)
            if not loop or time is None:
                return
            start += time + self._step
            self._capture.release()
            self._open()

    def _decode(self) -> Iterator[tuple[np.ndarray, float]]:
        grabbed = True
        while grabbed:
            stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            decoded, whole = self._capture.retrieve()
            if decoded:
                picture = reduced(whole)
                self.reduction = max(whole.shape[:2]) / max(picture.shape[:2])
                yield picture, stamp
            grabbed = self._capture.grab()
