"""What a search concludes, and the surfaces that it concluded from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from plomfx.design.evidence import Evidence
from plomfx.design.problem import DesignProblem
from plomfx.design.surfaces import Surfaces
from plomfx.estimate import Estimate
from plomfx.runs import planning_rng


@dataclass(frozen=True, eq=False)
class SurfaceFit:
    """Surfaces, with all that determines them.

    They hold matrices over all the runs, so they are neither stored nor sent to other ranks.
    There, and after resuming, the same ones are fitted again on first use.
    """

    problem: DesignProblem
    runs: pd.DataFrame
    seed: int
    method: Callable[[DesignProblem, pd.DataFrame, np.random.Generator], Any] = Surfaces.fit

    @cached_property
    def rng(self) -> np.random.Generator:
        return planning_rng(self.seed, len(self.runs))

    @cached_property
    def surfaces(self) -> Any:
        with threadpool_limits(1, "blas"):
            return self.method(self.problem, self.runs, self.rng)

    def serving(self, problem: DesignProblem) -> "SurfaceFit":
        """Return the same surfaces for other statistics of their outputs."""
        return replace(self, problem=problem, method=self._restated)

    def _restated(self, problem: DesignProblem, *_: object) -> Any:
        return replace(self.surfaces, problem=problem)

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


@dataclass(frozen=True)
class Answer:
    design: np.ndarray
    #: The objective, and then each constraint's statistic.
    estimates: list[Estimate]
    #: The fresh runs at the design that the estimates come from; 0 if they are interpolated.
    verification_runs: int = 0
    #: How many of those failed.
    failed_runs: int = 0
    #: For each estimate, what keeps the runs from bounding it as their number would, or "".
    doubts: Sequence[str] = ()
    #: Whether the model gave the same outputs again, so that the estimates are one run's.
    deterministic: bool = False
    #: The surfaces that chose the design.
    fit: SurfaceFit | None = None
    #: Notices that only the search can give.
    caveats: Sequence[str] = ()
    #: The fresh runs, from which other statistics follow.
    evidence: Evidence | None = None
