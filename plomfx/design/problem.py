"""The statement of a design problem."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plomfx.design.statistics import Constraint, Statistic
from plomfx.estimate import Estimate
from plomfx.io.names import unknown_name
from plomfx.runs.store import check_names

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
        integers: The variables that take whole numbers only.
    """

    bounds: Mapping[str, tuple[float, float]]
    objective: Statistic
    constraints: Sequence[Constraint] = ()
    maximize: bool = False
    integers: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_bounds(self.bounds, MAX_VARIABLES)
        for name in self.integers:
            if name not in self.bounds:
                raise ValueError(unknown_name("variable", name, self.bounds))
            if np.mod(self.bounds[name], 1).any():
                raise ValueError(
                    f"the bounds of {name!r} must be whole numbers: {self.bounds[name]}"
                )
        if not isinstance(self.objective, Statistic):
            raise ValueError(f"the objective must be like plomfx.mean(name): {self.objective!r}")
        if not all(isinstance(constraint, Constraint) for constraint in self.constraints):
            raise ValueError("each constraint must be like plomfx.mean(name) <= limit")
        check_names([*self.variables, *self.outputs])

    @property
    def variables(self) -> list[str]:
        return list(self.bounds)

    @property
    def statistics(self) -> list[Statistic]:
        """The objective, and then the statistic of each constraint."""
        return [self.objective, *(constraint.statistic for constraint in self.constraints)]

    @property
    def worst_sides(self) -> list[int]:
        """For each statistic, 1 if a larger value is worse, and otherwise −1."""
        return [-1 if self.maximize else 1, *(constraint.sign for constraint in self.constraints)]

    @property
    def has_only_averages(self) -> bool:
        """Whether every statistic is a mean or an RMS, as mirrored pairs and controls need."""
        return all(statistic.is_average for statistic in self.statistics)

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
        designs = np.where(points >= 1, high, (low + points * (high - low)).clip(low, high))
        return self.rounded(designs)

    def rounded(self, designs: np.ndarray) -> np.ndarray:
        return np.where(np.isin(self.variables, self.integers), np.rint(designs), designs)

    def admits(self, designs: np.ndarray) -> np.ndarray:
        """Return whether each design lies within the bounds, and is whole where it must be."""
        return (self.rounded(designs.clip(*self.box)) == designs).all(axis=1)

    def to_unit_cube(self, designs: np.ndarray) -> np.ndarray:
        low, high = self.box
        return (designs - low) / (high - low)

    def named(self, point: np.ndarray) -> dict[str, float]:
        pairs = zip(self.variables, point.tolist(), strict=True)
        return {name: round(x) if name in self.integers else x for name, x in pairs}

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
        } | ({"integers": list(self.integers)} if self.integers else {})
