"""The build machine: its programs, its Debian packages and a cache outside the source tree."""

import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from ommatid_node.errors import OmmatidError
from ommatid_node.storage import locked

PROJECT = Path(__file__).parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ommatid"
CONSTRAINTS = PROJECT / "constraints.txt"
_KEPT_SECONDS = 24 * 3600


def run(*command: object, stdin: str = "", cwd: Path | None = None, **variables: str) -> str:
    """Return a command's output. What it complains of is shown only if it fails."""
    # Debian keeps mke2fs, sfdisk and depmod off an ordinary user's path.
    environment = {**os.environ, "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", **variables}
    words = [str(word) for word in command]
    done = subprocess.run(
        words, input=stdin, cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise OmmatidError(f"{' '.join(words)} failed:\n{(done.stdout + done.stderr)[-4000:]}")
    return done.stdout


def require(*packages: str) -> None:
    """Install the Debian packages that are missing, or say how to."""
    if sys.version_info[:2] != (3, 11) or not shutil.which("dpkg-query"):
        raise OmmatidError("cross-building needs Debian 12 and its Python, 3.11")
    with _locked("apt"):
        states = run("dpkg-query", "--show", "--showformat=${Package}=${db:Status-Status} ").split()
        missing = [package for package in packages if f"{package}=installed" not in states]
        if not missing:
            return
        install = ["apt-get", "install", "--yes", "--no-install-recommends", *missing]
        if os.geteuid():
            raise OmmatidError(f"build packages are missing; run: sudo {' '.join(install)}")
        print(f"Installing {', '.join(missing)}", file=sys.stderr)
        run("apt-get", "update")
        run(*install, DEBIAN_FRONTEND="noninteractive")


def cached(name: str, inputs: object, build: Callable[[Path], object]) -> Path:
    """Return the folder that `build` fills, building it only when `inputs` have changed."""
    folder = CACHE / f"{name}@{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
    finished = folder.with_suffix(".finished")
    with _locked(name):
        if not (finished.exists() and folder.exists()):
            print(f"Building {name}", file=sys.stderr)
            finished.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
        finished.touch()
        # Another clone may be using another version, so only idle ones go.
        for other in CACHE.glob(f"{name}@*.finished"):
            if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                other.unlink()
                shutil.rmtree(other.with_suffix(""), ignore_errors=True)
    return folder


def fingerprint(*paths: Path) -> str:
    """Return a hash of the names and contents of these files, and of the sources in folders."""
    digest = hashlib.sha256()
    for path in paths:
        for file in [path, *sorted(path.rglob("*"))]:
            if file.is_file() and file.suffix not in (".pyc", ".so"):
                digest.update(str(file.relative_to(path.parent)).encode() + file.read_bytes())
    return digest.hexdigest()


def _locked(name: str) -> AbstractContextManager[None]:
    """Builds for the two targets, and from several clones, may run at once."""
    CACHE.mkdir(parents=True, exist_ok=True)
    (CACHE / f"{name}.lock").touch()
    return locked(CACHE / f"{name}.lock")
