"""Objects on a composited belt, past three cameras that see each at a different moment."""

import random
import sys
from collections import Counter
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.support import protocols
from ommatid_host.emulator import Channel, Conditions
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.service.protocol.host import HostProtocol
from ommatid_host.service.site import Camera, Settings
from ommatid_host.training.learning import train
from ommatid_node.encoder import Encoder
from ommatid_node.links import HOST, RadioSettings
from ommatid_node.protocol.camera import CameraProtocol
from ommatid_node.protocol.stays import Stay
from ommatid_node.sources import Frame, Source
from ommatid_node.sources.images import load_image
from ommatid_node.watching.reports import Report, WatchSettings
from ommatid_node.watching.watcher import Watcher
from tests.support import synthetic
from tests.support.pages import publish, table

OBJECTS, FRAME_RATE = 200, 10
WIDTH, HEIGHT = protocols.FRAME
SPEED = WIDTH / 2  # pixels a second, so that two objects are in view
SIDE = 170  # pixels, of an object's longer side
JITTER = 0.1  # seconds, either way, from one object a second
LEAD_IN = 4.0  # seconds of empty belt
BELTS = [(95, 105, 90), (120, 120, 125), (80, 110, 70)]  # as each camera sees its colour
_PAN, _TICK, _JOINED = 1, 0.05, 10.0
METHOD = f"""
**The video is composited and the radio is emulated.** {OBJECTS} COIL-100 objects, drawn at random,
ride a belt at one a second (± {JITTER} s), with two in view. Three cameras film it at {FRAME_RATE}
frames a second in {WIDTH}×{HEIGHT}, the second from the other side. Each sees another test view of
the object, {SIDE} px long, with a shadow, on a grained belt that moves between still rails, with
sensor noise (σ 3). The frames go through the node's watcher, with its defaults, its encoder and the
protocol to the host, in virtual time. The host starts knowing nothing of the cameras' delays, and
the objects that it takes to learn them count.

The model knows all 100 objects from ten other views each. "Strangers" uses a model of the demo's
synthetic objects instead, so that timing and the views' likeness must group them. "Equal parts" are
all the same COIL object: a delay of over half their gap is hard to tell from a shorter one, so
neighbours may be fused, which changes no name. An object has
*one sighting* if exactly one holds views of it, and the *right name* if all that do have its name
as their label. A sighting is *fused wrongly* if it holds views of two objects, and *extra* if it
holds none of any. The targets are 97% and 95%.
"""


class Passenger(NamedTuple):
    name: str
    middle: float  # when it passes the middle of the first camera's frame
    photos: list  # one for each camera


class Seen(NamedTuple):
    time: float
    report: Report
    another: np.ndarray | None
    passenger: int | None


def frames(passengers, camera, rng):
    """Yield times and frames."""
    still = protocols.plain_table(BELTS[camera], rng)
    rail = HEIGHT // 10
    still[:rail], still[-rail:] = 170, 60
    grain = cv2.resize(rng.normal(0, 3, (HEIGHT // 8, WIDTH // 8)), (WIDTH, HEIGHT - 2 * rail))
    grain = np.tile(grain.astype(np.int8)[..., None], (1, 2, 3))
    noise = (3 * rng.standard_normal((7, *still.shape), np.float32)).astype(np.int8)
    cutouts = [protocols.off_its_background(load_image(each.photos[camera])) for each in passengers]
    lanes = rng.integers(HEIGHT // 2 - 50, HEIGHT // 2 + 50, len(passengers)).tolist()
    for now in np.arange(rng.uniform(0, 0.1), passengers[-1].middle + 4, 1 / FRAME_RATE).tolist():
        frame, shift = still.copy(), int(-_across(camera, now) % WIDTH)
        frame[rail:-rail] = cv2.add(frame[rail:-rail], grain[:, shift : shift + WIDTH], dtype=0)
        for passenger, cutout, lane in zip(passengers, cutouts, lanes, strict=True):
            if -SIDE < (x := _across(camera, now - passenger.middle)) < WIDTH + SIDE:
                height = SIDE * len(cutout) // max(cutout.shape[:2])
                frame = synthetic.place(frame, cutout, (round(x), lane), height, 0.3)
        yield now, cv2.add(frame, noise[rng.integers(len(noise))], dtype=cv2.CV_8U)


def _across(camera, seconds):
    return WIDTH / 2 + SPEED * seconds * (-1 if camera == 1 else 1)


class Film(Source):
    def __init__(self, frames):
        self._frames, self.times = frames, []

    def read(self, timeout):
        now, picture = next(self._frames, (None, None))
        self.times.append(now)
        self.finished = now is None
        return None if self.finished else Frame(picture, now)


def watch(passengers, camera, rng) -> list[Seen]:
    film, seen = Film(frames(passengers, camera, rng)), []
    watcher = Watcher(film, WatchSettings())
    while not watcher.finished:
        for report in watcher.step():
            now = film.times[-2]  # the watcher reads one frame ahead
            x, _, width, _ = report.box
            places = np.array([_across(camera, report.captured - p.middle) for p in passengers])
            errors = np.abs(places - x - width / 2)
            passenger = int(errors.argmin()) if errors.min() < SIDE / 2 else None
            seen.append(Seen(now, report, watcher.another_cutout(report.track), passenger))
    return seen


class Node:
    """Plays one camera's reports, `delay` seconds late, to the protocol."""

    def __init__(self, camera, channel, profile, seen, delay, rng):
        self.passengers = [each.passenger for each in seen]  # by view number
        self._channel, self._encoder = channel, Encoder(profile, camera.slot)
        self._others = {each.report.track: each.another for each in seen}
        radio = channel.attach(RadioSettings(_PAN, camera.channel, camera.address), self._hear)
        send = partial(radio.send, HOST)
        self._protocol = CameraProtocol(camera.key, send, profile.digest, random=rng.randbytes)
        for each in seen:
            channel.at(each.time + delay, self._report, each.report.delayed(delay))
        self._tick()

    def _report(self, report):
        view, stay = (
            self._encoder.encode(report.cutout),
            Stay(report.entered, report.captured, report.left),
        )
        refine = partial(self._encoder.refine, view)
        self._protocol.report(view.payload, refine, stay, self._channel.now, track=report.track)

    def _hear(self, packet):
        self._protocol.receive(packet.data, self._channel.now)
        for track in list(self._protocol.wanted_tracks):
            cutout = self._others[track]
            payload = b"" if cutout is None else self._encoder.encode(cutout).payload
            self._protocol.share_frame(track, payload)

    def _tick(self):
        self._protocol.tick(self._channel.now)
        self._channel.at(self._channel.now + 2 * _TICK, self._tick)


def serve(model, films, delays, loss):
    """Return each sighting with the passengers that its views show."""
    rng, channel, sightings = random.Random(0), Channel(Conditions(loss=loss), 0), []

    def advance(packet=None):
        if packet:
            host.receive(0, packet.source, packet.data, packet.rssi, channel.now)
        else:
            channel.at(channel.now + _TICK, advance)
        sightings.extend(new := host.advance(channel.now))
        host.acknowledge(new)

    settings = Settings(_PAN)
    radio = channel.attach(RadioSettings(_PAN, settings.channel, HOST), advance)
    send = lambda _, address, packet: radio.send(address, packet)  # noqa: E731
    host = HostProtocol(Recognizer(model), settings, send, channel.now, rng.randbytes)
    cameras = [Camera(str(n), "belt", n, n, settings.channel, rng.randbytes(16)) for n in (1, 2, 3)]
    host.set_cameras(cameras)
    nodes = [
        Node(camera, channel, model.profile, seen, _JOINED + delay, rng)
        for camera, seen, delay in zip(cameras, films, delays, strict=True)
    ]
    advance()
    channel.run_until(_JOINED + max(seen[-1].time for seen in films) + 30)
    return [
        (each, {nodes[o.address - 1].passengers[o.number] for o in each.origins} - {None})
        for each in sightings
    ]


def score(passengers, results, named):
    counts = Counter(number for _, shown in results for number in shown)
    labels = [{s.label for s, shown in results if n in shown} for n in range(len(passengers))]
    right = np.mean([got == {each.name} for got, each in zip(labels, passengers, strict=True)])
    cameras = [len(sighting.origins) for sighting, _ in results]
    return [
        f"{np.mean([counts[number] == 1 for number in range(len(passengers))]):.1%}",
        f"{right:.1%}" if named else "",
        sum(len(shown) > 1 for _, shown in results),
        sum(not shown for _, shown in results),
        f"{np.mean(cameras):.2f}",
        sum(len(sighting.views) for sighting, _ in results) - sum(cameras),
    ]


class Footage(NamedTuple):
    passengers: list[Passenger]
    films: list[list[Seen]]  # by camera


def footage(names, photos, rng) -> Footage:
    passengers = [
        Passenger(
            name,
            LEAD_IN + number + rng.uniform(-JITTER, JITTER),
            list(rng.permutation(photos[name])[: len(BELTS)]),
        )
        for number, name in enumerate(names)
    ]
    return Footage(passengers, [watch(passengers, camera, rng) for camera in range(len(BELTS))])


def reported_once(film):
    counts = Counter(seen.passenger for seen in film if seen.passenger is not None)
    return list(counts.values()).count(1)


def main(count=OBJECTS, seed=0):
    rng, split = np.random.default_rng(seed), protocols.coil(seed)
    names = rng.choice(list(split.test), count).tolist()
    mixed = footage(names, split.test, rng)
    equal = footage(names[:1] * (count // 2), split.test, rng)
    known = train(split.train)
    demo = enumerate(synthetic.object_names(8))
    other = train({name: [synthetic.photo(n, 45 * k) for k in range(8)] for n, name in demo})
    runs = [
        ("Known", mixed, known, (0, 0.7, 1.9), 0.0),
        ("Known", mixed, known, (0, 0.3, 0.6), 0.0),
        ("Known", mixed, known, (2, 1, 0), 0.0),
        ("Known", mixed, known, (0, 2.6, 4.4), 0.0),
        ("Known", mixed, known, (0, 0.7, 1.9), 0.2),
        ("Strangers", mixed, other, (0, 0.3, 0.6), 0.0),
        ("Strangers", mixed, other, (0, 0.7, 1.9), 0.0),
        ("Equal parts", equal, known, (0, 0.15, 0.3), 0.0),
        ("Equal parts", equal, known, (0, 0.7, 1.9), 0.0),
    ]
    rows = []
    for title, (passengers, films), model, delays, loss in runs:
        results = serve(model, films, delays, loss)
        counts = f"{len(results)} for {len(passengers)}"
        cells = score(passengers, results, named=model is known)
        rows.append([title, ", ".join(map(str, delays)), f"{loss:.0%}", counts, *cells])
    header = ["Objects", "Cameras' delays, s", "Radio loss", "Sightings", "One sighting"]
    header += ["Right name", "Fused wrongly", "Extra", "Cameras a sighting", "Further frames"]
    once = ", ".join(str(reported_once(film)) for film in mixed.films)
    tracked = f"Of the {count} objects, the three trackers reported {once} exactly once."
    publish("belt", "Objects on a belt", table(header, rows), tracked, METHOD)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
