"""Puts one camera's config, key and profile on a boot partition."""

import dataclasses
import tempfile
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from ommatid_board.images import BootPartition
from ommatid_node.camera.config import CameraConfig
from ommatid_node.errors import OmmatidError
from ommatid_node.profile import Profile
from ommatid_node.storage import write_atomically

FOLDER = "ommatid"
_CONFIG, _PROFILE, _SSH_KEYS = "camera.toml", "profile.omp", "authorized_keys"
_MAX_KEY_FILE = 64_000

Files = dict[str, bytes]


def camera_files(config: CameraConfig, profile: Profile, ssh_key: Path | None = None) -> Files:
    """Return what a board needs to become this camera. The config comes last."""
    files = {_PROFILE: profile.to_bytes()}
    if ssh_key:
        files[_SSH_KEYS] = _public_keys(ssh_key)
    # The service names the state folder.
    on_board = dataclasses.replace(config, profile=Path(_PROFILE), state=None)
    return files | {_CONFIG: on_board.to_toml().encode()}


def provision(target: Path, files: Files) -> None:
    """Write to a mounted boot partition, an uncompressed image or an unmounted card."""
    if target.is_dir():
        _check_boot_files(target, [path.name.lower() for path in target.iterdir()])
        _write(target / FOLDER, files)
        return
    partition = BootPartition(target)
    _check_boot_files(target, partition.names())
    if target.is_file():
        target.chmod(0o600)  # it is about to hold the key
    with tempfile.TemporaryDirectory() as draft:
        _write(Path(draft, FOLDER), files)
        partition.add(Path(draft, FOLDER))
    if _SSH_KEYS not in files and _SSH_KEYS in partition.names(FOLDER):
        partition.remove(f"{FOLDER}/{_SSH_KEYS}")


def _check_boot_files(target: Path, names: list[str]) -> None:
    """Keeps a slip of the finger from leaving the key on some other disk."""
    if not {"config.txt", "cmdline.txt"} <= set(names):
        raise OmmatidError(
            f"{target} is not a Raspberry Pi's boot partition: it lacks config.txt or cmdline.txt"
        )


def _write(folder: Path, files: Files) -> None:
    folder.mkdir(exist_ok=True)
    # Whoever could log in to the card's last camera must not inherit this one.
    (folder / _SSH_KEYS).unlink(missing_ok=True)
    for name, data in files.items():
        write_atomically(folder / name, data, mode=0o600)


def _public_keys(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(_MAX_KEY_FILE + 1)
    if b"PRIVATE KEY" in data or data.startswith(b"PuTTY-User-Key"):
        raise OmmatidError(f"{path} is a private key; name the public one, which ends in .pub")
    try:
        lines = [line.strip() for line in data.decode("utf-8-sig").splitlines()]
        keys = [line for line in lines if line and not line.startswith("#")]
        if not keys or len(data) > _MAX_KEY_FILE:
            raise ValueError
        for key in keys:
            load_ssh_public_key(key.encode())
    except (ValueError, UnsupportedAlgorithm) as error:
        raise OmmatidError(
            f"{path} is not an OpenSSH public key: a line of UTF-8 such as 'ssh-ed25519 AAAA...'"
        ) from error
    # The board's SSH server wants exactly one space after the type.
    return "".join(" ".join(key.split()) + "\n" for key in keys).encode()
