"""Three hundred cameras on ten links, sending COIL-100 to a real `ommatid serve`."""

import json
import os
import random
import re
import time
from collections import defaultdict
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from benchmarks.support import protocols
from ommatid_host.training.learning import train
from ommatid_node.encoder import Encoder
from ommatid_node.sources.images import load_image
from tests.support.console import make_site, serve
from tests.support.fleet import SLOTS, Fleet, encoded
from tests.support.radios import wait_for

STATIONS = [f"station {number}" for number in range(100)]
LINKS = 10
SHOTS = 1000
_STAY = 0.1  # seconds for which a tracked object is in view
_WINDOW = 0.055  # seconds, within which a station's views make one sighting

SETUP = f"""
{SLOTS * len(STATIONS)} cameras in {len(STATIONS)} stations run the real protocol, with AES-CCM and
heartbeats, over {LINKS} framed serial links on loopback sockets; no radio is involved. They send
{SHOTS * SLOTS:,} different COIL-100 test views, encoded beforehand, to one `ommatid serve --json`
that knows the 100 objects.
"""


def memory(pid, field="VmRSS"):
    """In megabytes."""
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Load:
    def __init__(self, fleet, shots):
        self.sent = defaultdict(list)  # by station: when, and which object
        self.printed = []  # when, and the line
        self._fleet, self._shots = fleet, shots

    def hear(self, line):
        self.printed.append((time.time(), line))

    def run(self, rate, seconds, tracked=False):
        """Offer `rate` views a second, without waiting for answers. Return the seconds taken."""
        self.sent.clear()
        self.printed.clear()
        start = time.time()
        for number in range(round(rate * seconds / SLOTS)):
            station = STATIONS[number % len(STATIONS)]
            earlier = self.sent[station]
            due = max(start + number * SLOTS / rate, earlier[-1][0] + 2 * _WINDOW if earlier else 0)
            time.sleep(max(0, due - time.time()))
            name, shot = random.choice(self._shots)
            earlier.append((self._fleet.show(station, shot, _STAY if tracked else 0), name))
        return time.time() - start

    def catch_up(self):
        """Wait until every view is answered, or nothing has come for longer than the deadline."""
        sent, since = SLOTS * sum(map(len, self.sent.values())), time.time()
        while sum(line.count('"slot"') for _, line in list(self.printed)) < sent:
            if time.time() > max(since, self.printed[-1][0] if self.printed else 0) + 2.5:
                return
            time.sleep(0.02)

    def results(self):
        """Each sighting of the last run, its delay and the object that was shown."""
        self.catch_up()
        for arrived, line in self.printed:
            sighting = json.loads(line)
            captured = datetime.fromisoformat(sighting["time"]).timestamp()
            left, name = min(self.sent[sighting["station"]], key=lambda s: abs(s[0] - captured))
            yield sighting, arrived - left, name


@contextmanager
def loaded_host(folder, *options):
    """Yield the host's process and a `Load` for it."""
    random.seed(0)
    split = protocols.coil(seed=0)
    model = train(split.train)
    model.save(folder / "model")
    encoders = [Encoder(model.profile, slot + 1) for slot in range(SLOTS)]
    shots = []
    for name, paths in split.test.items():
        paths = random.sample(paths, SLOTS * SHOTS // len(split.test))
        for start in range(0, len(paths), SLOTS):
            shots.append((name, encoded(encoders, map(load_image, paths[start : start + SLOTS]))))
    site = make_site(folder / "site", STATIONS, _WINDOW)
    with Fleet(site, model.profile, LINKS) as fleet:
        load = Load(fleet, shots)
        with serve(folder / "model", site, fleet.urls, *options, on_line=load.hear) as host:
            wait_for(lambda: host.url and fleet.ready)
            yield host, load
