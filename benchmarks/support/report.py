"""Timing, and the pages that hold every published figure."""

import os
import platform
import re
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

PAGES = Path(__file__).parents[2] / "docs" / "benchmarks"


def data_folder() -> Path:
    if "OMMATID_DATA" not in os.environ:
        sys.exit("set OMMATID_DATA to a folder that holds coil-100/ and grocery/")
    return Path(os.environ["OMMATID_DATA"])


def race(runners: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Return each runner's best time in seconds. They take turns, so that drift hits all alike."""
    best = dict.fromkeys(runners, float("inf"))
    for _ in range(rounds):
        for name, run in runners.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish(name: str, title: str, *sections: str, command: str = "") -> None:
    """Print a benchmark's page, and write it to docs/benchmarks/`name`.md."""
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    origin = (
        f"Written by `{command or f'make bench ONLY={name}'}` "
        f"on {cpu[1] if cpu else 'an unnamed CPU'} "
        f"({platform.machine()}, {os.cpu_count()} cores), Python {platform.python_version()}."
    )
    page = "\n\n".join([f"# {title}", *(section.strip() for section in sections), origin]) + "\n"
    print(page)
    PAGES.mkdir(parents=True, exist_ok=True)
    (PAGES / f"{name}.md").write_text(page)
