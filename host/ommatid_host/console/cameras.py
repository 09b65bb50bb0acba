"""Routes for cameras and stations."""

import asyncio
from dataclasses import fields
from typing import Annotated

from fastapi import APIRouter, Body, Response
from fastapi.responses import JSONResponse

from ommatid_host.console.fields import Running, Text
from ommatid_host.service.records import CameraStatus, timestamp
from ommatid_host.service.site import station_named
from ommatid_node.errors import OmmatidError

router = APIRouter(prefix="/api")

_FIELDS = [*(field.name for field in fields(CameraStatus)), "loss"]
_PRIVATE = {"cache-control": "no-store"}


@router.get("/cameras")
def cameras(host: Running) -> Response:
    """The state of each camera that this host serves."""
    return JSONResponse(
        [
            {field: getattr(status, field) for field in _FIELDS}
            | {"last_heard": status.last_heard and timestamp(status.last_heard)}
            for status in host.network.statuses()
        ]
    )


@router.post("/cameras", status_code=201)
def add(
    host: Running, name: Text, station: Text, snapshots: Annotated[bool, Body()] = False
) -> Response:
    """Add a camera. The response holds its config file, key and all, and no other ever will."""
    station = station_named(station, host.network.site.stations() | set(host.stations or ()))
    if host.stations is not None and station not in host.stations:
        raise OmmatidError(f"this host serves only the stations {', '.join(sorted(host.stations))}")
    camera = host.network.site.add_camera(name, station, snapshots=snapshots)
    host.network.reload()
    config = host.network.site.config_path(camera.name).read_text("utf-8")
    return JSONResponse({"name": camera.name, "config": config}, 201, _PRIVATE)


@router.delete("/cameras", status_code=204)
def remove(host: Running, name: str) -> None:
    """Remove a camera, and with it its key."""
    host.network.site.remove_camera(name)
    host.network.reload()


@router.post("/cameras/push", status_code=202)
def push(host: Running, name: Text) -> dict[str, str]:
    """Start to send the model's profile to a camera."""
    host.network.push_profile(name)
    return {"name": name}


@router.post("/cameras/snapshot")
async def snapshot(host: Running, name: Text) -> Response:
    """A small JPEG for aiming, from a camera whose own config allows it."""
    pending = await asyncio.to_thread(host.network.snapshot, name)
    jpeg = await asyncio.shield(asyncio.wrap_future(pending))
    return Response(jpeg, 200, _PRIVATE, "image/jpeg")


@router.post("/trigger", status_code=202)
def trigger(host: Running, station: Text) -> dict[str, int]:
    """Ask a station's cameras for a view each."""
    return {"trigger": host.network.trigger(station)}
