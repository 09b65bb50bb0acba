"""An ARM Python with the node's libraries, which runs on this machine under qemu-user."""

import shlex
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

from toolchain.debian import compile_bytecode
from toolchain.machine import CONSTRAINTS, PROJECT, cached, run
from toolchain.targets import AARCH64, Target
from toolchain.wheel import node_library

METADATA = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]


def pypi_wheels(name: str, target: Target, requirements: Sequence[str]) -> Path:
    """Return a folder with these packages from PyPI, at the pinned versions."""
    # Debian 12 has glibc 2.36.
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 37))]
    platforms = [f"--platform={tag}_{target.machine}" for tag in tags]

    def build(folder: Path) -> None:
        run(
            *(sys.executable, "-m", "pip", "install", "--target", folder, "--no-compile"),
            *("--only-binary=:all:", *platforms, "--constraint", CONSTRAINTS, *requirements),
        )
        compile_bytecode(folder, folder)

    # Only the pins of what is asked for count, so that other packages' pins may change freely.
    pins = [
        pin
        for pin in CONSTRAINTS.read_text().lower().split()
        if any(wanted.startswith(pin.partition("==")[0]) for wanted in requirements)
    ]
    return cached(f"{name}-{target.name}", (requirements, pins), build)


def node_dependencies() -> Path:
    return pypi_wheels("libraries", AARCH64, METADATA["dependencies"])


def python(target: Target, flags: str = "", plugin: str = "") -> Path:
    """Return a program that behaves as a board's `python`, with the working tree's node.

    aarch64 has PyPI's wheels, as the image does. armv7 has Debian's packages, as the .deb does.
    """
    folders = [
        node_library(target, flags),
        pypi_wheels("pytest", target, ["pytest", "pytest-timeout", "hypothesis"]),
    ]
    if target is AARCH64:
        root = target.sysroot()
        folders.append(node_dependencies())
    else:
        root = target.debian_system()
        folders.append(root / "usr/lib/python3/dist-packages")

    def build(folder: Path) -> None:
        # A virtual environment whose interpreter is a script, so that it can start itself.
        (folder / "pyvenv.cfg").write_text(
            f"home = {root}/usr/bin\ninclude-system-site-packages = false\n"
        )
        site = folder / "lib/python3.11/site-packages"
        site.mkdir(parents=True)
        (site / "folders.pth").write_text("".join(f"{path}\n" for path in folders))
        script = folder / "bin/python"
        script.parent.mkdir()
        command = [*target.emulator, *(["-plugin", plugin] if plugin else []), "-L", str(root)]
        command += ["-0", str(script), f"{root}/usr/bin/python3.11"]
        script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        script.chmod(0o755)

    return cached(f"python-{target.name}", (root, folders, plugin), build) / "bin/python"
