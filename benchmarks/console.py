"""Every console request, at the usual size and at ten times that."""

import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.support.load import memory
from ommatid_host.recovery import View
from ommatid_host.service.history import FILE_NAME, History
from ommatid_host.service.records import Sighting
from ommatid_host.training.learning import train
from ommatid_node.projection.counting import words_within
from tests.support import synthetic
from tests.support.console import http, make_site, serve
from tests.support.models import taught
from tests.support.pages import publish, table

SIZES = {"Usual": (100, 10, 100_000), "Tenfold": (1000, 100, 1_000_000)}  # as in `prepare`
VIEWS_AN_OBJECT = 10
REPLAYED = 2000


def prepare(folder, base, objects, stations, sightings):
    """A model whose objects are random pools of words, and a site with a long history of them."""
    rng, profile = np.random.default_rng(0), base.profile
    size = words_within(profile.word_count, profile.budget)
    pools = [rng.choice(profile.word_count, 3 * size, replace=False) for _ in range(objects)]

    def view(number):
        return rng.choice(pools[number], size, replace=False).astype(np.int32)

    views = {f"o{n}": [view(n) for _ in range(VIEWS_AN_OBJECT)] for n in range(objects)}
    taught(base.of(profile), views).save(folder / "model")
    site = make_site(folder / "site", [f"s{number}" for number in range(stations)])
    projections = {slot: profile.projection(slot) for slot in (1, 2, 3)}
    seen = []
    for n in range(REPLAYED):
        name, station = f"o{n % objects}", f"s{rng.integers(stations)}"
        packed = {slot: each.pack(view(n % objects)) for slot, each in projections.items()}
        sent = tuple(
            View(slot, (payload,), words, True, f"{station}-{slot}", -50)
            for slot, (words, payload) in packed.items()
        )
        answer = name, name, 0.99, [(name, 0.2)] * 5
        seen.append(Sighting(station, 1e9, 0.01, None, profile.digest[:4].hex(), *answer, sent, ()))
    with closing(History(site.folder / FILE_NAME)) as history:
        history.add(seen)
        history.add([replace(sighting, time=1.7e9) for sighting in seen])
    # Copying inside SQLite takes seconds, where adding them one by one would take a minute.
    with closing(sqlite3.connect(history.path, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = OFF")
        while (count := history.newest_id()) < sightings:
            more = min(count - REPLAYED, sightings - count)
            for name in ("sightings", "evidence"):
                columns = ",".join(
                    [f'"{row[1]}"' for row in db.execute(f"PRAGMA table_info({name})")][1:]
                )
                query = (
                    f"INSERT INTO {name} SELECT NULL, {columns} FROM {name} WHERE id > ? LIMIT ?"
                )
                db.execute(query, (REPLAYED, more))
    return site


def requests(photos):
    """Titles, routes and bodies, in an order in which each can succeed."""
    files = [("photos", (path.name, path.read_bytes())) for path in photos]
    return [
        ("The page", "GET /", {}),
        ("Status", "GET api/status", {}),
        ("Cameras", "GET api/cameras", {}),
        ("Objects", "GET api/objects", {}),
        ("Metrics", "GET metrics", {}),
        ("History, first page", "GET api/sightings", {}),
        ("History, last page", "GET api/sightings?before=51", {}),
        ("History, one object", "GET api/sightings?label=o7", {}),
        ("History, station and object", "GET api/sightings?station=s3&label=o7", {}),
        ("History, the oldest day", "GET api/sightings?until=2001-09-10", {}),
        ("History, a day with nothing", "GET api/sightings?since=2010-01-01&until=2010-01-02", {}),
        ("One sighting", "GET api/sightings/5000", {}),
        ("CSV of one object", "GET api/sightings.csv?label=o7", {}),
        ("CSV of everything", "GET api/sightings.csv", {}),
        ("Trigger", "POST api/trigger", {"json": {"station": "s3"}}),
        ("Add a camera", "POST api/cameras", {"json": {"name": "new", "station": "s3"}}),
        ("Remove a camera", "DELETE api/cameras?name=new", {}),
        ("Teach an object", "POST api/objects/teach", {"json": {"name": "new", "sighting": 5000}}),
        ("Rename it", "POST api/objects/rename", {"json": {"name": "new", "to": "old"}}),
        ("Remove it", "DELETE api/objects?name=old", {}),
        ("Enrol from 10 photos", "POST api/objects", {"data": {"name": "new"}, "files": files}),
        ("An object's photo", "GET api/objects/photo?name=new", {}),
    ]


def timed(api, route, options):
    """Milliseconds: the median of five for what only reads and is quick, or else of one."""
    times = []
    while not times or (route.startswith("GET") and len(times) < 5 and times[0] < 0.3):
        start = time.perf_counter()
        with api.stream(*route.split(), **options) as response:
            for _ in response.raise_for_status().iter_raw():
                pass
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def measure(folder, site, photos):
    start = time.perf_counter()
    with serve(folder / "model", site, [], "--keep", 2_000_000) as host, http(host.url) as api:
        pid = host.process.pid
        results = {"Start `ommatid serve`": (1000 * (time.perf_counter() - start), memory(pid))}
        for title, route, options in requests(photos):
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
            results[title] = timed(api, route, options), memory(pid, "VmHWM")
    command = "replay", folder / "model", "--site", site.folder, "--until", "2002-01-01"
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "ommatid_host", *command], check=True, capture_output=True
    )
    results[f"`ommatid replay` of {REPLAYED:,}"] = 1000 * (time.perf_counter() - start), None
    return results


def main():
    columns = []
    with tempfile.TemporaryDirectory() as scratch:
        photos = synthetic.write_photos(Path(scratch, "photos"), count=6, views=10)
        base = train(photos)
        for name, size in SIZES.items():
            folder = Path(scratch, name)
            columns.append(measure(folder, prepare(folder, base, *size), photos[base.objects[0]]))
        disk = (folder / "site" / FILE_NAME).stat().st_size / size[2]
    rows = [
        [
            title,
            *(f"{column[title][0]:,.1f}" for column in columns),
            *(f"{column[title][1]:.0f}" if column[title][1] else "" for column in columns),
        ]
        for title in columns[0]
    ]
    sizes = (
        f"{name} is {objects:,} objects, {3 * stations} cameras and {count:,} stored sightings."
        for name, (objects, stations, count) in SIZES.items()
    )
    publish(
        "console",
        "Console requests",
        " ".join(sizes) + f" The objects are synthetic: {VIEWS_AN_OBJECT} views each, drawn from "
        "a random pool of words. Requests go over loopback to a real, idle `ommatid serve`, with "
        "the history in the page cache. Quick reads are the median of five, and the rest are one "
        "run. Memory is the host's peak during the request. Snapshots and profile pushes take as "
        "long as the radio does, and are not timed here.",
        table(["Request", *(f"{name}, {unit}" for unit in ("ms", "MB") for name in SIZES)], rows),
        f"A stored sighting of three views takes {disk:.0f} bytes on disk.",
    )


if __name__ == "__main__":
    main()
