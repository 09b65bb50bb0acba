"""Exact sparse recovery by polytope faces pursuit."""

from ommatid_host.solvers.outcomes import InfeasibleError, Solution, SolverError
from ommatid_host.solvers.pursuit import PFP, SIM

__all__ = ["PFP", "SIM", "InfeasibleError", "Solution", "SolverError"]
