"""Keeps the profiles that the host sends, where there is a disk to keep them on."""

import logging
import random
from contextlib import suppress
from pathlib import Path

import numpy as np

from ommatid_node.encoder import Encoder
from ommatid_node.errors import DamagedError, OmmatidError
from ommatid_node.profile import FILE_NAME, Profile, load_profile
from ommatid_node.storage import clear_drafts, from_file_bytes, to_file_bytes, write_atomically

log = logging.getLogger(__name__)

_PARTIAL, _KIND, _VERSION = "download.omd", "download", 1


def tried_encoder(profile: Profile, slot: int) -> Encoder:
    """Encode a picture once. A profile with a right checksum may still have parts that clash."""
    noise = np.frombuffer(random.Random(0).randbytes(32 * 32 * 3), np.uint8).reshape(32, 32, 3)
    try:
        encoder = Encoder(profile, slot)
        encoder.encode(noise.repeat(4, 0).repeat(4, 1))
    except Exception as error:
        raise DamagedError(f"this camera cannot encode with the profile: {error}") from error
    return encoder


class ProfileStore:
    """No failure here stops a camera, since its host can always send the profile again."""

    def __init__(self, provisioned: Path | None, state: Path | None) -> None:
        self._provisioned, self._state = provisioned, state
        self._warned = False
        if state:
            clear_drafts(state)

    def load(self, slot: int) -> Profile | None:
        """Return the profile last sent, or failing that the provisioned one."""
        for path in filter(None, (self._state and self._state / FILE_NAME, self._provisioned)):
            try:
                tried_encoder(profile := load_profile(path), slot)
                return profile
            except (OmmatidError, OSError) as error:
                if path is self._provisioned or not isinstance(error, FileNotFoundError):
                    log.warning("cannot use a profile: %s", error)
        log.info("there is no profile yet; the host will send one")
        return None

    def save(self, profile: Profile) -> None:
        if self._write(FILE_NAME, profile.to_bytes()) and self._state:
            with suppress(OSError):
                (self._state / _PARTIAL).unlink()

    def load_partial(self) -> tuple[bytes, bytes]:
        """Return the digest and the data of an unfinished download; both empty if there is none."""
        with suppress(OmmatidError, OSError):
            if self._state:
                path = self._state / _PARTIAL
                fields, arrays = from_file_bytes(path.read_bytes(), _KIND, _VERSION, path)
                return bytes.fromhex(fields["digest"]), arrays["data"].tobytes()
        return b"", b""

    def save_partial(self, digest: bytes, data: bytes) -> None:
        arrays = {"data": np.frombuffer(data, np.uint8)}
        self._write(_PARTIAL, to_file_bytes(_KIND, _VERSION, {"digest": digest.hex()}, arrays))

    def _write(self, name: str, data: bytes) -> bool:
        if self._state is None:
            return False
        try:
            self._state.mkdir(parents=True, exist_ok=True)
            write_atomically(self._state / name, data)
        except OSError as error:
            if not self._warned:
                log.warning("a new profile will last only until this camera restarts: %s", error)
            self._warned = True
            return False
        return True
