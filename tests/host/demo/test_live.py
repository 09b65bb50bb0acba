import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
from typer.testing import CliRunner

from ommatid_host.cli import app
from tests.support import synthetic
from tests.support.radios import wait_for

DEMO = [sys.executable, "-m", "ommatid_host", "demo", "--port=0", "--json"]


def about(process, topic):
    try:
        return Path(f"/proc/{process}/{topic}").read_bytes()
    except OSError:
        return b""


def is_running(process):
    return bool(about(process, "cmdline"))  # a zombie's is empty


def camera(site, *arguments):
    arguments = ["camera", *arguments, f"--site={site}"]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_the_demo_names_38_of_40():
    done = subprocess.run([*DEMO, "--sightings=40"], capture_output=True, text=True, check=True)
    *sightings, score = map(json.loads, done.stdout.splitlines())
    assert len(sightings) == score["sightings"] == 40
    assert score["correct"] >= 38
    assert "synthetic" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_endless_demo_takes_commands_and_no_node_outlives_it(tmp_path, number):
    synthetic.write_photos(tmp_path / "photos", 2, views=3)
    command, environment = [*DEMO, f"--images={tmp_path}/photos"], {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment) as demo:
        try:
            assert json.loads(demo.stdout.readline())["station"] == "turntable"
            everyone = [path.name for path in Path("/proc").glob("[0-9]*")]
            nodes = [
                each for each in everyone if b"PPid:\t%d\n" % demo.pid in about(each, "status")
            ]
            assert len(nodes) == 3
            (site,) = tmp_path.glob("ommatid-demo-*/site")
            assert "trigger" in camera(site, "trigger", "turntable")
            camera(site, "push", "left")
            camera(site, "snapshot", "left", f"--out={tmp_path}/aim.jpg")
            assert cv2.imread(f"{tmp_path}/aim.jpg").shape == (160, 160, 3)
            demo.send_signal(number)
            demo.communicate(timeout=60)
        finally:
            demo.kill()
    if number == signal.SIGTERM:
        assert demo.returncode == 0
        assert not any(map(is_running, nodes))
        assert not list(tmp_path.glob("ommatid-*"))
    wait_for(lambda: not any(map(is_running, nodes)))
