"""Kernel conditional means of very many rows, on a tensor grid of queries."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from plomfx.simd import kernel
from plomfx.surrogates.smoother import Smoother

#: Lattice nodes in a bandwidth, and those along each axis that a row is spread over.
_DENSITY, _STENCIL = 4, 6
#: Rows further than this many bandwidths from the grid have no weight.
_RADIUS = 8
_MOST_VALUES = 30_000_000


def grid_means(
    inputs: np.ndarray,
    outputs: np.ndarray,
    axes: Sequence[ArrayLike],
    bandwidths: Sequence[float],
    degree: int = 1,
) -> np.ndarray:
    """Return the Gaussian kernel regression at each point of a grid, and then by output.

    The rows are spread over a lattice by quintic interpolation, which keeps about four digits.
    The kernel is separable, so the sums are then a few matrix products. Points with too few rows
    around them are computed directly.

    Args:
        inputs: Shape (rows, 1 to 3).
        outputs: Shape (rows, outputs).
        degree: 0 for a kernel mean, and 1 for a local linear fit, which has less bias at edges.
    """
    lines, widths = [np.asarray(x, dtype=float) for x in axes], np.asarray(bandwidths, dtype=float)
    size = len(lines)
    if not 1 <= size <= 3 or inputs.shape != (len(outputs), size) or widths.shape != (size,):
        raise ValueError("give 1 to 3 axes, each with a bandwidth and a column of inputs")
    if degree not in (0, 1) or not ((widths > 0) & (widths < np.inf)).all():
        raise ValueError("the degree must be 0 or 1, and the bandwidths positive")
    if not all(np.isfinite(x).all() for x in (inputs, outputs, *lines)):
        raise ValueError("the rows and the axes must be finite")
    shape, origin = [len(x) for x in lines], outputs.mean(axis=0)
    means, solved = np.empty((*shape, outputs.shape[1])), np.zeros(shape, dtype=bool)
    counts = [
        int(_DENSITY * (np.ptp(x) / h + 2 * _RADIUS)) for x, h in zip(lines, widths, strict=True)
    ]
    if math.prod(map(max, counts, shape)) * (1 + outputs.shape[1]) <= _MOST_VALUES:
        lows = np.array([x.min() for x in lines]) - _RADIUS * widths
        lattice = np.zeros((math.prod(counts), 1 + outputs.shape[1]))
        _spread((inputs - lows) * (_DENSITY / widths), outputs - origin, np.array(counts), lattice)
        offsets = [
            np.arange(n) / _DENSITY - (x[:, None] - low) / h
            for n, x, low, h in zip(counts, lines, lows, widths, strict=True)
        ]
        solved = _fit(lattice.reshape(*counts, -1), offsets, degree, means)
        means += origin
    if not solved.all():
        queries = np.column_stack([x[i] for x, i in zip(lines, np.nonzero(~solved), strict=True)])
        direct = Smoother(degree, (1.0,) * size)
        means[~solved] = direct.smooth(inputs / widths, outputs, queries / widths)
    return means


def _fit(
    lattice: np.ndarray, offsets: list[np.ndarray], degree: int, means: np.ndarray
) -> np.ndarray:
    """Set the ``means`` where there is weight enough, and return where that is."""

    def moment(values: np.ndarray, powers: np.ndarray) -> np.ndarray:
        for axis, (z, power) in enumerate(zip(offsets, powers, strict=True)):
            factor = np.exp(-np.minimum(z * z / 2, 100)) * z**power
            values = np.moveaxis(np.tensordot(factor, values, (1, axis)), 0, axis)
        return values

    terms = np.eye(1 + degree * len(offsets), len(offsets), -1, dtype=int)
    sums = np.stack([moment(lattice[..., 1:], term) for term in terms], axis=-2)
    gram = np.stack(
        [np.stack([moment(lattice[..., 0], a + b) for b in terms], -1) for a in terms], -1
    )
    solved = np.linalg.eigvalsh(gram)[..., 0] > (2 if degree else 0.02)
    means[solved] = np.linalg.solve(gram[solved], sums[solved])[:, 0]
    means[~solved] = 0
    return solved


@kernel
def _spread(
    places: np.ndarray, outputs: np.ndarray, counts: np.ndarray, lattice: np.ndarray
) -> None:
    """Add 1 and the outputs of each row to the nodes around it, by Lagrange's weights."""
    size = places.shape[1]
    weights, nodes = np.empty(_STENCIL**size), np.empty(_STENCIL**size, np.int64)
    own, scales = np.empty(_STENCIL), np.ones(_STENCIL)
    for i in range(_STENCIL):
        for j in range(_STENCIL):
            scales[i] /= i - j if i != j else 1
    for row in range(len(places)):
        weights[0], nodes[0], filled = 1.0, 0, 1
        for axis in range(size):
            x = places[row, axis] - (_STENCIL // 2 - 1)
            if not 0 <= x < counts[axis] - _STENCIL:
                filled = 0
                break
            first, left, right = int(x), 1.0, 1.0
            for i in range(_STENCIL):
                own[i], left = scales[i] * left, left * (places[row, axis] - first - i)
            for i in range(_STENCIL - 1, -1, -1):
                own[i], right = own[i] * right, right * (places[row, axis] - first - i)
            for old in range(filled - 1, -1, -1):
                weight, node = weights[old], nodes[old] * counts[axis] + first
                for i in range(_STENCIL):
                    weights[old * _STENCIL + i], nodes[old * _STENCIL + i] = (
                        weight * own[i],
                        node + i,
                    )
            filled *= _STENCIL
        for n in range(filled):
            lattice[nodes[n], 0] += weights[n]
        for k in range(outputs.shape[1]):
            for n in range(filled):
                lattice[nodes[n], k + 1] += weights[n] * outputs[row, k]
