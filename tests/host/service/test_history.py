import csv
import io
import shutil
import sqlite3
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
from ommatid_host.service.records import Sighting
from ommatid_node.errors import OmmatidError
from tests.support.radios import wait_for

VIEW = View(1, (b"\x01\x02\x03", b"\x04"), np.array([3, 16383]), True, "left", -48)
SIGHTING = Sighting(
    "door", 1.7e9, 0.25, 7, "c0ffee00", "mug", "mug", 0.9, [("mug", 0.9)], (VIEW,), ("right",)
)
FIXTURE = Path(__file__).parents[2] / "fixtures/format-1/site/history.sqlite"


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
    assert history.add(sightings) == range(1, 151)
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
    assert history.add([SIGHTING]) == range(11, 12)


def test_csv_keeps_names_as_text(history):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "a;=1", 'say "hi", ok', "Käse", "a-b"]
    history.add([replace(SIGHTING, station=name, label=name, best=name) for name in names])
    text = "".join(as_csv(history, Filter())).encode().decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    safe = ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", "a;'=1", *names[6:]]
    for column in ("station", "label", "best"):
        assert [row[column] for row in rows] == safe
    assert rows[0]["time"] == "2023-11-14T22:13:20.000Z"
    assert list(rows[0].values())[5:] == ["0.9000", "1", "1", "4"]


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
        (lambda path: execute(path, "PRAGMA user_version = 2"), "upgrade Ommatid"),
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


def test_format_1_opens(tmp_path):
    with closing(History(Path(shutil.copy(FIXTURE, tmp_path)))) as history:
        assert history.get(1).as_dict(evidence=True) == replace(SIGHTING, id=1).as_dict(
            evidence=True
        )
        assert history.add([SIGHTING]) == range(2, 3)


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
