"""Routes for the history and the live streams."""

import asyncio
import json
from base64 import b64encode
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Header, HTTPException, Path, Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from ommatid_host.console.fields import MAX_ID, Running
from ommatid_host.service.history import Filter, Reader
from ommatid_host.service.history.export import as_csv
from ommatid_host.service.records import Sighting, timestamp
from ommatid_host.service.site import station_named

router = APIRouter(prefix="/api")

_POLL = 0.05  # seconds; streams poll the feed, so that it never has to know of them
_KEEP_ALIVE = 15.0
_DRAWN_A_SECOND = 60  # what `/api/live` sends at most, however many stations are busy


class Filters(BaseModel, extra="forbid"):  # a mistyped filter would otherwise match everything
    station: str | None = None
    label: str | None = None
    unknown: bool = False
    since: datetime | None = None
    until: datetime | None = None

    def wanted(self, host: Running) -> Filter:
        times = self.since, self.until
        start, end = (t.replace(tzinfo=t.tzinfo or UTC).timestamp() if t else None for t in times)
        station = self.station and station_named(self.station, host.network.stations)
        return Filter(station, self.label, self.unknown, start, end)


class Page(Filters):
    limit: int = Field(50, ge=1, le=1000)
    before: int | None = Field(None, ge=1, le=MAX_ID)


@router.get("/sightings")
def page(host: Running, query: Annotated[Page, Query()]) -> Response:
    """A page of the history, newest first. Pass `next` as `before` for the following page."""
    limit = query.limit
    rows = host.feed.history.page(query.wanted(host), limit + 1, query.before)
    sightings = [
        {**row._asdict(), "time": timestamp(row.time), "confidence": round(row.confidence, 4)}
        for row in rows[:limit]
    ]
    following = rows[limit - 1].id if len(rows) > limit else None
    return JSONResponse({"sightings": sightings, "next": following})


@router.get("/sightings.csv")
def export(host: Running, query: Annotated[Filters, Query()]) -> Response:
    """All that the filters match, oldest first."""
    host.feed.history.newest_id()  # an unreadable file gives an error, not half a download
    headers = {"content-disposition": 'attachment; filename="sightings.csv"'}
    return StreamingResponse(
        as_csv(host.feed.history, query.wanted(host)), 200, headers, "text/csv"
    )


@router.get("/sightings/{id}")
def one(host: Running, id: Annotated[int, Path(le=MAX_ID, ge=1)]) -> Response:
    """A sighting with its words and payloads."""
    return JSONResponse(stored(host, id).as_dict(evidence=True))


def stored(host: Running, id: int) -> Sighting:
    if sighting := host.feed.history.get(id):
        return sighting
    raise HTTPException(404, f"the history has no sighting {id}")


@router.get("/events")
async def events(
    host: Running,
    request: Request,
    evidence: bool = False,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_ID)] = None,
) -> Response:
    """Every sighting, in order, as server-sent events."""
    reader = Reader(host.feed, last_event_id)

    async def stream() -> AsyncIterator[str]:
        while True:
            sightings = await asyncio.to_thread(reader.take) if reader.behind else reader.take()
            yield "".join(_event(sighting.as_dict(evidence), sighting.id) for sighting in sightings)
            await asyncio.sleep(0 if reader.behind else _POLL)

    return _event_stream(stream(), request)


@router.get("/live")
async def live(host: Running, request: Request) -> Response:
    """Each station's newest sighting, as server-sent events; those in between are skipped."""

    async def stream() -> AsyncIterator[str]:
        sent: dict[str, Sighting] = {}
        while True:
            latest = host.feed.latest.copy()
            fresh = [
                sighting for name, sighting in latest.items() if sighting is not sent.get(name)
            ]
            sent = latest
            yield "".join(_event(_with_pictures(sighting)) for sighting in fresh)
            await asyncio.sleep(max(2 * _POLL, len(fresh) / _DRAWN_A_SECOND))

    return _event_stream(stream(), request)


def _with_pictures(sighting: Sighting) -> dict[str, Any]:
    fields = sighting.as_dict(evidence=True)
    for shown, view in zip(fields["views"], sighting.views, strict=True):
        if view.picture:
            shown["picture"] = "data:image/jpeg;base64," + b64encode(view.picture).decode()
    return fields


def _event(fields: dict[str, Any], id: int | None = None) -> str:
    mark = f"id: {id}\n" if id else ""
    return f"{mark}event: sighting\ndata: {json.dumps(fields, separators=(',', ':'))}\n\n"


def _event_stream(pieces: AsyncIterator[str], request: Request) -> Response:
    async def kept_alive() -> AsyncIterator[str]:
        clock = asyncio.get_running_loop().time
        yield "retry: 1000\n\n"
        last = clock()
        async for piece in pieces:
            if request.app.state.stopping:
                return
            if piece or clock() - last > _KEEP_ALIVE:
                yield piece or ":\n\n"
                last = clock()

    headers = {"x-accel-buffering": "no"}  # or nginx would hold events back
    return StreamingResponse(kept_alive(), 200, headers, "text/event-stream")
