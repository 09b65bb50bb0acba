"""Counts the instructions that emulated ARM code executes, and says where they went."""

import json
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from toolchain import emulated
from toolchain.machine import PROJECT, cached, fingerprint, run
from toolchain.targets import Target
from toolchain.wheel import node_library

_PLUGIN = PROJECT / "toolchain/counter.c"
_LIBRARIES = {"numpy": "(NumPy)", "cv2": "(OpenCV)", "opencv": "(OpenCV)", "libc.": "(C library)"}


@dataclass
class Cost:
    """Instructions a view, by C function, and in our kernels also by source line."""

    functions: dict[str, float]
    lines: dict[str, float]

    @property
    def total(self) -> float:
        return sum(self.functions.values())


def count(
    target: Target, profile: Path, images: list[Path], jobs: list[str], scalar: bool = False
) -> dict[str, Cost]:
    """Run the named jobs of counted.py on these images, and return the mean cost of each."""
    flags = target.scalar_flags if scalar else ""
    python = emulated.python(target, flags, plugin=str(plugin()))
    with tempfile.NamedTemporaryFile("r") as counts:
        maps = run(
            *(python, "-P", PROJECT / "toolchain/counted.py", profile, json.dumps(jobs), *images),
            OMMATID_COUNTS=counts.name,
            OPENBLAS_NUM_THREADS="1",
            PYTHONHASHSEED="0",
        )
        reports = counts.read().split("end\n")[:-1]
    kernels = node_library(target, flags) / "ommatid_native/_kernels.abi3.so"
    return {
        job: _attribute(by_address(report, len(images)), maps, kernels, target)
        for job, report in zip(jobs, reports, strict=True)
    }


def plugin() -> Path:
    def build(folder: Path) -> None:
        run("cc", "-O2", "-shared", "-fPIC", _PLUGIN, "-o", folder / "counter.so")

    return cached("counter", fingerprint(_PLUGIN), build) / "counter.so"


def by_address(report: str, views: int) -> dict[int, float]:
    executed: Counter[int] = Counter()
    for line in report.splitlines():
        times, *addresses = map(int, line.split())
        for address in addresses:
            executed[address] += times
    return {address: times / views for address, times in executed.items()}


def _attribute(executed: dict[int, float], maps: str, kernels: Path, target: Target) -> Cost:
    cost = Cost(defaultdict(float), defaultdict(float))
    regions = [(line.split()[0].split("-"), line.split()[-1]) for line in maps.splitlines()]
    ours: dict[int, float] = {}
    base = min(int(start, 16) for (start, _), file in regions if file.endswith(kernels.name))
    for (start, end), file in regions:
        span = range(int(start, 16), int(end, 16))
        inside = {address: times for address, times in executed.items() if address in span}
        if file.endswith(kernels.name):
            ours |= {address - base: times for address, times in inside.items()}
        elif inside:
            name = next((name for part, name in _LIBRARIES.items() if part in file), "(Python)")
            cost.functions[name] += sum(inside.values())
    # For each address, addr2line prints it, and then a function and a line for each level of
    # inlining, innermost first.
    places = run(
        *(f"{target.triplet}-addr2line", "--addresses", "--functions", "--inlines", "--basenames"),
        f"--exe={kernels}",
        stdin="".join(f"{address:#x}\n" for address in ours),
    )
    for times, place in zip(ours.values(), f"\n{places}".split("\n0x")[1:], strict=True):
        levels = place.splitlines()[1:]
        cost.functions[levels[-2]] += times
        pairs = zip(levels[::2], levels[1::2], strict=True)
        function, line = next(pair for pair in pairs if "arm_neon.h" not in pair[1])
        cost.lines[f"{line.split()[0]} {function}"] += times
    return cost
