"""A model keeps what it was given, whatever is done to it."""

import os
import random
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from ommatid_host.recognition import folder as files
from ommatid_host.recognition import model as model_module
from ommatid_host.recognition.cutouts import small_jpeg
from ommatid_host.recognition.model import Model
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.recognition.teaching import sighting_example, teach
from ommatid_host.recovery import View
from ommatid_host.training import saving
from ommatid_host.training.intake import read_photos
from ommatid_host.training.learning import enroll, train, under
from ommatid_node.encoder import Encoder
from ommatid_node.errors import OmmatidError
from ommatid_node.watching.foreground import cut_out
from tests.support import synthetic
from tests.support.models import sighting_of

FORMAT_1 = Path(__file__).parents[2] / "fixtures/format-1/model"


@cache
def rgb(index, angle):
    return synthetic.photo(index, angle)[..., ::-1]


def photos(index, angles=range(0, 360, 60)):
    return [rgb(index, angle) for angle in angles]


def words(model, index, angles):
    encoder = Encoder(model.profile, 1)
    return [encoder.encode(cut_out(synthetic.photo(index, angle))).words for angle in angles]


def label(model, index):
    return Recognizer(model).recognize_images(photos(index, (20, 140, 260))).label


def holdings(model):
    return {name: sorted(each.id for each in group) for name, group in model.groups.items()}


FOLDER = {"a": photos(0), "b": photos(1), "c": photos(2)}


@pytest.fixture(scope="module")
def model():
    return train(FOLDER)


def test_training_again_keeps_what_was_enrolled_renamed_moved_and_removed(model):
    first, second, *_ = (each.id for each in model.examples("c"))
    edited = enroll(model, {"new": photos(5)}).renamed("a", "mug").without("b")
    edited = edited.with_examples_moved([first], "odd").without_examples([second])
    assert holdings(train(FOLDER, model=edited)) == holdings(edited)
    again = train(None, "keypoints", 32, edited)
    assert holdings(again) == holdings(edited)
    assert (label(again, 0), label(again, 5), label(again.restored("b"), 1)) == ("mug", "new", "b")


def test_the_folder_decides_its_own_photos(model):
    model = enroll(model, {"a": photos(0, [10])})
    folder = {"mug": photos(0), "b": [*photos(1), rgb(2, 0)], "c": photos(2)[2:]}
    counts = {name: len(ids) for name, ids in holdings(train(folder, model=model)).items()}
    assert counts == {"mug": 7, "b": 7, "c": 4}


def test_enrolling_a_folder_again_follows_a_rename(model):
    renamed = model.renamed("a", "mug").renamed("b", "a")
    assert enroll(renamed, FOLDER) is renamed
    assert len(enroll(renamed, {"b": photos(1, [0, 10])}).examples("a")) == 7
    assert enroll(renamed, {"b": photos(7)}).objects == ("mug", "a", "c", "b")


def test_names_that_look_alike_are_one(model):
    more = enroll(
        model, {"Oat  milk": photos(5, [0]), "oat milk": photos(5, [9]), "A": photos(0, [9])}
    )
    assert more.objects == ("a", "b", "c", "Oat milk")
    assert more.renamed("OAT MILK", "oat milk").objects[-1] == "oat milk"
    with pytest.raises(OmmatidError, match="merge them"):
        more.renamed("a", "B")


def test_one_photo_under_two_names_is_refused(model):
    with pytest.raises(OmmatidError, match="under two names"):
        train({"a": photos(0), "b": photos(0, [60])})
    with pytest.raises(OmmatidError, match=r"already example \w+ of 'a'"):
        enroll(model, {"twin": photos(0)})


def test_teaching_again_moves_the_sighting_and_counts_what_is_new(model):
    views = words(model, 6, (0, 120, 240))
    wrong, first = teach(model, "c", sighting_of(views))
    right, second = teach(wrong, "mug", sighting_of(views))
    same, third = teach(right, "Mug", sighting_of(views))
    assert (first, second, third, same) == (3, 3, 0, right)
    assert holdings(right)["c"] == holdings(model)["c"]
    assert Recognizer(right).classify([[View(1, (), view) for view in views]])[0].label == "mug"
    # A still picture gives the very same words at a later time.
    later, fourth = teach(right, "cup", sighting_of(views[:1], time=2.0))
    assert (later.objects[3:], fourth) == (("cup",), 1)


def test_a_sighting_with_pictures_survives_another_recipe(model):
    pictures = [small_jpeg(synthetic.photo(6, angle), 240) for angle in (0, 120, 240)]
    seen = zip(words(model, 6, (0, 120, 240)), pictures, strict=True)
    views = [View(1, (b"",), np.sort(found), True, picture=jpeg) for found, jpeg in seen]
    lesson = teach(model, "new", *sighting_example(views, "door", 1.0, 1))[0]
    assert label(train(None, "tree", model=lesson), 6) == "new"


def test_a_new_budget_keeps_taught_views_and_the_vocabulary(model):
    lesson = teach(model, "new", sighting_of(words(model, 6, range(0, 360, 40))))[0]
    smaller = train(FOLDER | {"d": photos(3)}, budget=32, model=lesson)
    assert smaller.profile.vocabulary.digest == model.profile.vocabulary.digest
    assert (smaller.profile.budget, label(smaller, 6), label(smaller, 3)) == (32, "new", "d")


def test_restoring_an_object_leaves_out_what_was_removed_before_it(model):
    fewer = model.without_examples([model.examples("a")[0].id])
    assert holdings(fewer.without("a").restored("A")) == holdings(fewer)


def test_purging_erases_pictures_from_the_disk(model, tmp_path):
    model.save(tmp_path)
    picture = model.cutouts(model.examples("a")[0])[0][3000:3100]
    Model.edit(tmp_path, lambda old: old.without("a"))
    assert picture in next(tmp_path.glob("objects-*")).read_bytes()
    assert not Model.edit(tmp_path, Model.purged).examples(removed=True)
    assert picture not in next(tmp_path.glob("objects-*")).read_bytes()


def test_a_lesson_given_during_training_is_kept(model, tmp_path):
    model.save(tmp_path)
    lesson, rounds = sighting_of(words(model, 6, [0])), []

    def learn(old):
        if not rounds:
            Model.edit(tmp_path, lambda held: teach(held, "meanwhile", lesson)[0])
        rounds.append(old)
        return Model(replace(old.profile, seed=1), old.contents)

    saving.retrain(tmp_path, learn, replace=False)
    assert "meanwhile" in Model.load(tmp_path).objects


def test_files_keep_their_modes_and_drafts_are_cleared(model, tmp_path):
    model.save(tmp_path)
    for path in tmp_path.iterdir():
        path.chmod(0o600)
    draft = tmp_path / ".profile.omp.0badcafe.draft"
    draft.write_bytes(b"left by a kill")
    os.utime(draft, (0, 0))
    Model.edit(tmp_path, lambda old: Model(replace(old.profile, seed=1), old.contents))
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*.*")} == {0o600}
    assert not draft.exists()
    assert files.earlier_profile(tmp_path, model.profile.digest.hex()).seed == model.profile.seed


def test_a_limit_is_met_before_any_photo_is_read(model, monkeypatch):
    missing = {str(number): ["no such file.jpg"] for number in range(5001)}
    for work in train, lambda photos: enroll(model, photos):
        with pytest.raises(OmmatidError, match="at most 5,000 objects"):
            work(missing)
        with pytest.raises(OmmatidError, match="at most 500,000 views"):
            work({"a": ["no such file.jpg"] * 500_000})
    monkeypatch.setattr(model_module, "MAX_OBJECTS", 3)
    with pytest.raises(OmmatidError, match="at most 3 objects"):
        teach(model, "fourth", sighting_of([np.arange(9)]))


def test_a_model_of_format_1_is_edited_and_trained_without_loss(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "model")
    old = Model.load(folder)
    new = Model.edit(folder, lambda held: held.renamed("cola can", "cola"))
    assert [each.words for each in new.examples()] == [each.words for each in old.examples()]
    assert new.portrait("cola") == old.portrait("cola can") and not any(folder.glob("*.omo"))
    with pytest.raises(OmmatidError, match="'cola'"):
        train(None, "default", model=new)
    assert train(None, budget=32, model=new).objects == new.objects


class Oracle:
    """Two plain dictionaries from ids to names, and a stack of their earlier states.

    Each method does a random edit to them, and returns the same edit for a model, if it has one.
    """

    def __init__(self, model, seed):
        self.rng, self.model = random.Random(seed), model
        self.kept, self.removed = {each.id: each.name for each in model.examples()}, {}
        self.earlier, self.lessons = [], set()

    def step(self):
        state, (name, other) = (dict(self.kept), dict(self.removed)), self.rng.sample("abcde", 2)
        ids = [id for id in self.kept if self.kept[id] == name]
        actions = [self.enrol, self.teach, self.teach]
        actions += [self.rename, self.move, self.remove, self.drop] * bool(ids)
        actions += [self.restore] * bool(self.removed) + [self.undo] * 2 * bool(self.earlier)
        edit = (action := self.rng.choice(actions))(name, other, ids)
        if action != self.undo and state != (self.kept, self.removed):
            self.earlier.append(state)
        return edit

    def enrol(self, name, other, ids):
        image = rgb(self.rng.randrange(8), self.rng.uniform(1, 359))
        self.kept[read_photos({name: [image]}, None)[name][0].id] = name
        return lambda model: enroll(model, {name: [image]})

    def teach(self, name, other, ids):
        number = self.rng.randrange(1, 6)  # few, so that many lessons are corrections
        example = sighting_of(words(self.model, number, (7, 127)), number)
        # Another budget gives other words, of what is still the same sighting.
        example = example._replace(id=f"lesson {number}")
        self.lessons.add(example.id)
        self.kept[example.id] = name
        self.removed.pop(example.id, None)
        return lambda model: teach(model, name, example)[0]

    def rename(self, name, other, ids):
        merges = other in self.kept.values()
        for names in self.kept, self.removed:
            names.update({id: other for id in names if names[id] == name})
        return lambda model: model.merged([name], other) if merges else model.renamed(name, other)

    def move(self, name, other, ids):
        self.kept[id := self.rng.choice(ids)] = other
        return lambda model: model.with_examples_moved([id], other)

    def remove(self, name, other, ids):
        self.removed |= {id: self.kept.pop(id) for id in ids}
        return lambda model: model.without(name)

    def drop(self, name, other, ids):
        self.removed[id] = self.kept.pop(id := self.rng.choice(ids))
        return lambda model: model.without_examples([id])

    def restore(self, name, other, ids):
        self.kept[id] = self.removed.pop(id := self.rng.choice(list(self.removed)))
        return lambda model: model.with_examples_restored([id])

    def undo(self, name, other, ids):
        everything = self.kept | self.removed
        self.kept, removed = self.earlier.pop()
        self.removed = {id: n for id, n in everything.items() if id not in self.kept} | removed
        return Model.undone

    def retrain(self):
        budget = self.rng.choice([32, 64])
        return lambda model: train(None, budget=budget, model=model)

    def take(self, model):
        if model.profile.vocabulary.digest != self.model.profile.vocabulary.digest:
            # Removed lessons have no pictures, so they go if the vocabulary does.
            for names in (self.removed, *(each for pair in self.earlier for each in pair)):
                for id in self.lessons:
                    names.pop(id, None)
        self.model = model


@pytest.mark.parametrize(("recipe", "seed"), [("default", 0), ("default", 1), ("tree", 2)])
def test_any_edits_leave_just_the_surviving_examples(model, recipe, seed, tmp_path):
    (model if recipe == "default" else train(FOLDER, recipe)).save(tmp_path)
    oracle = Oracle(held := Model.load(tmp_path), seed)
    recognizer = Recognizer(held)
    for step in range(60):
        held = Model.edit(tmp_path, oracle.retrain() if step % 25 == 2 else oracle.step(), held)
        oracle.take(held)
        assert {each.id: each.name for each in held.examples()} == oracle.kept
        assert {each.id: each.name for each in held.examples(removed=True)} == oracle.removed
        assert held.contents.examples == Model.load(tmp_path).contents.examples
        recognizer = Recognizer(held, recognizer)
        if step % 3 == 0:
            assert_ranks_as_afresh(recognizer, oracle.rng)


def assert_ranks_as_afresh(recognizer, rng):
    model = recognizer.model
    afresh = Model.of(model.profile, rng.sample(model.examples(), len(model.examples())))
    views = [[View(1, (), view)] for view in words(model, rng.randrange(8), (33, 211))]
    pairs = zip(recognizer.classify(views), Recognizer(afresh).classify(views), strict=True)
    for ours, theirs in pairs:
        assert [name for name, _ in ours.ranking] == [name for name, _ in theirs.ranking]


def test_under_another_profile_a_model_reads_that_ones_payloads(model):
    tree = train(None, "tree", model=model.renamed("a", "mug"))
    assert label(under(model.profile, tree), 0) == "mug"
