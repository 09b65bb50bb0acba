"""What a camera reports from real footage and what that costs, beside OpenCV's MOG2."""

import itertools
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.support import footage
from ommatid_node.sources import Frame
from ommatid_node.sources.files import VideoFile
from ommatid_node.watching.reports import WatchSettings
from ommatid_node.watching.scene import MOST_TRACKS
from ommatid_node.watching.tracker import Tracker
from tests.support import synthetic
from tests.support.pages import publish, table
from toolchain import counter, emulated
from toolchain.machine import PROJECT, run
from toolchain.targets import AARCH64

WARM_UP = 2.0  # seconds
COUNTED = {  # the clip, and the seconds of it that are counted
    "Quiet: an empty road": ("car-detection.mp4", 10.5, 14.5),
    "Busy: fruit on a belt": ("fruit-and-vegetable-detection.gif", 2.0, 6.0),
    "Restless: a fire, and a swinging cube": ("fire-cube.mp4", 12.0, 16.0),
}
FOOTAGE = f"""
## Real footage
An event is found if a report's frame lies within {footage.SLACK} s of its span, one to one. Objects
that are there from the start are not events. The defaults were tuned on these clips, so expect less
on others. CPU time leaves out decoding and the reduction to 640 px. Both watchers get the same
frames in turn, on one thread, and Ommatid's time includes making its cutouts.

The baseline is MOG2 with shadows, on blurred frames of 160 px at up to 15 a second, with a learning
rate of 0.004, then opening and closing. Blobs over 0.3% of the frame join tracks by overlap. A
track of four frames or more is reported at its largest frame that is clear of the border.
"""
SOURCES = """
The clips are not in this repository. `$OMMATID_DATA/footage/events.json` maps each file's name to
its `events`, a list of `{"from", "to"}` in seconds. The clips come from
these repositories on GitHub:
"""
ARM = """
## Instructions on aarch64
Counted by a QEMU plugin over four seconds of a clip, Python's own included, and decoding not.
Instructions are not cycles: real boards have not been timed.
"""
MEMORY = f"""
## Memory
Composited 320×240 frames at 30 a second. Once a minute an object passes, and another rests and
goes. A camera follows at most {MOST_TRACKS} tracks.
"""


def frames_of(clip: Path) -> Iterator[Frame]:
    source = VideoFile(clip, loop=False)
    return itertools.takewhile(bool, map(source.read, itertools.repeat(0)))


def score(clip: Path, events: list[footage.Span]) -> np.ndarray:
    """Return the clip's seconds and events, then each watcher's found, extra and CPU seconds."""
    watchers = Tracker(WatchSettings()), footage.Baseline()
    reports, spent = ([], []), [0.0, 0.0]
    for frame in frames_of(clip):
        for index, watcher in enumerate(watchers):
            start = time.process_time()
            reports[index].extend(watcher.update(*frame))
            spent[index] += time.process_time() - start
    ours = [report.captured for report in reports[0] + watchers[0].finish()]
    row = [frame.time, len(events)]
    for times, seconds in zip((ours, reports[1] + watchers[1].finish()), spent, strict=True):
        found = footage.found(events, times)
        row += [found, len(times) - found, seconds]
    return np.array(row)


def footage_section() -> str:
    scores = {f"`{clip.name}`": score(clip, events) for clip, events in footage.clips().items()}
    scores["**All**"] = sum(scores.values())
    rows = []
    for name, (seconds, events, *results) in scores.items():
        rows.append([name, f"{seconds:.0f}", f"{events:.0f}"])
        for found, extra, spent in (results[:3], results[3:]):
            rows[-1] += [f"{found:.0f}", f"{extra:.0f}", f"{1e3 * spent / seconds:.1f}"]
    columns = ["Found", "Extra", "CPU ms a second"]
    header = ["Clip", "Seconds", "Events", *columns, "Baseline: found", "Extra", "CPU ms a second"]
    return "\n\n".join([FOOTAGE.strip(), table(header, rows), SOURCES.strip(), footage.sources()])


def arm_section(folder: Path) -> str:
    clips = {clip.name: clip for clip in footage.clips()}
    files = []
    for name, start, end in COUNTED.values():
        before = itertools.takewhile(
            lambda frame, end=end: frame.time < end, frames_of(clips[name])
        )
        pictures, times = zip(*(f for f in before if f.time >= start - WARM_UP), strict=True)
        files.append(folder / f"{name}.npz")
        np.savez(files[-1], frames=pictures, times=times, warm_up=np.searchsorted(times, start))
    python = emulated.python(AARCH64, plugin=str(counter.plugin()))
    job, counts = PROJECT / "toolchain/counted_watching.py", folder / "counts"
    run(
        python,
        "-P",
        job,
        *files,
        OMMATID_COUNTS=str(counts),
        OPENBLAS_NUM_THREADS="1",
        PYTHONPATH="",
    )
    reports = counts.read_text().split("end\n")[:-1]
    rows = [
        [title, f"{sum(counter.by_address(report, 1).values()) / (end - start) / 1e6:.0f}"]
        for (title, (_, start, end)), report in zip(COUNTED.items(), reports, strict=True)
    ]
    return ARM + "\n" + table(["Scene", "Million instructions a second"], rows)


def memory_section(frames: int) -> str:
    empty, thing = synthetic.empty_scene(0), synthetic.render(3, 30, 200)
    passing = [synthetic.place(empty, thing, (15 * step - 40, 300), 120) for step in range(48)]
    shown = [empty, synthetic.place(empty, thing), *passing]
    bare, resting, *passing = (cv2.resize(frame, (320, 240)) for frame in shown)
    minute = [bare] * 552 + passing + [bare] * 600 + [resting] * 300 + [bare] * 300
    tracker, reports, rows = Tracker(WatchSettings()), 0, []
    for number, frame in enumerate(itertools.islice(itertools.cycle(minute), frames), 1):
        reports += len(tracker.update(frame, number / 30))
        if number in (frames // 10, frames // 2, frames):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            rows.append(
                [f"{number:,}", f"{reports:,}", f"{pages * resource.getpagesize() / 1e6:.1f}"]
            )
    return MEMORY + "\n" + table(["Frames", "Reports", "Resident MB, the whole benchmark's"], rows)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    memory = memory_section(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        publish("watching", "Watching", footage_section(), arm_section(Path(scratch)), memory)
