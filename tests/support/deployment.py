"""A station as users run it: the channel, the host and each camera are processes, on ptys."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from http.client import HTTPException

import cv2

from ommatid_host.console.client import call
from ommatid_host.service.site import Site
from ommatid_host.training.learning import train
from ommatid_node.errors import OmmatidError
from tests.support import synthetic

OBJECTS = synthetic.object_names(4)
_STATION = "bench"


class Deployment:
    def __init__(self, folder, cameras, loss=0.0):
        self.folder = folder
        self.cameras = [f"camera-{number + 1}" for number in range(cameras)]
        self.wrong = []  # sightings that named another object than the one shown
        self._running = {}
        self._shown = None
        model = train(synthetic.write_photos(folder / "photos", len(OBJECTS), views=8))
        model.save(folder / "model")
        self.site = Site.create(folder / "site")
        profile = self.site.provide_profile(model.profile.to_bytes()).name
        ptys = [f"--pty={folder}/{name}.tty" for name in ("host", *self.cameras)]
        self.commands = {
            "channel": ["ommatid_host", "channel", f"--loss={loss}", *ptys],
            "host": [
                *("ommatid_host", "serve", folder / "model", f"--site={self.site.folder}"),
                *(f"--link=xbee:{folder}/host.tty", "--port=0", "--json"),
            ],
        }
        for name in self.cameras:
            self.site.add_camera(
                name,
                _STATION,
                link=f"xbee:{folder}/{name}.tty",
                source=f"{folder}/{name}.png",
                capture="trigger",
                loop=True,
                state=f"{folder}/{name}.state",
                profile=profile,
            )
            self.commands[name] = ["ommatid_node", "run", self.site.config_path(name)]
        self.show(0)
        (folder / "host.out").touch()
        self._sightings = (folder / "host.out").open()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self._running):
            self.kill(name, check=False)
        self._sightings.close()

    def start(self, name):
        with (
            (self.folder / f"{name}.out").open("a") as output,
            (self.folder / f"{name}.log").open("a") as log,
        ):
            command = [sys.executable, "-m", *self.commands[name]]
            self._running[name] = subprocess.Popen(command, stdout=output, stderr=log)

    def kill(self, name, check=True):
        if check:
            self._check()
        process = self._running.pop(name)
        process.kill()
        process.wait()

    def show(self, index):
        """Put an object before the cameras, at angles that the model was not trained on."""
        self._shown = OBJECTS[index]
        for number, name in enumerate(self.cameras):
            cv2.imwrite(str(self.folder / "next.png"), synthetic.photo(index, 10 + 120 * number))
            (self.folder / "next.png").replace(self.folder / f"{name}.png")

    def trigger(self):
        """Return the trigger's number, or -1 while the host is away."""
        with suppress(OmmatidError, OSError, HTTPException):
            reply = call(self.site.folder, _STATION, "/api/trigger", {"station": _STATION}, 10)
            return json.loads(reply)["trigger"]
        return -1

    def wait_until_named(self, timeout=120):
        """Trigger the station until all its cameras have part in a right answer."""
        deadline, asked = time.monotonic() + timeout, set()
        self._sightings.read()  # a restarted host may use these triggers' numbers again
        while time.monotonic() < deadline:
            self._check()
            asked.add(self.trigger())
            time.sleep(0.25)
            for line in self._sightings.readlines():
                sighting = json.loads(line)
                if sighting["trigger"] not in asked or not sighting["views"]:
                    continue
                if sighting["best"] != self._shown:
                    self.wrong.append(sighting)
                elif not sighting["missing"]:
                    return sighting
        raise AssertionError(f"no whole answer within {timeout} s\n{self._logs()}")

    def _check(self):
        ended = [name for name, process in self._running.items() if process.poll() is not None]
        assert not ended, f"{ended} ended unasked\n{self._logs()}"
        for log in self.folder.glob("*.log"):
            assert "Traceback" not in (text := log.read_text()), text

    def _logs(self):
        return "\n".join(f"{log}:\n{log.read_text()[-1500:]}" for log in self.folder.glob("*.log"))


def disturb(deployment, victims, random):
    """Kill `victims` and start them again, in any order. Return the seconds that healing took.

    A name that comes twice is killed again while it starts, or sets up its radio.
    """
    down = []
    for name in victims:
        if name in down:
            deployment.start(name)
            time.sleep(random.uniform(0, 3))
        else:
            down.append(name)
        deployment.trigger()
        time.sleep(random.uniform(0, 0.04))  # so that views are on their way
        deployment.kill(name)
        time.sleep(random.uniform(0, 0.5))
    deployment.show(random.randrange(len(OBJECTS)))
    for name in random.sample(down, len(down)):
        time.sleep(random.uniform(0, 1))
        deployment.start(name)
    start = time.monotonic()
    deployment.wait_until_named()
    return time.monotonic() - start
