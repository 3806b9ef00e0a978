"""What a series of fresh runs at one design shows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from plomfx.design.control import control_columns, controlled_estimate
from plomfx.design.failures import TOLERATED_SHARE, despite_failures
from plomfx.design.method import Answer
from plomfx.design.problem import DesignProblem
from plomfx.design.surfaces import Surfaces
from plomfx.estimate import CONFIDENCE, Estimate, Z, estimate_share
from plomfx.runs import succeeded

#: A series ends before the budget does only on stronger evidence than it reports, so that looking
#: after every batch does not raise the error rate (Haybittle and Peto).
EARLY_CONFIDENCE = 0.998


@dataclass(frozen=True)
class Verification:
    problem: DesignProblem
    runs: pd.DataFrame

    @classmethod
    def find(cls, problem: DesignProblem, runs: pd.DataFrame) -> list["Verification"]:
        """Return every unbroken series of verification runs at one design, oldest first."""
        keys = runs[["stage", *problem.variables]]
        series = (keys != keys.shift()).any(axis=1).cumsum()
        fresh = runs["stage"] == "verify"
        return [cls(problem, rows) for _, rows in runs[fresh].groupby(series[fresh])]

    @property
    def design(self) -> np.ndarray:
        return self.runs[self.problem.variables].to_numpy(float)[0]

    def estimates(self, confidence: float = CONFIDENCE) -> list[Estimate]:
        """Return the objective and the constraints' statistics. A mirrored pair counts once."""
        shape = (3, -1, 2) if self.runs["mirrored"].any() else (3, -1)
        estimates = []
        for statistic, worst in zip(self.problem.statistics, self.problem.worst_sides, strict=True):
            names = [statistic.output, *control_columns(statistic.output)]
            sample, *control = self.runs.reindex(columns=names).to_numpy(float).T.reshape(shape)
            if np.isnan(control[0]).all():
                estimates.append(statistic.estimate_with_gaps(sample, worst, confidence))
            else:
                estimates.append(controlled_estimate(statistic, control[0], control[1], confidence))
        return estimates

    @property
    def failed(self) -> int:
        return int((~succeeded(self.runs)).sum())

    @property
    def is_failing(self) -> bool:
        """Whether clearly too many of the runs fail."""
        return estimate_share(~succeeded(self.runs).to_numpy()).low > 2 * TOLERATED_SHARE

    def answer(self) -> Answer:
        return Answer(self.design, self.estimates(), len(self.runs), self.failed)

    def verdict(self, confidence: float = CONFIDENCE) -> bool | None:
        """Return False also for a design whose runs clearly fail too often."""
        if self.is_failing:
            return False
        verdict = self.problem.verdict(self.estimates(confidence)[1:])
        return despite_failures(verdict, self.failed, len(self.runs))

    def early_verdict(self, tolerance: float) -> bool | None:
        """Return None unless feasibility is clear and the objective is known to ``tolerance``."""
        objective = self.estimates()[0]
        precise = objective.high - objective.low <= 2 * tolerance * abs(objective.value)
        precise |= self.is_failing
        return self.verdict(EARLY_CONFIDENCE) if precise else None

    def chance(self, left: int, surfaces: Surfaces | None = None) -> float:
        """Return the chance that ``left`` more runs show the design to be feasible.

        What those will give is predicted from this series, or by ``surfaces`` from all runs.
        """
        chance, done, total = 1.0, len(self.runs), len(self.runs) + left
        values = surfaces(self.design[None])[:, 1:, 0] if surfaces else None
        for i, estimate in enumerate(self.estimates()[1:]):
            constraint = self.problem.constraints[i]
            error = abs(constraint.worst(estimate) - estimate.value) / Z
            if not np.isfinite(error):
                continue
            expected, doubt = estimate.value, error
            if values is not None:
                expected, doubt = values[0, i], values[1:, i].std()
            final = (done * estimate.value + left * expected) / total
            slack = constraint.sign * (constraint.limit - final) - Z * error * np.sqrt(done / total)
            spread = left / total * np.hypot(doubt, error * np.sqrt(done / left))
            chance *= special.ndtr(slack / max(spread, 1e-150))
        return chance
