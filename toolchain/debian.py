"""Debian trees for ARM, unpacked without running any of their code."""

import os
import shutil
import sys
from collections.abc import Sequence
from email import message_from_string
from pathlib import Path

from ommatid_node.errors import OmmatidError
from toolchain.machine import cached, require, run

DEBIAN_12, DEBIAN_13 = "bookworm", "trixie"
# Under qemu-user, these would hide the real ones.
_MOUNT_POINTS = ["dev", "proc", "sys"]
_UNWANTED = ["usr/share/man", "usr/share/locale", "var/cache/apt", "var/lib/apt/lists"]


def tree(name: str, architecture: str, packages: Sequence[str], suite: str = DEBIAN_12) -> Path:
    """Return a cached folder that holds `packages` and all that they depend on."""

    def build(root: Path) -> None:
        require("mmdebstrap", "debian-archive-keyring")
        run(
            "mmdebstrap",
            f"--mode={'chrootless' if os.geteuid() else 'root'}",
            "--variant=extract",
            "--skip=essential/unlink,cleanup/apt",
            f"--architectures={architecture}",
            f"--include={','.join(packages)}",
            suite,
            root,
            *_sources(suite),
        )
        _record_as_installed(root)
        for folder in _MOUNT_POINTS + _UNWANTED:
            shutil.rmtree(root / folder, ignore_errors=True)
        (root / "etc/apt/sources.list").unlink()
        _make_links_relative(root)
        _configure_python(root)

    return cached(f"{name}-{architecture}", (suite, packages), build)


def _sources(suite: str) -> list[str]:
    """Return apt lines for the mirrors that this machine itself uses."""
    listing = run("apt-get", "indextargets", "--format", "$(LABEL) $(REPO_URI)")
    if not listing and not os.geteuid():
        run("apt-get", "update")
        listing = run("apt-get", "indextargets", "--format", "$(LABEL) $(REPO_URI)")
    mirrors = dict(line.rsplit(" ", 1) for line in listing.splitlines())
    if "Debian" not in mirrors:
        raise OmmatidError("apt knows no Debian mirror; run: sudo apt-get update")
    suites = {"Debian": suite, "Debian-Security": f"{suite}-security"}
    return [
        f"deb {mirrors[label]} {name} main non-free-firmware"
        for label, name in suites.items()
        if label in mirrors
    ]


def _record_as_installed(root: Path) -> None:
    """Write dpkg's database, so that a guest can list its packages and check dependencies."""
    info = root / "var/lib/dpkg/info"
    info.mkdir(parents=True, exist_ok=True)
    (info / "format").write_text("1\n")
    records = []
    for package in sorted(root.glob("var/cache/apt/archives/*.deb")):
        control = run("dpkg-deb", "--field", package)
        records.append(f"{control}Status: install ok installed\n")
        fields = message_from_string(control)
        qualifier = f":{fields['Architecture']}" if fields["Multi-Arch"] == "same" else ""
        (info / f"{fields['Package']}{qualifier}.list").touch()
    (info.parent / "status").write_text("\n".join(records))


def _make_links_relative(root: Path) -> None:
    """An absolute link would lead the cross-compiler to this machine's own libraries."""
    for link in root.rglob("*"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


def _configure_python(root: Path) -> None:
    """Do what the packages' scripts would: choose a BLAS, and compile the bytecode."""
    for pattern in ("blas/libblas.so.3", "lapack/liblapack.so.3"):
        for library in root.glob(f"usr/lib/*/{pattern}"):
            (library.parents[1] / library.name).symlink_to(pattern)
    if (root / "usr/bin/python3.11").exists():  # this machine can compile for no other
        compile_bytecode(root, *root.glob("usr/lib/python3*"))


def compile_bytecode(root: Path, *folders: Path) -> None:
    """Bytecode is the same on every architecture, and slow to make on a board or an emulator."""
    skipped = "/(tests?|lib2to3|f2py|distutils)/"
    run(sys.executable, "-m", "compileall", "-q", "-x", skipped, "-s", root, "-p/", *folders)
