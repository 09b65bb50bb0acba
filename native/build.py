"""Describes the cffi extension. It loads no compiled code, so it also works when cross-building."""

import os
import re
import sysconfig
from pathlib import Path

from cffi import FFI

SOURCES = Path("native/src")
# Each kernel's public header is named after its C file. Other headers are private to the C.
KERNELS = sorted(SOURCES.glob("*.c"))
HEADERS = [path.with_suffix(".h") for path in KERNELS if path.with_suffix(".h").exists()]

# Ask Python, not the kernel: 32-bit Raspberry Pi OS runs on a 64-bit kernel, and its compiler
# assumes ARMv6. OMMATID_CFLAGS comes last, so that it can override, which CFLAGS cannot.
IS_ARM32 = sysconfig.get_config_var("MULTIARCH") == "arm-linux-gnueabihf"
TARGET_FLAGS = ["-march=armv7-a", "-mfpu=neon"] if IS_ARM32 else []
TARGET_FLAGS += os.environ.get("OMMATID_CFLAGS", "").split()

builder = FFI()
for header in HEADERS:
    builder.cdef(re.sub(r"^#.*$", "", header.read_text(), flags=re.MULTILINE))
builder.set_source(
    "ommatid_native._kernels",
    "".join(f'#include "{header.name}"\n' for header in HEADERS),
    sources=[str(path) for path in KERNELS],
    depends=[str(path) for path in SOURCES.glob("*.h")],
    include_dirs=[str(SOURCES)],
    libraries=["m"],
    extra_compile_args=["-O3", "-fno-math-errno", "-fvisibility=hidden", *TARGET_FLAGS],
)
