"""Finding the relations that hold in every row of a table, beyond chance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from plomfx.columns.curves import MOST_COLUMNS, scalar_columns
from plomfx.columns.relations import Inequality, Pairing, Relation, Sum
from plomfx.columns.scales import resolution

#: A sum must hold in this many more rows than it has terms.
SPARE_ROWS = 4
#: Rounding may leave this share of a column's standard deviation unexplained, and the second
#: share in a plain sum.
_LOOSEST, _LOOSEST_PLAIN = 0.02, 0.25
#: Independent columns must be expected to break an inequality in this many rows.
_EVIDENCE = 3
_WHOLES, _MOST_SHARES = (1.0, 100.0), 30


def find_relations(table: pd.DataFrame) -> list[Relation]:
    """Return the relations among some columns. Those of text take part only in pairings.

    A repeated row is no further evidence. So among the inputs alone, a design that was tested
    three times does not pair its values. The points of a curve can only be ordered, each against
    the next, or sum to a constant.
    """
    is_number = np.array([pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes], bool)
    in_curve = is_number.copy()
    scalars = scalar_columns(table.loc[:, is_number].to_numpy(float, na_value=np.nan))
    in_curve[np.flatnonzero(is_number)[scalars]] = False
    curves = set(table.columns[in_curve])
    if table.shape[1] > MOST_COLUMNS:
        table = table.loc[:, ~in_curve]
    if table.shape[1] < 2:
        return []
    table = table.drop_duplicates()
    table = table.loc[:, table.nunique() > 1]
    numbers = table.select_dtypes(["number", "bool"]).astype(float)
    is_point = numbers.columns.isin(curves)
    sums = [*find_sums(numbers.loc[:, ~is_point]), *_total(numbers.loc[:, is_point])]
    shares = _shares(numbers.loc[:, ~is_point], sums)
    pairings = _pairings(table.loc[:, ~table.columns.isin(curves)])
    evidence = _EVIDENCE + np.log(max(numbers.shape[1] - 1, 1))
    return [*sums, *shares, *_orderings(numbers, sums, is_point, evidence), *pairings]


def possible_orderings(numbers: pd.DataFrame) -> list[Inequality]:
    """Return each a ≤ b of columns that overlap and that no row breaks, if only by chance."""
    return list(_orderings(numbers, [], np.zeros(numbers.shape[1], bool), 0))


def _total(points: pd.DataFrame) -> Iterator[Sum]:
    """Yield the sum of a curve's points if it is constant, as that of a histogram is."""
    totals = points.dropna().to_numpy().sum(axis=1)
    if points.shape[1] and len(totals) > SPARE_ROWS and totals.std() < 0.1 * points.std().max():
        total = _roundest(float(np.median(totals)), totals.std())
        tolerance = float(np.abs(totals - total).max())
        yield Sum(dict.fromkeys(points.columns, 1.0), total, tolerance)


def find_sums(numbers: pd.DataFrame) -> Iterator[Sum]:
    """Write each column in terms of the earlier ones that are free, where rounding allows."""
    # The squares of other columns would overflow.
    numbers = numbers.loc[:, numbers.abs().max().between(1e-100, 1e100)]
    complete = numbers.notna().all(axis=1)
    while numbers.shape[1] and complete.sum() < min(len(numbers) / 2, 3 * numbers.shape[1]):
        numbers = numbers.drop(columns=numbers.isna().sum().idxmax())
        complete = numbers.notna().all(axis=1)
    values = numbers.to_numpy()
    steps = np.array([_rounding_step(column) for column in values.T])
    centred = values[complete] - values[complete].mean(axis=0) if complete.any() else values[:0]
    free: list[int] = []
    basis = np.empty((len(centred), 0))
    for k, column in enumerate(centred.T):
        if len(free) + 1 + SPARE_ROWS > len(centred):
            return
        if not column.any():
            continue
        left = column - basis @ (basis.T @ column)
        left -= basis @ (basis.T @ left)
        share = np.linalg.norm(left) / np.linalg.norm(column)
        found = _fit_sum(numbers, steps, centred, free, k) if share < _LOOSEST_PLAIN else None
        if found:
            yield found
        elif share > 1e-12:
            free.append(k)
            basis = np.column_stack([basis, left / np.linalg.norm(left)])


def _rounding_step(column: np.ndarray) -> float:
    """Go by most of the larger values, since small ones and a few others may have more digits."""
    sizes = np.unique(np.abs(column[~np.isnan(column)]))
    return resolution(sizes[len(sizes) * 2 // 3 :], share=0.8)


def _fit_sum(
    numbers: pd.DataFrame, steps: np.ndarray, centred: np.ndarray, free: list[int], k: int
) -> Sum | None:
    """Try whole coefficients, and then the fewest terms of any size."""

    def solve(terms: list[int]) -> np.ndarray:
        scales = centred[:, terms].std(axis=0)
        return np.linalg.lstsq(centred[:, terms] / scales, centred[:, k])[0] / scales

    def checked(terms: list[int], slopes: np.ndarray, loosest: float) -> Sum | None:
        used = [j for j, slope in zip(terms, slopes, strict=True) if slope] + [k]
        weights = np.append(slopes[slopes != 0], -1.0)
        weights *= np.sign(weights[0])
        multiples = weights / np.abs(weights).min()
        if np.allclose(multiples, np.rint(multiples), rtol=0, atol=1e-9):
            weights = np.rint(multiples)
        rows = numbers.to_numpy()[:, used]
        rows = rows[~np.isnan(rows).any(axis=1)]
        totals, round_off = rows @ weights, 1e-7 * np.abs(rows).max(axis=0) @ np.abs(weights)
        rounding = np.abs(weights) @ steps[used] / 2 * (1 if loosest > _LOOSEST else 1.5)
        # A column of few values, such as a flag, was not rounded from a finer one.
        if any(steps[j] == 1 and numbers.iloc[:, j].nunique() < 8 for j in used):
            rounding = 0
        least = (np.abs(weights) * rows.std(axis=0)).max()
        if np.ptp(totals) > 2 * (rounding + round_off) or totals.std() > loosest * least:
            return None
        total = _roundest(float(np.median(totals)), totals.std() + 1e-5 * round_off)
        coefficients = dict(zip(numbers.columns[used], weights.tolist(), strict=True))
        return Sum(coefficients, total, float(np.abs(totals - total).max()))

    slopes = solve(free)
    if np.rint(slopes).any() and (found := checked(free, np.rint(slopes), _LOOSEST_PLAIN)):
        return found
    if not checked(free, slopes, _LOOSEST):
        return None
    sizes = np.abs(slopes) * centred[:, free].std(axis=0)
    ranked = [free[i] for i in np.argsort(-sizes)]
    for count in range(1, len(ranked) + 1):
        terms = sorted(ranked[:count])
        if found := checked(terms, solve(terms), _LOOSEST):
            return found
    return None


def _roundest(value: float, slack: float) -> float:
    """Return the number with the fewest digits within ``slack`` of a value."""
    shorter = (float(f"{value:.{digits}e}") for digits in range(17))
    return 0.0 if abs(value) <= slack else next(x for x in shorter if abs(x - value) <= slack)


def _orderings(
    numbers: pd.DataFrame, sums: list[Sum], is_point: np.ndarray, evidence: float
) -> Iterator[Inequality]:
    """Yield a ≤ b wherever independent columns would break it, unless others imply it."""
    values, names = numbers.to_numpy(), numbers.columns
    ordered = [np.sort(column[~np.isnan(column)]) for column in values.T]
    below = np.zeros((len(names),) * 2, bool)
    steps = np.abs(np.subtract.outer(range(len(names)), range(len(names))))
    may_be = np.where(is_point[:, None] | is_point, steps == 1, steps > 0)
    for i, j in np.argwhere(may_be & ~(values[:64, :, None] > values[:64, None]).any(axis=0)):
        if len(ordered[i]) and len(ordered[j]) and ordered[i][-1] > ordered[j][0]:
            gaps = values[:, j] - values[:, i]
            chance = np.searchsorted(ordered[j], ordered[i]).mean() / len(ordered[j])
            expected = chance * np.isfinite(gaps).sum()
            is_evident = expected >= evidence
            below[i, j] = is_evident and (gaps > 0).any() and not (gaps < 0).any()
    implied = below.astype(float) @ below > 0
    for i, j in np.argwhere(below & ~implied):
        if not any(set(each.columns) == {names[i], names[j]} for each in sums):
            yield Inequality({names[i]: 1.0, names[j]: -1.0}, 0.0)


def _shares(numbers: pd.DataFrame, sums: list[Sum]) -> Iterator[Inequality]:
    """Yield the sets of shares that never exceed 1 or 100, where the remainder has no column."""
    taken = {name for each in sums for name in each.columns}
    rng = np.random.default_rng(0)
    for whole in _WHOLES:
        is_share = (numbers.min() >= 0) & (numbers.max() <= whole) & (numbers.max() > whole / 20)
        names = list(numbers.columns[is_share].drop(taken, errors="ignore"))
        if len(names) > _MOST_SHARES:
            continue
        columns = {name: numbers[name].fillna(0).to_numpy() for name in names}
        limit = whole * (1 + 1e-9)
        for first in names:
            members, totals = [first], columns[first]
            for name in names:
                is_new = name != first and not {first, name} & taken
                if is_new and (totals + columns[name]).max() <= limit:
                    members, totals = [*members, name], totals + columns[name]
            shuffled = sum(rng.choice(columns[name], 4000) for name in members)
            expected = np.mean(shuffled > limit) * len(totals)
            # Shares that sum to at most 1 also come near it; other columns need not.
            if expected >= _EVIDENCE + np.log(len(names)) and totals.max() > 0.9 * whole:
                taken |= set(members)
                yield Inequality({name: 1.0 for name in names if name in members}, whole)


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
