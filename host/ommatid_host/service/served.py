"""The model that a running host answers with."""

from collections.abc import Callable
from pathlib import Path

from ommatid_host.recognition.model import Model
from ommatid_host.recognition.recognizer import Recognizer

GivenNames = list[tuple[int, float, str | None]]  # a sighting's id and time, and its name if any


class ServedModel:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._followers: list[Callable[[GivenNames], object]] = []

    def stamp(self) -> object:
        """Return something that changes whenever the stored model does."""
        try:
            return Model.stamp(self.folder)
        except OSError:
            return None  # loading it will say what is wrong

    def load(self) -> Recognizer:
        return Recognizer(Model.load(self.folder))

    def follow(self, follower: Callable[[GivenNames], object]) -> None:
        """Tell `follower` the names of taught sightings: all now, then those that change."""
        self._followers.append(follower)
