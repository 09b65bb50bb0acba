import csv
from queue import Queue

import numpy as np
import pytest

from ommatid_host.recognition.enrolled import count_words
from ommatid_host.recovery import Recovery, View
from ommatid_host.reproduce import experiments
from ommatid_host.service.network import Network
from ommatid_host.training.learning import train
from ommatid_native.tree import Tree
from ommatid_node.errors import OmmatidError
from ommatid_node.links import open_link
from ommatid_node.words.paper import PaperTree
from tests.support import synthetic
from tests.support.console import make_site
from tests.support.fleet import Fleet, synthetic_shot
from tests.support.radios import wait_for
from tests.support.words import Settings

PROFILE = Settings(1000, 512, "paper")


def recover(*views):
    recovery = Recovery(PROFILE, count_words([], 1000), np.empty(0, int))
    return recovery.recover([View(slot + 1, payloads) for slot, payloads in enumerate(views)])


def pack(words, slot=1, budget=None, round=0):
    return PROFILE.projection(slot).pack(np.asarray(words, np.int32), budget, round)[1]


@pytest.mark.parametrize(
    "words",
    [[], [7] * 225, range(0, 900, 4), [3] * 125 + list(range(100, 200))],
    ids=["none", "all alike", "all different", "one of many"],
)
def test_the_default_budget_carries_any_histogram(words):
    (result,) = recover((pack(words),))
    assert result.exact and result.words.tolist() == list(words)


def test_views_that_fail_alone_are_recovered_by_their_common_part():
    rng = np.random.default_rng(0)
    common = rng.integers(1000, size=70)
    views = [np.sort([*common, *rng.integers(1000, size=8)]) for _ in range(3)]
    payloads = [(pack(words, slot + 1, 170),) for slot, words in enumerate(views)]
    assert not recover(payloads[0])[0].exact
    for result, words in zip(recover(*payloads), views, strict=True):
        assert result.exact and np.array_equal(result.words, words)


def test_a_small_opening_is_a_guess_until_it_is_refined():
    words = np.sort(np.random.default_rng(0).integers(300, size=150))
    opening = pack(words, budget=30)
    (guess,) = recover((opening,))
    assert not guess.exact and len(guess.words) == len(words)
    (result,) = recover((opening, pack(words, round=1)))
    assert result.exact and np.array_equal(result.words, words)


def test_features_give_the_intersection_over_the_rebuilt_tree():
    rng = np.random.default_rng(0)
    views = [
        rng.integers(top, size=size) for top, size in [(1000, 225), (30, 225), (1, 225), (9, 0)]
    ]
    paper = PaperTree(Tree(np.zeros((111, 129, 16), np.int16), 10, 3))
    features = count_words(list(map(paper.features, views)), paper.feature_count)
    nodes = [
        np.concatenate([np.bincount(words // span, minlength=1000) for span in (1, 10, 100)])
        for words in views
    ]
    expected = [[np.minimum(a, b).sum() for a in nodes] for b in nodes]
    assert (features @ features.T).toarray().tolist() == expected


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    return folder, synthetic.write_photos(folder, count=3, views=13)


def test_photos_to_a_name_over_a_link(photos, tmp_path):
    model, site, sightings = train(photos[1], "paper"), make_site(tmp_path, ["bench"]), Queue()
    assert model.profile.word_count == 1000
    with Fleet(site, model.profile) as fleet:
        model.save(tmp_path / "model")
        service = Network(
            site, tmp_path / "model", [open_link(fleet.urls[0], site.radio)], sightings.put
        )
        with service:
            wait_for(lambda: fleet.ready)
            fleet.scene["bench"] = synthetic_shot(model.profile, 1)
            # On a busy machine, a sighting may close before all of its views are in.
            sighting = wait_for(lambda: _whole_sighting(service, sightings), 120)
    assert sighting.best == synthetic.object_names(3)[1]
    assert [(view.size, view.exact) for view in sighting.views] == [(512, True)] * 3


def _whole_sighting(service, sightings):
    service.trigger("bench")
    sighting = sightings.get(timeout=60)[-1]
    return None if sighting.missing else sighting


def test_experiments_write_tables_and_figures(photos, tmp_path):
    tables = experiments.run(photos[0], tmp_path, sightings=1)
    assert "Experiment I:" in tables and "Experiment II:" in tables
    with (tmp_path / "experiment-2.csv").open() as file:
        exact = {(row[0], row[1]): float(row[-1]) for row in list(csv.reader(file))[1:]}
    assert exact["100", "PFP"] < exact["400", "SIM"] == 100
    assert {path.name for path in tmp_path.glob("*.png")} == {
        "experiment-1.png",
        "experiment-2.png",
    }
    with pytest.raises(OmmatidError, match="need 16 photos"):
        experiments.run(photos[0], tmp_path)
