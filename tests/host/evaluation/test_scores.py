import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from ommatid_host.cli import app
from ommatid_host.evaluation.scores import hold_out, triples
from ommatid_host.training.learning import train
from ommatid_host.training.photos import find_photos
from ommatid_node.errors import OmmatidError
from ommatid_node.sources.images import load_image
from tests.support import synthetic

ODD_NAME = "$5^ [bold] 缶"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    synthetic.write_photos(folder, count=5, views=8)
    (folder / "cola can").rename(folder / ODD_NAME)
    return folder


def run(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)


def test_held_out_photos_are_never_trained_on():
    photos = {
        name: [Path(f"{name}{n}") for n in range(size)] for name, size in [("a", 7), ("b", 1)]
    }
    seen, held = hold_out(photos)
    assert (len(seen["a"]), len(held["a"]), len(seen["b"])) == (4, 3, 1)
    assert sorted([*seen["a"], *held["a"]]) == photos["a"]
    assert "b" not in held
    with pytest.raises(OmmatidError, match="second photo"):
        hold_out({"b": photos["b"]})


def test_triples_are_different_views_of_one_object():
    labels = np.array(list("abacabcaab"))
    rows = triples(labels, np.random.default_rng(0))
    assert rows[:, 0].tolist() == np.flatnonzero(labels != "c").tolist()
    assert all(len(set(row)) == 3 and len(set(labels[row])) == 1 for row in rows)


def test_evaluate_scores_each_budget_and_draws_three_plots(photos, tmp_path):
    result = json.loads(run(photos, "--out", tmp_path, "--json").stdout)
    assert result["tested"] == dict.fromkeys(find_photos(photos), 4)
    assert [score["budget"] for score in result["scores"]] == [16, 24, 32, 48, 64]
    assert all(score["mean_bytes"] <= score["budget"] for score in result["scores"])
    assert result["scores"][-1]["one_view"] >= 0.9
    assert result["scores"][-1]["refused"] is None
    assert [load_image(path).std() > 5 for path in tmp_path.glob("*.png")] == [True] * 3


def test_a_misfiled_photo_is_reported_as_a_confusion_and_strangers_apart(photos, tmp_path):
    known = find_photos(photos)
    stranger = known.pop("cereal box")
    train(known).save(tmp_path / "model")
    for name, paths in {
        ODD_NAME: [known[ODD_NAME][0], known["tea box"][1]],
        "new": stranger,
    }.items():
        (tmp_path / "test" / name).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, tmp_path / "test" / name)
    arguments = tmp_path / "test", "--model", tmp_path / "model", "--out", tmp_path / "plots"

    result = json.loads(run(*arguments, "--json").stdout)
    misfiled = str(tmp_path / "test" / ODD_NAME / "1.png")
    assert result["confusions"] == [
        {"shown": ODD_NAME, "taken_for": "tea box", "photos": [misfiled]}
    ]
    assert result["scores"][-1]["one_view"] == 0.5
    assert result["scores"][-1]["three_views"] is None
    assert result["scores"][-1]["refused"] is not None
    assert ODD_NAME in run(*arguments).stdout


def test_options_that_cannot_work_are_refused(photos):
    with pytest.raises(OmmatidError, match="trained already"):
        run(photos, "--model", "model", "--bytes", 32)
    with pytest.raises(OmmatidError, match="taken for photos"):
        run(photos, "--out", photos / "plots")


def test_the_keypoint_recipe_names_objects_that_lie_on_their_side(photos, tmp_path):
    for index, name in enumerate([ODD_NAME, *synthetic.object_names(5)[1:]]):
        (tmp_path / "test" / name).mkdir(parents=True)
        for turn in (70, 160, 250):
            photo = Image.fromarray(synthetic.photo(index, turn)[..., ::-1])
            photo.rotate(turn, Image.Resampling.BILINEAR).save(
                tmp_path / "test" / name / f"{turn}.png"
            )
    options = "--recipe", "keypoints", "--out", tmp_path / "plots", "--json"
    result = json.loads(run(photos, "--test", tmp_path / "test", *options).stdout)
    assert result["scores"][-1]["three_views"] == 1
