import cv2
import numpy as np
import pytest

from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from tests.support.stage import assert_shows, clutter, sprite, standing


def background(colour, grain=0.0, vignette=0.0, size=(640, 480)):
    rng = np.random.default_rng(0)
    y, x = np.ogrid[-1 : 1 : size[1] * 1j, -1 : 1 : size[0] * 1j]
    light = (1 - vignette * (x * x + y * y + x / 2)) * cv2.resize(
        rng.normal(1, grain, (90, 9)), size
    )
    noise = 3 * rng.standard_normal((*light.shape, 3), np.float32)
    return np.clip(light[..., None] * colour + noise, 0, 255).astype(np.uint8)


def table_and_wall():
    corners = np.array([[0, 0], [640, 0], [640, 230], [0, 260]])
    return cv2.fillConvexPoly(background((110, 150, 185), 0.02), corners, (200, 200, 195))


GROUNDS = {
    "black": lambda: background((0, 0, 0)),
    "dark grey": lambda: background((25, 25, 25)),
    "navy": lambda: background((55, 25, 15)),
    "grey, vignetted": lambda: background((150, 150, 150), vignette=0.2),
    "blue cloth": lambda: background((170, 120, 90), grain=0.02, vignette=0.1),
    "wood": lambda: background((100, 135, 165), grain=0.04, vignette=0.1),
    "table and wall": table_and_wall,
}


@pytest.mark.parametrize("name", GROUNDS)
def test_objects_are_cut_from_plain_grounds_without_their_shadows(name):
    empty = GROUNDS[name]()
    assert cut_out(empty) is empty
    for index, centre in [(0, (320, 260)), (3, (130, 340)), (10, (480, 200))]:
        assert_shows(cut_out(standing(empty, index, centre)), index)


def test_a_grey_object_is_told_from_a_shadow_by_its_outline():
    grey = cv2.cvtColor(cv2.cvtColor(sprite(4), cv2.COLOR_BGRA2GRAY) // 4 + 130, cv2.COLOR_GRAY2BGR)
    photo = background((235, 235, 235))
    window = photo[100:300, 200 : 200 + grey.shape[1]]
    cv2.copyTo(grey[:200], sprite(4)[..., 3], window)
    assert cut_out(photo).shape[:2] == pytest.approx(grey.shape[:2], abs=6)


def test_an_object_may_touch_the_border_and_the_corners_may_be_padding():
    photo = standing(background((28, 28, 28), size=(128, 128)), 4, (64, 64), 126)
    assert_shows(cut_out(photo), 4, 126)
    photo = standing(background((34, 30, 30), size=(128, 128)), 12, (64, 64), 120)
    shrunk = cv2.warpAffine(photo, cv2.getRotationMatrix2D((64, 64), 4, 0.8), (128, 128))
    assert cut_out(shrunk).shape[:2] == pytest.approx((96, 96), abs=5)


def test_specks_and_things_that_peep_in_are_left_out():
    photo = standing(background((200, 200, 200)), 0)
    photo[400:, :60] = 30, 90, 200
    photo[40:46, 560:566] = 0
    assert_shows(cut_out(photo), 0)


def test_clutter_and_heaps_stay_whole():
    rng = np.random.default_rng(0)
    heap = clutter()
    for centre in rng.integers(0, (640, 480), (90, 2)).tolist():
        heap = standing(heap, 9, centre, 130)
    for photo in (standing(clutter(), 3), heap, heap // 4):
        assert cut_out(photo) is photo


def test_transparency_is_the_mask_and_hidden_colours_count_for_nothing():
    photo = np.zeros((300, 400, 4), np.uint8)
    height, width = sprite(8).shape[:2]
    photo[50 : 50 + height, 70 : 70 + width] = sprite(8)
    assert_shows(cut_out(photo), 8)
    littered = photo.copy()
    littered[photo[..., 3] < 128, :3] = 200, 10, 90
    assert np.array_equal(cut_out(littered), cut_out(photo))
    littered[..., 3] = 0
    assert not cut_out(littered).any()


def trimmed(photo, trim):
    alpha = np.full(photo.shape[:2], 255, np.uint8)
    if trim == "a pixel":
        alpha[0, 0] = 0
    elif trim == "one corner":
        alpha[:120, :120] = 0
    elif trim == "corners":
        alpha[np.ix_(np.r_[:60, -60:0], np.r_[:60, -60:0])] = 0
    elif trim == "oval":
        alpha = cv2.ellipse(alpha * 0, (320, 240), (320, 240), 0, 0, 360, 255, cv2.FILLED)
    else:
        alpha = cv2.warpAffine(alpha, cv2.getRotationMatrix2D((320, 240), 8, 1), (640, 480))
    return np.dstack([photo * (alpha[..., None] > 127), alpha])


@pytest.mark.parametrize("trim", ["a pixel", "one corner", "corners", "oval", "turned"])
@pytest.mark.parametrize("name", ["dark grey", "grey, vignetted"])
def test_transparency_that_only_trims_a_photo_is_no_mask(name, trim):
    assert_shows(cut_out(trimmed(standing(GROUNDS[name](), 0), trim)), 0)


def test_a_cluttered_photo_with_clear_corners_stays_whole():
    assert cut_out(trimmed(clutter(), "corners")).shape == clutter().shape


@pytest.mark.parametrize("shape", [(1, 1), (1, 640), (640, 3), (17, 16), (65, 33), (129, 255)])
@pytest.mark.parametrize("channels", [3, 4])
def test_any_size_gives_a_picture(shape, channels):
    rng = np.random.default_rng(0)
    blob = np.zeros((*shape, channels), np.uint8)
    blob[shape[0] // 2 :, shape[1] // 2 :] = 255
    for photo in (blob, rng.integers(0, 256, blob.shape, np.uint8)):
        cutout = cut_out(photo)
        assert cutout.size
        assert cutout.dtype == np.uint8


def test_coil_views_are_cropped_and_hand_held_cartons_are_not(data):
    cutouts = [cut_out(load_image(path)) for path in data.glob("coil-100/*__0.png")]
    assert sum(cutout.shape[2] == 4 for cutout in cutouts) >= 97  # a few fill the frame
    assert min(max(cutout.shape) for cutout in cutouts) >= 100
    cartons = [load_image(path) for path in sorted(data.glob("grocery/train/*/*.jpg"))[::8]]
    assert sum(cut_out(photo) is photo for photo in cartons) >= 0.98 * len(cartons)
