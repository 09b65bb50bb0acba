"""A profile that opens must encode, since a camera stores what it is pushed."""

from pathlib import Path

import numpy as np
import pytest

from ommatid_node.encoder import Encoder
from ommatid_node.errors import DamagedError, NewerFormatError
from ommatid_node.profile import FORMAT, Profile, load_profile
from ommatid_node.storage import to_file_bytes
from ommatid_node.words.dense import DenseTree
from ommatid_node.words.keypoints import KeypointPooled, KeypointTree

RECIPES = "default", "keypoints", "tree", "keypoint-tree", "paper"
CUTOUT = np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8).repeat(9, 0).repeat(9, 1)


def parts_of(recipe):
    """Return fields, and arrays of the right forms that are filled with any bits."""
    size = {"keypoints": 72, "keypoint-tree": 72, "paper": 128}.get(recipe, 80)
    fields = {"recipe": recipe, "budget": 64, "seed": 5}
    if recipe in RECIPES[:2]:
        forms = {
            "axes": (np.int16, size + 1, 48),
            "borders": (np.int16, 49, 32),
            "centres": (np.int8, 32, 48),
            "matrix": (np.int8, 120, 4120),
            "offsets": (np.int32, 120),
        }
    else:
        branches, nodes = (10, 111) if recipe == "paper" else (16, 273)
        fields |= {"branches": branches, "depth": 3}
        forms = {"splits": (np.int8, nodes, size, 16), "biases": (np.int16, nodes, 1, 16)}
        forms |= {} if recipe == "paper" else {"weights": (np.uint16, 4096)}
    rng = np.random.default_rng(0)
    return fields, {
        name: rng.integers(np.iinfo(kind).min, np.iinfo(kind).max, shape, kind, endpoint=True)
        for name, (kind, *shape) in forms.items()
    }


def opened(fields, arrays, version=FORMAT):
    return Profile.from_bytes(to_file_bytes("profile", version, fields, arrays))


@pytest.mark.parametrize("recipe", RECIPES)
def test_any_values_of_the_right_form_encode(recipe):
    fields, arrays = parts_of(recipe)
    lowest = {
        name: np.full_like(array, np.iinfo(array.dtype).min) for name, array in arrays.items()
    }
    by_columns = {name: np.asfortranarray(array) for name, array in arrays.items()}
    views = [
        Encoder(opened(fields, each), 1).encode(CUTOUT) for each in (arrays, by_columns, lowest)
    ]
    assert len(views[0].words) and np.array_equal(views[0].words, views[1].words)
    assert all(len(view.payload) <= 64 for view in views)


@pytest.mark.parametrize("recipe", RECIPES)
def test_arrays_of_another_form_are_refused(recipe):
    fields, arrays = parts_of(recipe)
    for name, array in arrays.items():
        others = {key: value for key, value in arrays.items() if key != name}
        with pytest.raises(DamagedError, match=f"lacks '{name}'"):
            opened(fields, others)
        for wrong in array[1:], array[..., 1:], array[None], array.astype(float):
            with pytest.raises(DamagedError, match=name):
                opened(fields, {**others, name: wrong})


@pytest.mark.parametrize(
    ("recipe", "claimed"), [("tree", "keypoint-tree"), ("tree", "paper"), RECIPES[:2]]
)
def test_a_vocabulary_for_another_extractor_is_refused(recipe, claimed):
    fields, arrays = parts_of(recipe)
    with pytest.raises(DamagedError, match="should"):
        opened({**fields, "recipe": claimed}, arrays)


@pytest.mark.parametrize(
    "change",
    [{"budget": budget} for budget in (15, 1025, 64.0, "64", None)]
    + [{"seed": seed} for seed in (-1, 1 << 32, "\ud800", [], True)]
    + [{"depth": 2}, {"branches": 17}, {"recipe": []}],
    ids=ascii,
)
def test_impossible_fields_are_refused(change):
    fields, arrays = parts_of("tree")
    with pytest.raises(DamagedError, match="not a valid profile"):
        opened(fields | change, arrays)


def test_an_unknown_recipe_asks_for_an_upgrade():
    fields, arrays = parts_of("tree")
    with pytest.raises(NewerFormatError, match="upgrade"):
        opened(fields | {"recipe": "sonar"}, arrays)


def test_format_1_opens_as_trees_and_keeps_its_bytes():
    path = Path(__file__).parents[1] / "fixtures/format-1/model/profile.omp"
    profile = load_profile(path)
    assert (profile.recipe, type(profile.vocabulary)) == ("tree", DenseTree)
    assert profile.to_bytes() == path.read_bytes()
    fields, arrays = parts_of("keypoint-tree")
    old = opened(fields | {"recipe": "keypoints"}, arrays, version=1)
    rebudgeted = Profile.from_bytes(Profile(old.recipe, 32, 5, old.vocabulary).to_bytes())
    assert type(old.vocabulary) is type(rebudgeted.vocabulary) is KeypointTree
    assert type(opened(*parts_of("keypoints")).vocabulary) is KeypointPooled
