"""`make soak`: kill the host, a camera or the channel 100 times, and count what was lost."""

import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.support.conveyor import PERIOD, object_at
from ommatid_host.service.history import FILE_NAME, Filter, History
from tests.support.deployment import OBJECTS, Deployment, disturb
from tests.support.pages import publish, table

KILLS, CAMERAS, LOSS = 100, 3, 0.1
_SETTLE = 25  # seconds at most for the last objects to be stored


def add_belt(deployment):
    """Add a station whose cameras report an object every so often, and return their names."""
    names = [f"camera-belt-{number + 1}" for number in range(CAMERAS)]
    for name in names:
        pty = deployment.folder / f"{name}.tty"
        deployment.site.add_camera(name, "belt", link=f"xbee:{pty}", profile="profile.omp")
        deployment.commands["channel"].append(f"--pty={pty}")
        deployment.commands[name] = [
            "benchmarks.support.conveyor",
            deployment.site.config_path(name),
        ]
    return names


def count(deployment, belt, last):
    """Of the objects up to `last`: those seen, those owed a sighting, and sightings."""
    seen, owed = set(), set()
    for name in belt:
        runs = (deployment.folder / f"{name}.out").read_text().split("null\n")
        for number, run in enumerate(runs, 1):
            held = [set(json.loads(line)) for line in run.splitlines()] or [set()]
            seen |= (its_own := set().union(*held))
            owed |= its_own - (held[-1] if number < len(runs) else set())  # what a kill took
    rows = History(deployment.site.folder / FILE_NAME).page(Filter("belt"), 10**6)
    stored = [(object_at(row.time), row) for row in rows]
    wrong = sum(row.best != OBJECTS[number % len(OBJECTS)] for number, row in stored)
    seen, owed = ({number for number in each if number <= last} for each in (seen, owed))
    return seen, owed, Counter(number for number, _ in stored), wrong


def main(limit=KILLS):
    rng, kills, healing = random.Random(1), 0, defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(Path(folder), CAMERAS, LOSS) as deployment,
    ):
        belt = add_belt(deployment)
        for name in deployment.commands:
            deployment.start(name)
        deployment.wait_until_named(timeout=600)
        weights = [2 * CAMERAS] * 2 + [1] * 2 * CAMERAS  # the channel, the host, then cameras
        while kills < limit:
            victims = rng.choices(
                list(deployment.commands), weights, k=min(rng.randint(2, 4), limit - kills)
            )
            seconds = disturb(deployment, victims, rng)
            kills += len(victims)
            healing[tuple(sorted({name.partition("-")[0] for name in victims}))].append(seconds)
            print(f"{kills:3} kills; {', '.join(victims)}: {seconds:.1f} s", file=sys.stderr)
        last = object_at(time.time())
        for _ in range(_SETTLE // 5):
            time.sleep(5)
            seen, owed, sightings, wrong = count(deployment, belt, last)
            if not (lost := owed - set(sightings)):
                break
    doubled, wrong = sum(n > 1 for n in sightings.values()), wrong + len(deployment.wrong)
    rows = [
        (", ".join(kinds), len(times), f"{statistics.median(times):.1f} s", f"{max(times):.1f} s")
        for kinds, times in sorted(healing.items(), key=lambda item: (len(item[0]), item[0]))
    ]
    publish(
        "soak",
        "Healing after kills",
        f"`ommatid serve`, two stations of {CAMERAS} cameras and `ommatid channel` run as "
        f"processes on ptys, with {LOSS:.0%} frame loss and synthetic objects. The radios are "
        "emulated. One station takes triggers. At the other, a script stands in for each node's "
        f"tracker and shows an object every {PERIOD} s.",
        "Each round sends two to four SIGKILLs to processes chosen at random, each just after a "
        "trigger. One chosen twice is killed again while it starts. They are restarted in random "
        "order, and an object is drawn afresh. A restarted channel comes back with factory-fresh "
        "radios. The system has healed when a new trigger brings every camera's view and the "
        "right name. Times run from the last restart, and include that process's start-up.",
        f"**All {sum(map(len, healing.values()))} rounds, with {kills} kills, healed unaided.** "
        f"No process ended by itself, and {wrong} answers were wrong.",
        f"The second station saw {len(seen)} objects. For {len(seen - owed)}, every camera that "
        f"had a view was killed while it held that. **Of the other {len(owed)}, {len(lost)} are "
        f"missing from the history, and {doubled} of all are in it twice.**",
        table(["Killed", "Rounds", "Median", "Longest"], rows),
        command="make soak",
    )
    sys.exit(bool(wrong or lost or doubled))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
