"""Stored things: a kind, a format version and a checksum around named arrays."""

import hashlib
import io
import json
import os
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ommatid_node.errors import NewerFormatError, OmmatidError

_HEADER = struct.Struct("<8s8sH32s")  # magic, kind, format version, SHA-256 of the body
_MAGIC = b"OMMATID\0"

Arrays = Mapping[str, np.ndarray]


def seal(
    kind: str, version: int, fields: Mapping[str, Any], arrays: Arrays, compress: bool = False
) -> bytes:
    """Return the bytes of a file that holds JSON `fields` and NumPy `arrays`."""
    body = io.BytesIO()
    text = np.frombuffer(json.dumps(fields).encode(), np.uint8)
    members: dict[str, Any] = {"fields": text, **arrays}
    (np.savez_compressed if compress else np.savez)(body, **members)
    digest = hashlib.sha256(body.getbuffer()).digest()
    return _HEADER.pack(_MAGIC, kind.encode(), version, digest) + body.getvalue()


def unseal(data: bytes, kind: str, version: int, origin: object) -> tuple[dict[str, Any], Arrays]:
    """Undo `seal`. `origin` names the data in errors."""
    if len(data) < _HEADER.size or not data.startswith(_MAGIC + kind.encode()):
        raise OmmatidError(f"{origin} is damaged, or is not an Ommatid {kind} file")
    _, _, found_version, digest = _HEADER.unpack_from(data)
    if found_version > version:
        raise NewerFormatError(
            f"{origin} has format {found_version}, newer than this Ommatid reads ({version}); "
            "upgrade Ommatid"
        )
    body = data[_HEADER.size :]
    if found_version != version or hashlib.sha256(body).digest() != digest:
        raise OmmatidError(f"{origin} is damaged: its checksum does not match")
    try:
        arrays = dict(np.load(io.BytesIO(body), allow_pickle=False))
        return json.loads(arrays.pop("fields").tobytes()), arrays
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise OmmatidError(f"{origin} is damaged: {error}") from error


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
