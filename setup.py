import platform
import re
import sys
from pathlib import Path

from setuptools import setup


def lacks_neon() -> bool:
    """ARMv6 never has it. Without this check, the kernels would die of an illegal instruction."""
    if not platform.machine().startswith("arm") or sys.platform != "linux":
        return False
    if platform.machine().startswith(("armv5", "armv6")):
        return True
    # A cross-build sees the build machine's file, which has no such line.
    features = re.search(r"^Features.*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return bool(features) and not {"neon", "asimd"} & set(features[0].split())


if lacks_neon():
    sys.exit(
        "Ommatid needs ARMv7 with NEON, or newer. ARMv6 boards (Raspberry Pi 1, Zero and Zero W) "
        "cannot run it; a Pi Zero 2 W, 2, 3, 4 or 5 can."
    )

setup(
    cffi_modules=["native/build.py:builder"],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
