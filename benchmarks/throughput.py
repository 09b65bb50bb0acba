"""One host process, from frames to stored sightings, with the console open."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.support.load import SETUP, SLOTS, cpu_seconds, loaded_host, memory
from tests.support.console import chromium
from tests.support.pages import publish, table

# Views a second, seconds, and whether the views are tracked.
RUNS = [(875, 8, False), (1750, 12, False), (2500, 4, False), (450, 8, True), (875, 8, True)]


def measure(host, load, rate, seconds, tracked):
    before = cpu_seconds(host.process.pid)
    elapsed = load.run(rate, seconds, tracked)
    cpu = cpu_seconds(host.process.pid) - before
    results = list(load.results())
    sent = SLOTS * sum(map(len, load.sent.values()))
    stored = sum(len(sighting["views"]) for sighting, _, _ in results if sighting["id"])
    right = sum(sighting["best"] == name for sighting, _, name in results)
    delays = np.percentile([1000 * delay for _, delay, _ in results], [50, 99, 100])
    return [
        "tracked" if tracked else "by time",
        f"{sent / elapsed:,.0f}",
        seconds,
        f"{stored:,} of {sent:,}",
        f"{right / len(results):.1%}",
        *(f"{delay:.0f}" for delay in delays),
        f"{cpu / elapsed:.0%}",
        f"{1e6 * cpu / sent:.0f}",
        f"{memory(host.process.pid):.0f}",
    ]


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        loaded_host(Path(folder)) as (host, load),
        chromium() as browser,
    ):
        page = browser.new_page()
        page.goto(host.url)
        load.run(300, 1)
        page.wait_for_selector(".sighting")
        load.catch_up()
        rows = [measure(host, load, *run) for run in RUNS]
    header = [
        "Grouping",
        "Views a second",
        "Seconds",
        "Views stored",
        "Right",
        "Median, ms",
        "99%, ms",
    ]
    header += ["Longest, ms", "Host CPU, of a core", "CPU a view, µs", "Memory, MB"]
    publish(
        "throughput",
        "Throughput of one host",
        SETUP + "Chromium shows the console's live page. All of them share the same machine.",
        table(header, rows),
        "Tracked views, which cameras that watch for motion send, are each recognised alone before "
        "they are grouped. Views that are grouped by time cost what triggered ones do.",
        "Ten full IEEE 802.15.4 channels carry 1,750 views a second. A delay runs from just before "
        "a sighting's first frame is encrypted until the sighting, already in the history, is read "
        "from the host's standard output. Cameras do not wait for answers, so a host that fell "
        "behind would show growing delays and then lose views. [Endurance](endurance.md) follows "
        "memory over a million views.",
    )


if __name__ == "__main__":
    main()
