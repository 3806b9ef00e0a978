"""The mesh that a field lies on, and files of fields for ParaView. Neither needs VTK."""

import base64
import dataclasses
import io
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np

from plomfx.io.files import replacing
from plomfx.io.mesh import CELL_TYPES, in_space
from plomfx.io.names import look_up

LAGRANGE_HEXAHEDRON = 72
_VTK_NUMBERS = {"vertex": 1, "line": 3} | {name: x.vtk_number for name, x in CELL_TYPES.items()}


@dataclasses.dataclass(frozen=True, eq=False)
class FieldMesh:
    """Nodes and cells as VTK has them, in the order of a field's first axis."""

    #: Shape (nodes, 3).
    points: np.ndarray
    #: The nodes of all cells in turn, where each cell's end, and each cell's VTK type.
    connectivity: np.ndarray
    offsets: np.ndarray
    types: np.ndarray
    #: Whether a field is on the cells, if there are just as many of those as of nodes.
    prefers_cells: bool = False

    def __post_init__(self) -> None:
        nodes = self.connectivity
        if len(nodes) and not 0 <= nodes.min() <= nodes.max() < len(self.points):
            raise ValueError("some cells refer to nodes that the mesh does not have")

    @classmethod
    def of(cls, mesh: Any) -> "FieldMesh":
        """Take a mesh in any of these forms.

        - the ``Mesh`` that ``read_mesh`` gives;
        - points and cells, as in ``(points, {"triangle": cells})``;
        - cells, types and points, as ``dolfinx.plot.vtk_mesh`` and ``vtk_arrays`` give them.
        """
        if isinstance(mesh, FieldMesh):
            return mesh
        if isinstance(mesh, tuple) and len(mesh) == 3:
            rows = np.reshape(mesh[0], (len(mesh[1]), -1))[:, 1:]
            offsets = rows.shape[1] * np.arange(1, len(rows) + 1)
            return cls(in_space(mesh[2]), rows.ravel(), offsets, np.asarray(mesh[1]))
        points, given = mesh if isinstance(mesh, tuple) else (mesh.points, mesh.blocks)
        blocks = [
            (look_up(_VTK_NUMBERS, kind, "type of cell"), np.asarray(cells, int))
            for kind, cells in (given.items() if isinstance(given, Mapping) else given)
        ]
        return cls(
            in_space(np.reshape(points, (len(points), -1))),
            np.concatenate([x.ravel() for _, x in blocks]),
            np.concatenate([np.full(len(x), x.shape[1]) for _, x in blocks]).cumsum(),
            np.concatenate([np.full(len(x), kind) for kind, x in blocks]),
        )

    def has_on_cells(self, count: int) -> bool:
        """Tell whether so many values are those of the cells, or else of the nodes."""
        nodes, cells = len(self.points), len(self.types)
        if count not in (nodes, cells):
            raise ValueError(
                f"it has {count:,} rows, and its mesh has {nodes:,} nodes and {cells:,} cells"
            )
        return count == cells and (count != nodes or self.prefers_cells)

    def places(self, count: int) -> np.ndarray:
        """Return the point of each of so many values: a node, or the mean of a cell's nodes."""
        if not self.has_on_cells(count):
            return self.points
        sizes = np.diff(self.offsets, prepend=0)
        sums = np.add.reduceat(self.points[self.connectivity], self.offsets - sizes)
        return sums / sizes[:, None]

    def with_cells(self, cells: np.ndarray) -> "FieldMesh":
        """Return it with these cells, in this order."""
        sizes = np.diff(self.offsets, prepend=0)[cells]
        ends = sizes.cumsum()
        places = np.arange(ends[-1]) + np.repeat(self.offsets[cells] - ends, sizes)
        return FieldMesh(self.points, self.connectivity[places], ends, self.types[cells])

    def with_nodes(self, order: np.ndarray) -> "FieldMesh":
        """Return it with its nodes in another order."""
        nodes = np.argsort(order)[self.connectivity]
        return FieldMesh(self.points[order], nodes, self.offsets, self.types)

    def packed(self) -> np.ndarray:
        """Return it as bytes, which are the same for equal meshes."""
        buffer = io.BytesIO()
        for value, dtype in zip(vars(self).values(), ("<f8", "<i4", "<i8", "u1", "?"), strict=True):
            np.save(buffer, np.asarray(value, dtype, order="C"))
        return np.frombuffer(buffer.getvalue(), np.uint8)

    @classmethod
    def unpacked(cls, content: bytes) -> "FieldMesh":
        buffer = io.BytesIO(content)
        points, connectivity, offsets, types, prefers_cells = (np.load(buffer) for _ in range(5))
        return cls(points, connectivity, offsets, types, bool(prefers_cells))

    def vtk_arrays(self) -> tuple[np.ndarray, ...]:
        """Return the cells, the cell types and the points, as PyVista takes them."""
        sizes = np.diff(self.offsets, prepend=0)
        return np.insert(self.connectivity, self.offsets - sizes, sizes), self.types, self.points


def write_fields(path: str | Path, mesh: FieldMesh, fields: Mapping[str, np.ndarray]) -> None:
    """Write a .vtu file. Each field has a row for each node, or else for each cell."""
    # Not all programs read the later version, which only renumbers these cells' nodes.
    version = "2.2" if LAGRANGE_HEXAHEDRON in mesh.types else "1.0"
    root = Element("VTKFile", type="UnstructuredGrid", version=version, byte_order="LittleEndian")
    root.attrib |= {"header_type": "UInt64", "compressor": "vtkZLibDataCompressor"}
    counts = {"NumberOfPoints": str(len(mesh.points)), "NumberOfCells": str(len(mesh.types))}
    piece = SubElement(SubElement(root, "UnstructuredGrid"), "Piece", counts)
    on_nodes, on_cells, points, cells = (
        SubElement(piece, tag) for tag in ("PointData", "CellData", "Points", "Cells")
    )
    for name, values in fields.items():
        _add(on_cells if mesh.has_on_cells(len(values)) else on_nodes, name, values, "Float64")
    _add(points, "Points", mesh.points, "Float64")
    _add(cells, "connectivity", mesh.connectivity, "Int64")
    _add(cells, "offsets", mesh.offsets, "Int64")
    _add(cells, "types", mesh.types, "UInt8")
    with replacing(path) as scratch:
        ElementTree(root).write(scratch, encoding="utf-8", xml_declaration=True)


def _add(parent: Element, name: str, values: np.ndarray, kind: str) -> None:
    rows = np.asarray(values, np.dtype(kind.lower()).newbyteorder("<")).reshape(len(values), -1)
    content = zlib.compress(rows.tobytes(), 1)
    header = np.array([1, rows.nbytes, rows.nbytes, len(content)], "<u8").tobytes()
    shown = "".join(x if x.isprintable() else "_" for x in name)
    array = SubElement(parent, "DataArray", type=kind, Name=shown, format="binary")
    array.set("NumberOfComponents", str(rows.shape[1]))
    array.text = (base64.b64encode(header) + base64.b64encode(content)).decode()
