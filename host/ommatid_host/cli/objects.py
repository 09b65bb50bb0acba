"""Making a model, and changing its objects."""

import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ommatid_host.cli.arguments import ModelFolder, PhotoFolder
from ommatid_node.errors import AbsentError, OmmatidError
from ommatid_node.words import RECIPES

if TYPE_CHECKING:
    from ommatid_host.recognition.model import Model

app = typer.Typer()
objects = typer.Typer(help="List, rename, merge, remove and restore objects.", no_args_is_help=True)
app.add_typer(objects, name="objects")

RecipeName = StrEnum("RecipeName", list(RECIPES))  # type: ignore[misc]
Recipe = Annotated[
    RecipeName | None, typer.Option(help="How to describe a view.", show_default="default")
]
Budget = Annotated[
    int | None, typer.Option("--bytes", help="Payload bytes a view.", show_default="64")
]
Removed = Annotated[bool, typer.Option("--removed", help="List what can be restored instead.")]


@app.command()
def train(
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to write.")],
    photos: Annotated[
        Path | None,
        typer.Argument(
            metavar="[PHOTOS]",
            help="A folder or a video for each object. Leave out to retrain a model from itself.",
        ),
    ] = None,
    budget: Budget = None,
    recipe: Recipe = None,
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Drop what cannot be relearnt, or a model that is damaged."),
    ] = False,
) -> None:
    """Learn a profile and its objects. A model in --out keeps its examples, recipe and bytes."""
    from ommatid_host.training import learning, report, saving
    from ommatid_host.training.photos import find_photos

    found = find_photos(photos) if photos else None

    def learn(old: "Model | None") -> "Model":
        if old is None and found is None:
            raise AbsentError(f"{out} holds no model to retrain; give a folder of photos")
        return learning.train(found, recipe and str(recipe), budget, old, replace)

    old, new = saving.retrain(out, learn, replace)
    if old and (dropped := report.dropped_objects(old, new)):
        reason = f"not in {photos}" + ", or cannot be relearnt" * replace if photos else "no photos"
        _say(f"Dropped ({reason}): {', '.join(map(repr, dropped))}")
    _say_written(new, out)
    _say(str(report.training_report(new)))


@app.command()
def init(model: ModelFolder, budget: Budget = None, recipe: Recipe = None) -> None:
    """Make an empty model with a general profile, to teach through the cameras."""
    from ommatid_host.training import learning, saving

    def learn(old: "Model | None") -> "Model":
        if old:
            raise OmmatidError(f"{model} already holds a model")
        return learning.train({}, recipe and str(recipe), budget)

    _say_written(saving.retrain(model, learn, replace=False)[1], model)


@app.command()
def enroll(model: ModelFolder, photos: PhotoFolder) -> None:
    """Add objects or views. The profile stays as it is, so no camera changes."""
    from ommatid_host.training import learning
    from ommatid_host.training.photos import find_photos

    change(model, lambda old: learning.enroll(old, find_photos(photos)))


@app.command()
def undo(model: ModelFolder) -> None:
    """Take back the last enrolment, lesson, rename, merge, move or removal."""

    def undone(old: "Model") -> "Model":
        new = old.undone()
        _say(f"Undoing: {old.contents.edits[-1].title}")
        return new

    change(model, undone)


@objects.command("list")
def list_objects(model: ModelFolder, removed: Removed = False) -> None:
    """Print each object's name, one a line."""
    from ommatid_host.recognition.model import Model

    for name in dict.fromkeys(each.name for each in Model.load(model).examples(None, removed)):
        print(name)


@objects.command()
def rename(model: ModelFolder, old: str, new: str) -> None:
    """Give an object another name."""
    change(model, lambda before: before.renamed(old, new))


@objects.command()
def merge(
    model: ModelFolder,
    names: list[str],
    into: Annotated[str, typer.Option(metavar="NAME", help="The object that gets the examples.")],
) -> None:
    """Make several objects one."""
    change(model, lambda old: old.merged(names, into))


@objects.command()
def remove(model: ModelFolder, names: list[str]) -> None:
    """Stop recognising objects. `restore` brings them back."""
    change(model, lambda old: old.without(*names))


@objects.command()
def restore(model: ModelFolder, names: list[str]) -> None:
    """Bring back removed objects."""
    change(model, lambda old: old.restored(*names))


@objects.command()
def purge(model: ModelFolder) -> None:
    """Erase all removed objects and examples for good. No edit so far can then be undone."""
    change(model, lambda old: old.purged())


def change(folder: Path, edit: Callable[["Model"], "Model"]) -> None:
    from ommatid_host.recognition.model import Model

    is_same = False

    def checked(old: Model) -> Model:
        nonlocal is_same
        is_same = (new := edit(old)) is old
        return new

    model = Model.edit(folder, checked)
    _say(f"No change: {folder} has all that") if is_same else _say_written(model, folder)


def _say_written(model: "Model", folder: Path) -> None:
    count = len(model.objects)
    _say(f"Wrote {folder}: {count} object{'s' * (count != 1)}, {model.profile.budget} bytes a view")


def _say(text: str) -> None:
    print(text, file=sys.stderr)
