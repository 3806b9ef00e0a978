"""Reading the arrays that a solver printed or wrote."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plomfx.io import Table, read_table
from plomfx.io.meshes import VTK_SUFFIXES, read_field
from plomfx.io.names import unknown_name
from plomfx.runs.commands.readings import every_match, read_number
from plomfx.runs.commands.templates import encoding_of
from plomfx.runs.lies_on import mesh_of


@dataclass(frozen=True)
class ArraySource:
    """Where a command's array is. With only a ``file``, it is that .npy file or that whole table.

    Args:
        file: By default, the command's ``results``.
        column: A table's column, by its name or its number from 1, or a list of columns.
        every: A regular expression, each of whose matches gives one number in its group.
        array: A point or cell array of a .vtu or .pvtu file. It lies on that file's mesh.
    """

    file: str | None = None
    column: str | int | Sequence[str | int] | None = None
    every: str | None = None
    array: str | None = None

    def __post_init__(self) -> None:
        if sum(x is not None for x in (self.column, self.every, self.array)) > 1:
            raise ValueError("give only one of column, every and array")
        if (self.array is not None) != (Path(self.file or "").suffix.lower() in VTK_SUFFIXES):
            raise ValueError('a .vtu file goes with the name of its array, as in array = "T"')


def read_arrays(
    sources: Mapping[str, ArraySource], path_of: Callable[[str | None], Path]
) -> dict[str, np.ndarray]:
    """Return each array, and the mesh of any that has one. ``path_of`` finds a source's file."""
    table_in, found = functools.cache(read_table), {}
    for name, source in sources.items():
        path = path_of(source.file)
        try:
            if source.array is not None:
                mesh, found[name] = read_field(path, source.array)
                found[mesh_of(name)] = mesh.packed()
            elif source.every is not None:
                content = path.read_bytes()
                text = content.decode(encoding_of(content), "replace")
                found[name] = np.array(every_match(name, source.every, text))
            elif source.column is None and path.suffix.lower() == ".npy":
                found[name] = np.atleast_1d(np.lib.format.open_memmap(path, "r"))
            else:
                found[name] = _columns(table_in(path), source.column)
            if found[name].dtype.kind not in "biufc":
                raise ValueError("it is not an array of numbers")
        except (ValueError, EOFError) as error:
            # The run's folder is left out, so that runs that fail alike have the same cause.
            cause = str(error).removeprefix(f"{path}: ")
            raise ValueError(f"{name!r} cannot be read from {path.name}: {cause}") from None
    return found


def _columns(table: Table, wanted: str | int | Sequence[str | int] | None) -> np.ndarray:
    names, columns = table.order or list(table.numbers), []
    chosen = [wanted] if isinstance(wanted, str | int) else wanted or range(1, len(names) + 1)
    # A first row such as "0 1" may pass for a header. It is one only if a column is named by it.
    first = {name: read_number(name) for name in names}
    has_header = None in first.values() or any(isinstance(each, str) for each in chosen)
    for each in chosen:
        if isinstance(each, int) and not 1 <= each <= len(names):
            raise ValueError(f"it has no column {each}, only {len(names)}")
        if (name := names[each - 1] if isinstance(each, int) else table.find(each)) is None:
            raise ValueError(unknown_name("column", each, names))
        if name in table.text and table.text[name].notna().any():
            raise ValueError(f"the column {name!r} holds text, and not only numbers")
        columns.append(np.array([first[name]] * (not has_header) + [*table.column(name)], float))
    return columns[0] if len(columns) == 1 else np.column_stack(columns)
