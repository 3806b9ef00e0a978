"""Splitting columns into independent groups by mutual information (overview 7.2.4)."""

import numpy as np
from scipy import sparse, special, stats

MAX_COLUMNS = 1000
#: The chance of joining any two independent columns. A needless join costs far less than a split.
FALSE_JOIN_RATE = 0.01


def dependent_pairs(values: np.ndarray, level: float = FALSE_JOIN_RATE) -> np.ndarray:
    """Return a matrix that marks the pairs of columns with significant mutual information I.

    I is estimated twice on ranks. Gaussian copulas of the values and of their distances from the
    median find weak trends, and bends or rings in few rows. A table of counts finds any shape.
    For independent columns, 2 N I is χ² in both.
    """
    rows, columns = values.shape
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"dependence is tested among up to {MAX_COLUMNS:,} columns, not {columns:,}"
        )
    ranks = (stats.rankdata(values, axis=0) - 0.5) / rows
    sizes = (stats.rankdata(abs(ranks - 0.5).round(12), axis=0) - 0.5) / rows
    normal = special.ndtri(np.hstack([ranks, sizes]))
    normal -= normal.mean(axis=0)
    normal /= np.maximum(np.linalg.norm(normal, axis=0), 1e-12)
    squares = ((normal.T @ normal) ** 2).reshape(2, columns, 2, columns).max(axis=(0, 2))
    copula = -np.log1p(-np.minimum(squares, 1 - 1e-12)) / 2

    bins = int(np.clip(np.sqrt(rows / 6), 2, 6))
    cells = np.eye(bins, dtype=np.float32)[(ranks * bins).astype(int)].reshape(rows, -1)
    joint = (cells.T @ cells).astype(float).reshape(columns, bins, columns, bins) / rows
    shares = np.einsum("iaia->ia", joint)
    entropies = special.entr(shares).sum(axis=1)
    counted = entropies[:, None] + entropies - special.entr(joint).sum(axis=(1, 3))
    freedom = np.maximum((shares > 0).sum(axis=1) - 1, 1)
    # Williams's correction, for cells of few rows.
    counted /= 1 + np.outer(freedom + 2, freedom + 2) / (6 * rows)

    chances = np.minimum(
        4 * stats.chi2.sf(2 * (rows - 2) * copula, 1),
        stats.chi2.sf(2 * rows * counted, np.outer(freedom, freedom)),
    )
    return (chances < level / max(columns * (columns - 1), 1)) & ~np.eye(columns, dtype=bool)


def connected_sets(links: np.ndarray) -> list[np.ndarray]:
    """Return the sets of nodes that a matrix of links joins, by their first nodes."""
    labels = sparse.csgraph.connected_components(sparse.csr_array(links))[1]
    return [np.flatnonzero(labels == label) for label in dict.fromkeys(labels)]


def independent_columns(values: np.ndarray) -> list[np.ndarray]:
    """Return the connected sets of dependent columns. Constant columns go with the first set."""
    links, constant = dependent_pairs(values), np.ptp(values, axis=0) == 0
    links[constant, constant.argmin()] = True
    return connected_sets(links)
