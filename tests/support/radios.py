"""Helpers for tests of links: waiting, cables, and damage."""

import os
import select
import subprocess
import threading
import time
import tty
from contextlib import contextmanager, suppress

from ommatid_node.links import RadioSettings


def settings(address, pan=0x1234, channel=15):
    return RadioSettings(pan, channel, address)


def wait_for(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def wait_until_up(link):
    wait_for(lambda: link.up)


@contextmanager
def pty_at(path):
    """Make `path` a serial port, and yield the descriptor of its far end."""
    far, near = os.openpty()
    tty.setraw(near)
    path.symlink_to(os.ttyname(near))
    try:
        yield far
    finally:
        path.unlink()
        os.close(far)
        os.close(near)


@contextmanager
def cable(one, other):
    """Make two paths the ends of a serial cable."""
    cut = threading.Event()

    def carry(ends):
        while not cut.is_set():
            for end in select.select(list(ends), [], [], 0.02)[0]:
                with suppress(BlockingIOError):
                    os.write(ends[end], os.read(end, 4096))

    with pty_at(one) as first, pty_at(other) as second:
        os.set_blocking(first, False)
        os.set_blocking(second, False)
        thread = threading.Thread(target=carry, args=({first: second, second: first},))
        thread.start()
        try:
            yield
        finally:
            cut.set()
            thread.join()


def damaged(frame, random):
    """Return `frame` cut short, with a bit flipped, with bytes lost or added, or as noise."""
    place = random.randrange(1, len(frame) - 1)
    match random.randrange(5):
        case 0:
            return frame[:place]
        case 1:
            flipped = frame[place] ^ 1 << random.randrange(8)
            return frame[:place] + bytes([flipped]) + frame[place + 1 :]
        case 2:
            return frame[:place] + frame[place + random.randint(1, 4) :]
        case 3:
            return frame[:place] + random.randbytes(random.randint(1, 4)) + frame[place:]
    return random.randbytes(random.randint(1, 200))


def saturate(radio, data, ack=True):
    """Keep an emulated radio sending to the host."""
    radio.send(0, data, ack, done=lambda _: saturate(radio, data, ack))


def dissect(pcap):
    """Return tshark's frame type, PAN, verdict on the FCS and complaints, for each frame."""
    fields = ["wpan.frame_type", "wpan.dst_pan", "wpan.fcs_ok", "_ws.expert.message"]
    command = ["tshark", "-n", "-r", pcap, "-Tfields", *(f"-e{field}" for field in fields)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [tuple(line.replace("True", "1").split("\t")) for line in lines]
