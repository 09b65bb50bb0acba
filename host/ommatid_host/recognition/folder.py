"""A model's folder: its profile, its objects, and the profiles that it had before."""

from contextlib import suppress
from pathlib import Path

from ommatid_host.recognition import store
from ommatid_host.recognition.migration import read_format_1
from ommatid_host.recognition.store import Contents
from ommatid_node.errors import AbsentError, DamagedError, OmmatidError
from ommatid_node.profile import FILE_NAME, Profile, load_profile
from ommatid_node.storage import clear_drafts, write_atomically

EARLIER_PROFILES = "earlier-profiles"
_OBJECTS_FILES = "objects-????????.*"


def objects_file(folder: Path, profile: Profile) -> Path:
    # Named after the profile, so that replacing the profile switches both files at once.
    return folder / f"objects-{profile.digest[:4].hex()}.sqlite"


def check_is_model(folder: Path) -> None:
    if (folder / FILE_NAME).exists():
        return
    if any(folder.glob(_OBJECTS_FILES)):
        raise DamagedError(f"{folder} lacks {FILE_NAME}; copy the whole model")
    raise AbsentError(f"{folder} is not a model folder; `ommatid train` makes one")


def read(folder: Path, known: tuple[Profile, Contents] | None = None) -> tuple[Profile, Contents]:
    """Hold the folder's lock. What has not changed since `known` was read is taken from that."""
    check_is_model(folder)
    if known and (folder / FILE_NAME).read_bytes() != known[0].to_bytes():
        known = None
    profile = known[0] if known else load_profile(folder)
    if (path := objects_file(folder, profile)).exists():
        return profile, store.read(path, known[1] if known else None)
    if path.with_suffix(".omo").exists():
        return profile, read_format_1(path.with_suffix(".omo"))
    raise DamagedError(f"{folder} lacks {path.name}; copy the whole model")


def write(folder: Path, profile: Profile, contents: Contents) -> None:
    """Hold the folder's lock. Until the last step, the folder still opens as the old model."""
    clear_drafts(folder)
    data, path = store.whole_file(contents), objects_file(folder, profile)
    outdated = sorted(set(folder.glob(_OBJECTS_FILES)) - {path})
    with suppress(OmmatidError, FileNotFoundError):  # there is none, or none that could be used
        if (old := load_profile(folder)).digest != profile.digest:
            (folder / EARLIER_PROFILES).mkdir(exist_ok=True)
            kept = _earlier_file(folder, old.digest.hex())
            write_atomically(kept, old.to_bytes(), like=folder / FILE_NAME)
    with suppress(OmmatidError, OSError):
        store.revision(path)  # settles a broken-off edit, which must not be applied to the new file
    Path(f"{path}-journal").unlink(missing_ok=True)
    write_atomically(path, data, like=next(iter(outdated), None))
    write_atomically(folder / FILE_NAME, profile.to_bytes())
    for file in outdated:
        if file.suffix in (".omo", ".sqlite", ".sqlite-journal"):
            file.unlink(missing_ok=True)


def stamp(folder: Path) -> object:
    """Return a value that changes with each save and each edit."""
    status = (folder / FILE_NAME).stat()
    revisions = map(store.revision, sorted(folder.glob("objects-????????.sqlite")))
    return status.st_ino, status.st_mtime_ns, *revisions


def earlier_profile(folder: Path, digest: str) -> Profile | None:
    """Return the profile whose digest starts so, in hex, if the model had it before."""
    path = _earlier_file(folder, digest)
    return load_profile(path) if path.exists() else None


def _earlier_file(folder: Path, digest: str) -> Path:
    return folder / EARLIER_PROFILES / f"{digest[:16]}.omp"
