"""The law of outputs given inputs, as location, scale and shape: Y = μ(x) + σ(x) ε."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from plomfx.surrogates.gaussian_process import GaussianProcess, Observations
from plomfx.surrogates.local_polynomial import LocalPolynomial
from plomfx.surrogates.selection import MOST_INPUTS, SEPARATE_OUTPUTS, Smoothers, clearly_lower
from plomfx.surrogates.spread import Spread

#: Queries further out than this many standard deviations are answered as if they were there.
_REACH = 1e4
#: Beyond this many rows, a Gaussian process costs too much to try for every output.
_PROCESS_ROWS = 5000


@dataclass(frozen=True)
class Standardizer:
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Standardizer":
        shifted = values - values[0]
        scale = shifted.std(axis=0)
        return cls(values[0] + shifted.mean(axis=0), np.where(scale > 0, scale, 1))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / self.scale).clip(-_REACH, _REACH)


@dataclass(frozen=True)
class Regression:
    """Each output's μ is a local polynomial or a Gaussian process."""

    standardize: Standardizer
    units: Standardizer
    #: The standardized inputs, and the outputs as they were given.
    inputs: np.ndarray
    outputs: np.ndarray
    groups: np.ndarray
    smoothers: Smoothers
    #: The outputs that a Gaussian process serves, in place of their smoother.
    processes: dict[int, GaussianProcess]
    #: The outputs less μ from the other groups.
    residuals: np.ndarray
    spread: Spread

    @classmethod
    def fit(
        cls, inputs: np.ndarray, outputs: np.ndarray, groups: np.ndarray, local_only: bool = False
    ) -> "Regression":
        """Fit (rows, k) ``outputs`` for prediction, letting held-out groups choose each μ.

        ``groups`` numbers the independent sets of rows from 0. The scatter includes the error of
        μ, as a prediction interval must.
        """
        standardize, units = Standardizer.fit(inputs), Standardizer.fit(outputs)
        x, y, ones = standardize(inputs), units(outputs), np.ones(len(inputs))
        smoothers = Smoothers.select(x, y, groups)
        errors, processes = y - smoothers.predict(y, x, groups), {}
        if y.shape[1] <= SEPARATE_OUTPUTS and len(x) <= _PROCESS_ROWS and not local_only:
            plane = smoothers.columns.get(LocalPolynomial(1, (np.inf,) * x.shape[1]), [])
            # Where a plane beat every local fit in a few inputs, there is no curvature to find.
            settled = plane if x.shape[1] <= MOST_INPUTS // 4 else []
            for k in np.setdiff1d(np.flatnonzero(errors.any(axis=0)), settled):
                process = GaussianProcess.fit(Observations(x, y[:, k], groups, ones, ones))
                held_out = process.held_out_errors()[0]
                if clearly_lower(held_out**2, errors[:, k] ** 2, errors=0):
                    processes[int(k)], errors[:, k] = process, held_out
        residuals = errors * units.scale
        spread = Spread.fit(x, residuals, groups)
        return cls(standardize, units, x, outputs, groups, smoothers, processes, residuals, spread)

    @classmethod
    def fit_runs(
        cls, inputs: np.ndarray, outputs: np.ndarray, groups: np.ndarray, signs: np.ndarray
    ) -> "Regression":
        """Fit simulator runs whose groups share random numbers, mirrored where ``signs`` is −1.

        Every μ is a Gaussian process, which weighs shared noise rightly: a group tells much about
        differences and little about the level. The scatter is the simulator's own.
        """
        # Runs crowd around an optimum, so their range is a better scale than their spread.
        span = np.where(np.ptp(inputs, axis=0) > 0, np.ptp(inputs, axis=0), 1)
        standardize = Standardizer(inputs.min(axis=0) + span / 2, span / np.sqrt(12))
        units = Standardizer.fit(outputs)
        x, y, ones = standardize(inputs), units(outputs), np.ones(len(inputs))
        processes = [
            GaussianProcess.fit(Observations(x, each, groups, ones, signs)) for each in y.T
        ]

        def scatter() -> tuple[np.ndarray, Spread]:
            errors, shares = np.transpose([each.held_out_errors() for each in processes], (1, 2, 0))
            residuals = errors * units.scale
            return residuals, Spread.fit(x, residuals * np.sqrt(shares), groups)

        residuals, spread = scatter()
        uneven = [
            (k, scales)
            for k, scales in enumerate(spread(x).T)
            if np.ptp(scales) > 0.3 * scales.mean()
        ]
        for k, scales in uneven:
            rows = dataclasses.replace(processes[k].rows, scales=scales / scales.mean())
            processes[k] = GaussianProcess.fit(rows, processes[k].settings)
        if uneven:
            residuals, spread = scatter()
        smoothers, by_output = Smoothers(x, {}), dict(enumerate(processes))
        return cls(standardize, units, x, outputs, groups, smoothers, by_output, residuals, spread)

    def mean(self, queries: np.ndarray) -> np.ndarray:
        """Return μ, with shape (queries, k)."""
        x = self.standardize(queries)
        means = self._local.predict(self.units(self.outputs), x)
        for k, process in self.processes.items():
            means[:, k] = process.mean(x)
        return self.units.mean + self.units.scale * means

    def scale(self, queries: np.ndarray) -> np.ndarray:
        """Return σ, with shape (queries, k)."""
        return self.spread(self.standardize(queries))

    def mean_error(self, queries: np.ndarray) -> np.ndarray:
        """Return the standard error of μ, with each group counted once and the bias included.

        For a local polynomial, the variance is that of resampling the groups, and the bias is the
        smoothed residual. A Gaussian process has its posterior, widened where rows scatter more
        than it assumed.
        """
        x, errors = self.standardize(queries), np.empty((len(queries), self.outputs.shape[1]))
        for some, columns, weights in self._local.weight_blocks(x):
            for k in columns:
                shares = self.group_sums(weights.T * self.residuals[:, k, None])
                errors[some, k] = np.sqrt((shares**2).sum(axis=0) + shares.sum(axis=0) ** 2)
        scales = self.spread(x) if self.processes else errors
        for k, process in self.processes.items():
            typical = self.spread.deviations[:, k].mean()
            widening = np.maximum(scales[:, k] / typical, 1) if typical else 0
            errors[:, k] = self.units.scale[k] * process.error(x) * widening
        return errors

    def group_sums(self, values: np.ndarray) -> np.ndarray:
        """Sum the rows of ``values`` within each group."""
        rows = len(self.groups)
        return sparse.csr_array((np.ones(rows), (self.groups, np.arange(rows)))) @ values

    @property
    def _local(self) -> Smoothers:
        return self.smoothers.restricted(set(range(self.outputs.shape[1])) - set(self.processes))
