"""Sums of very many normal laws of one width, as sums of a few that agree with them to 1e-9.

N(c, h²) is the convolution of N(c, τ²) with N(0, h² − τ²). The trapezoidal rule on a lattice gives
that integral with an error that falls as exp(−2π² τ² / step²), and with positive weights. All rows
share the lattice, so one pass over them serves every statistic.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from plomfx.simd import LANES, accumulate, exp, kernel, load, parallel_kernel, splat, store
from plomfx.surrogates.tables.mixture import Mixture

#: The steps of the lattice in h, and in τ. A row reaches ``LANES`` nodes.
_STEPS, _SPREAD = 3, 1.2
_BEFORE = LANES // 2 - 1


@dataclass(frozen=True)
class NormalSums:
    """Σ wₗ N(cₗ, h²) for each output, with any weights."""

    #: c, with shape (outputs, rows). A row with NaN is left out of that output's sum.
    centres: np.ndarray
    #: h, for each output.
    widths: np.ndarray

    @cached_property
    def terms(self) -> np.ndarray:
        """The size of each output's mixture: its lattice, or the rows if they are fewer."""
        spans = np.nan_to_num(np.fmax.reduce(self.centres, axis=1) - self._lows)
        nodes = spans * _STEPS / np.where(self.widths > 0, self.widths, np.inf) + LANES + 1
        return np.minimum(nodes, self.centres.shape[1]).astype(int)

    def similar(self, outputs: np.ndarray, most_terms: float = np.inf) -> Iterator[np.ndarray]:
        """Split outputs into sets whose mixtures are of about one size."""
        sizes = np.log2(self.terms[outputs]).astype(int)
        for size in np.unique(sizes):
            own = outputs[sizes == size]
            parts = int(len(own) * self.terms[own].max() / max(most_terms, 1)) + 1
            yield from np.array_split(own, min(parts, len(own)))

    def mixture(self, weights: np.ndarray, outputs: np.ndarray) -> Mixture:
        """Return the laws of (points, rows) weights, by point and then by output."""
        count, widths = self.terms[outputs].max(), self.widths[outputs, None]
        if count == self.centres.shape[1]:
            centres = self.centres[outputs]
            sums, centres = weights[:, None] * ~np.isnan(centres), np.nan_to_num(centres)
        else:
            pairs = np.zeros((weights.shape[1], len(weights) + len(weights) % 2))
            pairs[:, : len(weights)] = weights.T
            sums = np.zeros((len(outputs), pairs.shape[1], count))
            densities = _STEPS / np.where(self.widths > 0, self.widths, np.inf)
            _spread_all(self.centres, self._lows, densities, outputs, pairs, sums)
            sums = sums.transpose(1, 0, 2)[: len(weights)]
            centres = self._lows[outputs, None] + (np.arange(count) - _BEFORE) * widths / _STEPS
            widths = widths * math.sqrt(1 - (_SPREAD / _STEPS) ** 2)
        totals = sums.sum(axis=2, keepdims=True)
        sums[..., :1] += totals == 0
        sums /= np.where(totals > 0, totals, 1)
        return Mixture.of(sums, centres, widths)

    @cached_property
    def _lows(self) -> np.ndarray:
        return np.nan_to_num(np.fmin.reduce(self.centres, axis=1))


@parallel_kernel
def _spread_all(
    centres: np.ndarray,
    lows: np.ndarray,
    densities: np.ndarray,
    outputs: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    for i in numba.prange(len(outputs)):
        k = outputs[i]
        _spread(centres[k], lows[k], densities[k], weights, sums[i])


@kernel
def _spread(
    centres: np.ndarray, low: float, density: float, weights: np.ndarray, sums: np.ndarray
) -> None:
    """Add the (rows, points) weights to the (points, nodes) sums, for an even number of points.

    The rows of one cell reach the same nodes, so their sums stay in registers.
    """
    # Each cell's rows form a chain.
    last, previous = np.full(sums.shape[1], -1), np.empty(len(centres), np.int64)
    for row in range(len(centres)):
        if not math.isnan(centres[row]):
            cell = int((centres[row] - low) * density)
            previous[row], last[cell] = last[cell], row
    nodes = np.empty(LANES)
    for node in range(LANES):
        nodes[node] = node - _BEFORE
    rows, heights = np.empty(8 * LANES, np.int64), np.empty((8 * LANES, LANES))
    for cell in range(len(last)):
        row = last[cell]
        while row >= 0:
            count = 0
            while row >= 0 and count < len(rows):
                z = load(nodes, (0,)) - ((centres[row] - low) * density - cell)
                store(heights, (count, 0), exp(z * z * (-0.5 / _SPREAD**2)))
                rows[count], row, count = row, previous[row], count + 1
            for point in range(0, len(sums), 2):
                first, second = splat(0.0), splat(0.0)
                for n in range(count):
                    own = load(heights, (n, 0))
                    first += own * weights[rows[n], point]
                    second += own * weights[rows[n], point + 1]
                accumulate(sums, (point, cell), first)
                accumulate(sums, (point + 1, cell), second)
