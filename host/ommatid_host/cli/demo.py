"""`ommatid demo`: the whole system, with no hardware and no download."""

import json
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def demo(
    images: Annotated[
        Path | None,
        typer.Option(
            help="Photos to use in place of the synthetic objects, laid out as for train."
        ),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help="The console's port.", show_default="8080, or any that is free"
        ),
    ] = None,
    sightings: Annotated[
        int | None, typer.Option(min=1, help="Show this many objects, then end.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON line a sighting, then the score.")
    ] = False,
) -> None:
    """Run three camera processes, an emulated radio channel, the host and its console."""
    from ommatid_host.demo.live import run_demo

    score = run_demo(images, port, sightings, as_json)
    print(
        json.dumps(score) if as_json else "{correct} of {sightings} named rightly".format(**score)
    )
