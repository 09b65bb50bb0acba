"""`ommatid camera`: a site's cameras."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ommatid_host.cli.arguments import SITE, SiteFolder
from ommatid_node.errors import AbsentError

app = typer.Typer(name="camera", help="Add, list, remove and reach cameras.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The camera's name.")]
Capture = Literal["motion", "rest", "trigger"]


@app.command()
def add(
    name: Name,
    station: Annotated[str, typer.Option(help="Cameras that watch one spot share a station.")],
    site: SiteFolder = SITE,
    link: Annotated[
        str | None, typer.Option(help="The camera's own link.", show_default="xbee:auto")
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(help="Its camera, stream, video or image folder.", show_default="auto"),
    ] = None,
    capture: Annotated[Capture, typer.Option(help="What makes it send a view.")] = "motion",
    snapshots: Annotated[
        bool, typer.Option("--snapshots", help="Let the host fetch small pictures.")
    ] = False,
    model: Annotated[
        Path | None, typer.Option(help="Start with this model's profile, rather than be sent it.")
    ] = None,
    channel: Annotated[
        int | None, typer.Option(help="For a host with several radios.", show_default="the site's")
    ] = None,
) -> None:
    """Give a new camera its slot, address and key, and print the path of its config."""
    from ommatid_host.service.site import Site
    from ommatid_node.profile import load_profile

    profile = load_profile(model) if model else None
    if source and os.path.lexists(source):
        source = str(Path(source).absolute())
    given = {"link": link, "source": source, "channel": channel}
    options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    opened = Site.create(site)
    if profile:
        options["profile"] = opened.provide_profile(profile.to_bytes()).name
    camera = opened.add_camera(name, station, capture=capture, snapshots=snapshots, **options)
    print(
        f"Added {camera.name} to station {camera.station} in slot {camera.slot}. "
        "Its config holds its key; give that to `ommatid-node run` on the camera.",
        file=sys.stderr,
    )
    print(opened.config_path(camera.name))


@app.command("list")
def list_cameras(
    site: SiteFolder = SITE,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line a camera.")] = False,
) -> None:
    """List the cameras. The console shows which are up."""
    from ommatid_host.service.site import Site

    columns = ("name", "station", "slot", "address", "channel")
    cameras = sorted(Site.open(site).cameras().values(), key=lambda c: (c.station, c.slot))
    rows = [[getattr(camera, column) for column in columns] for camera in cameras]
    if as_json:
        for row in rows:
            print(json.dumps(dict(zip(columns, row, strict=True))))
        return
    lines = [[str(cell) for cell in row] for row in (columns, *rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


@app.command()
def remove(name: Name, site: SiteFolder = SITE) -> None:
    """Remove a camera and its key. A running host stops hearing it within a second."""
    from ommatid_host.service.site import Site

    Site.open(site).remove_camera(name)


@app.command()
def snapshot(
    name: Name,
    out: Annotated[
        Path | None, typer.Option(help="The JPEG to write.", show_default="a new NAME-TIME.jpg")
    ] = None,
    site: SiteFolder = SITE,
) -> None:
    """Fetch a small picture with the crop box, through the running host, to aim a camera."""
    from ommatid_host.service.site import Site

    jpeg = _call_camera(site, "/api/cameras/snapshot", name)
    stem = Site.open(site).config_path(name).stem
    out = out or Path(f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}.jpg")
    out.write_bytes(jpeg)
    print(out)


@app.command()
def trigger(station: str, site: SiteFolder = SITE) -> None:
    """Make a station's cameras send a view now, through the running host."""
    from ommatid_host.console.client import call
    from ommatid_host.service.site import Site, station_named

    stations = Site.open(site).stations()
    if (station := station_named(station, stations)) not in stations:
        raise AbsentError(f"{site} has no station named {station!r}")
    print(call(site, station, "/api/trigger", {"station": station}).decode())


@app.command()
def push(name: Name, site: SiteFolder = SITE) -> None:
    """Send a camera the model's profile now, ahead of others that wait for it."""
    _call_camera(site, "/api/cameras/push", name)


def _call_camera(site: Path, route: str, name: str) -> bytes:
    from ommatid_host.console.client import call
    from ommatid_host.service.site import Site

    camera = Site.open(site).camera(name)
    return call(site, camera.station, route, {"name": camera.name})
