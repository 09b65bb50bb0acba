"""A model: the cameras' profile, and the objects that only the host knows."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import log
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from ommatid_host.recognition.classifier import fit_weights
from ommatid_host.recognition.confidence import USUAL, calibrate
from ommatid_host.recognition.enrolled import Enrolled, count_words
from ommatid_node.errors import AbsentError, DamagedError, OmmatidError
from ommatid_node.profile import FILE_NAME, Profile, load_profile
from ommatid_node.storage import from_file_bytes, locked, to_file_bytes, write_atomically
from ommatid_node.words.vocabulary import BagVocabulary

FORMAT = 1
MAX_OBJECTS = 5_000
MAX_ENROLLED = 300_000
MAX_NAME_LENGTH = 200


def object_name(text: str) -> str:
    """Return the one spelling of a name, whether it was typed or read from a folder."""
    name = unicodedata.normalize("NFC", text).strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise OmmatidError(f"an object's name takes 1 to {MAX_NAME_LENGTH} characters")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise OmmatidError(f"the name {name!r} holds a control character or is not UTF-8")
    return name


@dataclass(frozen=True, eq=False)
class Model:
    """Never changed in place: each edit returns a new model."""

    profile: Profile
    objects: tuple[str, ...]
    photos: Mapping[str, bytes]  # a small JPEG of each object that came from photos
    enrolled: Enrolled
    weights: csr_array  # the classifier's
    calibration: np.ndarray
    taught: frozenset[str] = frozenset()  # objects with views that came from no photo

    @classmethod
    def empty(cls, profile: Profile) -> "Model":
        nothing = csr_array((0, 0), dtype=np.float32)
        return cls(profile, (), {}, Enrolled.empty(profile.word_count), nothing, USUAL)

    def features(self, views: Sequence[np.ndarray]) -> csr_array:
        """Return a 0/1 row for each view's words, for the classifier to compare."""
        vocabulary = self.profile.vocabulary
        assert isinstance(vocabulary, BagVocabulary)
        return count_words(list(map(vocabulary.features, views)), vocabulary.feature_count)

    def _refitted(
        self, objects: Sequence[str], photos: Mapping[str, bytes], views: Enrolled
    ) -> "Model":
        features, calibration = self.features(views.words()), self.calibration
        earlier = (self.features(self.enrolled.words()), self.weights) if self.objects else None
        with threadpool_limits(1):  # Threads only slow down thousands of small solves.
            weights = fit_weights(features, views.labels, earlier)
            # A calibration moves slowly, so it is redone with each tenth more or fewer views.
            if int(log(1 + len(views), 1.1)) != int(log(1 + len(self.enrolled), 1.1)):
                calibration = calibrate(features, views.labels, views.sources)
        taught = self.taught.intersection(objects)
        return Model(self.profile, tuple(objects), photos, views, weights, calibration, taught)

    def with_views(
        self,
        views: Mapping[str, Sequence[np.ndarray]],
        photos: Mapping[str, bytes] | None = None,
        copies: int = 0,
    ) -> "Model":
        """Add objects, or views of known ones. Each view is followed by `copies` of itself."""
        numbers = {name: number for number, name in enumerate(self.objects)}
        words: list[np.ndarray] = []
        labels: list[int] = []
        for name, added in views.items():
            if not any(map(len, added)):
                raise OmmatidError(f"every view of {name!r} is featureless")
            words += added
            labels += [numbers.setdefault(object_name(name), len(numbers))] * len(added)
        if len(numbers) > MAX_OBJECTS or len(self.enrolled) + len(words) > MAX_ENROLLED:
            raise OmmatidError(
                f"a model holds {MAX_OBJECTS} objects and {MAX_ENROLLED} views at most"
            )
        rows = np.flatnonzero([len(view) for view in words])
        enrolled = self.enrolled.extended(
            count_words(words, self.profile.word_count)[rows],
            np.array(labels, np.int32)[rows],
            rows // (1 + copies),
        )
        photos = {object_name(name): photo for name, photo in (photos or {}).items()}
        model = self._refitted(list(numbers), {**photos, **self.photos}, enrolled)
        return replace(model, taught=self.taught | (set(map(object_name, views)) - set(photos)))

    def without(self, *names: str) -> "Model":
        gone = [self._number(name) for name in names]
        objects = [name for number, name in enumerate(self.objects) if number not in gone]
        photos = {name: self.photos[name] for name in objects if name in self.photos}
        kept = np.flatnonzero(~np.isin(self.enrolled.labels, gone))
        return self._refitted(objects, photos, self.enrolled.take(kept))

    def renamed(self, old: str, new: str) -> "Model":
        old, new = self.objects[self._number(old)], object_name(new)
        if new != old and new in self.objects:
            raise OmmatidError(f"there is already an object named {new!r}")
        return replace(
            self,
            objects=tuple(new if name == old else name for name in self.objects),
            photos={new if name == old else name: photo for name, photo in self.photos.items()},
            taught=frozenset(new if name == old else name for name in self.taught),
        )

    def _number(self, name: str) -> int:
        if object_name(name) not in self.objects:
            raise AbsentError(f"the model has no object named {name!r}")
        return self.objects.index(object_name(name))

    def save(self, folder: Path) -> None:
        """Write the model. Until the last step, the folder still opens as the old model."""
        counts = self.enrolled.counts
        photos = [self.photos.get(name, b"") for name in self.objects]
        arrays = {
            "words": counts.indices.astype(np.uint16),
            "counts": counts.data.astype(np.uint16),
            "starts": counts.indptr,
            "labels": self.enrolled.labels,
            "sources": self.enrolled.sources,
            "photos": np.frombuffer(b"".join(photos), np.uint8),
            "photo_starts": np.cumsum([0, *map(len, photos)]),
            "weights": self.weights.data,
            "weighted_views": self.weights.indices,
            "weight_starts": self.weights.indptr,
            "calibration": self.calibration,
        }
        folder.mkdir(parents=True, exist_ok=True)
        path = _objects_file(folder, self.profile)
        fields = {"objects": self.objects, "taught": sorted(self.taught)}
        write_atomically(path, to_file_bytes("objects", FORMAT, fields, arrays))
        write_atomically(folder / FILE_NAME, self.profile.to_bytes())
        for outdated in set(folder.glob("objects-????????.omo")) - {path}:
            outdated.unlink()

    @classmethod
    def load(cls, folder: Path) -> "Model":
        if not folder.is_dir():
            raise AbsentError(f"{folder} is not a model folder; `ommatid train` makes one")
        profile = load_profile(folder)
        path = _objects_file(folder, profile)
        if not path.exists():
            raise DamagedError(f"{folder} lacks {path.name}; copy the whole model, or train again")
        fields, arrays = from_file_bytes(path.read_bytes(), "objects", FORMAT, path)
        counts = csr_array(
            (arrays["counts"].astype(np.float32), arrays["words"], arrays["starts"]),
            (len(arrays["labels"]), profile.word_count),
        )
        jpegs = np.split(arrays["photos"], arrays["photo_starts"][1:])
        objects = tuple(fields["objects"])
        photos = {n: jpeg.tobytes() for n, jpeg in zip(objects, jpegs, strict=False) if jpeg.size}
        enrolled = Enrolled(counts, arrays["labels"], arrays["sources"])
        weights = csr_array(
            (arrays["weights"], arrays["weighted_views"], arrays["weight_starts"]),
            (len(objects), len(enrolled)),
        )
        taught = frozenset(fields["taught"])
        return cls(profile, objects, photos, enrolled, weights, arrays["calibration"], taught)

    @staticmethod
    def stamp(folder: Path) -> tuple[int, int]:
        """Return a value that changes with each save, which ends by replacing the profile."""
        status = (folder / FILE_NAME).stat()
        return status.st_ino, status.st_mtime_ns

    @classmethod
    def edit(cls, folder: Path, change: Callable[["Model"], "Model"]) -> "Model":
        """Load, change and save under a lock, so that two writers cannot lose each other's work."""
        with locked(folder):
            model = change(cls.load(folder))
            model.save(folder)
        return model


def _objects_file(folder: Path, profile: Profile) -> Path:
    # Named after the profile, so that replacing the profile switches both files at once.
    return folder / f"objects-{profile.digest[:4].hex()}.omo"
