"""What the simulators of the published studies share."""

from dataclasses import dataclass, field

from plomfx.runs import CachingSimulator
from plomfx.solver_names import SolverName, check_solver


@dataclass(frozen=True)
class FiniteElementSimulator(CachingSimulator):
    """A simulator that solves a body, with the ``solver`` of :class:`plomfx.fem.Elasticity`.

    A stored study knows it by its other fields, since every solver gives the same outputs.
    """

    solver: SolverName = field(default="auto", repr=False, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        check_solver(self.solver)
