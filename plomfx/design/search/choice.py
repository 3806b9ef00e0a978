"""Choosing the design to verify: the best one that the remaining runs can show to be feasible."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from plomfx.design.search.candidates import Candidates
from plomfx.design.surfaces import Surfaces
from plomfx.estimate import CONFIDENCE, Z, are_equal

#: The wanted chance that a design is confirmed. If it turns out not to be, a safer one follows.
ASSURANCE = 0.85
_CAUTION = special.ndtri(ASSURANCE)


@dataclass(frozen=True)
class Choice:
    design: np.ndarray
    #: The estimated chance that verification confirms the constraints there.
    chance: float
    #: Whether the surfaces put it within the limits, confirmable or not.
    seems_feasible: bool
    #: The candidate optima: the best design of each posterior draw of the surfaces.
    optima: np.ndarray
    #: How much better the objective may be at one of those, with 95 % confidence.
    regret: float
    #: The estimated objective at the design, and its range over all designs.
    objective: float
    objective_range: float
    #: Whether a constraint has a say in the choice.
    is_constrained: bool

    def negligible(self, tolerance: float) -> float:
        """Return a change of the objective that is small beside both its value and its range."""
        return tolerance * min(abs(self.objective), 5 * self.objective_range)


def choose(
    surfaces: Surfaces,
    verification_runs: int,
    antithetic: bool = False,
    extra_variances: Mapping[str, float] | None = None,
    caution: float = _CAUTION,
    confirmed: int | None = None,
) -> Choice:
    """Search the surfaces. ``extra_variances`` add to those of each output's verification runs.

    A design must lie inside each limit by the half-width of the interval that ``verification_runs``
    will give, and further by ``caution`` standard errors of those runs and the surfaces. With
    ``confirmed``, only that many of the first limits need a margin.
    """
    problem, pool = surfaces.problem, Candidates.spread(surfaces)
    margins = Margins.of(pool, verification_runs, antithetic, extra_variances, confirmed)
    aim = margins.aim

    def best(pool: Candidates) -> int:
        return pool.best(margins.half_width + caution * margins.errors(pool))

    pool = pool.refined(best, aim)
    chosen, designs, values = best(pool), pool.designs, pool.values
    optima = pool.optima(aim)
    objectives = values[1:, 0]
    gaps = np.abs(objectives[:, chosen] - objectives[np.arange(len(optima)), optima])
    costs = -values[0, 0] if problem.maximize else values[0, 0]
    return Choice(
        design=designs[chosen],
        chance=float(margins.chances(pool)[chosen]),
        seems_feasible=bool((slacks(pool)[:, chosen] >= 0).all()),
        optima=designs[optima],
        regret=float(np.quantile(gaps, CONFIDENCE)),
        objective=float(values[0, 0, chosen]),
        objective_range=float(np.ptp(costs)),
        is_constrained=bool(costs[chosen] > costs.min()),
    )


@dataclass(frozen=True)
class Margins:
    """How far inside each limit a design must lie, for verification to confirm it."""

    #: With shape (constraints, 1).
    half_width: np.ndarray
    #: Where the runs could not confirm a limit at any design, there is no margin to aim for.
    is_confirmable: bool
    #: How many of the first limits are to be confirmed, or None for all.
    confirmed: int | None = None

    @classmethod
    def of(
        cls,
        pool: Candidates,
        runs: int,
        antithetic: bool,
        extra: Mapping[str, float] | None,
        confirmed: int | None = None,
    ) -> "Margins":
        """Take the scatter from the best of the candidates."""
        half_width = np.zeros((len(pool.surfaces.problem.constraints), 1))
        if runs and len(half_width):
            nominal = pool.designs[pool.best()]
            half_width[:, 0] = _half_widths(pool.surfaces, nominal, runs, antithetic, extra or {})
        half_width[len(half_width[:confirmed]) :] = 0
        is_confirmable = bool(np.isfinite(half_width).all())
        return cls(np.nan_to_num(half_width, posinf=0), is_confirmable, confirmed)

    @property
    def aim(self) -> np.ndarray:
        """The margin that gives the wanted chance, where the surfaces are exact."""
        return self.half_width * (1 + _CAUTION / Z)

    def errors(self, pool: Candidates) -> np.ndarray:
        """Return the (constraints, designs) standard errors of the surfaces and the runs."""
        errors = np.hypot(pool.values[1:, 1:].std(axis=0), self.half_width / Z)
        errors[len(errors[: self.confirmed]) :] = 0
        return errors

    def chances(self, pool: Candidates) -> np.ndarray:
        """Return the chance that each design is confirmed."""
        scores = (slacks(pool) - self.half_width) / np.maximum(self.errors(pool), 1e-150)
        return special.ndtr(scores).prod(axis=0) * self.is_confirmable


def slacks(pool: Candidates) -> np.ndarray:
    """Return how far inside each limit each design is estimated to lie."""
    pairs = zip(pool.surfaces.problem.constraints, pool.values[0, 1:], strict=True)
    return np.reshape([c.sign * (c.limit - x) for c, x in pairs], pool.values[0, 1:].shape)


def _half_widths(
    surfaces: Surfaces, design: np.ndarray, runs: int, antithetic: bool, extra: Mapping[str, float]
) -> list[float]:
    """Return how far inside each limit an estimate from these runs must lie, to be confirmed."""
    problem, sample, half_widths = surfaces.problem, surfaces.typical_sample(design, runs), []
    for index, constraint in enumerate(problem.constraints, 1):
        name = constraint.statistic.output
        if (known := constraint.statistic.half_width_at(constraint, runs)) is not None:
            half_widths.append(known)
            continue
        if are_equal(values := sample[name].to_numpy()) and name not in surfaces.outcomes:
            half_widths.append(0.0)
            continue
        estimate, unseen = constraint.statistic.estimate(values), surfaces.outcomes.get(name, ())
        bound = constraint.worst(surfaces.typical_estimate(index, design, runs, unseen))
        # Where failures would leave it unbounded, a later retry may still confirm the design.
        half_width = abs(
            (bound if np.isfinite(bound) else constraint.worst(estimate)) - estimate.value
        )
        if antithetic:
            half_width *= np.sqrt(1 + max(surfaces.mirror_correlation(name), -0.9))
        half_widths.append(np.hypot(half_width, Z * np.sqrt(extra.get(name, 0) / runs)))
    return half_widths
