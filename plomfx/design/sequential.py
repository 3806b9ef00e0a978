"""The default method: explore, refine where the optimum may be, and verify with fresh runs.

The next batch depends only on the runs so far, the budget and the seed. So a study gives the same
result on any number of workers, and after any interruption.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import qmc

from plomfx.design.choice import Choice, choose
from plomfx.design.method import Answer, Batch
from plomfx.design.problem import DesignProblem
from plomfx.design.surfaces import Surfaces
from plomfx.design.verification import Verification
from plomfx.runs import SimulationError, planning_rng, succeeded

#: Shares of the budget: the first batch, each later one, and the reserve for verification.
FIRST_SHARE, BATCH_SHARE, RESERVE_SHARE = 0.1, 0.05, 0.6
#: The designs that get the same random numbers, when differences between them are what matters.
SHARING = 4
_LEAST_VERIFICATION = 30
#: Verification leaves an unconfirmed design only if that raises the chance of success this much.
_MOVE_GAIN = 0.35


@dataclass(frozen=True)
class Sequential:
    problem: DesignProblem
    budget: int
    seed: int
    tolerance: float
    #: Whether each odd realization mirrors the even one before it.
    antithetic: bool = False
    #: The runs of each batch, where the workers need more than a share of the budget.
    batch_size: int | None = None
    #: Whether designs may share random numbers.
    sharing: bool = True
    #: As for :func:`choose`.
    extra_variances: Mapping[str, float] | None = None

    @staticmethod
    def least_budget(problem: DesignProblem) -> int:
        return 4 * (len(problem.variables) + 2)

    def next_batch(self, runs: pd.DataFrame) -> Batch | None:
        """Return the runs to do next, or None when the study is over."""
        rng, left = planning_rng(self.seed, len(runs)), self.whole(self.budget - len(runs))
        if batch := self.exploration(runs, rng):
            return batch
        room = left - self.whole(RESERVE_SHARE * self.budget)
        verifying = runs["stage"].iloc[-1] == "verify"
        if not verifying and left < 4:
            raise ValueError(
                f"after the {len(runs)} runs so far, the budget is too small to verify"
            )
        # After verification has begun there is room only if it ended early, or the budget grew.
        if room >= (self.step if verifying else 1):
            surfaces = Surfaces.fit(self.problem, runs, rng, consult_learned=False)
            choice = self.choose(surfaces, left - room)
            if runs["batch"].max() < 2 or choice.regret > self._negligible(choice):
                slack = 1.0 if self.batch_size else 1.5
                count = room if room < slack * self.step else self.step
                designs = self.refinement(choice, count, rng)
                return self.batch("refine", designs, runs, rng, shared=not choice.is_constrained)
        if verifying:
            return self._go_on_verifying(runs, left, rng)
        choice = self.choose(Surfaces.fit(self.problem, runs, rng), left)
        return self._start_verifying(choice, runs, left, rng)

    def answer(self, runs: pd.DataFrame) -> Answer:
        """Estimate everything from one series: the last, unless only an earlier one succeeded."""
        series = Verification.find(self.problem, runs)
        series = [each for each in series if not each.is_failing] or series
        best = series[-1] if series[-1].verdict() else self._confirmed(series) or series[-1]
        return best.answer()

    def exploration(self, runs: pd.DataFrame, rng: np.random.Generator) -> Batch | None:
        """Return designs that fill the box, until enough have succeeded to fit surfaces."""
        least, successes = 2 * len(self.problem.variables) + 4, succeeded(runs).sum()
        wanted = self.whole(max(FIRST_SHARE * self.budget, least))
        if len(runs) >= wanted and successes >= least:
            return None
        count = self.whole(self.batch_size or max(wanted - len(runs), self.step))
        if (count := min(count, self.whole(self.budget - 4 - len(runs)))) <= 0:
            raise SimulationError(
                f"only {successes} of {len(runs)} runs succeeded, too few to go on"
            )
        return self.batch("explore", self._spread(count, rng), runs, rng, shared=True)

    def choose(self, surfaces: Surfaces, verification_runs: int) -> Choice:
        return choose(surfaces, verification_runs, self.antithetic, self.extra_variances)

    def _go_on_verifying(
        self, runs: pd.DataFrame, left: int, rng: np.random.Generator
    ) -> Batch | None:
        """Add runs at the design, move to a safer or a better one, or stop."""
        if left <= 0:
            return None
        series = Verification.find(self.problem, runs)
        current, confirmed = series[-1], self._confirmed(series)
        more = None
        is_young = len(current.runs) < _LEAST_VERIFICATION and not current.is_failing
        if is_young or current.early_verdict(self.tolerance) is None:
            designs = np.tile(current.design, (min(self.step, left), 1))
            more = self.batch("verify", designs, runs, rng)
        if left < max(self.step, _LEAST_VERIFICATION) or (
            more and (is_young or current.chance(left) > 0.5)
        ):
            return more
        surfaces = Surfaces.fit(self.problem, runs, rng)
        choice = self.choose(surfaces, left)
        worthwhile = choice.chance > _MOVE_GAIN + (current.chance(left, surfaces) if more else 0)
        worthwhile |= current.is_failing
        worthwhile &= not np.array_equal(choice.design, current.design)
        if confirmed:
            gain = surfaces(confirmed.design[None])[0, 0, 0] - choice.objective
            worthwhile &= (-gain if self.problem.maximize else gain) > self._negligible(choice) / 2
        return self._start_verifying(choice, runs, left, rng) if worthwhile else more

    def _start_verifying(
        self, choice: Choice, runs: pd.DataFrame, left: int, rng: np.random.Generator
    ) -> Batch:
        count = min(left, self.step if self.batch_size else max(2 * self.step, _LEAST_VERIFICATION))
        return self.batch("verify", np.tile(choice.design, (count, 1)), runs, rng)

    def _confirmed(self, series: list[Verification]) -> Verification | None:
        return next((each for each in series[::-1] if each.early_verdict(self.tolerance)), None)

    def _negligible(self, choice: Choice) -> float:
        """A change of the objective that is small beside both its value and its range."""
        return self.tolerance * min(abs(choice.objective), 5 * choice.objective_range)

    @property
    def step(self) -> int:
        """The runs of an ordinary batch."""
        return self.whole(self.batch_size or max(BATCH_SHARE * self.budget, 4))

    def whole(self, count: float) -> int:
        """Round a number of runs down, to whole pairs if runs come in pairs."""
        return int(count) - int(count) % (1 + self.antithetic)

    def batch(
        self,
        stage: str,
        designs: np.ndarray,
        runs: pd.DataFrame,
        rng: np.random.Generator,
        shared: bool = False,
    ) -> Batch:
        first, count = runs["realization"].max() + 1 if len(runs) else 0, len(designs)
        distinct = max(count // SHARING, min(count // 2, 8)) * (1 + self.antithetic)
        numbers = (
            rng.permutation(count) % distinct
            if shared and self.sharing and distinct
            else np.arange(count)
        )
        return Batch(stage, designs, first + numbers)

    def _spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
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
        return np.vstack([self.problem.from_unit_cube(near), self._spread(count // 6, rng)])
