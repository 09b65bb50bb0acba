import io

import pytest
from typer.testing import CliRunner

from ommatid_host.cli import app
from ommatid_host.demo.objects import prepare_objects
from ommatid_host.demo.simulation import Encodings, Simulation
from ommatid_host.emulator import Conditions
from ommatid_node.errors import OmmatidError
from tests.support import synthetic


@pytest.fixture(scope="module")
def encodings():
    return Encodings(prepare_objects(None))


def test_thirty_cameras_at_two_views_a_second_with_a_fifth_of_frames_lost(encodings):
    totals = Simulation(encodings, 30, 2, Conditions(loss=0.2), seed=1).run(15)
    assert totals["sightings"] == 300
    assert totals["correct"] >= 297


def test_the_seed_fixes_every_frame(encodings):
    def frames(seed):
        pcap = io.BytesIO()
        Simulation(encodings, 4, 2, Conditions(loss=0.2), seed, pcap=pcap).run(2)
        return pcap.getvalue()

    assert frames(1) == frames(1) != frames(2)


def test_objects_that_nobody_hears_of_still_count(encodings):
    totals = Simulation(encodings, 3, 1, Conditions(loss=1), seed=0).run(5)
    assert (totals["sightings"], totals["correct"], totals["unanswered"]) == (5, 0, 5)


def test_a_small_opening_sends_fewer_bytes(encodings):
    totals = Simulation(encodings, 3, 2, Conditions(), 0, opening="small").run(25)
    assert totals["bytes_per_view"] <= 40
    assert totals["correct"] >= 48


def test_photos_that_trained_the_model_are_never_shown(tmp_path, monkeypatch):
    photos = synthetic.write_photos(tmp_path, 2, views=6)
    monkeypatch.setattr("ommatid_host.demo.objects.train", lambda training: training)
    objects = prepare_objects(tmp_path)
    for name, paths in photos.items():
        shown = [picture.args[0] for picture in objects.known[name]]
        assert len(shown) == 2
        assert sorted(shown + objects.model[name]) == paths


@pytest.mark.parametrize(
    "option", ["--rate=0", "--rate=nan", "--seconds=-1", "--seconds=80000", "--loss=20"]
)
def test_impossible_settings_are_refused(option):
    with pytest.raises(OmmatidError, match=option[2:6]):
        CliRunner().invoke(app, ["simulate", option], catch_exceptions=False)
