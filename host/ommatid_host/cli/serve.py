"""`serve` and `gateway`."""

import socket
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ommatid_host.cli.arguments import SITE, ModelFolder, SiteFolder
from ommatid_node.errors import OmmatidError

app = typer.Typer()

_LINK_HELP = "A radio: xbee:/dev/ttyUSB0, a plain serial port, or channel://127.0.0.1:9750."
_MQTT_HELP = "A broker: mqtt://USER@HOST:PORT, or mqtts://. Set OMMATID_MQTT_PASSWORD if need be."


@app.command()
def serve(
    model: ModelFolder,
    site: SiteFolder = SITE,
    link: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help=f"{_LINK_HELP} Repeat for more; add #N for channel N."),
    ] = None,
    station: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Serve only this one. Repeat for more.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The console's; 0 for any.")] = 8080,
    listen: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The console's. Beyond loopback, it has a token.")
    ] = "127.0.0.1",
    certificate: Annotated[
        Path | None, typer.Option(help="A PEM file with a certificate and its key, for HTTPS.")
    ] = None,
    keep: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=10**12,
            help="How many sightings the history keeps.",
            show_default="as before, at first 1,000,000",
        ),
    ] = None,
    keep_days: Annotated[
        float | None,
        typer.Option(
            min=0, max=1e5, help="Also delete by age; 0 for never.", show_default="as before"
        ),
    ] = None,
    mqtt: Annotated[str | None, typer.Option(metavar="URL", help=_MQTT_HELP)] = None,
    home_assistant: Annotated[
        bool, typer.Option("--home-assistant", help="Announce stations to Home Assistant.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line a sighting.")] = False,
) -> None:
    """Listen to the cameras, name what they see, and run the console."""
    from ommatid_node.signals import Stop

    stop = Stop()

    from ommatid_host.console import terminal
    from ommatid_host.console.server import Console
    from ommatid_host.recognition.model import Model
    from ommatid_host.service.history import Retention
    from ommatid_host.service.host import Host
    from ommatid_host.service.mqtt.broker import BrokerSettings
    from ommatid_host.service.site import Site, station_named
    from ommatid_node.links import open_link

    if home_assistant and not mqtt:
        raise OmmatidError("--home-assistant needs a broker; name it with --mqtt")
    broker = BrokerSettings.parse(mqtt) if mqtt else None
    Model.load(model)  # before a mistyped command leaves a new site behind
    place = Site.create(site)
    known = place.stations()
    stations = {station_named(name, known) for name in station or ()}
    if stations - known:
        raise OmmatidError(f"{site} has no station named {min(stations - known)!r}")
    radios = []
    for url, _, channel in (text.partition("#") for text in link or ()):
        if channel and not channel.isdecimal():
            raise OmmatidError(f"after # in --link comes a channel's number, not {channel!r}")
        radios.append((url, replace(place.radio, channel=int(channel or place.radio.channel))))
    with ExitStack() as stack:
        host = Host(
            place,
            model,
            [stack.enter_context(open_link(url, settings)) for url, settings in radios],
            stations=stations or None,
            retention=Retention(keep, keep_days),
            mqtt=broker,
            home_assistant=home_assistant,
        )
        console = Console(stack.enter_context(host), port, listen, certificate)
        terminal.show(host, stack.enter_context(console).url, stop, as_json)


@app.command()
def gateway(
    link: Annotated[str, typer.Option(metavar="URL", help=_LINK_HELP)],
    mqtt: Annotated[str, typer.Option(metavar="URL", help=_MQTT_HELP)],
    pan: Annotated[str, typer.Option(metavar="ID", help="The PAN id in the site's site.toml.")],
    channel: Annotated[int, typer.Option(help="The radio channel of its cameras.")] = 15,
    name: Annotated[
        str | None, typer.Option(help="Unique on the broker; by default, machine and channel.")
    ] = None,
) -> None:
    """Bridge a radio to a broker. It holds no keys, and cannot read what it carries."""
    from ommatid_host.service.mqtt.broker import BrokerSettings
    from ommatid_host.service.mqtt.link import run_gateway
    from ommatid_node.links import HOST, RadioSettings, open_link
    from ommatid_node.signals import Stop

    stop = Stop()
    broker = BrokerSettings.parse(mqtt)
    try:
        settings = RadioSettings(int(pan, 0), channel, HOST)
    except ValueError:
        raise OmmatidError(f"--pan takes a number such as 20512 or 0x5020, not {pan!r}") from None
    with open_link(link, settings) as radio:
        run_gateway(radio, broker, name or f"{socket.gethostname()}-{channel}", stop)
