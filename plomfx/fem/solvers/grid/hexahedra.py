"""Numba kernels for axis-aligned trilinear hexahedra, one cell to a vector lane.

Nodes are numbered along x3, then x2, then x1, and a cell has the number of its lowest corner. The
numbers that belong to no cell have zero stiffness, so every kernel runs over whole chunks of
``LANES`` cells. The arrays are:

- ``stiffness`` (chunks, 8, 21, LANES): the packed Voigt stiffness at each Gauss point;
- ``inverse_sizes`` (3, numbers): one over the cell's edge lengths;
- ``corners`` (8,): what each corner adds to the cell's number;
- nodal vectors (loads, 3, numbers).
"""

import itertools

import numpy as np

from plomfx.fem.grid import GAUSS_POINTS
from plomfx.fem.solvers.grid.stencil import DIRECTIONS
from plomfx.fields import kelvin
from plomfx.simd import LANES, Vector, accumulate, inlined, kernel, load, splat, store

#: The (i, j, k) of a cell's corners, and of its Gauss points.
CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))

Triple = tuple[Vector, Vector, Vector]
Sextuple = tuple[Vector, Vector, Vector, Vector, Vector, Vector]


def _unit_gradients() -> np.ndarray:
    """∂N_a/∂ξ on the unit cube, with shape (Gauss points, corners, 3)."""
    points = GAUSS_POINTS[CORNERS][:, None, :]
    factors = np.where(CORNERS, points, 1 - points)
    return (2 * CORNERS - 1) * factors.prod(axis=2, keepdims=True) / factors


_GRADIENTS = _unit_gradients()
_SINGLE_GRADIENTS = _GRADIENTS.astype(np.float32)
_TO_VOIGT = 1 / kelvin.pack(np.outer(kelvin.WEIGHTS, kelvin.WEIGHTS))
#: Each pair of corners a < b, with the stencil direction that leads from a to b.
_PAIRS = np.array(
    [
        (a, b, DIRECTIONS.tolist().index((CORNERS[b] - CORNERS[a]).tolist()))
        for b in range(8)
        for a in range(b)
    ]
)


@inlined
def _traction(stress: Sextuple, normal: Triple) -> Triple:
    """σ n for a Voigt stress, which is also Bᵀ σ when n is a shape function's gradient."""
    return (
        stress[0] * normal[0] + stress[5] * normal[1] + stress[4] * normal[2],
        stress[5] * normal[0] + stress[1] * normal[1] + stress[3] * normal[2],
        stress[4] * normal[0] + stress[3] * normal[1] + stress[2] * normal[2],
    )


@inlined
def _row(stiffness: np.ndarray, chunk: int, point: int, row: int) -> Sextuple:
    places = kelvin.PACKED_INDEX
    return (
        load(stiffness, (chunk, point, places[row, 0], 0)),
        load(stiffness, (chunk, point, places[row, 1], 0)),
        load(stiffness, (chunk, point, places[row, 2], 0)),
        load(stiffness, (chunk, point, places[row, 3], 0)),
        load(stiffness, (chunk, point, places[row, 4], 0)),
        load(stiffness, (chunk, point, places[row, 5], 0)),
    )


@inlined
def _scales(inverse_sizes: np.ndarray, first: int) -> Triple:
    return (
        load(inverse_sizes, (0, first)),
        load(inverse_sizes, (1, first)),
        load(inverse_sizes, (2, first)),
    )


@inlined
def _gradient(unit: np.ndarray, point: int, corner: int, scales: Triple) -> Triple:
    return (
        unit[point, corner, 0] * scales[0],
        unit[point, corner, 1] * scales[1],
        unit[point, corner, 2] * scales[2],
    )


@inlined
def _with_weight(scales: Triple) -> Triple:
    """Multiply by the quadrature weight, an eighth of the cell's volume."""
    weight = 0.125 / (scales[0] * scales[1] * scales[2])
    return scales[0] * weight, scales[1] * weight, scales[2] * weight


@inlined
def _dot(a: Sextuple, b: Sextuple) -> Vector:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + a[4] * b[4] + a[5] * b[5]


@inlined
def _stress(
    stiffness: np.ndarray, chunk: int, point: int, nodal: np.ndarray, scales: Triple
) -> Sextuple:
    """The Voigt stress C B u at one Gauss point, from the (8, 3, LANES) corner displacements."""
    e11 = e22 = e33 = e23 = e13 = e12 = splat(0.0)
    for corner in range(8):
        g1, g2, g3 = _gradient(_GRADIENTS, point, corner, scales)
        u1 = load(nodal, (corner, 0, 0))
        u2 = load(nodal, (corner, 1, 0))
        u3 = load(nodal, (corner, 2, 0))
        e11, e22, e33 = e11 + g1 * u1, e22 + g2 * u2, e33 + g3 * u3
        e23, e13, e12 = e23 + g3 * u2 + g2 * u3, e13 + g3 * u1 + g1 * u3, e12 + g2 * u1 + g1 * u2
    strain = (e11, e22, e33, e23, e13, e12)
    return (
        _dot(_row(stiffness, chunk, point, 0), strain),
        _dot(_row(stiffness, chunk, point, 1), strain),
        _dot(_row(stiffness, chunk, point, 2), strain),
        _dot(_row(stiffness, chunk, point, 3), strain),
        _dot(_row(stiffness, chunk, point, 4), strain),
        _dot(_row(stiffness, chunk, point, 5), strain),
    )


@inlined
def _gather_corners(
    vectors: np.ndarray, case: int, first: int, corners: np.ndarray, out: np.ndarray
) -> None:
    for corner in range(8):
        for i in range(3):
            store(out, (corner, i, 0), load(vectors, (case, i, first + corners[corner])))


@kernel
def spread_over_lanes(values: np.ndarray, rows: np.ndarray, stiffness: np.ndarray) -> None:
    """Fill ``stiffness`` from packed Kelvin ``values`` at the grid of Gauss points ``rows``."""
    cells1, cells2, cells3 = rows.shape[0] // 2, rows.shape[1] // 2, rows.shape[2] // 2
    for i in range(cells1):
        for j in range(cells2):
            for k in range(cells3):
                chunk, lane = divmod((i * (cells2 + 1) + j) * (cells3 + 1) + k, LANES)
                for point in range(8):
                    row = rows[2 * i + point // 4, 2 * j + point // 2 % 2, 2 * k + point % 2]
                    for n in range(kelvin.PACKED_SIZE):
                        stiffness[chunk, point, n, lane] = values[row, n] * _TO_VOIGT[n]


@kernel
def assemble_stencil(
    stiffness: np.ndarray, inverse_sizes: np.ndarray, corners: np.ndarray, blocks: np.ndarray
) -> None:
    """Set the stencil ``blocks`` to the sum over cells of B_aᵀ C B_b for each pair of corners."""
    blocks[:] = 0
    # Each entry has zeros on both sides, so that it can be read shifted into two chunks.
    cell_blocks = np.zeros((len(_PAIRS) + 1, 9, 2 * LANES), np.float32)
    for chunk in range(len(stiffness)):
        scales = _scales(inverse_sizes, chunk * LANES)
        weighted = _with_weight(scales)
        for pair in range(len(_PAIRS)):
            for entry in range(9):
                store(cell_blocks, (pair, entry, LANES), 0.0)
        for point in range(8):
            pair = 0
            for b in range(1, 8):
                gradient = _gradient(_SINGLE_GRADIENTS, point, b, weighted)
                t0 = _traction(_row(stiffness, chunk, point, 0), gradient)
                t1 = _traction(_row(stiffness, chunk, point, 1), gradient)
                t2 = _traction(_row(stiffness, chunk, point, 2), gradient)
                t3 = _traction(_row(stiffness, chunk, point, 3), gradient)
                t4 = _traction(_row(stiffness, chunk, point, 4), gradient)
                t5 = _traction(_row(stiffness, chunk, point, 5), gradient)
                for a in range(b):
                    gradient = _gradient(_SINGLE_GRADIENTS, point, a, scales)
                    for k in range(3):
                        column = _traction((t0[k], t1[k], t2[k], t3[k], t4[k], t5[k]), gradient)
                        for i in range(3):
                            accumulate(cell_blocks, (pair, 3 * i + k, LANES), column[i])
                    pair += 1
        for pair in range(len(_PAIRS)):
            target, shift = divmod(chunk * LANES + corners[_PAIRS[pair, 0]], LANES)
            direction = _PAIRS[pair, 2]
            for half in range(2):
                for entry in range(9):
                    part = load(cell_blocks, (pair, entry, (half + 1) * LANES - shift))
                    accumulate(blocks, (target + half, direction, entry, 0), part)


@kernel
def subtract_internal_forces(
    stiffness: np.ndarray,
    inverse_sizes: np.ndarray,
    corners: np.ndarray,
    displacements: np.ndarray,
    forces: np.ndarray,
) -> None:
    """Subtract ∫ Bᵀ C B u from ``forces``, cell by cell in double precision."""
    nodal, internal = np.empty((8, 3, LANES)), np.empty((8, 3, LANES))
    for chunk in range(len(stiffness)):
        first = chunk * LANES
        scales = _scales(inverse_sizes, first)
        weighted = _with_weight(scales)
        for case in range(len(displacements)):
            _gather_corners(displacements, case, first, corners, nodal)
            internal[:] = 0
            for point in range(8):
                stress = _stress(stiffness, chunk, point, nodal, scales)
                for corner in range(8):
                    force = _traction(stress, _gradient(_GRADIENTS, point, corner, weighted))
                    for i in range(3):
                        accumulate(internal, (corner, i, 0), force[i])
            for corner in range(8):
                for i in range(3):
                    place = (case, i, first + corners[corner])
                    store(forces, place, load(forces, place) - load(internal, (corner, i, 0)))
