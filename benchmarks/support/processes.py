"""The cost of a whole command, start-up included."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # peak resident memory
    output: bytes


def cost_of(module: str, *arguments: object, stdin: bytes = b"") -> Cost:
    """Run `python -m module arguments`."""
    with tempfile.TemporaryDirectory() as folder:
        memory = Path(folder, "memory")
        # A child's peak starts at its parent's, so a small process has to stand between.
        command = [sys.executable, "-Sc", _RELAY, memory, sys.executable, "-m", module, *arguments]
        before, start = os.times(), time.perf_counter()
        done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True)
        seconds, after = time.perf_counter() - start, os.times()
        if done.returncode:
            sys.exit(done.stderr.decode())
        cpu_seconds = sum(after[2:4]) - sum(before[2:4])
        return Cost(seconds, cpu_seconds, int(memory.read_text()) / 1024, done.stdout)


_RELAY = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(str(usage.ru_maxrss))
sys.exit(status != 0)
"""
