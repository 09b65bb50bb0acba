"""Routes that list and change the model's objects."""

import zlib
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Body, Form, HTTPException, Response, UploadFile
from fastapi.responses import JSONResponse

from ommatid_host.console.fields import MAX_ID, Running, Text
from ommatid_host.console.sightings import stored
from ommatid_host.recognition.model import Model, object_name
from ommatid_node.errors import OmmatidError

router = APIRouter(prefix="/api/objects")

MAX_PHOTOS = 100
MAX_UPLOAD = 256 * 1024 * 1024


def version(model: Model) -> str:
    """Changes when the list of objects does."""
    return f"{hash((model.objects, *model.photos.values())) % 2**64:x}"


@router.get("")
def objects(host: Running) -> Response:
    """Every object. `photo` changes with the photo, and is null for an object that was taught."""
    model = host.network.model
    photos = {name: f"{zlib.crc32(jpeg):08x}" for name, jpeg in model.photos.items()}
    return JSONResponse([{"name": name, "photo": photos.get(name)} for name in model.objects])


@router.get("/photo")
async def photo(host: Running, name: str, v: str | None = None) -> Response:
    """An object's enrolled photo. With the list's `photo` value as `v`, browsers may keep it."""
    if name not in host.network.model.photos:
        raise HTTPException(404, f"there is no photo of {name!r}")
    headers = {"cache-control": "private, max-age=86400"} if v else None
    return Response(host.network.model.photos[name], 200, headers, "image/jpeg")


@router.post("", status_code=201, max_body_size=MAX_UPLOAD, form_limits={"max_files": MAX_PHOTOS})
def enrol(
    host: Running, name: Annotated[str, Form(max_length=256)], photos: list[UploadFile]
) -> dict[str, str]:
    """Add an object, or more views of one, from photos in a multipart form."""
    from ommatid_host.training.learning import enroll  # slow to import, and seldom needed

    name = object_name(name)
    for upload in photos:
        upload.file.filename = upload.filename  # type: ignore[attr-defined]  # for errors
    _change(host, lambda model: enroll(model, {name: [upload.file for upload in photos]}))
    return {"name": name}


@router.post("/teach", status_code=201)
def teach(
    host: Running, name: Text, sighting: Annotated[int, Body(ge=1, le=MAX_ID)]
) -> dict[str, str | int]:
    """Add a stored sighting's words to an object, new or known."""
    name = object_name(name)
    # Words that were not recovered exactly are partly wrong, and would stay so in the model.
    seen = stored(host, sighting)
    views = [view for view in seen.views if view.exact and len(view.words)]
    if not views:
        raise OmmatidError("no view of this sighting was recovered exactly; teach from another")

    def with_sighting(model: Model) -> Model:
        if not model.profile.digest.hex().startswith(seen.profile):
            raise OmmatidError("this sighting was made under another profile; use a newer one")
        return model.with_views({name: [view.words for view in views]})

    _change(host, with_sighting)
    return {"name": name, "views": len(views)}


@router.post("/rename")
def rename(host: Running, name: Text, to: Text) -> dict[str, str]:
    """Rename an object. Stored sightings keep the name that they were given."""
    _change(host, lambda model: model.renamed(name, object_name(to)))
    return {"name": object_name(to)}


@router.delete("", status_code=204)
def remove(host: Running, name: str) -> None:
    """Remove an object and all its views."""
    _change(host, lambda model: model.without(name))


def _change(host: Running, edit: Callable[[Model], Model]) -> None:
    Model.edit(host.model_folder, edit)
    host.network.reload()
