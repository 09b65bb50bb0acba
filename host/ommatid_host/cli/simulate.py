"""`ommatid simulate`: how a site would fare on one channel."""

import json
import math
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from ommatid_node.errors import OmmatidError

app = typer.Typer()

MAX_SIMULATED_CAMERAS, MAX_RATE, MAX_SECONDS = 1000, 10, 86400
MAX_SIMULATED_VIEWS = 1_000_000
MAX_CAMERA_SECONDS = 3_000_000


@app.command()
def simulate(
    cameras: Annotated[
        int, typer.Option(min=1, max=MAX_SIMULATED_CAMERAS, help="In stations of three.")
    ] = 30,
    rate: Annotated[float, typer.Option(help="Objects a second at each station.")] = 2.0,
    loss: Annotated[float, typer.Option(help="Share of frames lost, 0 to 1.")] = 0.0,
    seconds: Annotated[float, typer.Option(help="Of virtual time.")] = 30.0,
    seed: int = 0,
    burst: Annotated[float, typer.Option(help="Mean seconds that a run of losses lasts.")] = 0.0,
    hidden: Annotated[
        float, typer.Option(help="Share of camera pairs that cannot hear each other.")
    ] = 0.0,
    opening: Annotated[Literal["full", "small"], typer.Option(help="As in site.toml.")] = "full",
    images: Annotated[
        Path | None, typer.Option(help="Photos to use in place of the synthetic objects.")
    ] = None,
    pcap: Annotated[Path | None, typer.Option(help="Write every frame here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the totals as JSON.")] = False,
) -> None:
    """Run many cameras and a host on an emulated 802.15.4 channel, in virtual time."""
    for name, value, most in (("rate", rate, MAX_RATE), ("seconds", seconds, MAX_SECONDS)):
        if math.isnan(value) or not 0 < value <= most:
            raise OmmatidError(f"--{name} must be above 0 and at most {most}, not {value}")
    if cameras * rate * seconds > MAX_SIMULATED_VIEWS or cameras * seconds > MAX_CAMERA_SECONDS:
        raise OmmatidError(
            f"a run holds at most {MAX_SIMULATED_VIEWS:,} views and "
            f"{MAX_CAMERA_SECONDS:,} camera-seconds; lower --seconds"
        )

    from ommatid_host.demo.objects import prepare_objects
    from ommatid_host.demo.simulation import Encodings, Simulation
    from ommatid_host.emulator import Conditions

    conditions = Conditions(loss, burst, hidden)
    objects = prepare_objects(images)
    print(f"Emulated channel; {objects.description}.", file=sys.stderr)
    with pcap.open("wb") if pcap else nullcontext() as capture:
        run = Simulation(Encodings(objects), cameras, rate, conditions, seed, opening, capture)
        totals = run.run(seconds)
    print(json.dumps(totals) if as_json else _REPORT.format(**totals))


_REPORT = """\
Objects shown   {sightings}: {correct} named rightly, {unanswered} with no answer
Views           {views}: {exact} recovered exactly, {bytes_per_view} bytes each
Latency         {latency_median} s median, {latency_p99} s at the 99th percentile
Channel         {views_per_second} views a second, {airtime_share:.0%} of the time on air"""
