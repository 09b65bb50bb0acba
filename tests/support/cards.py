"""A small image that is laid out like a Pi's card, made with the standard tools."""

import random
import shutil
import subprocess

import pytest

MIB = 1 << 20


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def small_image(path):
    """4 MiB of FAT with a Pi's two boot files, then 2 MiB of noise."""
    with path.open("wb") as file:
        file.seek(5 * MIB)
        file.write(random.Random(0).randbytes(2 * MIB))
    table = "2048,8192,c\n10240,4096,83\n"
    subprocess.run(["sfdisk", "--quiet", path], input=table, text=True, check=True)
    subprocess.run(["mformat", "-i", f"{path}@@1M", "-T", "8192", "::"], check=True)
    for name in ("config.txt", "cmdline.txt"):
        subprocess.run(["mcopy", "-i", f"{path}@@1M", "-", f"::{name}"], input=b"x\n", check=True)
    return path


def compressed(image):
    """Replace an image by what `make image` would publish."""
    subprocess.run(["bmaptool", "-q", "create", "-o", f"{image}.bmap", image], check=True)
    subprocess.run(["xz", "-0", image], check=True)
    return image.with_name(f"{image.name}.xz")
