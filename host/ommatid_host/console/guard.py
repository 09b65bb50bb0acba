"""Who may use the console.

Without a token it listens on loopback, where the danger is another site's page in the operator's
browser: the Host check stops DNS rebinding, and the Origin check stops forged requests. With a
token any host name will do, since the browser shows the cookie to no other name.
"""

import hmac
import ipaddress
import os
import re
import secrets
from pathlib import Path

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ommatid_node.errors import OmmatidError
from ommatid_node.storage import write_atomically

TOKEN_VARIABLE = "OMMATID_TOKEN"
TOKEN_FILE = "console.token"
_TOKEN = re.compile(r"[A-Za-z0-9._~+/=-]{16,256}")
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; form-action 'self'; "
        b"frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def token_for(address: str, folder: Path) -> str | None:
    """The token for a console on `address`: the environment's, or beyond loopback the site's."""
    token, origin = os.environ.get(TOKEN_VARIABLE), TOKEN_VARIABLE
    if token is None:
        if is_loopback(address):
            return None
        path = folder / TOKEN_FILE
        if not path.exists():
            write_atomically(path, f"{secrets.token_urlsafe(24)}\n".encode(), mode=0o600)
        token, origin = path.read_text("utf-8-sig", errors="replace"), str(path)
    if not _TOKEN.fullmatch(token.strip()):
        raise OmmatidError(f"{origin} must hold 16 to 256 letters, digits or any of ._~+/=-")
    return token.strip()


def matches(offered: str, token: str) -> bool:
    return hmac.compare_digest(offered.strip().encode(errors="replace"), token.encode())


def cookie_name(request: HTTPConnection) -> str:
    """Cookies ignore ports, and one machine may run several consoles."""
    return f"ommatid-{request.scope['server'][1]}"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = [*message["headers"], *_HEADERS]
                if b"cache-control" not in dict(headers):
                    headers.append((b"cache-control", b"no-cache"))
                message["headers"] = headers
            await send(message)

        answer = self._refusal(HTTPConnection(scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> JSONResponse | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        proxied = "x-forwarded-for" in request.headers or "forwarded" in request.headers
        local = is_loopback(re.sub(r":\d+$", "", host).strip("[]")) and not proxied
        if self._token is None and not local:
            message = f"without a token ({TOKEN_VARIABLE}), the console answers only to localhost"
            return JSONResponse({"error": message}, 403)
        if path == "/" or path.startswith("/static/"):
            return None  # the page itself holds no data, and it asks for the token
        origin = request.headers.get("origin")
        if origin not in (None, f"http://{host}", f"https://{host}") or (
            request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        ):
            return JSONResponse({"error": "requests from other sites are refused"}, 403)
        if self._token is None or path == "/api/login":
            return None
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        cookie = request.cookies.get(cookie_name(request), "")
        if matches(bearer if scheme.lower() == "bearer" else cookie, self._token):
            return None
        message = "this console needs its token"
        return JSONResponse({"error": message}, 401, {"www-authenticate": "Bearer"})
