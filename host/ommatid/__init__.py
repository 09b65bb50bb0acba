"""Ommatid as a library. docs/library.md is its manual."""

from ommatid._model import Example, Model, train
from ommatid_host.recognition.recognizer import Answer
from ommatid_node import __version__
from ommatid_node.errors import (
    AbsentError,
    DamagedError,
    NewerFormatError,
    OlderFormatError,
    OmmatidError,
    PayloadError,
)

__all__ = [
    "AbsentError",
    "Answer",
    "DamagedError",
    "Example",
    "Model",
    "NewerFormatError",
    "OlderFormatError",
    "OmmatidError",
    "PayloadError",
    "__version__",
    "train",
]
