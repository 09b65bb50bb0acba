"""The host's memory over a million views. It takes ten minutes: `make bench-endurance`."""

import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx

from benchmarks.support.load import SETUP, loaded_host, memory
from tests.support.console import http
from tests.support.pages import publish, table

VIEWS, STEP, RATE, KEPT = 1_000_000, 100_000, 1750, 100_000


def follow(url):
    """Ask what the live page asks, until the host ends."""
    with suppress(httpx.TransportError), http(url) as api, api.stream("GET", "api/live") as stream:
        poll_at = 0
        for _ in stream.iter_raw():
            if time.monotonic() > poll_at:
                poll_at = time.monotonic() + 1
                for route in ("status", "cameras", "sightings?limit=9"):
                    api.get(f"api/{route}")


def main():
    rows = []
    with (
        tempfile.TemporaryDirectory() as folder,
        loaded_host(Path(folder), "--keep", KEPT) as (host, load),
        http(host.url) as api,
    ):
        threading.Thread(target=follow, args=[host.url], daemon=True).start()
        while len(rows) <= VIEWS // STEP:
            views = api.get("api/status").json()["totals"]["views"]
            if views >= len(rows) * STEP:
                disk = sum(path.stat().st_size for path in Path(folder).glob("site/history*"))
                sizes = [memory(host.process.pid), memory(host.process.pid, "VmHWM"), disk / 2**20]
                rows.append([f"{views:,}", *(f"{size:.0f}" for size in sizes)])
                print(*rows[-1], file=sys.stderr)
            for _ in range(10):
                load.run(RATE, 0.171)  # a sighting at each station
                load.catch_up()
    publish(
        "endurance",
        "Memory over a million views",
        SETUP + f"They offer up to {RATE:,} views a second, and wait for a host that lags. A "
        f"client makes the live page's requests. With `--keep {KEPT}`, the history is full after "
        "about 300,000 views.",
        table(["Views answered", "Memory, MB", "Peak, MB", "History on disk, MB"], rows),
        command="make bench-endurance",
    )


if __name__ == "__main__":
    main()
