"""Composited scenes in which things move, and so do the camera, the light and the scenery."""

from functools import cache

import cv2
import numpy as np
import pytest

from ommatid_node.watching.reports import WatchSettings
from ommatid_node.watching.scene import MOST_TRACKS
from ommatid_node.watching.tracker import Tracker
from tests.support import synthetic
from tests.support.stage import assert_shows, clutter, room, sprite, standing

COLA, CEREAL, TEA, VASE, PUMPKIN = 0, 3, 4, 8, 10
SKIN = 110, 140, 200
pytestmark = pytest.mark.native_only


@cache
def noise(number, shape):
    return (3 * np.random.default_rng(number).standard_normal(shape, np.float32)).astype(np.int8)


def watch(picture_at, seconds, rate=10, tracker=None, **settings):
    tracker, reports = tracker or Tracker(WatchSettings(**settings)), []
    for number in range(round(seconds * rate)):
        frame = picture_at(number / rate)
        noisy = cv2.add(frame, noise(number % 3, frame.shape), dtype=cv2.CV_8U)
        reports += tracker.update(noisy, number / rate)
    return reports + tracker.finish()


def middle(report):
    return report.box.x + report.box.width / 2, report.box.y + report.box.height / 2


def placed(frame, index, x, y, height):
    return standing(frame, index, (round(x), round(y)), height) if -150 < x < 790 else frame


def crossing(t, index=VASE, start=0.5, speed=300, y=300, height=120, on=None):
    return placed(room() if on is None else on, index, speed * (t - start) - 60, y, height)


def with_arm(frame, x, y):
    frame = cv2.line(frame.copy(), (round(x), round(y)), (round(x) + 150, round(y) - 500), SKIN, 36)
    return cv2.circle(frame, (round(x), round(y)), 26, SKIN, -1)


def visits(t):
    """Two objects, in turn."""
    index = CEREAL if 2 <= t < 3.8 else COLA if 4.5 <= t < 6.3 else None
    return room() if index is None else standing(room(), index)


@pytest.mark.parametrize(("rate", "speed"), [(5, 300), (30, 300), (30, 1200), (4, 50)])
def test_a_passing_object_is_reported_once_at_a_frame_in_which_it_is_whole(rate, speed):
    [report] = watch(lambda t: crossing(t, speed=speed), 1.5 + 760 / speed, rate)
    assert_shows(report.cutout, VASE, 120)
    assert middle(report) == pytest.approx((speed * (report.captured - 0.5) - 60, 300), abs=8)
    assert report.entered == pytest.approx(0.5 + 30 / speed, abs=0.25 + 20 / speed)


def test_capture_rest_ignores_what_only_passes():
    assert watch(crossing, 4, capture="rest") == []


@pytest.mark.parametrize(("height", "grain"), [(22, 6), (40, 25)])
def test_small_parts_on_a_moving_textured_belt_are_each_reported_alone(height, grain):
    texture = np.random.default_rng(0).normal(70, grain, (50, 160, 1)).repeat(3, axis=2)
    belt = cv2.resize(texture.clip(0, 255).astype(np.uint8), (640, 200))
    starts = [2 + 0.7 * number for number in range(6)]

    def at(t):
        frame = room().copy()
        frame[220:420] = np.roll(belt, round(250 * t), axis=1)
        for number, start in enumerate(starts):
            frame = crossing(t, PUMPKIN, start, 250, 290 + 50 * (number % 2), height, frame)
        return frame

    reports = watch(at, 9, 15)
    assert [report.entered for report in reports] == pytest.approx(np.add(starts, 0.25), abs=0.3)
    assert all(report.box.height < 1.5 * height for report in reports)


def test_objects_that_meet_and_overlap_are_reported_once_each():
    def at(t):
        return placed(crossing(t, PUMPKIN), CEREAL, 700 - 260 * (t - 0.5), 330, 120)

    rightward, leftward = watch(at, 4.5)
    assert_shows(rightward.cutout, PUMPKIN, 120)
    assert_shows(leftward.cutout, CEREAL, 120)


def test_an_object_that_passes_behind_a_post_is_one_object():
    def at(t):
        return cv2.rectangle(crossing(t, PUMPKIN).copy(), (300, 0), (330, 480), (90, 90, 90), -1)

    assert len(watch(at, 4)) == 1


def test_an_object_too_tall_for_the_frame_is_reported_when_it_crosses():
    assert len(watch(lambda t: crossing(t, COLA, 1, y=240, height=520), 5)) == 1


def test_a_hand_that_only_reaches_in_is_not_reported():
    assert (
        watch(lambda t: with_arm(room(), 300, np.interp(t, [1, 2, 3, 4], [-40, 300, 300, -40])), 5)
        == []
    )


@pytest.mark.parametrize("holding", [0.5, 3])
def test_what_a_hand_brings_is_reported_once_without_it_and_not_as_it_leaves(holding):
    def at(t):
        down = np.interp(t - holding, [1 - holding, 2 - holding, 5, 6], [-150, 300, 300, -150])
        away = np.interp(t - holding, [2, 2.6, 4.2, 4.8], [0, 300, 300, 0])
        return with_arm(placed(room(), CEREAL, 300, down, 160), 300, down - 90 - away)

    [report] = watch(at, holding + 7)
    if holding < 2:
        assert_shows(report.cutout, CEREAL, 160)
    assert report.box.y > 160 and report.left is None
    assert (report.captured < 2 + holding) == (holding > 2)


def test_a_bag_that_a_passer_by_leaves_is_reported_and_so_is_the_passer_by():
    def at(t):
        x = 150 * (t - 1) - 40
        return placed(placed(room(), PUMPKIN, min(x + 25, 300), 345, 40), COLA, x, 290, 150)

    bag, person = watch(at, 7)
    assert middle(bag) == pytest.approx((300, 345), abs=8) and bag.left is None
    assert person.box.height > 140 and person.left


def test_what_stood_there_from_the_start_is_not_reported_as_it_leaves():
    assert watch(lambda t: placed(room(), VASE, 200 + 150 * max(0, t - 2), 300, 120), 7) == []


def test_what_is_passing_at_the_start_leaves_no_ghost():
    reports = watch(lambda t: crossing(t, PUMPKIN, 1.5, on=crossing(t, start=-0.6)), 5)
    assert [report.left is None for report in reports] == [False, False]


def test_a_hard_shadow_that_passes_is_no_object():
    def at(t):
        shade = cv2.circle(
            np.ones((480, 640), np.float32), (round(250 * t) - 300, 250), 80, 0.5, -1
        )
        return (clutter() * shade[..., None]).astype(np.uint8)

    assert watch(at, 5) == []


def swaying(frame, t):
    turn = cv2.getRotationMatrix2D((100, 900), 0.7 * np.sin(5 * t), 1)
    return cv2.warpAffine(frame, turn, (640, 480), borderMode=cv2.BORDER_REFLECT)


def banded(frame, t):
    gains = 1 + 0.2 * np.sin(np.arange(480, dtype=np.float32) / 20 + 4 * t)
    return cv2.multiply(frame, cv2.resize(cv2.merge([gains[:, None]] * 3), (640, 480)), dtype=0)


def flickering(frame, t):
    return cv2.convertScaleAbs(frame, alpha=1 + 0.25 * np.sin(23 * t))


def raining(frame, t):
    frame = frame.copy()
    for x, y in np.random.default_rng(round(100 * t)).integers(0, 640, (60, 2)).tolist():
        cv2.line(frame, (x, y), (x + 6, y + 40), (210, 210, 210), 2)
    return frame


def captioned(frame, t):
    text = f"12:{int(t) * 11 % 60:02}:{int(t / 2) * 37 % 60:02}"
    return cv2.putText(frame.copy(), text, (20, 460), 0, 1.1, (255, 255, 255), 3)


def with_plant(frame, t):
    frame, rng = frame.copy(), np.random.default_rng(0)
    lean = 20 * np.sin(7 * t) * (t % 2.2 < 0.9) + 7 * np.sin(3 * (t // 2.2))
    for up, across in rng.uniform((0.3, 40), (1, 110), (16, 2)):
        centre = round(across + lean * up), round(470 - 200 * up)
        cv2.ellipse(frame, centre, (24, 9), 900 * up + lean, 0, 360, (40, 70 + across, 45), -1)
    return frame


@pytest.mark.parametrize("disturbed", [swaying, banded, flickering, raining, captioned, with_plant])
def test_disturbances_neither_hide_objects_nor_make_any(disturbed):
    reports = watch(lambda t: disturbed(visits(t), t), 8)
    assert [report.entered for report in reports] == pytest.approx([2, 4.5], abs=0.15)
    assert [report.box.height for report in reports] == pytest.approx([200, 200], abs=25)


def test_a_switch_to_night_mode_and_back_repeats_no_report():
    def at(t):
        frame = room() if t < 1 or 7 < t < 8 else standing(room(), TEA if t < 8 else COLA)
        red = frame[..., 2]
        return cv2.merge([red + 3, red, red - 2]) if 3 <= t < 5 else frame  # as codecs tint grey

    tracker = Tracker(WatchSettings())
    reports = [r for n in range(90) for r in tracker.update(at(n / 10), n / 10)]
    assert [report.entered for report in reports] == [1, 8]


@pytest.mark.parametrize("rotate", [90, 180, 270])
def test_a_turned_camera_gives_upright_cutouts_boxes_and_zones(rotate):
    def at(t):
        frame = (
            placed(placed(room(), CEREAL, 150, 300, 200), COLA, 500, 300, 200) if t > 1 else room()
        )
        return np.ascontiguousarray(np.rot90(frame, rotate // 90))

    [report] = watch(at, 2, rotate=rotate, watch=((0, 0.4, 0.5, 0.6),))
    assert_shows(report.cutout, CEREAL)
    assert middle(report) == pytest.approx((150, 300), abs=8)


def test_zones_choose_between_lanes_and_the_frame_that_is_cut_out():
    def at(t):
        return crossing(t, PUMPKIN, y=110, on=crossing(t, y=350))

    assert len(watch(at, 4)) == 2
    [report] = watch(at, 4, ignore=((0, 0, 1, 0.45),), watch=((0.7, 0, 0.3, 1),))
    assert_shows(report.cutout, VASE, 120)
    assert middle(report)[0] >= 0.7 * 640 - 8


@pytest.mark.parametrize(
    "scene", [crossing, lambda t: standing(room(), VASE, height=120) if t > 1 else room()]
)
def test_a_reported_track_has_two_other_frames_to_give(scene):
    tracker = Tracker(WatchSettings())
    [report] = watch(scene, 4, tracker=tracker)
    *others, last = (tracker.another_cutout(report.track) for _ in range(3))
    for cutout in others:
        assert_shows(cutout, VASE, 120)
    assert len({cutout.tobytes() for cutout in (report.cutout, *others)}) == 3
    assert last is None and tracker.another_cutout(report.track + 99) is None


def test_tracks_are_limited_and_a_crowd_of_resting_objects_blocks_no_newcomer():
    tracker, frame, reports = Tracker(WatchSettings()), room(), []
    for number in range(MOST_TRACKS + 6):
        for step in range(3):
            reports += tracker.update(frame, number + step / 3)
        centre = 60 + 100 * (number % 6), 100 + 75 * (number // 6)
        frame = synthetic.place(frame, sprite(PUMPKIN), centre, 46, shadow=0)
        assert len(tracker.tracks) <= MOST_TRACKS
    assert len(reports) == MOST_TRACKS + 5
