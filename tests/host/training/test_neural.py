from itertools import chain

import numpy as np
import pytest

from ommatid_host.recognition.cutouts import pack_cutout, unpack_cutout
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.training import graphs, network, pictures
from ommatid_host.training.copies import in_grey
from ommatid_host.training.learning import enroll, train
from ommatid_node.camera.profile_store import tried_encoder
from ommatid_node.encoder import Encoder
from ommatid_node.errors import AbsentError, DamagedError
from ommatid_node.profile import MAX_FILE_BYTES, Profile
from ommatid_node.sources.images import load_image
from ommatid_node.words import mapping
from ommatid_node.words.neural import NeuralVocabulary
from ommatid_node.words.neural_network import SIDE, Network
from tests.support import network_reference, synthetic


@pytest.fixture(scope="module")
def weights():
    try:
        return network.fetch_weights()
    except AbsentError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return synthetic.write_photos(tmp_path_factory.mktemp("photos"), count=6, views=4)


@pytest.fixture(scope="module")
def model(weights, photos):
    """A general profile, as `init` makes but from fewer collages, with objects enrolled."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pictures, "GENERAL_COLLAGES", 40)
        return enroll(train({}, "neural"), photos)


def test_the_graph_computes_what_timm_does(weights):
    graph = graphs.Graph(weights)
    pooled = Network.from_onnx(graph.to_bytes(SIDE, graphs.mobilenet(graph))).pool
    expected = np.load(network_reference.RECORDED)
    assert pooled(network_reference.picture()) == pytest.approx(expected, abs=1e-3)


def test_the_rounded_weights_in_a_profile_stay_close_to_timm_s(model):
    expected = np.load(network_reference.RECORDED)
    error = model.profile.vocabulary.network.pool(network_reference.picture()) - expected
    assert np.linalg.norm(error) < 0.02 * np.linalg.norm(expected)


def test_enrolled_objects_are_recognised_from_new_sides(model):
    recognizer = Recognizer(model)
    answers = [recognizer.recognize_images([synthetic.photo(n, 25)[..., ::-1]]) for n in range(6)]
    assert [answer.best for answer in answers] == synthetic.object_names(6)


def test_the_profile_alone_carries_the_network(model, monkeypatch, tmp_path):
    monkeypatch.setenv(network.FOLDER_VARIABLE, str(tmp_path))
    data = model.profile.to_bytes()
    assert len(data) < MAX_FILE_BYTES / 2
    loaded, photo = Profile.from_bytes(data), synthetic.photo(2, 25)
    assert loaded.vocabulary.network is model.profile.vocabulary.network
    assert loaded.vocabulary.digest == model.profile.vocabulary.digest
    assert Encoder(loaded, 1).encode(photo).payload == Encoder(model.profile, 1).encode(photo)[2]


def test_the_words_say_whether_a_picture_is_grey(model):
    photo = synthetic.photo(2, 25)
    views = [Encoder(model.profile, 1).encode(each).words for each in (photo, in_grey(photo))]
    assert model.profile.vocabulary.are_grey(views).tolist() == [False, True]


def test_photos_beyond_those_that_the_map_is_learnt_from_are_described(
    weights, photos, monkeypatch
):
    monkeypatch.setattr(mapping, "MOST_PHOTOS", 4)
    monkeypatch.setattr(pictures, "FEWEST_PICTURES", 0)
    monkeypatch.setattr(pictures, "FEWEST_COLLAGES", 4)
    cutouts = [[pack_cutout(load_image(path)) for path in paths] for paths in photos.values()][:2]
    vocabulary, described = NeuralVocabulary.learn(pictures.Pictures(cutouts, NeuralVocabulary))
    for cutout, views in zip(chain(*cutouts), chain(*described), strict=True):
        expected = vocabulary.describe(vocabulary.working_image(unpack_cutout(cutout)))
        assert views[0] == pytest.approx(expected, abs=2)


def test_a_featureless_picture_has_no_words(model):
    assert not len(Encoder(model.profile, 1).encode(np.full((90, 90, 3), 99, np.uint8)).words)


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 640, 4), (640, 2, 3), (33, 65, 4)])
def test_any_cutout_has_a_working_image_in_which_hidden_pixels_count_for_nothing(shape):
    cutout = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    painted = cutout.copy()
    if shape[2] == 4:
        painted[cutout[..., 3] < 128, :3] = 7
    images = [NeuralVocabulary.working_image(each)[:, :SIDE] for each in (cutout, painted)]
    assert np.array_equal(*images)


@pytest.mark.parametrize("packed", [np.arange(99, dtype="u1"), Network.from_onnx(b"junk").packed])
def test_a_camera_refuses_a_network_that_does_not_run(model, packed):
    fields, arrays = model.profile.vocabulary.stored()
    broken = NeuralVocabulary.from_stored(fields, {**arrays, "network": packed})
    with pytest.raises(DamagedError, match="cannot run"):
        tried_encoder(Profile("neural", 64, 0, broken), 1)


def test_weights_come_from_the_user_s_folder_and_are_checked(weights, monkeypatch, tmp_path):
    monkeypatch.setenv(network.FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(AbsentError, match=r"holds no model\.safetensors; download https"):
        network.fetch_weights()
    (tmp_path / network.FILE_NAME).write_bytes(b"other weights")
    with pytest.raises(DamagedError, match="is not timm/mobilenetv3"):
        network.fetch_weights()


def test_with_no_network_the_error_names_the_way_out(monkeypatch, tmp_path):
    monkeypatch.delenv(network.FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(AbsentError, match=r"download https.*set OMMATID_WEIGHTS"):
        network.fetch_weights()
