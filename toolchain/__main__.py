"""`python -m toolchain`: the cross-builds, from a clone."""

import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ommatid_node import __version__
from ommatid_node.errors import reported_in_one_line
from toolchain import counter, emulated
from toolchain.deb import build_deb
from toolchain.image import build_image, compress
from toolchain.machine import PROJECT
from toolchain.targets import TARGETS, Target
from toolchain.wheel import wheel

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
DIST = PROJECT / "dist"


class Name(StrEnum):
    AARCH64 = "aarch64"
    ARMV7 = "armv7"


Only = Annotated[Name | None, typer.Option(help="One target instead of both.")]


def _targets(only: Name | None) -> list[Target]:
    return [TARGETS[only]] if only else list(TARGETS.values())


@app.command()
def packages(only: Only = None) -> None:
    """Build a wheel and a .deb for each target, in dist/."""
    DIST.mkdir(exist_ok=True)
    for target in _targets(only):
        print(shutil.copy(wheel(target), DIST))
        print(build_deb(target, DIST))


@app.command()
def image() -> None:
    """Build the compressed SD image and its block map, in dist/."""
    DIST.mkdir(exist_ok=True)
    path = DIST / f"ommatid-{__version__}.img"
    build_image(path)
    compress(path)
    print(f"{path}.xz\n{path}.bmap")


@app.command()
def python(target: Name) -> None:
    """Print the path of an emulated Python that has the working tree's node, and pytest."""
    print(emulated.python(TARGETS[target]))


@app.command()
def count(
    model: Path,
    images: list[Path],
    only: Only = None,
    scalar: Annotated[bool, typer.Option("--scalar", help="Build without NEON.")] = False,
    lines: Annotated[int, typer.Option(help="How many of the costliest lines to list.")] = 12,
) -> None:
    """Count guest instructions a view, from working image to payload."""
    for target in _targets(only):
        cost = counter.count(target, model, images, ["encode"], scalar)["encode"]
        print(f"{cost.total:12,.0f}  {target.name}")
        for shares, limit in ((cost.functions, None), (cost.lines, lines)):
            for name, share in sorted(shares.items(), key=lambda item: -item[1])[:limit]:
                print(f"{share:12,.0f}    {name}")
            print()


with reported_in_one_line("toolchain"):
    app(prog_name="python -m toolchain")
