"""Routes that list and change the model's objects and their examples."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Body, Form, HTTPException, Query, Response, UploadFile
from fastapi.responses import JSONResponse

from ommatid_host.console.fields import MAX_ID, Running, Text
from ommatid_host.console.sightings import stored
from ommatid_host.recognition import teaching
from ommatid_host.recognition.cutouts import LONG_SIDE, small_jpeg, unpack_cutout
from ommatid_host.recognition.folder import earlier_profile
from ommatid_host.recognition.model import Model, object_name
from ommatid_node.errors import OmmatidError

router = APIRouter(prefix="/api")

MAX_PHOTOS = 100
MAX_UPLOAD = 256 * 1024 * 1024
MAX_LISTED = 10_000  # examples in one reply

Ids = Annotated[list[str], Body(embed=True, min_length=1)]


def version(model: Model) -> str:
    """Changes when the model does."""
    return f"{hash((model.profile.digest, model.contents.revision)) % 2**64:x}"


@router.get("/objects")
def objects(host: Running) -> Response:
    """Every object. `photo` changes with the photo, and is null for an object that has none."""
    model = host.network.model
    return JSONResponse(
        [
            {
                "name": name,
                "photo": (each := model.pictured(name)) and each.id,
                "examples": len(group),
            }
            for name, group in model.groups.items()
        ]
    )


@router.get("/objects/photo")
def photo(host: Running, name: str, v: str | None = None) -> Response:
    """An object's photo. With the list's `photo` value as `v`, browsers may keep it."""
    if not (jpeg := host.network.model.portrait(name)):
        raise HTTPException(404, f"there is no photo of {name!r}")
    headers = {"cache-control": "private, max-age=86400"} if v else None
    return Response(jpeg, 200, headers, "image/jpeg")


@router.post(
    "/objects", status_code=201, max_body_size=MAX_UPLOAD, form_limits={"max_files": MAX_PHOTOS}
)
def enrol(
    host: Running, name: Annotated[str, Form(max_length=256)], photos: list[UploadFile]
) -> dict[str, str]:
    """Add an object, or more views of one, from photos in a multipart form."""
    from ommatid_host.training.learning import enroll  # slow to import, and seldom needed

    for upload in photos:
        upload.file.filename = upload.filename  # type: ignore[attr-defined]  # for errors
    model = _change(host, lambda old: enroll(old, {name: [upload.file for upload in photos]}))
    return {"name": model.spelling(name)}


@router.post("/objects/teach", status_code=201)
def teach(
    host: Running, name: Text, sighting: Annotated[int, Body(ge=1, le=MAX_ID)]
) -> dict[str, str | int]:
    """Make a stored sighting an example of an object, new or known. Teaching it again moves it."""
    seen, latest = stored(host, sighting), host.feed.latest
    pictured = latest.get(seen.station)  # only that one may still have its pictures
    views = pictured.views if pictured and pictured.id == sighting else seen.views
    example, pictures = teaching.sighting_example(views, seen.station, seen.time, sighting)
    learnt = 0

    def with_sighting(old: Model) -> Model:
        nonlocal learnt
        profile = old.profile
        if not (
            example.id in old.contents.examples or profile.digest.hex().startswith(seen.profile)
        ):
            earlier = earlier_profile(host.network.served.folder, seen.profile)
            if not earlier or earlier.vocabulary.digest != profile.vocabulary.digest:
                raise OmmatidError("this sighting was made under another profile; use a newer one")
        new, learnt = teaching.teach(old, name, example, pictures)
        return new

    model = _change(host, with_sighting)
    return {"name": model.spelling(name), "views": learnt, "example": example.id}


@router.post("/objects/rename")
def rename(host: Running, name: Text, to: Text) -> dict[str, str]:
    """Rename an object. Sightings that were given its name follow; past answers stay."""
    _change(host, lambda model: model.renamed(name, to))
    return {"name": object_name(to)}


@router.post("/objects/merge")
def merge(host: Running, name: Text, into: Text) -> dict[str, str]:
    """Give all of an object's examples to another."""
    return {"name": _change(host, lambda model: model.merged([name], into)).spelling(into)}


@router.delete("/objects", status_code=204)
def remove(host: Running, name: str) -> None:
    """Remove an object. It can be restored."""
    _change(host, lambda model: model.without(name))


@router.post("/objects/restore")
def restore(host: Running, name: Text) -> dict[str, str]:
    """Bring back a removed object."""
    return {"name": _change(host, lambda model: model.restored(name)).spelling(name)}


@router.get("/examples")
def examples(
    host: Running,
    name: str | None = None,
    removed: bool = False,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """The examples of one object or of all, oldest first; or else the removed ones."""
    found = host.network.model.examples(name, removed)[offset : offset + MAX_LISTED]
    return JSONResponse([each.as_dict() for each in found])


@router.get("/examples/picture")
def picture(host: Running, id: str, number: Annotated[int, Query(ge=0)] = 0) -> Response:
    """An example as it was cut out. A taught sighting may have a picture for each view."""
    model = host.network.model
    for cutout in model.cutouts(model.example(id))[number:]:
        return Response(small_jpeg(unpack_cutout(cutout), LONG_SIDE), media_type="image/jpeg")
    raise HTTPException(404, f"example {id} has no such picture")


@router.post("/examples/move")
def move_examples(host: Running, ids: Ids, to: Text) -> dict[str, str]:
    """Give examples to another object, known or new."""
    return {"name": _change(host, lambda model: model.with_examples_moved(ids, to)).spelling(to)}


@router.delete("/examples", status_code=204)
def remove_examples(host: Running, id: Annotated[list[str], Query()]) -> None:
    """Remove examples. They can be restored."""
    _change(host, lambda model: model.without_examples(id))


@router.post("/examples/restore", status_code=204)
def restore_examples(host: Running, ids: Ids) -> None:
    """Bring back removed examples."""
    _change(host, lambda model: model.with_examples_restored(ids))


@router.post("/undo")
def undo(host: Running) -> dict[str, str]:
    """Take back the model's last edit, whoever made it."""
    titles: list[str] = []

    def undone(old: Model) -> Model:
        titles.extend(edit.title for edit in old.contents.edits)
        return old.undone()

    _change(host, undone)
    return {"undone": titles[-1]}


def _change(host: Running, edit: Callable[[Model], Model]) -> Model:
    model = host.network.served.edit(edit)
    host.network.reload()
    return model
