"""Each parameter's profile deviance, over all the regions that may hold the truth."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from plomfx.design.identification.likelihood import Likelihood
from plomfx.design.identification.regions import Region
from plomfx.design.search.grid_search import unit_grid
from plomfx.estimate import Z

_RESAMPLES, _PROFILE_POINTS, _BINS = 120, 17, 10


@dataclass(frozen=True)
class Profile:
    """What one region allows. The arrays have a column for each parameter."""

    best: np.ndarray
    grid: np.ndarray
    #: The square root of the calibrated deviance at the grid's values.
    roots: np.ndarray

    def intervals(self, axis: int) -> list[tuple[float, float]]:
        """Return each range of values whose root is below ``Z``."""
        grid, roots = self.grid[:, axis], self.roots[:, axis]

        def crossing(inner: int, outer: int) -> float:
            pair = [inner, min(max(outer, 0), len(grid) - 1)]
            return float(np.interp(Z, roots[pair], grid[pair]))

        edges = np.flatnonzero(np.diff(roots <= Z, prepend=False, append=False)).reshape(-1, 2)
        return [(crossing(start, start - 1), crossing(stop - 1, stop)) for start, stop in edges]


def profiles(regions: list[Region], rng: np.random.Generator) -> list[Profile]:
    """Return the profiles of the regions that the measurements allow, in their order.

    Regions have surfaces of their own, whose errors forbid a close comparison. So each that fits
    the measurements counts as much as the best.
    """
    least = min((region.least for region in regions if region.resolved), default=0.0)
    found = []
    for region in regions:
        if not region.resolved:
            grid = np.array([region.focus.low, region.focus.high])
            found.append(Profile(region.plausible[0], grid, np.zeros_like(grid)))
            continue
        freedom = max(region.distance.statistics - len(region.box.low), 1)
        handicap = max(region.least - max(least, special.chdtri(freedom, 0.01)), 0)
        if handicap < Z**2:
            own = _likelihood_profile(region, rng)
            found.append(Profile(own.best, own.grid, np.sqrt(own.roots**2 + handicap)))
    return found


def _likelihood_profile(region: Region, rng: np.random.Generator) -> Profile:
    likelihood, runs = region.distance.likelihood, region.distance.runs
    plausible, size = region.box.to_unit(region.plausible), len(region.box.low)
    candidates = np.vstack([unit_grid(size, 128), plausible[:: 1 + len(plausible) // 128]])
    best = likelihood.best(candidates)[0]
    grid = np.column_stack([_grid(*pair) for pair in zip(best, plausible.T, strict=True)])
    candidates = np.vstack([candidates, best])
    paths = [likelihood.best(candidates, i, row[i])[0] for row in grid for i in range(size)]
    excess, inflation = _calibrated(region, np.vstack([best, *paths]), rng)
    # What the failed runs may hide moves the root by this much.
    of_mean, of_variance = runs.failure_bias
    shift = np.sqrt(
        likelihood.count * (of_mean**2 + bool(likelihood.degrees[1]) * of_variance**2 / 2)
    )
    roots = ((np.sqrt(excess) - shift).clip(0) / np.sqrt(inflation)).reshape(grid.shape)
    roots[grid == best] = 0
    return Profile(region.box.from_unit(best), region.box.from_unit(grid), roots)


def _grid(best: float, plausible: np.ndarray) -> np.ndarray:
    """Return values of one parameter that are densest at the estimate, and miss no other mode.

    The ``plausible`` values come with the nearest first.
    """
    spread = np.linspace(-1, 1, _PROFILE_POINTS)[1:-1]
    around = best + spread * abs(spread) * np.where(spread < 0, best, 1 - best)
    edges = np.linspace(plausible.min(), plausible.max(), _BINS + 1)
    nearest = ((edges[:-1, None] <= plausible) & (plausible <= edges[1:, None])).argmax(axis=1)
    shares = np.quantile(plausible, np.linspace(0, 1, _BINS))
    return np.sort([0, 1, *around, *plausible[nearest], *shares])


def _calibrated(
    region: Region, points: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the other points' deviance over the first's, and the factor that it overstates by.

    Under an exact likelihood, an excess D has the variance 4 D. Resampled runs and measurements
    show more, from the error of the surfaces and from outputs that are not Gaussian. Only their
    scatter downwards could mislead.
    """
    likelihood, runs = region.distance.likelihood, region.distance.runs
    (inputs, outputs), measured = runs.successes, runs.measured
    deviances = [likelihood.deviance(points)]
    for _ in range(_RESAMPLES):
        rows, drawn = (
            rng.integers(len(inputs), size=len(inputs)),
            rng.choice(measured, len(measured)),
        )
        copy = Likelihood.fit(inputs[rows], outputs[rows], drawn, likelihood.degrees)
        deviances.append(copy.deviance(points))
    excess, *resampled = [each[1:] - each[0] for each in deviances]
    variances = 2 * ((resampled - np.median(resampled, axis=0)).clip(max=0) ** 2).mean(axis=0)
    excess = excess.clip(1e-12)
    return excess, np.maximum(variances / (4 * excess), 1)
