"""The one design of a result that its report looks into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design import Front, Propagation, Result
from plomfx.design.limiting import Criterion
from plomfx.runs import succeeded
from plomfx.runs.run import describe_design


@dataclass(frozen=True)
class Shown:
    result: Result | Propagation
    design: Mapping[str, Any]
    #: The full model's runs of it that succeeded.
    runs: pd.DataFrame
    criteria: Sequence[Criterion]
    #: A sentence on which design it is, if the result has several.
    label: str = ""

    @classmethod
    def of_search(cls, result: Result | Front) -> "Shown":
        """Of a front, it is the design with the least margin, or without limits the middle one."""
        if isinstance(result, Result):
            criteria = [*result.criteria, *result.further]
            return cls(result, result.design, criteria[0].runs, criteria)
        margins = [min(x.margin for x in point.criteria) for point in result.points]
        k = int(np.argmin(margins)) if np.isfinite(margins).any() else len(margins) // 2
        point = result.points[k]
        first, *limits = point.criteria
        worst = -1 if result.maximize_second else 1
        second = Criterion(result.second, result.second_values[k], worst, first.runs)
        label = f"This is design {k + 1} of the front."
        return cls(point, point.design, first.runs, [first, second, *limits], label)

    @classmethod
    def of_runs(cls, result: Propagation) -> "Shown":
        """Of several designs, it is the first that has a run that succeeded."""
        worked = succeeded(result.runs).to_numpy().reshape(len(result.designs), -1).any(axis=1)
        design = result.designs[k := int(worked.argmax())]
        label = (
            f"This is design {k + 1} of {len(worked):,}: {describe_design(design, result.units)}."
        )
        return cls(result, design, result.runs_of(k), result.criteria(k), label * (len(worked) > 1))
