"""Writes an image to a card through bmaptool, and reads it back."""

import hashlib
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ommatid_board.images import CHUNK, is_compressed, partitions, read_image
from ommatid_board.programs import program
from ommatid_node.errors import OmmatidError

_SYSTEM_MOUNTS = {"/", "/boot", "/boot/efi", "/boot/firmware", "/home", "/usr", "/var", "[SWAP]"}
Disk = dict[str, Any]  # as lsblk describes it


class _Span(NamedTuple):
    start: int
    length: int
    sha256: str


def describe_destination(image: Path, destination: Path) -> str | None:
    """Name what flashing would erase, or return None for a new file. Refuses what is unsafe."""
    size = max(end for _, _, end in partitions(image))
    if not is_compressed(image) and image.is_file() and image.stat().st_size < size:
        raise OmmatidError(f"{image} is cut short: its partitions end beyond the file")
    if destination.exists() and destination.samefile(image):
        raise OmmatidError(f"{destination} is the image itself")
    if destination.is_block_device():
        columns = "NAME,PATH,TYPE,SIZE,VENDOR,MODEL,RM,RO,TRAN,MOUNTPOINT"
        command = [program("lsblk", "util-linux"), "--json", "--bytes", "--output", columns]
        listing = subprocess.run([*command, destination.resolve()], capture_output=True)
        if listing.returncode:
            raise OmmatidError(f"lsblk cannot describe {destination}; is there a card in it?")
        description = describe_card(json.loads(listing.stdout)["blockdevices"][0], size)
        if not os.access(destination, os.W_OK):
            raise OmmatidError(f"you may not write to {destination}; run this with sudo")
        return description
    if destination.is_file():
        return f"the file {destination}"
    if destination.exists() or destination.resolve().is_relative_to("/dev"):
        raise OmmatidError(f"{destination} is not a disk; `lsblk` lists them")
    return None


def describe_card(disk: Disk, image_size: int) -> str:
    """Return the disk's name for a question to its owner, unless it is no card to write."""
    maker = " ".join(f"{disk['vendor'] or ''} {disk['model'] or ''}".split()) or "unnamed"
    name = f"{disk['path']} ({maker}, {disk['size'] / 1e9:.1f} GB)"
    parts = list(_with_descendants(disk))
    mounts = [part["mountpoint"] for part in parts if part["mountpoint"]]
    if disk["type"] != "disk":
        raise OmmatidError(f"{name} is not a whole disk; name the card, not one of its partitions")
    if _SYSTEM_MOUNTS.intersection(mounts):
        raise OmmatidError(f"{name} is a system disk: it holds {', '.join(mounts)}")
    if not (disk["rm"] or disk["tran"] == "usb" or disk["name"].startswith("mmcblk")):
        raise OmmatidError(f"{name} is an internal disk, not a card")
    if mounts:
        raise OmmatidError(f"{name} is mounted at {', '.join(mounts)}; unmount it first")
    if any(part["type"] not in ("disk", "part") for part in parts):
        raise OmmatidError(f"{name} is in use by LVM, RAID or an encrypted volume")
    if disk["ro"]:
        raise OmmatidError(f"{name} is write-protected; check the card's lock switch")
    if disk["size"] < image_size:
        raise OmmatidError(f"{name} is too small: the image takes {image_size / 1e9:.1f} GB")
    return name


def flash(image: Path, destination: Path) -> None:
    bmaptool = program("bmaptool", "bmap-tools")
    # An uncompressed image may have been provisioned since its map was made, so it goes in full.
    block_map = image.absolute().with_suffix(".bmap")
    if is_compressed(image) and block_map.exists():
        spans, options = _mapped_spans(block_map), ["--bmap", str(block_map)]
    else:
        spans, options = list(_all_spans(image)), ["--nobmap"]
    if not destination.exists():
        destination.touch(mode=0o600)  # the image may hold a camera's key
    command = [bmaptool, "copy", *options, str(image.absolute()), str(destination.absolute())]
    if subprocess.run(command, stdout=2, check=False).returncode:
        raise OmmatidError(f"bmaptool failed, so {destination} will not boot")
    _verify(destination, spans)


def _verify(destination: Path, spans: list[_Span]) -> None:
    """bmaptool checks what it reads from the image, but not what the card has kept."""
    with destination.open("rb") as card:
        os.fsync(card.fileno())
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(card.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        for span in spans:
            card.seek(span.start)
            digest = hashlib.sha256()
            for done in range(0, span.length, CHUNK):
                digest.update(card.read(min(CHUNK, span.length - done)))
            if digest.hexdigest() != span.sha256:
                raise OmmatidError(
                    f"{destination} differs from the image after byte {span.start}; "
                    "the card or its reader is faulty"
                )


def _all_spans(image: Path) -> Iterator[_Span]:
    with read_image(image) as file:
        while chunk := file.read(CHUNK):
            yield _Span(file.tell() - len(chunk), len(chunk), hashlib.sha256(chunk).hexdigest())


def _mapped_spans(block_map: Path) -> list[_Span]:
    try:
        root = ElementTree.parse(block_map).getroot()
        block, size = (int(root.findtext(tag, "")) for tag in ("BlockSize", "ImageSize"))
        spans = []
        for element in root.iter("Range"):
            blocks = [int(number) for number in (element.text or "").split("-")]
            start, end = blocks[0] * block, min((blocks[-1] + 1) * block, size)
            spans.append(_Span(start, end - start, element.attrib["chksum"]))
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise OmmatidError(f"{block_map} is damaged; remove it to write the whole image") from error
    return spans


def _with_descendants(disk: Disk) -> Iterator[Disk]:
    yield disk
    for child in disk.get("children", []):
        yield from _with_descendants(child)
