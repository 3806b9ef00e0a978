"""gmsh's MSH files, of versions 1 to 4.1, as text or binary.

gmsh itself is not used: it runs as a script any file that it does not recognize, and it needs
graphics libraries that a server may lack.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from plomfx.io.cells import UnusableMesh, equal_records, members_by_value
from plomfx.io.gmsh_cells import Elements, element_dimension, element_type, gmsh_blocks, gmsh_mesh
from plomfx.io.listing import Listing
from plomfx.io.mesh import Mesh

_SECTION = re.compile(rb"\s*\$(\w+)[ \t\r]*\n")
_PHYSICAL_NAME = re.compile(rb'(?:(\d)\s+)?(-?\d+)\s+"?(.*?)"?')


def read_msh(path: Path) -> Mesh:
    file = _whole_file(path)
    return gmsh_mesh(np.concatenate(file.tags), np.vstack(file.points), file.elements, file.names)


def list_msh(path: Path) -> Listing:
    file = _whole_file(path)
    tags = np.concatenate(file.tags)
    blocks = gmsh_blocks(tags, ((kind, nodes, {}) for kind, _, nodes in file.listed), {})
    numbers = np.concatenate([numbers for _, numbers, _ in file.listed])
    return Listing.of(np.vstack(file.points), tags, blocks, numbers)


def _whole_file(path: Path) -> "_File":
    file = _File(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    if not file.tags or not file.elements:
        raise UnusableMesh("it has no nodes or no cells; in gmsh, mesh the model before saving it")
    if len(file.partitions) < file.partition_count:
        raise UnusableMesh(
            f"it holds only {len(file.partitions)} of a mesh's {file.partition_count} partitions; "
            "save them in one file, with Mesh.PartitionSplitMeshFiles = 0"
        )
    return file


class _TextNumbers:
    """The numbers of a section, taken in turn. A type is NumPy's code for it in a binary file."""

    def __init__(self, text: bytes, dtype: type) -> None:
        self.rest: np.ndarray
        try:
            self.rest = np.fromstring(text, dtype, sep=" ") if text.strip() else np.empty(0, dtype)
        except ValueError:
            raise ValueError("it has text in place of a number") from None

    def take(self, code: str, count: int) -> np.ndarray:
        if not 0 <= count <= len(self.rest):
            raise ValueError("a section has fewer numbers than it announces")
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken if code == "f8" else taken.astype(np.int64, copy=False)

    def tagged_rows(self, count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        rows = self.take("f8", count * (1 + width)).reshape(count, 1 + width)
        return rows[:, 0], rows[:, 1:]

    def all_integers(self) -> np.ndarray:
        return self.take("i4", len(self.rest))

    def is_spent(self) -> bool:
        return not len(self.rest)


class _BinaryNumbers:
    def __init__(self, data: bytes, byte_order: Literal["<", ">"]) -> None:
        self.rest, self.byte_order = memoryview(data), byte_order

    def _take(self, dtype: np.dtype, count: int) -> np.ndarray:
        if not 0 <= (size := int(count) * dtype.itemsize) <= len(self.rest):
            raise ValueError("a section has fewer numbers than it announces")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return np.frombuffer(taken, dtype.newbyteorder(self.byte_order))

    def take(self, code: str, count: int) -> np.ndarray:
        return self._take(np.dtype(code), count).astype(float if code == "f8" else np.int64)

    def tagged_rows(self, count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        rows = self._take(np.dtype([("tag", "i4"), ("values", "f8", (width,))]), count)
        return rows["tag"], rows["values"]

    def all_integers(self) -> np.ndarray:
        return self.take("i4", len(self.rest) // 4)

    def is_spent(self) -> bool:
        return not bytes(self.rest).strip()


_Numbers = _TextNumbers | _BinaryNumbers


def _sections(data: bytes) -> Iterator[tuple[str, bytes]]:
    start = 0
    while found := _SECTION.match(data, start):
        closing = re.compile(rb"\$(?:End|END)" + found[1] + rb"\b").search(data, found.end())
        if not closing:
            raise ValueError(f"its section ${found[1].decode()} has no end")
        yield found[1].decode(), data[found.end() : closing.start()]
        # gmsh allows remarks between sections.
        start = data.find(b"\n$", closing.end()) % (len(data) + 1)
    if not start or data[start:].strip():
        raise ValueError("a section such as $Nodes should start here: " + repr(data[start:][:30]))


class _File:
    """What the sections say. Those that hold results or periodicity do not change the mesh."""

    def __init__(self, data: bytes) -> None:
        self.version, self.size = 1.0, "u8"
        #: That of a binary file.
        self.byte_order: Literal["<", ">"] | None = None
        self.tags: list[np.ndarray] = []
        self.points: list[np.ndarray] = []
        self.elements: list[Elements] = []
        #: The type, the numbers and the nodes of the same cells, in the file's order.
        self.listed: list[tuple[int, np.ndarray, np.ndarray]] = []
        self.names: dict[tuple[int, int], bytes] = {}
        #: The physical groups and the partitions of each entity, by dimension and tag.
        self.entities: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}
        self.partition_count, self.partitions = 0, set[int]()
        for name, content in _sections(data):
            self._read(name, content)

    def _read(self, name: str, content: bytes) -> None:
        is_nodes = name in ("Nodes", "ParametricNodes", "NOD", "NOE")
        if name == "MeshFormat":
            return self._format(content)
        if name == "PhysicalNames":
            return self._names(content)
        if name in ("Entities", "PartitionedEntities") and self.version >= 3:
            numbers = self._numbers(content, float, is_text=self.version < 4)
            self._entities(numbers, is_partitioned=name != "Entities")
        elif not is_nodes and name not in ("Elements", "ELM"):
            return None
        elif self.version >= 4:
            numbers = self._numbers(content, float if is_nodes else np.int64)
            (self._node_blocks if is_nodes else self._element_blocks)(numbers)
        else:
            count, _, content = content.lstrip().partition(b"\n")
            numbers = self._numbers(content, float if is_nodes else np.int64)
            if is_nodes:
                self._node_list(numbers, int(count), has_entities=name == "ParametricNodes")
            else:
                self._element_list(numbers, int(count))
        if not numbers.is_spent():
            raise ValueError(f"its section ${name} has more numbers than it announces")
        return None

    def _numbers(self, content: bytes, dtype: type, is_text: bool = False) -> _Numbers:
        if is_text or not self.byte_order:
            return _TextNumbers(content, dtype)
        return _BinaryNumbers(content, self.byte_order)

    def _format(self, content: bytes) -> None:
        line, _, one = content.lstrip().partition(b"\n")
        version, is_binary, size = line.split()
        self.version = float(version)
        if not 1 <= self.version <= 4.1:
            raise UnusableMesh(f"its version is {self.version:g}; the known ones are 1 to 4.1")
        if int(is_binary):
            self.byte_order = "<" if one.startswith(b"\1") else ">"
            self.size = f"u{int(size)}"

    def _names(self, content: bytes) -> None:
        for line in filter(None, map(bytes.strip, content.strip().splitlines()[1:])):
            if not (found := _PHYSICAL_NAME.fullmatch(line)):
                raise ValueError(f"this is not a physical name: {line!r}")
            for dimension in [int(found[1])] if found[1] else range(4):
                self.names[dimension, abs(int(found[2]))] = found[3]

    def _entities(self, numbers: _Numbers, is_partitioned: bool) -> None:
        def tags() -> np.ndarray:
            return numbers.take("i4", numbers.take(self.size, 1)[0])

        if is_partitioned:
            self.partition_count, ghosts = numbers.take(self.size, 2)
            numbers.take("i4", 2 * ghosts)
        for dimension, count in enumerate(numbers.take(self.size, 4)):
            for _ in range(count):
                (tag,), parent_dimension = numbers.take("i4", 1), dimension
                partitions = np.empty(0, dtype=int)
                if is_partitioned:
                    parent_dimension, partitions = numbers.take("i4", 2)[0], tags()
                if self.version >= 4:
                    numbers.take("f8", 6 if dimension or self.version < 4.1 else 3)
                # Version 3 lists an entity's boundary before its groups, and version 4 after.
                lists = [tags() for _ in range(2 if dimension else 1)]
                groups = np.abs(lists[0 if self.version >= 4 else -1])
                # A cut between partitions carries the groups of the entity that it cuts.
                is_cut = parent_dimension != dimension
                self.entities[dimension, tag] = groups[:0] if is_cut else groups, partitions

    def _node_list(self, numbers: _Numbers, count: int, has_entities: bool) -> None:
        if self.version < 3 and not has_entities:
            return self._add_nodes(*numbers.tagged_rows(count, 3))
        for _ in range(count):
            self._add_nodes(*numbers.tagged_rows(1, 3))
            if self.version < 3:
                numbers.take("f8", numbers.take("i4", 2)[0] % 3)
            elif numbers.take("i4", 1)[0]:
                (dimension,) = numbers.take("i4", 1)
                numbers.take("f8" if dimension < 3 else "i4", dimension)
        return None

    def _add_nodes(self, tags: np.ndarray, coordinates: np.ndarray) -> None:
        self.tags.append(tags)
        self.points.append(coordinates[:, :3])

    def _blocks(self, numbers: _Numbers) -> Iterator[tuple[int, int, int, int]]:
        """Give each block's dimension, entity, type or flag, and length."""
        for _ in range(numbers.take(self.size, 4 if self.version >= 4.1 else 2)[0]):
            first, second, kind = numbers.take("i4", 3).tolist()
            dimension, entity = (first, second) if self.version >= 4.1 else (second, first)
            yield dimension, entity, kind, int(numbers.take(self.size, 1)[0])

    def _node_blocks(self, numbers: _Numbers) -> None:
        for dimension, _, is_parametric, count in self._blocks(numbers):
            width = 3 + dimension * is_parametric
            if self.version < 4.1:
                self._add_nodes(*numbers.tagged_rows(count, width))
            else:
                tags = numbers.take(self.size, count)
                self._add_nodes(tags, numbers.take("f8", count * width).reshape(count, width))

    def _element_blocks(self, numbers: _Numbers) -> None:
        for _, entity, kind, count in self._blocks(numbers):
            width = 1 + element_type(kind)[1]
            rows = numbers.take(self.size if self.version >= 4.1 else "i4", count * width)
            rows = rows.reshape(count, width)
            self._add_entity(kind, entity, rows[:, 1:])
            self.listed.append((kind, rows[:, 0], rows[:, 1:]))

    def _add_entity(self, kind: int, entity: int, nodes: np.ndarray) -> None:
        groups, partitions = self.entities.get(
            (element_dimension(kind), entity), (np.empty(0),) * 2
        )
        if len(partitions) == 1:
            self.partitions.add(partitions[0])
        self.elements.append((kind, nodes, dict.fromkeys(map(int, groups), np.arange(len(nodes)))))

    def _element_list(self, numbers: _Numbers, count: int) -> None:
        """A cell names its entity in version 3. Before, it is listed once for each group."""
        found: dict[int, list[np.ndarray]] = {}
        for table in equal_records(numbers.all_integers(), self._layout):
            labels = table[:, 0]
            if self.version >= 3:
                kind = int(table[0, 1])
                owners, nodes = table[:, 2], table[:, 4 : 4 + element_type(kind)[1]]
            else:
                if self.byte_order:
                    kind, cells, tags = table[0, :3].tolist()
                    table = table[:, 3:].reshape(len(table) * cells, -1)
                    labels, table = table[:, 0], table[:, 1:]
                else:
                    kind = int(table[0, 1])
                    table = table[:, 3 if self.version >= 2 else 2 :]
                tags = table.shape[1] - element_type(kind)[1]
                owners, nodes = np.abs(table[:, 0]) * bool(tags), table[:, tags:]
            found.setdefault(kind, []).append(np.column_stack([owners, nodes]))
            self.listed.append((kind, labels, nodes))
            count -= len(nodes)
        if count:
            raise ValueError("it has not as many cells as it announces")
        for kind, tables in found.items():
            rows = np.vstack(tables)
            members = members_by_value(rows[:, 0])
            if self.version < 3:
                self.elements.append((kind, rows[:, 1:], {n: x for n, x in members.items() if n}))
                continue
            for entity, own in members.items():
                self._add_entity(kind, entity, rows[own, 1:])

    def _layout(self, record: np.ndarray) -> tuple[int, list[int]]:
        head = record[:4].tolist()
        if self.version >= 3:
            return 4 + head[3], [1, 3]
        if self.version < 2:
            return 5 + element_type(head[1])[1], [1]
        if self.byte_order:
            return 3 + head[1] * (1 + head[2] + element_type(head[0])[1]), [0, 1, 2]
        return 3 + head[2] + element_type(head[1])[1], [1, 2]
