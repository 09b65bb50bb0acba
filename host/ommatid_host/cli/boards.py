"""From an SD image to a camera: `provision`, `flash` and `virtual-camera`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ommatid_board.machines import Machine
from ommatid_host.cli.arguments import SITE, ModelFolder, SiteFolder
from ommatid_host.cli.channel import DEFAULT_PORT
from ommatid_node.errors import OmmatidError
from ommatid_node.signals import Stop

app = typer.Typer()

CameraName = Annotated[str, typer.Argument(metavar="CAMERA", help="A camera of the site.")]
Image = Annotated[Path, typer.Argument(metavar="IMAGE", help="An .img or .img.xz file.")]


def _config_path(site: Path, camera: str) -> Path:
    from ommatid_host.service.site import Site

    opened = Site.open(site)
    return opened.config_path(opened.camera(camera).name)


@app.command()
def provision(
    model: ModelFolder,
    camera: CameraName,
    target: Annotated[
        Path,
        typer.Argument(
            metavar="TARGET", help="An image, a card's mounted boot partition, or a whole card."
        ),
    ],
    site: SiteFolder = SITE,
    ssh_key: Annotated[
        Path | None, typer.Option(help="A public key that may log in to the image as root.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Provision this new copy of the image. CAMERA.img for an .img.xz."),
    ] = None,
) -> None:
    """Put a camera's config, key and profile on the boot partition of an image or a card."""
    from ommatid_board import images
    from ommatid_board import provision as board
    from ommatid_node.camera.config import load_config
    from ommatid_node.profile import load_profile

    path = _config_path(site, camera)
    config = load_config(path)
    files = board.camera_files(config, load_profile(model), ssh_key)
    if out is None and images.is_compressed(target):
        out = Path(f"{path.stem}.img")
    if out is None:
        board.provision(target, files)
    else:
        with images.unpacked(target, out):
            board.provision(out, files)
    print(f"{out or target} is now camera {config.name}, and holds its key")


@app.command()
def flash(
    image: Image,
    disk: Annotated[Path, typer.Argument(metavar="DISK", help="The card, such as /dev/sdb.")],
    yes: Annotated[bool, typer.Option("--yes", help="Erase it without asking.")] = False,
) -> None:
    """Write an image to a card and verify it. Refuses mounted, system and internal disks."""
    from ommatid_board import flash as board

    erased = board.describe_destination(image, disk)
    if erased and not yes:
        if not typer.confirm(f"Erase all of {erased}?", err=True):
            raise OmmatidError("nothing was written")
        # A card may be swapped, or mounted by the desktop, while the question waits.
        if board.describe_destination(image, disk) != erased:
            raise OmmatidError(f"{disk} has changed since the question; nothing was written")
    board.flash(image, disk)
    print(f"Wrote and verified {disk}")


@app.command()
def virtual_camera(
    model: ModelFolder,
    camera: CameraName,
    image: Image,
    site: SiteFolder = SITE,
    source: Annotated[
        Path | None,
        typer.Option(help="A video or a folder of photos to see. Otherwise a test pattern."),
    ] = None,
    radio: Annotated[
        str, typer.Option(help="The emulated channel, or the serial port of an XBee.")
    ] = f"channel://127.0.0.1:{DEFAULT_PORT}",
    machine: Annotated[Machine, typer.Option(help="What QEMU emulates.")] = Machine.VIRT,
) -> None:
    """Boot a copy of the image under QEMU, as one of the site's cameras."""
    from ommatid_board.virtual import run_virtual_camera
    from ommatid_node.camera.config import load_config
    from ommatid_node.profile import load_profile

    config, profile = load_config(_config_path(site, camera)), load_profile(model)
    print("The camera takes about a minute to boot. Ctrl+C cuts its power.", file=sys.stderr)
    with Stop().at_once():
        run_virtual_camera(image, config, profile, source, radio, machine)
