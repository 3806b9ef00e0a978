"""``plomfx.identify``: rounds of runs, each where the rounds before leave the parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc

from plomfx.design.identification.likelihood import RUNS_PER_TERM, exponents
from plomfx.design.identification.profiles import Profile, profiles
from plomfx.design.identification.regions import Box, Region, Survey, contenders
from plomfx.design.identification.result import Identification
from plomfx.design.space import Range
from plomfx.estimate import Estimate
from plomfx.io.finite import require_finite
from plomfx.runs import Campaign, SimulationError, Simulator, planning_rng, run_campaign, succeeded
from plomfx.runs.store import FAILURE

MAX_PARAMETERS = 6
#: The share of the budget that covers the whole box. The later rounds share the rest.
_FIRST_SHARE, _LATER_ROUNDS = 0.4, 5
#: This many of the first parameters are run twice, to see whether the simulator is random.
_REPEATS = 8
#: Below this share of other values, an output's variance nears zero as no polynomial can follow.
_LEAST_SHARE = 0.08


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
        simulate: ``simulate(parameters, rng)`` returns what one measurement would give, with its
            scatter drawn from ``rng``. A simulator without scatter is refused.
        bounds: The range of each parameter. A positive one is searched on a log scale. One with
            equal ends is passed to the simulator, and not estimated.
        measured: Independent measurements, with a column for each output to compare.

    The other arguments are as for :func:`plomfx.optimize`.
    """
    ranges = [Range.checked(name, ends, False, None, False) for name, ends in bounds.items()]
    fixed = {each.name: each.low for each in ranges if each.count == 1}
    scale = _Scale({x.name: (x.low, x.high) for x in ranges if x.name not in fixed}, fixed)
    if not 1 <= (size := len(scale.bounds)) <= MAX_PARAMETERS:
        raise ValueError(f"bounds must name 1 to {MAX_PARAMETERS} variables, not {size}")
    table = pd.DataFrame(measured).rename(columns=str)
    require_finite(table.to_numpy(float), table.index, table.columns)
    if len(table) < 3 or table.empty or set(table) & set(bounds):
        raise ValueError("measured needs 3 or more rows, and columns not named as the parameters")
    _refuse_rare_outcomes(table)
    terms = len(exponents(size, 2))
    needed = max(RUNS_PER_TERM * terms, terms + 3 * table.shape[1])
    if budget < (least := int(np.ceil(needed / _FIRST_SHARE))):
        raise ValueError(f"budget must be at least {least} for this problem: {budget}")

    def study(campaign: Campaign) -> Identification:
        rounds = _Rounds(campaign, scale, table)
        regions = rounds.spend(budget)
        return rounds.conclude(regions)

    settings = {"bounds": dict(bounds), "outputs": list(table)}
    how: dict[str, Any] = {"folder": folder, "workers": workers, "progress": progress}
    return run_campaign(simulate, study, settings=settings, seed=random_state, **how)


@dataclass(frozen=True)
class _Scale:
    """Maps the unit cube to the bounds, on a log scale where those are positive."""

    bounds: dict[str, tuple[float, float]]
    fixed: dict[str, float]

    def value(self, name: str, unit: Any) -> np.ndarray:
        (low, high), unit = self.bounds[name], np.asarray(unit)
        if low > 0:
            inner = np.exp(np.log(low) + unit * (np.log(high) - np.log(low)))
        else:
            inner = low + unit * (high - low)
        return np.where(unit <= 0, low, np.where(unit >= 1, high, inner))

    def designs(self, points: np.ndarray) -> list[dict[str, float]]:
        columns = [self.value(*pair).tolist() for pair in zip(self.bounds, points.T, strict=True)]
        rows = zip(*columns, strict=True)
        return [dict(zip(self.bounds, row, strict=True)) | self.fixed for row in rows]


class _Rounds:
    """The runs of one identification, and what they show."""

    def __init__(self, campaign: Campaign, scale: _Scale, measured: pd.DataFrame) -> None:
        self.campaign, self.scale, self.measured = campaign, scale, measured
        self.seed, self.size = campaign.store.seed, len(scale.bounds)
        self.points, self.runs = np.empty((0, self.size)), pd.DataFrame()

    def spend(self, budget: int) -> list[Region]:
        """Make the runs, and return the regions that may hold the parameters."""
        first = int(_FIRST_SHARE * budget)
        points = qmc.Halton(self.size, rng=planning_rng(self.seed, 0)).random(first)
        some = points[:_REPEATS]
        once, again = self.run("explore", some, 0), self.run("repeat", some, first)
        _require_scatter(*(runs.reindex(columns=list(self.measured)) for runs in (once, again)))
        self.run("explore", points[_REPEATS:], _REPEATS)
        whole = Box(np.zeros(self.size), np.ones(self.size))
        regions: list[Region] = []
        for end in np.linspace(len(self.runs), budget, _LATER_ROUNDS + 1).astype(int):
            if end > len(self.runs):
                self.run("refine", self._spread(regions, end - len(self.runs)), len(self.runs))
            survey = self._survey()
            regions = survey.update(regions) if regions else survey.divide(whole)
        if not regions:
            count, cause = len(self.failures), next(iter(self.failures.values()))
            raise SimulationError(f"{count} of {budget} runs failed, too many; the first: {cause}")
        return contenders(regions)

    def run(self, stage: str, points: np.ndarray, start: int) -> pd.DataFrame:
        designs, numbers = self.scale.designs(points), range(start, start + len(points))
        runs = self.campaign.run(stage, designs, numbers, list(self.measured), strict=False)
        self.points = np.vstack([self.points, points])
        self.runs = pd.concat([self.runs, runs], ignore_index=True)
        self.runs = self.runs.fillna({FAILURE: ""})
        return runs

    @property
    def failures(self) -> dict[int, str]:
        return self.campaign.failures(self.runs)

    def conclude(self, regions: list[Region]) -> Identification:
        regions = sorted(regions, key=lambda region: (not region.resolved, region.least))
        found, best = profiles(regions, planning_rng(self.seed, len(self.runs) + 1)), regions[0]
        misfit = best.distance.likelihood.misfit(best.fitted.to_unit(found[0].best))
        parameters, curves, rivals = {}, {}, {}
        for axis, name in enumerate(self.scale.bounds):
            intervals = [each for profile in found for each in profile.intervals(axis)]
            ranges = self.scale.value(name, _separate(intervals)).tolist()
            value = float(self.scale.value(name, found[0].best[axis]))
            parameters[name] = Estimate(value, ranges[0][0], ranges[-1][1])
            if len(ranges) > 1:
                rivals[name] = [(low, high) for low, high in ranges]
            grid, deviances = _envelope(found, axis)
            curves[name] = pd.Series(deviances, self.scale.value(name, grid))
        return Identification(
            parameters,
            self.scale.bounds,
            curves,
            misfit,
            len(self.measured),
            self.runs,
            self.seed,
            rivals=rivals,
            resolved=all(region.resolved for region in regions),
            fits=any(region.fits for region in regions),
            failures=self.failures,
            checks=self.campaign.store.checks(),
        )

    def _survey(self) -> Survey:
        outputs = self.runs.reindex(columns=list(self.measured)).to_numpy(float)
        rng = planning_rng(self.seed, len(self.runs))
        return Survey(self.points, outputs, self.measured.to_numpy(float), rng)

    def _spread(self, regions: list[Region], count: int) -> np.ndarray:
        """Share runs between the contenders, but for those where many were tried and all failed."""
        rng, worked = planning_rng(self.seed, len(self.runs)), succeeded(self.runs).to_numpy()
        units = qmc.Halton(self.size, rng=rng).random(count)
        live = contenders(regions) if regions else []
        tried = [worked[region.focus.holds(self.points)] for region in live]
        live = [each for each, x in zip(live, tried, strict=True) if x.any() or len(x) < 10]
        if not live:
            return units
        shares = np.array_split(units, len(live))
        return np.vstack([region.fill(x, rng) for region, x in zip(live, shares, strict=True)])


def _refuse_rare_outcomes(measured: pd.DataFrame) -> None:
    """Refuse an output that nearly always has one value, such as a flag, a count or a loss."""
    for name in measured:
        counts = measured[name].value_counts()
        usual, others = counts.index[0], len(measured) - counts.iloc[0]
        if others < _LEAST_SHARE * len(measured) and (others or usual in (0, 1)):
            raise ValueError(
                f"{name!r} is {usual:g} in all but {others} of {len(measured)} measurements, and "
                "identify cannot give a true interval from so rare an outcome. Leave that column "
                "out, or compare a quantity that varies, such as the margin to failure or the "
                "count in a batch of tests"
            )


def _require_scatter(once: pd.DataFrame, again: pd.DataFrame) -> None:
    """Refuse an output that two runs with the same parameters always agree on.

    Counts and flags may agree by chance, so the output must also take many values.
    """
    for name in once:
        pairs = np.column_stack([once[name], again[name]])
        pairs = pairs[np.isfinite(pairs).all(axis=1)]
        many = len(np.unique(pairs[:, 0])) > _REPEATS // 2
        # Round-off follows each pair's own size, which may be far below the range of all.
        if many and (np.ptp(pairs, 1) <= 1e-9 * np.abs(pairs[:, 0]).clip(max=np.ptp(pairs))).all():
            raise ValueError(
                f"the simulator has no scatter in {name!r}: {len(pairs)} repeated runs gave the "
                "same values. If the model is deterministic, add the measurement's own error to "
                "that output, as in `+ rng.normal(0, error)`. If it is random, let it draw from "
                "`rng` and not from a seed of its own"
            )


def _separate(intervals: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Join the intervals that overlap or nearly meet."""
    slack, joined = 0.05 * np.ptp(intervals), [min(intervals)]
    for low, high in sorted(intervals):
        if low <= joined[-1][1] + slack:
            joined[-1] = joined[-1][0], max(joined[-1][1], high)
        else:
            joined.append((low, high))
    return joined


def _envelope(found: list[Profile], axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid, and the least deviance of any region on it. Between regions it is infinite."""
    grid = np.unique(np.concatenate([x.grid[:, axis] for x in found]))
    grid = np.union1d(grid, (grid[1:] + grid[:-1]) / 2)
    roots = [np.interp(grid, x.grid[:, axis], x.roots[:, axis], np.inf, np.inf) for x in found]
    return grid, np.min(roots, axis=0) ** 2
