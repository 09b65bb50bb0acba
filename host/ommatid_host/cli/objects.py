"""Making a model, and changing its objects."""

import os
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ommatid_host.cli.arguments import ModelFolder, PhotoFolder
from ommatid_node.errors import NewerFormatError, OmmatidError
from ommatid_node.words import RECIPES

if TYPE_CHECKING:
    from ommatid_host.recognition.model import Model

app = typer.Typer()
objects = typer.Typer(help="List, rename and remove a model's objects.", no_args_is_help=True)
app.add_typer(objects, name="objects")

RecipeName = StrEnum("RecipeName", list(RECIPES))  # type: ignore[misc]
Budget = Annotated[
    int | None, typer.Option("--bytes", help="Payload bytes a view.", show_default="64")
]


@app.command()
def train(
    photos: PhotoFolder,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to write.")],
    budget: Budget = None,
    recipe: Annotated[RecipeName, typer.Option(help="How to describe a view.")] = "default",  # type: ignore[assignment]
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a model even if that loses taught views.")
    ] = False,
) -> None:
    """Learn a profile and its objects from photos."""
    from ommatid_host.training import learning
    from ommatid_host.training.photos import find_photos

    found = find_photos(photos)
    _check_destination(out, replace)  # before the wait
    _save_new(learning.train(found, str(recipe), budget), out, replace)


@app.command()
def init(model: ModelFolder, budget: Budget = None) -> None:
    """Make an empty model with a general profile, to teach through the cameras."""
    from ommatid_host.training.learning import train
    from ommatid_node.profile import FILE_NAME

    if (model / FILE_NAME).exists():
        raise OmmatidError(f"{model} already holds a model")
    _check_destination(model)
    _save_new(train({}, budget=budget), model)


@app.command()
def enroll(model: ModelFolder, photos: PhotoFolder) -> None:
    """Add objects or views. The profile stays as it is, so no camera changes."""
    from ommatid_host.training import learning
    from ommatid_host.training.photos import find_photos

    _change(model, lambda old: learning.enroll(old, find_photos(photos)))


@objects.command("list")
def list_objects(model: ModelFolder) -> None:
    """Print each object's name, one a line."""
    from ommatid_host.recognition.model import Model

    for name in Model.load(model).objects:
        print(name)


@objects.command()
def rename(model: ModelFolder, old: str, new: str) -> None:
    """Give an object another name."""
    _change(model, lambda before: before.renamed(old, new))


@objects.command()
def remove(model: ModelFolder, names: list[str]) -> None:
    """Forget objects."""
    _change(model, lambda old: old.without(*names))


def _check_destination(folder: Path, replace: bool = False) -> None:
    from ommatid_host.recognition.model import Model

    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise OmmatidError(f"cannot write the model: {nearest} is not a writable folder")
    if replace:
        return
    try:
        old = Model.load(folder)
    except NewerFormatError:
        raise
    except (OmmatidError, OSError):
        return  # There is no model here to lose.
    if old.taught:
        raise OmmatidError(
            f"{folder} holds views of {min(old.taught)!r} that were taught through the cameras, "
            "and a new profile would lose them; use `ommatid enroll`, another --out, or --replace"
        )


def _save_new(model: "Model", folder: Path, replace: bool = False) -> None:
    from ommatid_node.storage import locked

    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        _check_destination(folder, replace)  # again, as someone may have taught it meanwhile
        model.save(folder)
    _report(model, folder)


def _change(folder: Path, edit: Callable[["Model"], "Model"]) -> None:
    from ommatid_host.recognition.model import Model

    _report(Model.edit(folder, edit), folder)


def _report(model: "Model", folder: Path) -> None:
    count = len(model.objects)
    summary = f"{count} object{'s' * (count != 1)}, {model.profile.budget} bytes a view"
    print(f"Wrote {folder}: {summary}", file=sys.stderr)
