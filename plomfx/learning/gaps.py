"""Plausible values for a table's gaps, so that its incomplete rows can be learned from.

A gap takes the linear regression on its row's other cells, plus the residual of a similar row.
The first follows trends, and the second keeps the scatter, curved shapes and branches.
"""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from plomfx.columns import Pairing, Sum
from plomfx.learning.dataset import Dataset
from plomfx.learning.encoding import Encoding
from plomfx.learning.supports import Supports, atoms

_SWEEPS = 4
_MOST_DONORS = 1000
#: Donors within this squared distance, in standard deviations, are about equally likely.
_LEAST_WIDTH = 0.01
_PASSES = 50


def draw_gaps(
    dataset: Dataset, supports: Supports, rng: np.random.Generator, neighbours: int = 5
) -> Iterator[np.ndarray]:
    """Yield the values with random draws in the gaps, within the supports and the relations.

    The row that lends its residual is about as near as the nearest ``neighbours``.
    """
    missing = np.isnan(dataset.values)
    while not missing.any():
        yield dataset.values
    values = dataset.values.copy()
    for k in np.flatnonzero(missing.any(axis=0)):
        if missing[:, k].all():
            raise ValueError(f"column {dataset.columns[k]!r} has too few values to hold any out")
        values[missing[:, k], k] = rng.choice(values[~missing[:, k], k], missing[:, k].sum())
    first = values.copy()
    encoding = Encoding.of(dataset, supports)
    for sweep in itertools.count(1):
        _sweep(values, missing, supports.levels | atoms(values), encoding, neighbours, rng)
        if sweep >= _SWEEPS:
            yield settle(
                dataset, supports, np.where(missing, supports.project(values, first), values)
            )


def _sweep(
    values: np.ndarray,
    missing: np.ndarray,
    is_discrete: np.ndarray,
    encoding: Encoding,
    neighbours: int,
    rng: np.random.Generator,
) -> None:
    """Draw each gap again, in place, given the present values of all other rows."""
    count, before, encoded = len(values), values.copy(), encoding.encode(values)
    z = encoded - encoded[0]
    z -= z.mean(axis=0)
    ranges = np.where(np.ptp(z, axis=0) > 0, np.ptp(z, axis=0), 1)
    scales = ranges * np.where(z.any(axis=0), (z / ranges).std(axis=0), 1)
    z /= scales
    # The ridge precision Λ = (ZᵀZ + I)⁻¹ is I − V diag(shares) Vᵀ, however wide the table is.
    left, singular, right = np.linalg.svd(z, full_matrices=False)
    shares = singular**2 / (singular**2 + 1)
    products = (left * (singular / (singular**2 + 1))) @ right
    free = (1 - 1 / count - left**2 @ shares).clip(1e-12)
    patterns = pd.Series(range(count)).groupby([row.tobytes() for row in missing]).indices
    for rows in patterns.values():
        if not (gaps := missing[rows[0]]).any():
            continue
        lacking = missing[:, gaps].sum(axis=1)
        donors = np.flatnonzero(lacking <= np.partition(lacking, neighbours - 1)[neighbours - 1])
        donors = rng.permutation(donors)[:_MOST_DONORS]
        both, m = np.append(rows, donors), gaps[encoding.sources]
        # Each row's residual is from the regression on all other rows (Sherman and Morrison).
        u = products[np.ix_(both, m)]
        solved = np.linalg.solve(np.eye(m.sum()) - (right[:, m].T * shares) @ right[:, m], u.T).T
        residuals = solved / (free[both] + (u * solved).sum(axis=1))[:, None]
        places = z[both]
        means = places[:, m] - residuals
        places[:, m] = means / np.sqrt((residuals[len(rows) :] ** 2).mean(axis=0) + 0.05)
        own, others = places[: len(rows)], places[len(rows) :]
        squares = (own**2).sum(axis=1)[:, None] - 2 * own @ others.T + (others**2).sum(axis=1)
        widths = np.partition(squares, neighbours - 1, axis=1)[:, [neighbours - 1]].clip(
            _LEAST_WIDTH
        )
        # Gumbel's noise picks each donor with a chance of exp(−square / width).
        chosen = (squares / widths - rng.gumbel(size=squares.shape)).argmin(axis=1)
        moves = ((means[: len(rows)] - means[len(rows) + chosen]) * scales[m])[:, : gaps.sum()]
        lent = np.ix_(donors[chosen], gaps)
        moves[is_discrete[lent]] = 0
        values[np.ix_(rows, gaps)] = encoding.shift(before[lent], moves, gaps)


def settle(dataset: Dataset, supports: Supports, values: np.ndarray) -> np.ndarray:
    """Return filled ``values`` with their gaps moved until the rows keep the relations."""
    missing, values = np.isnan(dataset.values), values.copy()
    gapped = [r for r in dataset.relations if missing[:, dataset.locate(r.columns)].any()]
    for pairing in (each for each in gapped if isinstance(each, Pairing)):
        columns, known = dataset.locate(pairing.columns), dataset.coded(pairing.combinations)
        scales = np.where(np.ptp(known, axis=0) > 0, np.ptp(known, axis=0), 1)
        for row in np.flatnonzero(missing[:, columns].any(axis=1)):
            gaps = missing[row, columns]
            fitting = known[(known == values[row, columns])[:, ~gaps].all(axis=1)]
            if len(fitting):
                distances = np.abs((fitting - values[row, columns]) / scales).sum(axis=1)
                values[row, columns] = fitting[distances.argmin()]
        missing[:, columns] = False
    linear = [(r, dataset.locate(r.columns)) for r in gapped if not isinstance(r, Pairing)]
    before = values.copy()
    for _ in range(_PASSES):
        last = values.copy()
        for relation, columns in linear:
            c, cells = np.array(list(relation.coefficients.values())), values[:, columns]
            if isinstance(relation, Sum):
                misses = cells @ c - relation.total
                misses[np.abs(misses) <= relation.tolerance] = 0
            else:
                # A value on the wrong side is mirrored, so that none pile up at the limit.
                misses = 2 * (cells @ c - relation.limit).clip(0)
            weights = missing[:, columns] * np.ptp(cells, axis=0) * np.sign(c)
            total = weights @ c
            cells -= weights * np.divide(misses, total, out=0 * total, where=total > 0)[:, None]
            values[:, columns] = cells.clip(supports.low[columns], supports.high[columns])
        if np.allclose(values, last, rtol=1e-13, atol=0):
            break
    return np.where(values == before, values, supports.project(values, before))
