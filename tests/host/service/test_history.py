import csv
import io
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ommatid_host.recovery import View
from ommatid_host.service.history import Feed, Filter, History, Reader, Retention
from ommatid_host.service.history import feed as feed_module
from ommatid_host.service.history.export import as_csv
from ommatid_host.service.records import Origin, Sighting
from ommatid_node.errors import OmmatidError
from ommatid_node.protocol.stays import Stay
from tests.support.radios import wait_for

VIEW = View(1, (b"\x01\x02\x03", b"\x04"), np.array([3, 16383]), True, "left", -48)
SIGHTING = Sighting(
    "door", 1.7e9, 0.25, 7, "c0ffee00", "mug", "mug", 0.9, [("mug", 0.9)], (VIEW,), ("right",)
)
FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def history(tmp_path):
    with closing(History(tmp_path / "history ?#%.sqlite")) as history:
        history.open()
        yield history


def ids(history, wanted=Filter()):  # noqa: B008
    return [row.id for row in history.page(wanted, 10_000)]


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(statement)


def test_any_sighting_comes_back_as_it_went_in(history):
    names = st.text(st.characters(codec="utf-8"))
    views = st.builds(
        View,
        st.integers(1, 16),
        st.lists(st.binary(), min_size=1, max_size=4).map(tuple),
        st.lists(st.integers(0, 16383)).map(lambda words: np.array(words, np.int32)),
        st.booleans(),
        names,
        st.none() | st.integers(-100, 0),
    )

    @given(names, st.none() | names, st.floats(0, 1).map(abs), st.lists(views, max_size=4))
    def check(station, label, confidence, views):
        changes = {"station": station, "label": label, "confidence": confidence}
        sighting = replace(SIGHTING, **changes, views=tuple(views))
        (id,) = history.add([sighting])
        assert history.get(id).as_dict(evidence=True) == replace(sighting, id=id).as_dict(
            evidence=True
        )

    check()


def test_filters_and_pages_agree_with_a_plain_search(history):
    stations, labels = ["a", "b' OR 1 --"], ["mug", "%", None]
    sightings = [
        replace(SIGHTING, station=stations[n % 2], label=labels[n % 3], time=float(n * 7 % 150))
        for n in range(150)
    ]
    assert history.add(sightings) == list(range(1, 151))
    for station, label, since in product([None, *stations], [*labels, "unknown"], [None, 40]):
        unknown = label == "unknown"
        wanted = Filter(station, None if unknown else label, unknown, since, 120)
        expected = [
            id
            for id, each in enumerate(sightings, 1)
            if station in (None, each.station)
            and (each.label is None if unknown else label in (None, each.label))
            and (since or 0) <= each.time < 120
        ]
        found = []
        while page := history.page(wanted, 7, found[-1] if found else None):
            found += [row.id for row in page]
        assert found == expected[::-1]
        assert [record.id for batch in history.records(wanted) for record in batch] == expected


def test_retention_by_count_and_by_age_and_ids_are_never_reused(history):
    history.add([replace(SIGHTING, time=86_400.0 * day) for day in range(1, 11)])
    assert history.retain(Retention()) == (1_000_000, 0)
    history.retain(Retention(8))
    history.prune(now=1e12, at_most=100)
    assert ids(history) == list(range(10, 2, -1))
    history.close()
    assert history.retain(Retention(days=2.5)) == (8, 2.5)
    history.prune(now=86_400 * 10, at_most=100)
    assert ids(history) == [10, 9, 8]
    assert history.get(7) is None
    history.prune(now=1e12, at_most=100)
    assert history.add([SIGHTING]) == [11]


def test_csv_keeps_names_as_text(history):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "a;=1", 'say "hi", ok', "Käse", "a-b"]
    history.add([replace(SIGHTING, station=name, label=name, best=name) for name in names])
    text = "".join(as_csv(history, Filter())).encode().decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    safe = ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", "a;'=1", *names[6:]]
    for column in ("station", "label", "best"):
        assert [row[column] for row in rows] == safe
    assert rows[0]["time"] == "2023-11-14T22:13:20.000Z"
    assert list(rows[0].values())[5:] == ["0.9000", "1", "1", "4", "7", ""]


@pytest.mark.parametrize("change", ["evidence SET data = x'00'", "sightings SET label = 'cup'"])
def test_a_damaged_sighting_is_named_and_the_rest_are_read(history, change):
    history.add([SIGHTING] * 3)
    execute(history.path, f"UPDATE {change} WHERE id = 2")
    with pytest.raises(OmmatidError, match="sighting 2 is damaged"):
        history.get(2)
    assert [record and record.id for record in next(history.records())] == [1, None, 3]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b"not a database" * 100), "is damaged"),
        (lambda path: execute(path, "PRAGMA user_version = 3"), "upgrade Ommatid"),
        (lambda path: execute(path, "PRAGMA application_id = 1"), "not an Ommatid history"),
    ],
)
def test_a_file_that_we_cannot_use_is_refused_and_left_alone(history, spoil, message):
    history.close()
    spoil(history.path)
    before = history.path.read_bytes()
    with pytest.raises(OmmatidError, match=message):
        history.open()
    assert history.path.read_bytes() == before


def test_only_its_owner_can_read_the_file(history):
    assert history.path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("format", "given"), [(1, None), (2, "cup")])
def test_every_format_is_read_as_it_is_and_then_written_to(tmp_path, format, given):
    path = Path(shutil.copy(FIXTURES / f"format-{format}/site/history.sqlite", tmp_path))
    expected, before = replace(SIGHTING, id=1, given=given), path.read_bytes()
    with closing(History(path)) as history:
        for opened in (False, True):
            assert history.get(1).as_dict(evidence=True) == expected.as_dict(evidence=True)
            (row,) = history.page(Filter(label=given or "mug"), 9)
            assert (row.trigger, row.given) == (7, given)
            assert opened or path.read_bytes() == before
            history.open()
        assert history.add([SIGHTING]) == [2]
        assert history.read("PRAGMA user_version") == [(2,)]


def test_a_commit_waits_for_the_disk(history):
    assert history.open().execute("PRAGMA synchronous").fetchone() == (2,)  # FULL


def seen_as(*views):
    origins = (Origin(address, boot, n, Stay(1.0, 2.0, None)) for address, boot, n in views)
    return replace(SIGHTING, origins=tuple(origins))


def test_a_sighting_with_a_view_that_is_stored_is_refused(history):
    first = seen_as((1, b"boot", 5), (2, b"boot", 9))
    assert history.add([first]) == [1]
    history.close()
    assert history.newest_views() == [("mug", 0.9, list(first.origins))]
    later = [seen_as((3, b"boot", 0), (2, b"boot", 9)), seen_as((1, b"next", 5))]
    assert history.add([*later, seen_as((2, b"boot", 9 + 64))]) == [None, 2, 3]


def test_given_names_rule_the_filters_and_follow_the_model(history):
    history.add([replace(SIGHTING, label=label) for label in ("mug", None, None, "mug")])
    when = SIGHTING.time
    history.give_names([(4, when, "taught to a model that is gone")])
    feed = Feed(history, Retention())
    feed.give_names([(1, when, "=cup"), (2, when, "mug"), (3, when + 1, "of another history")])
    assert (history.get(1).label, history.get(1).given) == ("mug", "=cup")
    assert ids(history, Filter(label="mug")) == [4, 2]
    assert ids(history, Filter(unknown=True)) == [3]
    rows = csv.reader(io.StringIO("".join(as_csv(history, Filter()))))
    assert [row[-1] for row in rows] == ["given", "'=cup", "mug", "", ""]
    feed.give_names([(2, when, None)])
    assert ids(history, Filter(unknown=True)) == [3, 2]
    assert ids(history, Filter(label="=cup")) == [1]


@pytest.mark.parametrize("accident", ["deleted", "all deleted", "moved", "replaced", "copied over"])
def test_a_file_that_goes_under_a_running_feed_is_noticed(history, tmp_path, monkeypatch, accident):
    monkeypatch.setattr(feed_module, "_PRUNE_GAP", 0.02)
    feed, backup = Feed(history, Retention(500)), tmp_path / "backup"
    shutil.copy(FIXTURES / "format-1/site/history.sqlite", backup)
    feed.start()
    feed.put([SIGHTING] * 40)
    wait_for(lambda: feed.head()[1] == 40)
    history.checkpoint()
    with history._lock:
        match accident:
            case "moved":
                history.add([SIGHTING])  # only in the log so far
                history.path.replace(backup)
            case "replaced":
                backup.replace(history.path)
            case "copied over":
                time.sleep(0.02)  # a tick of the file system's clock
                subprocess.run(["cp", backup, history.path], check=True)
            case _:
                for end in ("", "-wal", "-shm")[: 1 if accident == "deleted" else 3]:
                    Path(f"{history.path}{end}").unlink()
    feed.put([SIGHTING])
    assert "deleted or replaced" in wait_for(lambda: feed.problem)
    feed.stop()
    kept = [1] if accident in ("replaced", "copied over") else []
    assert ids(history) == [41 + (accident == "moved"), *kept]
    assert history.read("PRAGMA integrity_check") == [("ok",)]
    assert history.read("SELECT sightings FROM retention") == [(500,)]
    assert accident != "moved" or len(ids(History(backup))) == 41


def test_what_the_disk_refused_is_acknowledged_only_once_it_is_stored(history, monkeypatch):
    monkeypatch.setattr(feed_module, "_PRUNE_GAP", 0.02)
    feed, acknowledged = Feed(history, Retention()), []
    feed.on_stored = acknowledged.extend
    feed.start()
    history.open().execute("PRAGMA query_only = 1")
    feed.put([SIGHTING])
    wait_for(lambda: feed.latest)
    assert (feed.latest["door"].id, acknowledged) == (None, [])
    history.open().execute("PRAGMA query_only = 0")
    wait_for(lambda: acknowledged)
    feed.stop()
    assert (ids(history), feed.head()[0], feed.problem) == ([1], 1, None)


def test_a_reader_that_lags_misses_nothing_and_sees_nothing_twice(history, monkeypatch):
    monkeypatch.setattr(feed_module, "RECENT", 10)
    feed = Feed(history, Retention())
    feed.start()
    reader, seen, total = Reader(feed), [], 0
    for count in (3, 700, 2, 11, 10, 1):
        total += count
        feed.put([SIGHTING] * count)
        wait_for(lambda total=total: feed.head()[1] == total)
        seen += reader.take()
    wait_for(lambda: seen.extend(reader.take()) or len(seen) >= total)
    feed.stop()
    assert [record.id for record in seen + reader.take()] == list(range(1, total + 1))


def test_a_reader_of_a_shared_history_catches_up_on_its_own_stations_only(history):
    history.add([SIGHTING] * 300 + [replace(SIGHTING, station="roof"), SIGHTING])
    feed = Feed(history, Retention(), stations={"roof"})
    feed.start()
    feed.stop()
    assert [record.id for record in Reader(feed, after=0).take()] == [301]


def test_a_stalled_disk_sheds_the_oldest_and_counts_them(history, monkeypatch):
    monkeypatch.setattr(feed_module, "BACKLOG", 5)
    feed = Feed(history, Retention())
    feed.put([replace(SIGHTING, time=float(n)) for n in range(8)])
    feed.start()
    feed.stop()
    assert [row.time for row in history.page(Filter(), 10)] == [7, 6, 5, 4, 3]
    assert feed.dropped == 3
