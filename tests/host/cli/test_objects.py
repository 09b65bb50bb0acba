"""`train`, `init`, `enroll`, `objects`, `recognize`, `encode` and `decode`, as users run them."""

import json
import os
import shutil
import subprocess
import sys
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ommatid_host.recognition import folder as model_module
from ommatid_host.recognition.model import Model
from ommatid_host.training.photos import find_photos
from tests.support.models import assert_one_line_error, output, run, taught, write_views

NAMES = ["Crème brûlée", "牛奶", "tin, 2%"]


def encode(model, camera, *images):
    lines = output("encode", model, "--camera", camera, "--words", *images, module="ommatid_node")
    return [json.loads(line) for line in lines]


def decode(model, sightings, *options):
    lines = "".join(json.dumps(sighting) + "\n" for sighting in sightings)
    return [json.loads(line) for line in output("decode", model, *options, stdin=lines)]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for index, name in enumerate(NAMES):
        # macOS stores accents apart from their letters.
        write_views(home / "photos" / unicodedata.normalize("NFD", name), index, range(0, 360, 45))
    output("train", home / "photos", "--out", home / "model")
    return home


@pytest.fixture
def model(home, tmp_path):
    return shutil.copytree(home / "model", tmp_path / "model")


@pytest.fixture(scope="module")
def images(home):
    return write_views(home / "new", 0, (20, 140, 260))


@pytest.fixture(scope="module")
def sent(home, images):
    return [encode(home / "model/profile.omp", n, path)[0] for n, path in enumerate(images, 1)]


def test_encode_then_decode(model, images, sent):
    assert [view["image"] for view in sent] == list(map(str, images))
    three, one = decode(model, [sent, sent[1:2]], "--words")
    assert (three["label"], three["best"], one["label"]) == (NAMES[0],) * 3
    assert three["exact"] == [True] * 3
    assert three["words"] == [view["words"] for view in sent]


def test_recognize(model, images):
    answer = json.loads(output("recognize", model, *images)[0])
    assert answer["label"] == NAMES[0]
    assert max(answer["bytes"]) <= 64


def test_decode_takes_lines_as_notepad_saves_them(model, sent):
    lines = output("decode", model, stdin=f"\ufeff{json.dumps(sent)}\r\n\r\n{json.dumps(sent)}")
    assert [json.loads(line)["label"] for line in lines] == [NAMES[0]] * 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("[{", "not JSON"),
        ("[" * 100_000, "not JSON"),
        (" " * 2_000_000 + "[]", "longer than"),
        ("[]", "1 to 16"),
        ('[{"camera": 17, "payload": "00"}]', "slot from 1 to 16"),
        ('[{"camera": 1, "payload": "xy"}]', "not hex"),
        ('[{"camera": 1, "payload": ""}]', "payload"),
    ],
    ids=lambda value: value[:30],
)
def test_decode_answers_up_to_a_bad_line_and_names_it(model, sent, line, cause):
    done = run("decode", model, stdin=f"{json.dumps(sent)}\n{line}\n")
    assert_one_line_error(done, cause)
    assert "line 2" in done.stderr
    assert json.loads(done.stdout)["label"] == NAMES[0]


def test_a_payload_from_another_profile(model, sent):
    old = Model.load(model)
    Model.of(replace(old.profile, seed=old.profile.seed + 1)).save(model)
    assert_one_line_error(run("decode", model, stdin=json.dumps(sent)), "another profile")


@pytest.mark.parametrize(
    ("pattern", "place", "cause"),
    [
        ("profile.omp", -100, "damaged"),
        ("profile.omp", 17, "newer"),
        ("objects-*", 1, "damaged"),
        ("objects-*", "牛奶".encode(), "damaged"),
        ("objects-*", b"JFIF", "damaged"),  # a picture
        ("objects-*", 62, "newer"),
    ],
)
def test_train_refuses_a_model_that_it_cannot_read(home, model, pattern, place, cause):
    (path,) = model.glob(pattern)
    data = bytearray(path.read_bytes())
    data[place if isinstance(place, int) else data.rindex(place)] ^= 1
    path.write_bytes(data)
    before = contents(model)
    assert_one_line_error(run("train", home / "photos", "--out", model), cause)
    assert contents(model) == before


def test_only_replace_discards_a_model_that_lost_its_profile(home, model):
    (model / "profile.omp").unlink()
    assert_one_line_error(run("train", home / "photos", "--out", model), "lacks profile.omp")
    output("train", home / "photos", "--out", model, "--replace")
    assert output("objects", "list", model) == sorted(NAMES, key=str.casefold)


def test_a_failed_train_leaves_the_old_model_whole(home, model, tmp_path):
    before = contents(model)
    photos = shutil.copytree(home / "photos", tmp_path / "photos")
    (photos / NAMES[1] / "cut short.png").write_bytes(b"\x89PNG\r\n")
    (tmp_path / "empty").mkdir()
    assert_one_line_error(run("train", photos, "--out", model), "cut short.png")
    assert_one_line_error(run("train", tmp_path / "empty", "--out", model), "empty")
    assert_one_line_error(run("train", home / "photos", "--out", model, "--bytes=0"), "budget")
    assert_one_line_error(run("init", model), "already")
    assert contents(model) == before


def test_a_crash_between_the_two_files_leaves_the_old_model(model, monkeypatch):
    old, write = Model.load(model), model_module.write_atomically

    def fail_on_the_profile(path, data, like=None):
        if path.name == "profile.omp":
            raise OSError
        write(path, data)

    monkeypatch.setattr(model_module, "write_atomically", fail_on_the_profile)
    with pytest.raises(OSError):
        Model.of(replace(old.profile, seed=0)).save(model)
    assert Model.load(model).objects == old.objects


def test_train_keeps_taught_views_or_refuses(home, model):
    taught(Model.load(model), {"taught": [np.arange(50)]}).save(model)
    output("train", home / "photos", "--out", model, "--bytes=32")
    assert "taught" in output("objects", "list", model)
    assert_one_line_error(run("train", "--out", model, "--recipe=paper"), "'taught'")
    done = run("train", "--out", model, "--recipe=paper", "--bytes=512", "--replace")
    assert "Dropped (no photos): 'taught'" in done.stderr
    assert sorted(output("objects", "list", model)) == sorted(NAMES)


def test_train_lists_the_objects_that_left_the_folder(home, model, tmp_path):
    photos = shutil.copytree(home / "photos", tmp_path / "photos")
    shutil.rmtree(photos / NAMES[1])
    done = run("train", photos, "--out", model)
    assert f"Dropped (not in {photos}): '{NAMES[1]}'" in done.stderr
    assert_one_line_error(run("train", "--out", tmp_path / "none"), "no model to retrain")


def test_examples_are_listed_moved_removed_and_brought_back(model):
    before = output("examples", "list", model)
    id, name, kind, source = before[0].split("\t")
    assert (name, kind, source) == (NAMES[0], "trained", "0.png")
    output("examples", "move", model, id, "--to", "other")
    output("objects", "merge", model, "OTHER", "--into", NAMES[1])
    output("examples", "remove", model, id)
    (line,) = output("examples", "list", model, NAMES[1], "--removed", "--json")
    assert json.loads(line)["id"] == id
    for _ in range(3):
        output("undo", model)
    assert output("examples", "list", model) == before
    assert_one_line_error(run("undo", model), "nothing to undo")
    assert_one_line_error(run("examples", "restore", model, "beef"), "no example 'beef'")


def test_train_into_a_file(home, images):
    assert_one_line_error(run("train", home / "photos", "--out", images[0]), "writable folder")


def test_serve_names_a_missing_file_before_it_makes_a_site(model, tmp_path):
    next(model.glob("objects-*")).unlink()
    assert_one_line_error(run("serve", model, "--site", tmp_path / "site"), "lacks objects-")
    assert not (tmp_path / "site").exists()


def test_names_print_in_any_locale(model, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    assert sorted(output("objects", "list", model)) == sorted(NAMES)


def test_buffered_output_meets_a_closed_pipe_and_a_full_disk(model, images, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    command = [sys.executable, "-m", "ommatid_node", "encode", model, "--camera=1", images[0]]
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed, Path("/dev/full").open("w") as full:
        left, failed = (
            subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True)
            for file in (closed, full)
        )
    assert (left.returncode, left.stderr) == (141, "")
    assert_one_line_error(failed, "No space")


def test_enroll_rename_and_remove_leave_the_profile(model, tmp_path):
    profile = (model / "profile.omp").read_bytes()
    write_views(tmp_path / "more" / "cone", 9, range(0, 360, 60))
    output("enroll", model, tmp_path / "more")
    output("objects", "rename", model, "cone", "other")
    output("objects", "remove", model, NAMES[0], NAMES[2])
    assert output("objects", "list", model) == [NAMES[1], "other"]
    assert (model / "profile.omp").read_bytes() == profile
    assert_one_line_error(run("objects", "remove", model, "cone"), "no object named 'cone'")
    assert_one_line_error(run("objects", "rename", model, "other", NAMES[1]), "already")


def test_encode_goes_up_to_an_unreadable_image_and_names_it(model, images, tmp_path):
    paths = images[0], tmp_path / "none.png", images[1]
    done = run("encode", model, "--camera=1", *paths, module="ommatid_node")
    assert_one_line_error(done, "none.png")
    assert json.loads(done.stdout)["image"] == str(images[0])


def test_coil_through_train_encode_and_decode(data, tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "photos").mkdir()
    tests = {}
    for name, paths in find_photos(data / "coil-100").items():
        paths = rng.permutation(paths)
        tests[name] = paths[10:22]
        for path in paths[:10]:
            shutil.copy(path, tmp_path / "photos")
    model = tmp_path / "model"
    output("train", tmp_path / "photos", "--out", model)
    paths, names = np.concatenate(list(tests.values())), np.repeat(list(tests), 12)
    threes = list(zip(*(encode(model, n + 1, *paths[n::3]) for n in range(3)), strict=True))
    views = [view for three in threes for view in three]
    singles = decode(model, [[view] for view in views], "--words")
    assert max(len(view["payload"]) for view in views) <= 2 * 64
    assert np.mean([a["words"] == [b["words"]] for a, b in zip(singles, views, strict=True)]) > 0.99
    assert np.mean([answer["best"] for answer in singles] == names) >= 0.975
    assert np.mean([answer["best"] for answer in decode(model, threes)] == names[::3]) >= 0.995
