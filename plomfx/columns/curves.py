"""Sets of columns that are the entries of one array, such as a spectrum, a history or a field."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage, stats

#: A table is searched for scales, outliers and relations in at most this many columns.
MOST_COLUMNS = 300
_WIDEST, _ROWS = 20_000, 200
#: An array that is not named has at least this many entries. One of more than that is no curve.
_LEAST_POINTS, _LONGEST = 30, 5000
#: How closely a column follows the one before in a curve, and in one whose columns are numbered.
_LEAST_CORRELATION, _LEAST_IF_NUMBERED = 0.9, 0.6
#: An axis of up to this length holds components, which may have units of their own.
MOST_COMPONENTS = 9
#: Neighbours whose scatter differs by more than this factor are not in one unit.
_MOST_STEP = 100
#: An array has a floor if this share of its values lie in the lowest hundredth of its range.
_LEAST_RESTING = 0.25


@dataclass(frozen=True)
class ArrayColumns:
    """The positions of an array's entries. Its peaks are no outliers."""

    positions: np.ndarray
    has_one_unit: bool
    #: Whether each entry follows the one before, along one axis.
    is_curve: bool
    #: Whether its columns' names say that it is one.
    is_named: bool = False


def find_arrays(values: np.ndarray, names: pd.Index) -> list[ArrayColumns]:
    """Return the arrays among the columns, which may have gaps.

    Ten or more columns named as ``stress[17]`` or ``force[17,1]`` are one. So are 30 or more that
    follow each other.
    """
    if len(names) <= MOST_COMPONENTS:
        return []
    found, is_free = [], np.ones(len(names), bool)
    for positions, has_one_axis in _named(names):
        is_curve = has_one_axis and len(positions) <= _LONGEST
        if is_curve:
            is_curve = np.median(_likeness(values, positions)[0]) > _LEAST_IF_NUMBERED
        found.append(ArrayColumns(positions, True, bool(is_curve), is_named=True))
        is_free[positions] = False
    if len(free := np.flatnonzero(is_free)) > _WIDEST:
        return [*found, ArrayColumns(free, False, False)]
    return [*found, *_runs(values, free, names[free])] if len(free) >= _LEAST_POINTS else found


def scalar_columns(arrays: list[ArrayColumns], width: int) -> np.ndarray:
    """Return the positions of the columns that are in no array, unless they are too many."""
    is_scalar = np.ones(width, bool)
    for array in arrays:
        is_scalar[array.positions] = False
    return np.flatnonzero(is_scalar) if is_scalar.sum() <= MOST_COLUMNS else np.arange(0)


def trend_of(curves: np.ndarray) -> int:
    """Return 1 if no curve ever falls, −1 if none ever rises, and otherwise 0."""
    steps = np.diff(curves)
    return int((steps > 0).any()) - int((steps < 0).any())


def floor_of(values: np.ndarray, entries: np.ndarray | None = None) -> float | None:
    """Return the level that many of an array's values rest on, as around a hot spot, if any.

    The array has the columns at ``entries``, or else all.
    """
    entries = np.arange(values.shape[1]) if entries is None else entries
    some = values[:, entries[:: 1 + len(entries) // _LONGEST]]
    least, most = np.nanmin(some), np.nanmax(some)
    is_resting = some < least + 0.01 * (most - least)
    if is_resting.mean() < _LEAST_RESTING or not is_resting.any(axis=1).all():
        return None
    return float(np.fmin.reduce(values)[entries].min() - np.nanmin(some, axis=1).std())


def _named(names: pd.Index) -> Iterator[tuple[np.ndarray, bool]]:
    """Yield the positions of each component of each named array, and whether it has one axis."""
    entries: dict[tuple[str, int], list[tuple[int, str]]] = {}
    for k, name in enumerate([] if isinstance(names, pd.RangeIndex) else names.tolist()):
        if isinstance(name, str) and name.endswith("]"):
            stem, _, index = name[:-1].rpartition("[")
            if index.replace(",", "").isdecimal() and "" not in index.split(","):
                entries.setdefault((stem, index.count(",")), []).append((k, index))
    for own in entries.values():
        positions, texts = zip(*own, strict=True)
        indices = np.array(",".join(texts).split(","), float).reshape(len(own), -1)
        is_short = np.ptp(indices, axis=0) < MOST_COMPONENTS
        components = indices[:, is_short] @ MOST_COMPONENTS ** np.arange(is_short.sum())
        for component in np.unique(components) if not is_short.all() else ():
            if np.sum(is_own := components == component) > MOST_COMPONENTS:
                yield np.array(positions)[is_own], bool(np.sum(~is_short) == 1)


def _runs(values: np.ndarray, positions: np.ndarray, names: pd.Index) -> Iterator[ArrayColumns]:
    """A sharp peak, or a step, breaks no run among columns that are numbered alike."""
    correlations, deviations = _likeness(values, positions)
    stems = pd.factorize(names.map(str).str.replace(r"[-+]?[\d.,]+(e[-+]?\d+)?", "", regex=True))[0]
    is_numbered = np.bincount(stems)[stems] >= _LEAST_POINTS
    closed = ndimage.grey_closing(np.pad(correlations, 9), 9)[9:-9]
    bridged = np.minimum(closed, 2 * correlations)
    follows = np.where(
        is_numbered[1:] | is_numbered[:-1],
        (stems[1:] == stems[:-1]) & (bridged > _LEAST_IF_NUMBERED),
        correlations > _LEAST_CORRELATION,
    )
    for run in np.split(np.arange(len(positions)), np.flatnonzero(~follows) + 1):
        if len(run) >= _LEAST_POINTS:
            steps = np.diff(np.log(deviations[run][deviations[run] > 0]))
            has_one_unit = bool((np.abs(steps) < np.log(_MOST_STEP)).all())
            yield ArrayColumns(positions[run], has_one_unit, has_one_unit and len(run) <= _LONGEST)


def _likeness(values: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's rank correlation with the next, and how far each one's values spread."""
    some = values[:: 1 + len(values) // (_ROWS + 1)][:, positions]
    some = np.where(np.isfinite(some), some, np.nan)
    ranks = (
        pd.DataFrame(some).rank().to_numpy()
        if np.isnan(some).any()
        else stats.rankdata(some, axis=0)
    )
    counts = np.maximum((~np.isnan(ranks)).sum(axis=0), 1)
    ranks = np.nan_to_num(ranks - (counts + 1) / 2)
    ranks /= np.linalg.norm(ranks, axis=0) + 1e-300
    spans = np.nan_to_num(np.fmax.reduce(some) - np.fmin.reduce(some))
    return np.einsum("ij,ij->j", ranks[:, 1:], ranks[:, :-1]), spans
