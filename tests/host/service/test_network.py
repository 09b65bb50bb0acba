"""The service and real `ommatid-node run` processes, joined by serial cables."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import cv2
import numpy as np
import pytest

from ommatid_host.service.network import Network
from ommatid_host.service.site import Site
from ommatid_host.training.learning import train
from ommatid_node.errors import OmmatidError
from ommatid_node.links import open_link
from ommatid_node.profile import load_profile
from tests.support import synthetic
from tests.support.radios import cable, wait_for

NAMES = synthetic.object_names(4)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(synthetic.write_photos(tmp_path_factory.mktemp("photos"), len(NAMES), views=8))


class Bench:
    def __init__(self, folder, model, stack):
        self.folder, self._stack = folder, stack
        model.save(folder / "model")
        self.site = Site.create(folder / "site")
        self.site.save_settings(replace(self.site.settings, deadline=30.0))  # machines stall
        self.sightings, self.links = [], []

    def add(self, name, station="gate", provisioned=True, **options):
        ours, theirs = self.folder / f"{name}.host", self.folder / f"{name}.node"
        self._stack.enter_context(cable(ours, theirs))
        self.links.append(self._stack.enter_context(open_link(str(ours), self.site.radio)))
        if provisioned:
            options["profile"] = str(self.folder / "model")
        options = {key: str(v) if isinstance(v, os.PathLike) else v for key, v in options.items()}
        self.site.add_camera(name, station, link=str(theirs), **options)

    def photos(self, name, objects, angle=10):
        (self.folder / name).mkdir()
        for number, index in enumerate(objects):
            cv2.imwrite(str(self.folder / name / f"{number}.png"), synthetic.photo(index, angle))
        return self.folder / name

    def serve(self, **options):
        self.network = Network(
            self.site, self.folder / "model", self.links, self.sightings.extend, **options
        )
        return self._stack.enter_context(self.network)

    def start(self, name, **environment):
        command = [sys.executable, "-m", "ommatid_node", "run", self.site.config_path(name)]
        node = subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.PIPE)
        self._stack.enter_context(node)
        self._stack.callback(node.kill)
        return node

    def wait_until_ready(self, count=1):
        wait_for(lambda: sum(s.up and s.profile_current for s in self.network.statuses()) == count)

    @property
    def labels(self):
        return [sighting.label for sighting in self.sightings]


@pytest.fixture
def bench(tmp_path, model):
    with ExitStack() as stack:
        yield Bench(tmp_path, model, stack)


def test_a_folder_is_delivered_whole(bench):
    objects = [number % 4 for number in range(50)]  # more than a camera can hold at once
    bench.add("a", source=bench.photos("a", objects))
    node = bench.start("a")
    bench.serve()
    assert node.wait(60) == 0
    wait_for(lambda: len(bench.labels) == len(objects))
    assert bench.labels == [NAMES[index] for index in objects]


def test_triggers_fuse_folders_in_step_and_the_nodes_then_end(bench):
    for name, angle in (("a", 10), ("b", 130)):
        bench.add(name, source=bench.photos(name, [2, 0, 3], angle), capture="trigger")
    nodes = [bench.start("a"), bench.start("b")]
    bench.serve()
    bench.wait_until_ready(2)
    numbers = [bench.network.trigger("gate") for _ in range(3)]
    assert [node.wait(60) for node in nodes] == [0, 0]
    wait_for(lambda: len(bench.sightings) == 3)
    assert [(s.trigger, s.label, len(s.views)) for s in bench.sightings] == [
        (number, NAMES[index], 2) for number, index in zip(numbers, [2, 0, 3], strict=True)
    ]


def test_an_object_that_arrives_in_a_video_is_reported_once(bench):
    path, empty = bench.folder / "scene.avi", synthetic.empty_scene(0)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 10, (640, 480))
    for frame in [empty] * 3 + [synthetic.place(empty, synthetic.render(1, 20, 220))] * 9:
        writer.write(frame)
    writer.release()
    bench.add("a", source=path)
    bench.serve()
    assert bench.start("a").wait(60) == 0
    assert [sighting.best for sighting in wait_for(lambda: bench.sightings)] == [NAMES[1]]


def test_a_profile_is_pushed_kept_and_replaced_while_all_runs(bench, model):
    state = bench.folder / "state"
    state.mkdir()
    (state / "profile.omp").write_bytes(b"cut short")
    source = bench.photos("a", [3])
    bench.add("a", provisioned=False, source=source, capture="trigger", loop=True)
    bench.start("a", STATE_DIRECTORY=str(state))
    bench.serve()
    bench.wait_until_ready()
    assert load_profile(state).digest == model.profile.digest

    other = train(synthetic.write_photos(bench.folder / "more", 4, views=4), budget=100)
    other.save(bench.folder / "model")
    wait_for(lambda: bench.network.model.profile.digest == other.profile.digest)
    bench.wait_until_ready()
    assert load_profile(state).digest == other.profile.digest
    bench.network.trigger("gate")
    (sighting,) = wait_for(lambda: bench.sightings)
    assert (sighting.best, sighting.profile) == (NAMES[3], other.profile.digest[:8].hex())


def test_a_node_tells_systemd_sends_a_snapshot_and_says_goodbye(bench):
    bench.add("a", source=bench.photos("a", [0]), capture="trigger", snapshots=True)
    bench.serve()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0ommatid-test-{os.getpid()}")
        systemd.settimeout(60)
        node = bench.start("a", NOTIFY_SOCKET=f"@ommatid-test-{os.getpid()}")
        assert [systemd.recv(99) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
    bench.wait_until_ready()
    jpeg = bench.network.snapshot("a").result(60)
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    assert np.abs(picture.astype(int) - synthetic.photo(0, 10))[8:-8, 8:-8].mean() < 10
    node.send_signal(signal.SIGTERM)
    assert node.wait(60) == 0
    assert b"Traceback" not in node.stderr.read()
    wait_for(lambda: not bench.network.statuses()[0].up)


def test_the_service_follows_the_site_and_outlives_a_bad_edit(bench):
    bench.site.add_camera("a", "gate")
    bench.site.add_camera("b", "yard")
    service = bench.serve(stations={"gate"})
    with pytest.raises(OmmatidError, match="no station named 'yard'"):
        service.trigger("yard")
    settings = bench.site.folder / "site.toml"
    settings.write_text((good := settings.read_text()).replace("window", "windw"))
    assert "did you mean window" in wait_for(lambda: service.problem)
    bench.site.remove_camera("a")
    wait_for(lambda: not service.statuses())
    settings.write_text(good)
    bench.site.add_camera("c", "gate")
    wait_for(lambda: [s.name for s in service.statuses()] == ["c"] and not service.problem)


def test_a_missing_source_ends_the_node_with_one_line(bench):
    bench.site.add_camera("a", "gate", link="loop://", source="nowhere")
    node = bench.start("a")
    assert node.wait(60) == 1
    assert node.stderr.read().startswith(b"ommatid-node: source 'nowhere' is not a folder")


def test_a_node_whose_views_are_never_stored_says_so_and_fails(bench):
    bench.add("a", source=bench.photos("a", [0, 1]))
    bench.serve(waits=True)
    program = "from ommatid_node import __main__, protocol\nimport ommatid_node.protocol.messages\n"
    program += "protocol.messages.VIEW_LIFETIME = 1\n__main__.main()"
    command = [sys.executable, "-c", program, "run", bench.site.config_path("a")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 1
    assert done.stderr.endswith("made 2 views, of which the host never confirmed 2\n")
