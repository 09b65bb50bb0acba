"""The phase transition: how many nonzeros a number of Gaussian measurements can recover."""

from itertools import product
from pathlib import Path

import numpy as np
from scipy.stats import norm

from ommatid_host.progress import progress
from ommatid_host.reproduce.output import figure_at, write_csv
from ommatid_host.solvers import PFP

WORDS = 240
SHARES = (np.arange(12) + 0.5) / 12  # of both axes
METHOD = f"""
Synthetic: the share of trials in which PFP recovers k nonzeros of D = {WORDS} exactly from d
Gaussian measurements. The line is the limit of ℓ1 minimisation for large D (Donoho and Tanner). The
cross marks one view of the table above, which lies just inside the limit for nonnegative x, and
outside that for signed x.
"""


def theory(signed: bool) -> tuple[np.ndarray, np.ndarray]:
    """d/D and k/d along the limit, from the statistical dimension of the ℓ1 descent cone."""
    density, cut = np.c_[np.linspace(0.001, 0.999, 300)], np.linspace(0, 4, 400)
    tail = (1 + cut**2) * norm.sf(cut) - cut * norm.pdf(cut)
    rows = (density * (1 + cut**2) + (1 - density) * (1 + signed) * tail).min(axis=1)
    return rows, density[:, 0] / rows


def exact_shares(rng: np.random.Generator, rows: int, signed: bool, trials: int) -> list[float]:
    """The share of exact recoveries from `rows` measurements, for each k/d of `SHARES`."""
    matrix = rng.normal(size=(rows, WORDS))
    nonzeros = np.maximum(1, np.rint(SHARES * rows))
    shape = len(SHARES), trials, WORDS
    xs = rng.uniform(0.1, 1, shape) * (rng.random(shape).argsort() < nonzeros[:, None, None])
    xs = (xs * rng.choice([-1, 1], shape) if signed else xs).reshape(-1, WORDS)
    errors = abs(PFP(matrix, signed=signed).solve(xs @ matrix.T) - xs).max(axis=1)
    return (errors < 1e-6).reshape(shape[:2]).mean(axis=1).tolist()


def run(out: Path, trials: int, seed: int) -> str:
    """Write phase-transition.csv and .png, and return their section in Markdown."""
    rng = np.random.default_rng(seed)
    columns = list(product((False, True), SHARES))
    exact = [
        exact_shares(rng, round(share * WORDS), signed, trials)
        for signed, share in progress(columns, "Mapping the phase transition")
    ]
    records = [
        [int(signed), round(share, 4), round(load, 4), round(rate, 4)]
        for (signed, share), rates in zip(columns, exact, strict=True)
        for load, rate in zip(SHARES, rates, strict=True)
    ]
    write_csv(out / "phase-transition.csv", ["signed", "d/D", "k/d", "exact"], records)
    with figure_at(out / "phase-transition.png", (8.4, 3.8)) as figure:
        panels = figure.subplots(1, 2, sharey=True)
        for signed, grid in enumerate(np.reshape(exact, (2, len(SHARES), -1))):
            axes = panels[signed]
            image = axes.imshow(grid.T, "Blues", origin="lower", extent=(0, 1, 0, 1), clim=(0, 1))
            axes.plot(*theory(bool(signed)), color="darkorange")
            axes.plot(0.2, 0.3, "x", color="red")
            axes.set(title="Signed" if signed else "Nonnegative", xlim=(0, 1), ylim=(0, 1))
            axes.set_xlabel("Measurements a word, d/D")
        panels[0].set_ylabel("Nonzeros a measurement, k/d")
        figure.colorbar(image, ax=panels, label=f"Exact, of {trials} trials")
    return f"## The phase transition\n{METHOD}\n![Phase transition](phase-transition.png)"
