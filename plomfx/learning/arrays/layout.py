"""Where a study's numbers and arrays lie among the columns of one flat table."""

import itertools
import json
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plomfx.io import FieldMesh
from plomfx.io.finite import unmasked
from plomfx.learning.arrays.abscissae import interpolated, numbers_in, places_in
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
        if self.shape not in (values.shape, values.shape[1:]):
            remedy = f"; give {self.abscissa_name!r} too, if it differs" * bool(self.abscissa_name)
            raise ValueError(
                f"each {self.name!r} has the shape {self.shape}, not {values.shape}{remedy}"
            )
        rows = values.reshape(-1, self.size)
        return pd.DataFrame(rows, columns=self.columns, copy=False).dropna(axis=1, how="all")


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

    def columns(self, names: Iterable[Hashable], learned: pd.Index) -> list[Hashable]:
        """Replace each array's name by those of its entries that are ``learned``."""
        found: list[Hashable] = []
        for name in [names] if isinstance(names, str) else names:
            array = self.arrays.get(name) if isinstance(name, str) else None
            found += array.columns.intersection(learned, sort=False).tolist() if array else [name]
        return found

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
        return {name: x.to_numpy(copy=True) for name, x in table.loc[:, is_other].items()} | arrays

    def packed(self) -> dict[str, np.ndarray]:
        """Return all but the scalars, as the members of a file."""
        members, arrays = {}, []
        for k, array in enumerate(self.arrays.values()):
            abscissa = None if array.abscissa is None else array.abscissa.tolist()
            arrays.append([array.name, array.shape, abscissa, array.abscissa_name])
            if array.mesh:
                members[f"{MEMBER}/{k}"] = array.mesh.packed()
        text = json.dumps([arrays, self.variables, self.random_inputs, self.units])
        return members | {MEMBER: np.frombuffer(text.encode(), np.uint8)}

    @classmethod
    def unpacked(cls, members: Mapping[str, np.ndarray], columns: pd.Index) -> "Layout":
        described, variables, random_inputs, units = json.loads(members[MEMBER].tobytes())
        arrays = {}
        for k, (name, shape, abscissa, abscissa_name) in enumerate(described):
            packed = members.get(f"{MEMBER}/{k}")
            mesh = None if packed is None else FieldMesh.unpacked(packed.tobytes())
            abscissa = None if abscissa is None else np.array(abscissa)
            arrays[name] = ArrayLayout(name, tuple(shape), abscissa, abscissa_name, mesh)
            columns = columns.difference(arrays[name].columns, sort=False)
        return cls(list(columns), arrays, variables, random_inputs, Units(units))
