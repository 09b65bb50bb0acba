"""Right answers under load and loss, beside JPEG, and what a small opening saves."""

import random

import cv2
import numpy as np
from matplotlib.figure import Figure

from benchmarks.support.protocols import coil
from ommatid_host.demo.objects import DemoObjects, as_pictures, prepare_objects
from ommatid_host.demo.simulation import CAPTURE_SPREAD, Encodings, Simulation
from ommatid_host.emulator import Channel, Conditions
from ommatid_host.training.learning import train
from ommatid_node.links import HOST, MAX_DATA, RadioSettings
from ommatid_node.protocol.messages import PART_BYTES
from tests.support.pages import PAGES, publish, table

ACCURACY = ("`best` right", "`label` right")
CAMERAS, LOSSY = 30, Conditions(loss=0.2)
RATES = (0.5, 1, 2, 2.5, 3, 4, 6, 10)  # objects a second at each of ten stations
JPEG_RATES = (0.03, 0.06, 0.1, 0.15, 0.25, 0.5, 1, 2, 4, 10)


def accuracy(simulation):
    shown = simulation.showings
    best = np.mean(
        [{sighting.best for sighting in each.sightings} == {each.name} for each in shown]
    )
    return f"{best:.2%}", f"{np.mean([each.correct for each in shown]):.2%}"


def under_loss(sets):
    rows = []
    for name, encodings in sets.items():
        simulation = Simulation(encodings, CAMERAS, 2, LOSSY, seed=1)
        totals = simulation.run(60)
        shown = totals["sightings"]
        rows.append(
            [
                name,
                shown,
                *accuracy(simulation),
                f"{totals['views'] / shown / 3:.2%}",
                f"{totals['latency_median'] * 1000:.0f} / {totals['latency_p99'] * 1000:.0f}",
            ]
        )
    header = ["Objects", "Shown", *ACCURACY, "Views in time", "Latency, median / p99 (ms)"]
    return table(header, rows)


def ours(encodings, rate, seconds=10):
    """Return right answers a second, views a second and the median latency, while under load."""
    simulation = Simulation(encodings, CAMERAS, rate, LOSSY, seed=2)
    totals = simulation.run(seconds)
    end = min(showing.time for showing in simulation.showings) + seconds
    right = sum(
        showing.correct and showing.time + showing.sightings[0].latency <= end
        for showing in simulation.showings
    )
    return right / seconds, totals["views_per_second"], totals["latency_median"]


class JpegCamera:
    """Sends its newest picture in full packets, and learns for free which it must send again."""

    def __init__(self, channel, address, on_whole):
        self.channel, self.on_whole = channel, on_whole
        self.radio = channel.attach(RadioSettings(1, 15, address), lambda _: None)
        self.waiting = self.showing = None
        self.left = 0
        self.heard = False

    def see(self, showing, size):
        self.waiting = (showing, size)
        if self.showing is None:
            self.send()

    def send(self, _=None):
        if self.heard:
            self.heard, self.left = False, self.left - PART_BYTES
            if self.left <= 0:
                self.on_whole(self.showing)
                self.showing = None
        if self.showing is None and self.waiting:
            (self.showing, self.left), self.waiting = self.waiting, None
        if self.showing is not None:
            packet = bytes(min(self.left, PART_BYTES) + MAX_DATA - PART_BYTES)
            self.radio.send(HOST, packet, done=self.send)


def jpeg(sizes, rate, seconds=60):
    """The same figures. Any one whole picture of an object counts as a right answer."""
    channel, rng = Channel(LOSSY, seed=2), random.Random(2)
    latencies, views = {}, []

    def on_whole(showing):
        views.append(showing)
        latencies.setdefault(showing, channel.now - showing)

    cameras = {n: JpegCamera(channel, n, on_whole) for n in range(1, CAMERAS + 1)}
    channel.attach(RadioSettings(1, 15, HOST), lambda p: setattr(cameras[p.source], "heard", True))
    for first in range(1, CAMERAS + 1, 3):
        for shown in np.arange(rng.uniform(0, 1 / rate), seconds, 1 / rate).tolist():
            for address in range(first, first + 3):
                captured = shown + rng.uniform(0, CAPTURE_SPREAD)
                channel.at(captured, cameras[address].see, shown, rng.choice(sizes))
    channel.run_until(seconds)
    return len(latencies) / seconds, len(views) / seconds, np.median(list(latencies.values()))


def under_load(encodings):
    pictures = [each[0]() for each in encodings.objects.known.values()]
    sizes = [len(cv2.imencode(".jpg", p, [cv2.IMWRITE_JPEG_QUALITY, 75])[1]) for p in pictures]
    curves = {
        "Ommatid": np.array([(CAMERAS * rate, *ours(encodings, rate)) for rate in RATES]),
        "JPEG": np.array([(CAMERAS * rate, *jpeg(sizes, rate)) for rate in JPEG_RATES]),
    }
    figure = Figure(figsize=(10.5, 3.3), layout="constrained")
    labels = ("Right answers a second", "Views carried a second", "Median latency (s)")
    for column, (axes, label) in enumerate(zip(figure.subplots(1, 3), labels, strict=True), 1):
        for name, curve in curves.items():
            axes.loglog(curve[:, 0], curve[:, column], "o-", label=name)
        axes.set(xlabel="Views offered a second", ylabel=label)
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.suptitle("30 cameras on one emulated channel with 20% frame loss")
    PAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(PAGES / "network-load.png", dpi=100)
    (our_answers, our_views), (their_answers, their_views) = (
        curve[:, 1:3].max(axis=0) for curve in curves.values()
    )
    rows = [
        ["Ommatid", 64, f"{our_views:.1f}", f"{our_answers:.1f}"],
        [
            "JPEG, quality 75",
            f"{np.mean(sizes):,.0f}",
            f"{their_views:.1f}",
            f"{their_answers:.1f}",
        ],
        ["Ratio", "", f"{our_views / their_views:.1f}×", ""],
    ]
    return table(["", "Bytes a view", "Most views a second", "Most right answers a second"], rows)


def openings(encodings):
    rows = []
    for opening in ("full", "small"):
        simulation = Simulation(encodings, 3, 10, Conditions(), seed=3, opening=opening)
        totals = simulation.run(300)
        rows.append([opening, totals["sightings"], totals["bytes_per_view"], *accuracy(simulation)])
    return table(["`opening`", "Sightings", "Payload a view (B)", *ACCURACY], rows)


def main():
    split = coil(seed=0)
    photos = Encodings(DemoObjects(train(split.train), as_pictures(split.test), {}, ""))
    publish(
        "network",
        "The network",
        """
Every channel here is emulated, in virtual time, as by `ommatid simulate`. Computing and serial
lines take no time; at 115,200 baud, a real XBee's line brings the host at most 129 views a second.
COIL-100 (Nene, Nayar and Murase) is trained on ten random views an object, in one split, and each
sighting is three random views of the others.
""",
        "## 30 cameras, 2 views a second each, 20% of frames lost",
        "Every object shown counts. `label` is also wrong where the answer was unknown.",
        under_loss(
            {"Synthetic, as in the demo": Encodings(prepare_objects(None)), "COIL-100": photos}
        ),
        "## Up to saturation, beside JPEG",
        "![Right answers and latency against load](network-load.png)",
        """
The same cameras and channel, on COIL-100. JPEG sends the 128×128 picture in packets of the same
overhead. It is given every advantage: no heartbeats, free knowledge of which packets to send again,
and a right answer as soon as one of a station's pictures is whole. Only views that join a sighting
count for Ommatid. Past saturation its sightings close at their 2 s deadline with fewer views, so
answers still rise.
""",
        under_load(photos),
        "## Starting small",
        """
COIL-100 from three cameras, with no loss. Both rows see the same sightings, and the bytes include
all refinements.
""",
        openings(photos),
    )


if __name__ == "__main__":
    main()
