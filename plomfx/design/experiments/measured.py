"""The best row that was measured, to stand beside the answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plomfx.design.experiments.best import BestDesign
from plomfx.design.problem import DesignProblem
from plomfx.estimate import Estimate
from plomfx.runs.run import describe_design


@dataclass(frozen=True)
class MeasuredRow:
    #: Its label in the table, which for a file is the number of its row.
    row: Any
    design: dict[str, Any]
    outputs: dict[str, float]
    #: The objective at its design, from all the rows. The best of many rows has had luck.
    expected: Estimate
    #: Whether it meets the bounds, steps and rules, and whether it meets the constraints.
    is_admitted: bool
    meets_limits: bool
    #: A row that is better still, but does not meet the bounds, steps and rules.
    better_outside: Any = None
    #: Sentences on the limits that it may not meet, whatever its own outputs show.
    doubts: tuple[str, ...] = ()

    @classmethod
    def best(cls, choice: BestDesign) -> "MeasuredRow":
        """Go by a row's own outputs, but by the surfaces for what one row cannot show."""
        rows, problem = choice.rows, choice.rows.problem
        has = rows.is_complete & ~np.isnan(rows.outputs[:, 0])
        designs, outputs = rows.designs[has], rows.outputs[has]
        values = np.full((len(problem.statistics), len(designs)), np.nan)
        for own, statistic in zip(values, problem.statistics, strict=True):
            if statistic.is_average:
                own[:] = statistic.of_constants(outputs[:, problem.outputs.index(statistic.output)])
        if (unknown := np.isnan(values).any(axis=0)).any():
            fitted = choice.surfaces.ranges(choice.surfaces.parts(designs[unknown]), 0)[0]
            values[:, unknown] = np.where(np.isnan(values[:, unknown]), fitted, values[:, unknown])
        violation = np.zeros(len(designs))
        for limit, found in zip(problem.constraints, values[1:], strict=True):
            excess = limit.sign * (found - limit.limit) / (abs(limit.limit) or 1)
            violation = np.maximum(violation, excess)
        admitted = _are_admitted(problem, designs)
        criteria = [problem.worst_sides[0] * values[0], np.isnan(outputs).any(axis=1), violation]
        best, overall = np.lexsort([*criteria, ~admitted])[0], np.lexsort(criteria)[0]
        labels = rows.table.index[has].tolist()
        expected, *limited = choice.estimates(designs[best])
        lacking = np.array(problem.outputs)[np.isnan(outputs[best])]
        doubts = [f"It has no value of {name} to go by." for name in lacking]
        for limit, found in zip(problem.constraints, limited, strict=True):
            if violation[best] == 0 and limit.sign * (found.value - limit.limit) > 0:
                doubts.append(f"It may well break {limit}, which all the rows put at {found}.")
        return cls(
            labels[best],
            {
                x.name: x.label(code) if x.nearest(np.array(code)) == code else code
                for x, code in zip(problem.space.variables, designs[best].tolist(), strict=True)
            },
            dict(zip(problem.outputs, outputs[best].tolist(), strict=True)),
            expected,
            bool(admitted[best]),
            bool(violation[best] == 0),
            None if admitted[overall] or overall == best else labels[overall],
            tuple(doubts),
        )

    @property
    def title(self) -> str:
        """What it is the best of."""
        if not self.is_admitted:
            return "Best measured, though no row meets the bounds, steps and rules"
        return (
            "Best measured" if self.meets_limits else "Nearest measured, as none meets the limits"
        )

    def __str__(self) -> str:
        outputs = describe_design(self.outputs)
        found = (
            f"{self.title}: row {self.row}, with {outputs} at {describe_design(self.design)}. "
            f"All the rows put the objective there at {self.expected}."
        )
        outside = f"Row {self.better_outside} did better, outside the bounds, steps or rules."
        return " ".join([found, *self.doubts, *[outside] * (self.better_outside is not None)])


def _are_admitted(problem: DesignProblem, designs: np.ndarray) -> np.ndarray:
    """A setting as it was measured may miss its bound or its step by a hundredth of the range."""
    nearest = problem.space.rounded(designs)
    is_near = np.abs(nearest - designs) <= 0.01 * np.ptp(problem.box, axis=0)
    return is_near.all(axis=1) & (problem.space.obeys(nearest) | problem.space.obeys(designs))
