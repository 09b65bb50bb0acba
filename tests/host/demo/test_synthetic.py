import numpy as np

from ommatid_host.demo.synthetic.catalogue import design
from ommatid_host.training.photos import find_photos
from ommatid_node.sources.images import load_image
from tests.support import synthetic


def test_a_render_is_repeatable_and_depends_on_the_angle():
    for index in (0, 3, 500):
        first = synthetic.render(index, 30, 96)
        design.cache_clear()
        assert max(first.shape[:2]) == 96
        assert np.array_equal(first, synthetic.render(index, 30, 96))
        assert not np.array_equal(first, synthetic.render(index, 50, 96))


def test_a_square_box_is_wider_across_its_corners():
    box = synthetic.object_names().index("milk carton")
    face, corner = (synthetic.render(box, angle, 200).shape for angle in (0, 45))
    assert 1.25 < (corner[1] / corner[0]) / (face[1] / face[0]) < 1.42


def test_there_are_as_many_different_objects_as_wanted():
    assert len(set(synthetic.object_names(1000))) == 1000
    assert len({synthetic.photo(index, 0, 24).tobytes() for index in range(100)}) == 100


def test_written_photos_are_a_training_folder(tmp_path):
    photos = synthetic.write_photos(tmp_path, count=3, views=4)
    assert find_photos(tmp_path) == photos
    assert np.array_equal(load_image(photos["soup tin"][1]), synthetic.photo(2, 90))


def test_an_object_may_stand_partly_or_wholly_outside_the_scene():
    scene, ball = synthetic.empty_scene(), synthetic.render(12, 0)
    whole = synthetic.place(scene, ball, (320, 240), 128)
    assert np.array_equal(whole[240, 320], ball[64, 64, :3])
    assert np.array_equal(synthetic.place(scene, ball, (0, 0), 128)[0, 0], ball[64, 64, :3])
    assert np.array_equal(synthetic.place(scene, ball, (-400, 900), 128), scene)
