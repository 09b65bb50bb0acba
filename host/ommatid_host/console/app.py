"""The application: the page, the API's routes and the form of its errors."""

import time
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException as AnyHTTPException

from ommatid_host.console import cameras, metrics, objects, sightings
from ommatid_host.console.fields import Running, Text
from ommatid_host.console.guard import cookie_name, matches
from ommatid_host.service.host import Host
from ommatid_host.service.records import timestamp
from ommatid_node import __version__
from ommatid_node.errors import OmmatidError

STATIC = Path(__file__).parent / "static"
MAX_BODY = 64 * 1024


def create_app(host: Host, token: str | None) -> FastAPI:
    # FastAPI's own documentation pages load scripts from a CDN.
    app = FastAPI(
        title="Ommatid",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        max_body_size=MAX_BODY,
    )
    app.state.host, app.state.token, app.state.stopping = host, token, False
    app.add_api_route("/", lambda: FileResponse(STATIC / "index.html"), include_in_schema=False)
    app.add_api_route("/api/status", status)
    app.add_api_route("/api/login", login, methods=["POST"], status_code=204)
    for module in (sightings, cameras, objects, metrics):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    for kind in (OmmatidError, OSError, AnyHTTPException, RequestValidationError):
        app.add_exception_handler(kind, _as_json)
    return app


def status(host: Running) -> Response:
    """Totals since the start, and whatever needs an operator's attention."""
    model = host.network.model
    return JSONResponse(
        {
            "time": timestamp(time.time()),
            "note": host.note,
            "problems": host.problems(),
            "totals": host.feed.totals,
            "objects": len(model.objects),
            "model": objects.version(model),
            "word_count": model.profile.word_count,
            "budget": model.profile.budget,
            "retention": host.feed.retention._asdict(),
        }
    )


def login(request: Request, token: Text) -> Response:
    """Trade the token for a cookie that scripts cannot read."""
    response = Response(status_code=204)
    if expected := request.app.state.token:
        if not matches(token, expected):
            raise HTTPException(401, "that is not this console's token")
        https = request.url.scheme == "https"
        response.set_cookie(
            cookie_name(request), expected, httponly=True, samesite="strict", secure=https
        )
    return response


async def _as_json(request: Request, error: Any) -> Response:
    if isinstance(error, RequestValidationError):
        faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors()[:3])
        code, message = 422, "; ".join(faults)
    elif isinstance(error, AnyHTTPException):
        code, message = error.status_code, error.detail
    else:
        code, message = (400 if isinstance(error, OmmatidError) else 500), str(error)
    return JSONResponse({"error": message.encode(errors="replace").decode()}, code)
