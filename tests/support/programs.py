"""Seeded linear programs of mixed size, kind and difficulty, and HiGHS's answers to them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, optimize, signal, sparse

from ommatid_host import PFP, SIM, InfeasibleError


def counting_matrix(rng, rows, columns):
    matrix, band = np.zeros((rows, columns)), rows // 4
    matrix[rng.integers(0, band, (columns, 4)) + band * np.arange(4), np.c_[:columns]] = 1
    return matrix


def _repeated(rng, rows, columns):
    picks = rng.integers(0, columns // 2, columns)
    return rng.normal(size=(rows, columns))[:, picks] * rng.choice([1, 1, 2, -1, 0], columns)


def _coherent(rng, rows, columns):
    """Neighbouring columns have a correlation of 0.95."""
    return signal.lfilter([1], [1, -0.95], rng.normal(size=(rows, columns)))


def _bumps(rng, rows, columns):
    """A blur on a grid finer than its samples. Its bases reach condition numbers of 1e12."""
    return np.exp(-((np.c_[:rows] - np.linspace(0, rows - 1, columns)) ** 2) / 2)


KINDS = {
    "Gaussian": lambda rng, m, n: rng.normal(size=(m, n)),
    "uniform on [0, 1]": lambda rng, m, n: rng.random((m, n)),
    "±1": lambda rng, m, n: rng.choice([-1.0, 1.0], (m, n)),
    "counting": counting_matrix,
    "sparse": lambda rng, m, n: rng.normal(size=(m, n)) * (rng.random((m, n)) < 0.04),
    "repeated and zero columns": _repeated,
    "low rank": lambda rng, m, n: rng.normal(size=(m, m // 2)) @ rng.normal(size=(m // 2, n)),
    "coherent": _coherent,
    "uneven columns": lambda rng, m, n: rng.normal(size=(m, n)) * 10 ** rng.uniform(-2, 2, n),
    "tall": lambda rng, m, n: rng.normal(size=(m, m // 2)),
}


def sparse_rows(rng, count, columns, nonzeros):
    """Nonnegative signals, a row each."""
    shape = count, columns
    return rng.uniform(0.1, 1, shape) * (rng.random(shape).argsort() < nonzeros)


def stacked(blocks):
    """The matrix of the sparse innovation model, written out."""
    return np.hstack([linalg.block_diag(*blocks), np.vstack(blocks)])


@dataclass
class Program:
    kind: str
    blocks: list[Any]
    matrix: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    signed: bool

    @classmethod
    def from_seed(cls, seed, max_rows=60, nearly_singular=False):
        rng = np.random.default_rng(seed)
        kind, draw = list(KINDS.items())[seed % len(KINDS)]
        kind, draw = ("nearly singular", _bumps) if nearly_singular else (kind, draw)
        cameras = rng.choice([1, 2, 3, 5], p=[0.82, 0.06, 0.06, 0.06])
        rows = int(np.exp(rng.uniform(np.log(8), np.log(max(9, max_rows / cameras)))))
        columns = int(rows * rng.uniform(1.2, 8))
        blocks = [draw(rng, rows, columns) for _ in range(cameras)]
        matrix = stacked(blocks) if cameras > 1 else blocks[0]
        count, signed = matrix.shape[1], rng.random() < 0.3
        x = np.zeros(count)
        support = rng.permutation(count)[: 1 + int(len(matrix) * rng.uniform(0, 0.7))]
        x[support] = 1 if rng.random() < 0.4 else rng.exponential(size=len(support))
        x *= rng.choice([-1, 1], count) if signed else 1
        y = matrix @ x if rng.random() < 0.9 else rng.normal(size=len(matrix))
        choices = np.ones(count), rng.uniform(0.05, 5, count), rng.integers(0, 30, count) / 10
        weights = choices[rng.choice(3, p=[0.6, 0.3, 0.1])]
        if rng.random() < 0.3:
            blocks = [sparse.csr_array(block) for block in blocks]
        return cls(kind, blocks, matrix, y, weights, signed)

    def by_pursuit(self, epsilon=0.0):
        """The solution, or None if the program is infeasible."""
        count = len(self.blocks)
        try:
            if count == 1:
                solver = PFP(self.blocks[0], signed=self.signed)
                return solver.certify(self.y, weights=self.weights, epsilon=epsilon)
            return SIM(self.blocks, signed=self.signed).certify(
                np.split(self.y, count),
                weights=self.weights.reshape(count + 1, -1),
                epsilon=epsilon,
            )
        except InfeasibleError:
            return None

    def by_highs(self):
        """The least objective, or None if the program is infeasible."""
        matrix = np.hstack([self.matrix, -self.matrix]) if self.signed else self.matrix
        tight = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
        costs = np.tile(self.weights, 1 + self.signed)
        answer = optimize.linprog(costs, A_eq=matrix, b_eq=self.y, options=tight)
        assert answer.status in (0, 2), answer.message
        return answer.fun

    def errors(self, solution, epsilon=0.0):
        """How far x is from feasible, c from feasible, and their objectives apart, relatively."""
        x, c = solution.x.ravel(), solution.dual
        assert self.signed or x.min() >= 0
        heights = abs(c @ self.matrix) if self.signed else c @ self.matrix
        objective, length = self.weights @ abs(x), np.linalg.norm(self.y) or 1
        return (
            (np.linalg.norm(self.y - self.matrix @ x) - epsilon) / length,
            (heights - self.weights).max(),
            abs(objective - self.y @ c + epsilon * np.linalg.norm(c)) / max(objective, 1),
        )
