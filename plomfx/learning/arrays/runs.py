"""From a study, or from a user's table and arrays, to one flat table."""

import os
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from plomfx.io import FieldMesh
from plomfx.io.finite import unmasked
from plomfx.io.names import find_name, listed, unknown_name
from plomfx.learning.arrays.extent import Extent
from plomfx.learning.arrays.layout import ArrayLayout, Entries, Layout, ending_curves
from plomfx.learning.bookkeeping import without_bookkeeping
from plomfx.learning.dataset import MAX_COLUMNS_WITH_GAPS, MIN_ROWS, check_shape

if TYPE_CHECKING:
    from plomfx.runs import Family, StoredStudy

#: An entry that a larger share of the runs lack is not learned.
_MOST_GAPS = 0.2


def is_study(data: Any) -> bool:
    """Tell whether this is a folder, or a result such as ``propagate`` and ``optimize`` return."""
    is_result = not isinstance(data, pd.DataFrame) and hasattr(data, "runs")
    return isinstance(data, str | os.PathLike) or (is_result and hasattr(data, "arrays"))


@dataclass(frozen=True, eq=False)
class Runs:
    """Rows to learn from, in which each entry of an array is a column."""

    table: pd.DataFrame
    layout: Layout
    groups: np.ndarray | None
    #: Sentences about what was left out or changed.
    notes: list[str]

    @classmethod
    def unless_flat(cls, data: Any, groups: Any) -> "Runs | None":
        """Return the runs of a study, or of a dict that holds arrays."""
        if isinstance(data, cls):
            runs = data
        elif isinstance(data, Mapping) and any(_array(*item).ndim > 1 for item in data.items()):
            runs = cls.of_arrays(data, {}, {}, groups)._unstretched()
            groups = None
        elif is_study(data):
            runs = cls.of_study(data)._unstretched()
        else:
            return None
        return runs if groups is None else replace(runs, groups=groups)

    def _unstretched(self) -> "Runs":
        """Keep only the columns that mean the same in all rows, as those of a flat table must."""
        lost = [x for array in self.layout.arrays.values() for x in array.stretched_columns]
        if not lost:
            return self
        note = "A flat table has only the entries that all runs reach; plomfx.learn has the others."
        table = self.table.drop(columns=lost, errors="ignore")
        return replace(self, table=table, notes=[*self.notes, note])

    @classmethod
    def of_study(cls, study: Any, ignore: Collection[str] = ()) -> "Runs":
        """Take the full model's good runs from a folder or a result, but for some outputs."""
        stored, rows = _stored(study)
        table, groups, notes = without_bookkeeping(stored.runs)
        # The first note names the columns of the records, which only a table's reader has seen.
        notes = notes[1:]
        if stored.cheap:
            notes.append(f"Left out {stored.cheap:,} runs of a cheap model.")
        if stored.failed:
            notes.append(
                f"Left out {stored.failed:,} runs that failed: results describe the others."
            )
        names = [*table, *stored.arrays]
        ignored = {find_name(name, names) or name for name in ignore}
        for name in ignored.difference(names):
            raise ValueError(unknown_name("input or output", name, names))
        wanted = [x for x in stored.arrays if x not in ignored | stored.abscissae]
        families = [*map(_entries, _families(stored, wanted, rows, len(table), notes))]
        table = table.drop(columns=list(ignored), errors="ignore").reset_index(drop=True)
        if (is_infinite := table.isin([np.inf, -np.inf])).any(axis=None):
            notes.append(
                f"Infinite values are taken as gaps in {listed(table.columns[is_infinite.any()])}."
            )
            table = table.mask(is_infinite)
        runs = cls._flattened(table, families, groups, notes)
        variables, random_inputs = (
            [name for name in each if name in table]
            for each in (stored.variables, stored.random_inputs)
        )
        roles = Layout(
            runs.layout.scalars, runs.layout.arrays, variables, random_inputs, stored.units
        )
        return replace(runs, layout=roles)

    @classmethod
    def of_arrays(
        cls, data: Any, arrays: Mapping[str, Any], lies_on: Mapping[str, Any], groups: Any
    ) -> "Runs":
        """Take a table or a dict of columns, which may hold arrays too, and further arrays."""
        from plomfx.runs import Family, read_layouts

        if isinstance(data, Mapping):
            arrays = {name: x for name, x in data.items() if _array(name, x).ndim > 1} | {**arrays}
            data = {name: x for name, x in data.items() if np.ndim(x) <= 1}
        elif not isinstance(data, pd.DataFrame | pd.Series):
            raise ValueError(
                "give a study's folder or result, a DataFrame, or a dict of columns and arrays, "
                f"not a {type(data).__name__}"
            )
        table, families, places = pd.DataFrame(data), list[Family](), read_layouts(lies_on)
        for name in places.keys() - arrays.keys():
            raise ValueError(unknown_name("array", name, arrays))
        for name, given in arrays.items():
            if (values := _array(name, given)).dtype.kind not in "biuf" or values.ndim < 2:
                raise ValueError(
                    f"{name!r} must be real numbers with the shape (runs, ...), not "
                    f"{values.dtype} of shape {values.shape}"
                )
            table = table if table.shape[1] or families else pd.DataFrame(index=range(len(values)))
            if len(values) != len(table):
                raise ValueError(f"there are {len(table):,} runs, but {len(values):,} of {name!r}")
            families.append(_placed(Family(str(name), np.asarray(values, float)), places.get(name)))
        kept, groups, notes = without_bookkeeping(table.reset_index(drop=True), groups)
        if len(kept) < len(table):
            families = [replace(each, values=each.values[kept.index]) for each in families]
        kept = kept.set_axis(table.index[kept.index])
        return cls.of_table(kept, groups, notes, [*map(_entries, families)])

    @classmethod
    def of_table(
        cls, table: pd.DataFrame, groups: Any, notes: list[str], others: Sequence[Entries] = ()
    ) -> "Runs":
        """Take the columns of a curve as an array, if the rows start or end at different ones."""
        found = ending_curves(table)
        table = table.drop(columns=[x for array, _ in found for x in array.columns])
        return cls._flattened(table, [*found, *others], groups, notes)

    @classmethod
    def _flattened(
        cls, table: pd.DataFrame, families: Sequence[Entries], groups: Any, notes: list[str]
    ) -> "Runs":
        """Leave out the runs that lack an array, and the entries that too many runs lack."""
        has_all, used = np.ones(len(table), bool), []
        width = table.shape[1] + sum(array.size + 2 * (not array.mesh) for array, _ in families)
        check_shape(len(table), width)
        may_have_gaps = width <= MAX_COLUMNS_WITH_GAPS
        for array, values in families:
            if not array.mesh and (extent := Extent.find(values, array.abscissa)):
                array = replace(array, extent=extent)
            for name in table.columns.intersection([array.name, *array.bounds]):
                raise ValueError(f"{name!r} names both a column and an array or its end")
            if (has := np.isfinite(values).reshape(len(table), -1).any(axis=1)).mean() < 0.5:
                notes.append(f"{array.name!r} is not learned, since most runs lack it.")
                continue
            if extent := array.extent:
                bounds = extent.bounds_of(values)
                table = table.assign(**dict(zip(array.bounds, bounds.T, strict=True)))
                values = extent.stretched(values, array.spans(table))
                notes.append(
                    f"The runs' {array.name!r} cover different ranges, so each is learned whole, "
                    f"with {' and '.join(array.bounds)} as an output."
                )
            is_known = np.isfinite(values).reshape(len(table), -1)
            if not (may_have_gaps or is_known.all()):
                is_whole = is_known[:, is_known[has].mean(axis=0) >= 1 - _MOST_GAPS].all(axis=1)
                has &= is_whole | (is_whole[has].mean() < 1 - _MOST_GAPS)
            if count := (has_all & ~has).sum():
                notes.append(f"Left out {count:,} runs that lack {array.name!r}, or some of it.")
            has_all &= has
            used.append((array, values.reshape(is_known.shape), is_known))
        rows = slice(None) if has_all.all() else has_all
        table, arrays = table[rows], {}
        parts, most_gaps = [table], _MOST_GAPS * may_have_gaps
        for array, values, is_known in used:
            entries = pd.DataFrame(values[rows], table.index, array.columns, copy=False)
            if not is_known[rows].all():
                least = max(MIN_ROWS, (1 - most_gaps) * len(table))
                entries = entries.where(is_known[rows]).loc[:, is_known[rows].sum(axis=0) >= least]
            if lost := array.size - entries.shape[1]:
                notes.append(
                    f"Too many runs lack {lost:,} of the {array.size:,} entries of {array.name!r}, "
                    "so those are not learned, and are NaN in all results."
                )
            if lost < array.size:
                arrays[array.name] = array
                parts.append(entries)
        if groups is not None and np.shape(groups) == has_all.shape:
            groups = np.asarray(groups)[rows]
        return cls(pd.concat(parts, axis=1), Layout(list(table), arrays), groups, notes)


def _entries(family: "Family") -> Entries:
    place = family.abscissa, family.abscissa_name, family.mesh
    return ArrayLayout(family.name, family.values.shape[1:], *place), family.values


def _stored(study: Any) -> "tuple[StoredStudy, list[int] | None]":
    """Return a folder or a result in one form, and the rows of its arrays that count."""
    from plomfx import runs

    if isinstance(study, str | os.PathLike):
        if os.path.isfile(study):
            raise ValueError(
                f"{study} is a file; give a study's folder, or the table as a DataFrame"
            )
        return runs.read_study(os.fspath(study)), None
    table = runs.planners_table(study.runs).reset_index(drop=True)
    full = table[table[runs.FIDELITY] == 0]
    good = full[runs.succeeded(full)].dropna(axis="columns", how="all")
    designs = study.designs if hasattr(study, "designs") else [study.problem.variables]
    variables = list(dict.fromkeys(name for design in designs for name in design))
    random_inputs = [name for name in study.arrays.recorded_inputs if name not in variables]
    stored = runs.StoredStudy(
        good, len(full) - len(good), variables, random_inputs, [], study.arrays, study.units
    )
    return replace(stored, cheap=len(table) - len(full)), good.index.tolist()


def _families(
    study: "StoredStudy", names: list[str], rows: list[int] | None, count: int, notes: list[str]
) -> "Iterator[Family]":
    from plomfx.runs import family_of

    for name in names:
        check_shape(count, max(int(np.prod(x or 1)) for x in study.arrays.shapes(name, rows)) or 1)
        try:
            family = family_of(study.arrays, name, rows)
        except ValueError as error:
            notes.append(f"Not learned: {error}.")
        else:
            notes += family.notes
            yield family


def _array(name: Hashable, given: Any) -> np.ndarray:
    try:
        return unmasked(given)
    except ValueError:
        raise ValueError(
            f"the runs' {name!r} differ in shape; interpolate them on one abscissa"
        ) from None


def _placed(family: "Family", place: FieldMesh | Mapping[str, Any] | None) -> "Family":
    count = family.values.shape[1]
    if place is None:
        return family
    if isinstance(place, FieldMesh):
        try:
            place.has_on_cells(count)
        except ValueError as error:
            raise ValueError(f"{family.name!r} does not lie on its mesh: {error}") from None
        return replace(family, mesh=place)
    if len(place.get("values", ())) != count:
        raise ValueError(f"{family.name!r} must lie on a mesh, or on a row of {count:,} numbers")
    return replace(family, abscissa=np.array(place["values"]), abscissa_name=place["name"])
