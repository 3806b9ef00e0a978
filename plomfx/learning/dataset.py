"""Checking a user's rows once, at the boundary."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from plomfx.io.finite import require_finite
from plomfx.io.names import unknown_name
from plomfx.machine import check_memory

MIN_ROWS = 5
MAX_ROWS = 20_000
MAX_VALUES = 1_000_000_000


@dataclass(frozen=True)
class Dataset:
    """A private copy of the numbers, with the names of their columns."""

    values: np.ndarray
    columns: pd.Index
    #: Whether the user gave a DataFrame, and so expects one back.
    is_frame: bool
    #: The columns that were left out because they are not numbers.
    skipped: tuple[Hashable, ...] = ()

    @classmethod
    def read(cls, data: Any) -> "Dataset":
        """Accept a DataFrame, a dict of columns, or an array whose rows are samples."""
        is_frame = isinstance(data, pd.DataFrame | pd.Series | dict)
        skipped: tuple[Hashable, ...] = ()
        if is_frame:
            frame = pd.DataFrame(data).infer_objects()
            if not frame.columns.is_unique:
                repeated = frame.columns[frame.columns.duplicated()][0]
                raise ValueError(f"more than one column is named {repeated!r}")
            data = frame.select_dtypes(["number", "bool"], exclude=["complex", "timedelta"])
            skipped = tuple(frame.columns.drop(data.columns))
            if skipped:
                message = f"columns that are not numbers are not learned: {list(skipped)}"
                warnings.warn(message, stacklevel=3)
        else:
            data = np.asarray(data)
            if data.dtype.kind not in "biufO" or data.ndim not in (1, 2):
                raise ValueError(
                    f"the data must be rows of real numbers, not {data.dtype} of shape {data.shape}"
                )
            data = data[:, None] if data.ndim == 1 else data
        rows, width = data.shape
        if not MIN_ROWS <= rows <= MAX_ROWS:
            raise ValueError(
                f"the data have {rows:,} rows; learning takes {MIN_ROWS} to {MAX_ROWS:,}"
            )
        if not 0 < rows * width <= MAX_VALUES:
            raise ValueError(
                f"the data have {rows * width:,} numbers; learning takes 1 to {MAX_VALUES:,}"
            )
        columns = data.columns if is_frame else pd.RangeIndex(width)
        labels = data.index if is_frame else range(rows)
        source = data.to_numpy(float, na_value=np.nan) if is_frame else data
        values = np.array(source, dtype=float, order="C")
        require_finite(values, labels, columns)
        return cls(values, columns, is_frame, skipped)

    def locate(self, names: Iterable[Hashable]) -> np.ndarray:
        """Return the positions of named columns."""
        names = [names] if isinstance(names, str) else list(names)
        positions = self.columns.get_indexer(pd.Index(names, tupleize_cols=False))
        for name in (name for name, position in zip(names, positions, strict=True) if position < 0):
            raise ValueError(unknown_name("column", name, self.columns[:1000]))
        return positions

    def wrap(self, values: np.ndarray) -> np.ndarray | pd.DataFrame:
        """Return rows in the form that the user gave."""
        return pd.DataFrame(values, columns=self.columns, copy=False) if self.is_frame else values

    def frame(self, columns: np.ndarray | slice) -> pd.DataFrame:
        """Return a copy of the columns at some positions."""
        return pd.DataFrame(self.values[:, columns], columns=self.columns[columns], copy=True)

    def roles(
        self, inputs: Iterable[Hashable], outputs: Iterable[Hashable] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of inputs and of outputs, which default to all other columns."""
        x = self.locate(inputs)
        y = np.delete(np.arange(len(self.columns)), x) if outputs is None else self.locate(outputs)
        if not len(x) or not len(y) or len(np.union1d(x, y)) < len(x) + len(y):
            raise ValueError("give at least one input and leave at least one output, each once")
        return x, y

    def split(self, points: Any) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """Return queries with their columns in the data's order, and the inputs and outputs."""
        if isinstance(points, Mapping):
            if len({np.size(x) for x in points.values()} - {1}) > 1:
                raise ValueError("the columns of points must have one length, or be single values")
            arrays = np.broadcast_arrays(*map(np.atleast_1d, points.values()))
            points = pd.DataFrame(dict(zip(points, arrays, strict=True)))
        if not isinstance(points, pd.DataFrame):
            raise ValueError(f"points must be a DataFrame or a dict, not {type(points).__name__}")
        inputs, outputs = self.roles(points.columns, None)
        queries = points.iloc[:, np.argsort(inputs)].astype(float)
        require_finite(queries.to_numpy(), queries.index, queries.columns)
        return queries, np.sort(inputs), outputs


def number_groups(values: np.ndarray, labels: Any = None) -> np.ndarray:
    """Number the sets of dependent rows: those that share a label, and repeated rows."""
    rows = len(values)
    codes = [pd.factorize(np.array([hash((row + 0.0).tobytes()) for row in values]))[0]]
    if labels is not None:
        if np.shape(labels) != (rows,):
            raise ValueError(f"groups must hold one label for each of the {rows} rows")
        codes.append(pd.factorize(np.asarray(labels), use_na_sentinel=False)[0])
    links = sparse.coo_array((np.ones(rows), (codes[0], rows + codes[-1])), (2 * rows,) * 2)
    groups = pd.factorize(sparse.csgraph.connected_components(links)[1][codes[0]])[0]
    if groups.max() == 0:
        # Repeats may chain all labelled groups together; the labels alone then decide.
        groups = codes[-1]
    if groups.max() == 0:
        raise ValueError("the rows are all equal or in one group, so there is nothing to learn")
    return groups


def check_count(count: int, columns: int) -> None:
    """Refuse a number of rows that is no count, or too large to return at once."""
    if not isinstance(count, int | np.integer) or count < 0:
        raise ValueError(f"the number of rows must be a whole number, at least 0: {count!r}")
    if int(count) * columns > MAX_VALUES:
        raise ValueError(
            f"{count:,} rows would take {8e-9 * count * columns:,.0f} GB; the limit is "
            f"{MAX_VALUES:,} numbers at once, and stream() has none"
        )
    check_memory(8 * int(count) * columns, f"{count:,} rows at once")
