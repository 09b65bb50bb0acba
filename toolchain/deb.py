"""The node's Debian package. board/deb holds its files, laid out as they are installed."""

import shutil
import tempfile
from pathlib import Path

from ommatid_node import __version__
from toolchain.machine import PROJECT, run
from toolchain.targets import Target
from toolchain.wheel import node_library

LIBRARY = "usr/lib/python3/dist-packages"


def install_node(target: Target, root: Path) -> None:
    """Put the package's files under `root`."""
    for source, folder in ((PROJECT / "board/deb", root), (node_library(target), root / LIBRARY)):
        unwanted = shutil.ignore_patterns("DEBIAN", "__pycache__")
        shutil.copytree(source, folder, ignore=unwanted, dirs_exist_ok=True)
    run(f"{target.triplet}-strip", root / LIBRARY / "ommatid_native/_kernels.abi3.so")


def build_deb(target: Target, folder: Path) -> Path:
    package = folder / f"ommatid-node_{__version__}_{target.debian_name}.deb"
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        install_node(target, root)
        kilobytes = sum(path.stat().st_size for path in root.rglob("*")) // 1024
        control = shutil.copytree(PROJECT / "board/deb/DEBIAN", root / "DEBIAN") / "control"
        control.write_text(
            control.read_text().format(
                version=__version__, architecture=target.debian_name, kilobytes=kilobytes
            )
        )
        run("chmod", "-R", "u=rwX,go=rX", root)  # whatever the builder's umask
        run("dpkg-deb", "--root-owner-group", "--build", root, package)
    return package
