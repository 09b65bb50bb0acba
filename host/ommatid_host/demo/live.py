"""The whole system on one machine: three node processes, an emulated channel and the host."""

import ctypes
import os
import queue
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import cv2

from ommatid_host.console.server import Console
from ommatid_host.console.terminal import show
from ommatid_host.demo.objects import DemoObjects, prepare_objects
from ommatid_host.emulator import Channel, Emulator
from ommatid_host.recognition.cutouts import small_jpeg
from ommatid_host.service.host import Host
from ommatid_host.service.network import Network
from ommatid_host.service.records import Sighting
from ommatid_host.service.site import Site
from ommatid_node.errors import OmmatidError
from ommatid_node.links import open_link
from ommatid_node.signals import Stop

STATION, CAMERAS = "turntable", ("left", "middle", "right")
_PAUSE = 2.0  # seconds for which an endless demo shows each object
_STRANGER_EVERY = 6  # objects
_DEADLINE = 5.0  # seconds; the cameras share one machine, which may be busy
_START_PATIENCE = 120.0  # seconds
_PREVIEW_SIDE = 240  # pixels
_USUAL_PORT = 8080
_PR_SET_PDEATHSIG = 1


class Presenter:
    """Puts objects before the cameras, by replacing the image file that each one reads."""

    def __init__(self, objects: DemoObjects, folder: Path) -> None:
        self.sightings = self.correct = 0
        self.files = {camera: folder / f"{camera}.png" for camera in CAMERAS}
        self._objects = objects
        self._rng = random.Random(0)
        self._previews: deque[tuple[float, dict[str, bytes]]] = deque(maxlen=8)
        self._put_up(stranger=False)

    def pictures(self, sighting: Sighting) -> dict[str, bytes]:
        """Return what each camera saw."""
        earlier = [jpegs for since, jpegs in list(self._previews) if since <= sighting.time]
        return earlier[-1] if earlier else {}

    def run(self, host: Host, count: int | None, stop: threading.Event) -> None:
        answers: queue.SimpleQueue[Sighting] = queue.SimpleQueue()

        def note(sightings: Sequence[Sighting]) -> None:
            for sighting in sightings:
                answers.put(sighting)

        host.feed.subscribe(note)
        shown = 0
        while not stop.is_set() and shown != count:
            shown += 1
            stranger = not count and shown % _STRANGER_EVERY == 0 and bool(self._objects.strangers)
            name = self._put_up(stranger)
            with suppress(OmmatidError):  # too many triggers from the console are open
                trigger = host.network.trigger(STATION)
                while (sighting := _next(answers, stop)) and sighting.trigger != trigger:
                    pass
                if sighting and not stranger:
                    self.sightings += 1
                    self.correct += sighting.label == name
            stop.wait(0 if count else _PAUSE)

    def _put_up(self, stranger: bool) -> str:
        name, pictures = self._objects.pick(self._rng, len(CAMERAS), stranger)
        previews = {}
        for (camera, path), make in zip(self.files.items(), pictures, strict=True):
            picture = make()
            draft = path.with_suffix(".draft")
            draft.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
            draft.replace(path)
            previews[camera] = small_jpeg(picture, _PREVIEW_SIDE)
        self._previews.append((time.time() - 0.001, previews))  # the margin covers rounding
        return name


def run_demo(
    images: Path | None, port: int | None, count: int | None, as_json: bool
) -> dict[str, int]:
    """Show `count` objects, or go on until a signal. Return the score on enrolled objects."""
    stop = Stop()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ommatid-demo-")))
        _say("Training...")
        with stop.at_once():
            objects = prepare_objects(images, strangers=count is None)
        objects.model.save(folder / "model")
        presenter = Presenter(objects, folder)

        site = Site.create(folder / "site")
        site.save_settings(replace(site.settings, deadline=_DEADLINE))
        ptys = {name: folder / f"{name}.pty" for name in ("host", *CAMERAS)}
        stack.enter_context(Emulator(Channel(), list(ptys.values())))
        for camera, path in presenter.files.items():
            site.add_camera(
                camera,
                STATION,
                link=f"xbee:{ptys[camera]}",
                source=str(path),
                capture="trigger",
                loop=True,
                snapshots=True,
                profile=str(folder / "model"),
            )
        link = stack.enter_context(open_link(f"xbee:{ptys['host']}", site.radio))
        nodes = stack.enter_context(_nodes(site, folder))
        port = _usual_port_if_free() if port is None else port
        note = f"Demo on an emulated radio channel: {objects.description}."
        host = stack.enter_context(
            Host(site, folder / "model", [link], note=note, pictures=presenter.pictures)
        )
        url = stack.enter_context(Console(host, port)).url
        _say(f"{note}\nStarting three cameras...")
        view = threading.Thread(target=_show_until, args=(host, url, stop, as_json), daemon=True)
        view.start()
        try:
            _wait_for_cameras(host.network, nodes, folder, stop)
            presenter.run(host, count, stop)
        finally:
            stop.set()
            view.join()
        return {"sightings": presenter.sightings, "correct": presenter.correct}


def _usual_port_if_free() -> int:
    with suppress(OSError), socket.create_server(("127.0.0.1", _USUAL_PORT)):
        return _USUAL_PORT
    return 0


def _show_until(host: Host, url: str, stop: threading.Event, as_json: bool) -> None:
    try:
        with suppress(BrokenPipeError):  # the last line will meet it again, and end quietly
            show(host, url, stop, as_json=as_json)
    finally:
        stop.set()


@contextmanager
def _nodes(site: Site, folder: Path) -> Iterator[dict[str, subprocess.Popen[bytes]]]:
    prctl = ctypes.CDLL(None).prctl
    nodes: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for camera in CAMERAS:
            with (folder / f"{camera}.log").open("wb") as log:
                nodes[camera] = subprocess.Popen(
                    [sys.executable, "-m", "ommatid_node", "run", site.config_path(camera)],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=os.environ | {"STATE_DIRECTORY": ""},
                    start_new_session=True,  # Ctrl-C is for the demo, which then stops them
                    preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),  # if it is killed
                )
        yield nodes
    finally:
        for node in nodes.values():
            node.terminate()
        for node in nodes.values():
            with suppress(subprocess.TimeoutExpired):
                node.wait(5)
            node.kill()
            node.wait()


def _wait_for_cameras(
    network: Network, nodes: dict[str, subprocess.Popen[bytes]], folder: Path, stop: threading.Event
) -> None:
    deadline = time.monotonic() + _START_PATIENCE
    while absent := [s.name for s in network.statuses() if s.name in nodes and not s.up]:
        if stop.wait(0.05):
            return
        for camera in absent:
            if nodes[camera].poll() is not None or time.monotonic() > deadline:
                log = (folder / f"{camera}.log").read_text(errors="replace").strip()
                raise OmmatidError(f"camera {camera} did not start: {log.rpartition(chr(10))[2]}")


def _next(answers: queue.SimpleQueue[Sighting], stop: threading.Event) -> Sighting | None:
    while not stop.is_set():
        with suppress(queue.Empty):
            return answers.get(timeout=0.1)
    return None


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
