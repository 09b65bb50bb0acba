"""SD images and cards, read and written as plain files, with nothing mounted."""

import errno
import lzma
import os
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ommatid_board.programs import program
from ommatid_node.errors import OmmatidError

CHUNK = 1 << 20
_SECTOR = 512
_FAT_TYPES = (0x06, 0x0B, 0x0C, 0x0E)
_ENTRY = struct.Struct("<4xB3xII")  # type, first sector, sectors


def is_compressed(image: Path) -> bool:
    return image.suffix == ".xz"


@contextmanager
def read_image(image: Path) -> Iterator[BinaryIO | lzma.LZMAFile]:
    """Open an .img or .img.xz file, for its uncompressed bytes."""
    try:
        with lzma.open(image) if is_compressed(image) else image.open("rb") as file:
            yield file
    except (lzma.LZMAError, EOFError) as error:
        raise OmmatidError(f"{image} is damaged or cut short: {error}") from error


def partitions(image: Path) -> list[tuple[int, int, int]]:
    """Return the type, start and end of each partition, in bytes. The first is a FAT."""
    with read_image(image) as file:
        sector = file.read(_SECTOR)
    if sector[510:] != b"\x55\xaa" or sector[450] not in _FAT_TYPES:
        raise OmmatidError(
            f"{image} is not a Raspberry Pi image (.img or .img.xz) or a whole card: "
            "it does not begin with a FAT boot partition"
        )
    entries = _ENTRY.iter_unpack(sector[446:510])
    return [(kind, at * _SECTOR, (at + size) * _SECTOR) for kind, at, size in entries if kind]


@contextmanager
def unpacked(image: Path, copy: Path) -> Iterator[None]:
    """Make a new, uncompressed copy that only its owner can read, and remove it on failure."""
    partitions(image)
    descriptor = os.open(copy, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(descriptor, "wb") as output, read_image(image) as file:
            zeros = bytes(CHUNK)
            while chunk := file.read(CHUNK):
                if chunk == zeros:
                    output.seek(CHUNK, os.SEEK_CUR)
                else:
                    output.write(chunk)
            output.truncate()
        yield
    except BaseException:
        copy.unlink()
        raise


class BootPartition:
    """The FAT partition of an uncompressed image or of a card, through mtools."""

    def __init__(self, disk: Path) -> None:
        self._disk = disk
        self._start = partitions(disk)[0][1]

    def names(self, folder: str = "") -> list[str]:
        listing = self._mtools("mdir", "-b", f"::/{folder}").splitlines()
        return [Path(line).name.lower() for line in listing]

    def extract(self, name: str, destination: Path) -> None:
        self._mtools("mcopy", f"::/{name}", str(destination.absolute()))

    def add(self, source: Path) -> None:
        """Copy a file or a folder to the top of the partition, over what is there."""
        self._mtools("mcopy", "-s", "-Q", "-D", "o", str(source.absolute()), "::/")

    def remove(self, name: str) -> None:
        self._mtools("mdel", f"::/{name}")

    def _mtools(self, tool: str, *arguments: str) -> str:
        try:
            # On a block device, O_EXCL fails if any partition is mounted.
            descriptor = os.open(self._disk, os.O_RDWR | os.O_EXCL)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            raise OmmatidError(
                f"{self._disk} is mounted; name the folder of its boot partition instead"
            ) from error
        try:
            # By descriptor, because mtools gives some characters in a name a meaning.
            done = subprocess.run(
                [program(tool, "mtools"), "-i", f"/dev/fd/{descriptor}@@{self._start}", *arguments],
                pass_fds=[descriptor],
                env={**os.environ, "MTOOLS_SKIP_CHECK": "1"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                check=False,
            )
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        if done.returncode:
            reason = " ".join(done.stderr.split())
            raise OmmatidError(f"cannot use the boot partition of {self._disk}: {reason}")
        return done.stdout
