"""A real node whose watcher is scripted, so that the soak run knows what every camera saw.

It prints the objects whose views it holds unconfirmed, as a JSON line whenever they change.
"""

import json
import logging
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from ommatid_node.camera.config import load_config
from ommatid_node.camera.loop import Node
from ommatid_node.links import RadioSettings, open_link
from ommatid_node.signals import Stop
from ommatid_node.watching.foreground import cut_out
from ommatid_node.watching.reports import Report
from tests.support import synthetic
from tests.support.deployment import OBJECTS

PERIOD = 1.5  # seconds; object n passes at n times this, on the wall clock
_STAGGER, _STAY = 0.2, 0.8  # seconds from one camera to the next, and in view


def object_at(wall_time):
    return round(wall_time / PERIOD)


class ScriptedWatcher:
    source = SimpleNamespace(live=True, stills=False, finding=None)
    finished, next_look = False, 0.0

    def __init__(self, slot):
        self.protocol = None
        self._lag, self._held = (slot - 1) * _STAGGER, []
        self._next = object_at(time.time()) + 1
        angle = 10 + 120 * slot
        self._cutouts = [cut_out(synthetic.photo(n, angle)) for n in range(len(OBJECTS))]

    def look(self, trigger):
        now, number = time.monotonic(), self._next
        self.next_look = now + 0.05
        views = [*self.protocol._kept, *self.protocol._queued]
        held = [view.track for view in views if not view.settled]
        late = time.time() - number * PERIOD - self._lag
        if late >= 0:
            self._next += 1
            held.append(number)
        if held != self._held:
            self._held = held
            print(json.dumps(held), flush=True)
        cutout, captured = self._cutouts[number % len(OBJECTS)], now - late
        return [Report(cutout, captured, captured - _STAY, None, number)] if late >= 0 else []

    def another_cutout(self, track):
        return None


def main():
    logging.basicConfig(level=logging.INFO)
    config = load_config(Path(sys.argv[1]))
    print("null", flush=True)  # marks a new run
    with open_link(config.link, RadioSettings(config.pan, config.channel, config.address)) as link:
        watcher = ScriptedWatcher(config.slot)
        node = Node(config, link, watcher, Stop())
        watcher.protocol = node._protocol
        node.run()


if __name__ == "__main__":
    main()
