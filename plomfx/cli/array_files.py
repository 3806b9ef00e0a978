"""The files of numbers, curves and fields: the one that the user named, and those beside it."""

import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.cli.common import check_disk
from plomfx.io import (
    FieldMesh,
    check_output,
    check_replaceable,
    replacing,
    write_arrays,
    write_fields,
    write_matlab,
    write_table,
    writing_into,
)
from plomfx.io.ownership import withdraw
from plomfx.learning import ArrayLayout

ARRAY_SUFFIXES = (".npz", ".vtu")
#: A larger array is no part of a table, and neither is a field.
_TABLE_ENTRIES = 10_000
#: A ParaView file is made in memory.
_MESH_VALUES = 100_000_000
#: One that the user did not name has up to so many rows of results, and so many values.
SHOWN_ROWS, _SHOWN_VALUES = 20, 20_000_000

Results = dict[str, np.ndarray]


@dataclass
class ArrayFiles:
    """What the format of the ``output`` cannot hold goes into files beside it."""

    output: Path
    arrays: Sequence[ArrayLayout]
    #: The rows of results, and how many numbers each has for an entry of an array.
    rows: int
    depth: int = 1

    def check(self, table_rows: int, table_columns: int) -> None:
        """Refuse, before any work, what could not be written."""
        values = self.rows * self.depth * sum(array.size for array in self.arrays)
        if self.suffix == ".vtu" and not self._meshes:
            raise ValueError("a .vtu file needs a field on a mesh; use .npz, .mat or .csv")
        if self.suffix == ".vtu" and self.rows * self._field_values > _MESH_VALUES:
            raise ValueError(
                f"a .vtu file takes {_MESH_VALUES:,} values, and these are "
                f"{self.rows * self._field_values:,}; ask for fewer, or use .npz"
            )
        if self.suffix == ".mat":
            check_output(self.output, values, 1)
        elif self._table:
            check_output(self._table, table_rows, table_columns)
        check_disk(self.output.parent, 16 * values)
        check_replaceable(self.output.parent, [path.name for path in self.beside])

    @property
    def suffix(self) -> str:
        return self.output.suffix.lower()

    @cached_property
    def tabled(self) -> list[ArrayLayout]:
        return [x for x in self.arrays if not x.mesh and x.size <= _TABLE_ENTRIES]

    @property
    def beside(self) -> list[Path]:
        paths = [self._table, self._archive, *self._meshes]
        return [path for path in paths if path and path != self.output]

    def collected(self, blocks: Iterable[Mapping[str, np.ndarray]]) -> Results:
        """Join blocks of rows. Arrays wait on disk, so that memory stays bounded."""
        results: Results = {}
        start = 0
        for block in blocks:
            for name, values in block.items():
                shape = self.rows, *values.shape[1:]
                if not start and values.ndim > 1 and values.dtype.kind == "f":
                    with tempfile.TemporaryFile(dir=self.output.parent) as file:
                        results[name] = np.memmap(file, float, "w+", shape=shape)
                elif not start:
                    results[name] = np.empty(shape, values.dtype)
                results[name][start : start + len(values)] = values
            start += len(values)
        return results

    def write(
        self,
        results: Results,
        table: Iterator[pd.DataFrame],
        table_rows: int,
        fields: Callable[[str, int], Iterator[tuple[str, np.ndarray]]],
    ) -> None:
        """``fields`` yields the results of a named array in one row, each with its own name."""
        folder, shown = self.output.parent, self.rows
        if self.suffix != ".vtu":
            shown = min(shown, SHOWN_ROWS, max(1, _SHOWN_VALUES // max(self._field_values, 1)))
        writers: dict[Path, Callable[[Path], Any]] = {}
        if self._table:
            writers[self._table] = lambda path: write_table(path, table, table_rows)
        if self._archive:
            write = write_matlab if self.suffix == ".mat" else write_arrays
            writers[self._archive] = lambda path: write(path, joined(results, *self._places()))
        for name, (mesh, own) in self._meshes.items():
            each = (x for array in own for row in range(shown) for x in fields(array.name, row))
            writers[name] = partial(write_fields, mesh=mesh, fields=dict(each))
        with replacing(self.output) as scratch:
            writers.pop(self.output)(scratch)
            earlier = [self._named(x).name for x in ("arrays.npz", "fields.vtu")]
            withdraw(folder, [self.output.with_suffix(".html").name, *earlier[self.is_whole :]])
            if writers:
                with writing_into(folder) as new:
                    for path, writer in writers.items():
                        writer(new / path.name)

    @property
    def is_whole(self) -> bool:
        """Whether the ``output`` holds all results."""
        return self.suffix in (".npz", ".mat")

    @property
    def _table(self) -> Path | None:
        if self.is_whole:
            return None
        return self._named("numbers.csv") if self.suffix == ".vtu" else self.output

    @property
    def _archive(self) -> Path | None:
        if self.is_whole:
            return self.output
        rest = [x for x in self.arrays if not (x.mesh and self.suffix == ".vtu")]
        return self._named("arrays.npz") if len(rest) > len(self.tabled) else None

    @cached_property
    def _meshes(self) -> dict[Path, tuple[FieldMesh, list[ArrayLayout]]]:
        """Each ParaView file, with its mesh and the fields on that."""
        found: dict[bytes, tuple[FieldMesh, list[ArrayLayout]]] = {}
        for array in self.arrays:
            if array.mesh:
                found.setdefault(array.mesh.packed().tobytes(), (array.mesh, []))[1].append(array)
        first = self.output if self.suffix == ".vtu" else self._named("fields.vtu")
        others = (self._named(f"fields{number}.vtu") for number in itertools.count(2))
        return dict(zip(itertools.chain([first], others), found.values(), strict=False))

    @property
    def _field_values(self) -> int:
        return self.depth * sum(array.size for array in self.arrays if array.mesh)

    def _named(self, ending: str) -> Path:
        return self.output.with_name(f"{self.output.stem}-{ending}")

    def _places(self) -> Iterator[Results]:
        for array in self.arrays:
            if array.mesh:
                yield {f"{array.name}_points": array.mesh.places(array.shape[0])}
            elif array.abscissa is not None:
                yield {f"{array.name}_{array.abscissa_name or 'abscissa'}": array.abscissa}


def joined(*parts: Mapping[str, Any]) -> dict[str, Any]:
    """Merge results, none of which may take another's name."""
    whole: dict[str, Any] = {}
    for part in parts:
        for name in whole.keys() & part.keys():
            raise ValueError(f"two results would be named {name!r}; rename that input or output")
        whole |= part
    return whole
