"""The statement of a design problem."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from plomfx.columns import Relation
from plomfx.design.space import DesignSpace, Features, Label, Labels, Range
from plomfx.design.statistics import Constraint, Statistic
from plomfx.estimate import Estimate
from plomfx.io.names import unknown_name
from plomfx.runs.store import check_names


@dataclass(frozen=True)
class DesignProblem:
    """Minimize a statistic over a set of designs, subject to limits on others.

    Args:
        bounds: The lowest and the highest value of each design variable. Equal ones fix it.
        objective: A statistic such as ``plomfx.rms("stress")``.
        constraints: Comparisons such as ``plomfx.quantile("sag", 0.95) <= 2.0``.
        maximize: Seek the largest objective instead.
        integers: The variables that take whole numbers only.
        log: The variables to search evenly in their logarithm, as for bounds that span decades.
        choices: Further variables, each with its list of texts or of numbers.
        steps: For some variables, the spacing of their values, from the lower bound up.
        rules: Conditions that need no run, such as ``"depth <= width"``. No design breaks one.
        keep_relations: Whether designs from a table of experiments keep the sums, orderings and
            pairings that hold in all of its rows.
    """

    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    objective: Statistic = None  # type: ignore[assignment]
    constraints: Sequence[Constraint] = ()
    maximize: bool = False
    integers: Sequence[str] = ()
    log: Sequence[str] = ()
    choices: Mapping[str, Sequence[Label]] = field(default_factory=dict)
    steps: Mapping[str, float] = field(default_factory=dict)
    rules: Sequence[str | Relation] = ()
    keep_relations: bool = True
    space: DesignSpace = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        for key in ("integers", "log", "rules"):
            if isinstance(given := getattr(self, key), str):
                object.__setattr__(self, key, [given])
        keys = ("integers", "log", "choices", "steps", "rules")
        space = DesignSpace.of(self.bounds, **{key: getattr(self, key) for key in keys})
        object.__setattr__(self, "space", space)
        if not space.free:
            raise ValueError("bounds or choices must leave at least one variable free to vary")
        if not isinstance(self.objective, Statistic):
            raise ValueError(f"the objective must be like plomfx.mean(name): {self.objective!r}")
        if not all(isinstance(constraint, Constraint) for constraint in self.constraints):
            raise ValueError("each constraint must be like plomfx.mean(name) <= limit")
        check_names([*self.variables, *self.outputs])

    @property
    def variables(self) -> list[str]:
        """Those with bounds, and then those with choices."""
        return self.space.names

    @property
    def dimension(self) -> int:
        """The number of variables that are not fixed, which is that of the unit cube's axes."""
        return len(self.space.free)

    @property
    def slopes(self) -> int:
        """The number of slopes that a plane through the designs has."""
        return sum(x.count - 1 if isinstance(x, Labels) else 1 for x in self.space.free.values())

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
        return self.space.box

    def from_unit_cube(self, points: np.ndarray) -> np.ndarray:
        """Map points of the unit cube to admitted designs. Points outside land on the boundary."""
        return self.space.from_unit_cube(points)

    def to_unit_cube(self, designs: np.ndarray) -> np.ndarray:
        return self.space.to_unit_cube(designs)

    def admits(self, designs: np.ndarray) -> np.ndarray:
        """Return whether each design meets the bounds, the steps, the choices and the rules."""
        return self.space.admits(designs)

    def features(self, designs: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        """Return what a surrogate sees of designs: logarithms, indicators and no fixed variable.

        A fixed variable is kept if the ``known`` designs, which it is fitted to, have other values.
        """
        return Features.of(self.space.variables, known)(designs)

    def named(self, design: np.ndarray) -> dict[str, Any]:
        """Return a design as a model receives it, with its choices and its whole numbers."""
        return self.space.named(design)

    def designs_of(self, table: pd.DataFrame) -> np.ndarray:
        """Return a table's designs, where a text stands as its position and a gap as NaN."""
        designs = self.space.codes(table)
        for each, codes in zip(self.space.variables, designs.T, strict=True):
            for value in table[each.name][np.isnan(codes)].dropna():
                if isinstance(each, Labels):
                    raise ValueError(
                        f"for {each.name}, {unknown_name('choice', value, each.labels)}"
                    )
                raise ValueError(
                    f"the table's column {each.name!r} does not hold numbers: {value!r}"
                )
            if each.is_log and each.count > 1 and (codes <= 0).any():
                raise ValueError(
                    f"{each.name} is on a log scale, but the table has {np.nanmin(codes):g}"
                )
        return designs

    def coded(self, runs: pd.DataFrame) -> pd.DataFrame:
        """Return runs as planners take them, with codes for their choices.

        Runs that this space has no place for are left out, as those of a choice that is gone.
        """
        variables = self.space.variables
        if not len(runs) or all(isinstance(x, Range) and not x.is_log for x in variables):
            return runs
        designs = self.space.codes(runs)
        is_lost = np.isnan(designs) | ([x.is_log for x in variables] & (designs <= 0))
        runs = runs.copy()
        runs[self.variables] = designs
        return runs[~is_lost.any(axis=1)].reset_index(drop=True) if is_lost.any() else runs

    def verdict(self, estimates: Sequence[Estimate]) -> bool | None:
        """Return whether the intervals show a design feasible, infeasible or neither."""
        pairs = zip(self.constraints, estimates, strict=True)
        verdicts = {constraint.holds(estimate) for constraint, estimate in pairs}
        return False if False in verdicts else None if None in verdicts else True

    def describe(self) -> dict[str, Any]:
        """Return the problem as plain data."""
        return {
            **self.space.describe(),
            "objective": f"{'maximize' if self.maximize else 'minimize'} {self.objective}",
            "constraints": [str(constraint) for constraint in self.constraints],
        }
