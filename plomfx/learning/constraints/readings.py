"""What measured rows say of their true values, in the runs' own reduced coordinates.

A row is y = A u + noise on the cells that it has. Here u holds the principal components of the
runs' measured columns, with zero mean and unit covariance among the runs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from plomfx.learning.constraints.measured import Measured
from plomfx.learning.dataset import Dataset
from plomfx.learning.reduction import Reduction
from plomfx.learning.sampling.density import cross_validated_bandwidth, shrinkage
from plomfx.surrogates import evenly_spaced

#: The components may leave out this share of the variance. What they leave counts as noise.
_TOLERANCE = 1e-4
_MOST_COMPONENTS, _MOST_KERNELS = 60, 2000
#: The noise is estimated from this many rows. The other columns count as this many for each.
_NOISE_ROWS, _POOLED_ROWS = 100, 4
_NOISE_ITERATIONS = 12
#: An array's extremes are read if so many of its points are measured.
_LEAST_POINTS, _MOST_ARRAYS = 8, 4
#: The least variance of noise, in that of the runs.
_ROUND_OFF = 1e-8
#: Noise shows only in a column of which the other numbers leave less than this share unexplained.
_REDUNDANT = 0.05


@dataclass(frozen=True)
class Scales:
    """Puts the measured columns in the runs' standard deviations, with a flag for each level."""

    #: For each coordinate, its column among the measured ones, and its level's code or NaN.
    sources: np.ndarray
    codes: np.ndarray
    logged: np.ndarray
    centre: np.ndarray | float = 0.0
    scale: np.ndarray | float = 1.0

    @classmethod
    def of(cls, measured: Measured, dataset: Dataset, runs: np.ndarray) -> "Scales":
        """Noise that is given is in the column's own units, so that column takes no logarithm."""
        factors = dataset.factors_among(measured.columns)
        pairs = [
            (k, code)
            for k, column in enumerate(runs.T)
            for code in (np.unique(column) if k in factors else [np.nan])
        ]
        sources, codes = np.array([k for k, _ in pairs]), np.array([code for _, code in pairs])
        logged = dataset.logarithmic[measured.columns] & ~(measured.noise > 0)
        logged &= (np.nanmin(measured.values, axis=0) > 0) & (runs.min(axis=0) > 0)
        plain = cls(sources, codes, logged[sources])(runs)
        return cls(sources, codes, logged[sources], plain.mean(axis=0), plain.std(axis=0, ddof=1))

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        values, is_flag = cells[:, self.sources], ~np.isnan(self.codes)
        flags = values[:, is_flag]
        values[:, is_flag] = np.where(np.isnan(flags), np.nan, flags == self.codes[is_flag])
        values[:, self.logged] = np.log(np.maximum(values[:, self.logged], 1e-300))
        values -= self.centre
        values /= self.scale
        return values


class Readings:
    """The measured rows, the components u, and the noise. All is in the units of ``scales``."""

    def __init__(
        self, measured: Measured, dataset: Dataset, complete: np.ndarray, groups: np.ndarray
    ) -> None:
        real = complete[:, measured.columns]
        self.scales = Scales.of(measured, dataset, real)
        self.runs, self.values = self.scales(real), self.scales(measured.values)
        self._groups, self._is_known = groups, ~np.isnan(self.values)
        most = min(max((groups.max() + 1) // 3, 8), _MOST_COMPONENTS)
        reduction = Reduction.fit(self.runs, _TOLERANCE)
        #: u of the runs, and A, with a row for each component.
        self.scores, self.loadings = reduction.scores[:, :most], reduction.loadings()[:most]
        #: Each component's variance, relative to the first's.
        self.strengths = (reduction.variance_shares / reduction.variance_shares[0])[
            : len(self.loadings)
        ]
        places = (
            np.isin(measured.columns[self.scales.sources], x.positions)
            for x in dataset.arrays
            if x.has_one_unit
        )
        self._arrays = [np.flatnonzero(x) for x in places if x.sum() >= _LEAST_POINTS][
            :_MOST_ARRAYS
        ]
        self._inverse = np.linalg.pinv(self.loadings)
        #: The variance that the components leave of a new run, which is more than of these runs.
        self._truncation = _ROUND_OFF + 2 * (self.runs - self.scores @ self.loadings).var(axis=0)
        given = (measured.noise[self.scales.sources] / self.scales.scale) ** 2
        self._estimate_noise(np.where(np.isnan(self.scales.codes), given, 0))

    def components(self, cells: np.ndarray) -> np.ndarray:
        """Return u of learned rows, given their cells in the measured columns."""
        return self.scales(cells) @ self._inverse

    def extremes(self, u: np.ndarray) -> np.ndarray:
        """Return the highest measured point of each array, and the lowest if it has both signs.

        Where a peak moves, no few components tell its height. The unit is its spread in the runs.
        """
        found = [np.empty((len(u), 0))]
        for k in self._arrays:
            scale, centre = np.take(self.scales.scale, k), np.take(self.scales.centre, k)
            real, cells = (
                self.runs[:, k] * scale + centre,
                u @ (self.loadings[:, k] * scale) + centre,
            )
            for sign in (1, -1):
                if (peaks := (sign * real).max(axis=1)).min() > 0 and peaks.std() > 0:
                    found.append((sign * cells).max(axis=1, keepdims=True) / peaks.std())
        return np.hstack(found)

    def draws(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return draws of u from the runs' kernel density, and of each row's u given its cells.

        The density is moved near to rows that lie beyond it, or it would hold their true values
        back. Both laws are Gaussian mixtures. The second array has shape (rows, draws, components).
        """
        scores = self.scores[evenly_spaced(len(self.scores), _MOST_KERNELS)]
        bandwidth, size = cross_validated_bandwidth(self.scores, self._groups), scores.shape[1]
        shrink = shrinkage(bandwidth, len(self.scores))
        centres, variance = shrink * scores + self._beyond, (shrink * bandwidth) ** 2
        unseen = centres[np.arange(count) % len(centres)]
        unseen += np.sqrt(variance) * rng.standard_normal(unseen.shape)
        count = int(np.clip(count // len(self.values), 24, 1000))
        draws = np.empty((len(self.values), count, size))
        for i, (row, is_known) in enumerate(zip(self.values, self._is_known, strict=True)):
            if i == 0 or (is_known != self._is_known[i - 1]).any():
                weighted = self.loadings * is_known / self._variances
                precisions, axes = np.linalg.eigh(weighted @ self.loadings.T)
                spreads = 1 / (precisions.clip(0) + 1 / variance)
                turned = centres @ axes
                sizes = turned**2 @ (spreads * precisions) / (2 * variance)
            pull = axes.T @ (weighted @ np.where(is_known, row, 0))
            chances = special.softmax(turned @ (spreads * pull) / variance - sizes)
            edges = (rng.random() + np.arange(count)) / count
            kernels = np.searchsorted(np.cumsum(chances)[:-1], edges)
            scatter = np.sqrt(spreads) * rng.standard_normal((count, size))
            draws[i] = (spreads * (pull + turned[kernels] / variance) + scatter) @ axes.T
        return unseen, draws

    @cached_property
    def distances(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's root mean square distance to the nearest run, over its own cells.

        The second array is that which the runs' own spacing and the noise would seldom exceed.
        """
        some = evenly_spaced(len(self.runs), 500)
        weights = self._is_known / self._is_known.sum(axis=1, keepdims=True)
        values = np.where(self._is_known, self.values, 0)
        nearest = [
            np.min(self.runs**2 @ w - 2 * self.runs @ (w * y)) + w @ y**2
            for w, y in zip(weights, values, strict=True)
        ]
        norms = (self.runs**2).sum(axis=1)
        squares = norms[some, None] + norms - 2 * self.runs[some] @ self.runs.T
        squares[self._groups[some, None] == self._groups] = np.inf
        spacing = np.quantile(squares.min(axis=1), 0.98) / self.runs.shape[1]
        scatter = weights @ self.noise**2 / self._run_length
        return np.sqrt(np.maximum(nearest, 0)), np.sqrt(max(spacing, 0.01) + 2 * scatter)

    def _lacks_a_check(self) -> np.ndarray:
        """Mark the levels, and the numbers that no others repeat: no noise can be seen in them."""
        is_number, runs = np.isnan(self.scales.codes), self.runs
        if 2 * runs.shape[1] > len(runs):
            return ~is_number
        levels = runs[:, ~is_number]
        within = runs - levels @ np.linalg.lstsq(levels, runs)[0]
        covariance = within.T @ within / len(runs) + _ROUND_OFF * np.eye(runs.shape[1])
        return ~is_number | (
            _REDUNDANT * covariance.diagonal() * np.linalg.inv(covariance).diagonal() < 1
        )

    def _estimate_noise(self, given: np.ndarray) -> None:
        """Find each column's noise from what no plausible u explains (MacKay's iteration).

        A shift that the rows share is plausible, unless the runs hardly vary that way. A column's
        estimate leans on the others', and given noise is raised only if the rows contradict it.
        Errors that run on from column to column, as a wrong model's do, count once for each run.
        """
        some = evenly_spaced(len(self.values), _NOISE_ROWS)
        is_known, is_given = self._is_known[some], ~np.isnan(given)
        measured, loadings = np.where(is_known, self.values[some], 0), self.loadings
        counts, filled = np.maximum(is_known.sum(axis=0), 1), np.zeros(measured.shape)
        patterns, which = np.unique(is_known, axis=0, return_inverse=True)
        prior = np.diag(1 / (4 + 1000 * self.strengths))
        wide = np.diag(1 / (4 + 10_000 * self.strengths))
        least = np.nan_to_num(given) + self._truncation
        is_alone = self._lacks_a_check()
        base = np.where(is_given, least, 1)
        variances, self._run_length = np.maximum(least, 0.1 * base), 1.0
        for _ in range(_NOISE_ITERATIONS):
            common = loadings * is_known.any(axis=0) / (variances * self._run_length)
            doubt = np.linalg.inv(common @ loadings.T + wide)
            shift = doubt @ common @ np.where(is_known, measured, filled).mean(axis=0)
            values = measured - is_known * (shift @ loadings)
            weighted = loadings * (patterns / (variances * self._run_length))[:, None]
            gains = np.linalg.solve(weighted @ loadings.T + prior, weighted)
            fitted = np.einsum("ikj,ij->ik", gains[which], values) @ loadings
            misses, filled = is_known * (values - fitted), fitted + shift @ loadings
            freedom = (is_known * (1 - (gains * loadings).sum(axis=1))[which]).sum(axis=0)
            freedom *= 1 - (doubt @ common * loadings).sum(axis=0) / (counts + 1)
            squares, pooled = (misses**2).sum(axis=0), np.empty(len(base))
            self._run_length = _run_length(misses / np.sqrt(variances))
            for kind in (is_given, ~is_given):
                total = kind @ (freedom * base / variances) + 1e-12
                pooled[kind] = base[kind] * (kind @ (squares / variances)) / total
            variances = (squares + _POOLED_ROWS * pooled) / (freedom + _POOLED_ROWS)
            variances = np.where(is_alone, least, np.maximum(variances, least))
        self._variances = variances * self._run_length
        #: The standard deviation of each coordinate's noise, and with what the components leave.
        self.noise, self.scatter = np.sqrt(variances - self._truncation), np.sqrt(variances)
        near = 1 + 2 * np.sqrt(1 / len(measured) + doubt.diagonal() / len(measured))
        self._beyond = shift - shift.clip(-near, near)
        means = misses.sum(axis=0) / counts
        # One row cannot tell its own errors from shared ones, except that noise does not run on.
        scatter = np.where(
            counts > 1,
            (squares - counts * means**2) / np.maximum(counts - 1, 1),
            squares / self._run_length,
        )
        #: The root mean square of the errors that the rows share, which no more rows would remove.
        self.bias = float(np.sqrt(max(np.mean(means**2 - scatter / counts), 0)))


def _run_length(errors: np.ndarray) -> float:
    """Return the integrated autocorrelation of errors along their rows, which is 1 for noise."""
    total, length = (errors**2).sum() + 1e-300, 1.0
    for lag in range(1, errors.shape[1] // 4):
        if (correlation := (errors[:, lag:] * errors[:, :-lag]).sum() / total) < 0.1:
            break
        length += 2 * correlation
    return length
