"""The running host: the radio network, the history and MQTT, wired together."""

import hashlib
import logging
import socket
import threading
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from ommatid_host.service.history import FILE_NAME, Feed, History, Retention
from ommatid_host.service.history.feed import Pictures
from ommatid_host.service.mqtt.broker import Broker, BrokerSettings
from ommatid_host.service.mqtt.link import GatewayLink
from ommatid_host.service.mqtt.publisher import Publisher
from ommatid_host.service.network import Network
from ommatid_host.service.site import Site, rival_stations
from ommatid_node.errors import OmmatidError
from ommatid_node.links import Link
from ommatid_node.storage import locked

log = logging.getLogger(__name__)

_UPDATE_GAP = 0.5  # seconds between telling the broker of cameras
_UNCHANGED = Retention()


class Host:
    """Runs inside a `with` block, which closes the links at its end.

    `note` and `pictures` are for the demo's console.
    """

    def __init__(
        self,
        site: Site,
        model_folder: Path,
        links: Sequence[Link],
        *,
        stations: Collection[str] | None = None,
        retention: Retention = _UNCHANGED,
        mqtt: BrokerSettings | None = None,
        home_assistant: bool = False,
        note: str | None = None,
        pictures: Pictures | None = None,
    ) -> None:
        self.model_folder, self.stations, self.note = model_folder, stations, note
        self.feed = Feed(History(site.folder / FILE_NAME), retention, stations, pictures)
        self.broker: Broker | None = None
        self._stop = threading.Event()
        if mqtt:
            identity = repr((socket.gethostname(), site.folder.resolve(), sorted(stations or ())))
            id = hashlib.sha256(identity.encode()).hexdigest()[:8]
            self.broker = Broker(mqtt, f"ommatid-{id}", f"hosts/{id}/status")
            self._gateways = GatewayLink(self.broker)
            self._publisher = Publisher(self.broker, id, home_assistant)
            self.feed.subscribe(self._publisher.publish)
            links = [*links, self._gateways.open(site.radio)]
        self.network = Network(site, model_folder, links, self.feed.put, stations, waits=True)
        self.feed.on_stored = self.network.acknowledge

    def __enter__(self) -> Self:
        # They stop in reverse, so the last sightings still reach the disk and then the broker.
        with ExitStack() as stack:
            self._claim_site(stack)
            if self.broker:
                self._update_broker()
                self.broker.start()
                stack.callback(self.broker.stop)
                updater = threading.Thread(target=self._keep_broker_updated, daemon=True)
                updater.start()
                stack.callback(updater.join)
                stack.callback(self._stop.set)
            self.network.site.clear_drafts()
            self.network.remember(self.feed.start())
            stack.callback(self.feed.stop)
            self.network.served.follow(self.feed.give_names)
            stack.enter_context(self.network)
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._running.close()

    def problems(self) -> list[str]:
        """What an operator should put right, apart from single cameras."""
        found = [self.feed.problem, self.network.problem, rival_stations(self.network.stations)]
        if not self.network.links:
            found.append("no radio was given: start `ommatid serve` with --link or --mqtt")
        for link in self.network.links:
            if link.finding and not link.up:
                found.append(f"link {link.url} is down: {link.finding}")
        if self.broker:
            found += [self.broker.problem, self._publisher.rivalry()]
        return list(filter(None, found))

    def _claim_site(self, stack: ExitStack) -> None:
        """Hosts that name their stations may share a site; one that serves all may not."""
        folder = self.network.site.folder
        (folder / "serve.lock").touch(0o600)
        try:
            stack.enter_context(locked(folder / "serve.lock", bool(self.stations), wait=False))
        except BlockingIOError:
            raise OmmatidError(
                f"another `ommatid serve` is running on the site {folder}; "
                "to share it, give each its own stations with --station"
            ) from None

    def _update_broker(self) -> None:
        cameras = self.network.statuses()
        self._gateways.listen_to(camera.address for camera in cameras)
        self._publisher.update(cameras)

    def _keep_broker_updated(self) -> None:
        reported = None
        while not self._stop.wait(_UPDATE_GAP):
            self._update_broker()
            if (rivalry := self._publisher.rivalry()) and rivalry != reported:
                log.warning("%s", rivalry)
            reported = rivalry
