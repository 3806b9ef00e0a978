"""Kernel regression with a local polynomial, as weights on the rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numba
import numpy as np

from plomfx.simd import (
    LANES,
    exp2,
    kernel,
    lane_sum,
    load,
    maximum,
    padded,
    parallel_kernel,
    single,
    splat,
    store,
)

_EXCLUDED = 1e30
_BLOCK = 8
#: Weights are made in blocks of about this many.
CHUNK_VALUES = 4_000_000


@dataclass(frozen=True)
class Smoother:
    """A Gaussian-weighted least-squares fit around each query.

    Degree 0 is the papers' kernel conditional mean. Degrees 1 and 2 have no first-order bias at
    the edge of the data. Where rows are sparse the kernel widens, until the slopes are determined
    and the estimate is no noisier than a single row.
    """

    degree: int
    #: One for each input, in the inputs' units. Infinity ignores the distance along an input.
    bandwidths: tuple[float, ...]

    def weights(
        self,
        inputs: np.ndarray,
        queries: np.ndarray,
        groups: np.ndarray | None = None,
        query_groups: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the (queries, rows) matrix that turns the rows' outputs into estimates.

        With ``groups``, each query leaves out the rows of its own group.
        """
        if groups is None or query_groups is None:
            groups, query_groups = np.zeros(len(inputs), int), np.ones(len(queries), int)
        columns = np.zeros((inputs.shape[1], padded(len(inputs))))
        columns[:, : len(inputs)] = inputs.T
        result = np.empty((len(queries), columns.shape[1]))
        precisions = np.log2(np.e) / 2 / np.square(self.bandwidths, dtype=float)
        queries = np.ascontiguousarray(queries, dtype=float)
        _all_weights(columns, groups, queries, query_groups, precisions, self.degree, result)
        return result[:, : len(inputs)]

    def weight_blocks(
        self, inputs: np.ndarray, queries: np.ndarray, groups: np.ndarray | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield slices of the queries with their weights.

        With ``groups``, the queries are the rows themselves, and each leaves out its own group.
        """
        step = max(1, CHUNK_VALUES // len(inputs))
        for start in range(0, len(queries), step):
            some = slice(start, start + step)
            own = None if groups is None else groups[some]
            yield some, self.weights(inputs, queries[some], groups, own)

    def smooth(
        self,
        inputs: np.ndarray,
        outputs: np.ndarray,
        queries: np.ndarray,
        groups: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the (queries, ...) estimates from the (rows, ...) ``outputs``."""
        columns = outputs.reshape(len(outputs), -1)
        result = np.empty((len(queries), columns.shape[1]))
        for some, weights in self.weight_blocks(inputs, queries, groups):
            np.matmul(weights, columns, out=result[some])
        return result.reshape(len(queries), *outputs.shape[1:])


@kernel
def term_count(dimension: int, degree: int) -> int:
    """Return the number of monomials of at most this degree."""
    return 1 + (degree > 0) * dimension + (degree > 1) * dimension * (dimension + 1) // 2


@parallel_kernel
def _all_weights(
    columns: np.ndarray,
    groups: np.ndarray,
    queries: np.ndarray,
    query_groups: np.ndarray,
    precisions: np.ndarray,
    degree: int,
    result: np.ndarray,
) -> None:
    for block in numba.prange((len(queries) + _BLOCK - 1) // _BLOCK):
        some = slice(block * _BLOCK, (block + 1) * _BLOCK)
        _block_weights(
            columns, groups, queries[some], query_groups[some], precisions, degree, result[some]
        )


@kernel
def _block_weights(
    columns: np.ndarray,
    groups: np.ndarray,
    queries: np.ndarray,
    query_groups: np.ndarray,
    precisions: np.ndarray,
    degree: int,
    result: np.ndarray,
) -> None:
    dimension, size = columns.shape
    terms = np.ones((term_count(dimension, degree), size))
    squares, kernel_weights, scratch = np.empty(size), np.empty(size), np.empty(size)
    for q in range(len(queries)):
        squares[:] = _EXCLUDED
        for n in range(len(groups)):
            squares[n] = _EXCLUDED if groups[n] == query_groups[q] else 0.0
        for k in range(dimension):
            offsets = terms[1 + k] if degree else scratch
            for n in range(size):
                offsets[n] = columns[k, n] - queries[q, k]
                squares[n] += precisions[k] * offsets[n] ** 2
        term = 1 + dimension
        for k in range(dimension if degree > 1 else 0):
            for other in range(k + 1):
                for n in range(size):
                    terms[term, n] = terms[1 + k, n] * terms[1 + other, n]
                term += 1
        nearest, sharpness = least(squares), 1.0
        for _ in range(24):
            for n in range(0, size, LANES):
                exponents = single((nearest - load(squares, (n,))) * sharpness)
                store(kernel_weights, (n,), exp2(exponents))
            if not degree:
                share = 1 / _dot(kernel_weights, terms[0])
                for n in range(size):
                    result[q, n] = share * kernel_weights[n]
                break
            _fit_weights(terms, kernel_weights, scratch, result[q])
            settled = _dot(result[q], result[q]) <= 1.001
            for k in range(dimension):
                settled = settled and abs(_dot(result[q], terms[1 + k])) < 1e-5
            if settled or precisions.max() * sharpness < 0.01:
                break
            sharpness /= 2


@kernel
def _fit_weights(
    terms: np.ndarray, kernel_weights: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Set ``out`` to the weights that give the constant term of the weighted fit."""
    count, size = terms.shape
    moments = np.empty((count, count))
    for i in range(count):
        for n in range(size):
            scratch[n] = kernel_weights[n] * terms[i, n]
        for j in range(i + 1):
            moments[i, j] = moments[j, i] = _dot(scratch, terms[j])
        if i > 0:
            moments[i, i] += 1e-9 * moments[i, i] + 1e-12 * moments[0, 0]
    # Gauss-Jordan elimination needs no pivoting on a positive-definite matrix.
    coefficients = np.zeros(count)
    coefficients[0] = 1
    for i in range(count):
        for row in range(count):
            if row != i:
                ratio = moments[row, i] / moments[i, i]
                coefficients[row] -= ratio * coefficients[i]
                for column in range(i, count):
                    moments[row, column] -= ratio * moments[i, column]
    out[:] = 0
    for i in range(count):
        coefficient = coefficients[i] / moments[i, i]
        for n in range(size):
            out[n] += coefficient * terms[i, n] * kernel_weights[n]


@kernel
def _dot(x: np.ndarray, y: np.ndarray) -> float:
    total = splat(0.0)
    for n in range(0, len(x), LANES):
        total += load(x, (n,)) * load(y, (n,))
    return lane_sum(total)


@kernel
def least(x: np.ndarray) -> float:
    """Return the least of a whole number of vectors."""
    lanes = np.empty(LANES)
    negated = splat(-_EXCLUDED)
    for n in range(0, len(x), LANES):
        negated = maximum(negated, 0.0 - load(x, (n,)))
    store(lanes, (0,), negated)
    return -lanes.max()
