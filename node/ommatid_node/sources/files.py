"""Sources that read files. They never drop a frame, and carry their own timeline."""

import itertools
import logging
import math
from pathlib import Path

import cv2

from ommatid_node.errors import OmmatidError
from ommatid_node.sources.frames import Frame, Source, reduced
from ommatid_node.sources.opencv import open_capture

log = logging.getLogger(__name__)

STILL_INTERVAL = 1.0  # seconds
_USUAL_RATE = 25.0  # frames a second, for a file that does not say


def is_image_file(path: Path) -> bool:
    path.open("rb").close()  # OpenCV would not say why it cannot read it
    if not cv2.haveImageReader(str(path)):
        return False
    from ommatid_node.sources.images import is_image_name  # only now: video can spare Pillow

    return is_image_name(path.name)  # Motion JPEG starts as an image does


class ImageFiles(Source):
    """One image, or those in a folder and its subfolders, in natural order."""

    stills = True

    def __init__(self, path: Path, loop: bool) -> None:
        from ommatid_node.sources import images

        paths = [path]
        if path.is_dir():
            paths = [
                found
                for found in sorted(path.rglob("*"), key=images.natural_order)
                if images.is_image_name(found.name)
                and not any(map(images.is_hidden, found.relative_to(path).parts))
            ]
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
            else:
                self._unreadable.discard(path)
                return Frame(picture, index * STILL_INTERVAL)
        self.finished = True
        return None


class VideoFile(Source):
    _grabbed: bool  # whether a frame waits to be retrieved
    _stamp: float  # the file's own time for the frame before it

    def __init__(self, path: Path, loop: bool) -> None:
        self._path = path
        self._loop = loop
        self._start()
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self._step = 1 / (rate if 0 < rate < math.inf else _USUAL_RATE)
        self._time = -self._step

    def read(self, timeout: float) -> Frame | None:
        if not self._grabbed and self._loop and not self.finished:
            self._capture.release()
            self._start()
        if not self._grabbed:
            self.close()
            return None
        # Phones vary their frame rate, so prefer the file's stamps, where it has usable ones.
        stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        self._time += stamp - self._stamp if stamp > self._stamp else self._step
        self._stamp = stamp
        decoded, picture = self._capture.retrieve()
        self._grabbed = self._capture.grab()
        return Frame(reduced(picture), self._time) if decoded else None

    def close(self) -> None:
        super().close()
        self._grabbed = False
        self._capture.release()

    def _start(self) -> None:
        # FFmpeg would take what comes before a colon in a relative name for a protocol.
        self._capture = open_capture(str(self._path.absolute()), cv2.CAP_FFMPEG)
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones record sideways
        self._stamp = math.inf
        self._grabbed = self._capture.grab()
        if not self._grabbed:
            raise OmmatidError(f"cannot read {self._path}: it is not a video, or is damaged")
