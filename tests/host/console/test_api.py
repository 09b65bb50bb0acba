import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from ommatid_host.console.client import call
from ommatid_host.recognition import folder
from ommatid_host.recognition.model import Model
from ommatid_node.camera.config import load_config
from ommatid_node.errors import OmmatidError
from ommatid_node.profile import load_profile
from tests.support import synthetic
from tests.support.radios import wait_for

MANUAL = Path(__file__).parents[3] / "docs" / "api.md"
FORMAT_1 = Path(__file__).parents[2] / "fixtures/format-1/model"
NAMES = synthetic.object_names(12)
AWKWARD = '../<b>"a"</b> & 100% #ü'


def events(response):
    return (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def upload(index, angle):
    return "photos", (
        "../../x.png",
        cv2.imencode(".png", synthetic.photo(index, angle))[1].tobytes(),
    )


def test_a_sighting_reaches_the_stream_the_history_and_the_metrics(running, shot):
    with running([AWKWARD]) as run, run.api.stream("GET", "api/events") as stream:
        run.fleet.scene[AWKWARD] = shot(2)
        number = run.api.post("api/trigger", json={"station": AWKWARD}).json()["trigger"]
        event = next(events(stream))
        assert (event["trigger"], event["station"], event["label"]) == (number, AWKWARD, NAMES[2])

        stored = run.api.get(f"api/sightings/{event['id']}").json()
        sent = [payload.hex() for payload, _ in shot(2)]
        assert [view["payloads"][0] for view in stored["views"]] == sent
        page = run.api.get("api/sightings", params={"station": AWKWARD}).json()
        assert [(row["id"], row["time"]) for row in page["sightings"]] == [(1, event["time"])]

        families = text_string_to_metric_families(run.api.get("metrics").text)
        samples = [sample for family in families for sample in family.samples]
        values = {sample.name: sample.value for sample in samples}
        assert values["ommatid_views_total"] == 3
        assert values["ommatid_latency_seconds_count"] == 1
        assert {s.labels["station"] for s in samples if s.name == "ommatid_camera_up"} == {AWKWARD}


def test_paging_time_filters_and_resuming_the_stream(running):
    with running() as run:
        times = [run.see(index).as_dict()["time"] for index in range(3)]
        first = run.api.get("api/sightings?limit=2").json()
        second = run.api.get(f"api/sightings?limit=2&before={first['next']}").json()
        assert [row["id"] for row in first["sightings"] + second["sightings"]] == [3, 2, 1]
        assert second["next"] is None
        for name, count in ("since", 3), ("until", 0):
            day = run.api.get("api/sightings", params={name: times[0][:10]}).json()
            assert len(day["sightings"]) == count
        with run.api.stream("GET", "api/events", headers={"last-event-id": "1"}) as stream:
            run.see(3)
            assert [event["label"] for event in islice(events(stream), 3)] == NAMES[1:4]


def test_enrol_rename_and_remove_take_effect_at_once(running, model):
    with running() as run:
        files = [upload(10, angle) for angle in range(0, 360, 60)]
        assert run.api.post("api/objects", data={"name": "new"}, files=files).status_code == 201
        assert run.see(10).label == "new"
        run.api.post("api/objects/rename", json={"name": "new", "to": AWKWARD}).raise_for_status()
        assert run.see(10).label == AWKWARD
        assert run.api.get("api/objects/photo", params={"name": AWKWARD}).content[:2] == b"\xff\xd8"
        assert AWKWARD in Model.load(model).objects
        run.api.delete("api/objects", params={"name": AWKWARD}).raise_for_status()
        assert run.see(10).best != AWKWARD
        assert [each["name"] for each in run.api.get("api/objects").json()] == NAMES[:8]


def test_examples_are_listed_moved_and_removed_and_edits_undone(running):
    with running() as run:
        api, before = run.api, run.api.get("api/examples").json()
        lesson = {"sighting": run.see(10).id}
        for name, views in (NAMES[3], 3), ("mug", 3), ("Mug", 0):
            reply = api.post("api/objects/teach", json=lesson | {"name": name}).json()
            assert reply["views"] == views
        assert (reply["name"], run.see(10).label) == ("mug", "mug")
        (example,) = api.get("api/examples?name=mug").json()
        assert (example["id"], example["sighting"]) == (reply["example"], lesson["sighting"])
        ids = [before[0]["id"]]
        assert api.get("api/examples/picture", params={"id": ids}).content[:2] == b"\xff\xd8"
        api.post("api/examples/move", json={"ids": ids, "to": "odd"}).raise_for_status()
        api.post("api/objects/merge", json={"name": "odd", "into": "mug"}).raise_for_status()
        api.delete("api/examples", params={"id": ids}).raise_for_status()
        assert [each["id"] for each in api.get("api/examples?removed=true").json()] == ids
        api.post("api/examples/restore", json={"ids": ids}).raise_for_status()
        api.delete("api/objects?name=mug").raise_for_status()
        api.post("api/objects/restore", json={"name": "mug"}).raise_for_status()
        assert len(api.get("api/examples?name=mug").json()) == 2
        undone = [api.post("api/undo").json()["undone"] for _ in range(8)]
        assert undone[-1] == f"teach sighting {lesson['sighting']} as {NAMES[3]!r}"
        assert api.get("api/examples").json() == before


def test_cameras_are_added_asked_for_a_snapshot_and_removed(running, tmp_path):
    picture = bytes(range(256)) * 3
    with running(snapshot=picture) as run:
        added = run.api.post("api/cameras", json={"name": AWKWARD, "station": "door"})
        (tmp_path / "camera.toml").write_text(added.json()["config"])
        config = load_config(tmp_path / "camera.toml")
        assert (config.key, config.snapshots) == (run.site.camera(AWKWARD).key, False)
        listed = run.api.get("api/cameras")
        assert [camera["up"] for camera in listed.json()] == [True, True, True, False]
        assert config.key.hex() not in listed.text

        assert call(run.site.folder, "door", "/api/cameras/snapshot", {"name": "door-1"}) == picture
        assert run.api.post("api/cameras/push", json={"name": "door-1"}).status_code == 202
        with pytest.raises(OmmatidError, match="is down"):
            call(run.site.folder, AWKWARD, "/api/cameras/push", {"name": AWKWARD})
        run.api.delete("api/cameras", params={"name": AWKWARD}).raise_for_status()
        assert AWKWARD not in run.site.cameras()
    with pytest.raises(OmmatidError, match="no `ommatid serve` is running"):
        call(run.site.folder, "door", "/api/trigger", {"station": "door"})


def test_bad_requests_name_their_cause_and_change_nothing(running, model):
    def enrol(name, *files):
        return "POST api/objects", {"data": {"name": name}, "files": files}

    def teach(**body):
        return "POST api/objects/teach", {"json": body}

    raw = {"headers": {"content-type": "application/json"}}
    cases = [
        (*enrol("a", upload(0, 0), ("photos", ("notes.txt", b"hello"))), 400, "notes.txt"),
        (*enrol("a\x1b[2J", upload(0, 0)), 400, "control character"),
        (*enrol("a", *[("photos", ("a.png", b""))] * 101), 400, "Too many files"),
        (*teach(name="a", sighting=99), 404, "no sighting 99"),
        (*teach(name=" ", sighting=1), 400, "name takes"),
        (*teach(name="a", sighting=2**64), 422, "sighting"),
        (*teach(name="a" * 70_000, sighting=1), 413, "Too Large"),
        ("POST api/objects/rename", {"json": {"name": NAMES[0], "to": NAMES[1]}}, 400, "already"),
        ("POST api/trigger", {"json": {"station": "roof"}}, 400, "roof"),
        ("POST api/trigger", {"content": b'{"station": "\\ud800"}', **raw}, 422, "station"),
        ("POST api/trigger", {"content": b"[" * 50_000, **raw}, 400, "body"),
        ("POST api/cameras/snapshot", {"json": {"name": "door-1"}}, 400, "snapshots"),
        ("POST api/cameras", {"json": {"name": "door-1", "station": "a"}}, 400, "already"),
        ("DELETE api/objects?name=ghost", {}, 400, "ghost"),
        ("GET api/sightings?limit=1001", {}, 422, "limit"),
        ("GET api/sightings?since=yesterday", {}, 422, "since"),
        ("GET api/sightings?lable=mug", {}, 422, "lable"),
        ("GET static/%2e%2e/app.py", {}, 404, "Not Found"),
    ]
    with running() as run:
        run.see(0)
        stamp = folder.stamp(model)
        for route, options, status, cause in cases:
            response = run.api.request(*route.split(), **options)
            assert (response.status_code, cause in response.text) == (status, True), response.text
        assert folder.stamp(model) == stamp


def test_a_sighting_from_another_vocabulary_cannot_be_taught(running, model):
    with running() as run:
        run.see(0)
        old = Model.load(model).profile
        Model.of(replace(old, budget=32)).save(model)  # the words mean the same
        wait_for(lambda: not run.host.network.model.objects)
        assert run.api.post("api/objects/teach", json={"name": "a", "sighting": 1}).is_success
        Model.of(load_profile(FORMAT_1)).save(model)
        wait_for(lambda: not run.host.network.model.objects)
        response = run.api.post("api/objects/teach", json={"name": "a", "sighting": 1})
        assert "another profile" in response.json()["error"]


def test_the_manual_lists_every_route(running):
    with running() as run:
        paths = run.api.get("api/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    manual = MANUAL.read_text()
    assert set(re.findall(r"^\| `([A-Z]+ /[^`?]*)", manual, re.MULTILINE)) == routes


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_manuals_requests_work(running):
    script = re.search(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    with running() as run:
        run.see(0)
        script = script.replace("127.0.0.1:8080/", run.url)
        environment = os.environ | {"no_proxy": "*"}
        output = subprocess.check_output(["sh", "-ec", script], text=True, env=environment)
    assert re.fullmatch(r'\{"trigger":\d+\}\{"sightings":\[\{"id":.*', output)


def test_the_history_follows_a_sightings_given_name_through_every_edit(running):
    with running() as run:
        id = run.see(12).id

        def given_after(route, **body):
            run.api.post(f"api/{route}", json=body).raise_for_status()
            (row,) = run.api.get("api/sightings").json()["sightings"]
            assert row["given"] == run.api.get(f"api/sightings/{id}").json()["given"]
            return row["given"]

        assert given_after("objects/teach", name="ball", sighting=id) == "ball"
        assert given_after("undo") is None
        assert given_after("objects/teach", name="cup", sighting=id) == "cup"
        assert given_after("objects/teach", name="mug", sighting=id) == "mug"
        assert given_after("objects/rename", name="mug", to="beaker") == "beaker"
        found = run.api.get("api/sightings?label=beaker&station=DOOR").json()["sightings"]
        assert [row["id"] for row in found] == [id]
