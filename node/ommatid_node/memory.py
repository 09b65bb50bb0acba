"""Keeps the node's resident memory to what it goes on using."""

import ctypes
import mmap
import re
import threading
from pathlib import Path

_UNCHANGED_FILE = re.compile(
    rb"^((\w+)-(\w+) r-[x-]p) .* /.*\n(?:[A-Z].*\n)*?Anonymous: +0 kB", re.MULTILINE
)


def release_startup_pages() -> None:
    """Unmap the library pages that importing touched. Those that are needed again come back.

    They are a third of the node's size, and most are never read again.
    """
    smaps = Path("/proc/self/smaps")
    if not smaps.exists() or threading.active_count() > 1:  # it might be loading a library
        return
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
    own = b"\n" + Path("/proc/self/maps").read_bytes()  # under qemu-user, smaps is the emulator's
    for heading, start, end in _UNCHANGED_FILE.findall(smaps.read_bytes()):
        if b"\n" + heading in own:
            madvise(int(start, 16), int(end, 16) - int(start, 16), mmap.MADV_DONTNEED)
