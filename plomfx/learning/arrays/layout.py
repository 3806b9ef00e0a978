"""Where a study's numbers and arrays lie among the columns of one flat table."""

import itertools
import json
import math
import os
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plomfx.columns import find_arrays
from plomfx.io import FieldMesh
from plomfx.io.finite import unmasked
from plomfx.learning.arrays.abscissae import LAST_NUMBER, interpolated, numbers_in, places_in
from plomfx.learning.arrays.extent import Extent
from plomfx.units import Units

#: Numbers and arrays by name. The first axis of each counts runs or points.
Named = dict[Any, np.ndarray]
#: The member of a saved model's file that holds its layout.
MEMBER = "layout"


@dataclass(frozen=True, eq=False)
class ArrayLayout:
    """One array's shape in a run, and what its first axis lies on."""

    name: str
    shape: tuple[int, ...]
    abscissa: np.ndarray | None = field(default=None, repr=False)
    abscissa_name: str = ""
    mesh: FieldMesh | None = field(default=None, repr=False)
    #: The names of the entries, if a user's table has given them some.
    names: pd.Index | None = field(default=None, repr=False)
    #: For curves that start or end at different places. Their columns hold them stretched.
    extent: Extent | None = field(default=None, repr=False)

    @classmethod
    def of_columns(cls, names: pd.Index) -> "ArrayLayout":
        """Take columns as a curve. Numbers in their names, if in order, are its abscissa."""
        return cls(f"{names[0]} to {names[-1]}", (len(names),), numbers_in(names), names=names)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def columns(self) -> pd.Index:
        """The names of its entries, such as ``force[17,1]``."""
        if self.names is not None:
            return self.names
        indices = itertools.product(*(map(str, range(count)) for count in self.shape))
        return pd.Index([f"{self.name}[{','.join(index)}]" for index in indices], dtype=object)

    def flattened(self, values: Any, places: Any = None) -> pd.DataFrame:
        """Return one such array, or several, with a column for each entry that any of them has.

        A curve may have ``places`` of its own. The labels of a Series or a DataFrame are those too.
        """
        if isinstance(values, pd.DataFrame | pd.Series):
            if values.index.name == self.abscissa_name:
                values, places = values.T, values.index
            labels = values.axes[-1]
            if labels.isin(self.columns).all():
                rows = pd.DataFrame(values).T if values.ndim == 1 else values
                return rows.astype(float).reset_index(drop=True).dropna(axis=1, how="all")
            places = places_in(labels) if places is None else places
        values = np.asarray(unmasked(values), float)
        if places is not None and self.abscissa is not None:
            curves = values[None] if values.ndim == len(self.shape) else values
            values = interpolated(
                self.name, curves, np.asarray(unmasked(places), float), self.abscissa
            )
        elif places is not None and not self.mesh:
            warnings.warn(
                f"The runs' {self.name!r} has no abscissa, so its values are read in order, "
                "whatever their labels. To have them interpolated, learn with lies_on.",
                stacklevel=2,
            )
        if self.shape not in (values.shape, values.shape[1:]):
            remedy = f"; give {self.abscissa_name!r} too, if it differs" * bool(self.abscissa_name)
            raise ValueError(
                f"each {self.name!r} has the shape {self.shape}, not {values.shape}{remedy}"
            )
        rows = values.reshape(-1, self.size)
        return pd.DataFrame(rows, columns=self.columns, copy=False).dropna(axis=1, how="all")

    @property
    def bounds(self) -> list[str]:
        """The names of the numbers that say where a run's curve starts and ends, if those vary."""
        words = [("starts", "ends")[side] for side in self.extent.sides] if self.extent else []
        return [f"{self.name}_{word}_at" for word in words]

    @cached_property
    def stretched_columns(self) -> pd.Index:
        """The entries that not all runs reach. Their columns hold other places in each run."""
        if not self.extent:
            return pd.Index([])
        return self.columns[~self.extent.is_common.repeat(self.size // self.shape[0])]

    def spans(self, table: pd.DataFrame) -> np.ndarray:
        """Return each row's first and last entry, from its ``bounds``."""
        assert self.extent
        return self.extent.spans(
            table.reindex(columns=self.bounds).to_numpy(float, na_value=np.nan)
        )

    def nearest_bounds(self, table: pd.DataFrame) -> np.ndarray:
        assert self.extent
        return self.extent.places[self.spans(table)[:, self.extent.sides]]

    def covers(self, table: pd.DataFrame) -> np.ndarray:
        assert self.extent
        return self.extent.covers(self.spans(table))


#: An array, and its values in all runs.
Entries = tuple[ArrayLayout, np.ndarray]


def ending_curves(table: pd.DataFrame) -> list[Entries]:
    """Return the curves among a table's columns that start or end at different ones."""
    numbers, found = table.select_dtypes("number"), list[Entries]()
    if not (numbers.isna().any(axis=None) and table.columns.is_unique):
        return found
    values = numbers.to_numpy(float, na_value=np.nan)
    # Few rows reach the last columns of such a curve, so each gap borrows from its neighbours.
    stems = numbers.columns.map(str).str.replace(LAST_NUMBER, "", regex=True)
    filled = pd.DataFrame(values.T).groupby(stems).ffill().groupby(stems).bfill().to_numpy().T
    is_fixed = (filled == filled[0]).all(axis=0)
    for positions in (x.positions for x in find_arrays(filled, numbers.columns) if x.is_curve):
        # A curve may begin with the same values in all rows, which correlate with nothing.
        while (k := positions[0] - 1) >= 0 and is_fixed[k] and stems[k] == stems[k + 1]:
            positions = np.append(k, positions)
        array, own = ArrayLayout.of_columns(numbers.columns[positions]), values[:, positions]
        if Extent.find(own, array.abscissa):
            name = os.path.commonprefix([*stems[positions]]).rstrip(" _-([=@") or "curve"
            is_free = name not in [*table, *(x.name for x, _ in found)]
            found.append((replace(array, name=name) if is_free else array, own))
    return found


@dataclass(frozen=True, eq=False)
class Layout:
    #: The columns that are single numbers or texts.
    scalars: Sequence[Hashable]
    arrays: Mapping[str, ArrayLayout]
    #: A study's design variables, and the random inputs that it recorded.
    variables: Sequence[str] = ()
    random_inputs: Sequence[str] = ()
    units: Units = field(default_factory=Units)

    @property
    def outputs(self) -> list[Hashable]:
        inputs = {*self.variables, *self.random_inputs}
        return [name for name in (*self.scalars, *self.arrays) if name not in inputs]

    def ending(self, names: Iterable[Hashable]) -> list[str]:
        """Return those names that are of curves whose ends vary."""
        return [x for x in map(str, names) if x in self.arrays and self.arrays[x].extent]

    def bounds(self, names: Iterable[Hashable]) -> list[str]:
        return [x for name in self.ending(names) for x in self.arrays[name].bounds]

    def columns(self, names: Iterable[Hashable], learned: pd.Index) -> list[Hashable]:
        """Replace each array's name by those of its entries that are ``learned``."""
        found: list[Hashable] = []
        for name in [names] if isinstance(names, str) else names:
            array = self.arrays.get(name) if isinstance(name, str) else None
            found += array.columns.intersection(learned, sort=False).tolist() if array else [name]
            for each in (x for x in self.arrays.values() if name in x.stretched_columns):
                raise ValueError(f"not all runs reach {name}; take all of {each.name!r} instead")
        return found

    def stretched(self, table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """Return points or measured rows as the runs were learned, and what that leaves out.

        Beyond the entries that all runs reach, a value has a place only if its end is known.
        """
        notices = []
        for array in self.arrays.values():
            if not (array.extent and table.columns.isin(array.stretched_columns).any()):
                continue
            is_open = table.reindex(columns=array.bounds).isna().any(axis=1).to_numpy()
            values = table.reindex(columns=array.columns).to_numpy(float, na_value=np.nan)
            entries = array.extent.stretched(values.reshape(-1, *array.shape), array.spans(table))
            entries = entries.reshape(values.shape)
            unplaced = np.ix_(is_open, array.columns.isin(array.stretched_columns))
            entries[unplaced] = np.nan
            if count := np.isfinite(values[unplaced]).sum():
                notices.append(
                    f"Not used: {count:,} values of {array.name!r} where some runs have none. To "
                    f"use them, also give {' and '.join(array.bounds)}."
                )
            own = pd.DataFrame(entries, table.index, array.columns).dropna(axis=1, how="all")
            table = pd.concat([table.drop(columns=array.columns, errors="ignore"), own], axis=1)
        return table, notices

    def flattened(self, named: Any) -> pd.DataFrame:
        """Return a table of some numbers and arrays. A single one is repeated in each row."""
        if isinstance(named, pd.DataFrame):
            return named
        if not isinstance(named, Mapping) or not named:
            raise ValueError(f"give a DataFrame, or a dict of numbers and arrays, not {named!r}")
        arrays = {name: self.arrays[name] for name in named if name in self.arrays}
        abscissae = {x.abscissa_name for x in arrays.values()} - {*self.scalars, *self.arrays}
        places = {name: x for name, x in named.items() if name in abscissae}
        parts = [
            arrays[name].flattened(x, places.get(arrays[name].abscissa_name))
            if name in arrays
            else pd.DataFrame({name: np.atleast_1d(unmasked(x))})
            for name, x in named.items()
            if name not in places
        ]
        if {len(part) for part in parts} - {1, count := max(map(len, parts))}:
            raise ValueError(f"{list(named)} must have one number of rows, or be single values")
        rows = np.arange(count)
        return pd.concat([x.iloc[rows % len(x)].set_axis(rows) for x in parts], axis=1)

    def restored(self, rows: pd.DataFrame | np.ndarray) -> Named:
        """Return a table's numbers and arrays. An entry that it has no column for is NaN."""
        table = pd.DataFrame(rows)
        arrays, is_other = {}, np.ones(table.shape[1], bool)
        for name, array in self.arrays.items():
            places = table.columns.get_indexer(array.columns)
            if (is_there := places >= 0).any():
                is_other[places[is_there]] = False
                values = np.array(table.iloc[:, places[is_there]], float, order="C")
                if not is_there.all():
                    values, known = np.full((len(table), array.size), np.nan), values
                    values[:, is_there] = known
                arrays[name] = values.reshape(len(table), *array.shape)
                if array.extent and set(array.bounds) <= set(table.columns):
                    arrays[name] = array.extent.restored(arrays[name], array.spans(table))
        return {name: x.to_numpy(copy=True) for name, x in table.loc[:, is_other].items()} | arrays

    def packed(self) -> dict[str, np.ndarray]:
        """Return all but the scalars, as the members of a file."""
        members, arrays = {}, []
        for k, array in enumerate(self.arrays.values()):
            abscissa, names = (
                x if x is None else x.tolist() for x in (array.abscissa, array.names)
            )
            extent = array.extent and [array.extent.places.tolist(), array.extent.knots]
            arrays.append([array.name, array.shape, abscissa, array.abscissa_name, names, extent])
            if array.mesh:
                members[f"{MEMBER}/{k}"] = array.mesh.packed()
        text = json.dumps([arrays, self.variables, self.random_inputs, self.units])
        return members | {MEMBER: np.frombuffer(text.encode(), np.uint8)}

    @classmethod
    def unpacked(cls, members: Mapping[str, np.ndarray], columns: pd.Index) -> "Layout":
        described, variables, random_inputs, units = json.loads(members[MEMBER].tobytes())
        arrays = {}
        for k, (name, shape, abscissa, abscissa_name, names, extent) in enumerate(described):
            packed = members.get(f"{MEMBER}/{k}")
            mesh = None if packed is None else FieldMesh.unpacked(packed.tobytes())
            abscissa = None if abscissa is None else np.array(abscissa)
            names = names and pd.Index(names)
            extent = extent and Extent(np.array(extent[0]), tuple(extent[1]))
            arrays[name] = ArrayLayout(
                name, tuple(shape), abscissa, abscissa_name, mesh, names, extent
            )
            columns = columns.difference(arrays[name].columns, sort=False)
        return cls(list(columns), arrays, variables, random_inputs, Units(units))
