"""How a search divides its budget into batches, and fills them with designs and realizations."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd
from scipy.stats import qmc

from plomfx.design.problem import DesignProblem
from plomfx.design.search.choice import Choice
from plomfx.design.search.deterministic import untried
from plomfx.design.search.planner import EARLIER, Batch
from plomfx.runs import SimulationError

#: Shares of the budget: the first batch, each later one, and the reserve for verification.
FIRST_SHARE, BATCH_SHARE, RESERVE_SHARE = 0.1, 0.05, 0.6
#: The runs of earlier questions count towards the budget, up to this share of it.
EARLIER_SHARE = 0.5
#: The designs that get the same random numbers, when differences between them are what matters.
SHARING = 4


@dataclass(frozen=True)
class Schedule:
    problem: DesignProblem
    budget: int
    seed: int
    _: KW_ONLY
    #: Whether runs come in pairs, of an even realization and the odd one that mirrors it.
    antithetic: bool = False
    #: The runs of each batch, where the workers need more than a share of the budget.
    batch_size: int | None = None
    #: Whether designs may share random numbers.
    sharing: bool = True
    #: Whether to leave the odd realizations out, since they mirror others and runs are not paired.
    even_only: bool = False

    @staticmethod
    def least_budget(problem: DesignProblem) -> int:
        return 4 * (len(problem.variables) + 2)

    def exploration(self, runs: pd.DataFrame, rng: np.random.Generator) -> Batch | None:
        """Return designs that fill the box, until enough have succeeded to fit surfaces."""
        problem, least = self.problem, 2 * len(self.problem.variables) + 4
        good = runs.reindex(columns=problem.variables + problem.outputs).dropna()
        wanted = self.whole(max(FIRST_SHARE * self.budget, least))
        if len(runs) >= wanted and len(good) >= least:
            spans = np.ptp(problem.to_unit_cube(good[problem.variables].to_numpy()).clip(0, 1), 0)
            # A new question may have wider bounds than its earlier runs cover.
            if runs["stage"].iloc[-1] != EARLIER or spans.min() > 0.8:
                return None
        count = self.whole(self.batch_size or max(wanted - len(runs), self.step))
        if (count := min(count, self.whole(self.left(runs) - 4))) <= 0:
            if len(good) >= least and len(runs) >= wanted:
                return None
            raise SimulationError(
                f"only {len(good)} of {len(runs)} runs succeeded, too few to go on"
            )
        return self.batch("explore", self.spread(count, rng), runs, rng, shared=True)

    def new_designs(
        self, designs: np.ndarray, most: int, runs: pd.DataFrame, rng: np.random.Generator
    ) -> Batch | None:
        """Return a batch of the first designs that have no run, and some that keep exploring."""
        problem, count = self.problem, max(min(self.step, most), 0)
        designs = untried(problem, designs, runs)[: count - count // 6]
        designs = untried(problem, np.vstack([designs, self.spread(4 * count, rng)]), runs)[:count]
        return self.batch("refine", designs, runs, rng) if len(designs) else None

    def left(self, runs: pd.DataFrame) -> int:
        """Return the runs that the budget still allows."""
        return self.whole(self._own_budget(runs) - (runs["stage"] != EARLIER).sum())

    def reserve(self, runs: pd.DataFrame) -> int:
        """Return the runs that are kept for verification."""
        return self.whole(min(RESERVE_SHARE * self.budget, 0.8 * self._own_budget(runs)))

    def _own_budget(self, runs: pd.DataFrame) -> int:
        is_usable = runs.reindex(columns=self.problem.outputs).notna().all(axis=1)
        earlier = int((is_usable & (runs["stage"] == EARLIER)).sum())
        return self.budget - min(earlier, int(EARLIER_SHARE * self.budget))

    @property
    def step(self) -> int:
        """The runs of an ordinary batch."""
        return self.whole(self.batch_size or max(BATCH_SHARE * self.budget, 4))

    def whole(self, count: float) -> int:
        """Round a number of runs down, to whole pairs if runs come in pairs."""
        return int(count) - int(count) % (1 + self.antithetic)

    def realizations(self, runs: pd.DataFrame, numbers: np.ndarray) -> np.ndarray:
        """Return the new realizations that are numbered from 0 by ``numbers``."""
        first = runs["realization"].max() + 1 if len(runs) else 0
        if self.antithetic or self.even_only:
            first += first % 2
        return first + numbers * (1 + self.even_only)

    def batch(
        self,
        stage: str,
        designs: np.ndarray,
        runs: pd.DataFrame,
        rng: np.random.Generator,
        shared: bool = False,
    ) -> Batch:
        count = len(designs)
        distinct = max(count // SHARING, min(count // 2, 8)) * (1 + self.antithetic)
        numbers = (
            rng.permutation(count) % distinct
            if shared and self.sharing and distinct
            else np.arange(count)
        )
        return Batch(stage, designs, self.realizations(runs, numbers))

    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Fill the box evenly, and put some designs on its boundary, where optima often lie."""
        points = qmc.Halton(len(self.problem.variables), rng=rng).random(count)
        return self.problem.from_unit_cube(1.1 * points - 0.05)

    def refinement(self, choice: Choice, count: int, rng: np.random.Generator) -> np.ndarray:
        """Scatter designs around the rivals, so that slopes can be fitted, and keep exploring."""
        rivals = self.problem.to_unit_cube(choice.rivals)
        near = rivals[rng.integers(len(rivals), size=count - count // 6)]
        if choice.is_constrained:
            # The constraints' level at the choice itself decides how wide its margin must be.
            near[::2] = self.problem.to_unit_cube(choice.design)
        near += (0.03 + 0.5 * rivals.std(axis=0)) * rng.standard_normal(near.shape)
        return np.vstack([self.problem.from_unit_cube(near), self.spread(count // 6, rng)])
