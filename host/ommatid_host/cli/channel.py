"""`ommatid channel`: the emulated radio channel, for cameras and hosts that have no radios."""

import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from ommatid_node.signals import Stop

app = typer.Typer()

DEFAULT_PORT = 9750


@app.command()
def channel(
    pty: Annotated[
        list[Path] | None, typer.Option(help="Offer a radio as a pty at this path. Repeatable.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=65535,
            help=f"Give a radio to each connection to this port. {DEFAULT_PORT} if no --pty.",
        ),
    ] = None,
    loss: Annotated[float, typer.Option(help="Share of frames lost, 0 to 1.")] = 0.0,
    burst: Annotated[float, typer.Option(help="Mean seconds that a run of losses lasts.")] = 0.0,
    hidden: Annotated[
        float, typer.Option(help="Share of camera pairs that cannot hear each other.")
    ] = 0.0,
    seed: int = 0,
    pcap: Annotated[Path | None, typer.Option(help="Write every frame here.")] = None,
) -> None:
    """Run an emulated 802.15.4 channel whose ports behave as factory-fresh XBee modules."""
    from ommatid_host.emulator import Channel, Conditions, Emulator
    from ommatid_host.emulator.frames import PcapWriter

    air = Channel(Conditions(loss, burst, hidden), seed)
    if port is None and not pty:
        port = DEFAULT_PORT
    stop = Stop()
    with ExitStack() as files, Emulator(air, pty or (), port) as emulator:
        if pcap:  # only now, so that a failed start leaves an earlier capture whole
            air.medium.pcap = PcapWriter(files.enter_context(pcap.open("wb", buffering=0)))
        with suppress(SystemExit), stop.at_once():
            urls = [f"xbee:{path.absolute()}" for path in pty or ()]
            print(*urls, *([] if port is None else [emulator.url]), sep="\n", flush=True)
            emulator.wait()
    totals = air.statistics
    print(
        f"{totals.frames} frames, {totals.collided} collided, {totals.lost} lost", file=sys.stderr
    )
