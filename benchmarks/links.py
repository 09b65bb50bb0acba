"""Links, sources and the emulator: fidelity, cost, and what damage gets through."""

import itertools
import multiprocessing
import os
import random
import select
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
from digi.xbee.models.mode import OperatingMode
from digi.xbee.packets import factory
from digi.xbee.serial import XBeeSerialPort

from ommatid_host.emulator import Channel, Conditions
from ommatid_host.emulator.module import XBeeModule
from ommatid_node.links import Counters, open_link, plain, xbee_frames
from ommatid_node.sources import open_source
from tests.support import synthetic
from tests.support.pages import publish, table
from tests.support.radios import damaged, pty_at, saturate, settings, wait_for

VIEW = 80  # bytes
DAMAGED_FRAMES = 1_000_000


def plain_frame(data):
    return plain.frame(0, 1, data)


def xbee_frame(data, escaped=True):
    return xbee_frames.frame(b"\x81\x00\x01\x3c\x00" + data, escaped)


def goodput_row(size, ack):
    # Mean backoff, CCA, turnaround, the frame, turnaround and acknowledgement, and the long gap
    cycle = 1120 + 128 + 192 + (17 + size) * 32 + ack * (192 + 352) + 640
    expected = size * 8 / cycle * 1000
    channel = Channel(seed=1)
    host = channel.attach(settings(0), lambda _: None)
    saturate(channel.attach(settings(1), lambda _: None), bytes(size), ack)
    channel.run_until(30)
    got = host.counters.received * size * 8 / 30 / 1000
    error = f"{got / expected - 1:+.2%}"
    return f"{size} B", "yes" if ack else "no", f"{expected:.1f}", f"{got:.1f}", error


def emulator_row(cameras, seconds):
    channel, rng = Channel(Conditions(loss=0.2), seed=1), random.Random(1)
    channel.attach(settings(0), lambda _: None)
    start = time.process_time()
    for address in range(1, cameras + 1):
        radio = channel.attach(settings(address), lambda _: None)
        for _ in range(2 * seconds):
            channel.at(rng.uniform(0, seconds), radio.send, 0, bytes(VIEW))
    channel.run_until(seconds)
    spent = time.process_time() - start
    return cameras, f"{seconds / spent:.0f}", f"{channel.statistics.frames / spent:,.0f}"


def feed(port, frames, rate, go):
    """Answer as a module that is set up, and on `go` write the frames one by one, on time."""
    module = XBeeModule(Channel(), lambda data: os.write(port, data))
    module.saved |= {"AP": 2, "BD": 7, "ID": 0x1234, "CH": 15, "MM": 2, "RN": 3}
    module.power_cycle()
    while not go.is_set() and multiprocessing.parent_process().is_alive():
        if select.select([port], [], [], 0.01)[0]:
            module.feed(os.read(port, 4096))
    start = time.monotonic()
    for number, frame in enumerate(frames):
        if (early := start + number / rate - time.monotonic()) > 0:
            time.sleep(early)
        os.write(port, frame)


@contextmanager
def our_reader(url):
    with open_link(url, settings(0)) as link:
        wait_for(lambda: link.up)
        yield lambda count: [link.receive(30).data for _ in range(count)]


@contextmanager
def digi_reader(path):
    # Its port and parser alone: its device class stalls on each frame from a short address.
    with closing(XBeeSerialPort(115200, path)) as port:
        port.open()
        frames = iter(lambda: port.wait_for_frame(OperatingMode.ESCAPED_API_MODE), b"")
        received = (frame for frame in frames if frame and frame[3] == xbee_frames.Kind.RECEIVED)
        packets = (bytes(factory.build_frame(frame).rf_data) for frame in received)
        yield lambda count: list(itertools.islice(packets, count))


def reading_cost(reader, prefix, framed, rate, count):
    """CPU microseconds that a frame costs the reading process, and the rate that it kept."""
    rng = random.Random(1)
    sent = [rng.randbytes(VIEW) for _ in range(count)]
    processes = multiprocessing.get_context("fork")
    go = processes.Event()
    with tempfile.TemporaryDirectory() as folder, pty_at(Path(folder) / "port") as port:
        frames = list(map(framed, sent))
        feeder = processes.Process(target=feed, args=(port, frames, rate, go), daemon=True)
        feeder.start()
        with reader(f"{prefix}{folder}/port") as read:
            go.set()
            cpu, wall = time.process_time(), time.monotonic()
            got = read(count)
            cpu, wall = time.process_time() - cpu, time.monotonic() - wall
        feeder.join()
    assert got == sent
    return cpu / count * 1e6, count / wall


def reading_rows():
    peer, peer_rate = reading_cost(digi_reader, "", xbee_frame, 1750, 875)
    yield "digi-xbee's port and parser", "1,750", f"{peer_rate:,.0f}", f"{peer:.0f} µs", "1"
    for name, prefix, framed in [("XBee", "xbee:", xbee_frame), ("plain serial", "", plain_frame)]:
        for rate in (1750, 17_500):
            cost, kept = reading_cost(our_reader, prefix, framed, rate, rate)
            ratio = f"{peer / cost:.0f}" if (prefix, rate) == ("xbee:", 1750) else ""
            yield f"Ommatid, {name}", f"{rate:,}", f"{kept:,.0f}", f"{cost:.0f} µs", ratio


def damage_row(name, framed, read):
    rng = random.Random(1)
    pool = [rng.randbytes(rng.randint(1, 95)) for _ in range(1000)]
    pool = [(data, framed(data)) for data in pool]
    accepted = missed = 0
    for (first, spoiled), (second, whole) in (
        rng.choices(pool, k=2) for _ in range(DAMAGED_FRAMES)
    ):
        got = read(damaged(spoiled, rng) + whole)
        accepted += any(data not in (first, second) for data in got)
        missed += second not in got
    return name, f"{DAMAGED_FRAMES:,}", f"{accepted:,}", f"{missed:,}"


def damage_rows():
    line = plain.PlainDriver(0, 115200, Counters())
    yield damage_row("Plain serial", plain_frame, lambda s: [p.data for p in line.advance(s, 0)])
    for mode in (2, 1):
        reader = xbee_frames.FrameReader(mode == 2, Counters())
        yield damage_row(
            f"XBee, API mode {mode}",
            lambda data, reader=reader: xbee_frame(data, reader.escaped),
            lambda s, reader=reader: [body[5:] for body in reader.feed(s, not reader.escaped)],
        )


def video_row(size, frames=30):
    scene = cv2.resize(synthetic.empty_scene(1), size)
    with tempfile.TemporaryDirectory() as folder:
        writer = cv2.VideoWriter(f"{folder}/a.mp4", cv2.VideoWriter_fourcc(*"mp4v"), 25, size)
        for _ in range(frames):
            writer.write(scene)
        writer.release()
        with open_source(f"{folder}/a.mp4") as source:
            start = time.process_time()
            count = sum(1 for _ in iter(lambda: source.read(0), None))
            spent = time.process_time() - start
    return f"{size[0]}×{size[1]}", f"{spent / count * 1000:.1f} ms"


def main():
    publish(
        "links",
        "Links, sources and the emulator",
        "## Reading a port",
        f"Another process writes frames with {VIEW} B of data to a pty, one at a time. The cost is "
        "the reading process's CPU time, from the port to the caller.",
        table(["Reader", "Offered a second", "Read", "CPU a frame", "Speed-up"], reading_rows()),
        "## Emulated goodput",
        "One sender, no loss, 30 virtual seconds, in kbit/s. The closed form adds up the "
        "standard's mean backoff, assessment, turnarounds, frames and gap.",
        table(
            ["Payload", "Acknowledged", "Closed form", "Emulated", "Difference"],
            [goodput_row(size, ack) for ack in (True, False) for size in (16, 64, 100, 116)],
        ),
        "## The emulator's speed",
        f"Each camera offers two {VIEW} B packets a second, with 20% frame loss. "
        "300 cameras overload the channel.",
        table(
            ["Cameras", "Virtual seconds a CPU second", "Frames a CPU second"],
            [emulator_row(30, 100), emulator_row(300, 10)],
        ),
        "## Video files",
        "A still synthetic scene in MPEG-4, decoded and reduced to at most 640 pixels.",
        table(["Size", "CPU a frame"], [video_row((640, 480)), video_row((1920, 1080))]),
        "## Damaged frames",
        "Each frame is cut short, has a bit flipped, loses or gains bytes, or is replaced by "
        "noise, and a whole frame follows it. No reader raised. XBee's checksum has 8 bits, so "
        "some damage passes it and is left to the [messages' authentication](../protocol.md). "
        "In API mode 1 such a frame can swallow the next, which is why mode 2 is the default.",
        table(["Framing", "Damaged", "Passed the checksum", "Next frame missed"], damage_rows()),
    )


if __name__ == "__main__":
    main()
