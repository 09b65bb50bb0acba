"""The host: training, recovery, recognition and the console."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ommatid_host.solvers import PFP, SIM, InfeasibleError, Solution, SolverError

__all__ = ["PFP", "SIM", "InfeasibleError", "Solution", "SolverError"]


def __getattr__(name: str) -> Any:
    # The solvers load NumPy and SciPy, which `ommatid --help` must not wait for.
    if name in __all__:
        from ommatid_host import solvers

        return getattr(solvers, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
