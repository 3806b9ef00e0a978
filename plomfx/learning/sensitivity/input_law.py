"""The inputs' joint law, as a way to draw some of them anew while the others are known."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from plomfx.columns import Factor, Pairing, Sum, find_relations, is_logarithmic
from plomfx.learning.partition import FALSE_JOIN_RATE, connected_sets, dependent_pairs
from plomfx.simd import kernel
from plomfx.surrogates import Standardizer

#: Numbers with no more values than this, most of them repeated, are levels, and match exactly.
_MOST_LEVELS = 15
#: The random rows among which a point's neighbour is sought.
_CANDIDATES = 400


@dataclass(frozen=True)
class Block:
    """Inputs that depend on each other, and on no others.

    To draw the unknown ones, take a row whose known inputs are near, and move it along the
    regression plane until they are equal. The plane makes this exact for Gaussian inputs and for
    mixtures in any dimension, and the nearness lets it follow curves and levels.
    """

    columns: np.ndarray
    #: The rows with no gap in these columns, sorted so that even numbers pick them evenly.
    rows: np.ndarray
    #: Each one's position in the table.
    positions: np.ndarray
    #: The same number for rows that are one design, and so tell nothing about each other.
    designs: np.ndarray
    is_factor: np.ndarray
    is_discrete: np.ndarray
    is_logged: np.ndarray

    def redraw(
        self,
        starts: np.ndarray,
        partners: np.ndarray,
        known: Sequence[np.ndarray],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """For each mask in ``known``, return the rows ``starts``, drawn anew where it is false.

        With nothing known, each becomes its partner. Otherwise its own design is passed over.
        """
        points, designs = self.rows[starts], self.designs[starts]
        if len(self.columns) == 1:
            return np.where(known, points, self.rows[partners])
        others = rng.integers(len(self.rows), size=(len(points), _CANDIDATES))
        candidates = np.column_stack([partners, others])
        standardize = Standardizer.fit(self._warped(self.rows))
        rows, start = (standardize(self._warped(each)) for each in (self.rows, points))
        numbers = rows * ~self.is_factor
        law = rows, self.designs, numbers.T @ numbers / len(rows), self.is_factor, self.is_discrete
        moved = np.repeat(start[None], len(known), axis=0)
        for some, mask in zip(moved, known, strict=True):
            _move(some, np.ascontiguousarray(mask), designs, candidates, *law)
        values = standardize.restore(moved)
        np.exp(values, out=values, where=self.is_logged)
        np.rint(values, out=values, where=self.is_factor)
        return np.where(known, points, values.clip(self.rows.min(axis=0), self.rows.max(axis=0)))

    def _warped(self, values: np.ndarray) -> np.ndarray:
        return np.log(values, out=np.array(values, order="C"), where=self.is_logged)


def find_blocks(
    values: np.ndarray, factors: Mapping[int, Factor], rng: np.random.Generator
) -> list[Block]:
    """Split the inputs into blocks, between which the rows show no dependence."""
    filled = values.copy()
    for column in filled.T:
        gaps = np.isnan(column)
        column[gaps] = rng.choice(column[~gaps], gaps.sum())
    is_factor = np.isin(np.arange(values.shape[1]), list(factors))
    levels = np.array([len(np.unique(column)) for column in filled.T])
    is_discrete = is_factor | (levels <= min(_MOST_LEVELS, len(values) / 2))
    is_logged = ~is_factor & [is_logarithmic(column) for column in values.T]
    warped = np.log(filled, out=filled.copy(), where=is_logged)
    distinct = np.unique(warped, axis=0)
    # Among few combinations of levels, it is their frequencies that show a dependence.
    are_designs = _MOST_LEVELS < len(distinct) < levels.prod(dtype=float) / 2
    links = _dependent(distinct if are_designs else warped, factors)
    for members in _repeated_designs(values, np.flatnonzero(~is_discrete)):
        own = {i: factors[k] for i, k in enumerate(members) if k in factors}
        links[np.ix_(members, members)] = _dependent(np.unique(warped[:, members], axis=0), own)
    for relation in find_relations(pd.DataFrame(values).astype(dict.fromkeys(factors, object))):
        members = np.array(relation.columns)
        if not isinstance(relation, Pairing) or is_discrete[members[0]]:
            links[members[0], members] = True
        is_logged[members] &= not isinstance(relation, Sum)
    blocks = []
    for columns in connected_sets(links):
        positions = np.flatnonzero(~np.isnan(values[:, columns]).any(axis=1))
        if len(positions) < min(len(values) / 2, 5 * len(columns)):
            positions = np.arange(len(values))
        positions = positions[np.lexsort(filled[positions][:, columns].T)]
        rows = filled[positions][:, columns]
        kinds = is_factor[columns], is_discrete[columns], is_logged[columns]
        blocks.append(Block(columns, rows, positions, _designs(rows[:, ~kinds[1]]), *kinds))
    return blocks


def _designs(continuous: np.ndarray) -> np.ndarray:
    """Number the rows that repeat each other, unless so many do that theirs is a level."""
    _, labels, sizes = np.unique(continuous, axis=0, return_inverse=True, return_counts=True)
    is_level = sizes[labels] > max(len(labels) / _MOST_LEVELS, 3)
    return np.where(is_level, len(labels) + np.arange(len(labels)), labels)


def _repeated_designs(values: np.ndarray, keys: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the sets of columns that one of the ``keys`` fixes, as in designs that were repeated.

    The repeats are no evidence that those columns depend on each other.
    """
    table = pd.DataFrame(values)
    for key in keys[table[keys].nunique() < table[keys].count()]:
        is_fixed = (table.groupby(table[key].to_numpy()).nunique() <= 1).all()
        if is_fixed.sum() > 1:
            yield np.flatnonzero(is_fixed)


def _dependent(values: np.ndarray, factors: Mapping[int, Factor]) -> np.ndarray:
    """Mark the pairs of columns that are dependent, alone or given all the others."""
    size = values.shape[1]
    links = np.zeros((size, size), bool)
    # The distance from the middle shows a bend, which few rows in a table of counts do not.
    parts = [
        factors[k].indicators(x) if k in factors else np.column_stack([x, abs(x - np.median(x))])
        for k, x in enumerate(values.T)
    ]
    owners = np.repeat(np.arange(size), [part.shape[1] for part in parts])
    first, second = np.nonzero(dependent_pairs(np.hstack(parts)))
    links[owners[first], owners[second]] = True
    numbers = np.array([k for k in range(size) if k not in factors and np.ptp(values[:, k])], int)
    if len(numbers) > 2 and (freedom := len(values) - len(numbers)) > 2:
        correlations = np.corrcoef(values[:, numbers].T)
        precision = np.linalg.inv(correlations + 1e-9 * np.eye(len(numbers)))
        squares = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
        chances = stats.beta.sf(squares, 0.5, freedom / 2)
        pairs = len(numbers) * (len(numbers) - 1) / 2
        links[np.ix_(numbers, numbers)] |= chances < FALSE_JOIN_RATE / pairs
    return links


@kernel
def _move(
    points: np.ndarray,
    known: np.ndarray,
    designs: np.ndarray,
    candidates: np.ndarray,
    rows: np.ndarray,
    row_designs: np.ndarray,
    covariance: np.ndarray,
    is_factor: np.ndarray,
    is_discrete: np.ndarray,
) -> None:
    """Replace each point with a near row that is moved to the point's known values."""
    slopes, given, rank = covariance, np.flatnonzero(known[0]), 0
    for p, point in enumerate(points):
        if p == 0 or (known[p] != known[p - 1]).any():
            given = np.flatnonzero(known[p])
            slopes, rank = _eliminate(covariance, given)
        if len(given) in (0, len(point)):
            point[:] = rows[candidates[p, 0]]
            continue
        row, distance = _nearest(
            point, given, designs[p], candidates[p], rows, row_designs, is_discrete
        )
        step = rows[row] - point
        if distance > 0:
            for k in given:
                offset = step[k]
                for j in range(len(step)):
                    step[j] -= offset * slopes[k, j]
            # The plane was fitted to these rows, so they lie nearer to it than new ones would.
            step *= np.sqrt((len(rows) - 1) / max(len(rows) - 1 - rank, 1))
        for j in range(len(step)):
            point[j] = rows[row, j] if is_factor[j] else point[j] + step[j]


@kernel
def _eliminate(covariance: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, int]:
    """Return all columns' slopes on each given one, beyond the earlier ones, and their rank."""
    slopes, rank = np.zeros_like(covariance), 0
    variances = np.zeros(len(covariance))
    for position, k in enumerate(given):
        left = covariance[k].copy()
        for earlier in given[:position]:
            shared = slopes[earlier, k] * variances[earlier]
            for j in range(len(left)):
                left[j] -= shared * slopes[earlier, j]
        if left[k] > 1e-8:
            variances[k], rank = left[k], rank + 1
            for j in range(len(left)):
                slopes[k, j] = left[j] / variances[k]
    return slopes, rank


@kernel
def _nearest(
    point: np.ndarray,
    given: np.ndarray,
    design: int,
    candidates: np.ndarray,
    rows: np.ndarray,
    row_designs: np.ndarray,
    is_discrete: np.ndarray,
) -> tuple[int, float]:
    """Return a near row and its squared distance. Equal levels count before any distance.

    The nearest of 2 √N random rows is about one of the √N / 2 nearest of all.
    """
    best, fewest, least = candidates[0], len(given) + 1, np.inf
    wanted = 2 * np.sqrt(len(rows))
    for row in candidates:
        if row_designs[row] == design:
            continue
        mismatches, distance = 0, 0.0
        for k in given:
            square = (rows[row, k] - point[k]) ** 2
            mismatches += is_discrete[k] & (square > 0)
            distance += square
        if mismatches < fewest or (mismatches == fewest and distance < least):
            best, fewest, least = row, mismatches, distance
        wanted -= mismatches == 0
        if wanted <= 0 or least == 0:
            break
    return best, least
