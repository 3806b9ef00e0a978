"""Gaussian-process regression whose noise may be shared between the rows of a group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg, optimize
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

from plomfx.simd import LANES, exp, kernel, load, padded, splat, sqrt, store

MAX_ROWS = 10_000
#: The settings are fitted on about this many rows.
_TUNING_ROWS = 400
_FEATURES = 512
_CHUNK_VALUES = 250_000
#: The prior variances of the constant and of each slope.
_CONSTANT, _SLOPE = 10.0, 1.0


@dataclass(frozen=True)
class Observations:
    """Rows of standardized inputs and one standardized output."""

    inputs: np.ndarray
    outputs: np.ndarray
    #: Rows of different groups have independent noise.
    groups: np.ndarray
    #: The relative size of each row's noise.
    scales: np.ndarray
    #: −1 where a row's random numbers mirror those of its group's other rows, and otherwise 1.
    signs: np.ndarray

    def take(self, rows: np.ndarray) -> "Observations":
        return Observations(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class GaussianProcess:
    """A linear trend, plus a Matérn 5/2 process with a length for each input, plus noise.

    The noise has an independent part, and parts that a group shares with and without the sign of
    mirroring. The shared parts fade with distance, as common random numbers do.
    """

    rows: Observations
    #: The logarithms of the process's variance, of the independent, even and odd noise variances,
    #: of the shared noise's squared length, and of each input's length.
    settings: np.ndarray

    @classmethod
    def fit(cls, rows: Observations, start: np.ndarray | None = None) -> "GaussianProcess":
        """Maximize the settings' posterior density, under weak priors."""
        dimension = rows.inputs.shape[1]
        order = np.random.default_rng(0).permutation(rows.groups.max() + 1)[rows.groups]
        subset = rows.take(np.sort(np.argsort(order, kind="stable")[:_TUNING_ROWS]))
        prior = np.array(
            [0, -2, -2, -2, np.log(8 * dimension)] + [np.log(2 * dimension**0.5)] * dimension
        )
        widths = np.array([3, 8, 8, 8, 2] + [1.2] * dimension)
        bounds = [(-12, 8), (-15, 3), (-18, 3), (-18, 3), (-4, 9)] + [(-4, 6)] * dimension

        def cost(settings: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = cls(subset, settings)._cost()
            scores = (settings - prior) / widths
            return value + scores @ scores / 2, gradient + scores / widths

        if start is None:
            # The likelihood often has one mode for "rough" and another for "smooth and noisy".
            rough = prior - np.array([0, 2, 2, 2, 0] + [1.5] * dimension)
            start = min(prior, rough, key=lambda settings: cost(settings)[0])
        options = {"maxiter": 60, "ftol": 1e-5}
        best = optimize.minimize(
            cost, start, jac=True, bounds=bounds, method="L-BFGS-B", options=options
        )
        return cls(rows, best.x)

    @property
    def noise_variance(self) -> float:
        """For a row whose scale is 1."""
        return float(np.exp(self.settings[1:4]).sum())

    @property
    def mirror_correlation(self) -> float:
        """Between the noise of a run and that of its mirror image at the same inputs."""
        return float((np.exp(self.settings[2]) - np.exp(self.settings[3])) / self.noise_variance)

    def mean(self, queries: np.ndarray) -> np.ndarray:
        return self._expand(queries, self._dual)

    def error(self, queries: np.ndarray) -> np.ndarray:
        """Return the posterior standard deviation of the mean function."""
        explained = [
            (
                linalg.solve_triangular(self._factor, self._prior(self.rows.inputs, x), lower=True)
                ** 2
            ).sum(axis=0)
            for x in self._chunks(queries)
        ]
        prior = np.exp(self.settings[0]) + _CONSTANT + _SLOPE * (queries**2).sum(axis=1)
        return np.sqrt((prior - np.concatenate(explained)).clip(0))

    def held_out_errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's error with its group left out, and the noise's share of that."""
        precision = _inverse(self._factor)
        variances = 1 / np.diag(precision)
        errors = self._dual * variances
        for members in self._shared_groups:
            covariance = np.linalg.inv(precision[np.ix_(members, members)])
            errors[members], variances[members] = (
                covariance @ self._dual[members],
                np.diag(covariance),
            )
        return errors, self.noise_variance * self.rows.scales**2 / variances

    def error_draws(self, count: int, rng: np.random.Generator) -> "ErrorDraws":
        """Draw functions from the posterior less its mean, by updating draws from the prior."""
        rows, dimension = self.rows.inputs.shape
        spread = np.sqrt(5 / rng.chisquare(5, _FEATURES)) / np.exp(self.settings[5:, None])
        frequencies = spread * rng.standard_normal((dimension, _FEATURES))
        phases = rng.uniform(0, 2 * np.pi, _FEATURES)
        variances = (
            [2 * np.exp(self.settings[0]) / _FEATURES] * _FEATURES
            + [_CONSTANT]
            + [_SLOPE] * dimension
        )
        weights = np.sqrt(variances)[:, None] * rng.standard_normal((len(variances), count))
        normal = rng.standard_normal((rows, count))
        noise = np.sqrt(self.noise_variance) * self.rows.scales[:, None] * normal
        covariance = self._noise()
        for members in self._shared_groups:
            noise[members] = (
                np.linalg.cholesky(covariance[np.ix_(members, members)]) @ normal[members]
            )
        observed = _features(self.rows.inputs, frequencies, phases) @ weights + noise
        return ErrorDraws(
            self, frequencies, phases, weights, linalg.cho_solve((self._factor, True), observed)
        )

    def _chunks(self, queries: np.ndarray) -> list[np.ndarray]:
        return np.array_split(queries, 1 + len(queries) * len(self.rows.inputs) // _CHUNK_VALUES)

    def _distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        scale = np.sqrt(5) / np.exp(self.settings[5:])
        return cdist(a * scale, b * scale)

    def _prior(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        scale, columns = (
            np.sqrt(5) / np.exp(self.settings[5:]),
            np.zeros((b.shape[1], padded(len(b)))),
        )
        columns[:, : len(b)] = b.T
        result = np.empty((len(a), columns.shape[1]))
        _covariances(np.ascontiguousarray(a), columns, scale, np.exp(self.settings[0]), result)
        return result[:, : len(b)]

    def _expand(self, queries: np.ndarray, duals: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [self._prior(x, self.rows.inputs) @ duals for x in self._chunks(queries)]
        )

    @cached_property
    def _shared_groups(self) -> list[np.ndarray]:
        members = pd.Series(self.rows.groups).groupby(self.rows.groups).indices.values()
        return [rows for rows in members if len(rows) > 1]

    @cached_property
    def _noise_parts(self) -> tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]:
        """The pairs within groups, their three noise covariances, and their scaled distances."""
        rows = self.rows
        i, j = np.nonzero(rows.groups[:, None] == rows.groups)
        squares = ((rows.inputs[i] - rows.inputs[j]) ** 2).sum(axis=1) / np.exp(self.settings[4])
        shapes = [i == j, np.exp(-squares), np.exp(-squares) * rows.signs[i] * rows.signs[j]]
        return (
            (i, j),
            np.exp(self.settings[1:4, None]) * shapes * rows.scales[i] * rows.scales[j],
            squares,
        )

    def _noise(self) -> np.ndarray:
        pairs, parts, _ = self._noise_parts
        covariance = np.zeros((len(self.rows.inputs),) * 2)
        covariance[pairs] = parts.sum(axis=0)
        return covariance

    @cached_property
    def _factor(self) -> np.ndarray:
        inputs = self.rows.inputs
        covariance = np.vstack([self._prior(x, inputs) for x in self._chunks(inputs)])
        pairs, parts, _ = self._noise_parts
        covariance[pairs] += parts.sum(axis=0)
        covariance[np.diag_indices_from(covariance)] *= 1 + 1e-11
        return linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)

    @cached_property
    def _dual(self) -> np.ndarray:
        return linalg.cho_solve((self._factor, True), self.rows.outputs, check_finite=False)

    def _cost(self) -> tuple[float, np.ndarray]:
        """The negative log likelihood, and its gradient tr((K⁻¹ − α αᵀ) ∂K) / 2."""
        inputs = self.rows.inputs
        weights = (_inverse(self._factor) - np.outer(self._dual, self._dual)) / 2
        pairs, parts, squares = self._noise_parts
        r = self._distances(inputs, inputs)
        decayed = weights * np.exp(self.settings[0] - r)
        slopes, scaled = decayed * (1 + r), inputs / np.exp(self.settings[5:])
        lengths = (
            10 / 3 * (slopes.sum(axis=1) @ scaled**2 - (scaled * (slopes @ scaled)).sum(axis=0))
        )
        variance = slopes.sum() + (decayed * r * r).sum() / 3
        fading = (parts[1] + parts[2]) * squares @ weights[pairs]
        value = self.rows.outputs @ self._dual / 2 + np.log(np.diag(self._factor)).sum()
        return value, np.array([variance, *(parts @ weights[pairs]), fading, *lengths])


@dataclass(frozen=True)
class ErrorDraws:
    """Functions that the true mean may differ from the estimate by (Matheron's rule)."""

    process: GaussianProcess
    frequencies: np.ndarray
    phases: np.ndarray
    weights: np.ndarray
    duals: np.ndarray

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        """Return their values, with shape (queries, draws)."""
        prior = _features(queries, self.frequencies, self.phases) @ self.weights
        return prior - self.process._expand(queries, self.duals)

    def path(self, draw: int, queries: np.ndarray) -> np.ndarray:
        """Return one function from the posterior: the mean plus one of the errors."""
        dual = self.process._dual - self.duals[:, draw]
        return _features(queries, self.frequencies, self.phases) @ self.weights[
            :, draw
        ] + self.process._expand(queries, dual)


def _features(points: np.ndarray, frequencies: np.ndarray, phases: np.ndarray) -> np.ndarray:
    return np.column_stack(
        [np.cos((points @ frequencies + phases).astype(np.float32)), np.ones(len(points)), points]
    )


@kernel
def _covariances(
    points: np.ndarray, columns: np.ndarray, scale: np.ndarray, variance: float, out: np.ndarray
) -> None:
    """Set ``out`` to the prior covariance between ``points`` and the points in ``columns``."""
    for i in range(len(points)):
        for n in range(0, columns.shape[1], LANES):
            square, trend = splat(0.0), splat(_CONSTANT)
            for k in range(len(scale)):
                x = load(columns, (k, n))
                offset = (x - points[i, k]) * scale[k]
                square, trend = square + offset * offset, trend + _SLOPE * points[i, k] * x
            r = sqrt(square)
            store(out, (i, n), trend + variance * (1 + r + square * (1 / 3)) * exp(0.0 - r))


def _inverse(factor: np.ndarray) -> np.ndarray:
    lower = lapack.dpotri(factor, lower=True)[0]
    return lower + np.tril(lower, -1).T
