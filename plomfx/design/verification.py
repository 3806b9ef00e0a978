"""What a series of fresh runs at one design shows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from plomfx.design.problem import DesignProblem
from plomfx.design.surfaces import Surfaces
from plomfx.estimate import CONFIDENCE, Estimate, Z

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
        return self.runs[self.problem.variables].to_numpy()[0]

    def estimates(self, confidence: float = CONFIDENCE) -> list[Estimate]:
        """Return the objective and the constraints' statistics. A mirrored pair counts once."""
        shape = (-1, 2) if self.runs["mirrored"].any() else (-1,)
        return [
            statistic.estimate(self.runs[statistic.output].to_numpy().reshape(shape), confidence)
            for statistic in self.problem.statistics
        ]

    def verdict(self, confidence: float = CONFIDENCE) -> bool | None:
        return self.problem.verdict(self.estimates(confidence)[1:])

    def early_verdict(self, tolerance: float) -> bool | None:
        """Return None unless feasibility is clear and the objective is known to ``tolerance``."""
        objective = self.estimates()[0]
        precise = objective.high - objective.low <= 2 * tolerance * abs(objective.value)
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
