"""PFP and SIM as a caller meets them."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from ommatid_host import PFP, SIM, InfeasibleError, SolverError
from tests.support.programs import counting_matrix, sparse_rows, stacked

rng = np.random.default_rng(0)
A = rng.normal(size=(40, 150))
X = sparse_rows(rng, 30, 150, 6)
Y = X @ A.T


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize(
    "form", [np.array, np.asfortranarray, np.ndarray.tolist, sparse.csr_matrix, sparse.coo_array]
)
def test_any_form_of_matrix(form):
    x = PFP(form(A)).solve(list(Y[0]))
    close(x, X[0])
    assert np.count_nonzero(x) == 6


@pytest.mark.parametrize("form", [np.uint8, np.bool_, sparse.csr_array])
def test_counts_with_zero_rows_get_a_whole_certificate(form):
    draw = np.random.default_rng(1)
    matrix, x = counting_matrix(draw, 128, 600), sparse_rows(draw, 1, 600, 20)[0] > 0
    y = (matrix @ x).astype(int)
    solution = PFP(form(matrix)).certify(y)
    close(solution.x, x)
    assert (solution.dual @ matrix).max() <= 1 + 1e-9
    assert solution.dual @ y == pytest.approx(20)


@pytest.mark.parametrize("matrix", [A, abs(A), A[:, :20]], ids=["wide", "positive", "tall"])
def test_the_rounding_of_float32_is_not_fitted(matrix):
    matrix, xs = matrix.astype(np.float32), X[:, : matrix.shape[1]].astype(np.float32)
    np.testing.assert_allclose(PFP(matrix).solve(xs @ matrix.T), xs, atol=1e-4)


def test_the_matrix_is_copied():
    matrix = A.copy()
    solver = PFP(matrix)
    matrix[:] = 0
    assert solver.certify(Y[0], epsilon=0.1).residual == pytest.approx(0.1)


@pytest.mark.parametrize("threads", [1, 3, None])
def test_a_batch_equals_a_loop(threads):
    solver, weights = PFP(A), np.random.default_rng(2).uniform(0.1, 9, X.shape)
    looped = [solver.solve(y, weights=w) for y, w in zip(Y, weights, strict=True)]
    close(solver.solve(np.asfortranarray(Y), weights=weights, threads=threads), looped)
    solution = solver.certify(Y, weights=np.full(150, 2), threads=threads)
    close(solution.objective, 2 * X.sum(axis=1))
    close((solution.dual * Y).sum(axis=1), solution.objective)
    close(solution.residual, 0)
    assert solver.solve(Y[:0], threads=threads).shape == (0, 150)


def test_a_batch_names_its_bad_row():
    ys = Y.copy()
    ys[17, 3] = np.nan
    with pytest.raises(SolverError, match="row 17 of y: y holds NaN"):
        PFP(A).solve(ys, threads=2)


def test_solvers_can_be_sent_to_other_processes():
    close(pickle.loads(pickle.dumps(PFP(A, signed=True))).solve(-Y[0]), -X[0])
    close(pickle.loads(pickle.dumps(SIM([A, A]))).solve(Y[:2]), X[:2])


def test_zero_free_and_barred():
    solver = PFP([[1, 2, 0, 2]])
    close(solver.solve([0]), 0)
    close(solver.solve([4], epsilon=4), 0)
    close(solver.solve([4], epsilon=np.inf), 0)
    close(solver.solve([4], weights=[1, np.inf, 1, 3]), [4, 0, 0, 0])
    close(solver.solve([4], weights=[1, 1, 0, 0]), [0, 0, 0, 2])
    close(PFP(np.zeros((2, 3))).solve([0, 0]), 0)


@pytest.mark.parametrize(
    ("matrix", "y"),
    [([[1, 2]], [-1]), ([[1], [1]], [1, 2]), ([[0, 0]], [1]), (abs(A), -abs(Y[0]))],
)
def test_infeasible(matrix, y):
    with pytest.raises(InfeasibleError, match="epsilon"):
        PFP(matrix).solve(y)


@pytest.mark.parametrize(("of_a", "of_x"), [(1e200, 1e-200), (1e-200, 1), (1, 1e300), (1, 1e-300)])
def test_extreme_scales(of_a, of_x):
    solver, y = PFP(A * of_a), Y[0] * (of_a * of_x)
    close(solver.solve(y) / of_x, X[0])
    bounded = solver.certify(y, epsilon=of_a * of_x)
    close(bounded.x / of_x, PFP(A).solve(Y[0], epsilon=1))
    assert bounded.residual / (of_a * of_x) == pytest.approx(1)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_uneven_rows_and_columns(form):
    draw = np.random.default_rng(3)
    rows, columns = 10 ** draw.uniform(-20, 20, 120), 10 ** draw.uniform(-8, 8, 300)
    matrix = draw.normal(size=(120, 300)) if form is np.array else counting_matrix(draw, 120, 300)
    x = sparse_rows(draw, 1, 300, 10)[0]
    solver = PFP(form(matrix * rows[:, None] * columns))
    close(solver.solve(rows * (matrix @ x), weights=columns) * columns, x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PFP([1, 2]), "rows and columns"),
        (lambda: PFP(np.ones((0, 2))), "rows and columns"),
        (lambda: PFP([[1, 2], [3]]), "rectangular"),
        (lambda: PFP(A * 1j), "real numbers"),
        (lambda: PFP([[np.inf]]), "A holds NaN"),
        (lambda: PFP(sparse.csr_array([[np.nan]])), "A holds NaN"),
        (lambda: PFP([[1, 1e-200]]), "differ in size"),
        (lambda: PFP(A).solve(Y[0] * np.inf), "y holds NaN"),
        (lambda: PFP(A).solve(Y.T), r"shape \(40,\)"),
        (lambda: PFP(A).solve(1), r"shape \(40,\)"),
        (lambda: PFP(A).solve(Y[0], weights=-np.ones(150)), "each weight"),
        (lambda: PFP(A).solve(Y[0], weights=np.full(150, np.nan)), "each weight"),
        (lambda: PFP(A).solve(Y[0], weights=X), "weights must have shape"),
        (lambda: PFP(A).solve(Y[0], epsilon=np.nan), "epsilon"),
        (lambda: PFP(A).solve(Y, threads=0), "threads"),
        (lambda: PFP([[1e-200]]).solve([1e200]), "too large"),
        (lambda: PFP([[1e200]]).solve([1e-200]), "too small"),
        (lambda: SIM([A]), "2 to 16"),
        (lambda: SIM([A] * 17), "2 to 16"),
        (lambda: SIM([A, A.T]), "equally wide"),
        (lambda: SIM([A, A]).solve(Y[:3]), "each of 2 cameras"),
        (lambda: SIM([A, A]).solve([None, None]), "every camera"),
        (lambda: SIM([A, A]).solve([Y[0], Y]), r"ys\[1\]"),
        (lambda: SIM([A, A]).solve(Y[:2], weights=[1, 2]), "do not fit"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(SolverError, match=message):
        call()


@pytest.mark.parametrize("cameras", [2, 3, 16])
@pytest.mark.parametrize("counting", [False, True])
def test_sim_equals_its_stacked_matrix_with_cameras_missing(cameras, counting):
    draw = np.random.default_rng(cameras)
    shapes = [(84 + camera if counting else 13 + camera, 130) for camera in range(cameras)]
    blocks = [counting_matrix(draw, *s) if counting else draw.normal(size=s) for s in shapes]
    views = sparse_rows(draw, cameras, 130, 2) + sparse_rows(draw, 1, 130, 5)
    solver, weights = SIM(blocks), draw.uniform(0.5, 2, (cameras + 1, 130))
    for present in (range(cameras), range(1, cameras), [0]):
        ys = [blocks[i] @ views[i] if i in present else None for i in range(cameras)]
        rows, whole = [*present, cameras], stacked([blocks[i] for i in present])
        y = np.concatenate([ys[i] for i in present])
        expected = PFP(whole).certify(y, weights=weights[rows].ravel())
        solution = solver.certify(ys, weights=weights)
        assert solution.objective == pytest.approx(expected.objective)
        close(whole @ solution.x[rows].ravel(), y)
        assert np.all(solution.dual @ whole <= weights[rows].ravel() + 1e-8)
        assert not np.delete(solution.x, rows, axis=0).any()
        close(solver.solve(ys, weights=weights), solution.x[:-1] + solution.x[-1])


def test_sim_recovers_a_batch_that_is_beyond_each_camera_alone():
    draw = np.random.default_rng(4)
    blocks = draw.normal(size=(4, 40, 200))
    views = sparse_rows(draw, 5, 200, 24)[:, None] + sparse_rows(draw, 20, 200, 2).reshape(5, 4, -1)
    ys = [views[:, camera] @ block.T for camera, block in enumerate(blocks)]
    close(SIM(blocks).solve(ys), views)
    assert abs(PFP(blocks[0]).solve(ys[0]) - views[:, 0]).max() > 0.1


def test_the_package_loads_solvers_only_when_asked():
    code = "import sys, ommatid_host; assert 'numpy' not in sys.modules; ommatid_host.PFP"
    subprocess.run([sys.executable, "-c", code], check=True)
