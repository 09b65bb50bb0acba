"""How a solve can end."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ommatid_native import pfp
from ommatid_node.errors import OmmatidError


@dataclass(frozen=True)
class Solution:
    """An optimum and the proof of it. For a batch, each field has a leading axis.

    The dual point c satisfies Aᵀc ≤ weights (|Aᵀc| if signed), so no feasible x costs less than
    yᵀc − ε‖c‖₂. That bound equals `objective`.
    """

    x: np.ndarray
    objective: Any  # Σ weights·|x|
    residual: Any  # ‖y − Ax‖₂
    dual: np.ndarray
    pivots: Any  # faces added and dropped


class SolverError(OmmatidError, ValueError):
    """The problem is malformed, or no answer to it could be verified."""


class InfeasibleError(SolverError):
    """No allowed x reproduces y."""


_FAILURES = {
    pfp.INFEASIBLE: (
        InfeasibleError,
        "infeasible: no allowed x brings Ax within epsilon of y. "
        "Noisy measurements need a larger epsilon, and negative entries of x need signed=True",
    ),
    pfp.TOO_MANY_PIVOTS: (SolverError, "the pursuit did not end: A is too ill-conditioned"),
    pfp.ILL_CONDITIONED: (
        SolverError,
        "no answer could be verified: A is nearly singular, or the scales are too extreme. "
        "A small epsilon may help",
    ),
    pfp.BAD_MEASUREMENT: (SolverError, "y holds NaN or infinity, or is too large beside A"),
    pfp.BAD_WEIGHT: (SolverError, "each weight must be 0, from 1e-50 to 1e50, or infinite"),
    pfp.NO_MEMORY: (MemoryError, "too little memory for the pursuit"),
}


def failure(outcome: int, place: str = "") -> Exception:
    kind, message = _FAILURES[outcome]
    return kind(place + message)
