"""Checking a user's rows once, at the boundary."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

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
        names = list(names)
        positions = self.columns.get_indexer(pd.Index(names, tupleize_cols=False))
        for name in (name for name, position in zip(names, positions, strict=True) if position < 0):
            raise ValueError(unknown_name("column", name, self.columns[:1000]))
        return positions

    def wrap(self, values: np.ndarray) -> np.ndarray | pd.DataFrame:
        """Return rows in the form that the user gave."""
        return pd.DataFrame(values, columns=self.columns, copy=False) if self.is_frame else values

    def independent_groups(self, labels: Any = None) -> np.ndarray:
        """Number the sets of dependent rows: those that share a label, and repeated rows."""
        rows = len(self.values)
        codes = [pd.factorize(np.array([hash((row + 0.0).tobytes()) for row in self.values]))[0]]
        if labels is not None:
            if np.shape(labels) != (rows,):
                raise ValueError(f"groups must hold one label for each of the {rows} rows")
            codes.append(pd.factorize(np.asarray(labels), use_na_sentinel=False)[0])
        links = sparse.coo_array((np.ones(rows), (codes[0], rows + codes[-1])), (2 * rows,) * 2)
        groups = pd.factorize(sparse.csgraph.connected_components(links)[1][codes[0]])[0]
        if groups.max() == 0:
            raise ValueError("the rows are all equal or in one group, so there is nothing to learn")
        return groups


def require_finite(values: np.ndarray, labels: Any, columns: Any) -> None:
    """Name the first cell that is empty, NaN or infinite."""
    for label, row in zip(labels, values, strict=True):
        if not np.isfinite(row).all():
            column = np.isfinite(row).argmin()
            raise ValueError(
                f"row {label}, column {columns[column]!r} is {row[column]}; drop such rows first, "
                "for example with data[np.isfinite(data).all(axis=1)]"
            )


def unknown_name(kind: str, name: Hashable, known: Iterable[Hashable]) -> str:
    """Return a message about a misspelt name, with the nearest valid one."""
    names = [str(each) for each in known]
    close = get_close_matches(str(name), names, 1)
    hint = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(names[:12])}"
    return f"there is no {kind} {name!r}; {hint}"
