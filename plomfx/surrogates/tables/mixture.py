"""Mixtures of normal laws between bounds, many at once."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from scipy import special

from plomfx.simd import LANES, exp, kernel, lane_sum, load, maximum, padded, parallel_kernel, splat

#: With more probabilities than this for each law, their quantiles are interpolated.
_MOST_SOLVED = 300
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
#: Just above where ``simd.exp`` stops.
_LEAST_HEIGHT = 4e-44
#: For z ≥ 0, 1 − Φ(z) is t exp(−z² / 2) times this polynomial in t − ½, where t = 3 / (3 + z).
_TAIL_SERIES = tuple(
    np.polynomial.Chebyshev.interpolate(
        lambda x: special.erfcx((3 / (x + 0.5) - 3) / math.sqrt(2)) / (2 * x + 1), 17, [-0.5, 0.5]
    )
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
)


@dataclass(frozen=True)
class Mixture:
    """Each row is a law Σ wⱼ N(cⱼ, hⱼ²), in which every term is truncated to the bounds.

    Arguments and results have a row for each law, and any number of columns.
    """

    #: w, c and h, with shape (laws, terms). Terms without weight fill the last vector.
    weights: np.ndarray
    centres: np.ndarray
    widths: np.ndarray
    #: With shape (laws, 1).
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> "Mixture":
        """Return laws without bounds, from arrays that broadcast to (..., terms)."""
        *shape, count = np.broadcast_shapes(weights.shape, centres.shape, widths.shape)
        terms = np.zeros((3, *shape, padded(count)))
        terms[2] = 1
        terms[0, ..., :count], terms[1, ..., :count] = weights, centres
        terms[2, ..., :count] = widths
        weights, centres, widths = terms.reshape(3, -1, padded(count))
        endless = np.full((len(weights), 1), np.inf)
        return cls(weights, centres, widths + 1e-15 * np.abs(centres) + 1e-150, -endless, endless)

    @classmethod
    def stacked(cls, parts: list["Mixture"]) -> "Mixture":
        """Return the laws of all parts, which have the same number of terms."""
        names = [each.name for each in dataclasses.fields(cls)]
        return cls(*(np.vstack([getattr(part, name) for part in parts]) for name in names))

    def blended(self, other: "Mixture", shares: np.ndarray) -> "Mixture":
        """Return the laws in which ``other`` has these (laws,) shares of the probability."""
        weights = [(1 - shares[:, None]) * self.weights, shares[:, None] * other.weights]
        centres, widths = [self.centres, other.centres], [self.widths, other.widths]
        return Mixture(
            np.hstack(weights), np.hstack(centres), np.hstack(widths), self.low, self.high
        )

    def within(self, low: np.ndarray, high: np.ndarray, shift: np.ndarray | float = 0) -> "Mixture":
        """Return the laws shifted, and with these bounds, which no centre passes."""
        return Mixture(self.weights, (self.centres + shift).clip(low, high), self.widths, low, high)

    def censored(self, low: np.ndarray, high: np.ndarray) -> tuple["Mixture", np.ndarray]:
        """Return the laws between some bounds, and their (laws, 2) probabilities beyond each."""
        beyond = special.ndtr(np.array([low - self.centres, self.centres - high]) / self.widths)
        inside = self.weights * (1 - beyond.sum(axis=0)).clip(1e-12)
        within = Mixture.of(inside / inside.sum(axis=1, keepdims=True), self.centres, self.widths)
        return within, np.vecdot(beyond, self.weights).T

    def exceedance(self, values: np.ndarray) -> np.ndarray:
        inside = self._evaluate(values.clip(self.low, self.high))[0] - self._beyond
        return np.where(values <= self.low, 1, np.where(values >= self.high, 0, inside.clip(0, 1)))

    def density(self, values: np.ndarray) -> np.ndarray:
        return self._evaluate(values)[1] * ((self.low <= values) & (values <= self.high))

    def quantile(self, probabilities: np.ndarray) -> np.ndarray:
        if probabilities.shape[1] > _MOST_SOLVED:
            return self._interpolated(probabilities)
        return self.exact_quantile(probabilities)

    def exact_quantile(self, probabilities: np.ndarray) -> np.ndarray:
        targets = 1 - probabilities.clip(1e-15, 1 - 1e-15) + self._beyond
        result = np.empty(targets.shape)
        _solve(self._scaled, self.centres, self.widths, np.ascontiguousarray(targets), result)
        return result.clip(self.low, self.high)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (laws,) means and variances."""
        first, second = np.zeros((2, *self.centres.shape))
        for end, sign in ((self.low, 1), (self.high, -1)):
            if np.isfinite(end).any():
                z = ((end - self.centres) / self.widths).clip(-30, 30)
                height = sign * np.exp(-z * z / 2) / (_ROOT_TWO_PI * self._masses(0))
                first, second = first + height, second + z * height
        means = self.centres + self.widths * first
        return self._combined(means, self.widths**2 * (1 + second - first**2).clip(0))

    def moments_of_exponential(self) -> tuple[np.ndarray, np.ndarray]:
        squares, masses = np.minimum(self.widths**2, 100), self._masses(0)
        first, second = self._masses(1) / masses, self._masses(2) / masses
        means = np.exp(np.minimum(self.centres, 200) + squares / 2)
        variances = means**2 * (np.expm1(squares) * second + second - first**2)
        return self._combined(means * first, variances.clip(0))

    def _combined(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = (self.weights * means).sum(axis=1)
        return mean, (self.weights * (variances + (means - mean[:, None]) ** 2)).sum(axis=1)

    def _masses(self, power: int) -> np.ndarray | float:
        """Return what each term has within the bounds, once it is weighted by exp(power × t)."""
        masses: np.ndarray | float = 1.0
        for end, sign in ((self.low, 1), (self.high, -1)):
            if np.isfinite(end).any():
                z = (end - self.centres) / self.widths - power * self.widths
                masses = masses - special.ndtr(sign * z)
        return np.maximum(masses, 1e-300 if power else 1e-12)

    @cached_property
    def _scaled(self) -> np.ndarray:
        return self.weights / self._masses(0)

    @cached_property
    def _beyond(self) -> np.ndarray | float:
        """What the scaled terms would have above the upper bound."""
        return self._evaluate(self.high)[0] if np.isfinite(self.high).any() else 0.0

    def _evaluate(self, values: np.ndarray) -> np.ndarray:
        values = np.array(
            np.broadcast_to(values, (len(self.weights), values.shape[1])), float, order="C"
        )
        result = np.empty((2, *values.shape))
        _tails_and_densities(self._scaled, self.centres, self.widths, values, result)
        return result

    def _interpolated(self, probabilities: np.ndarray) -> np.ndarray:
        """Nodes even in probability follow the peaks, and those even in value the gaps."""
        levels = special.ndtr(np.linspace(-6, 6, 2 * self.weights.shape[1] + 25))
        nodes = self.quantile(np.tile(levels, (len(self.weights), 1)))
        quarter = len(levels) // 4
        even = np.linspace(nodes[:, quarter], nodes[:, -quarter], len(levels), axis=1)
        nodes = np.sort(np.hstack([nodes, even]), axis=1)
        scores = -special.ndtri(self.exceedance(nodes).clip(1e-15, 1 - 1e-15))
        wanted = special.ndtri(probabilities)
        return np.array([np.interp(*each) for each in zip(wanted, scores, nodes, strict=True)])


@kernel
def _tail_and_density(
    weights: np.ndarray, centres: np.ndarray, widths: np.ndarray, value: float
) -> tuple[float, float]:
    tail, density = splat(0.0), splat(0.0)
    for j in range(0, len(weights), LANES):
        weight, width = load(weights, (j,)), load(widths, (j,))
        z = (value - load(centres, (j,))) / width
        z = maximum(0.0 - maximum(0.0 - z, -40.0), -40.0)
        size, height = maximum(z, 0.0 - z), exp(-0.5 * z * z)
        t, series = 3.0 / (3.0 + size), splat(0.0)
        for coefficient in _TAIL_SERIES:
            series = series * (t - 0.5) + coefficient
        outer, is_above = t * series * height, 0.5 + 0.5 * z / (size + 1e-300)
        tail = tail + weight * (is_above * outer + (1.0 - is_above) * (1.0 - outer))
        density = density + weight * maximum(height - _LEAST_HEIGHT, 0.0) / width
    return lane_sum(tail), lane_sum(density) / _ROOT_TWO_PI


@parallel_kernel
def _tails_and_densities(
    weights: np.ndarray,
    centres: np.ndarray,
    widths: np.ndarray,
    values: np.ndarray,
    result: np.ndarray,
) -> None:
    for i in numba.prange(len(values)):
        for n in range(values.shape[1]):
            tail, density = _tail_and_density(weights[i], centres[i], widths[i], values[i, n])
            result[0, i, n], result[1, i, n] = tail, density


@parallel_kernel
def _solve(
    weights: np.ndarray,
    centres: np.ndarray,
    widths: np.ndarray,
    tails: np.ndarray,
    result: np.ndarray,
) -> None:
    for i in numba.prange(len(tails)):
        _solve_law(weights[i], centres[i], widths[i], tails[i], result[i])


@kernel
def _solve_law(
    weights: np.ndarray, centres: np.ndarray, widths: np.ndarray, tails: np.ndarray, out: np.ndarray
) -> None:
    """Find the values with these tails, by Newton's steps on their logit, or else by halving."""
    total, value, least, most = 0.0, 0.0, np.inf, -np.inf
    for j in range(len(weights)):
        if weights[j] > 0:
            total, value = total + weights[j], value + weights[j] * centres[j]
            least, most = (
                min(least, centres[j] - 9 * widths[j]),
                max(most, centres[j] + 9 * widths[j]),
            )
    value /= total
    for n in range(len(tails)):
        low, high = least, most
        for step in range(200):
            tail, density = _tail_and_density(weights, centres, widths, value)
            miss = math.log(tail * (total - tails[n]) / (tails[n] * (total - tail)))
            low, high = (value, high) if tail > tails[n] else (low, value)
            moved = value + miss * tail * (total - tail) / (total * density)
            if abs(miss) < 1e-5 and low <= moved <= high:
                value = moved
                break
            value = moved if low < moved < high and step % 6 < 5 else (low + high) / 2
            if not low < value < high:
                break
        out[n] = value
