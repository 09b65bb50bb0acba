"""The classifier for vectors, on made-up words and on the demo's objects."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from ommatid_host.recognition import vectors
from ommatid_host.recognition.model import Model
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.training.copies import in_grey
from ommatid_host.training.learning import train
from tests.support import synthetic

NAMES = synthetic.object_names(8)


@pytest.fixture(scope="module")
def model():
    angles = range(0, 360, 45)
    return train({NAMES[n]: [synthetic.photo(n, a)[..., ::-1] for a in angles] for n in range(6)})


@pytest.mark.parametrize("small", [0, 10_000], ids=["large model", "small model"])
def test_scores_match_scikit_learns_kernel_ridge(model, small, monkeypatch):
    monkeypatch.setattr(vectors, "_SMALL_TABLE", small)
    recognizer, vocabulary = Recognizer(model), model.profile.vocabulary
    coloured = 1 + vocabulary.copies - vocabulary.grey_copies
    rows = [(each.name, view) for each in model.examples() for view in each.views[:coloured]]
    names, known = zip(*rows, strict=True)
    shown = [recognizer.recognize_images([synthetic.photo(n, 20)]).views[0].words for n in range(8)]
    known, new = (recognizer.classifier.metric.apply(vocabulary.vectors(v)) for v in (known, shown))
    # Between unit vectors, exp(s·(cosine − 1)) is the Gaussian kernel with γ = s / 2.
    oracle = KernelRidge(alpha=vectors.RIDGE, kernel="rbf", gamma=vectors.SHARPNESS / 2)
    expected = oracle.fit(known, np.array(names)[:, None] == model.objects).predict(new)
    scores = recognizer.classifier.weigh([[words] for words in shown])[1]
    np.testing.assert_allclose(scores, expected, atol=1e-3)


def test_probabilities_leave_room_for_a_stranger(model):
    for index in range(8):
        chances = [
            p for _, p in Recognizer(model).recognize_images([synthetic.photo(index, 20)]).ranking
        ]
        assert chances == sorted(chances, reverse=True) and 0 < sum(chances) <= 1


def test_grey_pictures_of_coloured_objects_are_named_or_unknown(model):
    recognizer = Recognizer(model)
    labels = [
        recognizer.recognize_images([in_grey(synthetic.photo(n, 20))]).label for n in range(6)
    ]
    assert all(label in (name, None) for label, name in zip(labels, NAMES, strict=False))
    assert labels.count(None) <= 3


def test_one_object_does_not_give_its_name_to_everything(model):
    alone = Recognizer(Model.of(model.profile, model.examples(NAMES[5])))
    labels = [alone.recognize_images([synthetic.photo(n, 20)[..., ::-1]]).label for n in range(8)]
    assert labels == [None] * 5 + [NAMES[5], None, None]
