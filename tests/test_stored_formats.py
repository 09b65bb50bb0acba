"""Files of every format version keep opening. Never remake a fixture: add a folder beside it.

Each folder holds a model of the demo's first three objects, a site with two cameras, a picture of
the second object, and what `ommatid-node encode --camera 2 --words` made of that picture.
"""

import json
import shutil
from pathlib import Path

import pytest

from ommatid_host.recognition.model import Model
from ommatid_host.service.site import Site
from ommatid_node.camera.config import load_config
from tests.support.models import output

OBJECTS = ("cherry soda", "cola can", "soup tin")


@pytest.fixture(
    params=sorted(Path(__file__).parent.glob("fixtures/format-*")), ids=lambda p: p.name
)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_the_profile_still_gives_the_same_payload(stored):
    arguments = "encode", stored / "model/profile.omp", "--camera=2", stored / "view.png"
    (line,) = output(*arguments, module="ommatid_node")
    assert json.loads(line)["payload"] == json.loads((stored / "view.json").read_text())["payload"]


def test_the_model_opens_whole_and_names_an_old_payload(stored):
    model = Model.load(stored / "model")
    assert model.objects == OBJECTS and all(map(model.portrait, OBJECTS))
    sent = (stored / "view.json").read_text()
    answer = json.loads(output("decode", stored / "model", "--words", stdin=sent)[0])
    assert (answer["label"], answer["words"]) == ("cherry soda", [json.loads(sent)["words"]])
    assert model.without("cola can").objects == ("cherry soda", "soup tin")


def test_a_model_of_format_2_keeps_its_kinds_of_example_and_its_edits():
    model = Model.load(Path(__file__).parent / "fixtures/format-2/model", pictures=True)
    assert {each.kind for each in model.examples()} == {"trained", "enrolled", "taught"}
    assert model.undone().objects == (*OBJECTS, "removed")


def test_the_site_opens_with_its_cameras_and_keys(stored):
    site = Site.open(stored / "site")
    cameras = site.cameras()
    assert [(c.name, c.station, c.slot) for c in cameras.values()] == [
        ("left", "gate", 1),
        ("right", "gate", 2),
    ]
    for name, camera in cameras.items():
        config = load_config(site.config_path(name))
        assert (config.key, config.pan) == (camera.key, site.settings.pan)


def test_a_taught_model_of_format_1_gives_the_answers_that_it_gave(tmp_path):
    """Those were written by the release of format 1, under the profile of the other fixture."""
    fixtures = Path(__file__).parent / "fixtures"
    model = shutil.copytree(fixtures / "taught-in-format-1", tmp_path / "model")
    shutil.copy(fixtures / "format-1/model/profile.omp", model)
    lines = (model / "answers.jsonl").read_text()

    def answers(lines):
        return [
            [json.loads(line)[key] for key in ("label", "best", "confidence")] for line in lines
        ]

    assert answers(output("decode", model, stdin=lines)) == answers(lines.splitlines())
    for old, new in ("taught", "other"), ("other", "taught"):  # which writes today's format
        Model.edit(model, lambda held, old=old, new=new: held.renamed(old, new))
    assert answers(output("decode", model, stdin=lines)) == answers(lines.splitlines())
