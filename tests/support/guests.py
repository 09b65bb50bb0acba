"""A host on the emulated channel, and QEMU guests that join it."""

import dataclasses
import json
import queue
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ommatid_board.provision import camera_files, provision
from ommatid_board.virtual import qemu_command
from ommatid_host.emulator import Channel, Conditions, Emulator
from ommatid_host.service.network import Network
from ommatid_host.service.site import Site
from ommatid_node.camera.config import load_config
from ommatid_node.links import open_link
from toolchain.machine import run

PATIENCE = 900  # seconds; an emulated board on a busy machine is very slow
COMPARED = 200  # payloads on each architecture


def payloads(python: Path | str, model: Path, images: list[Path]) -> list[str]:
    lines = run(python, "-P", "-m", "ommatid_node", "encode", model, "--camera", 3, *images)
    return [json.loads(line)["payload"] for line in lines.splitlines()]


def wait_for(condition, what, pause=0.05):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


class Bench(ExitStack):
    """A site with one camera, "cam", served over the emulated channel."""

    def __init__(self, folder, model, ptys=(), **camera):
        super().__init__()
        self.folder = folder
        self.site = Site.create(folder / "site")
        self.site.add_camera("cam", "bench", **camera)
        self.url = self.enter_context(Emulator(Channel(Conditions(), 0), ptys, port=0)).url
        link = open_link(self.url, self.site.radio)
        self._sightings = queue.Queue()
        self.network = self.enter_context(
            Network(self.site, model, [link], lambda batch: list(map(self._sightings.put, batch)))
        )

    @property
    def camera(self):
        return self.network.statuses()[0]

    def config(self, **changes):
        return dataclasses.replace(load_config(self.site.config_path("cam")), **changes)

    def provision(self, disk, **changes):
        """Make `disk` the camera, and let `Guest.ssh` in."""
        key = self.folder / "id"
        if not key.exists():
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        profile = self.network.model.profile
        provision(disk, camera_files(self.config(**changes), profile, key.with_suffix(".pub")))

    def forget_sightings(self):
        while not self._sightings.empty():
            self._sightings.get()

    def next_sighting(self):
        return self._sightings.get(timeout=PATIENCE)

    def look(self):
        """Trigger until the camera answers, and return that sighting."""

        def answer():
            if not (self.camera.up and self.camera.profile_current):
                return None
            trigger = self.network.trigger("bench")
            while (sighting := self.next_sighting()).trigger != trigger:
                pass
            return sighting if sighting.views else None

        return wait_for(answer, "a view")


@dataclasses.dataclass
class Guest:
    key: Path
    port: int

    def ssh(self, command):
        return run(*self._login(), command)

    def wait_for_login(self):
        def lets_us_in():
            return not subprocess.run([*self._login(), "true"], capture_output=True).returncode

        wait_for(lets_us_in, "a login", pause=2)

    def _login(self):
        options = ["BatchMode=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"]
        options += ["IdentitiesOnly=yes", "ConnectTimeout=120"]
        login = ["ssh", "-F/dev/null", f"-i{self.key}", f"-p{self.port}", "root@127.0.0.1"]
        return [*login, *(f"-o{option}" for option in options)]


@contextmanager
def powered(host, disk, machine, network=False):
    """Boot `disk`, and cut the power at the end. Its network reaches nothing but our login."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = qemu_command(disk, machine, host.url, host.folder)
    if network:
        command += ["-netdev", f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22"]
        command += ["-device", "virtio-net-device,netdev=net"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as qemu:
        try:
            yield Guest(host.folder / "id", port)
        finally:
            qemu.kill()
