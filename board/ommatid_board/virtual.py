"""Boots an SD image under QEMU, with the radio's UART on a port of this machine."""

import os
from enum import StrEnum
from pathlib import Path
from urllib.parse import urlsplit

from ommatid_board.images import BootPartition
from ommatid_board.programs import program
from ommatid_node.errors import OmmatidError


class Machine(StrEnum):
    VIRT = "virt"  # quicker, and has the kernel's test camera at /dev/video0
    RASPI3B = "raspi3b"


def qemu_command(disk: Path, machine: Machine, radio: str, scratch: Path) -> list[str]:
    """Return the command that boots `disk`, with its console on standard output and no network.

    This enlarges `disk`, and the guest writes to it. `radio` is a port or socket://HOST:PORT.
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
    if Path(radio).is_char_device():
        return f"serial,id=radio,path={_escaped(radio)}"
    try:
        url = urlsplit(radio)
        if url.scheme == "socket" and url.hostname and url.port:
            place = f"host={_escaped(url.hostname)},port={url.port}"
            return f"socket,id=radio,{place},nodelay=on,reconnect=1"
    except ValueError:
        pass
    raise OmmatidError(f"{radio} is neither a serial port nor socket://HOST:PORT")


def _escaped(value: object) -> str:
    return str(value).replace(",", ",,")
