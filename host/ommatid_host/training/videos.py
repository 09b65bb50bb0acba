"""Takes photos of an object from a video of it."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ommatid_node.errors import OmmatidError
from ommatid_node.sources.files import VideoFile
from ommatid_node.sources.frames import Frame
from ommatid_node.sources.images import Still

SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".3gp", ".mts", ".mpg"})
MOST_STILLS = 48
_SHORTEST_STRETCH = 3  # frames, so that even a short clip leaves a choice
_BLURRED = 0.2  # of the median sharpness: a swing of the camera, or a fade to black
_QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 95]


class _Candidate(NamedTuple):
    sharpness: float
    frame: Frame


def stills(path: Path) -> list[Still]:
    """Cut a video into equal stretches, and return the sharpest frame of each.

    Files misstate their length, so the stretches double whenever there would be too many.
    """
    best: list[_Candidate] = []
    stretch, count = _SHORTEST_STRETCH, 0
    video = VideoFile(path, loop=False)
    try:
        while not video.finished:
            if (frame := video.read(0)) is None:
                continue
            if count == MOST_STILLS * stretch:
                best, stretch = list(map(_sharper, best[::2], best[1::2])), 2 * stretch
            candidate = _Candidate(_sharpness(frame.picture), frame)
            best.append(_sharper(best.pop(), candidate) if count % stretch else candidate)
            count += 1
    finally:
        video.close()
    if not best:
        raise OmmatidError(f"cannot read {path}: none of its frames decodes")
    least = _BLURRED * np.median([candidate.sharpness for candidate in best])
    return [_still(path, frame) for sharpness, frame in best if sharpness >= least]


def _still(path: Path, frame: Frame) -> Still:
    jpeg = cv2.imencode(".jpg", frame.picture, _QUALITY)[1].tobytes()
    return Still(f"{path} at {frame.time:.2f} s", jpeg)


def _sharper(first: _Candidate, second: _Candidate) -> _Candidate:
    return second if second.sharpness > first.sharpness else first


def _sharpness(picture: np.ndarray) -> float:
    """The variance of the Laplacian, at half size so that noise counts for less."""
    grey = cv2.pyrDown(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY))
    return float(cv2.Laplacian(grey, cv2.CV_16S).var())
