"""The paper's table: three cameras see views with a common part and an innovation each."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ommatid_host.progress import progress
from ommatid_host.reproduce import baselines
from ommatid_host.reproduce.output import markdown_table, write_csv
from ommatid_host.solvers import PFP, SIM

WORDS, MEASUREMENTS, CAMERAS = 1000, 200, 3
SPARSITIES = (60, 0), (40, 20), (30, 30)  # common, innovation
WRONG, EXACT = 0.01, 1e-6  # errors of one entry
MMV_SHARE = 20  # MMV is slow, so it runs on one trial in this many
PUBLISHED = {
    ("OMP", "ℓ0"): (56.14, 56.14, 56.14),
    ("OMP", "ℓ2"): (1.76, 1.76, 1.76),
    ("PFP", "ℓ0"): (3.48, 3.48, 3.48),
    ("MMV", "ℓ2"): (1.84, 3.10, 3.67),
    ("SIM", "ℓ0"): (1.85, 1.65, 1.95),
    ("SIM", "ℓ2"): (0.02, 0.02, 0.02),
}
METHOD = f"""
Synthetic: {CAMERAS} cameras, each with its own Gaussian matrix of {MEASUREMENTS}×{WORDS}. A view
has 60 nonzeros, uniform from 0.1 to 1; the columns give how many are common and how many its own.
The slides define neither their values nor their errors, so compare the order of the methods, not
the digits. The published figures are in brackets. Ours are:

- **ℓ0:** the number of entries of a view that are off by more than {WRONG}, on average.
- **ℓ2:** ‖x̂ − x‖₂ of a view, on average.
- **exact:** the share of trials in which every entry of all three views is within {EXACT:g}.

MP, OMP and PFP recover each view alone. PFP and SIM know that x ≥ 0, and the others do not. MMV
needs one matrix for all cameras, and is scikit-learn's multi-task lasso with a small penalty, so it
is never exact. It runs on one trial in {MMV_SHARE}.
"""


def draw_views(rng: np.random.Generator, common: int, innovation: int) -> np.ndarray:
    """One trial's views, a row for each camera."""
    views = np.zeros((CAMERAS, WORDS))
    shared, others = np.split(rng.permutation(WORDS), [common])
    views[:, shared] = rng.uniform(0.1, 1, common)
    for view in views:
        view[rng.choice(others, innovation, replace=False)] = rng.uniform(0.1, 1, innovation)
    return views


def _recover(matrices: np.ndarray, views: np.ndarray) -> dict[str, np.ndarray]:
    """Each method's estimate of `views`, which are trials × cameras × words."""
    ys = [views[:, camera] @ matrix.T for camera, matrix in enumerate(matrices)]
    alone = {
        "MP": baselines.matching_pursuit,
        "OMP": baselines.orthogonal_matching_pursuit,
        "PFP": lambda matrix, y: PFP(matrix).solve(y),
    }
    found = {name: np.stack(list(map(solve, matrices, ys)), 1) for name, solve in alone.items()}
    shared = matrices[0]
    mmv = baselines.multiple_measurement_vectors(shared, views[0] @ shared.T)
    return found | {"MMV": mmv[None], "SIM": SIM(list(matrices)).solve(ys)}


def measure(trials: int, seed: int) -> dict[tuple[str, str], list[float]]:
    """Each method's errors, with a figure for each of `SPARSITIES`."""
    rng = np.random.default_rng(seed)
    errors: dict[str, dict[tuple[int, int], list[np.ndarray]]] = defaultdict(
        lambda: defaultdict(list)
    )
    rounds = [(sparsity, first) for sparsity in SPARSITIES for first in range(0, trials, MMV_SHARE)]
    for sparsity, first in progress(rounds, "Simulating"):
        matrices = rng.normal(size=(CAMERAS, MEASUREMENTS, WORDS)) / np.sqrt(MEASUREMENTS)
        count = min(MMV_SHARE, trials - first)
        views = np.array([draw_views(rng, *sparsity) for _ in range(count)])
        for method, found in _recover(matrices, views).items():
            errors[method][sparsity].append(abs(found - views[: len(found)]))
    scores = {}
    for method, by_sparsity in errors.items():
        columns = [np.concatenate(parts) for parts in by_sparsity.values()]
        scores[method, "ℓ0"] = [(error > WRONG).sum(axis=2).mean() for error in columns]
        scores[method, "ℓ2"] = [np.linalg.norm(error, axis=2).mean() for error in columns]
        scores[method, "exact"] = [(error.max(axis=(1, 2)) < EXACT).mean() for error in columns]
    return scores


def run(out: Path, trials: int, seed: int) -> str:
    """Write simulation.csv, and return the table in Markdown."""
    rows, records = [], []
    for key, figures in measure(trials, seed).items():
        cells = []
        published = PUBLISHED.get(key, (None,) * len(SPARSITIES))
        for sparsity, ours, theirs in zip(SPARSITIES, figures, published, strict=True):
            records.append([*key, *sparsity, round(ours, 4), theirs])
            cell = f"{ours:.1%}" if key[1] == "exact" else f"{ours:.2f}"
            cells.append(cell if theirs is None else f"{cell} [{theirs:.2f}]")
        rows.append([" ".join(key), *cells])
    header = ["method", "measure", "common", "innovation", "ours", "published"]
    write_csv(out / "simulation.csv", header, records)
    table = markdown_table([f"{trials} trials", *map(str, SPARSITIES)], rows)
    return f"## The simulation table\n{METHOD}\n{table}"
