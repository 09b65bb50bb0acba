"""Keeps the node's resident memory to what it goes on using."""

import ctypes
import mmap
import re
import threading
from pathlib import Path

# A file's code, with no page that differs from the file. On ARM it includes the constant data.
_UNCHANGED_CODE = re.compile(
    rb"^(\w+)-(\w+) r-xp .* /.*\n(?:[A-Z].*\n)*?Anonymous: +0 kB", re.MULTILINE
)


def release_startup_pages() -> None:
    """Unmap the library code that importing touched. Pages that are needed again come back."""
    process = Path("/proc/self")
    if not process.exists() or threading.active_count() > 1:  # one might be loading a library
        return
    mappings = (process / "smaps").read_bytes()
    if not mappings.startswith((process / "maps").read_bytes().partition(b"\n")[0]):
        return  # under qemu-user, these are the emulator's own addresses
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
    for start, end in _UNCHANGED_CODE.findall(mappings):
        madvise(int(start, 16), int(end, 16) - int(start, 16), mmap.MADV_DONTNEED)
