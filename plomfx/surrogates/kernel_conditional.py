"""The papers' kernel conditionals of a learned set (overview 7.1; implant paper, appendix C)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from numpy.typing import ArrayLike

from plomfx.simd import LANES, exp, kernel, lane_sum, load, padded, parallel_kernel, splat, store
from plomfx.surrogates.observations import Standardizer, evenly_spaced
from plomfx.surrogates.smoother import CHUNK_VALUES, least
from plomfx.surrogates.tables.mixture import Mixture
from plomfx.surrogates.tables.normal_sums import NormalSums

#: Below this, round-off would decide which rows are the nearest.
_LEAST_BANDWIDTH = 1e-6
#: So many weights stay in the cache, and so many points make a matrix product efficient.
_CACHED_WEIGHTS, _EFFICIENT_POINTS = 2**17, 192
_LEAST_NOISE_ROWS = 300


def silverman_bandwidth(rows: int, dimension: int) -> float:
    """Return s_SB, which is best for Gaussian data."""
    return (4 / (rows * (2 + dimension))) ** (1 / (dimension + 4))


@dataclass(frozen=True)
class KernelConditional:
    """p(q | w) = Σ eₗ(w) N(q; qₗ, h²) / Σ eₗ(w), with eₗ(w) = exp(−½ ‖(wₗ − w) / b‖²).

    Every row enters every sum, in double precision. Far from the rows, the nearest takes all the
    weight. Points have shape (points, inputs), and results (points, outputs, ...).
    """

    #: wₗ and qₗ, with shapes (rows, inputs) and (rows, outputs).
    inputs: np.ndarray
    outputs: np.ndarray
    #: b for each input and h for each output, in their units. An infinite b ignores its input.
    bandwidths: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(
        cls, inputs: ArrayLike, outputs: ArrayLike, bandwidth: float | None = None
    ) -> "KernelConditional":
        """Give each column a kernel of s times its standard deviation, by default Silverman's s."""
        inputs, outputs = np.asarray(inputs, float), np.asarray(outputs, float)
        if not (inputs.ndim == outputs.ndim == 2 and 0 < len(inputs) == len(outputs)):
            raise ValueError("the inputs and the outputs must be tables of the same rows")
        if not (np.isfinite(inputs).all() and np.isfinite(outputs).all()):
            raise ValueError("the inputs and the outputs must be finite")
        check_bandwidth(bandwidth)
        scales, spreads = ((x - x[0]).std(axis=0) for x in (inputs, outputs))
        s = bandwidth or cls.silverman(inputs)
        return cls(inputs, outputs, np.where(scales > 0, s * scales, np.inf), s * spreads)

    @staticmethod
    def silverman(inputs: np.ndarray) -> float:
        """Return s of appendix C, which counts the inputs that vary and one output."""
        return silverman_bandwidth(len(inputs), int(np.count_nonzero(np.ptp(inputs, axis=0))) + 1)

    def weights(self, points: ArrayLike) -> np.ndarray:
        """Return the (points, rows) weights eₗ / Σ e."""
        points = np.asarray(points, float)
        if points.shape[1:] != self.bandwidths.shape or not np.isfinite(points).all():
            raise ValueError(f"each point must be {len(self.bandwidths)} finite numbers")
        standardize, terms = self._exponent_terms
        exponents = np.column_stack([standardize(points), np.ones(len(points))]) @ terms
        _normalize(exponents)
        return exponents[:, : len(self.inputs)]

    def expectation(self, points: ArrayLike, values: np.ndarray) -> np.ndarray:
        """Return the (points, columns) conditional means of (rows, columns) values (7.4)."""
        result = np.empty((len(np.asarray(points)), values.shape[1]))
        for some, weights in self.weight_blocks(points, values.shape[1]):
            np.matmul(weights, values, out=result[some])
        return result

    def moments(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and the variances, which include the kernel's h².

        The second moment is the variance plus the square of the mean.
        """
        origin, powers = self._powers
        first, second = np.hsplit(self.expectation(points, powers), 2)
        return origin + first, (second - first**2).clip(0) + self.widths**2

    def density(self, points: ArrayLike, values: ArrayLike) -> np.ndarray:
        """The ``values`` are a list for all outputs, or have a row for each."""
        return self._read(Mixture.density, points, values)

    def exceedance(self, points: ArrayLike, levels: ArrayLike) -> np.ndarray:
        """Return P(Q > level), which is 1 minus the distribution function. Levels are as values."""
        return self._read(Mixture.exceedance, points, levels)

    def quantile(self, points: ArrayLike, probabilities: ArrayLike) -> np.ndarray:
        """Those of 1 − p and p bound the papers' confidence region of level p."""
        if not (np.abs(np.subtract(probabilities, 0.5)) < 0.5).all():
            raise ValueError(f"a probability must lie between 0 and 1: {probabilities!r}")
        return self._read(Mixture.exact_quantile, points, probabilities)

    def sample(self, points: ArrayLike, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return (points, count, outputs) joint draws: a row by its weight, plus ``noise``."""
        rows = self.rows_at(points, rng.random((len(np.asarray(points)), count)))
        return self.outputs[rows] + self.noise(rows.shape, rng)

    def rows_at(self, points: ArrayLike, uniforms: np.ndarray) -> np.ndarray:
        """Turn (points, draws) uniform numbers into rows, each as likely as its weight."""
        rows = np.empty(uniforms.shape, int)
        for some, weights in self.weight_blocks(points):
            for own, numbers, out in zip(weights, uniforms[some], rows[some], strict=True):
                out[:] = np.searchsorted(np.cumsum(own[:-1]), numbers, side="right")
        return rows

    def noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Return draws of the kernel, with this ``shape`` and then an axis of outputs.

        The papers smooth one output at a time. Correlating their noise as the rows are correlated
        leaves each one's law as it is, and keeps a curve smooth.
        """
        return rng.standard_normal((*shape, len(self._noise_factor))) @ self._noise_factor

    def weight_blocks(
        self, points: ArrayLike, columns: int = 1
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield slices of the points with their weights, which will sum up so many ``columns``."""
        points, (rows, inputs) = np.asarray(points, float), self.inputs.shape
        efficient = min(inputs + columns, _EFFICIENT_POINTS, 2 * CHUNK_VALUES // rows)
        step = max(_CACHED_WEIGHTS // rows, efficient, 1)
        for start in range(0, len(points), step):
            yield slice(start, start + step), self.weights(points[start : start + step])

    def _read(
        self,
        statistic: Callable[[Mixture, np.ndarray], np.ndarray],
        points: ArrayLike,
        arguments: ArrayLike,
    ) -> np.ndarray:
        given = np.atleast_2d(np.asarray(arguments, float))
        given = np.broadcast_to(given, (len(self.widths), given.shape[1]))
        result = np.empty((len(np.asarray(points)), *given.shape))
        for some, weights in self.weight_blocks(points, 64 * len(given)):
            for k in self._sums.similar(np.arange(len(given)), CHUNK_VALUES // len(weights)):
                mixture = self._sums.mixture(weights, k)
                found = statistic(mixture, np.tile(given[k], (len(weights), 1)))
                result[some, k] = found.reshape(len(weights), len(k), -1)
        return result

    @cached_property
    def _sums(self) -> NormalSums:
        return NormalSums(np.ascontiguousarray(self.outputs.T), self.widths)

    @cached_property
    def _exponent_terms(self) -> tuple[Standardizer, np.ndarray]:
        """½ ‖wₗ − w‖² is ½ ‖wₗ‖² − wₗ·w, but for a term that all rows share."""
        standardize = Standardizer.fit(self.inputs)
        rows, sharpness = standardize(self.inputs).T, (standardize.scale / self.bandwidths) ** 2
        terms = np.zeros((len(rows) + 1, padded(rows.shape[1])))
        terms[-1] = 1e300
        terms[:, : rows.shape[1]] = np.vstack([-sharpness[:, None] * rows, sharpness @ rows**2 / 2])
        return standardize, terms

    @cached_property
    def _powers(self) -> tuple[np.ndarray, np.ndarray]:
        origin, width = self.outputs[0], len(self.widths)
        powers = np.empty((len(self.outputs), 2 * width))
        np.square(np.subtract(self.outputs, origin, out=powers[:, :width]), out=powers[:, width:])
        return origin, powers

    @cached_property
    def _noise_factor(self) -> np.ndarray:
        most = max(_LEAST_NOISE_ROWS, CHUNK_VALUES // 4 // len(self.widths))
        rows = self.outputs[evenly_spaced(len(self.outputs), most)]
        factor = np.linalg.qr(Standardizer.fit(rows)(rows), mode="r")
        factor[0, ~factor.any(axis=0)] = 1
        return factor * (self.widths / np.linalg.norm(factor, axis=0))


def check_bandwidth(bandwidth: float | None) -> None:
    is_number = isinstance(bandwidth, int | float | np.number)
    if bandwidth is not None and not (is_number and _LEAST_BANDWIDTH <= bandwidth < np.inf):
        raise ValueError(
            f"bandwidth must be a positive number, at least {_LEAST_BANDWIDTH:g}: {bandwidth!r}"
        )


@parallel_kernel
def _normalize(exponents: np.ndarray) -> None:
    for point in numba.prange(len(exponents)):
        _normalize_one(exponents[point])


@kernel
def _normalize_one(x: np.ndarray) -> None:
    """Replace x by exp(−x) / Σ exp(−x)."""
    nearest, total = least(x), splat(0.0)
    for n in range(0, len(x), LANES):
        weights = exp(nearest - load(x, (n,)))
        store(x, (n,), weights)
        total += weights
    x *= 1 / lane_sum(total)
