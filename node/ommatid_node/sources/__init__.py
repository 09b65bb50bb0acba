"""Where a camera's frames come from, chosen by one string."""

from functools import partial
from pathlib import Path

from ommatid_node.errors import OmmatidError
from ommatid_node.sources import cameras
from ommatid_node.sources.files import ImageFiles, VideoFile, is_image_file
from ommatid_node.sources.frames import Frame, Source
from ommatid_node.sources.live import LiveSource

__all__ = ["Frame", "Source", "open_source"]


def open_source(spec: str, loop: bool = False) -> Source:
    """Open a folder of images, an image, a video file, /dev/videoN, picamera2, rtsp://… or auto.

    With `loop`, files start again at their end. A missing file raises; a missing camera is
    waited for.
    """
    word = spec.strip().lower()
    if word == "auto":
        return LiveSource(word, cameras.first_camera)
    if word == "picamera2":
        return LiveSource(word, cameras.RibbonCamera)
    if word.startswith(("rtsp://", "rtsps://")):
        url = spec.strip()
        return LiveSource(cameras.without_secrets(url), partial(cameras.network_camera, url))
    path = Path(spec).expanduser()
    if word.startswith(("/dev/video", "/dev/v4l/")) or path.is_char_device():
        return LiveSource(spec, partial(cameras.v4l2_camera, path))
    if not word or not (path.is_dir() or path.is_file()):
        raise OmmatidError(
            f"source {cameras.without_secrets(spec)!r} is not a folder, a file, /dev/videoN, "
            "picamera2, rtsp://… or auto"
        )
    if path.is_dir() or is_image_file(path):
        return ImageFiles(path, loop)
    return VideoFile(path, loop)
