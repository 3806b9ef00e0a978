"""Finding the sums that a table's rows keep, as far as their rounding allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from plomfx.columns.relations import Sum
from plomfx.columns.scales import rounding_steps

#: A sum must hold in this many more rows than it has terms.
SPARE_ROWS = 4
#: What shares sum to.
WHOLES = (1.0, 100.0)
#: Rounding may leave this share of a column's standard deviation unexplained, and the second
#: share in a plain sum.
_LOOSEST, _LOOSEST_PLAIN = 0.02, 0.25
#: From so many rows on, one row or this share of them may have a slip.
_LEAST_ROWS_FOR_SLIP, _MOST_SLIPS = 20, 0.02
#: Gaps are filled in at most so many columns and rows, in so many passes.
_MOST_FILLED, _FILLED_ROWS, _PASSES = 40, 300, 40


def find_sums(numbers: pd.DataFrame, slips: bool = False) -> Iterator[Sum]:
    """Yield the sums. With ``slips``, a few rows may miss a plain one of three or more terms."""
    # The squares of other columns would overflow.
    numbers = numbers.loc[:, numbers.abs().max().between(1e-100, 1e100)]
    if numbers.shape[1] < 2:
        return
    values = numbers.to_numpy(float)
    steps = np.column_stack([rounding_steps(column) for column in values.T])
    guide, left = _guide(values), list(range(values.shape[1]))
    # Exact sums go first, since the few rows with a rare ingredient are no slips.
    for has_slips in sorted({False, slips}):
        search = _Search(numbers.columns, values, steps, guide, has_slips)
        for method in (search.regressions, search.runs):
            found = list(method(left))
            left = [k for k in left if not any(numbers.columns[k] in x.columns for x in found)]
            yield from found


def roundest(value: float, slack: float) -> float:
    """Return the number with the fewest digits within ``slack`` of a value."""
    shorter = (float(f"{value:.{digits}e}") for digits in range(17))
    return 0.0 if abs(value) <= slack else next(x for x in shorter if abs(x - value) <= slack)


@dataclass(frozen=True)
class _Search:
    """Complete rows propose a sum, and all rows that have its terms decide."""

    names: pd.Index
    values: np.ndarray
    #: The last digit of each cell.
    steps: np.ndarray
    #: Centred rows without gaps. A column that they leave out is 0.
    guide: np.ndarray
    has_slips: bool

    def regressions(self, columns: list[int]) -> Iterator[Sum]:
        """Write each column in terms of the earlier ones that are free."""
        free: list[int] = []
        basis = np.empty((len(self.guide), 0))
        for k in columns:
            if len(free) + 1 + SPARE_ROWS > len(self.guide):
                return
            if not (column := self.guide[:, k]).any():
                continue
            left = column - basis @ (basis.T @ column)
            left -= basis @ (basis.T @ left)
            share = np.linalg.norm(left) / np.linalg.norm(column)
            if share < _LOOSEST_PLAIN and (found := self._explain(k, free)):
                yield found
            elif share > 1e-12:
                free.append(k)
                basis = np.column_stack([basis, left / np.linalg.norm(left)])

    def runs(self, columns: list[int]) -> Iterator[Sum]:
        """Yield neighbouring shares that make a whole. So plain a guess needs few rows."""
        shares = [k for k in columns if np.nanmin(self.values[:, k]) >= 0]
        ends = np.append(0, np.cumsum(np.nanmean(self.values[:, shares], axis=0)))
        found = []
        for whole in WHOLES:
            misses = np.abs(ends - ends[:, None] - whole).ravel()
            nearest = np.argsort(misses, kind="stable")[: 2 * len(shares)]
            for i, j in (divmod(x, len(ends)) for x in nearest if misses[x] < 0.15 * whole):
                each = self._checked(shares[i:j], np.ones(j - i), SPARE_ROWS + 1)
                if each and each.total == whole:
                    found.append(each)
        taken: set[object] = set()
        for each in sorted(found, key=lambda x: x.tolerance / x.total):
            if taken.isdisjoint(each.columns):
                taken.update(each.columns)
                yield each

    def _explain(self, k: int, free: list[int]) -> Sum | None:
        """Try whole coefficients, and then the fewest terms with the roundest coefficients."""

        def checked(terms: list[int], slopes: np.ndarray) -> Sum | None:
            used = [*np.compress(slopes != 0, terms), k]
            return self._checked(used, np.append(slopes[slopes != 0], -1), len(used) + SPARE_ROWS)

        scales = self.guide[:, free].std(axis=0)
        sizes = np.linalg.lstsq(self.guide[:, free] / scales, self.guide[:, k])[0]
        if (found := checked(free, np.rint(sizes / scales))) or self.has_slips:
            return found
        if (fit := self._slopes(free, k)) and not checked(free, fit[0]):
            return None
        ranked = [free[i] for i in np.argsort(-np.abs(sizes))]
        for terms in (sorted(ranked[: count + 1]) for count in range(len(ranked))):
            if not (fit := self._slopes(terms, k)):
                break
            slopes, errors = fit
            rounded = np.array(list(map(roundest, slopes, 3 * errors)))
            if found := checked(terms, rounded) or checked(terms, slopes):
                return found
        return None

    def _slopes(self, terms: list[int], k: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Return slopes and their standard errors. Rows with finer digits weigh more."""
        rows, steps = self._rows([*terms, k])
        if len(rows) < len(terms) + 1 + SPARE_ROWS or not (scales := rows.std(axis=0)).all():
            return None
        z, noise = (rows - rows.mean(axis=0)) / scales, (steps / scales).sum(axis=1)
        z = np.column_stack([np.ones(len(z)), z]) / (noise + 0.1 * noise.mean() + 1e-12)[:, None]
        inverse = np.linalg.pinv(z[:, :-1])
        slopes = inverse @ z[:, -1]
        scatter = np.linalg.norm(z[:, -1] - z[:, :-1] @ slopes) / np.sqrt(len(z) - len(slopes))
        errors = scatter * np.linalg.norm(inverse, axis=1) + 1e-13
        units = scales[-1] / scales[:-1]
        return slopes[1:] * units, errors[1:] * units

    def _rows(self, used: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that have all these columns, and their cells' last digits."""
        cells = np.ix_(~np.isnan(self.values[:, used]).any(axis=1), used)
        return self.values[cells], self.steps[cells]

    def _checked(self, used: Sequence[int], weights: np.ndarray, least_rows: int) -> Sum | None:
        """Return the sum if one total lies within every row's own rounding."""
        rows, steps = self._rows(used)
        if len(used) < 2 or len(rows) < least_rows:
            return None
        weights = weights * np.sign(weights[0])
        is_plain = bool((weights == np.rint(weights)).all())
        multiples = weights / np.abs(weights).min()
        if np.allclose(multiples, np.rint(multiples), rtol=0, atol=1e-9):
            weights = np.rint(multiples)
        totals, round_off = rows @ weights, 1e-7 * np.abs(rows).max(axis=0) @ np.abs(weights)
        slack = steps @ np.abs(weights) / 2 * (1 if is_plain else 1.5)
        # A column of few values, such as a flag, was not rounded from a finer one.
        has_flag = self._is_flag[list(used)].any()
        slack = slack * (not has_flag) + round_off
        if self.has_slips and len(used) > 2 and len(rows) >= _LEAST_ROWS_FOR_SLIP and not has_flag:
            misses = np.abs(totals - np.median(totals))
            if (misses > slack).sum() <= max(1, _MOST_SLIPS * len(rows)):
                kept = misses <= 2 * slack
                rows, totals, slack = rows[kept], totals[kept], 2 * slack[kept]
        low, high = (totals - slack).max(), (totals + slack).min()
        largest = (np.abs(weights) * rows.std(axis=0)).max()
        if low > high or totals.std() >= (_LOOSEST_PLAIN if is_plain else _LOOSEST) * largest:
            return None
        middle, spread = np.clip(np.median(totals), low, high), totals.std() + 1e-5 * round_off
        low, high = max(low, middle - spread), min(high, middle + spread)
        total = roundest((low + high) / 2, (high - low) / 2)
        coefficients = dict(zip(self.names[list(used)], weights.tolist(), strict=True))
        return Sum(coefficients, total, float(np.abs(totals - total).max()))

    @cached_property
    def _is_flag(self) -> np.ndarray:
        is_whole = ~(np.abs(self.values - np.rint(self.values)) > 0).any(axis=0)
        return is_whole & (pd.DataFrame(self.values).nunique().to_numpy() < 8)


def _guide(values: np.ndarray) -> np.ndarray:
    """Return the complete rows, centred. Where those are few, fill the gaps of the others."""
    gaps, used = np.isnan(values), np.ones(values.shape[1], bool)
    for emptiest in np.argsort(-gaps.sum(axis=0), kind="stable"):
        rows = values[~gaps[:, used].any(axis=1)][:, used]
        if len(rows) >= min(len(values), 3 * used.sum()):
            break
        if used.sum() <= _MOST_FILLED and (~gaps[:, emptiest]).sum() > SPARE_ROWS:
            fullest = np.argsort(gaps[:, used].sum(axis=1), kind="stable")[:_FILLED_ROWS]
            rows = _filled(values[:, used], fullest)
            break
        used[emptiest] = False
    guide = np.zeros((len(rows), len(used)))
    guide[:, used] = rows - rows.mean(axis=0) if len(rows) and used.any() else 0
    return guide


def _filled(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return some rows with their gaps' means under a normal law, which EM fits."""
    scales = np.where(np.nanstd(values, axis=0) > 0, np.nanstd(values, axis=0), 1)
    z = (values[rows] - np.nanmean(values, axis=0)) / scales
    gaps, eye = np.isnan(z), np.eye(len(scales))
    # Each row's gaps come first, so that the systems are only as large as the most gaps.
    places = np.argsort(~gaps, axis=1, kind="stable")[:, : gaps.sum(axis=1).max()]
    picks = eye[places] * gaps[:, None]
    padding = np.eye(places.shape[1]) * ~picks.any(axis=2, keepdims=True)
    z, covariance = np.nan_to_num(z), eye
    for _ in range(_PASSES):
        z -= z.mean(axis=0)
        own = picks @ np.linalg.inv(covariance + 1e-9 * eye)
        spread = np.linalg.inv(own @ picks.mT + padding) @ picks
        z -= np.einsum("igj,ig->ij", spread, np.einsum("igj,ij->ig", own, z))
        covariance = np.cov(z.T, bias=True) + np.tensordot(picks, spread, ([0, 1], [0, 1])) / len(z)
    return z * scales
