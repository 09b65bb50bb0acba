import tracemalloc
from functools import cache

import cv2
import numpy as np
import pytest

from ommatid_node.watching.foreground import cut_out
from ommatid_node.watching.reports import WatchSettings
from ommatid_node.watching.tracker import TRACKS_REMEMBERED, Tracker
from tests.support.stage import assert_shows, clutter, room, standing

COLA, CHERRY, CEREAL, TEA, VASE, PUMPKIN = 0, 1, 3, 4, 8, 10
backgrounds = pytest.mark.parametrize("background", [room, clutter])


@cache
def noise(number, shape):
    return (3 * np.random.default_rng(number).standard_normal(shape, np.float32)).astype(np.int8)


class Camera:
    def __init__(self, first, rate=10):
        self.tracker, self.rate, self.frames = Tracker(WatchSettings("rest")), rate, 0
        self.now = 0.0
        assert self.sees(first) == []

    def sees(self, frames, seconds=1.0):
        """Show one frame for a while, or a list of frames once. Return what arrives."""
        if isinstance(frames, np.ndarray):
            frames = [frames] * max(2, round(seconds * self.rate))
        arrivals = []
        for frame in frames:
            self.frames += 1
            self.now += 1 / self.rate
            noisy = cv2.add(frame, noise(self.frames % 3, frame.shape), dtype=cv2.CV_8U)
            arrivals += self.tracker.update(noisy, self.now)
        return [report.cutout for report in arrivals]

    @property
    def cutout(self):
        return (self.tracker.in_view() or [None])[0]

    def waits(self, frame, seconds):
        """Let a long time pass in few frames."""
        rate, self.rate = self.rate, 20 / seconds
        arrivals = self.sees(frame, seconds)
        self.rate = rate
        return arrivals


def exposed(frame, gain, offset=0):
    return np.clip(frame * np.float32(gain) + offset, 0, 255).astype(np.uint8)


def shifted(frame, right, down):
    shift = np.float32([[1, 0, right], [0, 1, down]])
    return cv2.warpAffine(frame, shift, (640, 480), borderMode=cv2.BORDER_REFLECT)


@backgrounds
@pytest.mark.parametrize("rate", [1, 10, 60])
def test_each_arrival_is_reported_once_at_any_frame_rate(background, rate):
    camera = Camera(background(), rate)
    for _ in range(2):
        [cutout] = camera.sees(standing(background(), CEREAL))
        assert_shows(cutout, CEREAL)
        assert camera.sees(standing(background(), CEREAL)) == []
        assert camera.sees(background()) == []
        assert camera.cutout is None


def test_an_object_is_reported_only_when_it_rests_but_can_be_asked_for_before():
    camera = Camera(clutter())
    assert camera.sees([standing(clutter(), VASE, (x, 260)) for x in range(100, 400, 15)]) == []
    assert_shows(camera.cutout, VASE)
    [cutout] = camera.sees(standing(clutter(), VASE, (400, 260)), 0.5)
    assert_shows(cutout, VASE)
    x, y, width, height = camera.tracker.in_view()[1]
    assert (x + width / 2, y + height / 2) == pytest.approx((400, 260), abs=6)


def test_an_object_in_a_trembling_hand_is_reported_once():
    camera = Camera(room())
    tremble = np.random.default_rng(0).integers(-1, 2, (40, 2))
    [cutout] = camera.sees([standing(room(), CEREAL, (320 + x, 260 + y)) for x, y in tremble])
    assert_shows(cutout, CEREAL)


@backgrounds
@pytest.mark.parametrize(
    ("gain", "offset"), [(0.4, 0), (1.9, 0), ((0.8, 1, 1.3), 0), (1, 35), (0.02, 0)]
)
def test_jumps_of_exposure_are_no_arrivals(background, gain, offset):
    camera = Camera(background())
    assert camera.sees(exposed(background(), gain, offset), 8) == []
    assert camera.sees(background(), 2) == []
    [cutout] = camera.sees(standing(background(), TEA))
    assert_shows(cutout, TEA)


@backgrounds
def test_exposure_may_jump_as_an_object_arrives_and_while_it_stays(background):
    camera = Camera(background())
    [cutout] = camera.sees(exposed(standing(background(), TEA), 0.65))
    assert_shows(cutout, TEA)
    assert camera.sees(exposed(standing(background(), TEA), 1.2), 2) == []
    assert camera.sees(background()) == []


@backgrounds
def test_light_that_creeps_across_the_scene_is_followed(background):
    camera = Camera(background(), rate=0.5)
    across = np.linspace(-1, 1, 640)[:, None] * (0.5, 0.6, 0.7)
    evening = [exposed(background(), 1 + step / 30 * across) for step in range(31)]
    assert camera.sees(evening) == []
    [cutout] = camera.sees(standing(evening[-1], PUMPKIN))
    assert_shows(cutout, PUMPKIN)


@backgrounds
def test_a_passer_by_s_shadow_is_no_object(background):
    shadow = cv2.blur(
        cv2.circle(np.ones((480, 640), np.float32), (250, 300), 130, 0.6, -1), (61, 61)
    )
    camera = Camera(background())
    assert camera.sees(exposed(background(), shadow[..., None]), 3) == []
    assert camera.sees(background(), 2) == []


@backgrounds
@pytest.mark.parametrize("shift", [(1, 0), (2, -2), (5, 3), (-14, 9), (150, 90)])
def test_a_nudged_camera_reports_nothing_and_still_works(background, shift):
    camera = Camera(background())
    assert camera.sees(shifted(background(), *shift), 3) == []
    [cutout] = camera.sees(standing(shifted(background(), *shift), TEA))
    assert_shows(cutout, TEA)


@backgrounds
def test_an_object_present_at_the_start_leaves_no_ghost(background):
    camera = Camera(standing(background(), CEREAL))
    assert camera.sees(background(), 2) == []
    assert camera.cutout is None
    [cutout] = camera.sees(standing(background(), COLA))
    assert_shows(cutout, COLA)
    assert camera.sees(background()) == []
    [cutout] = camera.sees(standing(background(), CEREAL))
    assert_shows(cutout, CEREAL)


def test_on_a_plain_ground_the_successor_of_an_object_present_at_the_start_is_seen():
    wall = np.full((480, 640, 3), (150, 160, 165), np.uint8)
    camera = Camera(standing(wall, TEA, height=260))
    [cutout] = camera.sees(standing(wall, COLA))
    assert_shows(cutout, COLA)
    assert camera.sees(wall) == []


@backgrounds
def test_a_direct_swap_is_an_arrival_even_for_a_look_alike(background):
    camera = Camera(background())
    for index in (TEA, COLA, CHERRY):
        [cutout] = camera.sees(standing(background(), index))
        assert_shows(cutout, index)


def test_a_second_object_is_reported_alone():
    camera = Camera(room())
    first = standing(room(), TEA, (170, 260))
    camera.sees(first)
    [cutout] = camera.sees(standing(first, COLA, (480, 260)))
    assert_shows(cutout, COLA)
    assert camera.sees(first) == []
    assert_shows(camera.cutout, TEA)


def test_something_that_passes_in_front_does_not_repeat_the_report():
    camera = Camera(room())
    resting = standing(room(), VASE)
    camera.sees(resting)
    passing = [standing(resting, PUMPKIN, (x, 280), 150) for x in range(-100, 760, 30)]
    assert camera.sees(passing) + camera.sees(resting, 2) == []


def test_ceaseless_motion_elsewhere_does_not_hold_up_a_report():
    def with_fan(frame):
        return [standing(frame, 12, (70 + 12 * (step % 5), 80), 90) for step in range(15)]

    camera = Camera(room())
    assert camera.sees(with_fan(room())) == []
    [cutout] = camera.sees(with_fan(standing(room(), COLA)))
    assert_shows(cutout, COLA)


@backgrounds
@pytest.mark.parametrize("successor", [None, COLA])
def test_an_object_may_stay_for_an_hour_and_then_leave_or_be_swapped(background, successor):
    camera = Camera(background())
    camera.sees(standing(background(), TEA))
    assert camera.waits(exposed(standing(background(), TEA), 0.8), 3600) == []
    assert_shows(camera.cutout, TEA)
    if successor is not None:
        [cutout] = camera.sees(standing(background(), successor))
        assert_shows(cutout, successor)
    assert camera.sees(background(), 2) == []
    assert camera.cutout is None


def test_what_has_long_stayed_is_left_out_of_the_next_object_s_cutout():
    camera = Camera(room())
    furnished = standing(room(), TEA, (250, 220))
    camera.sees(furnished)
    camera.waits(furnished, 240)
    [cutout] = camera.sees(standing(furnished, COLA))
    assert_shows(cutout, COLA)


@pytest.mark.parametrize("level", [0, 25, 255])
def test_live_and_still_cutouts_agree(level):
    plain = np.full((480, 640, 3), level, np.uint8)
    [live] = Camera(plain).sees(standing(plain, PUMPKIN))
    assert_shows(live, PUMPKIN)
    assert live.shape == pytest.approx(cut_out(standing(plain, PUMPKIN)).shape, abs=8)


@pytest.mark.parametrize("size", [(1920, 1080), (241, 427), (160, 120)])
def test_frames_may_have_any_size_and_change_it(size):
    camera = Camera(room())
    empty = cv2.resize(room(), size, interpolation=cv2.INTER_AREA)
    assert camera.sees(empty, 0.3) == []
    height = size[1] // 2
    [cutout] = camera.sees(standing(empty, CEREAL, (size[0] // 2, height), height), 0.5)
    assert_shows(cutout, CEREAL, height)


@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (9, 5)])
def test_tiny_frames_do_no_harm(shape):
    tracker, rng = Tracker(WatchSettings()), np.random.default_rng(0)
    assert tracker.in_view() is None
    for step in range(8):
        if step % 2 == 0:
            frame = rng.integers(0, 256, (*shape, 3), np.uint8)
        for found in (*tracker.update(frame, step), tracker.in_view()):
            assert found is None or found[0].size


def test_memory_stays_flat():
    camera, shown = Camera(room(), rate=3), standing(room(), COLA)
    tracemalloc.start()
    sizes = []
    for _ in range(12):
        camera.sees(shown), camera.sees(room())
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[TRACKS_REMEMBERED] < 100_000


@pytest.mark.parametrize("level", [0, 25])
def test_an_object_may_fill_the_frame(level):
    camera = Camera(np.full((128, 128, 3), level, np.uint8))
    backdrop = np.full((128, 128, 3), 25, np.uint8)
    for index in (TEA, 12):
        [cutout] = camera.sees(standing(backdrop, index, (64, 64), 126))
        assert_shows(cutout, index, 126)


def test_a_long_object_may_reach_across_the_frame():
    frame = clutter().copy()
    frame[200:290] = 30, 40, 220
    [cutout] = Camera(clutter()).sees(frame)
    assert cutout.shape == pytest.approx((90, 640, 4), abs=6)


@backgrounds
def test_a_quick_succession_of_objects_in_one_place_does_not_make_it_scenery(background):
    tracker, shown = Tracker(WatchSettings()), [COLA, CEREAL, TEA, VASE, PUMPKIN] * 3
    frames = [f for i in shown for f in [background()] + [standing(background(), i)] * 2]
    reports = [report for n, frame in enumerate(frames) for report in tracker.update(frame, n / 3)]
    for report, index in zip(reports, shown, strict=True):
        assert_shows(report.cutout, index)
