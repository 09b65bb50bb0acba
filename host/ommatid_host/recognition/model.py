"""A model: the cameras' profile, and the examples of the objects that only the host knows."""

import json
import unicodedata
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ommatid_host.names import name_key, tidy
from ommatid_host.recognition import folder as files
from ommatid_host.recognition import overlap, store
from ommatid_host.recognition.cutouts import small_jpeg, unpack_cutout
from ommatid_host.recognition.enrolled import Enrolled
from ommatid_host.recognition.examples import Example
from ommatid_host.recognition.store import Contents, Edit, Pictures, StoredPictures
from ommatid_node.errors import AbsentError, DamagedError, OmmatidError
from ommatid_node.profile import Profile
from ommatid_node.storage import clear_drafts, locked
from ommatid_node.words.vocabulary import BagVocabulary

MAX_OBJECTS = 5_000
MAX_STORED_VIEWS = 500_000
MAX_NAME_LENGTH = 200
UNDOABLE_EDITS = 50
PORTRAIT_SIDE = 160


def object_name(text: str) -> str:
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text.strip()):
        raise OmmatidError(f"the name {text!r} holds a control character or is not UTF-8")
    if not 0 < len(name := tidy(text)) <= MAX_NAME_LENGTH:
        raise OmmatidError(f"an object's name takes 1 to {MAX_NAME_LENGTH} characters")
    return name


def check_size(objects: int, views: int) -> None:
    if objects > MAX_OBJECTS:
        raise OmmatidError(f"a model holds at most {MAX_OBJECTS:,} objects, not {objects:,}")
    if views > MAX_STORED_VIEWS:
        raise OmmatidError(
            f"a model holds at most {MAX_STORED_VIEWS:,} views, not {views:,}; each photo's copies "
            "count, and so do removed examples until `ommatid objects purge`"
        )


@dataclass(frozen=True, eq=False)
class Model:
    """Never changed in place: each edit returns a new model, which can undo it."""

    profile: Profile
    contents: Contents

    @classmethod
    def of(
        cls,
        profile: Profile,
        examples: Iterable[Example] = (),
        pictures: Pictures | None = None,
        edits: tuple[Edit, ...] = (),
    ) -> "Model":
        contents = Contents({each.id: each for each in examples}, pictures or {}, edits)
        return cls(profile, contents)._fitted(None)

    @cached_property
    def groups(self) -> dict[str, list[Example]]:
        """Each object's examples. An object exists for as long as it has any."""
        groups: dict[str, list[Example]] = {}
        for example in self.contents.examples.values():
            if not example.removed:
                groups.setdefault(example.name, []).append(example)
        return groups

    @cached_property
    def objects(self) -> tuple[str, ...]:
        return tuple(self.groups)

    @cached_property
    def view_count(self) -> int:
        return sum(each.view_count for each in self.contents.examples.values())

    @cached_property
    def enrolled(self) -> Enrolled:
        return Enrolled.of(self.groups.values(), self.profile.word_count)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {name_key(name): name for name in reversed(self.groups)}

    def spelling(self, name: str) -> str:
        """Return the name of the object that `name` means, or else the name for a new one."""
        if name in self.groups:  # format 1 may hold names that differ only in case or spacing
            return name
        return self._spellings.get(name_key(name)) or object_name(name)

    def examples(self, name: str | None = None, removed: bool = False) -> list[Example]:
        """Return the examples of one object or of all; or else those that were removed."""
        if name is not None and not removed:
            return self.groups[self._known(name)]
        found = [each for each in self.contents.examples.values() if bool(each.removed) == removed]
        return [each for each in found if name is None or name_key(each.name) == name_key(name)]

    def example(self, id: str) -> Example:
        if id not in self.contents.examples:
            raise AbsentError(f"the model has no example {id!r}")
        return self.contents.examples[id]

    def cutouts(self, example: Example) -> tuple[bytes, ...]:
        found = self.contents.pictures.get(example.id, ()) if example.pictures else ()
        if len(found) != example.pictures:
            raise DamagedError(f"the model is damaged: example {example.id} has lost its picture")
        return found

    def pictured(self, name: str) -> Example | None:
        """Return the example whose picture stands for an object."""
        return next((each for each in self.groups.get(name, ()) if each.pictures), None)

    def portrait(self, name: str) -> bytes | None:
        example = self.pictured(name)
        return (
            small_jpeg(unpack_cutout(self.cutouts(example)[0]), PORTRAIT_SIDE) if example else None
        )

    def _known(self, name: str) -> str:
        if (found := self.spelling(name)) not in self.groups:
            raise AbsentError(f"the model has no object named {name!r}")
        return found

    def changed(
        self, title: str, examples: Iterable[Example], pictures: Pictures | None = None
    ) -> "Model":
        """Add examples, or put them in place of those with their ids. `title` names the edit."""
        held = self.contents.examples
        changed = [each for each in examples if each != held.get(each.id)]
        places = {e.id: (old := held.get(e.id)) and (old.name, old.removed) for e in changed}
        edits = (*self.contents.edits, Edit(title, json.dumps(places)))[-UNDOABLE_EDITS:]
        return self._with(changed, edits, pictures) if changed else self

    def undone(self) -> "Model":
        """Take back the last edit. What that had added becomes removed, and can be restored."""
        if not self.contents.edits:
            raise OmmatidError("there is nothing to undo")
        held, removal, earlier = self.contents.examples, self._next_removal(), []
        for id, place in json.loads(self.contents.edits[-1].places).items():
            if id in held:  # training may have dropped it since
                name, removed = place or (held[id].name, removal)
                earlier.append(held[id]._replace(name=name, removed=removed))
        return self._with(earlier, self.contents.edits[:-1])

    def renamed(self, old: str, new: str) -> "Model":
        old, new = self._known(old), object_name(new)
        if (other := self.spelling(new)) != old and other in self.groups:
            raise OmmatidError(f"there is already an object named {other!r}; merge them instead")
        return self._relabelled(f"rename {old!r} to {new!r}", [old], new)

    def merged(self, names: Sequence[str], into: str) -> "Model":
        names, into = list(map(self._known, names)), self._known(into)
        return self._relabelled(f"merge {_listed(names)} into {into!r}", names, into)

    def without(self, *names: str) -> "Model":
        examples = [each for name in names for each in self.examples(name)]
        return self._removed(f"remove {_listed(names)}", examples)

    def restored(self, *names: str) -> "Model":
        """Bring back what was last removed of each object."""
        ids = []
        for name in names:
            if not (removed := self.examples(name, removed=True)):
                raise AbsentError(f"nothing of an object named {name!r} has been removed")
            last = max(each.removed for each in removed)
            ids += [each.id for each in removed if each.removed == last]
        return self.with_examples_restored(ids)

    def with_examples_moved(self, ids: Sequence[str], name: str) -> "Model":
        name = self.spelling(name)
        moved = [self.example(id)._replace(name=name, removed=0) for id in ids]
        return self.changed(f"move {_counted(ids)} to {name!r}", moved)

    def without_examples(self, ids: Sequence[str]) -> "Model":
        examples = [each for each in map(self.example, ids) if not each.removed]
        return self._removed(f"remove {_counted(ids)}", examples)

    def with_examples_restored(self, ids: Sequence[str]) -> "Model":
        names: dict[str, str] = {}
        restored = [
            each._replace(
                name=names.setdefault(name_key(each.name), self.spelling(each.name)), removed=0
            )
            for each in map(self.example, ids)
        ]
        return self.changed(f"restore {_counted(ids)}", restored)

    def purged(self) -> "Model":
        """Forget removed examples for good, and with them what could be undone."""
        examples = {each.id: each for each in self.examples()}
        return Model(
            self.profile, Contents(examples, self.contents.pictures, (), self.contents.fit)
        )

    def _relabelled(self, title: str, names: Sequence[str], name: str) -> "Model":
        """Removed examples go along, so that restoring one does not bring the old name back."""
        held, names_set = self.contents.examples.values(), set(names)
        return self.changed(title, [e._replace(name=name) for e in held if e.name in names_set])

    def _removed(self, title: str, examples: Sequence[Example]) -> "Model":
        removal = self._next_removal()
        return self.changed(title, [each._replace(removed=removal) for each in examples])

    def _next_removal(self) -> int:
        return 1 + max((each.removed for each in self.contents.examples.values()), default=0)

    def _with(
        self, changed: Sequence[Example], edits: tuple[Edit, ...], pictures: Pictures | None = None
    ) -> "Model":
        old = self.contents
        examples = {**old.examples, **{each.id: each for each in changed}}
        pictures = ChainMap(pictures, old.pictures) if pictures else old.pictures  # type: ignore[arg-type]
        model = Model(self.profile, Contents(examples, pictures, edits, old.fit))
        check_size(len(model.groups), model.view_count if len(examples) > len(old.examples) else 0)
        return model._fitted(self)

    def _fitted(self, earlier: "Model | None") -> "Model":
        """Only the classifier for bags of words is too slow to derive each time that it opens."""
        vocabulary = self.profile.vocabulary
        if not isinstance(vocabulary, BagVocabulary):
            return self
        if earlier and self._membership() == earlier._membership():
            return self
        before = (earlier.enrolled, earlier.contents.fit) if earlier else None
        fit = overlap.fit(vocabulary, self.enrolled, before)
        return Model(self.profile, self.contents._replace(fit=fit))

    def _membership(self) -> list[list[bytes]]:
        return [[each.words for each in group] for group in self.groups.values()]

    @classmethod
    def load(cls, folder: Path, known: "Model | None" = None, pictures: bool = False) -> "Model":
        """`known` is an earlier state of it, which saves time.

        Pictures are read from the folder when they are needed, unless `pictures` asks for all now.
        """
        files.check_is_model(folder)
        with locked(folder, shared=True):
            model = cls.read(folder, known)
            return model.with_pictures() if pictures else model

    @classmethod
    def read(cls, folder: Path, known: "Model | None" = None) -> "Model":
        """Like `load`, for whoever holds the folder's lock."""
        return cls(*files.read(folder, (known.profile, known.contents) if known else None))

    def with_pictures(self) -> "Model":
        """Return it independent of the folder that it was read from."""
        if not isinstance(pictures := self.contents.pictures, StoredPictures):
            return self
        model = Model(self.profile, self.contents._replace(pictures=pictures.all()))
        for example in self.contents.examples.values():
            model.cutouts(example)
        return model

    def save(self, folder: Path) -> None:
        """Replace whatever the folder holds."""
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            files.write(folder, self.profile, self.contents)

    @classmethod
    def edit(
        cls, folder: Path, change: Callable[["Model"], "Model"], known: "Model | None" = None
    ) -> "Model":
        """Load, change and save under a lock, so that two writers cannot lose each other's work."""
        files.check_is_model(folder)
        with locked(folder):
            clear_drafts(folder)
            old = cls.read(folder, known)
            if (new := change(old)) is old:
                return old
            before, after = old.contents, new.contents
            is_small = before.revision and before.examples.keys() <= after.examples.keys()
            if is_small and new.profile is old.profile:
                store.update(files.objects_file(folder, old.profile), before, after)
            else:
                files.write(folder, new.profile, after)
            return cls.read(folder, old)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))


def _counted(ids: Sequence[str]) -> str:
    return f"example {ids[0]}" if len(ids) == 1 else f"{len(ids)} examples"
