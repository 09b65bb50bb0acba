"""Decides which of a station's views show one object."""

from bisect import bisect, insort
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from ommatid_host.service.protocol.delays import MAX_DELAY, Delay
from ommatid_host.service.protocol.likeness import Impression, Likeness
from ommatid_node.protocol.messages import VIEW_LIFETIME
from ommatid_node.protocol.stays import Stay

MEMORY = VIEW_LIFETIME + 30  # seconds for which a group still claims its late views
_NEIGHBOURS = 16  # groups either side in time that a view is tried against
_CROWD = 4.0  # seconds either side, over which the rate of objects is counted
_QUIET = 0.1  # objects a second, the least that is assumed
_LINGERS = 2.0  # seconds for which an object that was still there is taken to stay
# Densities are per second of gap between two entries, and odds are against a chance meeting.
_TOGETHER = 0.06  # the least density for views that were in sight together, whatever was learnt
_APART = 0.15  # what is left of the density for views that were not, until a delay is certain
_ALONE = 0.3  # the odds that a view's partners missed it, or have yet to report
_CLEAR_LEAD = 2.0  # over the next best group; with less, two sightings beat a wrong fusion
_by_time = attrgetter("time")


class Tracked(NamedTuple):
    slot: int
    stay: Stay
    impression: Impression


@dataclass(slots=True, eq=False)
class Group:
    """The views of one object. It outlives its sighting, to know those that come late."""

    time: float  # of the first view's capture
    slots: int = 0  # a bit for each that has given a view
    tracked: tuple[Tracked, ...] = ()

    def lacks(self, slot: int) -> bool:
        return not self.slots >> slot & 1


class Grouping:
    """`window` is by how many seconds two times may differ and still count as one."""

    def __init__(self) -> None:
        self._groups: list[Group] = []
        self._likeness = Likeness()
        self._delays: dict[tuple[int, int], Delay] = {}  # by lower and higher slot

    def place_instant(self, slot: int, captured: float, window: float) -> tuple[Group, bool]:
        """Return the group of a view that has only a time, and whether that group is new."""
        return self._join(self._nearest(slot, captured, window), slot, captured)

    def place(self, view: Tracked, others: list[int], window: float) -> tuple[Group, bool]:
        """The same for a tracked view. `others` are the slots of the station's other cameras."""
        captured = view.stay.captured
        at = bisect(self._groups, captured, key=_by_time)
        near = self._groups[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS]
        crowd = sum(abs(group.time - captured) < _CROWD for group in near)
        rate = max(_QUIET, (crowd - 1) / _CROWD)
        match = self._best(view, near, rate, window)
        if match is None and (nearest := self._nearest(view.slot, captured, window)):
            match = None if nearest.tracked else nearest
        group, is_new = self._join(match, view.slot, captured)
        group.tracked += (view,)
        self._likeness.learn(view.slot, view.impression)
        for other in others:
            delay = self._delay(view.slot, other)
            delay.learn(view.slot > other, view.stay.entered, view.impression, rate)
        return group, is_new

    def restore(self, views: list[Tracked]) -> None:
        """Add the group of a sighting that an earlier host stored."""
        slots = sum({1 << view.slot for view in views})
        tracked = tuple(view for view in views if not view.stay.is_instant)
        time = min(view.stay.captured for view in views)
        insort(self._groups, Group(time, slots, tracked), key=_by_time)

    def lag(self, slot: int, other: int) -> float:
        """How many seconds after `slot` the other camera usually sees an object."""
        delay = self._delay(slot, other).likeliest()
        return delay if other > slot else -delay

    def forget_old(self, now: float) -> None:
        del self._groups[: bisect(self._groups, now - MEMORY, key=_by_time)]

    def _join(self, group: Group | None, slot: int, captured: float) -> tuple[Group, bool]:
        is_new = group is None
        if group is None:
            insort(self._groups, group := Group(captured), key=_by_time)
        group.slots |= 1 << slot
        return group, is_new

    def _nearest(self, slot: int, captured: float, window: float) -> Group | None:
        """Only the nearest in time may take a view. The next nearest would be another object."""
        at = bisect(self._groups, captured, key=_by_time)
        neighbours = self._groups[max(0, at - 1) : at + 1]
        group = min(neighbours, key=lambda each: abs(each.time - captured), default=None)
        return (
            group if group and abs(group.time - captured) <= window and group.lacks(slot) else None
        )

    def _best(self, view: Tracked, near: list[Group], rate: float, window: float) -> Group | None:
        odds = {
            group: fmean(self._fit(view, each, window) for each in group.tracked) / rate
            for group in near
            if group.tracked
            and group.lacks(view.slot)
            and not any(view.impression.contradicts(each.impression) for each in group.tracked)
        }
        best = max(odds, key=odds.__getitem__, default=None)
        if best is None or odds[best] < _ALONE:
            return None
        rivals = [group for group in odds if odds[group] * _CLEAR_LEAD > odds[best]]
        names = {each.impression.sure_name for group in rivals for each in group.tracked}
        if names == {view.impression.sure_name} != {None}:
            return best  # between objects of one name, a wrong choice changes no answer
        is_clear = any(self._is_clear(view, each, rate) for each in best.tracked)
        return best if len(rivals) == 1 and is_clear else None

    def _fit(self, view: Tracked, other: Tracked, window: float) -> float:
        delay, gap = self._delay(view.slot, other.slot), _gap(view, other)
        density = delay.density(gap)
        last_entry = max(view.stay.entered, other.stay.entered)
        if last_entry <= min(_end(view.stay), _end(other.stay)) + window:
            density = max(density, _TOGETHER)
        elif abs(gap) > MAX_DELAY:
            return 0.0
        else:
            density *= max(_APART, delay.chance(gap))
        return density * self._likeness.ratio(view.impression, other.impression)

    def _is_clear(self, view: Tracked, other: Tracked, rate: float) -> bool:
        """Whether `other` leads the objects before and after it, which may not be reported yet."""
        if rate == _QUIET:
            return True
        chance = self._delay(view.slot, other.slot).chance(_gap(view, other), within=0.5 / rate)
        ratio = max(1.0, self._likeness.ratio(view.impression, other.impression))
        return chance * ratio >= _CLEAR_LEAD * (1 - chance)

    def _delay(self, slot: int, other: int) -> Delay:
        pair = min(slot, other), max(slot, other)
        if pair not in self._delays:
            self._delays[pair] = Delay(self._likeness)
        return self._delays[pair]


def _gap(one: Tracked, other: Tracked) -> float:
    """From the entry at the lower slot to that at the higher."""
    return (other.stay.entered - one.stay.entered) * (1 if one.slot < other.slot else -1)


def _end(stay: Stay) -> float:
    return stay.captured + _LINGERS if stay.left is None else stay.left
