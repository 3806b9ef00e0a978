"""Splitting columns into independent groups by mutual information (overview 7.2.4)."""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import linalg, sparse, special, stats

from plomfx.surrogates import evenly_spaced

MAX_COLUMNS = 1000
#: With fewer rows nothing is split, since the tests would often miss a plain interaction.
LEAST_ROWS = 100
#: The chance of joining any two independent columns. A needless join costs far less than a split.
FALSE_JOIN_RATE = 0.01
#: The same for the tests of residuals, as a bound that they stay well within.
_FALSE_LINK_RATE = 0.05
#: Residuals are those of so many rows, from a regression on so many terms of at most this degree,
#: which has the products of so many columns.
_ROWS, _TERMS, _DEGREE, _PAIRED = 2000, 100, 6, 8
#: So many columns of a set have theirs tested. Up to as many in all, any column may be a factor.
_TESTED = 30
#: In whitened columns, a residual variance counts as far as it is above this over the rows.
_LEAK = 10


def too_few_rows(what: str, least: int = LEAST_ROWS) -> str:
    return (
        f"The {what} are learned together, since it takes {least} rows to tell whether they are "
        "independent. You can give the groups."
    )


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
    normal = _unit(special.ndtri(np.hstack([ranks, sizes])))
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


def dependence_links(values: np.ndarray) -> np.ndarray:
    """Return the ``dependent_pairs``, and the links that only three or more columns show.

    An input that is weak, or that acts through an interaction, hides behind the strong ones. It
    shows in what those leave of the output. Each link that is found so may bring out another.
    """
    links = dependent_pairs(values)
    varying, is_white = np.flatnonzero(np.ptp(values, axis=0)), is_whitened(values)
    some, among = values[evenly_spaced(len(values), _ROWS)][:, varying], np.ix_(varying, varying)
    while len(sets := connected_sets(links[among])) > 1:
        if not (found := _residual_links(some, sets, is_white)).any():
            break
        links[among] |= found | found.T
    return links


def is_whitened(values: np.ndarray) -> bool:
    """Return whether the columns have been made uncorrelated, as principal components are."""
    values = _standardized(values)
    return bool(abs(np.triu(values.T @ values, 1)).max() < 1e-4)


def _residual_links(values: np.ndarray, sets: list[np.ndarray], is_white: bool) -> np.ndarray:
    """Test each column's residual r in its own set against the other sets' columns c.

    If c's set is independent of the rest, r f(a) is uncorrelated with g(c), for any column a
    outside it. Here f and g are polynomials of ranks, whose bounds keep the tails light.
    """
    rows, columns = values.shape
    values = _standardized(values)
    waves = legvander((2 * stats.rankdata(values, axis=0) - 1) / rows - 1, _DEGREE)[..., 1:]
    waves = _unit(waves)
    probes = waves[..., :3]
    # Whitening leaks about 1 / N of each column's variance into the others, which is no dependence.
    leak = is_white * _LEAK / rows
    if is_white:
        probes = _unit(probes - np.tensordot(values, np.tensordot(values, probes, (0, 0)), 1))
    probes, owners = np.ascontiguousarray(probes), np.empty(columns, int)
    for i, own in enumerate(sets):
        owners[own] = i
    squares, tests = np.zeros((columns, columns)), 0
    for own in sets:
        for k in own[evenly_spaced(len(own), _TESTED)]:
            rest = own[own != k]
            factors = np.arange(columns) if columns <= _TESTED else rest[:_TESTED]
            residual = _residual(values[:, k], values[:, rest], waves[:, rest])[:, None]
            products = residual * waves[:, factors, :3].reshape(rows, -1)
            sources = owners[np.append(k, np.repeat(factors, 3))]
            is_tested = (sources[:, None] != owners) & (owners != owners[k])
            found = np.tensordot(_unit(np.hstack([residual, products])), probes, (0, 0)) ** 2
            variance = np.sum(residual**2)
            share = variance / (variance + leak + 1e-24)
            squares[k] = share * (found.max(axis=2) * is_tested).max(axis=0)
            tests += is_tested.sum() * probes.shape[2]
    return (rows - 1) * squares > stats.chi2.isf(_FALSE_LINK_RATE / tests, 1)


def _residual(column: np.ndarray, others: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """Return what a polynomial of the other columns leaves, with as many terms as the rows bear."""
    first, second = np.triu_indices(min(others.shape[1], _PAIRED), 1)
    products = _unit(others[:, first] * others[:, second])
    _, squares, *higher = waves.transpose(2, 0, 1)
    terms = np.hstack([others, squares, products, *higher])[:, : min(len(column) // 4, _TERMS)]
    ridged = terms.T @ terms + 1e-9 * np.eye(terms.shape[1])
    return column - terms @ linalg.solve(ridged, terms.T @ column, assume_a="pos")


def _standardized(values: np.ndarray) -> np.ndarray:
    return _unit((values - values[0]) / np.maximum(np.ptp(values, axis=0), np.finfo(float).tiny))


def _unit(values: np.ndarray) -> np.ndarray:
    """Centre along the first axis and scale to a norm of 1. What is only round-off stays small."""
    values = values - values.mean(axis=0)
    return values / np.maximum(np.linalg.norm(values, axis=0), 1e-12)


def connected_sets(links: np.ndarray) -> list[np.ndarray]:
    """Return the sets of nodes that a matrix of links joins, by their first nodes."""
    labels = sparse.csgraph.connected_components(sparse.csr_array(links))[1]
    return [np.flatnonzero(labels == label) for label in dict.fromkeys(labels)]


def independent_columns(values: np.ndarray) -> list[np.ndarray]:
    """Return the connected sets of dependent columns. Constant columns go with the first set."""
    links, constant = dependence_links(values), np.ptp(values, axis=0) == 0
    links[constant, constant.argmin()] = True
    return connected_sets(links)
