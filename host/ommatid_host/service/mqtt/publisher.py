"""What a recogniser tells the broker: sightings, and which cameras are up."""

import json
import threading
from collections.abc import Sequence

from ommatid_host.service.mqtt.broker import Broker, level
from ommatid_host.service.mqtt.home_assistant import discovery
from ommatid_host.service.records import CameraStatus, Sighting


class Publisher:
    def __init__(self, broker: Broker, host_id: str, home_assistant: bool) -> None:
        self._broker, self._id, self._home_assistant = broker, host_id, home_assistant
        self._stations: set[str] = set()
        self._retained: dict[str, str] = {}  # what the broker has from us, by topic
        self._forgotten = threading.Event()
        self._hosts: dict[str, dict[str, str]] = {}  # what each recogniser says of itself
        broker.when_changed(self._start_over)
        broker.route("hosts/+/+", self._hear_of_host)
        broker.subscribe(["hosts/+/+"])

    def publish(self, sightings: Sequence[Sighting]) -> None:
        """Not retained: whoever subscribed later would take an old sighting for a new one."""
        for sighting in sightings:
            topic = self._sighting_topic(sighting.station)
            self._broker.publish(topic, json.dumps(sighting.as_dict() | {"host": self._id}), qos=1)

    def update(self, cameras: Sequence[CameraStatus]) -> None:
        """Bring the retained topics in line with `cameras`. Call it every second or so."""
        self._stations = {camera.station for camera in cameras}
        if not self._broker.connected:
            return
        stations = " ".join(sorted(map(level, self._stations)))
        wanted = {self._broker.topic(f"hosts/{self._id}/stations"): stations}
        for camera in cameras:
            topic = self._broker.topic(f"cameras/{level(camera.name)}/status")
            wanted[topic] = "online" if camera.up else "offline"
            if self._home_assistant:
                topics = self._sighting_topic(camera.station), topic, self._broker.status_topic
                wanted |= discovery(camera.station, camera.name, *topics)
        again = self._forgotten.is_set()
        self._forgotten.clear()
        # An empty retained message removes the topic.
        for topic, payload in (dict.fromkeys(self._retained, "") | wanted).items():
            if again or payload != self._retained.get(topic):
                self._broker.publish(topic, payload, retain=True)
        self._retained = wanted

    def rivalry(self) -> str | None:
        """Two recognisers for one station would keep taking its cameras from each other."""
        for host, said in self._hosts.copy().items():
            if host != self._id and said.get("status") == "online":
                theirs = said.get("stations", "").split()
                if shared := sorted(name for name in self._stations if level(name) in theirs):
                    return (
                        f"another host ({host}) on this broker also serves {', '.join(shared)}; "
                        "divide the stations between them with --station"
                    )
        return None

    def _sighting_topic(self, station: str) -> str:
        return self._broker.topic(f"stations/{level(station)}/sighting")

    def _start_over(self, connected: bool) -> None:
        """A broker that restarted may have forgotten what we retained there."""
        self._hosts = {}
        self._forgotten.set()

    def _hear_of_host(self, levels: list[str], payload: bytes) -> None:
        _, host, subject = levels
        self._hosts.setdefault(host, {})[subject] = payload.decode(errors="replace")
