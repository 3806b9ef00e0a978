"""The outputs that are arrays, as rows of a store and as a result shows them."""

import contextlib
import hashlib
import json
import math
import sqlite3
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plomfx.io import FieldMesh
from plomfx.machine import check_memory
from plomfx.runs.lies_on import ABSCISSAE, LIES_ON, RECORDED_INPUTS, is_internal, is_shared, mesh_of
from plomfx.runs.outputs import RUN_ARRAY_BYTES
from plomfx.runs.store.database import Database
from plomfx.runs.store.schema import storable

#: The most bytes of arrays in a study with a folder, and in a study without one.
FOLDER_BYTES, TEMPORARY_BYTES = 10**10, 10**9
#: A result holds this many bytes of arrays itself, and so outlasts its folder.
_HELD_BYTES = 2**24
#: The run number of the rows that runs share, such as meshes, each under its digest.
_SHARED = -1
_Row = tuple[Any, ...]
_CONTENT = "SELECT content FROM arrays WHERE run = ? AND name = ? AND checksum = ?"


def array_allowance(planned: int, has_folder: bool) -> int:
    """Return the bytes of arrays that each of so many runs may keep."""
    share = (FOLDER_BYTES if has_folder else TEMPORARY_BYTES) // max(planned, 1)
    return min(RUN_ARRAY_BYTES, share)


def array_rows(run: int, arrays: Mapping[str, np.ndarray]) -> tuple[Iterator[_Row], list[_Row]]:
    """Return a run's own rows, and the shared ones, of which it keeps only the digests."""
    shared = {name: shared_row(x) for name, x in arrays.items() if is_shared(name)}
    digests = {name: np.frombuffer(row[1].encode(), np.uint8) for name, row in shared.items()}
    return (_row(run, *item) for item in {**arrays, **digests}.items()), [*shared.values()]


def shared_row(packed: np.ndarray) -> _Row:
    return _row(_SHARED, hashlib.sha256(packed.tobytes()).hexdigest(), packed)


def _row(run: int, name: str, array: np.ndarray) -> _Row:
    content, shape = array.tobytes(), json.dumps(array.shape)
    return run, storable(name), array.dtype.str, shape, zlib.crc32(content), content


class _Entry(NamedTuple):
    """An array's row, but for its content."""

    run: int
    name: str
    dtype: np.dtype
    shape: tuple[int, ...]
    checksum: int

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Arrays(Mapping[str, np.ndarray]):
    """The outputs that are arrays, by name, each with the shape (runs, ...).

    The first axis follows the rows of the table of runs. A run that failed or gave no such array
    has NaN, and a run whose array is shorter than others is filled up with NaN. Whole numbers then
    become floats. Large arrays stay on disk, and are read each time that they are asked for.
    """

    def __init__(self, database: Database | None = None, numbers: Sequence[int] = ()) -> None:
        self._numbers = [*map(int, numbers)]
        self._entries = _entries(database, {*self._numbers, _SHARED}) if database else {}
        self._names = [
            name for name, x in self._entries.items() if not (is_internal(name) or _SHARED in x)
        ]
        #: For some arrays, the "name" of an abscissa with any given "values", or a "mesh".
        self.lies_on: dict[str, Any] = database.settings.get(LIES_ON, {}) if database else {}
        #: The outputs, of any kind, that are a simulator's random inputs.
        self.recorded_inputs = database.settings.get(RECORDED_INPUTS, []) if database else []
        self._database, self._path = database, database.path if database else None
        self._held: dict[_Entry, bytes] = {}
        self._succeeded = set[int]()
        if database and self._entries:
            done = database.query("SELECT run FROM runs WHERE status = 'done'")
            self._succeeded = {run for (run,) in done}.intersection(self._numbers)
        if sum(entry.size for entry in self._all_entries()) <= _HELD_BYTES:
            self._held, self._database, self._path = self._contents(), None, None
        for digest in self._digests(ABSCISSAE, None) if ABSCISSAE in self else ():
            self.lies_on = json.loads(self._shared(digest)) | self.lies_on

    def __getitem__(self, name: str) -> np.ndarray:
        entries = self._entries[name].values()
        shapes, dtypes = {x.shape for x in entries}, {x.dtype for x in entries}
        if len({len(shape) for shape in shapes}) > 1:
            raise ValueError(
                f"{name!r} has the shape {min(shapes, key=len)} in one run and "
                f"{max(shapes, key=len)} in another; arrays.each({name!r}) gives each run's own"
            )
        if lacking := len(self._succeeded - self._entries[name].keys()):
            warnings.warn(
                f"{lacking:,} of the runs that succeeded have no {name!r}, and get NaN: they "
                "returned none, or one too large to keep, or date from a release that kept none",
                stacklevel=2,
            )
        has_gaps = len(shapes) > 1 or len(entries) < len(set(self._numbers))
        dtype = np.result_type(*dtypes)
        dtype = np.dtype(float) if has_gaps and dtype.kind in "biu" else dtype
        shape = (len(self._numbers), *map(max, zip(*shapes, strict=True)))
        check_memory(math.prod(shape) * dtype.itemsize, f"{name!r}, with the shape {shape},")
        stacked = np.full(shape, np.nan, dtype) if has_gaps else np.empty(shape, dtype)
        for row, array in enumerate(self.each(name)):
            if array is not None:
                stacked[row][tuple(map(slice, array.shape))] = array
        return stacked

    def each(self, name: str, rows: Sequence[int] | None = None) -> Iterator[np.ndarray | None]:
        """Yield each run's array as it was returned, or None. Only one is in memory at a time.

        Args:
            rows: The positions of some runs in the table of runs, in place of all.
        """
        for entry in self._of(name, rows):
            if entry is None:
                yield None
            else:
                yield np.frombuffer(self._content(entry), entry.dtype).reshape(entry.shape).copy()

    @property
    def run_count(self) -> int:
        return len(self._numbers)

    def shapes(self, name: str, rows: Sequence[int] | None = None) -> list[tuple[int, ...] | None]:
        return [entry and entry.shape for entry in self._of(name, rows)]

    def is_complex(self, name: str) -> bool:
        return any(entry.dtype.kind == "c" for entry in self._entries[name].values())

    def is_constant(self, name: str, rows: Sequence[int] | None = None) -> bool:
        """Tell whether all the runs that have an array have the very same one."""
        return len({(x.shape, x.dtype, x.checksum) for x in self._of(name, rows) if x}) == 1

    @cached_property
    def abscissae(self) -> dict[str, str]:
        """The output that each array lies on, if any.

        Unless the simulator says what a varying array lies on, that is the one row of its length
        that rises and is the same in all runs, if there is just one.
        """
        found = {name: x["name"] for name, x in self.lies_on.items() if x.keys() == {"name"}}
        plain = [name for name in self if not (name in self.lies_on or self.has_mesh(name))]
        rising = {}
        for name in filter(self.is_constant, plain):
            row = next(x for x in self.each(name) if x is not None)
            if row.ndim == 1 and len(row) > 1 and (row[1:] > row[:-1]).all():
                rising[name] = {len(row)}
        for name in (name for name in plain if rising and not self.is_constant(name)):
            lengths = {shape[0] for shape in self.shapes(name) if shape}
            if len(alike := [x for x in rising if rising[x] == lengths]) == 1:
                found[name] = alike[0]
        return found

    def has_mesh(self, name: str) -> bool:
        return mesh_of(name) in self or "mesh" in self.lies_on.get(name, {})

    def mesh(self, name: str, rows: Sequence[int] | None = None) -> FieldMesh | None:
        """Return the mesh that an array lies on, if any. Raise if the runs do not share one."""
        if not self.has_mesh(name):
            return None
        if mesh_of(name) in self:
            own = self._digests(mesh_of(name), rows)
        else:
            own = {self.lies_on[name]["mesh"]}
        if len(own) > 1:
            raise ValueError(
                f"they have {len(own):,} different meshes, so a node is not the same point in "
                "each. Keep the mesh fixed, or take values along a line or at points"
            )
        return FieldMesh.unpacked(self._shared(own.pop())) if own else None

    def _digests(self, name: str, rows: Sequence[int] | None) -> set[str]:
        return {x.tobytes().decode() for x in self.each(name, rows) if x is not None}

    def _shared(self, digest: str) -> bytes:
        return self._content(self._entries[digest][_SHARED])

    def _of(self, name: str, rows: Sequence[int] | None) -> Iterator[_Entry | None]:
        numbers = self._numbers if rows is None else (self._numbers[row] for row in rows)
        return map(self._entries[name].get, numbers)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<arrays {list(self)} of {len(self._numbers)} runs>"

    def __getstate__(self) -> dict[str, Any]:
        """Another process can read a study's folder, but not this one's temporary file."""
        held = self._held if self._path else self._contents()
        return vars(self) | {"_database": None, "_held": held}

    def _all_entries(self) -> list[_Entry]:
        return [entry for entries in self._entries.values() for entry in entries.values()]

    def _contents(self) -> dict[_Entry, bytes]:
        return {entry: self._content(entry) for entry in self._all_entries()}

    def _content(self, entry: _Entry) -> bytes:
        if entry in self._held:
            return self._held[entry]
        key = entry.run, entry.name, entry.checksum
        if self._database and self._database.is_open:
            rows = self._database.query(_CONTENT, *key)
        else:
            rows = _query_file(Path(str(self._path)), key)
        if not rows or zlib.crc32(rows[0][0]) != entry.checksum:
            raise ValueError(f"{self._path} no longer holds {entry.name!r} of run {entry.run}")
        return rows[0][0]


def _entries(database: Database, runs: set[int]) -> dict[str, dict[int, _Entry]]:
    found: dict[str, dict[int, _Entry]] = {}
    query = "SELECT run, name, dtype, shape, checksum FROM arrays ORDER BY run, rowid"
    for run, name, dtype, shape, checksum in database.query(query):
        if run in runs:
            entry = _Entry(run, name, np.dtype(dtype), tuple(json.loads(shape)), checksum)
            found.setdefault(name, {})[run] = entry
    return found


def _query_file(path: Path, key: tuple[int, str, int]) -> list[Any]:
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as file:
            return file.execute(_CONTENT, key).fetchall()
    except sqlite3.DatabaseError as error:
        raise ValueError(f"cannot read the arrays in {path}: {error}") from None
