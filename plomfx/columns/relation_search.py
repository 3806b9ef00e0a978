"""Finding the relations that hold in every row of a table, beyond chance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from plomfx.columns.curves import MOST_COLUMNS, find_arrays, scalar_columns, trend_of
from plomfx.columns.relations import Inequality, Pairing, Relation, Sum
from plomfx.columns.scales import rounding_steps
from plomfx.columns.sums import SPARE_ROWS, WHOLES, find_sums, roundest

#: Independent columns must be expected to break an inequality in this many rows.
_EVIDENCE = 3
#: Columns barely overlap if independent ones would break their ordering in a smaller share of rows.
_LEAST_OVERLAP = 0.05
#: A total grows with its parts, with at least this correlation.
_LEAST_GROWTH = 0.3
#: Parts are sought among at most so many columns, and their total among at most so many.
_MOST_SHARES, _MOST_TOTALS = 30, 60


def find_relations(table: pd.DataFrame, slips: bool = False) -> list[Relation]:
    """Return the relations among some columns. Those of text take part only in pairings.

    A repeated row is no further evidence. So among the inputs alone, a design that was tested
    three times does not pair its values. The points of a curve can only rise or fall throughout,
    or sum to a constant. With ``slips``, a few rows may miss a plain sum.
    """
    is_number = np.array([pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes], bool)
    in_curve = is_number.copy()
    numbers = table.loc[:, is_number]
    arrays = find_arrays(numbers.to_numpy(float, na_value=np.nan), numbers.columns)
    scalars = scalar_columns(arrays, numbers.shape[1])
    in_curve[np.flatnonzero(is_number)[scalars]] = False
    curves = set(table.columns[in_curve])
    monotone = set()
    for names in (numbers.columns[each.positions] for each in arrays if each.is_curve):
        monotone |= (
            set(names) if trend_of(numbers[names].to_numpy(float, na_value=np.nan)) else set()
        )
    if table.shape[1] > MOST_COLUMNS:
        table = table.loc[:, ~in_curve]
    if table.shape[1] < 2:
        return []
    table = table.drop_duplicates()
    table = table.loc[:, table.nunique() > 1]
    numbers = table.select_dtypes(["number", "bool"]).astype(float)
    is_point = numbers.columns.isin(curves)
    sums = [*find_sums(numbers.loc[:, ~is_point], slips), *_total(numbers.loc[:, is_point])]
    shares = _shares(numbers.loc[:, ~is_point], sums)
    pairings = _pairings(table.loc[:, ~table.columns.isin(curves)])
    evidence = _EVIDENCE + np.log(max(numbers.shape[1] - 1, 1))
    may_order = ~is_point | numbers.columns.isin(monotone)
    orderings = _orderings(numbers.loc[:, may_order], sums, is_point[may_order], evidence)
    return [*sums, *shares, *orderings, *pairings]


def possible_orderings(numbers: pd.DataFrame) -> list[Inequality]:
    """Return each a ≤ b of columns that overlap and that no row breaks, if only by chance."""
    return list(_orderings(numbers, [], np.zeros(numbers.shape[1], bool), 0))


def _total(points: pd.DataFrame) -> Iterator[Sum]:
    """Yield the sum of a curve's points if it is constant, as that of a histogram is."""
    totals = points.dropna().to_numpy().sum(axis=1)
    if points.shape[1] and len(totals) > SPARE_ROWS and totals.std() < 0.1 * points.std().max():
        total = roundest(float(np.median(totals)), totals.std())
        tolerance = float(np.abs(totals - total).max())
        yield Sum(dict.fromkeys(points.columns, 1.0), total, tolerance)


def _orderings(
    numbers: pd.DataFrame, sums: list[Sum], is_point: np.ndarray, evidence: float
) -> Iterator[Inequality]:
    """Yield a ≤ b wherever independent columns would break it, unless others imply it."""
    values, names = numbers.to_numpy(), numbers.columns
    ordered = [np.sort(column[~np.isnan(column)]) for column in values.T]
    below = np.zeros((len(names),) * 2, bool)
    steps = np.abs(np.subtract.outer(range(len(names)), range(len(names))))
    may_be = np.where(
        is_point[:, None] | is_point, (steps == 1) & is_point[:, None] & is_point, steps > 0
    )
    for i, j in np.argwhere(may_be & ~(values[:64, :, None] > values[:64, None]).any(axis=0)):
        if len(ordered[i]) and len(ordered[j]) and ordered[i][-1] > ordered[j][0]:
            gaps = values[:, j] - values[:, i]
            chance = np.searchsorted(ordered[j], ordered[i]).mean() / len(ordered[j])
            expected = chance * np.isfinite(gaps).sum()
            is_evident = expected >= evidence
            if is_evident and evidence and chance < _LEAST_OVERLAP:
                is_evident = _binds(gaps)
            below[i, j] = is_evident and (gaps > 0).any() and not (gaps < 0).any()
    implied = below.astype(float) @ below > 0
    for i, j in np.argwhere(below & ~implied):
        if not any(set(each.columns) == {names[i], names[j]} for each in sums):
            yield Inequality({names[i]: 1.0, names[j]: -1.0}, 0.0)


def _binds(gaps: np.ndarray) -> bool:
    """Return whether the least gaps reach down to 0, as they do where something stops them."""
    least = np.unique(gaps[np.isfinite(gaps)])[:6]
    return bool(least[0] <= np.ptp(least))


def _shares(numbers: pd.DataFrame, sums: list[Sum]) -> Iterator[Inequality]:
    """Yield the parts that never exceed 1, 100 or a column, where the remainder has no column."""
    numbers = numbers.loc[:, numbers.min() >= 0]
    names, values = numbers.columns, numbers.to_numpy()
    if len(names) < 2:
        return
    slack = np.column_stack([rounding_steps(column) for column in values.T]) / 2
    # Whole numbers may be counts, which are not rounded.
    slack *= (values % 1 > 0).any(axis=0)
    summed = names.isin([name for each in sums for name in each.columns])
    taken, found = summed.copy(), []
    for k in np.argsort(np.nanmean(values, axis=0)) if len(names) <= _MOST_TOTALS else ():
        is_free = ~taken & (names != names[k])
        for parts, excess in _parts(values, slack, is_free, values[:, k], slack[:, k]):
            if numbers.iloc[:, parts].sum(axis=1).corr(numbers.iloc[:, k]) > _LEAST_GROWTH:
                taken[parts] = True
                found.append((set(parts), np.nanmax(values[:, k])))
                yield Inequality(dict.fromkeys(names[parts], 1.0) | {names[k]: -1.0}, excess)
    ones, taken = np.ones(len(values)), summed
    for whole in WHOLES:
        for parts, excess in _parts(values, slack, ~taken, whole * ones, 0 * ones):
            taken[parts] = True
            if not any(set(parts) <= others and most <= whole for others, most in found):
                yield Inequality(dict.fromkeys(names[parts], 1.0), whole + excess)


def _parts(
    values: np.ndarray, slack: np.ndarray, is_free: np.ndarray, whole: np.ndarray, own: np.ndarray
) -> Iterator[tuple[list[int], float]]:
    """Yield sets of free columns that stay within a whole, and by how much rounding exceeds it.

    Rounding may have changed each value by its ``slack``, and the whole by its ``own``.
    """
    rows = whole > 0
    largest = np.fmax.reduce(values[rows] / whole[rows, None], axis=0, initial=0)
    is_free = is_free & ~(values > whole[:, None]).any(axis=0)
    left = np.flatnonzero(is_free & (largest > 1 / 20)).tolist()
    if not 2 <= len(left) <= _MOST_SHARES:
        return
    shares = np.nan_to_num((values - slack).clip(0)[rows] / (whole + own)[rows, None])
    rng, evidence, limit = np.random.default_rng(0), _EVIDENCE + np.log(len(left)), 1 + 1e-9
    for first in (k for k in range(len(is_free)) if k in left):
        members, totals = [first], shares[:, first]
        for k in left:
            if k != first and (totals + shares[:, k]).max() <= limit:
                members, totals = sorted([*members, k]), totals + shares[:, k]
        # Shares that sum to at most 1 also come near it; other columns need not.
        if len(members) > 1 and totals.max() > 0.9:
            shuffled = sum(rng.choice(shares[:, k], 4000) for k in members)
            if np.mean(shuffled > limit) * len(totals) >= evidence:
                left[:] = [k for k in left if k not in members]
                excess = np.nanmax(np.nansum(values[:, members], axis=1) - whole)
                yield members, roundest(max(excess, 0), 1e-12 * np.nanmax(whole))


def _pairings(table: pd.DataFrame) -> Iterator[Pairing]:
    """Yield each column whose repeated values fix others, unless a wider pairing has it."""
    if table.shape[1] < 2:
        return
    codes = np.column_stack([pd.factorize(table[name])[0] for name in table])
    counts = codes.max(axis=0, initial=-1) + 1
    found: list[set[int]] = []
    for key in np.argsort(-counts, kind="stable"):
        sizes = np.bincount(codes[codes[:, key] >= 0, key])
        if len(sizes) > sizes.sum() / 2 or np.mean(sizes > 1) < 0.5:
            continue
        members = [key] + [
            k for k in range(len(counts)) if k != key and _fixes(codes[:, key], codes[:, k])
        ]
        if len(members) > 1 and not any(set(members) <= each for each in found):
            found.append(set(members))
            rows = table.iloc[:, members].dropna().drop_duplicates()
            yield Pairing(rows.reset_index(drop=True))


def _fixes(keys: np.ndarray, values: np.ndarray) -> bool:
    """Return whether equal keys have equal values, which chance would give one time in 10⁵."""
    known = (keys >= 0) & (values >= 0)
    keys, values = keys[known], values[known]
    by_key = np.full(keys.max(initial=0) + 1, -1)
    by_key[keys] = values
    if not len(keys) or (by_key[keys] != values).any():
        return False
    shares, sizes = np.bincount(values) / len(values), np.bincount(keys)
    shares, (sizes, repeats) = shares[shares > 0], np.unique(sizes[sizes > 0], return_counts=True)
    # The chance that a key's m rows agree is Σ pᵐ.
    chances = special.logsumexp(sizes[:, None] * np.log(shares), axis=1)
    return bool(repeats @ chances < np.log(1e-5))
