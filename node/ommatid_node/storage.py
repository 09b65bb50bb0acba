"""Stored things: a kind, a format version and a checksum around named arrays."""

import fcntl
import hashlib
import io
import json
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ommatid_node.errors import DamagedError, NewerFormatError, OlderFormatError

_HEADER = struct.Struct("<8s8sH32s")  # magic, kind, format version, SHA-256 of the body
_MAGIC = b"OMMATID\0"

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
    """Undo `to_file_bytes`. `origin` names the data in errors."""
    if len(data) < _HEADER.size or not data.startswith(_MAGIC + kind.encode()):
        raise DamagedError(f"{origin} is damaged, or is not an Ommatid {kind} file")
    _, _, found_version, digest = _HEADER.unpack_from(data)
    check_format(found_version, version, origin)
    body = data[_HEADER.size :]
    if hashlib.sha256(body).digest() != digest:
        raise DamagedError(f"{origin} is damaged: its checksum does not match")
    try:
        arrays = dict(np.load(io.BytesIO(body), allow_pickle=False))
        return json.loads(arrays.pop("fields").tobytes()), arrays
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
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


def write_atomically(path: Path, data: bytes, mode: int = 0o644) -> None:
    """Replace `path`, so that a crash or a power cut leaves the old file or the new one whole."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)  # less the umask
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
