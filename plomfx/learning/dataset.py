"""Checking a user's rows once, at the boundary."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from plomfx.columns import (
    MOST_COLUMNS,
    ArrayColumns,
    Factor,
    Inequality,
    Outlier,
    Relation,
    Sum,
    find_arrays,
    find_outliers,
    find_relations,
    is_logarithmic,
    scalar_columns,
)
from plomfx.io.finite import require_finite, unmasked
from plomfx.io.names import unknown_name
from plomfx.learning.slips import MOST_SEARCHED, find_slips
from plomfx.machine import check_memory

MIN_ROWS = 5
MAX_ROWS = 20_000
MAX_VALUES = 1_000_000_000
#: A wider table may have no gaps.
MAX_COLUMNS_WITH_GAPS = 5000
#: A column does not apply to a level if all its rows would lack it with a smaller chance.
_GAP_CHANCE = 1e-5
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


@dataclass(frozen=True)
class Dataset:
    """A private copy of the numbers, with what is known of their columns."""

    #: In the user's units. A factor is a column of codes, and a gap or an outlier is NaN.
    values: np.ndarray
    columns: pd.Index
    #: The labels of the rows.
    index: pd.Index
    #: Whether the user gave a DataFrame, and so expects one back.
    is_frame: bool
    #: Whether each column is more even in its logarithm.
    logarithmic: np.ndarray
    #: The columns that were left out: labels, dates and those with next to no values.
    skipped: tuple[Hashable, ...] = ()
    factors: dict[int, Factor] = field(default_factory=dict)
    outliers: tuple[Outlier, ...] = ()
    relations: tuple[Relation, ...] = ()
    #: Sentences about what was taken out of a table of runs before it was read.
    notes: tuple[str, ...] = ()

    @classmethod
    def read(cls, data: Any, *, keep_outliers: bool = False, plain: bool = False) -> "Dataset":
        """Accept a DataFrame, a dict of columns, or an array whose rows are samples.

        With ``plain``, nothing is searched for outliers, logarithmic scales or relations.
        """
        is_frame = isinstance(data, pd.DataFrame | pd.Series | dict)
        if is_frame:
            frame = pd.DataFrame(data).infer_objects()
            check_shape(len(frame), 1)
            data, factors = _numbers_and_codes(frame)
            columns, index = data.columns, frame.index
            skipped = tuple(frame.columns.drop(columns))
        else:
            data = unmasked(data)
            if data.dtype.kind not in "biufO" or data.ndim not in (1, 2):
                raise ValueError(
                    f"the data must be rows of real numbers, not {data.dtype} of shape {data.shape}"
                )
            data = data[:, None] if data.ndim == 1 else data
            index, columns = map(pd.RangeIndex, data.shape)
            skipped, factors = (), {}
        check_shape(*data.shape)
        source = data.to_numpy(float, na_value=np.nan) if is_frame else data
        values = np.array(source, dtype=float, order="C")
        none = np.zeros(len(columns), bool)
        dataset = cls(values, columns, index, is_frame, none, skipped, factors)
        if not (keep_outliers or plain):
            dataset = dataset._without_outliers()
        dataset._check_gaps()
        if plain:
            return dataset
        dataset = dataset._examined(slips=not keep_outliers)
        return dataset if keep_outliers else dataset._without_slips()

    def _without_outliers(self) -> "Dataset":
        """Make gaps of the outliers and of infinities, in place."""
        values = self.values
        if values.shape[1] > MAX_COLUMNS_WITH_GAPS:
            return self
        scalars = np.union1d(self.outside_arrays, list(self.factors)).astype(int)
        table = pd.DataFrame(values[:, scalars], columns=scalars)
        found = find_outliers(table.astype(dict.fromkeys(self.factors, object)))
        cells = [(x.row, x.column) for x in found] + [*map(tuple, np.argwhere(np.isinf(values)))]
        outliers = []
        for row, k in sorted(cells):
            outliers.append(Outlier(self.index[row], self.columns[k], float(values[row, k])))
            values[row, k] = np.nan
        return replace(self, outliers=tuple(outliers))

    def _without_slips(self) -> "Dataset":
        """Make gaps of the cells that the other rows contradict, in place."""
        scalars, outliers = self.scalars, list(self.outliers)
        if len(scalars) > MOST_SEARCHED:
            return self
        for slip in find_slips(self.values[:, scalars], self.factors_among(scalars)):
            row, k = slip.row, scalars[slip.column]
            value, self.values[row, k] = float(self.values[row, k]), np.nan
            outliers.append(
                Outlier(self.index[row], self.columns[k], value, "", float(slip.expected))
            )
        return replace(self, outliers=tuple(outliers))

    def _check_gaps(self) -> None:
        values = self.values
        if values.shape[1] > MAX_COLUMNS_WITH_GAPS:
            return require_finite(values, self.index, self.columns)
        require_finite(np.where(np.isnan(values), 0, values), self.index, self.columns)
        for k in np.flatnonzero((~np.isnan(values)).sum(axis=0) < MIN_ROWS):
            raise ValueError(f"column {self.columns[k]!r} has fewer than {MIN_ROWS} values")

    def _examined(self, slips: bool) -> "Dataset":
        """Find the scales and the relations. The terms of a row that misses a sum become gaps."""
        scalars, logarithmic = self.outside_arrays, self.logarithmic.copy()
        for k in np.setdiff1d(scalars, list(self.factors)):
            logarithmic[k] = is_logarithmic(self.values[:, k])
        searched = scalars if len(self.columns) > MOST_COLUMNS else slice(None)
        table, outliers = self.frame(searched), list(self.outliers)
        relations = tuple(find_relations(table, slips))
        for each in (x for x in relations if isinstance(x, Sum)):
            for row, k in product(np.flatnonzero(~each.holds(table)), self.locate(each.columns)):
                value, self.values[row, k] = float(self.values[row, k]), np.nan
                outliers.append(Outlier(self.index[row], self.columns[k], value, str(each)))
        return replace(self, logarithmic=logarithmic, relations=relations, outliers=tuple(outliers))

    @cached_property
    def inapplicable(self) -> list[tuple[int, int, int]]:
        """The columns that a level never has: their positions, their factors' and the codes."""
        if not self.factors or not (gaps := np.isnan(self.values)).any():
            return []
        found = []
        for k, factor in self.factors.items():
            levels = factor.indicators(self.values[:, k]) == 1
            is_absent = (levels.T.astype(float) @ ~gaps == 0) & levels.any(axis=0)[:, None]
            for code, column in np.argwhere(is_absent).tolist():
                others = gaps[~levels[:, is_absent[:, column]].any(axis=1), column]
                rate = (others.sum() + 1) / (len(others) + 2)
                if rate ** levels[:, code].sum() < _GAP_CHANCE:
                    found.append((column, k, code))
        return found

    def factors_among(self, columns: np.ndarray) -> dict[int, Factor]:
        """Return the factors of some columns, by their positions among those."""
        return {i: self.factors[k] for i, k in enumerate(columns) if k in self.factors}

    @cached_property
    def arrays(self) -> list[ArrayColumns]:
        """The sets of columns that are curves or fields."""
        return find_arrays(self.values, self.columns)

    @property
    def outside_arrays(self) -> np.ndarray:
        """The positions of the other columns, unless they are too many to search."""
        return scalar_columns(self.arrays, len(self.columns))

    @property
    def telling_relations(self) -> list[Relation]:
        """The relations but for the orderings within an array, which only describe its shape."""
        entries = [set(self.columns[x.positions]) for x in self.arrays if self.relations]
        return [
            each
            for each in self.relations
            if not (isinstance(each, Inequality) and any(x >= {*each.columns} for x in entries))
        ]

    @property
    def scalars(self) -> np.ndarray:
        """The positions of the columns that are factors, are in a relation, or are in no curve."""
        related = self.locate([name for each in self.relations for name in each.columns])
        return np.unique([*self.outside_arrays, *self.factors, *related]).astype(int)

    def take(self, rows: np.ndarray) -> "Dataset":
        """Return some rows, with all that was found of the columns."""
        return replace(self, values=self.values[rows], index=self.index[rows])

    def only(self, positions: np.ndarray) -> "Dataset":
        """Return some columns, with what was found of them alone."""
        names = self.columns[positions]
        return replace(
            self,
            values=self.values[:, positions],
            columns=names,
            logarithmic=self.logarithmic[positions],
            factors=self.factors_among(positions),
            outliers=tuple(each for each in self.outliers if each.column in names),
            relations=tuple(x for x in self.relations if set(x.columns).issubset(names)),
        )

    def rename(self, mapper: Callable[[Any], Hashable]) -> "Dataset":
        return replace(
            self,
            columns=self.columns.map(mapper),
            is_frame=True,
            outliers=tuple(replace(each, column=mapper(each.column)) for each in self.outliers),
            relations=tuple(each.rename(mapper) for each in self.relations),
        )

    def locate(self, names: Iterable[Hashable]) -> np.ndarray:
        """Return the positions of named columns."""
        names = [names] if isinstance(names, str) else list(names)
        positions = self.columns.get_indexer(pd.Index(names, tupleize_cols=False))
        for name in (name for name, position in zip(names, positions, strict=True) if position < 0):
            raise ValueError(unknown_name("column", name, self.columns[:1000]))
        return positions

    def require_numbers(self, positions: np.ndarray, what: str) -> None:
        for k in (k for k in self.factors if k in positions):
            raise ValueError(f"{what} takes numbers, and column {self.columns[k]!r} holds text")

    def wrap(self, values: np.ndarray) -> np.ndarray | pd.DataFrame:
        """Return rows in the form that the user gave, with gaps in what does not apply."""
        if self.inapplicable:
            values = values.copy()
            for column, factor, code in self.inapplicable:
                values[values[:, factor] == code, column] = np.nan
        return self.labelled(values) if self.is_frame else values

    def frame(self, columns: np.ndarray | slice) -> pd.DataFrame:
        """Return a copy of the columns at some positions."""
        return self.labelled(self.values[:, columns].copy(), columns)

    def labelled(
        self, values: np.ndarray, columns: np.ndarray | slice = slice(None)
    ) -> pd.DataFrame:
        """Return values of the columns at some positions, with names, and levels for codes."""
        table = pd.DataFrame(values, columns=self.columns[columns], copy=False)
        for k, factor in self.factors.items():
            if (name := self.columns[k]) in table:
                labels = factor.labels(table[name].to_numpy())
                table[name] = pd.Series(labels, dtype=object)
        return table

    def coded(self, table: pd.DataFrame) -> np.ndarray:
        """Return the values of a table that has some of the columns, with codes for levels."""
        table = table.copy()
        for k, factor in self.factors.items():
            if (name := self.columns[k]) in table:
                table[name] = factor.codes(table[name], name)
        for name in table.select_dtypes(exclude=["number", "bool"]):
            numbers = pd.to_numeric(table[name].astype(object), errors="coerce")
            for row, cell in table[name][numbers.isna() & table[name].notna()].items():
                raise ValueError(f"row {row}, column {name!r} holds {cell!r}, which is no number")
            table[name] = numbers
        return table.to_numpy(float, na_value=np.nan, copy=True)

    def roles(
        self, inputs: Iterable[Hashable], outputs: Iterable[Hashable] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of inputs and of outputs, which default to all other columns."""
        x = self.locate(inputs)
        y = np.delete(np.arange(len(self.columns)), x) if outputs is None else self.locate(outputs)
        if not len(x) or not len(y) or len(np.union1d(x, y)) < len(x) + len(y):
            raise ValueError("give at least one input and leave at least one output, each once")
        return x, y

    def split(
        self, points: Any, outputs: Iterable[Hashable] | None = None
    ) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """Return coded queries, and the positions of inputs and outputs, all in the data's order.

        The outputs default to the columns that the points lack, or have a gap in.
        """
        if isinstance(points, Mapping):
            if len({np.size(x) for x in points.values()} - {1}) > 1:
                raise ValueError("the columns of points must have one length, or be single values")
            arrays = np.broadcast_arrays(*(np.atleast_1d(unmasked(x)) for x in points.values()))
            points = pd.DataFrame(dict(zip(points, arrays, strict=True)))
        if not isinstance(points, pd.DataFrame):
            raise ValueError(f"points must be a DataFrame or a dict, not {type(points).__name__}")
        inputs = self.locate(points.columns)
        queries, inputs = points.iloc[:, np.argsort(inputs)], np.sort(inputs)
        values = self.coded(queries)
        require_finite(np.where(np.isnan(values), 0, values), queries.index, queries.columns)
        whole = inputs[~np.isnan(values).any(axis=0)]
        wanted = np.arange(len(self.columns)) if outputs is None else self.locate(outputs)
        wanted = np.setdiff1d(wanted, whole)
        if not len(inputs) or not len(wanted) or not queries.columns.is_unique:
            raise ValueError("give at least one input and leave at least one output, each once")
        return pd.DataFrame(values, queries.index, queries.columns), inputs, wanted


def check_shape(rows: int, width: int) -> None:
    if not MIN_ROWS <= rows <= MAX_ROWS:
        raise ValueError(f"the data have {rows:,} rows; learning takes {MIN_ROWS} to {MAX_ROWS:,}")
    if not 0 < rows * width <= MAX_VALUES:
        raise ValueError(
            f"the data have {rows * width:,} numbers; learning takes 1 to {MAX_VALUES:,}"
        )


def _numbers_and_codes(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[int, Factor]]:
    """Return the columns that can be learned, with codes for levels, and the factors' positions."""
    if not frame.columns.is_unique:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"more than one column is named {repeated!r}")
    frame, factors = frame.copy(deep=False), {}
    for name in frame.select_dtypes(["object", "string", "category"]):
        column = frame[name]
        if pd.api.types.infer_dtype(column.astype(object)) in _NUMBERS:
            frame[name] = pd.to_numeric(column.astype(object)).astype(float)
        elif factor := Factor.find(column):
            codes = factor.codes(column, name)
            # A remark on a few rows says nothing of the others.
            if np.isnan(codes).mean() <= (len(factor.levels) > 1) / 2:
                frame[name], factors[name] = codes, factor
    data = frame.select_dtypes(["number", "bool"], exclude=["complex", "timedelta"])
    if (is_empty := data.count() < MIN_ROWS).any():
        data = data.loc[:, ~is_empty]
    return data, {data.columns.get_loc(name): x for name, x in factors.items() if name in data}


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
