"""Real processes on emulated radios. `make soak` is the long version."""

import random
import subprocess
import sys

import pytest

from tests.support.deployment import OBJECTS, Deployment, disturb


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("station"), cameras=2, loss=0.1) as started:
        for name in reversed(started.commands):  # cameras first, and their ports last
            started.start(name)
        yield started


def test_from_factory_fresh_radios_to_a_named_object(deployment):
    assert deployment.wait_until_named()["label"] == OBJECTS[0]
    for name in ("host", *deployment.cameras):
        assert "transparent mode at 9600 baud" in (deployment.folder / f"{name}.log").read_text()


def test_doctor_sees_a_running_node_and_then_reaches_the_host(deployment):
    deployment.wait_until_named()
    config = deployment.site.config_path("camera-1")
    command = [sys.executable, "-m", "ommatid_node", "doctor", config]
    busy = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (busy.returncode, busy.stderr) == (1, "ommatid-node: found 1 fault\n")
    assert "another program has the port" in busy.stdout
    deployment.kill("camera-1")
    free = subprocess.run(command, capture_output=True, text=True, check=False)
    deployment.start("camera-1")
    assert (free.returncode, free.stderr) == (0, "")
    assert "the host's radio answers" in free.stdout


@pytest.mark.parametrize("victims", [["host"], ["camera-2", "channel", "camera-2"]], ids="+".join)
def test_it_heals_unaided_after_kills(deployment, victims):
    deployment.wait_until_named()
    disturb(deployment, victims, random.Random(1))
    assert deployment.wrong == []
