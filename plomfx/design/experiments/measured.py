"""The best row that was measured, to stand beside the answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plomfx.design.experiments.best import BestDesign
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
        admitted = problem.admits(designs)
        best = np.lexsort([problem.worst_sides[0] * values[0], violation, ~admitted])[0]
        return cls(
            rows.table.index[has].tolist()[best],
            {
                x.name: x.label(code) if x.nearest(np.array(code)) == code else code
                for x, code in zip(problem.space.variables, designs[best].tolist(), strict=True)
            },
            dict(zip(problem.outputs, outputs[best].tolist(), strict=True)),
            choice.estimates(designs[best])[0],
            bool(admitted[best]),
            bool(violation[best] == 0),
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
        return (
            f"{self.title}: row {self.row}, with {outputs} at {describe_design(self.design)}. "
            f"All the rows put the objective there at {self.expected}."
        )
