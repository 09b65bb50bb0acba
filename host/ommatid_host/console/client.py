"""How commands reach the `ommatid serve` that runs a site."""

import http.client
import json
import ssl
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from ommatid_node.errors import OmmatidError

ADDRESS_FILE = "console.json"  # there while the console runs


def call(site_folder: Path, route: str, body: Mapping[str, object], timeout: float = 120) -> bytes:
    """POST `body` to `route`, and return the response's bytes."""
    absent = f"no `ommatid serve` is running on the site {site_folder}"
    try:
        console = json.loads((site_folder / ADDRESS_FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        raise OmmatidError(absent) from None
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
        try:
            connection.request("POST", route, json.dumps(body), headers)
        except ConnectionRefusedError:
            raise OmmatidError(absent) from None
        response = connection.getresponse()
        content = response.read()
    if response.status < 300:
        return content
    if response.headers.get_content_type() == "application/json":
        raise OmmatidError(json.loads(content).get("error", response.reason))
    raise OmmatidError(f"the console answered {response.status} {response.reason}")
