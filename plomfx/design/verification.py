"""What a series of fresh runs at one design shows."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from plomfx.design.answer import Answer
from plomfx.design.evidence import Evidence, Finding
from plomfx.design.failures import TOLERATED_SHARE, despite_failures
from plomfx.design.problem import DesignProblem
from plomfx.design.randomness import Randomness
from plomfx.design.surfaces import Surfaces
from plomfx.estimate import CONFIDENCE, Estimate, Z, estimate_share
from plomfx.runs import succeeded

#: A series ends before the budget does only on stronger evidence than it reports, so that looking
#: after every batch does not raise the error rate (Haybittle and Peto).
EARLY_CONFIDENCE = 0.998


def verification_series(problem: DesignProblem, runs: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the verification runs of each design. Those with the latest run come last."""
    fresh = runs[runs["stage"] == "verify"]
    series = [rows for _, rows in fresh.groupby(problem.variables)]
    return sorted(series, key=lambda rows: rows.index[-1])


@dataclass(frozen=True)
class Verification:
    problem: DesignProblem
    runs: pd.DataFrame
    randomness: Randomness
    #: Gives the extreme values of each output that the study's other runs show to be possible.
    extremes: Callable[[], Mapping[str, Sequence[float]]] = dict

    @property
    def design(self) -> np.ndarray:
        return self.runs[self.problem.variables].to_numpy(float)[0]

    @cached_property
    def evidence(self) -> Evidence:
        return dataclasses.replace(self._alone, extremes=self.extremes())

    @cached_property
    def _alone(self) -> Evidence:
        """The evidence without the extremes, which are costly to find and only widen intervals.

        A realization that was run twice counts once, and half a mirrored pair not at all.
        """
        worked = succeeded(self.runs).sort_values(kind="stable")
        runs = self.runs.loc[worked.index].drop_duplicates("realization", keep="last")
        runs = runs.sort_values("realization")
        if runs["mirrored"].any():
            whole = (runs["realization"] - runs["mirrored"]).duplicated(keep=False)
            runs = runs[whole] if whole.any() else runs.assign(mirrored=False)
        return Evidence(runs, self.randomness)

    def findings(self, confidence: float = CONFIDENCE) -> list[Finding]:
        """Return the objective and the constraints' statistics."""
        return self._findings(self.evidence, confidence)

    def estimates(self, confidence: float = CONFIDENCE) -> list[Estimate]:
        return [finding.estimate for finding in self.findings(confidence)]

    @cached_property
    def objective(self) -> Estimate:
        return self.evidence.find(self.problem.objective, self.problem.worst_sides[0]).estimate

    @property
    def failed(self) -> int:
        return int((~succeeded(self._alone.runs)).sum())

    @property
    def is_failing(self) -> bool:
        """Whether clearly too many of the runs fail."""
        return estimate_share(~succeeded(self.runs).to_numpy()).low > 2 * TOLERATED_SHARE

    def answer(self) -> Answer:
        findings = self.findings()
        return Answer(
            self.design,
            [finding.estimate for finding in findings],
            len(self._alone.runs),
            self.failed,
            [finding.doubt for finding in findings],
            self.randomness.is_deterministic,
            evidence=self.evidence,
        )

    def verdict(self, confidence: float = CONFIDENCE) -> bool | None:
        """Return False also for a design whose runs clearly fail too often."""
        if self._verdict(self._alone, confidence) is None:
            return None
        return self._verdict(self.evidence, confidence)

    def early_verdict(self, tolerance: float) -> bool | None:
        """Return None unless feasibility is clear and the objective is known to ``tolerance``."""
        if self._early_verdict(self._alone, tolerance) is None:
            return None
        return self._early_verdict(self.evidence, tolerance)

    def may_stop(self, tolerance: float) -> bool:
        """Return whether the early verdict would stand even if equal values hid a rare event.

        The event that is allowed for doubles the output, or takes it away.
        """
        evidence, extremes = self.evidence, dict(self.evidence.extremes)
        for statistic in self.problem.statistics:
            if not statistic.is_robust and evidence.is_constant(name := statistic.output):
                value = evidence.runs[name].dropna().iloc[0]
                extremes[name] = [*extremes.get(name, ()), 0, 2 * value]
        wary = dataclasses.replace(evidence, extremes=extremes)
        return self._early_verdict(wary, tolerance) is not None

    @property
    def costs(self) -> np.ndarray:
        """Each run's objective, as if its output did not scatter. Less is better."""
        objective = self.problem.objective
        values = self._alone.runs[objective.output].dropna().to_numpy(float)
        return self.problem.worst_sides[0] * objective.of_constants(values)

    def outdoes(self, other: "Verification") -> bool:
        """Return whether these few runs, of which none may fail, show the better objective.

        A few runs tell little about a tail or a scatter, so such a lead must exceed their own.
        """
        costs, objective, sign = self.costs, self.problem.objective, self.problem.worst_sides[0]
        if len(costs) < len(self.runs):
            return False
        if objective.is_average:
            return bool(costs.mean() < other.costs.mean())
        own, others = (x._alone.find(objective, sign).estimate.value for x in (self, other))
        return sign * (others - own) > special.stdtrit(len(costs) - 1, 0.99) * costs.std(ddof=1)

    def chance(self, left: int, surfaces: Surfaces | None = None) -> float:
        """Return the chance that ``left`` more runs show the design to be feasible.

        What those will give is predicted from this series, or by ``surfaces`` from all runs. Where
        failures leave a statistic unbounded, it is the chance for the runs that succeed.
        """
        chance, done, total = 1.0, len(self.runs), len(self.runs) + left
        values = surfaces(self.design[None])[:, 1:, 0] if surfaces else None
        estimates = [finding.estimate for finding in self._findings(self._alone, CONFIDENCE)]
        if 0 < self.failed < len(self._alone.runs) - 3:
            rest = Verification(self.problem, self.runs[succeeded(self.runs)], self.randomness)
            pairs = zip(estimates, rest.estimates(), strict=True)
            estimates = [x if np.isfinite(x.high - x.low) else other for x, other in pairs]
        for i, estimate in enumerate(estimates[1:]):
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

    def _findings(self, evidence: Evidence, confidence: float) -> list[Finding]:
        pairs = zip(self.problem.statistics, self.problem.worst_sides, strict=True)
        return [evidence.find(statistic, worst, confidence) for statistic, worst in pairs]

    def _verdict(self, evidence: Evidence, confidence: float) -> bool | None:
        if self.is_failing:
            return False
        estimates = [finding.estimate for finding in self._findings(evidence, confidence)]
        return despite_failures(self.problem.verdict(estimates[1:]), self.failed, len(self.runs))

    def _early_verdict(self, evidence: Evidence, tolerance: float) -> bool | None:
        objective = evidence.find(self.problem.objective, self.problem.worst_sides[0]).estimate
        precise = objective.high - objective.low <= 2 * tolerance * abs(objective.value)
        return self._verdict(evidence, EARLY_CONFIDENCE) if precise or self.is_failing else None
