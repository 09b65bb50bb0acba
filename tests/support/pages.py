"""The pages that hold every published figure."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

PAGES = Path(__file__).parents[2] / "docs" / "benchmarks"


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
