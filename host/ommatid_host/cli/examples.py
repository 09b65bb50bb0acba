"""`ommatid examples`: the photos and taught sightings that a model has learnt from."""

import json
from typing import Annotated

import typer

from ommatid_host.cli.arguments import ModelFolder
from ommatid_host.cli.objects import Removed, change

app = typer.Typer(
    name="examples", help="List, move, remove and restore examples.", no_args_is_help=True
)

Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="As `examples list` prints them.")]


@app.command("list")
def list_examples(
    model: ModelFolder,
    name: Annotated[str | None, typer.Argument(metavar="[OBJECT]", help="Only this one's.")] = None,
    removed: Removed = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line an example.")] = False,
) -> None:
    """Print each example's id, object, kind and source, with tabs between them."""
    from ommatid_host.names import printable
    from ommatid_host.recognition.model import Model

    for each in Model.load(model).examples(name, removed):
        if as_json:
            print(json.dumps(each.as_dict(), ensure_ascii=False))
        else:
            source = f"sighting {each.sighting} at {each.source}" if each.sighting else each.source
            print(each.id, each.name, each.kind, printable(source), sep="\t")


@app.command()
def move(
    model: ModelFolder,
    ids: Ids,
    to: Annotated[str, typer.Option(metavar="NAME", help="An object, known or new.")],
) -> None:
    """Give examples to another object."""
    change(model, lambda old: old.with_examples_moved(ids, to))


@app.command()
def remove(model: ModelFolder, ids: Ids) -> None:
    """Stop learning from examples. `restore` brings them back."""
    change(model, lambda old: old.without_examples(ids))


@app.command()
def restore(model: ModelFolder, ids: Ids) -> None:
    """Bring back removed examples."""
    change(model, lambda old: old.with_examples_restored(ids))
