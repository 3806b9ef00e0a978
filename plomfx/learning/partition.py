"""Splitting columns into independent groups by mutual information (overview 7.2.4)."""

import numpy as np
from scipy import sparse, special, stats

MAX_COLUMNS = 1000
#: The chance of joining any two independent columns. A needless join costs far less than a split.
FALSE_JOIN_RATE = 0.01


def dependent_pairs(values: np.ndarray, level: float = FALSE_JOIN_RATE) -> np.ndarray:
    """Return a matrix that marks the pairs of columns with significant mutual information I.

    I is estimated twice on ranks: from a Gaussian copula, which finds weak trends, and from a
    table of counts, which finds any shape. For independent columns, 2 N I is χ² in both.
    """
    rows, columns = values.shape
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"dependence is tested among up to {MAX_COLUMNS:,} columns, not {columns:,}"
        )
    ranks = (stats.rankdata(values, axis=0) - 0.5) / rows
    normal = special.ndtri(ranks)
    normal -= normal.mean(axis=0)
    normal /= np.maximum(np.linalg.norm(normal, axis=0), 1e-12)
    copula = -np.log1p(-np.minimum((normal.T @ normal) ** 2, 1 - 1e-12)) / 2

    bins = int(np.clip(np.sqrt(rows / 25), 2, 6))
    cells = np.eye(bins, dtype=np.float32)[(ranks * bins).astype(int)].reshape(rows, -1)
    joint = (cells.T @ cells).astype(float).reshape(columns, bins, columns, bins) / rows
    shares = np.einsum("iaia->ia", joint)
    entropies = special.entr(shares).sum(axis=1)
    counted = entropies[:, None] + entropies - special.entr(joint).sum(axis=(1, 3))
    freedom = np.maximum((shares > 0).sum(axis=1) - 1, 1)

    chances = np.minimum(
        stats.chi2.sf(2 * (rows - 2) * copula, 1),
        stats.chi2.sf(2 * rows * counted, np.outer(freedom, freedom)),
    )
    return (chances < level / max(columns * (columns - 1), 1)) & ~np.eye(columns, dtype=bool)


def independent_columns(values: np.ndarray) -> list[np.ndarray]:
    """Return the connected sets of dependent columns. Constant columns go with the first set."""
    labels = sparse.csgraph.connected_components(sparse.csr_array(dependent_pairs(values)))[1]
    constant = np.ptp(values, axis=0) == 0
    labels[constant] = labels[constant.argmin()]
    return [np.flatnonzero(labels == label) for label in dict.fromkeys(labels)]
