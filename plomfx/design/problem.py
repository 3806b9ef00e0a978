"""The statement of a design problem."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plomfx.design.statistics import Constraint, Statistic
from plomfx.estimate import Estimate
from plomfx.runs import RUN_COLUMNS

MAX_VARIABLES = 20


def check_bounds(bounds: Mapping[str, tuple[float, float]], most: int) -> None:
    if not 1 <= len(bounds) <= most:
        raise ValueError(f"bounds must name 1 to {most} variables, not {len(bounds)}")
    for name, ends in bounds.items():
        if np.shape(ends) != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
            raise ValueError(f"the bounds of {name!r} must be finite, with low < high: {ends}")


@dataclass(frozen=True)
class DesignProblem:
    """Minimize a statistic over a box of designs, subject to limits on others.

    Args:
        bounds: The lowest and the highest value of each design variable.
        objective: A statistic such as ``plomfx.rms("stress")``.
        constraints: Comparisons such as ``plomfx.quantile("sag", 0.95) <= 2.0``.
        maximize: Seek the largest objective instead.
    """

    bounds: Mapping[str, tuple[float, float]]
    objective: Statistic
    constraints: Sequence[Constraint] = ()
    maximize: bool = False

    def __post_init__(self) -> None:
        check_bounds(self.bounds, MAX_VARIABLES)
        if not isinstance(self.objective, Statistic):
            raise ValueError(f"the objective must be like plomfx.mean(name): {self.objective!r}")
        if not all(isinstance(constraint, Constraint) for constraint in self.constraints):
            raise ValueError("each constraint must be like plomfx.mean(name) <= limit")
        names = [*RUN_COLUMNS, *self.variables, *self.outputs]
        for name in (name for name in names if names.count(name) > 1):
            raise ValueError(
                f"{name!r} is used twice: variables, outputs and {RUN_COLUMNS} need distinct names"
            )

    @property
    def variables(self) -> list[str]:
        return list(self.bounds)

    @property
    def statistics(self) -> list[Statistic]:
        """The objective, and then the statistic of each constraint."""
        return [self.objective, *(constraint.statistic for constraint in self.constraints)]

    @property
    def outputs(self) -> list[str]:
        """The outputs that the simulator must return."""
        return list(dict.fromkeys(statistic.output for statistic in self.statistics))

    @property
    def box(self) -> np.ndarray:
        """The lower bounds and the upper bounds, with shape (2, variables)."""
        return np.array(list(self.bounds.values()), dtype=float).T

    def from_unit_cube(self, points: np.ndarray) -> np.ndarray:
        """Map points of the unit cube to designs. Points outside land on the boundary."""
        low, high = self.box
        return np.where(points >= 1, high, (low + points * (high - low)).clip(low, high))

    def named(self, point: np.ndarray) -> dict[str, float]:
        return dict(zip(self.variables, point.tolist(), strict=True))

    def verdict(self, estimates: Sequence[Estimate]) -> bool | None:
        """Return whether the intervals show a design feasible, infeasible or neither."""
        pairs = zip(self.constraints, estimates, strict=True)
        verdicts = {constraint.holds(estimate) for constraint, estimate in pairs}
        return False if False in verdicts else None if None in verdicts else True

    def describe(self) -> dict[str, Any]:
        """Return the problem as plain data."""
        return {
            "bounds": dict(zip(self.variables, self.box.T.tolist(), strict=True)),
            "objective": f"{'maximize' if self.maximize else 'minimize'} {self.objective}",
            "constraints": [str(constraint) for constraint in self.constraints],
        }
