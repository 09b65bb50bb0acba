"""Runs the console on a thread of its own."""

import json
import logging
import socket
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

import uvicorn

from ommatid_host.console.app import create_app
from ommatid_host.console.client import address_file
from ommatid_host.console.guard import TOKEN_FILE, TOKEN_VARIABLE, Guard, is_loopback, token_for
from ommatid_host.service.host import Host
from ommatid_node.errors import OmmatidError
from ommatid_node.storage import write_atomically

log = logging.getLogger(__name__)

_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Console:
    """Serves inside a `with` block. Port 0 takes any free one."""

    def __init__(
        self, host: Host, port: int, address: str = "127.0.0.1", certificate: Path | None = None
    ) -> None:
        self._folder = host.network.site.folder
        self.token = token_for(address, self._folder)
        self.url = ""  # known once it has started
        self._address, self._port, self._stations = address, port, host.stations
        self._address_file = address_file(self._folder, host.stations)
        self._certificate = str(certificate.resolve()) if certificate else None
        self._app = create_app(host, self.token)

    def __enter__(self) -> Self:
        config = uvicorn.Config(
            Guard(self._app, self.token),
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=256,
            timeout_graceful_shutdown=1,
            ssl_certfile=self._certificate,
        )
        try:
            config.load()
        except OSError as error:
            raise OmmatidError(
                f"{self._certificate} must hold a certificate and its key, in PEM form ({error})"
            ) from error
        listener = self._listen()
        bound, port = listener.getsockname()[:2]
        address = _LOOPBACK_OF.get(bound, bound)
        name = f"[{address}]" if ":" in address else address
        self.url = f"{'https' if self._certificate else 'http'}://{name}:{port}/"
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(
            target=self._server.run, args=([listener],), name="console", daemon=True
        )
        self._thread.start()
        fields = {
            "url": self.url,
            "address": address,
            "port": port,
            "token": self.token,
            "certificate": self._certificate,
            "stations": sorted(self._stations or ()),
        }
        with suppress(OSError):  # a full disk must not keep the host from starting
            write_atomically(self._address_file, json.dumps(fields).encode(), mode=0o600)
        return self

    def __exit__(self, *_: object) -> None:
        self._app.state.stopping = True
        with suppress(OSError, ValueError):
            if json.loads(self._address_file.read_bytes())["url"] == self.url:
                self._address_file.unlink()
        self._server.should_exit = True
        self._thread.join()

    def _listen(self) -> socket.socket:
        address, port = self._address, self._port
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        try:
            listener = socket.create_server((address, port), family=family)
        except (OSError, TypeError) as error:  # the latter for a name that cannot be encoded
            raise OmmatidError(f"the console cannot listen on port {port}: {error}") from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not is_loopback(address):
            path = self._folder / TOKEN_FILE
            log.info("the console's token is %s if that is set, or in %s", TOKEN_VARIABLE, path)
            if not self._certificate:
                log.warning("without --certificate, the token crosses the network unencrypted")
        return listener
