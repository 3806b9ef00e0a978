"""The drift of the reduced ISDE (overview 7.25), in single precision with one row to a lane.

For a point u the drift is (Σ_j w_j c_j / Σ_j w_j − u) / ŝ², with log w_j = (c_j·u − |c_j|²/2) / ŝ².
So a step is matrix products with exponentials between them, and one small tile does all products.
"""

import numba
import numpy as np

from plomfx.simd import (
    LANES,
    Vector,
    accumulate,
    aligned_zeros,
    exp2,
    inlined,
    kernel,
    lane_sum,
    load,
    maximum,
    parallel_kernel,
    splat,
    store,
)

#: A tile of a product has this many rows and columns, and stays in registers.
_ROWS, _COLUMNS = 4, 2 * LANES
#: The weights of this many centres stay in the first-level cache.
_CENTRES = 128
#: From this ν on, most weights may be negligible, which is to say below 2**-32 of the largest.
_SPARSE_DIMENSION, _NEGLIGIBLE = 8, 32.0


class KernelDrift:
    """𝓛(Z) = L(Z gᵀ) g, for the Gaussian mixture with the given centres and width.

    Args:
        centres: (ŝ / s) η_d, with shape (N, ν).
        width: ŝ.
        basis: The orthonormal g, with shape (N, m), or None for no reduction.
    """

    def __init__(self, centres: np.ndarray, width: float, basis: np.ndarray | None) -> None:
        self.precision = np.float32(width**-2)
        count, self.dimension = centres.shape
        # A last coordinate of one brings in the constant of the exponent, and the sum of weights.
        exponents = np.column_stack([centres, -(centres**2).sum(axis=1) / 2]) * np.log2(np.e)
        self.exponents = _pad(exponents / width**2, _ROWS, 1)
        self.exponents[count:, -1] = -1e30
        self.moments = _pad(np.vstack([centres.T, np.ones(count)]), _ROWS, _ROWS)
        self.basis = None if basis is None else _in_panels(basis)
        self.transposed_basis = None if basis is None else _in_panels(basis.T)

    def __call__(self, positions: np.ndarray) -> np.ndarray:
        """Return the drift at the (chains, ν, m) ``positions``. Chains run in parallel."""
        result = np.empty(positions.shape, np.float32)
        mixture = self.exponents, self.moments, self.precision
        if self.basis is None:
            _full_drift(positions, *mixture, result)
        else:
            _reduced_drift(positions, self.basis, self.transposed_basis, *mixture, result)
        return result


def _pad(matrix: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Copy to single precision, with zeros up to multiples of ``rows`` and ``columns``."""
    height, width = matrix.shape
    padded = aligned_zeros((height + -height % rows, width + -width % columns))
    padded[:height, :width] = matrix
    return padded


def _in_panels(matrix: np.ndarray) -> np.ndarray:
    """Store a right-hand factor as contiguous panels, with shape (panels, rows, ``_COLUMNS``)."""
    panels = _pad(matrix, 1, _COLUMNS).reshape(len(matrix), -1, _COLUMNS).transpose(1, 0, 2)
    result = aligned_zeros(panels.shape)
    result[:] = panels
    return result


@inlined
def _tile(
    left: np.ndarray, row: int, column: int, right: np.ndarray, terms: int
) -> tuple[tuple[Vector, ...], tuple[Vector, ...]]:
    """``left[row : row + 4, column : column + terms] @ right[:terms]``, as two halves."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(np.float32(0))
    r0, r1 = left[row, column:], left[row + 1, column:]
    r2, r3 = left[row + 2, column:], left[row + 3, column:]
    for t in range(terms):
        a, b = load(right, (t, 0)), load(right, (t, LANES))
        a0, a1, a2, a3 = a0 + r0[t] * a, a1 + r1[t] * a, a2 + r2[t] * a, a3 + r3[t] * a
        b0, b1, b2, b3 = b0 + r0[t] * b, b1 + r1[t] * b, b2 + r2[t] * b, b3 + r3[t] * b
    return (a0, a1, a2, a3), (b0, b1, b2, b3)


@inlined
def _add_product(
    left: np.ndarray, column: int, right: np.ndarray, terms: int, out: np.ndarray
) -> None:
    for row in range(0, len(left), _ROWS):
        first, second = _tile(left, row, column, right, terms)
        for i in range(_ROWS):
            accumulate(out, (row + i, 0), first[i])
            accumulate(out, (row + i, LANES), second[i])


@inlined
def _scratch(rows: int) -> np.ndarray:
    """Zeros with shape (rows, ``_COLUMNS``) that start on a cache line."""
    buffer = np.zeros(rows * _COLUMNS + LANES, np.float32)
    start = (LANES - np.int64(buffer.ctypes.data) // 4 % LANES) % LANES
    return buffer[start : start + rows * _COLUMNS].reshape(rows, _COLUMNS)


@inlined
def _live_rows(logs: np.ndarray, count: int, top_a: Vector, top_b: Vector, out: np.ndarray) -> int:
    """List the rows that are not negligible in every lane, and return their number."""
    found = 0
    for row in range(count):
        excess = maximum(load(logs, (row, 0)) - top_a, load(logs, (row, LANES)) - top_b)
        out[found] = row
        found += lane_sum(maximum(excess + _NEGLIGIBLE, 0.0)) > 0
    return found


@kernel
def _panel_drift(
    points: np.ndarray,
    nearest: int,
    exponents: np.ndarray,
    moments: np.ndarray,
    precision: float,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set the first ν rows of ``out`` to L at the points in the first ν rows of ``points``.

    The weights are taken relative to the largest so far, so they never all underflow. That is
    soon the largest of all, since the centres from about ``nearest`` on come first.
    """
    dimension = exponents.shape[1] - 1
    points[dimension] = 1
    out[:] = 0
    top_a = top_b = splat(np.float32(-1e30))
    chunks, live = (len(exponents) + _CENTRES - 1) // _CENTRES, np.empty(_CENTRES, np.int64)
    for chunk in range(chunks):
        start = (chunk + nearest // _CENTRES) % chunks * _CENTRES
        count = min(_CENTRES, len(exponents) - start)
        new_a, new_b = top_a, top_b
        for row in range(0, count, _ROWS):
            a, b = _tile(exponents, start + row, 0, points, dimension + 1)
            new_a = maximum(new_a, maximum(maximum(a[0], a[1]), maximum(a[2], a[3])))
            new_b = maximum(new_b, maximum(maximum(b[0], b[1]), maximum(b[2], b[3])))
            for i in range(_ROWS):
                store(weights, (row + i, 0), a[i])
                store(weights, (row + i, LANES), b[i])
        lively = count
        if dimension >= _SPARSE_DIMENSION:
            lively = _live_rows(weights, count, new_a, new_b, live)
        if lively == 0:
            continue
        fade_a, fade_b = exp2(top_a - new_a), exp2(top_b - new_b)
        for k in range(dimension + 1):
            store(out, (k, 0), load(out, (k, 0)) * fade_a)
            store(out, (k, LANES), load(out, (k, LANES)) * fade_b)
        top_a, top_b = new_a, new_b
        if 3 * lively < count:
            for row in live[:lively]:
                w_a = exp2(load(weights, (row, 0)) - new_a)
                w_b = exp2(load(weights, (row, LANES)) - new_b)
                for k in range(dimension + 1):
                    accumulate(out, (k, 0), moments[k, start + row] * w_a)
                    accumulate(out, (k, LANES), moments[k, start + row] * w_b)
            continue
        for row in range(count):
            store(weights, (row, 0), exp2(load(weights, (row, 0)) - new_a))
            store(weights, (row, LANES), exp2(load(weights, (row, LANES)) - new_b))
        _add_product(moments, start, weights, count, out)
    for lane in (0, LANES):
        inverse = 1.0 / load(out, (dimension, lane))
        for k in range(dimension):
            pull = load(out, (k, lane)) * inverse - load(points, (k, lane))
            store(out, (k, lane), pull * precision)


@inlined
def _copy(source: np.ndarray, target: np.ndarray, rows: int, columns: int) -> None:
    for i in range(rows):
        for j in range(columns):
            target[i, j] = source[i, j]


@kernel
def _chain_drift(
    position: np.ndarray,
    basis: np.ndarray,
    transposed_basis: np.ndarray,
    exponents: np.ndarray,
    moments: np.ndarray,
    precision: float,
    result: np.ndarray,
) -> None:
    dimension, size = position.shape
    height, count = len(moments), basis.shape[1]
    points, pulls, weights = _scratch(height), _scratch(height), _scratch(_CENTRES)
    reduced = np.zeros((height, size), np.float32)
    _copy(position, reduced, dimension, size)
    drift = np.zeros((height, len(transposed_basis) * _COLUMNS), np.float32)
    for panel in range(len(transposed_basis)):
        points[:] = 0
        _add_product(reduced, 0, transposed_basis[panel], size, points)
        _panel_drift(points, panel * _COLUMNS, exponents, moments, precision, weights, pulls)
        _copy(pulls, drift[:, panel * _COLUMNS :], dimension, _COLUMNS)
    for panel in range(len(basis)):
        pulls[:] = 0
        _add_product(drift, 0, basis[panel], count, pulls)
        first = panel * _COLUMNS
        _copy(pulls, result[:, first:], dimension, min(_COLUMNS, size - first))


@parallel_kernel
def _reduced_drift(
    positions: np.ndarray,
    basis: np.ndarray,
    transposed_basis: np.ndarray,
    exponents: np.ndarray,
    moments: np.ndarray,
    precision: float,
    result: np.ndarray,
) -> None:
    for chain in numba.prange(len(positions)):
        _chain_drift(
            positions[chain], basis, transposed_basis, exponents, moments, precision, result[chain]
        )


@kernel
def _free_points_drift(
    position: np.ndarray,
    exponents: np.ndarray,
    moments: np.ndarray,
    precision: float,
    out: np.ndarray,
) -> None:
    dimension, count = position.shape
    points, pulls, weights = _scratch(len(moments)), _scratch(len(moments)), _scratch(_CENTRES)
    for first in range(0, count, _COLUMNS):
        columns = min(_COLUMNS, count - first)
        _copy(position[:, first:], points, dimension, columns)
        _panel_drift(points, first, exponents, moments, precision, weights, pulls)
        _copy(pulls, out[:, first:], dimension, columns)


@parallel_kernel
def _full_drift(
    positions: np.ndarray,
    exponents: np.ndarray,
    moments: np.ndarray,
    precision: float,
    result: np.ndarray,
) -> None:
    for chain in numba.prange(len(positions)):
        _free_points_drift(positions[chain], exponents, moments, precision, result[chain])
