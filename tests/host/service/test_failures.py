"""A real `ommatid serve` process, in trouble."""

import random
import resource
import signal
import socket
import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from ommatid_host.service.history import History
from tests.support.console import http, make_site, serve
from tests.support.fleet import Fleet
from tests.support.radios import wait_for

STATIONS = [f"s{number}" for number in range(8)]


@contextmanager
def load(fleet, shot):
    """Show objects at every station, several times a second."""
    shots, stop = [shot(index) for index in range(4)], threading.Event()

    def show():
        while not stop.wait(0.12):
            for station in STATIONS:
                fleet.show(station, random.choice(shots))

    thread = threading.Thread(target=show)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def more(host, count):
    """Wait for `count` further sightings, and return the last."""
    wanted = len(host.lines) + count
    wait_for(lambda: len(host.lines) >= wanted)
    return host.sightings[-1]


def test_after_kill_9_the_history_holds_all_that_was_published(model, profile, shot, tmp_path):
    site, published = make_site(tmp_path / "site", STATIONS), []
    with Fleet(site, profile) as fleet, load(fleet, shot):
        for pause in (0.0, 0.05, 0.11):
            with serve(model, site, fleet.urls) as host:
                more(host, 50)
                time.sleep(pause)
                assert host.end(signal.SIGKILL) == -signal.SIGKILL
            published += host.sightings
    history = History(site.folder / "history.sqlite")
    assert [history.get(line["id"]).as_dict() for line in published] == published
    with closing(sqlite3.connect(history.path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_full_disk_is_reported_and_recognition_goes_on(model, profile, shot, tmp_path):
    site = make_site(tmp_path / "site", STATIONS)
    with (
        Fleet(site, profile) as fleet,
        load(fleet, shot),
        serve(model, site, fleet.urls) as host,
        http(host.url) as api,
    ):
        more(host, 10)
        # No file may grow, or be written to, past its first byte.
        limits = resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
        wait_for(lambda: more(host, 1)["id"] is None)
        assert more(host, 20)["label"]
        assert "full disk" in api.get("api/status").json()["problems"][0]
        assert api.get("api/sightings").json()["sightings"]
        rename = {"name": host.sightings[0]["best"], "to": "other"}
        assert "error" in api.post("api/objects/rename", json=rename).json()

        resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE, limits)
        stored = wait_for(lambda: more(host, 1)["id"])
        assert api.get(f"api/sightings/{stored}").status_code == 200
        assert api.get("api/status").json()["problems"] == []
        assert host.end() == 0
    assert sum("full disk" in line for line in host.log) == 1
    assert "Traceback" not in "".join(host.log)


def test_a_browser_that_reads_nothing_delays_nothing(running):
    with running() as run, socket.socket() as stalled:
        sighting, feed = run.see(0), run.host.feed
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", urlsplit(run.url).port))
        stalled.sendall(b"GET /api/events?evidence=true HTTP/1.0\r\nhost: localhost\r\n\r\n")
        stalled.recv(1, socket.MSG_PEEK)
        feed.put([sighting] * 6000)  # some 12 MB of events, far more than the sockets hold
        wait_for(lambda: feed.head()[1] == 6001)
        assert run.see(1).id == 6002
        assert run.api.get("api/sightings?limit=1").json()["sightings"][0]["id"] == 6002

        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        with stalled.makefile("rb") as lines:
            ids = (int(line[3:]) for line in lines if line.startswith(b"id:"))
            assert [next(ids) for _ in range(6001)] == list(range(2, 6003))
