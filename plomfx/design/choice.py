"""Choosing the design to verify: the best one that the remaining runs can show to be feasible."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from plomfx.design.candidates import Candidates
from plomfx.design.statistics import exceedance
from plomfx.design.surfaces import Surfaces
from plomfx.estimate import CONFIDENCE, Z

#: The wanted chance that a design is confirmed. If it turns out not to be, a safer one follows.
ASSURANCE = 0.85
_CAUTION = special.ndtri(ASSURANCE)


@dataclass(frozen=True)
class Choice:
    design: np.ndarray
    #: The estimated chance that verification confirms the constraints there.
    chance: float
    #: The best design of each variant of surfaces: where the optimum may be.
    rivals: np.ndarray
    #: How much better the objective may be at a rival, with 95 % confidence.
    regret: float
    #: The estimated objective at the design, and its range over all designs.
    objective: float
    objective_range: float
    #: Whether a constraint has a say in the choice.
    is_constrained: bool


def choose(
    surfaces: Surfaces,
    verification_runs: int,
    antithetic: bool = False,
    extra_variances: Mapping[str, float] | None = None,
    caution: float = _CAUTION,
) -> Choice:
    """Search the surfaces. ``extra_variances`` add to those of each output's verification runs.

    A design must lie inside each limit by the reach of the interval that ``verification_runs``
    will give, and further by ``caution`` standard errors of those runs and the surfaces.
    """
    problem, pool = surfaces.problem, Candidates.spread(surfaces)
    reach = np.zeros((len(problem.constraints), 1))
    if verification_runs and problem.constraints:
        nominal = pool.designs[pool.best()]
        reach[:, 0] = _reaches(
            surfaces, nominal, verification_runs, antithetic, extra_variances or {}
        )
    # Where the runs could not confirm a limit at any design, there is no margin to aim for.
    is_confirmable, reach = np.isfinite(reach).all(), np.nan_to_num(reach, posinf=0)
    aim = reach * (1 + _CAUTION / Z)

    def errors(values: np.ndarray) -> np.ndarray:
        return np.hypot(values[1:, 1:].std(axis=0), reach / Z)

    def best(pool: Candidates) -> int:
        return pool.best(reach + caution * errors(pool.values))

    pool = pool.refined(best, aim)
    chosen, designs, values = best(pool), pool.designs, pool.values
    slack = np.array(
        [
            c.sign * (c.limit - x)
            for c, x in zip(problem.constraints, values[0, 1:, chosen], strict=True)
        ]
    )
    scores = (slack - reach[:, 0]) / np.maximum(errors(values)[:, chosen], 1e-150)
    rivals = pool.rivals(aim)
    objectives = values[1:, 0]
    gaps = np.abs(objectives[:, chosen] - objectives[np.arange(len(rivals)), rivals])
    costs = -values[0, 0] if problem.maximize else values[0, 0]
    return Choice(
        design=designs[chosen],
        chance=float(special.ndtr(scores).prod() * is_confirmable),
        rivals=designs[rivals],
        regret=float(np.quantile(gaps, CONFIDENCE)),
        objective=float(values[0, 0, chosen]),
        objective_range=float(np.ptp(costs)),
        is_constrained=bool(costs[chosen] > costs.min()),
    )


def _reaches(
    surfaces: Surfaces, design: np.ndarray, runs: int, antithetic: bool, extra: Mapping[str, float]
) -> list[float]:
    """Return how far inside each limit an estimate from these runs must lie, to be confirmed."""
    problem, sample, reaches = surfaces.problem, surfaces.typical_sample(design, runs), []
    for constraint in problem.constraints:
        name = constraint.statistic.output
        if isinstance(constraint.statistic, exceedance):
            allowed = constraint.limit if constraint.is_upper else 1 - constraint.limit
            most = stats.binom.ppf((1 - CONFIDENCE) / 2, runs, np.clip(allowed, 0, 1)) - 0.5
            reaches.append(allowed - most / runs if most > 0 else np.inf)
            continue
        estimate = constraint.statistic.estimate(sample[name].to_numpy())
        reach = abs(constraint.worst(estimate) - estimate.value)
        if antithetic:
            process = surfaces.regression.processes[surfaces.outputs.index(name)]
            reach *= np.sqrt(1 + max(process.mirror_correlation, -0.9))
        reaches.append(np.hypot(reach, Z * np.sqrt(extra.get(name, 0) / runs)))
    return reaches
