"""A connection to a broker that comes back by itself, and the names of our topics."""

import logging
import os
import socket
import ssl
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from ommatid_node.errors import OmmatidError

log = logging.getLogger(__name__)

PASSWORD_VARIABLE = "OMMATID_MQTT_PASSWORD"
QUEUE_LIMIT = 10_000  # messages that wait for an absent broker
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_TLS_OPTIONS = ("ca", "cert", "key")
_FORM = "mqtt[s]://[USER@]HOST[:PORT][/PREFIX][?password_file=F&ca=F&cert=F&key=F]"

Handler = Callable[[list[str], bytes], None]  # the topic's levels below the prefix, and the payload


def level(name: str) -> str:
    """`name` as exactly one level of a topic, with no wildcard in it."""
    return quote(name, safe="")


@dataclass(frozen=True)
class BrokerSettings:
    host: str
    port: int
    prefix: str
    user: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None

    @classmethod
    def parse(cls, url: str) -> "BrokerSettings":
        # Errors never repeat the URL, in case it holds a password.
        try:
            parts = urlsplit(url)
            port = parts.port or _PORTS[parts.scheme]
            (parts.hostname or "").encode("idna")
        except (ValueError, KeyError):
            raise OmmatidError(f"a broker's URL has the form {_FORM}") from None
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        if parts.password is not None or "password" in options:
            raise OmmatidError(
                "other users can read a command line, so the broker's URL may not hold a "
                f"password; set {PASSWORD_VARIABLE}, or add ?password_file=PATH"
            )
        known = {"password_file", *_TLS_OPTIONS}
        if parts.scheme not in _PORTS or not parts.hostname or options.keys() - known:
            raise OmmatidError(f"a broker's URL has the form {_FORM}")
        prefix = unquote(parts.path).strip("/") or "ommatid"
        if "#" in url or set(prefix) & set("+#$") or not prefix.isprintable():
            raise OmmatidError("the topic prefix may not hold +, #, $ or control characters")
        if parts.scheme == "mqtt" and options.keys() & _TLS_OPTIONS:
            raise OmmatidError("ca, cert and key need TLS: start the broker's URL with mqtts://")
        password = os.environ.get(PASSWORD_VARIABLE)
        if "password_file" in options:
            path = Path(options["password_file"]).expanduser()
            password = path.read_text("utf-8-sig", errors="replace").strip()
        if password and not parts.username:
            raise OmmatidError("a broker's password needs a user name, as in mqtt://USER@HOST")
        user = parts.username and unquote(parts.username)
        tls = _tls_context(options) if parts.scheme == "mqtts" else None
        return cls(parts.hostname, port, prefix, user, password, tls)


def _tls_context(options: dict[str, str]) -> ssl.SSLContext:
    files = {name: Path(options[name]).expanduser() for name in _TLS_OPTIONS if name in options}
    try:
        context = ssl.create_default_context(cafile=files.get("ca"))
        if "cert" in files:
            context.load_cert_chain(files["cert"], files.get("key"))
    except OSError as error:
        names = ", ".join(map(str, files.values()))
        raise OmmatidError(f"cannot load TLS files in PEM form ({names}): {error}") from error
    return context


class Broker:
    """`status` is a topic that reads "online" while we are connected, and "offline" after."""

    def __init__(self, settings: BrokerSettings, client_id: str, status: str) -> None:
        self.settings = settings
        self.status_topic = self.topic(status)
        self.connected = False
        self.problem: str | None = None
        self.dropped = 0
        self._filters: set[str] = set()
        self._watchers: list[Callable[[bool], None]] = []
        client = self._client = Client(CallbackAPIVersion.VERSION2, client_id)
        if settings.user:
            client.username_pw_set(settings.user, settings.password)
        if settings.tls:
            client.tls_set_context(settings.tls)
        client.will_set(self.status_topic, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 4)
        client.max_queued_messages_set(QUEUE_LIMIT)
        client.max_inflight_messages_set(100)
        client.enable_logger(log)
        client.suppress_exceptions = True  # log what a handler raises, and keep the connection
        client.on_socket_open = self._on_socket_open
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect

    def topic(self, below_prefix: str) -> str:
        return f"{self.settings.prefix}/{below_prefix}"

    def start(self) -> None:
        self._client.connect_async(self.settings.host, self.settings.port, keepalive=15)
        self._client.loop_start()

    def stop(self) -> None:
        if self.connected:
            farewell = self._client.publish(self.status_topic, "offline", qos=1, retain=True)
            if farewell.rc == MQTTErrorCode.MQTT_ERR_SUCCESS:
                farewell.wait_for_publish(timeout=3)  # and so for all that was queued before it
        self._client.disconnect()
        self._client.loop_stop()

    def when_changed(self, watcher: Callable[[bool], None]) -> None:
        """Tell `watcher` each time that the connection is made (True) or lost."""
        self._watchers.append(watcher)

    def route(self, pattern: str, handler: Handler) -> None:
        """Hand over the messages that match `pattern`, among those that we subscribe to."""

        def deliver(client: Client, userdata: Any, message: MQTTMessage) -> None:
            handler(
                message.topic[len(self.settings.prefix) + 1 :].split("/"), bytes(message.payload)
            )

        self._client.message_callback_add(self.topic(pattern), deliver)

    def subscribe(self, patterns: Iterable[str]) -> None:
        if new := set(map(self.topic, patterns)) - self._filters:
            self._filters = self._filters | new
            self._client.subscribe([(pattern, 0) for pattern in new])

    def publish(self, topic: str, payload: str | bytes, qos: int = 0, retain: bool = False) -> bool:
        """Never blocks. While the broker is away, QoS 0 is dropped and QoS 1 is queued."""
        if not (qos or self.connected):
            return False
        outcome = self._client.publish(topic, payload, qos, retain).rc
        self.dropped += outcome == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE
        return outcome == MQTTErrorCode.MQTT_ERR_SUCCESS

    def _on_socket_open(self, client: Client, userdata: Any, connection: Any) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_connect(self, client: Client, userdata: Any, flags: Any, reason: Any, _: Any) -> None:
        if reason.is_failure:
            self._report(f"refused us: {reason}")
            return
        log.info("connected to the broker at %s:%d", self.settings.host, self.settings.port)
        self.connected, self.problem = True, None
        if self._filters:
            client.subscribe([(pattern, 0) for pattern in self._filters])
        for tell in self._watchers:
            tell(True)
        self.publish(self.status_topic, "online", retain=True)

    def _on_connect_fail(self, client: Client, userdata: Any) -> None:
        self._report(f"cannot be reached: {sys.exception()}")  # paho calls from its except clause

    def _on_disconnect(
        self, client: Client, userdata: Any, flags: Any, reason: Any, _: Any
    ) -> None:
        self.connected = False
        for tell in self._watchers:
            tell(False)
        if reason.is_failure and "refused us" not in (self.problem or ""):
            self._report("closed the connection")

    def _report(self, what: str) -> None:
        problem = f"the broker at {self.settings.host}:{self.settings.port} {what}"
        if problem != self.problem:
            log.warning("%s; trying again", problem)
        self.problem = problem
