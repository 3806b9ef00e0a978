"""Gaussian-process regression whose noise may be shared between the rows of a group."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg, optimize
from scipy.linalg import lapack

from plomfx.machine import check_memory
from plomfx.simd import LANES, accumulate, exp, kernel, load, padded, splat, sqrt, store
from plomfx.surrogates.observations import Observations, shuffled_groups
from plomfx.surrogates.surrogate import Surrogate

#: The settings are fitted on about this many rows.
_TUNING_ROWS = 400
_FEATURES = 512
#: The features of this many points stay in the processor's cache.
_CACHED_POINTS = 128
_CHUNK_VALUES = 250_000
#: The prior variances of the constant and of each slope.
_CONSTANT, _SLOPE = 10.0, 1.0


@dataclass(frozen=True)
class GaussianProcess(Surrogate):
    """A linear trend, plus a Matérn 5/2 process with a length for each input, plus noise.

    The noise has an independent part, and parts that a group shares with and without the sign of
    mirroring. The shared parts fade with distance, as common random numbers do. So a group tells
    much about differences and little about the level.
    """

    #: The logarithms of the process's variance, of the independent, even and odd noise variances,
    #: of the shared noise's squared length, and of each input's length.
    settings: np.ndarray
    #: The most rows of a table that it is fitted to. Its time grows with their cube.
    most_rows: ClassVar[int] = 10_000
    required_lead = 0
    models_noise = True

    @classmethod
    def fit(cls, rows: Observations, start: np.ndarray | None = None) -> Self:
        """Maximize the settings' posterior density, under weak priors."""
        order = np.argsort(shuffled_groups(rows.groups), kind="stable")
        subset = rows.take(np.sort(order[:_TUNING_ROWS]))
        return cls(rows, cls(subset, np.empty(0)).tuned(start).settings)

    def tuned(self, start: np.ndarray | None = None) -> Self:
        """Return the process on the same rows with the most probable settings."""
        dimension = self.rows.inputs.shape[1]
        prior, widths, bounds = self._settings_prior()

        def having(settings: np.ndarray) -> Any:
            return dataclasses.replace(self, settings=settings)

        def with_gradient(settings: np.ndarray) -> tuple[float, np.ndarray]:
            process = having(settings)
            gradient = process._gradient(process._precision())
            return process.cost(), gradient + (settings - prior) / widths**2

        if start is None:
            # The likelihood often has one mode for "rough" and another for "smooth and noisy".
            rough = prior - np.array([0, 2, 2, 2, 0] + [1.5] * dimension)
            start = min(having(prior), having(rough), key=type(self).cost).settings
        options = {"maxiter": 60, "ftol": 1e-5}
        best = optimize.minimize(
            with_gradient, start, jac=True, bounds=bounds, method="L-BFGS-B", options=options
        )
        return having(best.x)

    def cost(self) -> float:
        """Return the negative logarithm of the settings' posterior density, but for a constant."""
        prior, widths, _ = self._settings_prior()
        return self._cost() + (((self.settings - prior) / widths) ** 2).sum() / 2

    @classmethod
    def check_size(cls, count: int) -> None:
        """Refuse more rows than a process takes, or than the memory holds."""
        if count > cls.most_rows:
            raise ValueError(
                f"a Gaussian process takes up to {cls.most_rows:,} rows, not {count:,}"
            )
        check_memory(24.0 * count**2, f"a Gaussian process of {count:,} rows")

    def refit(self, rows: Observations) -> Self:
        return self.fit(rows, self.settings)

    @property
    def noise_variance(self) -> float:
        """For a row whose scale is 1."""
        return float(np.exp(self.settings[1:4]).sum())

    @property
    def mirror_correlation(self) -> float:
        return float((np.exp(self.settings[2]) - np.exp(self.settings[3])) / self.noise_variance)

    def mean(self, queries: np.ndarray) -> np.ndarray:
        return self._expand(queries, self._dual)

    def error(self, queries: np.ndarray) -> np.ndarray:
        """Return the posterior standard deviation of the mean function."""
        explained = [
            self._explained(self._prior(self.rows.inputs, x)) for x in self._chunks(queries)
        ]
        return np.sqrt((self._prior_variances(queries) - np.concatenate(explained)).clip(0))

    @cached_property
    def held_out_errors(self) -> np.ndarray:
        return self._held_out[0]

    @property
    def noise_shares(self) -> np.ndarray:
        return self.noise_variance * self.rows.scales**2 / self._held_out[1]

    def error_draws(self, count: int, rng: np.random.Generator) -> "PosteriorDraws":
        """Draw functions from the posterior less its mean, by updating draws from the prior."""
        rows, dimension = self.rows.inputs.shape
        spread = np.sqrt(5 / rng.chisquare(5, _FEATURES)) / np.exp(self.settings[5:, None])
        frequencies = spread * rng.standard_normal((dimension, _FEATURES))
        phases = rng.uniform(0, 2 * np.pi, _FEATURES)
        variances = (
            [2 * np.exp(self.settings[0]) / _FEATURES] * _FEATURES
            + [_CONSTANT]
            + [self._slope] * dimension
        )
        weights = np.sqrt(variances)[:, None] * rng.standard_normal((len(variances), count))
        normal = rng.standard_normal((rows, count))
        noise = np.sqrt(self.noise_variance) * self.rows.scales[:, None] * normal
        covariance = self._add_noise(np.zeros((rows, rows)))
        for members in self.rows.shared_groups:
            blocks = covariance[members[:, :, None], members[:, None]]
            noise[members] = np.linalg.cholesky(blocks) @ normal[members]
        observed = _random_functions(self.rows.inputs, frequencies, phases, weights) + noise
        return PosteriorDraws(self, frequencies, phases, weights, self._solve(observed))

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the factor, whose size is the square of the rows. Means do not need it."""
        return {name: value for name, value in vars(self).items() if name != "_factor"}

    def _settings_prior(self) -> tuple[np.ndarray, np.ndarray, list[tuple[int, int]]]:
        """Return the settings' prior means and standard deviations, and their bounds."""
        dimension = self.rows.inputs.shape[1]
        means = [0, -2, -2, -2, np.log(8 * dimension)] + [np.log(2 * dimension**0.5)] * dimension
        bounds = [(-12, 8), (-15, 3), (-18, 3), (-18, 3), (-4, 9)] + [(-4, 6)] * dimension
        return np.array(means), np.array([3, 8, 8, 8, 2] + [1.2] * dimension), bounds

    @property
    def _slope(self) -> float:
        return _SLOPE

    def _prior_variances(self, queries: np.ndarray) -> np.ndarray:
        return np.exp(self.settings[0]) + _CONSTANT + self._slope * (queries**2).sum(axis=1)

    def _explained(self, covariances: np.ndarray) -> np.ndarray:
        """Return kᵀ K⁻¹ k for each column k."""
        halves = linalg.solve_triangular(self._factor, covariances, lower=True, check_finite=False)
        return (halves**2).sum(axis=0)

    def _chunks(self, queries: np.ndarray) -> list[np.ndarray]:
        return np.array_split(queries, 1 + len(queries) * len(self.rows.inputs) // _CHUNK_VALUES)

    @cached_property
    def _scale(self) -> np.ndarray:
        return np.sqrt(5) / np.exp(self.settings[5:])

    def _prior(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        result = np.empty((len(a), padded(len(b))))
        variance = np.exp(self.settings[0])
        _covariances(
            np.ascontiguousarray(a), _as_lanes(b), self._scale, variance, self._slope, result
        )
        return result[:, : len(b)]

    def _expand(self, queries: np.ndarray, duals: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [self._prior(x, self.rows.inputs) @ duals for x in self._chunks(queries)]
        )

    @cached_property
    def _noise_parts(self) -> np.ndarray:
        """The independent, even and odd noise covariances of the pairs within groups."""
        rows, (i, j, squares) = self.rows, self.rows.pairs
        shared = np.exp(-squares / np.exp(self.settings[4]))
        shapes = [i == j, shared, shared * rows.signs[i] * rows.signs[j]]
        return np.exp(self.settings[1:4, None]) * shapes * (rows.scales[i] * rows.scales[j])

    def _add_noise(self, covariance: np.ndarray) -> np.ndarray:
        covariance[self.rows.pairs[:2]] += self._noise_parts.sum(axis=0)
        return covariance

    @cached_property
    def _factor(self) -> np.ndarray:
        inputs = self.rows.inputs
        covariance = self._add_noise(np.ascontiguousarray(self._prior(inputs, inputs)))
        covariance.flat[:: len(inputs) + 1] *= 1 + 1e-11
        factor, failure = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        if failure:
            raise linalg.LinAlgError("the Gaussian process's covariance is not positive definite")
        return factor

    def _solve(self, values: np.ndarray) -> np.ndarray:
        return lapack.dpotrs(self._factor, values, lower=True)[0]

    @cached_property
    def _dual(self) -> np.ndarray:
        return self._solve(self.rows.outputs)

    def _precision(self) -> np.ndarray:
        """Return K⁻¹, of which only the upper triangle is set."""
        return lapack.dpotri(self._factor, lower=True)[0].T

    @cached_property
    def _held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's error with its group left out, and the variance of that."""
        return self._without_groups(self._precision())

    def _without_groups(self, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        variances = 1 / np.diag(precision)
        errors = (self._dual.T * variances).T
        for members in self.rows.shared_groups:
            blocks = np.linalg.inv(_symmetric(precision, members[:, :, None], members[:, None]))
            errors[members] = np.einsum("gij,gj...->gi...", blocks, self._dual[members])
            variances[members] = np.einsum("gii->gi", blocks)
        return errors, variances

    def _cost(self) -> float:
        """Return the negative log likelihood, but for a constant."""
        return self.rows.outputs @ self._dual / 2 + np.log(self._factor.diagonal()).sum()

    def _gradient(self, precision: np.ndarray) -> np.ndarray:
        """Return the cost's gradient in the settings, tr((K⁻¹ − α αᵀ) ∂K) / 2."""
        dual, (i, j, squares) = self._dual, self.rows.pairs
        sums = np.zeros((1 + len(self._scale), LANES))
        _matern_traces(_as_lanes(self.rows.inputs * self._scale), precision, dual, sums)
        variance, *lengths = np.exp(self.settings[0]) * sums.sum(axis=1)
        weights, parts = (_symmetric(precision, i, j) - dual[i] * dual[j]) / 2, self._noise_parts
        fading = (parts[1] + parts[2]) * squares @ weights / np.exp(self.settings[4])
        return np.array([variance, *(parts @ weights), fading, *lengths])


@dataclass(frozen=True)
class PosteriorDraws:
    """Functions that the true mean may differ from the estimate by (Matheron's rule)."""

    process: GaussianProcess
    frequencies: np.ndarray
    phases: np.ndarray
    weights: np.ndarray
    duals: np.ndarray

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        """Return their values, with shape (queries, draws)."""
        prior = _random_functions(queries, self.frequencies, self.phases, self.weights)
        return prior - self.process._expand(queries, self.duals)

    def path(self, draw: int, queries: np.ndarray) -> np.ndarray:
        """Return one function from the posterior: the mean plus one of the errors."""
        prior = _random_functions(queries, self.frequencies, self.phases, self.weights[:, draw])
        return prior + self.process._expand(queries, self.process._dual - self.duals[:, draw])


def _random_functions(
    points: np.ndarray, frequencies: np.ndarray, phases: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return weighted sums of cosines, a constant and the inputs, a few points at a time."""
    values = weights[_FEATURES] + points @ weights[_FEATURES + 1 :]
    for start in range(0, len(points), _CACHED_POINTS):
        some = slice(start, start + _CACHED_POINTS)
        features = points[some] @ frequencies
        features += phases
        np.cos(features, out=features, dtype=np.float32)
        values[some] += features @ weights[:_FEATURES]
    return values


def _as_lanes(points: np.ndarray) -> np.ndarray:
    """Return the points as columns, padded to whole vectors."""
    columns = np.zeros((points.shape[1], padded(len(points))))
    columns[:, : len(points)] = points.T
    return columns


def _symmetric(upper: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Return entries of a symmetric matrix from its upper triangle."""
    return upper[np.minimum(i, j), np.maximum(i, j)]


@kernel
def _covariances(
    points: np.ndarray,
    columns: np.ndarray,
    scale: np.ndarray,
    variance: float,
    slope: float,
    out: np.ndarray,
) -> None:
    """Set ``out`` to the prior covariance between ``points`` and the points in ``columns``."""
    for i in range(len(points)):
        for n in range(0, columns.shape[1], LANES):
            square, trend = splat(0.0), splat(_CONSTANT)
            for k in range(len(scale)):
                x = load(columns, (k, n))
                offset = (x - points[i, k]) * scale[k]
                square, trend = square + offset * offset, trend + slope * points[i, k] * x
            r = sqrt(square)
            store(out, (i, n), trend + variance * (1 + r + square * (1 / 3)) * exp(0.0 - r))


@kernel
def _matern_traces(
    columns: np.ndarray, precision: np.ndarray, dual: np.ndarray, sums: np.ndarray
) -> None:
    """Add tr((K⁻¹ − α αᵀ) ∂K) / 2 to ``sums``, for a variance of 1 and then for each length.

    ``columns`` are the scaled inputs. The sum runs over the upper triangle.
    """
    weights = np.zeros(columns.shape[1])
    for i in range(len(dual)):
        first = i - i % LANES
        weights[first:i] = 0
        for j in range(i, len(dual)):
            weights[j] = precision[i, j] - dual[i] * dual[j]
        weights[i] /= 2
        for n in range(first, len(weights), LANES):
            square = splat(0.0)
            for k in range(len(columns)):
                offset = load(columns, (k, n)) - columns[k, i]
                square = square + offset * offset
            r = sqrt(square)
            decayed = load(weights, (n,)) * exp(0.0 - r)
            accumulate(sums, (0, 0), decayed * (1 + r + square * (1 / 3)))
            slope = decayed * (1 + r) * (1 / 3)
            for k in range(len(columns)):
                offset = load(columns, (k, n)) - columns[k, i]
                accumulate(sums, (1 + k, 0), slope * offset * offset)
