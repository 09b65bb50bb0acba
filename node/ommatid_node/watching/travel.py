"""How a blob has moved. Places and steps are complex numbers, in pixels."""

from ommatid_node.watching.background import SIDE
from ommatid_node.watching.blobs import Blob

PASSAGE = 0.15 * SIDE  # how far a passing object must travel
_CROSSING = 0.45 * SIDE  # and one that is never whole in view
_GROWTH, _GROWTH_AT_BORDER = 1.6, 2.5  # the most by which one thing's area changes in a step
_LARGE = 150  # pixels; a larger blob that travels is no chance run of specks


class _Leg:
    def __init__(self) -> None:
        self.progress, self.length, self.steps = 0j, 0.0, 0
        self.surprise = 0.0  # the summed errors of predicting each step from those before

    def add(self, step: complex, surprise: float) -> None:
        self.progress += step
        self.length += abs(step)
        self.surprise += surprise if self.steps else 0
        self.steps += 1


class Travel:
    """A thing keeps its size and its course. Flames, leaves and rain do not."""

    def __init__(self, came_in: bool) -> None:
        self.velocity = 0j  # a second
        self.furthest = 0.0  # the longest stretch in one direction
        self.has_passed = False
        self._came_in = came_in
        self._whole, self._leg = _Leg(), _Leg()
        self._jumpiness = 0.0  # the share of recent steps in which its size jumped

    @property
    def has_crossed(self) -> bool:
        """Whether it went one way across much of the view, as a hand that reaches in does not."""
        return abs(self._whole.progress) > max(_CROSSING, 0.85 * self._whole.length)

    @property
    def is_erratic(self) -> bool:
        return self._jumpiness > 0.33

    def add(self, before: Blob, after: Blob, seconds: float) -> None:
        growth = max(before.area, after.area) / min(before.area, after.area)
        if growth >= (_GROWTH_AT_BORDER if before.contact or after.contact else _GROWTH):
            self._jumpiness += 0.15 * (1 - self._jumpiness)
            return
        self._jumpiness *= 0.85
        step = after.centre - before.centre
        surprise = abs(step - self.velocity * seconds)
        self.velocity += (0.6 if self._whole.steps else 1) * (step / seconds - self.velocity)
        self._whole.add(step, surprise)
        leg = self._leg
        leg.add(step, surprise)
        is_large = after.area > _LARGE
        is_smooth = is_large or leg.surprise < 2 + leg.length / 2
        if not is_smooth or abs(leg.progress) < 0.7 * leg.length - 2:
            self._leg = _Leg()  # it has turned back, or bounced
        elif not self.is_erratic:
            self.furthest = max(self.furthest, abs(leg.progress))
            is_straight = self.has_crossed and leg.surprise < leg.length / 6
            steps = 5 if not self._came_in else 2 if is_large else 3 if is_straight else 5
            self.has_passed |= abs(leg.progress) >= PASSAGE and leg.steps >= steps
