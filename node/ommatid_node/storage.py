"""Stored things: a kind, a format version and a checksum around named arrays."""

import fcntl
import hashlib
import io
import json
import os
import re
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ommatid_node.errors import DamagedError, NewerFormatError, OlderFormatError

_HEADER = struct.Struct("<8s8sH32s")  # magic, kind, format version, SHA-256 of the body
_MAGIC = b"OMMATID\0"
# The first release's drafts lack the suffix. A name that ends in a date is someone's backup.
_DRAFT = re.compile(r"\..+\.(?!20\d{6}$)[0-9a-f]{8}(\.draft)?")

Arrays = Mapping[str, np.ndarray]


def to_file_bytes(
    kind: str, version: int, fields: Mapping[str, Any], arrays: Arrays, compress: bool = False
) -> bytes:
    """Return the bytes of a file that holds JSON `fields` and NumPy `arrays`."""
    body = io.BytesIO()
    text = np.frombuffer(json.dumps(fields).encode(), np.uint8)
    members: dict[str, Any] = {"fields": text, **arrays}
    (np.savez_compressed if compress else np.savez)(body, **members)
    digest = hashlib.sha256(body.getbuffer()).digest()
    return _HEADER.pack(_MAGIC, kind.encode(), version, digest) + body.getvalue()


def from_file_bytes(
    data: bytes, kind: str, version: int, origin: object
) -> tuple[dict[str, Any], Arrays]:
    """Undo `to_file_bytes`, for any format up to `version`; `fields["format"]` tells which.

    `origin` names the data in errors.
    """
    if len(data) < _HEADER.size or not data.startswith(_MAGIC + kind.encode()):
        raise DamagedError(f"{origin} is damaged, or is not an Ommatid {kind} file")
    _, _, found_version, digest = _HEADER.unpack_from(data)
    check_format(found_version, version, origin)
    body = data[_HEADER.size :]
    if hashlib.sha256(body).digest() != digest:
        raise DamagedError(f"{origin} is damaged: its checksum does not match")
    try:
        arrays = dict(np.load(io.BytesIO(body), allow_pickle=False))
        return {**json.loads(arrays.pop("fields").tobytes()), "format": found_version}, arrays
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedError(f"{origin} is damaged: {error}") from error


def check_format(found: int, newest: int, origin: object) -> None:
    if found > newest:
        raise NewerFormatError(
            f"{origin} has format {found}, newer than this Ommatid reads ({newest}); "
            "upgrade Ommatid"
        )
    if found < 1:
        raise OlderFormatError(f"{origin} has format {found}, older than any release's")


@contextmanager
def locked(path: Path, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Keep other processes off a folder or a file. Unless `wait`, raises BlockingIOError."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, mode if wait else mode | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def write_atomically(path: Path, data: bytes, mode: int = 0o644, like: Path | None = None) -> None:
    """Replace `path`, so that a crash or a power cut leaves the old file or the new one whole.

    It keeps the mode and owner of the old file, or else takes those of `like`. Failing both, it
    has `mode` less the umask.
    """
    model = next((each for each in (path, like) if each and each.exists()), None)
    draft, descriptor = _open_draft(path, 0o600 if model else mode)
    with os.fdopen(descriptor, "wb") as file:
        try:
            if model:
                _copy_permissions(model.stat(), descriptor, secret=not mode & stat.S_IROTH)
            file.write(data)
            file.flush()
            os.fsync(descriptor)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make the names in a folder outlast a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def clear_drafts(folder: Path) -> None:
    """Delete what killed writers left in `folder`. Writes that are under way are left alone."""
    with suppress(OSError):  # a folder that is missing or read-only is no reason to stop
        for path in folder.iterdir():
            if _DRAFT.fullmatch(path.name) and path.is_file():
                with suppress(OSError), locked(path, wait=False):
                    path.unlink()


def _open_draft(path: Path, mode: int) -> tuple[Path, int]:
    """Create a draft and lock it; the lock tells `clear_drafts` that its writer lives."""
    while True:
        draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.draft")
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with suppress(OSError):  # where locks fail, they fail for `clear_drafts` too
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if draft.exists():  # or else it was cleared just before the lock
            return draft, descriptor
        os.close(descriptor)


def _copy_permissions(old: os.stat_result, descriptor: int, secret: bool) -> None:
    mode = stat.S_IMODE(old.st_mode)
    if secret and mode & stat.S_IROTH:
        mode &= stat.S_IRWXU  # nobody chose to show a key to everyone
    for owner in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):  # only root may give a file away
            os.fchown(descriptor, *owner)
    with suppress(OSError):  # FAT has no modes
        os.fchmod(descriptor, mode)
