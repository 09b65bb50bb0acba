"""Measuring accuracy, and fetching the public image sets to measure it on."""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ommatid_host.cli.arguments import PhotoFolder
from ommatid_host.cli.objects import Budget, RecipeName
from ommatid_node.errors import OmmatidError

if TYPE_CHECKING:
    from ommatid_host.evaluation.scores import Evaluation

app = typer.Typer()
dataset = typer.Typer(help="Public image sets.", no_args_is_help=True)
app.add_typer(dataset, name="dataset")


@app.command()
def evaluate(
    photos: PhotoFolder,
    test: Annotated[
        Path | None, typer.Option(metavar="PHOTOS", help="Train on all photos, and test on these.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="Test this model on all photos.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the plots.")] = Path("evaluation"),
    budget: Budget = None,
    recipe: Annotated[RecipeName | None, typer.Option(help="How to describe a view.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Train on half of your photos, test on the others, and plot what goes wrong."""
    from ommatid_host.evaluation import scores
    from ommatid_host.evaluation.plots import draw_all
    from ommatid_host.recognition.model import Model
    from ommatid_host.training.learning import train
    from ommatid_host.training.photos import find_photos

    if model and (test or budget or recipe):
        raise OmmatidError("--model is trained already, so leave out --test, --bytes and --recipe")
    if any(out.resolve().is_relative_to(folder.resolve()) for folder in (photos, test or photos)):
        raise OmmatidError(f"plots in {out} would be taken for photos; give another --out")
    found = find_photos(photos)
    held: scores.Photos
    if model:
        tried, held = Model.load(model), found
    else:
        seen, held = (found, find_photos(test)) if test else scores.hold_out(found)
        tried = train(seen, str(recipe or "default"), budget)
    out.mkdir(parents=True, exist_ok=True)
    result = scores.evaluate(tried, held)
    if as_json:
        confusions = [
            vars(each) | {"photos": [*map(str, each.photos)]} for each in result.confusions
        ]
        print(json.dumps(asdict(replace(result, confusions=[])) | {"confusions": confusions}))
    else:
        _print_tables(result, sum(map(len, held.values())))
    if not (model or test):
        print("Photos of one sitting flatter; try --test with another day's.", file=sys.stderr)
    print("Wrote", *draw_all(result, tried, out), file=sys.stderr)


def _print_tables(result: "Evaluation", photo_count: int) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, emoji=False, highlight=False)
    console.print(f"{len(result.tested)} objects, {photo_count} test photos")
    shares = {
        "one_view": "One view",
        "three_views": "Three views",
        "named": "Named",
        "wrongly_named": "Wrongly named",
        "refused": "Strangers refused",
        "exact": "Exact",
    }
    shares = {k: v for k, v in shares.items() if getattr(result.scores[0], k) is not None}
    headers = ["Budget", "Mean size", *shares.values()]
    table = Table(*(Column(header, justify="right") for header in headers), box=box.SIMPLE)
    for score in result.scores:
        cells = (f"{getattr(score, field):.1%}" for field in shares)
        table.add_row(f"{score.budget} B", f"{score.mean_bytes:.1f} B", *cells)
    console.print(table)
    if result.confusions:
        table = Table("Shown", "Taken for", Column("Photos", justify="right"), box=box.SIMPLE)
        for pair in result.confusions[:10]:
            count = f"{len(pair.photos)} of {result.tested[pair.shown]}"
            table.add_row(pair.shown, pair.taken_for, count)
        console.print(table)


@dataset.command()
def fetch(
    name: Literal["coil-100", "cartons", "vegetables", "dreambooth"],
    to: Annotated[
        Path, typer.Option(metavar="DIR", envvar="OMMATID_DATA", help="Where image sets are kept.")
    ] = Path("data"),
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="URL|FILE", help="A mirror or a copy of the archive."),
    ] = None,
) -> None:
    """Download an image set, check it, unpack it and print its folder."""
    from ommatid_host.evaluation import datasets

    chosen = datasets.DATASETS[name]
    print(chosen.credit, file=sys.stderr)
    print(datasets.fetch(chosen, to, source))
