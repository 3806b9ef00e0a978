"""The default method: explore, refine where the optimum may be, and verify with fresh runs.

The next batch depends only on the runs so far, the budget and the seed. So a study gives the same
result on any number of workers, and after any interruption.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
from scipy.stats import qmc

from plomfx.design.choice import Choice, Z, choose
from plomfx.design.method import Answer, Batch, planning_rng
from plomfx.design.problem import DesignProblem
from plomfx.design.statistics import CONFIDENCE, Estimate
from plomfx.design.surfaces import Surfaces

#: Shares of the budget: the first batch, each later one, and the reserve for verification.
FIRST_SHARE, BATCH_SHARE, RESERVE_SHARE = 0.12, 0.06, 0.58
#: The designs that get the same random numbers, when differences between them are what matters.
SHARING = 4
#: Verification stops before the budget is spent only on stronger evidence than it reports, so that
#: looking after every batch does not raise the error rate (Haybittle and Peto).
EARLY_CONFIDENCE = 0.998
_LEAST_VERIFICATION = 30


@dataclass(frozen=True)
class Sequential:
    problem: DesignProblem
    budget: int
    seed: int
    tolerance: float

    @staticmethod
    def least_budget(problem: DesignProblem) -> int:
        return 4 * (len(problem.variables) + 2)

    def next_batch(self, runs: pd.DataFrame) -> Batch | None:
        """Return the runs to do next, or None when the study is over."""
        rng, left = planning_rng(self.seed, len(runs)), self.budget - len(runs)
        dimension = len(self.problem.variables)
        if runs.empty:
            count = max(round(FIRST_SHARE * self.budget), 2 * (dimension + 2))
            return self._batch("explore", self._spread(count, rng), runs, rng, shared=True)
        fresh, size = self._verification(runs), self._batch_size
        if fresh.empty and left < 2:
            raise ValueError(f"after the {len(runs)} stored runs, the budget leaves none to verify")
        if left == 0 or (len(fresh) and self._is_verified(fresh)):
            return None
        room = left - round(RESERVE_SHARE * self.budget)
        chance = self._chance(fresh, left) if len(fresh) else 0.0
        if len(fresh) and room < size and (chance > 0.3 or left < max(size, _LEAST_VERIFICATION)):
            return self._verify(fresh, runs, rng)

        surfaces = Surfaces.fit(self.problem, runs, rng, consult_learned=room <= 0)
        choice = choose(surfaces, left - max(room, 0))
        if room > 0 and not self._is_settled(choice, runs):
            designs = self._refinement(choice, room if room < 1.5 * size else size, rng)
            return self._batch("refine", designs, runs, rng, shared=not choice.is_constrained)
        if room > 0:
            choice = choose(Surfaces.fit(self.problem, runs, rng), left)
        if len(fresh) and choice.chance < chance + 0.3:
            hopeless = self._is_precise(fresh) and self._early_verdict(fresh) is False
            return None if hopeless else self._verify(fresh, runs, rng)
        count = min(left, max(2 * size, _LEAST_VERIFICATION))
        return self._batch("verify", np.tile(choice.design, (count, 1)), runs, rng)

    def answer(self, runs: pd.DataFrame) -> Answer:
        """Estimate everything from the last verification's runs alone."""
        fresh = self._verification(runs)
        design = fresh[self.problem.variables].to_numpy()[0]
        return Answer(design, self._estimates(fresh), verification_runs=len(fresh))

    @property
    def _batch_size(self) -> int:
        return max(round(BATCH_SHARE * self.budget), 4)

    def _batch(
        self,
        stage: str,
        designs: np.ndarray,
        runs: pd.DataFrame,
        rng: np.random.Generator,
        shared: bool = False,
    ) -> Batch:
        first = runs["realization"].max() + 1 if len(runs) else 0
        count = len(designs)
        distinct = max(count // SHARING, min(count, 8)) if shared else count
        numbers = rng.permutation(count) % distinct if shared else np.arange(count)
        return Batch(stage, designs, first + numbers)

    def _spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Fill the box evenly, and put some designs on its boundary, where optima often lie."""
        points = qmc.Halton(len(self.problem.variables), rng=rng).random(count)
        return self.problem.from_unit_cube(1.1 * points - 0.05)

    def _refinement(self, choice: Choice, count: int, rng: np.random.Generator) -> np.ndarray:
        """Scatter designs around the rivals, so that slopes can be fitted, and keep exploring."""
        low, high = self.problem.box
        rivals = (choice.rivals - low) / (high - low)
        near = rivals[rng.integers(len(rivals), size=count - count // 6)]
        near += (0.03 + 0.5 * rivals.std(axis=0)) * rng.standard_normal(near.shape)
        return np.vstack([self.problem.from_unit_cube(near), self._spread(count // 6, rng)])

    def _is_settled(self, choice: Choice, runs: pd.DataFrame) -> bool:
        """Whether no rival could matter, beside the objective and beside its range."""
        scale = min(abs(choice.objective), 2 * choice.objective_range)
        return runs["batch"].max() >= 2 and choice.regret <= self.tolerance * scale

    def _verification(self, runs: pd.DataFrame) -> pd.DataFrame:
        """The latest unbroken series of verification runs at one design."""
        designs = runs[self.problem.variables]
        same = (designs == designs.iloc[-1]).all(axis=1) & (runs["stage"] == "verify")
        return runs.iloc[len(runs) - int(same[::-1].cumprod().sum()) :]

    def _verify(self, fresh: pd.DataFrame, runs: pd.DataFrame, rng: np.random.Generator) -> Batch:
        count = min(self._batch_size, self.budget - len(runs))
        design = fresh[self.problem.variables].to_numpy()[0]
        return self._batch("verify", np.tile(design, (count, 1)), runs, rng)

    def _estimates(self, fresh: pd.DataFrame, confidence: float = CONFIDENCE) -> list[Estimate]:
        return [s.estimate(fresh[s.output].to_numpy(), confidence) for s in self.problem.statistics]

    def _is_verified(self, fresh: pd.DataFrame) -> bool:
        """Whether the objective is known to the tolerance and the design is clearly feasible."""
        return self._is_precise(fresh) and self._early_verdict(fresh) is True

    def _is_precise(self, fresh: pd.DataFrame) -> bool:
        objective = self._estimates(fresh)[0]
        return objective.high - objective.low <= 2 * self.tolerance * abs(objective.value)

    def _early_verdict(self, fresh: pd.DataFrame) -> bool | None:
        return self.problem.verdict(self._estimates(fresh, EARLY_CONFIDENCE)[1:])

    def _chance(self, fresh: pd.DataFrame, left: int) -> float:
        """The chance that ``left`` more runs at this design show it to be feasible."""
        chance, total = 1.0, len(fresh) + left
        for constraint, estimate in zip(
            self.problem.constraints, self._estimates(fresh)[1:], strict=True
        ):
            error = abs(constraint.worst(estimate) - estimate.value) / Z
            if np.isfinite(error):
                slack = constraint.sign * (constraint.limit - estimate.value) / max(error, 1e-150)
                chance *= special.ndtr(
                    (slack * np.sqrt(total) - Z * np.sqrt(len(fresh))) / np.sqrt(left)
                )
        return chance
