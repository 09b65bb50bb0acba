"""`make soak`: kill the host, a camera or the channel 100 times, and publish how it healed."""

import random
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from tests.support.deployment import Deployment, disturb
from tests.support.pages import publish, table

KILLS, CAMERAS, LOSS = 100, 3, 0.1


def main():
    rng, kills, healing = random.Random(1), 0, defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(Path(folder), CAMERAS, LOSS, provisioned=False) as deployment,
    ):
        for name in deployment.commands:
            deployment.start(name)
        deployment.wait_until_named(timeout=600)
        while kills < KILLS:
            count = min(rng.randint(1, 4), KILLS - kills)
            victims = rng.choices(list(deployment.commands), [CAMERAS] * 2 + [1] * CAMERAS, k=count)
            seconds = disturb(deployment, victims, rng)
            kills += count
            healing[tuple(sorted({name.partition("-")[0] for name in victims}))].append(seconds)
            print(f"{kills:3} kills; {', '.join(victims)}: {seconds:.1f} s", file=sys.stderr)
    rows = [
        (", ".join(kinds), len(times), f"{statistics.median(times):.1f} s", f"{max(times):.1f} s")
        for kinds, times in sorted(healing.items(), key=lambda item: (len(item[0]), item[0]))
    ]
    publish(
        "soak",
        "Healing after kills",
        f"`ommatid serve`, {CAMERAS} cameras and `ommatid channel` run as processes on ptys, with "
        f"{LOSS:.0%} frame loss and synthetic objects. The radios are emulated. The cameras start "
        "with no profile, and keep the one that the host sends.",
        "Each round sends one to four SIGKILLs to processes chosen at random, each just after a "
        "trigger. One chosen twice is killed again while it starts. They are restarted in random "
        "order, and an object is drawn afresh. A restarted channel comes back with factory-fresh "
        "radios. The system has healed when a new trigger brings every camera's view and the "
        "right name. Times run from the last restart, and include that process's start-up.",
        f"**All {sum(map(len, healing.values()))} rounds, with {kills} kills, healed unaided.** "
        f"No process ended by itself, and {len(deployment.wrong)} answers were wrong.",
        table(["Killed", "Rounds", "Median", "Longest"], rows),
        command="make soak",
    )
    sys.exit(bool(deployment.wrong))


if __name__ == "__main__":
    main()
