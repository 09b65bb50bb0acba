"""PFP's answers beside those of HiGHS."""

from collections import defaultdict

import numpy as np

from ommatid_host import SolverError
from tests.support.pages import publish, table
from tests.support.programs import Program

COUNT, MAX_ROWS, TOLERANCE = 1000, 160, 1e-6
METHOD = f"""
{COUNT:,} seeded linear programs, with 8 to {MAX_ROWS} rows and up to 8 times as many columns. They
mix nonnegative and signed x; unit, uneven and zero weights; dense and sparse storage; PFP, and
SIM with 2 to 5; and loads from one nonzero to far beyond the limit of recovery. One y in ten is
random, and may be infeasible. A program agrees if both solvers find it infeasible, or if the
objectives differ by at most {TOLERANCE:g} of the larger of HiGHS's and 0.001, and PFP's x is
feasible. The last three columns are the worst cases.
"""
SINGULAR = """
## Nearly singular matrices
A Gaussian blur on a grid up to 8 times finer than its samples has nearly dependent columns. PFP
raises `SolverError` where it cannot verify an answer. Of {count} such programs it solved {solved},
found {infeasible} infeasible and refused {refused}. The worst error in a certificate, checked in
NumPy, was {worst:.0e}.
"""


def judge(program):
    """Whether the solvers agree, whether it is infeasible, and PFP's three errors."""
    least = program.by_highs()
    try:
        ours = program.by_pursuit()
    except SolverError:
        return False, False, 0, 0, 0
    if ours is None or least is None:
        return ours is None and least is None, least is None, 0, 0, 0
    difference = abs(ours.objective - least) / max(least, 1e-3)
    residual, outside, _ = program.errors(ours)
    return difference <= TOLERANCE and residual <= 1e-9, False, difference, residual, outside


def summary(kind, results):
    results = np.array(results, float)
    agreed, infeasible = results[:, :2].sum(axis=0).astype(int)
    worst = (f"{error:.0e}" for error in results[:, 2:].max(axis=0))
    return [kind, f"{agreed} of {len(results)}", infeasible, *worst]


def nearly_singular(count=100):
    errors, infeasible, refused = [], 0, 0
    for seed in range(count):
        program = Program.from_seed(seed, nearly_singular=True)
        try:
            if ours := program.by_pursuit():
                errors.append(max(program.errors(ours)))
            else:
                infeasible += 1
        except SolverError:
            refused += 1
    return SINGULAR.format(
        count=count, solved=len(errors), infeasible=infeasible, refused=refused, worst=max(errors)
    )


if __name__ == "__main__":
    by_kind = defaultdict(list)
    for number in range(COUNT):
        drawn = Program.from_seed(number, MAX_ROWS)
        by_kind[drawn.kind].append(judge(drawn))
    by_kind["**All**"] = [result for results in by_kind.values() for result in results]
    header = ["Matrix", "Agree", "Infeasible", "Objective", "‖y − Ax‖ / ‖y‖", "max(Aᵀc − w)"]
    rows = [summary(*item) for item in by_kind.items()]
    publish("solver_accuracy", "Solver accuracy", METHOD, table(header, rows), nearly_singular())
