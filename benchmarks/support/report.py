"""Timing, and where the image sets are."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path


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
