"""Puts a new model in a folder's place, without losing what people added to the old one."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from ommatid_host.recognition import folder as files
from ommatid_host.recognition.model import Model
from ommatid_node.errors import AbsentError, DamagedError, OlderFormatError, OmmatidError
from ommatid_node.storage import locked


def retrain(
    folder: Path, learn: Callable[[Model | None], Model], replace: bool
) -> tuple[Model | None, Model]:
    """Save what `learn` makes of the folder's model, if it has one. Return the old and the new."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise OmmatidError(f"cannot write the model: {nearest} is not a writable folder")
    old = None
    if folder.exists():
        with locked(folder, shared=True):
            old = _held(folder, replace)
    new = learn(old)  # with no lock, so that a running host can go on reading and teaching
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if _state(now := _held(folder, replace)) != _state(old):
            old, new = now, learn(now)
        files.write(folder, new.profile, new.contents)
    return old, new


def save_over(model: Model, folder: Path, seen: Collection[str], replace: bool) -> None:
    """Refuse to lose examples that cannot be had again, unless their ids are among `seen`."""
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        old = None if replace else _held(folder, replace)
        for example in old.examples() if old else ():
            if example.kind != "trained" and example.id not in seen:
                raise OmmatidError(
                    f"{folder} holds {example.kind} examples of {example.name!r} that this model "
                    "lacks; load the model from there first, save elsewhere, or pass replace=True"
                )
        files.write(folder, model.profile, model.contents)


def _held(folder: Path, replace: bool) -> Model | None:
    try:
        return Model.read(folder).with_pictures()
    except AbsentError:
        return None
    except (DamagedError, OlderFormatError) as error:
        if replace:
            return None
        raise type(error)(f"{error}. Nothing was written; --replace discards that model") from error


def _state(model: Model | None) -> object:
    return model and (model.profile.digest, model.contents.examples)
