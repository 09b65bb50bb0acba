"""The pivot loop against HiGHS and against its own certificates, and the binding's guards."""

import numpy as np
import pytest
from scipy import optimize

from ommatid_host import PFP, SolverError
from ommatid_native import pfp
from tests.support.programs import Program, sparse_rows


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_objectives_match_highs(first):
    for seed in range(first, first + 50):
        program = Program.from_seed(seed)
        ours, least = program.by_pursuit(), program.by_highs()
        assert (ours is None) == (least is None), seed
        if ours:
            assert ours.objective == pytest.approx(least, rel=1e-6, abs=1e-9), seed
            assert max(program.errors(ours)) < 1e-7, seed


@pytest.mark.parametrize("noise", [1e-7, 1e-2, 0.5])
def test_a_noise_bound_gives_the_optimum(noise):
    for seed in range(1000, 1100):
        program = Program.from_seed(seed)
        epsilon = noise * np.linalg.norm(program.y)
        if ours := program.by_pursuit(epsilon):
            assert max(program.errors(ours, epsilon)) < 1e-7, seed
        else:
            matrix = program.matrix
            matrix = np.hstack([matrix, -matrix]) if program.signed else matrix
            assert optimize.nnls(matrix, program.y)[1] > epsilon, seed


def test_nearly_singular_programs_are_solved_or_refused():
    refused = 0
    for seed in range(60):
        program = Program.from_seed(seed, nearly_singular=True)
        try:
            ours = program.by_pursuit()
        except SolverError:
            refused += 1
            continue
        assert ours is None or max(program.errors(ours)) < 1e-6, seed
    assert refused < 12


@pytest.mark.parametrize("rows", [1, 2, 7, 8, 9, 17, 33])
@pytest.mark.parametrize("columns", [1, 5, 127, 128, 129, 261])
def test_sizes_on_both_sides_of_a_register_and_a_panel(rows, columns):
    rng = np.random.default_rng([rows, columns])
    matrix = rng.normal(size=(rows, columns))
    y = matrix @ rng.random(columns)
    least = optimize.linprog(np.ones(columns), A_eq=matrix, b_eq=y).fun
    assert PFP(matrix).solve(y).sum() == pytest.approx(least, rel=1e-7)


def test_faces_that_the_sketch_cannot_tell_apart():
    rng = np.random.default_rng(0)
    matrix = np.tile(rng.normal(size=(40, 100)), 6) + 1e-4 * rng.normal(size=(40, 600))
    solver = PFP(matrix)
    for y in sparse_rows(rng, 5, 600, 8) @ matrix.T:
        least = optimize.linprog(np.ones(600), A_eq=matrix, b_eq=y).fun
        assert solver.solve(y).sum() == pytest.approx(least, rel=1e-6)


def counts_problem(degree):
    rng = np.random.default_rng(degree)
    rows = (rng.integers(0, 13, (150, degree)) + 13 * np.arange(degree)).astype(np.int32)
    matrix = np.zeros((13 * degree + 1, 150))
    matrix[rows, np.c_[:150]] = 1
    return matrix, rows, matrix @ (rng.random(150) < 0.15), rng.uniform(0.5, 2, 150)


@pytest.mark.parametrize("degree", [1, 3, 4, 5, 12])
def test_counts_match_highs(degree):
    matrix, rows, y, weights = counts_problem(degree)
    x, pivots = pfp.pursue_counts(rows, y, weights, 10_000)
    assert pivots > 0
    np.testing.assert_allclose(matrix @ x, y, atol=1e-9)
    assert weights @ x == pytest.approx(optimize.linprog(weights, A_eq=matrix, b_eq=y).fun)


def test_counts_report_failure_without_raising():
    _, rows, y, weights = counts_problem(4)
    assert pfp.pursue_counts(rows, y, weights, 3)[1] == pfp.TOO_MANY_PIVOTS
    assert pfp.pursue_counts(rows[:0], y, weights[:0], 9)[1] == pfp.INFEASIBLE
    y[-1] = 1
    x, outcome = pfp.pursue_counts(rows, y, weights, 10_000)
    assert outcome == pfp.INFEASIBLE
    assert not x.any()


def test_bad_arguments_never_reach_memory():
    _, rows, y, weights = counts_problem(4)
    for arguments in [
        (rows - 1, y, weights),
        (rows, y[:20], weights),
        (rows, y[:0], weights),
        (rows[:, :0], y, weights),
        (rows, y, weights[1:]),
        (rows.astype(np.int64), y, weights),
        (rows[::2], y, weights[::2]),
    ]:
        with pytest.raises((TypeError, ValueError)):
            pfp.pursue_counts(*arguments, 100)
    for starts, indices in [
        ([0, 2], [0, 3]),
        ([0, 2], [-1, 0]),
        ([0, 3], [0, 1]),
        ([1, 2], [0, 1]),
    ]:
        with pytest.raises(ValueError, match="inconsistent"):
            pfp.Block.sparse(3, starts, indices, [1.0, 1.0])
    with pytest.raises(ValueError, match="equally wide"):
        pfp.Problem([pfp.Block.dense(np.eye(2)), pfp.Block.dense(np.eye(3))], signed=False)
    with pytest.raises(ValueError, match="shape"):
        pfp.Problem([pfp.Block.dense(np.eye(2))], signed=False).solve(np.ones(3), None, 0)
