"""The machines that a virtual camera can be."""

from enum import StrEnum


class Machine(StrEnum):
    VIRT = "virt"  # quicker, and has the kernel's test camera at /dev/video0
    RASPI3B = "raspi3b"
