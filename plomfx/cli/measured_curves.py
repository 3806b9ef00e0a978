"""The forms in which a file may hold measured curves."""

import re

import numpy as np
import pandas as pd

from plomfx.io.names import find_name, listed
from plomfx.learning import ArrayLayout, Layout


def with_entries(table: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each specimen, whose curves have the runs' entries, and what was done."""
    curves = [each for each in layout.arrays.values() if each.abscissa is not None]
    for name in dict.fromkeys(each.abscissa_name for each in curves):
        if name and name not in layout.scalars and (column := find_name(name, table)):
            own = [each for each in curves if each.abscissa_name == name and len(each.shape) == 1]
            return _by_place(table, column, own, layout)
    notes = []
    for array in curves:
        pattern = rf"(?i)^{re.escape(array.name)}(?:\[\d+((?:,\d+)*)\])? at (\S+)$"
        parts = table.columns.to_series().str.extract(pattern)
        places = pd.to_numeric(parts[1], errors="coerce").dropna()
        if places.empty:
            continue
        # What follows an entry's first index, as ",1" in force[17,1], says which component it is.
        components = ["".join(f",{k}" for k in index) for index in np.ndindex(array.shape[1:])]
        own = pd.MultiIndex.from_arrays([places, parts[0][places.index].fillna("")])
        if own.has_duplicates or not own.levels[1].isin(components).all():
            raise ValueError(f"the columns of {array.name!r} do not fit its shape {array.shape}")
        wanted = pd.MultiIndex.from_product([own.levels[0], components])
        values = _numbers(table, places.index).set_axis(own, axis=1).reindex(columns=wanted)
        shaped = values.to_numpy().reshape(len(table), -1, *array.shape[1:])
        entries = array.flattened(shaped, own.levels[0]).set_axis(table.index)
        table = pd.concat([table.drop(columns=places.index), entries], axis=1)
        notes.append(_placed(array, entries))
    return table, notes


def _by_place(
    table: pd.DataFrame, column: str, curves: list[ArrayLayout], layout: Layout
) -> tuple[pd.DataFrame, list[str]]:
    """Read a table with a row for each place, as a test rig writes it.

    Either each curve has a column, and a new specimen begins where the abscissa starts again, or
    each specimen has a column of each curve.
    """
    table = table[_numbers(table, [column])[column].notna()]
    places, table = table[column].to_numpy(), table.drop(columns=column)
    found: dict[ArrayLayout, pd.DataFrame] = {}
    if named := {x: name for x in curves if (name := find_name(x.name, table))}:
        steps = np.sign(np.diff(places))
        specimen = np.append(0, np.cumsum(steps == -np.sign(steps.sum())))
        rows = pd.MultiIndex.from_arrays([specimen, table.groupby(specimen).cumcount()])
        for array, name in named.items():
            x, y = (
                pd.Series(np.ravel(v), rows).unstack() for v in (places, _numbers(table, [name]))
            )
            found[array] = array.flattened(y.to_numpy(), x.to_numpy())
        others = table.drop(columns=list(named.values())).groupby(specimen)
        # A column that holds one value for each specimen may be a learned number.
        rest = others.first().loc[:, (others.nunique() <= 1).all()]
        used, form = [*named.values(), *rest], f"one after another, as {column!r} starts again"
    else:
        numbers = [x for x in table.select_dtypes("number") if not find_name(x, layout.scalars)]
        used, rest, form = [], pd.DataFrame(), "one in each column"
        for array in sorted(curves, key=lambda x: -len(x.name)):
            own = [x for x in numbers if array.name.casefold() in x.casefold() and x not in used]
            if own := own or numbers * (len(curves) == 1):
                found[array] = array.flattened(table[own].to_numpy().T, places)
                used += own
    if len({len(x) for x in found.values()}) != 1:
        raise ValueError(
            f"beside {column!r}, give each specimen a column of each measured curve, with the "
            f"curve's name in its heading: {listed(x.name for x in curves)}"
        )
    specimens = pd.concat([rest, *found.values()], axis=1)
    notes = [f"read {len(specimens):,} specimens, {form}.", *(_placed(*x) for x in found.items())]
    if unused := [name for name in table if name not in used]:
        notes.append(f"not used: {listed(unused)}.")
    return specimens.set_axis(specimens.index + 1), notes


def _numbers(table: pd.DataFrame, names: "pd.Index | list[str]") -> pd.DataFrame:
    for name in table[names].dropna(axis=1, how="all").select_dtypes(exclude="number"):
        raise ValueError(f"the measured column {name!r} must hold numbers")
    return table[names].astype(float)


def _placed(array: ArrayLayout, entries: pd.DataFrame) -> str:
    return f"{array.name!r} gives {entries.shape[1]:,} of the runs' {array.size:,} entries."
