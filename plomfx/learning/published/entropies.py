"""Entropies and mutual information of H, from its kernel density (overview 7.17 and 7.2.4)."""

from collections.abc import Sequence

import numpy as np

from plomfx.learning.sampling.density import shrinkage
from plomfx.surrogates import silverman_bandwidth

#: Kernels are summed in blocks of about this many values, which stay in the cache.
_BLOCK = 200_000
#: In single precision, a product of two kernels above exp(−40) does not underflow.
_LEAST_EXPONENT = -40


class Entropies:
    """S = −E log p, with p a marginal of the kernel density and E the mean over the same rows.

    Every marginal has the bandwidth of the whole of H. So the kernel's constant, which is left
    out here, cancels in a mutual information.
    """

    def __init__(self, scores: np.ndarray) -> None:
        self.rows, self.dimension = scores.shape
        bandwidth = silverman_bandwidth(self.rows, self.dimension)
        # In these units the kernel is exp(−|point − centre|²).
        scaled = scores / scores.std(axis=0, ddof=1) / (np.sqrt(2) * bandwidth)
        self.centres = scaled.astype(np.float32)
        self.points = (scaled / shrinkage(bandwidth, self.rows)).astype(np.float32)
        self._known: dict[tuple[int, ...], float] = {}

    def information(self, groups: Sequence[np.ndarray]) -> float:
        """Return i(Y¹, ..., Yᵖ) = Σ S(Yⁱ) − S(H), for groups that hold each component once."""
        keys = [tuple(group) for group in (np.arange(self.dimension), *groups)]
        self._known |= {key: self.entropy(list(key)) for key in keys if key not in self._known}
        return sum(self._known[key] for key in keys[1:]) - self._known[keys[0]]

    def entropy(self, group: list[int] | slice = slice(None), *, leave_out: bool = False) -> float:
        """Return S of some components. With ``leave_out``, no row counts its own kernel."""
        points, centres = self.points[:, group], self.centres[:, group]
        total, step = 0.0, max(1, _BLOCK // self.rows)
        doubled, squares = 2 * centres.T, (centres**2).sum(axis=1)
        for start in range(0, self.rows, step):
            exponents = np.dot(points[start : start + step], doubled)
            exponents -= squares
            if leave_out:
                np.fill_diagonal(exponents[:, start:], -np.inf)
            tops = _exponentiate(exponents)
            total += (tops + np.log(exponents.mean(axis=1))).sum(dtype=float)
        return float((points**2).sum(dtype=float) - total) / self.rows

    def pair_information(self) -> np.ndarray:
        """Return i(H_j, H_k) for all j ≠ k. A pair's kernel is the product of its components'."""
        total = np.zeros((self.dimension, self.dimension))
        centres, step = self.centres.T.copy(), max(1, _BLOCK // self.centres.size)
        for start in range(0, self.rows, step):
            kernels = self.points[start : start + step, :, None] - centres
            kernels *= -kernels
            _exponentiate(kernels)
            singles = kernels.mean(axis=2)
            pairs = kernels @ kernels.transpose(0, 2, 1) / self.rows
            total += np.log(pairs / singles[:, None] / singles[:, :, None]).sum(axis=0)
        np.fill_diagonal(total, 0)
        return (total + total.T) / (2 * self.rows)


def _exponentiate(exponents: np.ndarray) -> np.ndarray:
    """Take exponentials in place, relative to the largest along the last axis, and return that."""
    tops = exponents.max(axis=-1)
    exponents -= tops[..., None]
    np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents)
    return tops
