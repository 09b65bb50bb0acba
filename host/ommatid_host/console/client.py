"""How commands reach the `ommatid serve` that runs a site."""

import hashlib
import http.client
import json
import ssl
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ommatid_node.errors import OmmatidError


def address_file(site_folder: Path, stations: Collection[str] | None) -> Path:
    """Where a running console says how to reach it. Hosts that share a site have one each."""
    if not stations:
        return site_folder / "console.json"
    digest = hashlib.sha256(repr(sorted(stations)).encode()).hexdigest()
    return site_folder / f"console-{digest[:8]}.json"


def call(
    site_folder: Path, station: str, route: str, body: Mapping[str, object], timeout: float = 120
) -> bytes:
    """POST `body` to `route` of the host that serves `station`, and return the response's bytes."""
    consoles = []
    for path in site_folder.glob("console*.json"):
        with suppress(FileNotFoundError, ValueError):
            consoles.append((path.stat().st_mtime, json.loads(path.read_bytes())))
    # A host that was killed leaves its file behind, so the newest comes first.
    for _, console in sorted(consoles, key=lambda each: -each[0]):
        if station in (console.get("stations") or [station]):
            with suppress(ConnectionRefusedError):
                return _post(console, route, body, timeout)
    raise OmmatidError(
        f"no `ommatid serve` is running on the site {site_folder} for the station {station!r}"
    )


def _post(
    console: Mapping[str, Any], route: str, body: Mapping[str, object], timeout: float
) -> bytes:
    address = console["address"], console["port"]
    if console["certificate"]:
        context = ssl.create_default_context(cafile=console["certificate"])
        # We trust this very certificate, whoever signed it and whichever name it is for.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.check_hostname = False
        connection: http.client.HTTPConnection = http.client.HTTPSConnection(
            *address, timeout=timeout, context=context
        )
    else:
        connection = http.client.HTTPConnection(*address, timeout=timeout)
    headers = {"content-type": "application/json"}
    if console["token"]:
        headers["authorization"] = f"Bearer {console['token']}"
    with closing(connection):
        connection.request("POST", route, json.dumps(body), headers)
        response = connection.getresponse()
        content = response.read()
    if response.status < 300:
        return content
    if response.headers.get_content_type() == "application/json":
        raise OmmatidError(json.loads(content).get("error", response.reason))
    raise OmmatidError(f"the console answered {response.status} {response.reason}")
