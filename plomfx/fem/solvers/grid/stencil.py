"""The stiffness matrix of a grid as a symmetric 27-point stencil, in single precision.

``blocks`` (chunks, 13, 9, LANES) holds the 3 × 3 block from each node to its 13 later neighbours,
which are ``offsets`` further on. The diagonal block is implied, since a translation makes no
force. Working on differences of displacements keeps that exact despite the rounding.
"""

import itertools

import numpy as np

from plomfx.simd import LANES, accumulate, kernel, load, maximum, splat, store

#: Neighbours along x3 are kept apart in this order, so that successive stores do not overlap.
DIRECTIONS = np.array(
    sorted(
        (step for step in itertools.product((-1, 0, 1), repeat=3) if step > (0, 0, 0)),
        key=lambda step: step[::-1],
    )
)


@kernel
def subtract_product(
    blocks: np.ndarray, offsets: np.ndarray, nodes: int, x: np.ndarray, y: np.ndarray
) -> None:
    """Subtract K x from ``y``. Both have shape (loads, 3, numbers)."""
    for chunk in range((nodes + LANES - 1) // LANES):
        here = chunk * LANES
        for case in range(len(x)):
            x1, x2, x3 = (
                load(x, (case, 0, here)),
                load(x, (case, 1, here)),
                load(x, (case, 2, here)),
            )
            y1 = y2 = y3 = splat(np.float32(0))
            for s in range(13):
                there = here + offsets[s]
                if there >= nodes:
                    continue
                d1 = x1 - load(x, (case, 0, there))
                d2 = x2 - load(x, (case, 1, there))
                d3 = x3 - load(x, (case, 2, there))
                for i in range(3):
                    k1 = load(blocks, (chunk, s, i, 0))
                    k2 = load(blocks, (chunk, s, 3 + i, 0))
                    k3 = load(blocks, (chunk, s, 6 + i, 0))
                    place = (case, i, there)
                    store(y, place, load(y, place) - k1 * d1 - k2 * d2 - k3 * d3)
                    d = (d1, d2, d3)[i]
                    y1, y2, y3 = y1 + k1 * d, y2 + k2 * d, y3 + k3 * d
            accumulate(y, (case, 0, here), y1)
            accumulate(y, (case, 1, here), y2)
            accumulate(y, (case, 2, here), y3)


@kernel
def absolute_row_sums(
    blocks: np.ndarray, offsets: np.ndarray, nodes: int, numbers: int
) -> np.ndarray:
    """Return Σ_j |K_ij| with shape (3, numbers). As a diagonal matrix it bounds K from above."""
    sums = np.zeros((3, numbers), np.float32)
    diagonal = np.zeros((3, 3, numbers), np.float32)
    for chunk in range((nodes + LANES - 1) // LANES):
        here = chunk * LANES
        for s in range(13):
            there = here + offsets[s]
            if there >= nodes:
                continue
            for i in range(3):
                for k in range(3):
                    entry = load(blocks, (chunk, s, 3 * i + k, 0))
                    size = maximum(entry, 0.0 - entry)
                    accumulate(sums, (i, here), size)
                    accumulate(sums, (k, there), size)
                    accumulate(diagonal, (i, k, here), entry)
                    accumulate(diagonal, (k, i, there), entry)
    for i in range(3):
        for k in range(3):
            for node in range(nodes):
                sums[i, node] += abs(diagonal[i, k, node])
    return sums


@kernel
def lower_band(
    blocks: np.ndarray, offsets: np.ndarray, free: np.ndarray, ranks: np.ndarray, width: int
) -> np.ndarray:
    """Return K in LAPACK's lower band form, with node n in place ``ranks[n]``.

    Fixed unknowns get the rows and columns of the identity.
    """
    nodes = len(ranks)
    band = np.zeros((3 * nodes, width))
    for here in range(nodes):
        for s in range(13):
            there = here + offsets[s]
            for i in range(3):
                for k in range(3):
                    entry = blocks[here // LANES, s, 3 * i + k, here % LANES]
                    if entry == 0:
                        continue
                    if free[i, here] and free[k, there]:
                        row, column = 3 * ranks[here] + i, 3 * ranks[there] + k
                        band[min(row, column), abs(row - column)] += entry
                    for node in (here, there):
                        if free[i, node] and free[k, node]:
                            share = 1.0 if i == k else 0.5
                            band[3 * ranks[node] + min(i, k), abs(i - k)] -= share * entry
        for i in range(3):
            if not free[i, here]:
                band[3 * ranks[here] + i, 0] = 1
    return band.T
