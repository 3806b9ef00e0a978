"""Reading the arrays that a solver printed or wrote."""

import csv
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plomfx.io import read_table
from plomfx.io.meshes import VTK_SUFFIXES, read_field
from plomfx.io.reading import MAX_TEXT_BYTES
from plomfx.io.reading.delimited import read_lines
from plomfx.runs.commands.readings import every_match
from plomfx.runs.commands.tables import SolverTable
from plomfx.runs.commands.templates import encoding_of
from plomfx.runs.lies_on import mesh_of

_BINARY_TABLES = (".npy", ".mat", ".xlsx", ".xlsm")


@dataclass(frozen=True)
class ArraySource:
    """Where a command's array is. With only a ``file``, it is that .npy file or that whole table.

    Args:
        file: By default, the command's ``results``.
        column: A table's column, by its name or its number from 1, or a list of columns.
        under: A regular expression for the headings of a table's blocks, in a file with others.
        every: A regular expression, each of whose matches gives one number in its group.
        array: A point or cell array of a .vtu or .pvtu file. It lies on that file's mesh.
    """

    file: str | None = None
    column: str | int | Sequence[str | int] | None = None
    every: str | None = None
    array: str | None = None
    under: str | None = None

    def __post_init__(self) -> None:
        if sum(x is not None for x in (self.column, self.every, self.array)) > 1:
            raise ValueError("give only one of column, every and array")
        is_binary = Path(self.file or "").suffix.lower() in _BINARY_TABLES
        if self.under is not None and (self.every or self.array or is_binary):
            raise ValueError("under is only for a table in a text file")
        if (self.array is not None) != (Path(self.file or "").suffix.lower() in VTK_SUFFIXES):
            raise ValueError('a .vtu file goes with the name of its array, as in array = "T"')


def read_arrays(
    sources: Mapping[str, ArraySource], path_of: Callable[[str | None], Path]
) -> dict[str, np.ndarray]:
    """Return each array, and the mesh of any that has one. ``path_of`` finds a source's file."""
    table_in, found = functools.cache(_table), {}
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
                wanted = [source.column] if isinstance(source.column, str | int) else source.column
                columns = table_in(path, source.under).columns(wanted)
                found[name] = columns[0] if len(columns) == 1 else np.column_stack(columns)
            if found[name].dtype.kind not in "biufc":
                raise ValueError("it is not an array of numbers")
        except (ValueError, EOFError, csv.Error) as error:
            # The run's folder is left out, so that runs that fail alike have the same cause.
            cause = str(error).removeprefix(f"{path}: ")
            raise ValueError(f"{name!r} cannot be read from {path.name}: {cause}") from None
    return found


def _table(path: Path, under: str | None) -> SolverTable:
    if path.suffix.lower() in _BINARY_TABLES:
        return SolverTable(read_table(path).frame.to_csv(index=False, na_rep="nan"))
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_TEXT_BYTES // 10**6} MB; use .npy")
    return SolverTable("".join(read_lines(path, [])), under)
