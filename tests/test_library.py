"""`import ommatid`."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import ommatid
from tests.support import synthetic
from tests.support.models import output, write_views

NAMES = synthetic.object_names(4)


def rgb(index, angle):
    return synthetic.photo(index, angle)[..., ::-1]


@pytest.fixture(scope="module")
def model():
    return ommatid.train({NAMES[n]: [rgb(n, a) for a in range(0, 360, 45)] for n in range(3)})


def test_every_kind_of_image_gives_the_payload_that_a_camera_sends(model, tmp_path):
    model.save(str(tmp_path / "model"))
    (path,) = write_views(tmp_path, 1, [20])
    (line,) = output("encode", tmp_path / "model", "--camera=2", path, module="ommatid_node")
    sent = bytes.fromhex(json.loads(line)["payload"])
    with Image.open(path) as opened:
        for image in (path, str(path), opened, rgb(1, 20)):
            assert model.encode(image, camera=2) == sent
    answer = ommatid.Model.load(tmp_path / "model").decode({2: sent})
    assert answer.label == answer.best == NAMES[1]
    assert answer.ranking[0] == (NAMES[1], answer.confidence)


def test_a_callers_image_is_left_as_it_was(model, tmp_path):
    Image.fromarray(rgb(0, 0)).resize((2000, 2000)).save(tmp_path / "large.jpg")
    with Image.open(tmp_path / "large.jpg") as image:
        assert model.recognize(image).label == NAMES[0]
        assert image.size == (2000, 2000)


def test_enrolling_gives_a_new_model(model):
    larger = model.enroll(NAMES[3], np.stack([rgb(3, angle) for angle in range(0, 360, 45)]))
    assert (model.objects, larger.objects) == (tuple(NAMES[:3]), tuple(NAMES))
    assert larger.recognize([rgb(3, 20), rgb(3, 200)]).label == NAMES[3]


def test_objects_and_examples_are_edited_and_edits_undone(model):
    first = model.examples(NAMES[0])[0]
    edited = model.move_examples(first.id, to="odd").rename("odd", "other").remove(NAMES[1])
    assert edited.examples("other") == [first._replace(object="other")]
    assert edited.merge("other", into=NAMES[0]).restore(NAMES[1]).examples() == model.examples()
    assert edited.remove_examples(first.id).restore_examples(first.id).objects == edited.objects
    assert edited.undo().undo().undo().examples() == model.examples()


def test_saving_does_not_lose_what_was_added_meanwhile(model, tmp_path):
    model.enroll("added", rgb(5, 0)).save(tmp_path)
    with pytest.raises(ommatid.OmmatidError, match="examples of 'added'"):
        model.save(tmp_path)
    ommatid.Model.load(tmp_path).remove("added").save(tmp_path)
    model.save(tmp_path, replace=True)
    assert not ommatid.Model.load(tmp_path).examples(removed=True)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.recognize([np.zeros((9, 9, 3))]), "this one is float64"),
        (lambda model: model.recognize([np.zeros((3, 9, 9), np.uint8)]), r"shape \(3, 9, 9\)"),
        (lambda model: model.encode(np.zeros((0, 9, 3), np.uint8)), "shape"),
        (lambda model: model.recognize([7]), "not int"),
        (lambda model: model.recognize(None), "not NoneType"),
        (lambda model: model.recognize([]), "at least one"),
        (lambda model: model.recognize([rgb(0, 0)] * 17), "1 to 16 views"),
        (lambda model: model.encode(rgb(0, 0), camera=0), "slot is 1 to 16"),
        (lambda model: model.encode(rgb(0, 0), camera="1"), "not str"),
        (lambda model: model.decode({1: "beef"}), "as bytes"),
        (lambda model: model.decode([b"beef"]), "mapping"),
        (lambda model: model.enroll(3, [rgb(0, 0)]), "name"),
        (lambda model: ommatid.train(["a.jpg"]), "a folder, or a mapping"),
        (lambda model: ommatid.train({"a": []}), "at least one"),
        (lambda model: ommatid.train({"a": [rgb(0, 0)]}, recipe="best"), "choose from default"),
        (lambda model: ommatid.train({"a": [rgb(0, 0)]}, bytes=64.0), "16 to 1024"),
        (lambda model: ommatid.Model.load(3), "str or a Path"),
    ],
)
def test_a_wrong_argument_is_named(model, call, cause):
    with pytest.raises(ommatid.OmmatidError, match=cause):
        call(model)


def test_absent_and_damaged_models_can_be_told_apart(model, tmp_path):
    with pytest.raises(ommatid.AbsentError):
        ommatid.Model.load(tmp_path)
    model.save(tmp_path)
    (tmp_path / "profile.omp").write_bytes((tmp_path / "profile.omp").read_bytes()[:-1])
    with pytest.raises(ommatid.DamagedError):
        ommatid.Model.load(tmp_path)


def test_it_prints_nothing_and_changes_no_global_setting(tmp_path):
    synthetic.write_photos(tmp_path, 2, views=3)
    script = """if True:
        import logging, os, sys, warnings
        import cv2, numpy, scipy.linalg, scipy.sparse, threadpoolctl
        from PIL import Image
        Image.init()
        def state():
            pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
            return (cv2.getNumThreads(), pools, dict(os.environ), list(warnings.filters),
                    list(logging.root.handlers), list(Image.ID), numpy.geterr())
        sys.stderr.isatty = lambda: True
        before = state()
        import ommatid
        ommatid.train(sys.argv[1]).recognize(numpy.zeros((99, 99, 3), "uint8"))
        assert state() == before
    """
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("module", ["ommatid_host", "ommatid_node"])
def test_both_programs_tell_their_version(module):
    assert output("--version", module=module)[0].split()[1] == ommatid.__version__
