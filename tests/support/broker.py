"""A real Mosquitto on loopback, a listener to it, and a certificate for TLS."""

import datetime
import getpass
import ipaddress
import os
import shutil
import signal
import socket
import subprocess

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.radios import wait_for

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")


class Mosquitto:
    def __init__(self, folder, *settings):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config, self._log = folder / "mosquitto.conf", folder / "mosquitto.log"
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1"]
        self._config.write_text("\n".join([*lines, *(settings or ["allow_anonymous true"]), ""]))

    def start(self):
        with self._log.open("w") as log:
            self._process = subprocess.Popen([MOSQUITTO, "-c", self._config], stderr=log)
        wait_for(lambda: " running" in self._log.read_text())
        return self

    def kill(self, *_, number=signal.SIGKILL):
        self._process.send_signal(number)
        self._process.wait()

    __enter__, __exit__ = start, kill


class Listener:
    """Hears every topic, and reconnects by itself."""

    def __init__(self, broker):
        self.messages = []
        self.subscriptions = 0
        self.client = Client(CallbackAPIVersion.VERSION2, "listener", clean_session=False)
        self.client.reconnect_delay_set(0.1, 0.1)
        self.client.on_connect = lambda client, *_: client.subscribe("#", qos=1)
        self.client.on_subscribe = self._count_subscription
        self.client.on_message = lambda _, __, got: self.messages.append((got.topic, got.payload))
        self.client.connect("127.0.0.1", broker.port)

    def _count_subscription(self, *_):
        self.subscriptions += 1

    def __enter__(self):
        self.client.loop_start()
        wait_for(lambda: self.subscriptions)
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    @property
    def latest(self):
        return dict(list(self.messages))


def write_certificate(path):
    """A self-signed certificate for 127.0.0.1 and its key, in one PEM file."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, path.stem)])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + secret)
    return path
