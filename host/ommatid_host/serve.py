"""The running host: the radio network, the history, the console and MQTT, wired together."""

import fcntl
import hashlib
import logging
import os
import socket
import threading
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self, cast

from ommatid_host.console.app import create_app
from ommatid_host.console.server import Server
from ommatid_host.history import FILE_NAME, Feed, History, Retention
from ommatid_host.history.feed import Pictures
from ommatid_host.mqtt.broker import Broker, BrokerSettings
from ommatid_host.mqtt.link import GatewayLink
from ommatid_host.mqtt.publisher import Publisher
from ommatid_host.network.service import Service
from ommatid_host.network.site import Site
from ommatid_node.errors import OmmatidError
from ommatid_node.links import Link

log = logging.getLogger(__name__)

_UPDATE_GAP = 0.5  # seconds between telling the broker of cameras
_UNCHANGED = Retention()


class Host:
    """Runs inside a `with` block, which closes the links at its end.

    Port 0 takes any free one. `note` and `pictures` are for the demo's console.
    """

    def __init__(
        self,
        site: Site,
        model_folder: Path,
        links: Sequence[Link],
        *,
        stations: Collection[str] | None = None,
        address: str = "127.0.0.1",
        port: int = 8080,
        certificate: Path | None = None,
        retention: Retention = _UNCHANGED,
        mqtt: BrokerSettings | None = None,
        home_assistant: bool = False,
        note: str | None = None,
        pictures: Pictures | None = None,
    ) -> None:
        self.model_folder, self.stations, self.note = model_folder, stations, note
        self.feed = Feed(History(site.folder / FILE_NAME), retention, stations, pictures)
        self.server = Server(site.folder, address, port, certificate)
        self.broker: Broker | None = None
        self._stop = threading.Event()
        if mqtt:
            identity = repr((socket.gethostname(), site.folder.resolve(), sorted(stations or ())))
            id = hashlib.sha256(identity.encode()).hexdigest()[:8]
            self.broker = Broker(mqtt, f"ommatid-{id}", f"hosts/{id}/status")
            self._gateways = GatewayLink(self.broker)
            self._publisher = Publisher(self.broker, id, home_assistant)
            self.feed.subscribe(self._publisher.publish)
            links = [*links, cast(Link, self._gateways)]
        self.service = Service(site, model_folder, links, stations, self.feed.put)

    def __enter__(self) -> Self:
        # They stop in reverse, so the last sightings still reach the disk and then the broker.
        with ExitStack() as stack:
            stack.callback(os.close, self._claim_site())
            if self.broker:
                self._update_broker()
                self.broker.start()
                stack.callback(self.broker.stop)
                updater = threading.Thread(target=self._keep_broker_updated, daemon=True)
                updater.start()
                stack.callback(updater.join)
                stack.callback(self._stop.set)
            self.feed.start()
            stack.callback(self.feed.stop)
            stack.enter_context(self.service)
            self.server.start(create_app(self))
            stack.callback(self.server.stop)
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._running.close()

    @property
    def url(self) -> str:
        return self.server.url

    @property
    def stopping(self) -> bool:
        return self._stop.is_set()

    def problems(self) -> list[str]:
        """What an operator should put right, apart from single cameras."""
        found = [self.feed.problem, self.service.problem]
        if not self.service.links:
            found.append("no radio was given: start `ommatid serve` with --link or --mqtt")
        for link in self.service.links:
            if link.finding and not link.up:
                found.append(f"link {link.url} is down: {link.finding}")
        if self.broker:
            found += [self.broker.problem, self._publisher.rivalry()]
        return list(filter(None, found))

    def _claim_site(self) -> int:
        """Hosts that name their stations may share a site; one that serves all may not."""
        folder = self.service.site.folder
        lock = os.open(folder / "serve.lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_NB | (fcntl.LOCK_SH if self.stations else fcntl.LOCK_EX))
        except BlockingIOError:
            os.close(lock)
            raise OmmatidError(
                f"another `ommatid serve` is running on the site {folder}; "
                "to share it, give each its own stations with --station"
            ) from None
        return lock

    def _update_broker(self) -> None:
        cameras = self.service.statuses()
        self._gateways.listen_to(camera.address for camera in cameras)
        self._publisher.update(cameras)

    def _keep_broker_updated(self) -> None:
        reported = None
        while not self._stop.wait(_UPDATE_GAP):
            self._update_broker()
            if (rivalry := self._publisher.rivalry()) and rivalry != reported:
                log.warning("%s", rivalry)
            reported = rivalry
