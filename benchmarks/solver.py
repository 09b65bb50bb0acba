"""The speed of PFP beside SPAMS, the fastest exact ℓ1 solver that Python can call."""

import os

# Before NumPy loads: OpenBLAS should choose its own kernels, and keep to one thread.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import tracemalloc
from functools import partial

import numpy as np
import spams
from scipy import sparse

from benchmarks.support.report import race
from ommatid_host import PFP, SIM
from ommatid_host.reproduce.simulation import draw_views
from ommatid_native.pfp import pursue_counts
from ommatid_node.projection.counting import words_within
from tests.support.pages import publish, table
from tests.support.programs import counting_matrix, sparse_rows, stacked
from tests.support.words import Settings, random_words

# Rows, columns, nonzeros, problems. Loads run from easy to near the limit of ℓ1.
GAUSSIAN = [
    (100, 500, 5, 400),
    (100, 500, 10, 400),
    (100, 500, 28, 100),
    (200, 1000, 30, 100),
    (200, 1000, 60, 30),
    (300, 2000, 40, 50),
    (300, 2000, 75, 10),
    (400, 4000, 10, 100),
    (400, 4000, 40, 40),
    (400, 4000, 85, 6),
]
TIE_BREAK = 1e-6
METHOD = f"""
Synthetic nonnegative problems on one thread, in µs a problem, best of five runs. The peer is SPAMS
`lasso(pos=True, lambda1=1e-9)` on the whole batch. It is given AᵀA and Aᵀy, whose cost is not
counted; nor is that of `PFP(A)`. "Alike" counts the problems on which both give the same x to 1e-4.

SPAMS stops early with a wrong x on a counting matrix, where correlations tie, so there its columns
are scaled by random factors within {TIE_BREAK:g} of 1. The last row is the decoder's own call on
random words. Each payload leaves its own small system once empty rows are screened, so both solvers
are called once for each system. A few of these have several optimal x.
"""


def spams_solver(matrix, ys):
    gram, products = np.asfortranarray(matrix.T @ matrix), np.asfortranarray((ys @ matrix).T)
    options = {"lambda1": 1e-9, "pos": True, "numThreads": 1}
    return partial(spams.lasso, np.asfortranarray(ys.T), Q=gram, q=products, **options)


def untied(rng, matrix):
    return matrix * (1 + TIE_BREAK * rng.random(matrix.shape[1]))


def compare(name, runners, ours, theirs):
    times = {key: seconds / len(ours) * 1e6 for key, seconds in race(runners, rounds=5).items()}
    cells = [
        f"{times[key]:,.0f} (**{times['SPAMS'] / times[key]:.1f}×**)" if key in times else ""
        for key in ("batch", "loop")
    ]
    alike = sum(abs(a - b).max() < 1e-4 for a, b in zip(ours, theirs, strict=True))
    return [name, f"{times['SPAMS']:,.0f}", *cells, f"{alike} of {len(ours)}"]


def single(name, matrix, ys, peers_matrix):
    solver, peer = PFP(matrix), spams_solver(peers_matrix, ys)
    runners = {
        "SPAMS": peer,
        "batch": lambda: solver.solve(ys, threads=1),
        "loop": lambda: [solver.solve(y).item(0) for y in ys],
    }
    return compare(name, runners, solver.solve(ys), peer().toarray().T)


def gaussian_matrix(rng, rows, columns):
    matrix = rng.normal(size=(rows, columns))
    return matrix / np.linalg.norm(matrix, axis=0)


def joint(rng, common, innovation):
    blocks = [gaussian_matrix(rng, 200, 1000) for _ in range(3)]
    views = np.array([draw_views(rng, common, innovation) for _ in range(4)])
    ys = [views[:, camera] @ block.T for camera, block in enumerate(blocks)]
    solver, peer = SIM(blocks), spams_solver(stacked(blocks), np.hstack(ys))
    runners = {
        "SPAMS": peer,
        "batch": lambda: solver.solve(ys, threads=1),
        "loop": lambda: [solver.solve(sighting) for sighting in zip(*ys, strict=True)],
    }
    ours = solver.certify(ys).x.reshape(len(views), -1)
    name = f"SIM, 3 × 200×1000, ({common}, {innovation})"
    return compare(name, runners, ours, peer().toarray().T)


def payloads(rng):
    settings, ours, peers = Settings(), [], []
    code, count = settings.projection(1), words_within(settings.word_count, settings.budget)
    for _ in range(100):
        counts = code.read(code.pack(random_words(rng, count), settings.budget, 0)[1])
        y, ones = counts.y.astype(float), np.ones(len(counts.rows))
        matrix = np.zeros((len(y), len(ones)))
        matrix[counts.rows, np.c_[: len(ones)]] = 1
        ours.append(partial(pursue_counts, counts.rows, y, ones, 100_000))
        peers.append(spams_solver(untied(rng, matrix), y[None]))
    runners = {"SPAMS": lambda: [f() for f in peers], "loop": lambda: [f() for f in ours]}
    name = f"Default payload, {count} of {settings.word_count} words"
    return compare(name, runners, [f()[0] for f in ours], [f().toarray().ravel() for f in peers])


def against_spams(rng):
    for rows, columns, nonzeros, count in GAUSSIAN:
        matrix = gaussian_matrix(rng, rows, columns)
        ys = sparse_rows(rng, count, columns, nonzeros) @ matrix.T
        yield single(f"Gaussian {rows}×{columns}, {nonzeros} nonzeros", matrix, ys, matrix)
    yield joint(rng, 60, 0)
    yield joint(rng, 30, 30)
    matrix = counting_matrix(rng, 256, 1000)
    ys = (sparse_rows(rng, 100, 1000, 64) > 0) @ matrix.T
    yield single("Counting 256×1000, 64 words", matrix, ys, untied(rng, matrix))
    yield payloads(rng)


def cost(name, build, y, **options):
    tracemalloc.start()
    solver = build()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    times = race({"build": build, "solve": lambda: solver.solve(y, **options)}, rounds=2)
    return [
        name,
        f"{times['build'] * 1e3:,.0f}",
        f"{held / 1e6:.0f}",
        f"{times['solve'] * 1e3:.2f}",
    ]


def other_uses(rng):
    matrix = gaussian_matrix(rng, 200, 1000)
    build, ys = partial(PFP, matrix), sparse_rows(rng, 1000, 1000, 30) @ matrix.T
    yield cost("200×1000, 30 nonzeros", build, ys[0])
    yield cost("The same, signed", partial(PFP, matrix, signed=True), ys[0])
    noise = rng.normal(0, 0.01, 200)
    yield cost("The same, with noise", build, ys[0] + noise, epsilon=np.linalg.norm(noise))
    yield cost("A batch of 1,000 on one thread", build, ys, threads=1)
    yield cost("A batch of 1,000 on two threads", build, ys, threads=2)
    matrix = gaussian_matrix(rng, 2000, 10_000)
    y = matrix @ sparse_rows(rng, 1, 10_000, 300)[0]
    yield cost("2,000×10,000, 300 nonzeros", partial(PFP, matrix), y)
    matrix = sparse.csc_array(counting_matrix(rng, 2560, 10_000))
    y = matrix @ (sparse_rows(rng, 1, 10_000, 640)[0] > 0)
    yield cost("Counting 2,560×10,000, 640 words", partial(PFP, matrix), y)
    blocks = [gaussian_matrix(rng, 200, 1000) for _ in range(16)]
    views = sparse_rows(rng, 16, 1000, 20) + sparse_rows(rng, 1, 1000, 40)
    ys = [block @ view for block, view in zip(blocks, views, strict=True)]
    yield cost("SIM, 16 × 200×1000, (40, 20)", partial(SIM, blocks), ys)


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    header = ["Problem", "SPAMS", "PFP, batch", "PFP, loop over `solve(y)`", "Alike"]
    publish(
        "solver",
        "Solver speed",
        METHOD,
        table(header, against_spams(generator)),
        "## Construction, memory and other uses",
        table(["Problem", "Construct, ms", "Holds, MB", "Solve, ms"], other_uses(generator)),
    )
