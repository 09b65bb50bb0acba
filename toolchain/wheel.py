"""The distribution, cross-built with crossenv."""

import shutil
import sys
import zipfile
from pathlib import Path

from ommatid_node.errors import OmmatidError
from toolchain.machine import CONSTRAINTS, PROJECT, cached, fingerprint, run
from toolchain.targets import Target

_SOURCES = ["pyproject.toml", "setup.py", "README.md", "native", "node", "board", "host"]


def wheel(target: Target) -> Path:
    """Return a wheel of the working tree."""
    return next(_built(target, "", _SOURCES).glob("*.whl"))


def node_library(target: Target, flags: str = "") -> Path:
    """Return a folder with the node's two packages, as a board gets them."""
    # The kernels are slow to build and seldom change, so the Python is laid over them afresh.
    kernels = _built(target, flags, ["setup.py", "native/build.py", "native/src"])
    packages = [PROJECT / "node/ommatid_node", PROJECT / "native/ommatid_native"]

    def build(folder: Path) -> None:
        for package in packages:
            _copy(package, folder / package.name)
        shutil.copy(_extension(kernels), folder / "ommatid_native")

    return cached(f"node-{target.name}", (kernels, fingerprint(*packages)), build)


def check_architecture(library: Path, target: Target, marks: tuple[str, ...]) -> None:
    """A cross-build that falls back on the build machine's tools can still succeed."""
    description = run(f"{target.triplet}-readelf", "--file-header", "--arch-specific", library)
    if missing := [mark for mark in marks if mark not in description]:
        raise OmmatidError(f"{library} is not built for {target.name}: no {', '.join(missing)}")


def _built(target: Target, flags: str, deciding_sources: list[str]) -> Path:
    target.require_tools()

    def build(folder: Path) -> None:
        # setuptools leaves its products beside the sources, so it gets a copy.
        source = folder / "source"
        source.mkdir()
        for name in _SOURCES:
            _copy(PROJECT / name, source / name)
        run(
            *(_crossenv(target) / "bin/cross-python", "-m", "pip", "wheel", source),
            *("--no-build-isolation", "--no-deps", "--wheel-dir", folder),
            CPPFLAGS=f"--sysroot={target.sysroot()}",
            OMMATID_CFLAGS=flags,
        )
        with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
            archive.extractall(folder, [n for n in archive.namelist() if n.endswith(".so")])
        shutil.rmtree(source)
        marks = target.elf_marks[:2] if flags else target.elf_marks
        check_architecture(_extension(folder), target, marks)

    sources = fingerprint(*(PROJECT / name for name in deciding_sources))
    return cached(f"wheel-{target.name}", (flags, sources), build)


def _extension(built: Path) -> Path:
    return built / "ommatid_native/_kernels.abi3.so"


def _copy(source: Path, destination: Path) -> None:
    if source.is_dir():
        products = shutil.ignore_patterns("__pycache__", "*.so", "*.egg-info")
        shutil.copytree(source, destination, ignore=products)
    else:
        shutil.copy(source, destination)


def _crossenv(target: Target) -> Path:
    python = target.sysroot() / "usr/bin/python3.11"

    def build(folder: Path) -> None:
        run(sys.executable, "-m", "crossenv", "--machine", target.machine, python, folder)
        run(folder / "bin/build-pip", "install", "--constraint", CONSTRAINTS, "cffi", "wheel")

    return cached(f"crossenv-{target.name}", (python, sys.base_prefix), build)
