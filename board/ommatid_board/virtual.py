"""Boots an SD image under QEMU, with the radio's UART on a port of this machine."""

import dataclasses
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from ommatid_board.images import BootPartition, unpacked
from ommatid_board.machines import Machine
from ommatid_board.programs import program
from ommatid_board.provision import camera_files, provision
from ommatid_node.camera.config import CameraConfig
from ommatid_node.errors import OmmatidError
from ommatid_node.links import DEFAULT_LINK, link_at
from ommatid_node.links.serial_link import SerialLink
from ommatid_node.profile import Profile
from ommatid_node.sources.images import images_below

MAX_SOURCE_BYTES = 60_000_000  # it has to fit on the boot partition


def run_virtual_camera(
    image: Path,
    config: CameraConfig,
    profile: Profile,
    source: Path | None,
    radio: str,
    machine: Machine,
) -> None:
    """Boot a throwaway copy of `image`, and wait until it stops."""
    if source is None and machine is Machine.RASPI3B:
        raise OmmatidError("raspi3b has no camera; name a video or some photos with --source")
    with tempfile.TemporaryDirectory() as name:
        disk = Path(name, "card.img")
        with unpacked(image, disk):
            seen = add_source(disk, source) if source else "/dev/video0"
            config = dataclasses.replace(config, link=DEFAULT_LINK, source=seen, loop=True)
            provision(disk, camera_files(config, profile))
        command = qemu_command(disk, machine, radio, Path(name))
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=2) as qemu:
            try:
                if qemu.wait():
                    raise OmmatidError("QEMU failed")
            finally:
                qemu.kill()


def add_source(disk: Path, source: Path) -> str:
    """Copy a file or a folder to the boot partition, and return its path in the guest."""
    files = _photos(source) if source.is_dir() else [source]
    if sum(path.stat().st_size for path in files) > MAX_SOURCE_BYTES:
        raise OmmatidError(f"{source} is too large: the limit is {MAX_SOURCE_BYTES // 10**6} MB")
    with tempfile.TemporaryDirectory() as name:
        # FAT refuses many names, and confuses others, so the files go by number.
        folder = Path(name, "source")
        folder.mkdir()
        copies = [folder / f"{number:06}{path.suffix}" for number, path in enumerate(files)]
        for path, copy in zip(files, copies, strict=True):
            shutil.copyfile(path, copy)
        BootPartition(disk).add(folder)
    return "/boot/firmware/source" + ("" if source.is_dir() else f"/{copies[0].name}")


def _photos(folder: Path) -> list[Path]:
    photos = images_below(folder)
    if not photos:
        raise OmmatidError(f"{folder} holds no images")
    return photos


def qemu_command(disk: Path, machine: Machine, radio: str, scratch: Path) -> list[str]:
    """Return the command that boots `disk`, with its console on standard output and no network.

    This enlarges `disk`, and the guest writes to it. `radio` is a link's URL.
    """
    qemu = program("qemu-system-aarch64", "qemu-system-arm")
    # QEMU's cards come in powers of two.
    os.truncate(disk, 1 << (disk.stat().st_size - 1).bit_length())
    # QEMU does not run the Pi's firmware, so this does its work.
    boot = BootPartition(disk)
    for name in ("vmlinuz", "initrd.img", "cmdline.txt", "bcm2837-rpi-3-b.dtb"):
        (scratch / name).unlink(missing_ok=True)
        boot.extract(name, scratch / name)
    options = (scratch / "cmdline.txt").read_text().strip()
    card = f"file={_escaped(disk.absolute())},format=raw"
    if machine is Machine.VIRT:
        hardware = [
            *("-cpu", "cortex-a53", "-m", "512", "-serial", "chardev:radio"),
            *("-device", "pci-serial,chardev=console"),
            *("-drive", f"{card},if=none,id=card", "-device", "virtio-blk-device,drive=card"),
            *("-append", f"{options} console=ttyS0 modules_load=vivid vivid.node_types=1"),
        ]
    else:
        hardware = [
            *("-dtb", str(scratch / "bcm2837-rpi-3-b.dtb"), "-drive", f"{card},if=sd"),
            *("-serial", "chardev:console", "-serial", "chardev:radio"),
            *("-append", f"{options} console=ttyAMA0"),
        ]
    return [
        # A thread for each of the Pi's four cores boots more slowly than one for all.
        *(qemu, "-machine", machine, "-accel", "tcg,thread=single", "-nodefaults", "-no-reboot"),
        *("-display", "none", "-chardev", "stdio,id=console", "-chardev", _radio_device(radio)),
        *("-kernel", str(scratch / "vmlinuz"), "-initrd", str(scratch / "initrd.img"), *hardware),
    ]


def _radio_device(radio: str) -> str:
    link = link_at(radio)
    port = link.address.port if isinstance(link, SerialLink) else radio
    if port.startswith("socket://"):
        url = urlsplit(port)
        place = f"host={_escaped(url.hostname)},port={url.port}"
        return f"socket,id=radio,{place},nodelay=on,reconnect=1"
    if not Path(port).is_char_device():
        raise OmmatidError(f"{radio} is neither a serial port nor channel://HOST:PORT")
    return f"serial,id=radio,path={_escaped(port)}"


def _escaped(value: object) -> str:
    return str(value).replace(",", ",,")
