import json
import socket
import threading
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ommatid_host.cli import app
from ommatid_host.console import terminal
from ommatid_host.recognition.model import Model
from ommatid_host.training.learning import train
from ommatid_node import signals
from ommatid_node.errors import OmmatidError
from tests.support import synthetic

NAMES = synthetic.object_names(8)


@pytest.fixture
def ommatid(monkeypatch, tmp_path):
    monkeypatch.setattr(signals, "Stop", threading.Event)
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_replay_judges_old_sightings_with_a_new_model(running, model, ommatid):
    with running() as run:
        for index in range(3):
            run.see(index)
    old = Model.load(model)
    old.renamed(NAMES[1], "renamed").save(model)
    result = ommatid("replay", model)
    labels = [json.loads(line)["label"] for line in result.stdout.splitlines()]
    assert labels == [NAMES[0], "renamed", NAMES[2]]
    assert "3 sightings, 2 the same, 1 changed" in result.stderr
    changed = json.loads(ommatid("replay", model, "--changed").stdout)
    assert (changed["id"], changed["was"]) == (2, NAMES[1])
    assert not ommatid("replay", model, "--until", "2001-01-01").stdout

    train(None, "tree", model=Model.load(model)).save(model)
    lines = ommatid("replay", model).stdout.splitlines()
    assert [json.loads(line)["label"] for line in lines] == labels

    Model.of(replace(old.profile, seed=old.profile.seed ^ 1)).save(other := model.parent / "other")
    with pytest.raises(OmmatidError, match="never had"):
        ommatid("replay", other)


def test_mistakes_are_named(running, model, ommatid, tmp_path):
    (tmp_path / "bad.pem").write_text("hello")
    with running(), socket.create_server(("127.0.0.1", 0)) as taken:
        elsewhere = ["serve", model, "--site", "other"]
        for words, message in [
            (["serve", model, "--port", 0], "another `ommatid serve`"),
            (["serve", model, "--station", "dor"], "no station named 'dor'"),
            (["serve", "nowhere", "--site", "never"], "nowhere"),
            ([*elsewhere, "--port", taken.getsockname()[1]], "cannot listen on port"),
            ([*elsewhere, "--port", 0, "--certificate", "bad.pem"], "PEM"),
            ([*elsewhere, "--link", "loop://#x"], "channel's number"),
            ([*elsewhere, "--home-assistant"], "needs a broker"),
            (["replay", model, "--site", "never"], "holds no history"),
        ]:
            with pytest.raises((OmmatidError, FileNotFoundError), match=message):
                ommatid(*words)
    assert not (tmp_path / "never").exists()


@pytest.mark.parametrize("on_terminal", [True, False])
def test_the_terminal_shows_answers_bytes_and_recovery(running, capsys, monkeypatch, on_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(on_terminal)))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    stop = threading.Event()
    stop.set()
    with running(["[red]door"]) as run:
        run.api.post("api/objects/rename", json={"name": NAMES[0], "to": "[/b]:cat:\u202e"})
        sighting = run.see(0)
        terminal.show(run.host, run.url, stop)
    shown = capsys.readouterr().out
    sizes = "+".join(str(view.size) for view in sighting.views)
    for text in ("[red]door", "[/b]:cat:\ufffd", sizes, "3/3 exact"):
        assert text in shown
    assert ("3 of 3 cameras up" in shown) == on_terminal


def test_output_to_a_full_disk_is_reported_and_survived(running, caplog):
    stop = threading.Event()
    stop.set()
    with running() as run, suppress(OSError), Path("/dev/full").open("w") as full:
        run.see(0)
        with redirect_stdout(full):
            terminal.show(run.host, run.url, stop, as_json=True)
    assert "standard output cannot be written" in caplog.text
