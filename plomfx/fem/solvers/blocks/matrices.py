"""Sparse matrices of 3 × 3 blocks, applied to all load cases at once.

Vectors have shape (nodes, 3, loads), with a load to each lane. ``width`` is a tuple with an item
for each load.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from plomfx.simd import Vector, inlined, kernel, load_some, store

Triple = tuple[Vector, Vector, Vector]


class Blocks(NamedTuple):
    """Block rows, with their columns in rising order."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.bsr_array) -> "Blocks":
        matrix.sort_indices()
        return cls(matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32))

    def to_scipy(self) -> sparse.bsr_array:
        """Return a square matrix that shares the arrays."""
        return sparse.bsr_array(tuple(self), shape=[3 * (len(self.starts) - 1)] * 2)

    def rows(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))


def pattern(cell_nodes: np.ndarray, nodes: int) -> tuple[Blocks, np.ndarray]:
    """Return a zero matrix that couples each cell's nodes, and the place of each such block."""
    starts = np.arange(len(cell_nodes) + 1) * cell_nodes.shape[1]
    ones = np.ones(cell_nodes.size, dtype=bool)
    members = sparse.csr_array((ones, cell_nodes.ravel(), starts), (len(cell_nodes), nodes))
    by_node = members.T.tocsr()
    graph = by_node @ members + sparse.eye_array(nodes, dtype=bool, format="csr")
    graph.sort_indices()
    indices = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
    matrix = Blocks(np.zeros((graph.nnz, 3, 3)), *indices)
    return matrix, _places(matrix, cell_nodes, by_node.indptr, by_node.indices)


@kernel
def _places(
    matrix: Blocks, cell_nodes: np.ndarray, starts: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    size = cell_nodes.shape[1]
    places, in_row = (
        np.empty((len(cell_nodes), size, size), np.int32),
        np.empty(len(starts), np.int32),
    )
    for node in range(len(starts) - 1):
        for place in range(matrix.starts[node], matrix.starts[node + 1]):
            in_row[matrix.columns[place]] = place
        for cell in cells[starts[node] : starts[node + 1]]:
            for a in range(size):
                if cell_nodes[cell, a] == node:
                    for b in range(size):
                        places[cell, a, b] = in_row[cell_nodes[cell, b]]
    return places


@kernel
def hold(matrix: Blocks, fixed: np.ndarray) -> None:
    """Uncouple the ``fixed`` (nodes, 3) unknowns from all others, with a typical diagonal."""
    values, typical = matrix.values, np.abs(matrix.values[:100]).max() or 1.0
    touched = fixed[:, 0] | fixed[:, 1] | fixed[:, 2]
    for row in range(len(fixed)):
        for place in range(matrix.starts[row], matrix.starts[row + 1]):
            column = matrix.columns[place]
            if not (touched[row] or touched[column]):
                continue
            for i in range(3):
                for k in range(3):
                    if fixed[row, i] or fixed[column, k]:
                        is_diagonal = row == column and i == k
                        values[place, i, k] = (values[place, i, k] or typical) * is_diagonal


@kernel
def turn(matrix: Blocks, nodes: np.ndarray, axes: np.ndarray) -> None:
    """Replace each block K_ab by Q_a K_ab Q_bᵀ, where some ``nodes`` have the ``axes`` Q."""
    values = matrix.values
    frames = np.full(len(matrix.starts), -1)
    for frame in range(len(nodes)):
        frames[nodes[frame]] = frame
    for row in range(len(matrix.starts) - 1):
        for place in range(matrix.starts[row], matrix.starts[row + 1]):
            left, right = frames[row], frames[matrix.columns[place]]
            if left >= 0:
                _turn_rows(values[place], axes[left])
            if right >= 0:
                _turn_rows(values[place].T, axes[right])


@inlined
def _turn_rows(block: np.ndarray, axes: np.ndarray) -> None:
    for k in range(3):
        x, y, z = block[0, k], block[1, k], block[2, k]
        for i in range(3):
            block[i, k] = axes[i, 0] * x + axes[i, 1] * y + axes[i, 2] * z


@inlined
def _read(vectors: np.ndarray, node: int, width: tuple) -> Triple:
    return (
        load_some(vectors, (node, 0, 0), width),
        load_some(vectors, (node, 1, 0), width),
        load_some(vectors, (node, 2, 0), width),
    )


@inlined
def _write(vectors: np.ndarray, node: int, value: Triple) -> None:
    store(vectors, (node, 0, 0), value[0])
    store(vectors, (node, 1, 0), value[1])
    store(vectors, (node, 2, 0), value[2])


@inlined
def _times(values: np.ndarray, place: int, x: Triple) -> Triple:
    return (
        values[place, 0, 0] * x[0] + values[place, 0, 1] * x[1] + values[place, 0, 2] * x[2],
        values[place, 1, 0] * x[0] + values[place, 1, 1] * x[1] + values[place, 1, 2] * x[2],
        values[place, 2, 0] * x[0] + values[place, 2, 1] * x[1] + values[place, 2, 2] * x[2],
    )


@inlined
def _less(
    total: Triple, matrix: Blocks, start: int, stop: int, x: np.ndarray, width: tuple
) -> Triple:
    """Subtract the products of some blocks of one row."""
    for place in range(np.uint64(start), np.uint64(stop)):
        part = _times(matrix.values, place, _read(x, matrix.columns[place], width))
        total = total[0] - part[0], total[1] - part[1], total[2] - part[2]
    return total


@kernel
def subtract_product(matrix: Blocks, x: np.ndarray, y: np.ndarray, width: tuple) -> None:
    starts = matrix.starts
    for row in range(len(y)):
        _write(y, row, _less(_read(y, row, width), matrix, starts[row], starts[row + 1], x, width))


@kernel
def sweep_forward(
    matrix: Blocks,
    diagonal: np.ndarray,
    inverses: np.ndarray,
    forces: np.ndarray,
    x: np.ndarray,
    residual: np.ndarray,
    width: tuple,
) -> None:
    """Set ``x`` to a Gauss-Seidel sweep from zero. With its residual, K is read only once."""
    starts = matrix.starts
    for row in range(len(x)):
        rest = _less(_read(forces, row, width), matrix, starts[row], diagonal[row], x, width)
        _write(x, row, _times(inverses, row, rest))
    zero = _read(np.zeros((1, 3, len(width))), 0, width)
    for row in range(len(x)):
        _write(residual, row, _less(zero, matrix, diagonal[row] + 1, starts[row + 1], x, width))


@kernel
def sweep_backward(
    matrix: Blocks,
    diagonal: np.ndarray,
    inverses: np.ndarray,
    forces: np.ndarray,
    x: np.ndarray,
    width: tuple,
) -> None:
    starts = matrix.starts
    for row in range(len(x) - 1, -1, -1):
        rest = _less(_read(forces, row, width), matrix, starts[row], diagonal[row], x, width)
        rest = _less(rest, matrix, diagonal[row] + 1, starts[row + 1], x, width)
        _write(x, row, _times(inverses, row, rest))


@kernel
def dots(x: np.ndarray, y: np.ndarray, width: tuple) -> np.ndarray:
    """Return each load's dot product."""
    sums = np.zeros(len(width))
    total = load_some(sums, (0,), width)
    for row in range(len(x)):
        a, b = _read(x, row, width), _read(y, row, width)
        total += a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    store(sums, (0,), total)
    return sums


@kernel
def combine(
    factors: np.ndarray, x: np.ndarray, y: np.ndarray, out: np.ndarray, width: tuple
) -> None:
    """Set ``out`` to x times each load's factor, plus y."""
    scale = load_some(factors, (0,), width)
    for row in range(len(x)):
        a, b = _read(x, row, width), _read(y, row, width)
        _write(out, row, (scale * a[0] + b[0], scale * a[1] + b[1], scale * a[2] + b[2]))
