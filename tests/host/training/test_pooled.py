"""The pooled recipes, learnt from the demo's objects."""

import numpy as np
import pytest

from ommatid_host.recognition.cutouts import pack_cutout
from ommatid_host.training import pictures
from ommatid_host.training.copies import in_grey
from ommatid_node.profile import Profile
from ommatid_node.watching.foreground import cut_out
from ommatid_node.words import mapping
from ommatid_node.words.dense import DensePooled
from ommatid_node.words.keypoints import KeypointPooled
from tests.support import synthetic

OBJECTS, ANGLES = range(5), (0, 90, 180, 270)


def cutouts(angles):
    return [[cut_out(synthetic.photo(index, angle)) for angle in angles] for index in OBJECTS]


def learn(recipe, most_photos=mapping.MOST_PHOTOS):
    with pytest.MonkeyPatch.context() as patch:  # smaller, to be quick
        patch.setattr(pictures, "FEWEST_PICTURES", 0)
        patch.setattr(pictures, "FEWEST_COLLAGES", 10)
        patch.setattr(mapping, "MOST_VALUES", 1000)
        patch.setattr(mapping, "MOST_PHOTOS", most_photos)
        packed = [list(map(pack_cutout, photos)) for photos in cutouts(ANGLES)]
        training = pictures.Pictures(packed, recipe)
        return *recipe.learn(training), training


@pytest.fixture(scope="module")
def learnt():
    return learn(DensePooled)


def nearest(vocabulary, described, shown, count=57, copy=0):
    known = vocabulary.vectors([vocabulary.words(p[copy], 57) for each in described for p in each])
    views = [
        vocabulary.words(vocabulary.describe(vocabulary.working_image(c)), count) for c in shown
    ]
    objects = (vocabulary.vectors(views) @ known.T).argmax(1) // len(ANGLES)
    return objects.tolist(), set(vocabulary.are_grey(views).tolist())


@pytest.mark.parametrize("count", [7, 22, 57, 345])
def test_new_views_of_any_size_are_nearest_to_their_own_object(learnt, count):
    shown = [photos[0] for photos in cutouts([30])]
    assert nearest(*learnt[:2], shown, count) == (list(OBJECTS), {False})


def test_grey_views_say_so_and_are_nearest_to_their_objects_grey_copies(learnt):
    shown = [in_grey(photos[0]) for photos in cutouts([30])]
    assert nearest(*learnt[:2], shown, copy=-1) == (list(OBJECTS), {True})


def test_keypoints_know_objects_that_lie_on_their_side():
    shown = [np.rot90(photos[0]).copy() for photos in cutouts([30])]
    assert nearest(*learn(KeypointPooled)[:2], shown)[0] == list(OBJECTS)


def test_a_featureless_picture_has_no_words(learnt):
    vocabulary, blank = learnt[0], np.full((90, 90, 3), (0, 90, 200), np.uint8)
    assert len(vocabulary.words(vocabulary.describe(vocabulary.working_image(blank)), 57)) == 0


def test_learning_again_gives_the_same_vocabulary(learnt):
    assert learn(DensePooled)[0].digest == learnt[0].digest


@pytest.mark.parametrize("most_photos", [8, 100])
def test_a_stored_profile_describes_every_photo_as_training_did(most_photos):
    vocabulary, described, training = learn(DensePooled, most_photos)
    opened = Profile.from_bytes(Profile("default", 64, 0, vocabulary).to_bytes()).vocabulary
    assert np.array_equal(described, training.photos(lambda views: [*map(opened.describe, views)]))
