import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.kernel_ridge import KernelRidge

from ommatid_host.progress import each
from ommatid_host.recognition import overlap_scores as classifier
from ommatid_host.recognition.enrolled import count_words
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.recovery import View
from ommatid_host.training.learning import enroll, train
from ommatid_node.encoder import Encoder
from ommatid_node.watching.foreground import cut_out
from ommatid_node.words.growing import grow_tree
from tests.support import synthetic
from tests.support.models import taught, write_views
from tests.support.words import random_words, view_of

NAMES = synthetic.object_names()
KNOWN = 10
UNSEEN_ANGLES = (15, 135, 255)
BLANK = np.full((120, 160, 3), 90, np.uint8)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return synthetic.write_photos(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="module")
def model(photos):
    return train({name: photos[name] for name in NAMES[:KNOWN]})


def views(index, angles=UNSEEN_ANGLES):
    return [synthetic.photo(index, angle) for angle in angles]


def answer(model, pictures):
    return Recognizer(model).recognize(
        [
            View(slot, (Encoder(model.profile, slot).encode(cut_out(picture)).payload,))
            for slot, picture in enumerate(pictures, 1)
        ]
    )


@pytest.mark.parametrize("count", [1, 2, 3, 16])
def test_names_objects_from_unseen_angles(model, count):
    angles = 15 + 30 * np.arange(count)
    assert [answer(model, views(i, angles)).label for i in range(KNOWN)] == NAMES[:KNOWN]


def test_strangers_are_unknown(model):
    answers = [answer(model, views(index)) for index in range(KNOWN, len(NAMES))]
    assert sum(each.label is None for each in answers) >= len(answers) - 1
    assert all(each.best in NAMES[:KNOWN] for each in answers)


@pytest.mark.parametrize("good_views", [2, 5])
def test_one_blocked_or_misleading_camera_is_outvoted(model, good_views):
    hand = (
        np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8).repeat(9, 0).repeat(9, 1)
    )
    for index in range(KNOWN):
        good = views(index, 15 + 60 * np.arange(good_views))
        for bad in BLANK, hand, synthetic.photo((index + 1) % KNOWN, 0):
            assert answer(model, [bad, *good]).label == NAMES[index]


def test_two_views_that_disagree_are_not_sure(model):
    assert answer(model, [synthetic.photo(0, 0), synthetic.photo(5, 0)]).unsure


def test_a_featureless_frame_is_a_valid_view_of_nothing(model):
    found = answer(model, [BLANK])
    assert (found.label, found.confidence, found.views[0].exact) == (None, 0, True)


def test_hidden_pixels_count_for_nothing(model):
    picture = synthetic.render(3, 40)
    picture[..., 3] = np.where(picture[..., 3] > 127, 255, 0)
    painted = picture.copy()
    painted[picture[..., 3] == 0, :3] = 255, 0, 255
    encoder = Encoder(model.profile, 1)
    assert encoder.encode(cut_out(picture)).payload == encoder.encode(cut_out(painted)).payload


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 640, 3), (640, 2, 4), (3, 3, 4), (1080, 1920, 3)])
def test_any_picture_fits_the_budget(model, shape):
    picture = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert len(Encoder(model.profile, 1).encode(cut_out(picture)).payload) <= 64


def test_enrolling_adds_objects_and_leaves_the_profile(model, photos):
    grown = enroll(model, {name: photos[name] for name in NAMES[KNOWN:]})
    assert grown.profile.to_bytes() == model.profile.to_bytes()
    assert [answer(grown, views(index)).label for index in range(len(NAMES))] == NAMES


def test_enrolling_the_same_photos_again_adds_nothing(model, photos):
    assert enroll(model, {NAMES[0]: photos[NAMES[0]]}) is model


def test_a_removed_object_is_no_longer_named(model):
    smaller = model.without(NAMES[2])
    assert answer(smaller, views(2)).label is None
    assert answer(smaller, views(3)).label == NAMES[3]


def test_two_objects_with_three_photos_each(tmp_path):
    model = train({NAMES[i]: write_views(tmp_path / str(i), i, (0, 120, 240)) for i in (0, 7)})
    assert [answer(model, views(i)).label for i in (0, 7, 4)] == [NAMES[0], NAMES[7], None]


def test_a_general_model_is_taught_from_words_alone():
    model = train({})
    assert answer(model, views(0)).best is None
    lessons = {
        NAMES[index]: [view.words for view in answer(model, views(index, range(0, 360, 24))).views]
        for index in range(KNOWN)
    }
    model = taught(model, lessons)
    assert [answer(model, views(index)).label for index in range(KNOWN)] == NAMES[:KNOWN]


def made_up_views(object_count, each):
    rng = np.random.default_rng(0)
    pools = [random_words(rng, 90, 600) for _ in range(object_count)]
    words = [view_of(rng, pool, 40, 8, 600) for pool in pools for _ in range(each)]
    return count_words(words, 600), np.arange(object_count).repeat(each)


def test_scores_match_scikit_learns_kernel_ridge():
    counts, labels = made_up_views(8, 12)
    known, new = counts[::2], counts[1::2]

    def kernel(left, right):
        cosines = (left @ right.T).toarray() / 40
        return classifier.SHARPNESS * cosines**2 + (1 - classifier.SHARPNESS) * cosines

    oracle = KernelRidge(alpha=classifier.RIDGE, kernel="precomputed")
    expected = oracle.fit(kernel(known, known), np.eye(8)[labels[::2]]).predict(kernel(new, known))
    ours = classifier.Scorer(known, classifier.fit_weights(known, labels[::2]))
    np.testing.assert_allclose(ours.scores(new), expected, atol=1e-4)


def test_reusing_an_earlier_fit_changes_no_weight():
    counts, labels = made_up_views(60, 10)
    earlier = counts[:-2], classifier.fit_weights(counts[:-2], labels[:-2])
    afresh, reused = (classifier.fit_weights(counts, labels, each) for each in (None, earlier))
    assert csr_array(afresh != reused).nnz == 0


def test_the_tree_separates_clusters():
    rng = np.random.default_rng(0)
    centres, labels = rng.integers(40, 200, (3, 16)), rng.integers(3, size=3000)
    points = (centres[labels] + rng.normal(0, 4, (3000, 16))).astype(np.uint8)
    leaves = grow_tree(points, 8, 2, each).descend(points)
    assert len(set(leaves)) > 32
    assert len(set(zip(leaves, labels, strict=True))) == len(set(leaves))
