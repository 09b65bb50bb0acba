"""Tables and figures, in the forms that every part of the reproduction writes."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matplotlib.figure import Figure


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


@contextmanager
def figure_at(path: Path, size: tuple[float, float] = (6.4, 4)) -> Iterator[Figure]:
    figure = Figure(figsize=size, layout="constrained")
    yield figure
    figure.savefig(path, dpi=110)
