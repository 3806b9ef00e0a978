"""``plomfx.identify``: the parameters under which a simulator best explains measurements."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc

from plomfx.design.grid_search import unit_grid
from plomfx.design.likelihood import RUNS_PER_TERM, Likelihood, exponents
from plomfx.design.problem import check_bounds
from plomfx.estimate import Estimate, Z
from plomfx.learning.dataset import require_finite
from plomfx.runs import Campaign, Simulator, planning_rng, run_campaign

MAX_PARAMETERS = 6
#: The share of the budget that covers the whole box. The rest goes where the likelihood is.
_FIRST_SHARE = 0.4
_RESAMPLES, _PROFILE_POINTS = 60, 41
#: The second round covers the intervals of the first at this many standard errors.
_REACH = 4.0


@dataclass(frozen=True)
class Identification:
    #: Each maximum-likelihood estimate, with its 95 % profile-likelihood interval.
    parameters: dict[str, Estimate]
    bounds: dict[str, tuple[float, float]]
    #: For each parameter, its calibrated profile deviance. The interval lies below 3.84.
    profiles: dict[str, pd.Series] = field(repr=False)
    #: The measurements' root mean square distance from the model, in its standard deviations.
    misfit: float
    measurements: int
    runs: pd.DataFrame = field(repr=False)
    seed: int

    @property
    def identified(self) -> dict[str, bool]:
        """Whether the data bound each parameter on both sides."""
        return {
            name: self.bounds[name][0] < x.low and x.high < self.bounds[name][1]
            for name, x in self.parameters.items()
        }

    @property
    def notices(self) -> list[str]:
        found = []
        if abs(np.log(self.misfit)) > 0.2 + 1.5 / np.sqrt(self.measurements):
            found.append(
                f"The model does not fit: the measurements lie {self.misfit:.3g} of its standard "
                "deviations from it, where 1 is expected. Check the units, the bounds and the "
                "fixed constants. The intervals mean nothing until it fits."
            )
        for name, x in self.parameters.items():
            ends = zip(("lower", "upper"), (x.low, x.high), self.bounds[name], strict=True)
            if sides := " and the ".join(side for side, end, bound in ends if end == bound):
                found.append(
                    f"The data do not identify {name}: its interval reaches the {sides} bound."
                )
        return found

    def __str__(self) -> str:
        lines = [f"{name} = {x}" for name, x in self.parameters.items()]
        basis = f"95 % intervals, from {self.measurements} measurements and {len(self.runs)} runs."
        return "\n".join([*lines, basis, *self.notices])


def identify(
    simulate: Simulator,
    bounds: Mapping[str, tuple[float, float]],
    measured: pd.DataFrame | Mapping[str, Any],
    *,
    budget: int = 1200,
    random_state: int | None = None,
    folder: str | Path | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Identification:
    """Estimate a random simulator's parameters by maximum likelihood (overview 6.2).

    Args:
        simulate: ``simulate(parameters, rng)`` returns what one measurement would give.
        bounds: The range of each parameter. A positive one is searched on a log scale.
        measured: Independent measurements, with a column for each output to compare.

    The other arguments are as for :func:`plomfx.optimize`.
    """
    check_bounds(bounds, MAX_PARAMETERS)
    table, names = pd.DataFrame(measured), list(bounds)
    outputs, seen = [str(name) for name in table], table.to_numpy(float)
    require_finite(seen, table.index, table.columns)
    if len(seen) < 3 or not outputs or set(outputs) & set(names):
        raise ValueError("measured needs 3 or more rows, and columns not named as the parameters")
    terms = len(exponents(len(names), 2))
    if budget < (least := int(max(RUNS_PER_TERM * terms, 3 * len(outputs)) / _FIRST_SHARE)):
        raise ValueError(f"budget must be at least {least} for this problem: {budget}")
    whole = _Box(*np.array(list(bounds.values()), dtype=float).T)

    def study(campaign: Campaign) -> Identification:
        seed, first = campaign.store.seed, int(_FIRST_SHARE * budget)

        def run(stage: str, box: _Box, count: int, start: int) -> pd.DataFrame:
            points = qmc.Halton(len(names), rng=planning_rng(seed, start)).random(count)
            designs = [dict(zip(names, x, strict=True)) for x in box.values(points).tolist()]
            return campaign.run(stage, designs, range(start, start + count), outputs)

        def profiles(box: _Box, runs: pd.DataFrame) -> _Profiles:
            points = box.points(runs[names].to_numpy())
            inside = ((points >= 0) & (points <= 1)).all(axis=1)
            values = runs[outputs].to_numpy()[inside]
            return _Profiles(box, points[inside], values, seen, planning_rng(seed, budget))

        runs = run("explore", whole, first, 0)
        wide_ends = profiles(whole, runs).intervals(_REACH)
        box = whole.around(*wide_ends)
        runs = pd.concat([runs, run("refine", box, budget - first, first)], ignore_index=True)
        near = profiles(box, runs)
        ends = near.intervals(Z)
        # An interval that leaves the second round's box ends no sooner than the first round's.
        low = np.where(ends[0] > box.low, ends[0], np.minimum(wide_ends[0], box.low))
        high = np.where(ends[1] < box.high, ends[1], np.maximum(wide_ends[1], box.high))
        return Identification(
            dict(zip(names, map(Estimate, box.values(near.best), low, high), strict=True)),
            {name: (float(x), float(y)) for name, (x, y) in bounds.items()},
            {name: pd.Series(near.curves[:, i], near.grid[:, i]) for i, name in enumerate(names)},
            near.misfit,
            len(seen),
            runs,
            seed,
        )

    settings = {"bounds": dict(bounds), "outputs": outputs}
    how: dict[str, Any] = {"folder": folder, "workers": workers, "progress": progress}
    return run_campaign(simulate, study, settings=settings, seed=random_state, **how)


@dataclass(frozen=True)
class _Box:
    low: np.ndarray
    high: np.ndarray
    #: Which parameters have a log scale; by default the positive ones.
    logged: np.ndarray | None = None

    def points(self, values: np.ndarray) -> np.ndarray:
        low, high, own = (self._scaled(x) for x in (self.low, self.high, values))
        return (own - low) / (high - low)

    def values(self, points: np.ndarray) -> np.ndarray:
        low, high = self._scaled(self.low), self._scaled(self.high)
        own = low + points * (high - low)
        own = np.exp(own, out=own, where=self._logged)
        return np.where(points <= 0, self.low, np.where(points >= 1, self.high, own))

    def around(self, low: np.ndarray, high: np.ndarray) -> "_Box":
        """Return the part of this box that holds another with some room."""
        ends = self.points(low) - 0.1, self.points(high) + 0.1
        return _Box(self.values(ends[0]), self.values(ends[1]), self._logged)

    @property
    def _logged(self) -> np.ndarray:
        return self.low > 0 if self.logged is None else self.logged

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.log(values, out=values.copy(), where=self._logged)


class _Profiles:
    """Profile deviances, scaled down until resampled runs and measurements keep to χ².

    That allows for the error of the response surfaces, and for outputs that are not Gaussian.
    """

    def __init__(
        self,
        box: _Box,
        points: np.ndarray,
        outputs: np.ndarray,
        measured: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        candidates, axes = unit_grid(points.shape[1], 256), range(points.shape[1])
        likelihood = Likelihood.fit(points, outputs, measured)
        self.box, (self.best, least) = box, likelihood.best(candidates)
        self.misfit = float(np.sqrt(likelihood.square_scores(self.best[None]).mean()))
        candidates, excess = np.vstack([candidates, self.best]), []
        for _ in range(_RESAMPLES):
            rows = rng.integers(len(points), size=len(points))
            copy = Likelihood.fit(points[rows], outputs[rows], rng.choice(measured, len(measured)))
            held = [copy.best(candidates, i, self.best[i])[1] for i in axes]
            excess.append(np.subtract(held, copy.best(candidates)[1]))
        inflation = np.maximum(np.mean(excess, axis=0), 1)
        # The grid is densest at the estimate, since an interval may be far narrower than the box.
        spread = np.linspace(-1, 1, _PROFILE_POINTS)[:, None]
        self._units = self.best + spread * abs(spread) * np.where(
            spread < 0, self.best, 1 - self.best
        )
        self._units[[0, -1]] = [[0], [1]]
        curves = [[likelihood.best(candidates, i, row[i])[1] for i in axes] for row in self._units]
        self.grid, self.curves = (
            box.values(self._units),
            (np.array(curves) - least).clip(0) / inflation,
        )

    def intervals(self, errors: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the outermost values whose deviance is below ``errors`` squared."""
        ends = np.empty((2, len(self.best)))
        for i, (units, roots) in enumerate(zip(self._units.T, np.sqrt(self.curves).T, strict=True)):
            first, last = np.flatnonzero(roots <= errors)[[0, -1]]
            for side, pair in enumerate(
                ([first, max(first - 1, 0)], [last, min(last + 1, len(roots) - 1)])
            ):
                ends[side, i] = np.interp(errors, roots[pair], units[pair])
        return self.box.values(ends[0]), self.box.values(ends[1])
