"""Draws an evaluation."""

import io
import textwrap
import warnings
from collections import Counter
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ommatid_host.evaluation.scores import Evaluation
from ommatid_host.recognition.model import Model
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out

MATRIX_OBJECTS = 40
PAIRS = 6
_EXAMPLES = 3
_STYLE = {
    "text.parse_math": False,  # names may hold dollar signs
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "savefig.dpi": 110,
}


def draw_all(evaluation: Evaluation, model: Model, folder: Path) -> list[Path]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figures = {
            folder / "accuracy.png": _accuracy(evaluation),
            folder / "confusion-matrix.png": _matrix(evaluation),
            folder / "confused-pairs.png": _pairs(evaluation, model),
        }
        for path, figure in figures.items():
            figure.savefig(path)
    return list(figures)


def _short(name: str, half: int = 16) -> str:
    return name if len(name) <= 2 * half else f"{name[: half - 1]}…{name[-half:]}"


def _accuracy(evaluation: Evaluation) -> Figure:
    figure = Figure(figsize=(6.4, 4))
    axes = figure.subplots()
    budgets = [score.budget for score in evaluation.scores]
    for field in ("three_views", "one_view"):
        shares = [getattr(score, field) for score in evaluation.scores]
        if None not in shares:
            axes.plot(budgets, shares, "o-", label=field.replace("_", " "), clip_on=False)
    axes.set(title="Accuracy against bytes", xlabel="Payload bytes a view", xticks=budgets)
    axes.set_ylabel("Likeliest object is right")
    low, high = axes.get_ylim()
    axes.set_ylim(max(0, min(low, 0.95)), min(high, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    if axes.lines:
        axes.legend(frameon=False)
    return figure


def _matrix(evaluation: Evaluation) -> Figure:
    trouble: Counter[str] = Counter()
    for confusion in evaluation.confusions:
        trouble.update(dict.fromkeys((confusion.shown, confusion.taken_for), len(confusion.photos)))
    worst = set(sorted(evaluation.tested, key=lambda name: -trouble[name])[:MATRIX_OBJECTS])
    names = [name for name in evaluation.tested if name in worst]
    tested = np.array([evaluation.tested[name] for name in names])
    counts = np.diag(tested)
    for confusion in evaluation.confusions:
        if confusion.shown in worst:
            row = names.index(confusion.shown)
            counts[row, row] -= len(confusion.photos)
            if confusion.taken_for in worst:
                counts[row, names.index(confusion.taken_for)] = len(confusion.photos)

    labels = [_short(name) for name in names]
    side = max(4.5, 1.5 + 0.22 * len(names) + 0.07 * max(map(len, labels)))
    figure = Figure(figsize=(side, side))
    axes = figure.subplots()
    # Right answers are blue and mistakes red. The root keeps a rare mistake visible.
    shades = np.sqrt(counts / np.maximum(tested, 1)[:, None]) * (2 * np.eye(len(names)) - 1)
    axes.imshow(shades, cmap="RdBu", vmin=-1.2, vmax=1.2)
    for row, column in np.argwhere(counts):
        colour = "white" if abs(shades[row, column]) > 0.65 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", size=7, color=colour)
    axes.set_xticks(range(len(names)), labels, rotation=90, size=8)
    axes.set_yticks(range(len(names)), labels, size=8)
    everyone = len(evaluation.tested)
    subset = f": the {len(names)} most confused of {everyone}" if len(names) < everyone else ""
    axes.set(title=f"Single views{subset}", xlabel="Taken for", ylabel="Shown")
    return figure


def _pairs(evaluation: Evaluation, model: Model) -> Figure:
    pairs = evaluation.confusions[:PAIRS]
    figure = Figure(figsize=(8, 0.5 + 1.9 * len(pairs)))
    if not pairs:
        figure.suptitle("No object was taken for another")
        return figure
    figure.suptitle("Mistaken photos, cut out as the recogniser saw them")
    grid = figure.subplots(len(pairs), _EXAMPLES + 1, squeeze=False)
    for pair, row in zip(pairs, grid, strict=True):
        for axes in row:
            axes.set_axis_off()
        for axes, path in zip(row[:-1], pair.photos, strict=False):
            cutout = cut_out(load_image(path))
            axes.imshow(cutout[..., [2, 1, 0, 3][: cutout.shape[2]]])
            axes.set_title(_short(Path(str(path)).name, 12), size=7, y=-0.16, color="dimgray")
        share = f"{len(pair.photos)} of {evaluation.tested[pair.shown]}"
        caption = row[0].text(0, 1.05, f"{_short(pair.shown)}: {share}", transform=row[0].transAxes)
        caption.set_in_layout(False)  # or a long one widens its column
        row[-1].set_title(
            textwrap.fill(f"taken for {_short(pair.taken_for)}", 26), size=9, color="firebrick"
        )
        if portrait := model.portrait(pair.taken_for):
            row[-1].imshow(load_image(io.BytesIO(portrait))[..., ::-1])
    return figure
