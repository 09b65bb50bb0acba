"""Opening OpenCV's captures quietly and lightly."""

import os

import cv2


def open_capture(name: str, backend: int, *properties: int) -> cv2.VideoCapture:
    """`properties` alternate keys and values. The result may have failed to open."""
    # We report failures ourselves, once. OpenCV's and FFmpeg's messages repeat and quote passwords.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    if "OPENCV_LOG_LEVEL" not in os.environ:
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # it moved after OpenCV 4.6
    if backend == cv2.CAP_FFMPEG and hasattr(cv2, "CAP_PROP_N_THREADS"):
        properties += (cv2.CAP_PROP_N_THREADS, 1)  # each decoder thread holds frames of its own
    return cv2.VideoCapture(name, backend, properties)
