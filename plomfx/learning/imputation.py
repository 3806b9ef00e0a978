"""Filling a table's gaps, each with its uncertainty."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from plomfx.io.names import unknown_name
from plomfx.learning.conditionals.conditional import Conditional
from plomfx.learning.dataset import MAX_COLUMNS_WITH_GAPS, MIN_ROWS, Dataset
from plomfx.learning.fitted import Fitted
from plomfx.learning.gaps import draw_gaps, settle

Given = Callable[[pd.DataFrame], Conditional]

#: A row's other gaps are drawn this many times, and the gap itself this many times for each.
_COMPLETIONS, _DRAWS = 40, 10
#: Columns get laws of their own if they are at most so many, and have at most so many cells.
_MOST_LAWS, _MOST_CELLS = 30, 6000


@dataclasses.dataclass(frozen=True)
class Imputation:
    """What :meth:`plomfx.PLoM.impute` returns."""

    #: The table with its gaps filled, in the form in which it was given.
    table: pd.DataFrame | np.ndarray
    #: A line for each filled cell: its ``row``, ``column`` and ``value``. A number has its ``std``
    #: and its 90 % interval from ``low`` to ``high``, and a level has its ``probability``.
    cells: pd.DataFrame


def impute(fitted: Fitted, data: Any, given: Given) -> Imputation:
    """Fill the gaps of ``data``, or of the fitted table."""
    dataset = fitted.dataset
    own = data is None
    table = dataset.frame(slice(None)).set_axis(dataset.index) if own else _frame(data, dataset)
    values = _with_gaps(table, dataset)
    rows, columns = np.nonzero(np.isnan(values))
    joined = _joined(dataset, values)
    gaps = rows - len(values), columns
    # An interval needs more donors than a single draw does.
    neighbours = int(np.clip(len(joined.values) // 8, MIN_ROWS, 25))
    completions = draw_gaps(joined, fitted.supports, fitted.rng(7), neighbours)
    draws = np.column_stack([x[gaps] for x in itertools.islice(completions, _COMPLETIONS)])
    most = min(_MOST_LAWS, _MOST_CELLS / len(dataset.values))
    if len(np.unique(columns)) <= most and len(dataset.columns) > 1:
        draws = _from_laws(dataset, values, draws, given)

    is_text = np.isin(columns, list(dataset.factors))
    centres, filled = np.quantile(draws, 0.5, axis=1, method="lower"), joined.values.copy()
    centres[is_text] = [np.bincount(each).argmax() for each in draws[is_text].astype(int)]
    filled[gaps] = centres
    filled = settle(joined, fitted.supports, filled)[-len(values) :]
    result = dataset.labelled(filled)
    low, high = np.quantile(draws, [0.05, 0.95], axis=1, method="weibull")
    shares = (draws == filled[rows, columns, None]).mean(axis=1)
    spread = {"std": draws.std(axis=1), "low": low, "high": high}
    cells = {
        "row": table.index[rows].to_flat_index(),
        "column": dataset.columns[columns].to_flat_index(),
        "value": result.to_numpy()[rows, columns],
        **{name: np.where(is_text, np.nan, each) for name, each in spread.items()},
        "probability": np.where(is_text, shares, np.nan),
    }
    for k in np.unique(columns):
        name, kind = dataset.columns[k], object if k in dataset.factors else float
        table[name] = np.where(np.isnan(values[:, k]), result[name], table[name]).astype(kind)
    is_frame = dataset.is_frame if own else isinstance(data, pd.DataFrame | dict)
    return Imputation(table if is_frame else table.to_numpy(), pd.DataFrame(cells))


def _from_laws(dataset: Dataset, values: np.ndarray, rough: np.ndarray, given: Given) -> np.ndarray:
    """Draw each gap from its law given all other columns, at ``rough`` draws of their own gaps."""
    rows, columns = np.nonzero(np.isnan(values))
    is_alone, draws = np.bincount(rows)[rows] == 1, np.empty((len(rows), _COMPLETIONS * _DRAWS))
    for k, alone in itertools.product(np.unique(columns), (True, False)):
        if len(cells := np.flatnonzero((columns == k) & (is_alone == alone))):
            count, others = 1 if alone else _COMPLETIONS, np.arange(values.shape[1]) != k
            points = np.repeat(values[rows[cells], None], count, axis=1)
            beside = np.isin(rows, rows[cells])
            which = rows[cells].searchsorted(rows[beside])
            points[which, :, columns[beside]] = rough[beside, :count]
            law = given(dataset.labelled(points.reshape(-1, len(others))[:, others], others))
            drawn = dataset.coded(law.sample(draws.shape[1] // count))
            draws[cells] = drawn.reshape(len(cells), -1)
    return draws


def _frame(data: Any, dataset: Dataset) -> pd.DataFrame:
    """Return a copy of the user's table. An array's columns are the model's, in their order."""
    table = pd.DataFrame(data, copy=True)
    if not isinstance(data, pd.DataFrame | dict):
        if table.shape[1] != len(dataset.columns):
            raise ValueError(f"the model has {len(dataset.columns)} columns, not {table.shape[1]}")
        table.columns = dataset.columns
    for name in dataset.columns.difference(table.columns, sort=False):
        raise ValueError(f"in the table to fill, {unknown_name('column', name, table.columns)}")
    return table


def _with_gaps(table: pd.DataFrame, dataset: Dataset) -> np.ndarray:
    """Return the model's columns, with gaps for infinities and for the model's outliers."""
    if len(dataset.columns) > MAX_COLUMNS_WITH_GAPS:
        raise ValueError(f"gaps are filled in up to {MAX_COLUMNS_WITH_GAPS:,} columns")
    values = dataset.coded(table[dataset.columns])
    values[np.isinf(values)] = np.nan
    for each in dataset.outliers:
        column = values[:, dataset.columns.get_loc(each.column)]
        # A term of a missed sum has an ordinary value, which is right in other rows.
        rows = table.index.isin([each.row]) if each.missed or each.expected is not None else True
        column[(column == each.value) & rows] = np.nan
    return values


def _joined(dataset: Dataset, values: np.ndarray) -> Dataset:
    """Return the model's rows, and after them any others that are to be filled."""
    if np.array_equal(values, dataset.values, equal_nan=True):
        return dataset
    values = np.vstack([dataset.values, values])
    logarithmic = dataset.logarithmic & ~(values <= 0).any(axis=0)
    return dataclasses.replace(
        dataset, values=values, index=pd.RangeIndex(len(values)), logarithmic=logarithmic
    )
