"""The experiments that repeat one design, to confirm it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from plomfx.design.experiments.rows import Experiments
from plomfx.design.problem import DesignProblem
from plomfx.design.randomness import Randomness
from plomfx.design.search.deterministic import ranked_runs
from plomfx.design.search.planner import VERIFY
from plomfx.design.search.schedule import RESERVE_SHARE
from plomfx.design.verification import EARLY_CONFIDENCE, Verification, verification_series

#: The repeats that confirm a mean, at least and at most.
FEWEST, _MOST = 4, 30


def usual_confirmations(problem: DesignProblem, budget: int, has_candidates: bool) -> int:
    """A mean gets half of the budget beyond the first 30 runs. A tail or a scatter needs more."""
    if has_candidates:
        return 0
    if not problem.has_only_averages:
        return int(RESERVE_SHARE * budget)
    return int(np.clip((budget - _MOST) // 2, FEWEST, _MOST)) * (budget >= 3 * FEWEST)


@dataclass(frozen=True)
class Confirmation:
    rows: Experiments

    @cached_property
    def randomness(self) -> Randomness:
        problem = self.rows.problem
        return Randomness.of(self._ended, problem.variables, problem.outputs, None)

    @cached_property
    def series(self) -> list[Verification]:
        """Those of two runs or more, at designs that the problem admits, with the latest last."""
        problem = self.rows.problem
        every = verification_series(problem, self._ended)
        found = (Verification(problem, runs, self.randomness) for runs in every if len(runs) > 1)
        return [each for each in found if problem.admits(each.design[None])[0]]

    @cached_property
    def exact(self) -> Verification | None:
        """The best run and its repeats, if repeats have shown that nothing varies."""
        problem, randomness = self.rows.problem, self.randomness
        if not (self.series and randomness.is_deterministic):
            return None
        designs = randomness.runs[problem.variables]
        best = designs.loc[ranked_runs(problem, randomness.runs).index[0]]
        return Verification(problem, randomness.runs[(designs == best).all(axis=1)], randomness)

    def is_refuted(self, design: np.ndarray) -> bool:
        """Return whether a design's own runs clearly break a limit, or fail too often."""
        own = (each for each in self.series if np.array_equal(each.design, design))
        return self.mostly_fails(design) or any(
            each.verdict(EARLY_CONFIDENCE) is False for each in own
        )

    def mostly_fails(self, design: np.ndarray) -> bool:
        rows = self.rows
        failed = rows.is_failed[(rows.designs == design).all(axis=1) & ~rows.is_pending]
        return bool(2 * failed.sum() > len(failed))

    def pending_at(self, design: np.ndarray) -> int:
        rows = self.rows
        is_own = (rows.designs == design).all(axis=1) & (rows.runs["stage"] == VERIFY)
        return int((is_own & rows.is_pending).sum())

    @cached_property
    def _ended(self) -> pd.DataFrame:
        """A run that lacks one of the outputs confirms nothing, but has not failed either."""
        rows = self.rows
        has_all = rows.runs[rows.problem.outputs].notna().all(axis=1)
        return rows.runs[rows.is_complete & (has_all | rows.is_failed)]
