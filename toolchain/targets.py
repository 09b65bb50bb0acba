"""The two ARM targets, and the Debian trees that build and run their code."""

import re
from dataclasses import dataclass
from email import message_from_string
from pathlib import Path

from toolchain import debian
from toolchain.machine import PROJECT, require

CONTROL = PROJECT / "board/deb/DEBIAN/control"
# What a board needs to boot, mend its data partition and let its owner in.
SYSTEM_PACKAGES = [
    *("base-files", "base-passwd", "busybox-static", "coreutils", "dash", "dropbear-bin"),
    *("e2fsprogs", "grep", "kmod", "mount", "sed", "systemd-sysv", "udev", "util-linux"),
]


@dataclass(frozen=True)
class Target:
    name: str
    machine: str  # as `uname -m` prints it
    debian_name: str
    triplet: str
    emulator: tuple[str, ...]
    elf_marks: tuple[str, ...]  # what readelf must say of code built for it
    scalar_flags: str  # these take the vector unit away from the compiler

    def require_tools(self) -> None:
        require("qemu-user", f"gcc-{self.triplet}", f"libc6-dev-{self.debian_name}-cross")

    def sysroot(self) -> Path:
        """Return a tree with Python and the headers to build for it."""
        packages = ["python3", "libpython3-dev", "libc6-dev", "libstdc++6"]
        return debian.tree("sysroot", self.debian_name, packages)

    def debian_system(self, suite: str = debian.DEBIAN_12) -> Path:
        """Return a bootable tree with dpkg and just what our .deb says that it depends on."""
        depends = message_from_string(CONTROL.read_text())["Depends"]
        declared = re.sub(r" \(.*?\)", "", depends).split(", ")
        # Every Debian system has these, so no package declares them.
        essential = ["diffutils", "dpkg", "findutils", "init-system-helpers", "libc-bin"]
        packages = [*declared, *SYSTEM_PACKAGES, *essential, "perl-base", "apt"]
        return debian.tree("system", self.debian_name, packages, suite)


# The emulated processors are those of the Pi 3 and the Pi 2, the oldest that each build serves.
AARCH64 = Target(
    name="aarch64",
    machine="aarch64",
    debian_name="arm64",
    triplet="aarch64-linux-gnu",
    emulator=("qemu-aarch64", "-cpu", "cortex-a53"),
    elf_marks=("ELF64", "AArch64"),
    scalar_flags="-march=armv8-a+nosimd",
)
ARMV7 = Target(
    name="armv7",
    machine="armv7l",
    debian_name="armhf",
    triplet="arm-linux-gnueabihf",
    emulator=("qemu-arm", "-cpu", "cortex-a7"),
    elf_marks=("ELF32", "hard-float ABI", "Tag_CPU_arch: v7", "NEONv1"),
    scalar_flags="-mfpu=vfpv3-d16",
)
TARGETS = {target.name: target for target in (AARCH64, ARMV7)}
