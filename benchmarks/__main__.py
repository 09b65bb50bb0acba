"""Runs the named benchmarks, or all, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

names = sys.argv[1:] or sorted(
    path.stem for path in Path(__file__).parent.glob("*.py") if not path.stem.startswith("_")
)
failed = [
    name
    for name in names
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode
]
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
