"""Coarser grids, and the transfer of vectors and materials between a grid and the next."""

from collections.abc import Sequence

import numpy as np

from plomfx.fields.kelvin import PACKED_SIZE
from plomfx.simd import kernel

#: One array for each axis.
PerAxis = tuple[np.ndarray, np.ndarray, np.ndarray]


def kept_lines(lines: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return the indices of the lines that the next grid keeps along each axis.

    Only the axes with the shortest cells are coarsened, since smoothing works only along those.
    """
    sizes = [np.ptp(x) / (len(x) - 1) if len(x) > 2 else np.inf for x in lines]
    steps = [2 if size < 1.5 * min(sizes) else 1 for size in sizes]
    return [
        np.unique(np.append(np.arange(0, len(x), step), len(x) - 1))
        for x, step in zip(lines, steps, strict=True)
    ]


def interpolation(line: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each fine line's coarse cell, and the weight of that cell's upper line."""
    cell = np.minimum(np.searchsorted(kept, np.arange(len(line)), "right") - 1, len(kept) - 2)
    weight = (line - line[kept[cell]]) / np.diff(line[kept])[cell]
    return cell, weight.astype(np.float32)


def gauss_sources(kept: np.ndarray) -> np.ndarray:
    """Return the two fine Gauss points in the half cell of each coarse one, along one axis."""
    return np.array(
        [
            (2 * low + half * width, 2 * low + half * width + width - 1)
            for low, width in zip(kept, np.diff(kept), strict=False)
            for half in (0, 1)
        ]
    )


@kernel
def average_stiffness(
    values: np.ndarray, rows: np.ndarray, sources: PerAxis, out: np.ndarray
) -> None:
    """Set ``out`` (n1, n2, n3, 21) to the mean of the fine ``values`` around each Gauss point."""
    first, second, third = sources
    for i in range(len(first)):
        for j in range(len(second)):
            for k in range(len(third)):
                mean = out[i, j, k]
                mean[:] = 0
                for child in range(8):
                    row = rows[first[i, child // 4], second[j, child // 2 % 2], third[k, child % 2]]
                    for n in range(PACKED_SIZE):
                        mean[n] += 0.125 * values[row, n]


@kernel
def prolong(coarse: np.ndarray, cells: PerAxis, weights: PerAxis, fine: np.ndarray) -> None:
    """Set ``fine`` to the trilinear interpolant of ``coarse``; both are (loads, 3, numbers)."""
    count2, count3 = cells[1][-1] + 2, cells[2][-1] + 2
    line = np.empty(count3, np.float32)
    for vector in range(3 * len(fine)):
        source, target = coarse[vector // 3, vector % 3], fine[vector // 3, vector % 3]
        for i in range(len(cells[0])):
            for j in range(len(cells[1])):
                line[:] = 0
                for corner in range(4):
                    weight, start = _parent_line(cells, weights, i, j, corner, count2, count3)
                    if weight != 0:
                        parent = source[start : start + count3]
                        for k in range(count3):
                            line[k] += weight * parent[k]
                child = target[(i * len(cells[1]) + j) * len(cells[2]) :]
                for k in range(len(cells[2])):
                    low = np.uint64(cells[2][k])
                    child[k] = line[low] + weights[2][k] * (line[low + np.uint64(1)] - line[low])


@kernel
def restrict(fine: np.ndarray, cells: PerAxis, weights: PerAxis, coarse: np.ndarray) -> None:
    """Set ``coarse`` to the transpose of :func:`prolong` applied to ``fine``."""
    count2, count3 = cells[1][-1] + 2, cells[2][-1] + 2
    size3 = len(cells[2])
    lines = np.empty(((cells[0][-1] + 2) * count2, size3), np.float32)
    coarse[:] = 0
    for vector in range(3 * len(fine)):
        source, target = fine[vector // 3, vector % 3], coarse[vector // 3, vector % 3]
        lines[:] = 0
        for i in range(len(cells[0])):
            for j in range(len(cells[1])):
                child = source[(i * len(cells[1]) + j) * size3 :]
                for corner in range(4):
                    weight, index = _parent_line(cells, weights, i, j, corner, count2, 1)
                    if weight != 0:
                        line = lines[index]
                        for k in range(size3):
                            line[k] += weight * child[k]
        for index in range(len(lines)):
            parent, line = target[index * count3 :], lines[index]
            lower = upper = np.float32(0)
            cell = 0
            for k in range(size3):
                if cells[2][k] != cell:
                    parent[cell] = lower
                    cell, lower, upper = cell + 1, upper, np.float32(0)
                share = weights[2][k] * line[k]
                lower, upper = lower + (line[k] - share), upper + share
            parent[cell], parent[cell + 1] = lower, upper


@kernel
def _parent_line(
    cells: PerAxis, weights: PerAxis, i: int, j: int, corner: int, count2: int, stride: int
) -> tuple[float, int]:
    """The weight and the start of one of the four coarse x3 lines around the fine line (i, j)."""
    up1, up2 = corner // 2, corner % 2
    first = weights[0][i] if up1 else np.float32(1) - weights[0][i]
    second = weights[1][j] if up2 else np.float32(1) - weights[1][j]
    return first * second, ((cells[0][i] + up1) * count2 + cells[1][j] + up2) * stride
