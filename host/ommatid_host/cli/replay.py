"""`replay`."""

import json
import sys
from collections import Counter
from datetime import datetime
from functools import lru_cache
from typing import Annotated

import typer

from ommatid_host.cli.arguments import SITE, ModelFolder, SiteFolder
from ommatid_node.errors import OmmatidError

app = typer.Typer()


@app.command()
def replay(
    model: ModelFolder,
    site: SiteFolder = SITE,
    station: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one.")] = None,
    since: Annotated[datetime | None, typer.Option(help="In local time.")] = None,
    until: Annotated[datetime | None, typer.Option(help="In local time.")] = None,
    changed: Annotated[bool, typer.Option("--changed", help="Print only what changes.")] = False,
) -> None:
    """Judge stored sightings again with MODEL, a JSON line each. The history stays as it is."""
    from ommatid_host.recognition.folder import earlier_profile
    from ommatid_host.recognition.model import Model
    from ommatid_host.recognition.recognizer import Recognizer
    from ommatid_host.service.history import FILE_NAME, Filter, History
    from ommatid_host.service.history.replay import replay as judged
    from ommatid_host.service.site import Site, station_named
    from ommatid_host.training.learning import under

    if not (site / FILE_NAME).exists():
        raise OmmatidError(f"{site} holds no history; `ommatid serve` writes one")
    start, end = (moment.timestamp() if moment else None for moment in (since, until))
    station = station and station_named(station, Site(site).stations())
    wanted = Filter(station, since=start, until=end)
    tally = Counter({"the same": 0, "changed": 0})
    loaded = Model.load(model)

    @lru_cache(maxsize=4)
    def recognizer_for(digest: str) -> Recognizer | None:
        if loaded.profile.digest.hex().startswith(digest):
            return Recognizer(loaded)
        profile = earlier_profile(model, digest)
        return Recognizer(under(profile, loaded)) if profile else None

    for line in judged(History(site / FILE_NAME), recognizer_for, wanted, tally):
        if not changed or line["label"] != line["was"]:
            print(json.dumps(line))
    fates = "".join(f", {count} {fate}" for fate, count in tally.items() if count)
    print(f"{tally.total()} sightings{fates}", file=sys.stderr)
    if tally["under another model's profile"] and not (tally["the same"] or tally["changed"]):
        raise OmmatidError(f"these sightings were made under a profile that {model} never had")
