"""The model that a running host answers with."""

import threading
from collections.abc import Callable
from pathlib import Path

from ommatid_host.recognition import folder as files
from ommatid_host.recognition.model import Model
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_node.errors import OmmatidError

GivenNames = list[tuple[int, float, str | None]]  # a sighting's id and time, and its name if any


class ServedModel:
    """Keeps what it has read, so that an edit costs what it changes. Any thread may call it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._recognizer: Recognizer | None = None
        self._model: Model | None = None  # the newest state that was read
        self._given: dict[tuple[int, float], str] = {}
        self._followers: list[Callable[[GivenNames], object]] = []
        self._lock = threading.Lock()

    def stamp(self) -> object:
        """Return something that changes whenever the stored model does."""
        try:
            return files.stamp(self.folder)
        except (OmmatidError, OSError) as error:
            return str(error)  # loading it will say what is wrong

    def load(self) -> Recognizer:
        with self._lock:
            self._model = Model.load(self.folder, self._model)
            self._recognizer = Recognizer(self._model, self._recognizer)
            given = {
                (each.sighting, each.time): each.name
                for each in self._model.contents.examples.values()
                if each.sighting and each.time and not each.removed
            }
            changed = given.items() ^ self._given.items()
            news = [(*key, given.get(key)) for key in {key for key, _ in changed}]
            self._given = given
            for follower in self._followers if news else ():
                follower(news)
            return self._recognizer

    def edit(self, change: Callable[[Model], Model]) -> Model:
        """The host takes the change up with its next `load`."""
        return Model.edit(self.folder, change, self._model)

    def follow(self, follower: Callable[[GivenNames], object]) -> None:
        """Tell `follower` the names of taught sightings: all now, then those that change."""
        with self._lock:
            self._followers.append(follower)
            follower([(*key, name) for key, name in self._given.items()])
