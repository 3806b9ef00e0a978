"""Rows that hold the mean of a group of specimens, and have no label that says so."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from plomfx.io.reading.cells import GAP
from plomfx.io.reading.numbers import Column
from plomfx.io.reading.statistics import chance_of_mean

#: Rows are means if specimens would all agree so well less often than this.
_CHANCE = 1e-4
#: Groups are named, and their means differ from specimens, in the first columns.
_FIRST_COLUMNS = 4
_TRIED_ROWS, _LARGEST_GROUP = 6, 1000


def group_means(columns: list[Column], table: np.ndarray, known: set[int]) -> set[int]:
    """Return rows that stand out alike and are means of the rows above them, or of their level.

    Args:
        table: The columns of numbers.
        known: The rows that are known to be summaries.
    """
    rows = np.delete(np.arange(len(table)), list(known))
    first = columns[:_FIRST_COLUMNS]
    gaps = [(np.isnan(c.values) if c.forms is None else c.forms == GAP)[rows] for c in first]
    keys = [
        pd.factorize(c.cells[rows], use_na_sentinel=False)[0]
        for c in first
        if len(pd.unique(c.cells[:100])) < 0.8 * len(c.cells[:100])
    ]
    for is_marked in itertools.chain(gaps, *map(_standing_out, keys)):
        if 2 <= is_marked.sum() <= len(rows) / 2:
            for groups in (_runs(is_marked), *keys):
                if found := _means(table, rows, is_marked, groups):
                    return found
    return set()


def _standing_out(levels: np.ndarray) -> Iterator[np.ndarray]:
    """Mark the rows with a label of their own, and then the last row of each level."""
    yield np.bincount(levels)[levels] == 1
    yield ~pd.Series(levels).duplicated(keep="last").to_numpy()


def _runs(is_marked: np.ndarray) -> np.ndarray:
    """Number the runs of rows, each with the marked rows that close it."""
    return np.cumsum(np.r_[False, is_marked[:-1] & ~is_marked[1:]])


def _means(
    table: np.ndarray, rows: np.ndarray, is_marked: np.ndarray, groups: np.ndarray
) -> set[int]:
    """Return the marked rows that are their group's mean, if nearly all of the first ones are."""
    specimens = np.flatnonzero(~is_marked)
    specimens = specimens[np.argsort(groups[specimens], kind="stable")]
    ordered, marked = groups[specimens], np.flatnonzero(is_marked).tolist()

    def chance(i: int) -> float | None:
        start, stop = np.searchsorted(ordered, [groups[i], groups[i] + 1])
        if not 2 <= stop - start <= _LARGEST_GROUP or np.isnan(table[rows[i]]).all():
            return None
        return chance_of_mean(table[rows[i]], table[rows[specimens[start:stop]]])

    tried = marked[:_TRIED_ROWS]
    chances = [each for each in map(chance, tried) if each is not None]
    if len(chances) < max(2, 2 / 3 * len(tried)) or np.prod(chances) > _CHANCE:
        return set()
    return {int(rows[i]) for i in marked if chance(i) is not None}
