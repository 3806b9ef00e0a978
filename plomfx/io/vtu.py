"""VTK's unstructured grids: a .vtu file of one piece or several, or a .pvtu and its pieces."""

import base64
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from plomfx.io.cells import (
    GMSH_TAGS,
    Block,
    UnusableMesh,
    assemble,
    check_all_on_body,
    join_pieces,
    members_by_value,
    tag_arrays,
    tagged_block,
    unknown_cells,
)
from plomfx.io.field_mesh import LAGRANGE_HEXAHEDRON, FieldMesh
from plomfx.io.mesh import Mesh, in_space
from plomfx.io.names import find_name, unknown_name

#: The shape of VTK's cell types, and the numbers of nodes that they can be read with.
_TYPES = {
    1: ("vertex", [1]),
    3: ("line", [2]),
    5: ("triangle", [3]),
    8: ("quad", [4]),
    9: ("quad", [4]),
    10: ("tetra", [4]),
    11: ("hexahedron", [8]),
    12: ("hexahedron", [8]),
    13: ("wedge", [6]),
    14: ("pyramid", [5]),
    21: ("line", [3]),
    22: ("triangle", [6]),
    23: ("quad", [8]),
    24: ("tetra", [10]),
    25: ("hexahedron", [20]),
    26: ("wedge", [15]),
    27: ("pyramid", [13]),
    28: ("quad", [9]),
    29: ("hexahedron", [27]),
    32: ("wedge", [18]),
    68: ("line", [2, 3]),
    69: ("triangle", [3, 6]),
    70: ("quad", [4, 9]),
    71: ("tetra", [4, 10]),
    72: ("hexahedron", [8, 27]),
    73: ("wedge", [6, 18]),
}
_EMPTY, _CONVEX, _POLYHEDRON, _FIRST_LAGRANGE = 0, 41, 42, 68
#: A cloud of points and a chain of lines, of any length.
_CHAINS = {2: "vertex", 4: "line"}
_OTHER_TYPES = {6: "triangle strip", 7: "polygon", 41: "convex point set", 42: "polyhedron"}
#: Pixels and voxels number their nodes row by row, and a wedge's base faces outwards.
_ORDERS = {8: [0, 1, 3, 2], 11: [0, 1, 3, 2, 4, 5, 7, 6], 13: [0, 2, 1, 3, 5, 4]}
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "vtkZLibDataCompressor": zlib.decompressobj,
    "vtkLZMADataCompressor": lzma.LZMADecompressor,
}
_MOST_BYTES = 4_000_000_000


def read_vtu(path: Path) -> Mesh:
    pieces: list[tuple[np.ndarray, list[Block], bool]] = []
    has_ghosts = False
    for file in map(_File, vtu_files(path)[1:] or [path]):
        pieces += file.pieces(is_alone=path.suffix.lower() != ".pvtu")
        has_ghosts |= file.has_ghosts()
    if len(pieces) == 1 and has_ghosts:
        raise UnusableMesh("it is one piece of a larger mesh; give the .pvtu file that lists them")
    if not pieces:
        raise UnusableMesh("it has no cells")
    points, blocks = join_pieces([(points, blocks) for points, blocks, _ in pieces])
    # gmsh also meshes the curves and surfaces that only served to construct a shape.
    if not any(is_from_gmsh for *_, is_from_gmsh in pieces):
        check_all_on_body(points, blocks)
    return assemble(points, blocks)


def read_vtu_field(path: Path, name: str | None) -> tuple[FieldMesh, np.ndarray]:
    """Return the pieces one after the other, and the array of this name on them."""
    files = map(_File, vtu_files(path)[1:] or [path])
    if not (pieces := [piece for file in files for piece in file.fields(name)]):
        raise UnusableMesh("it has no cells")
    meshes, values = zip(*pieces, strict=True)
    nodes = np.cumsum([0, *(len(x.points) for x in meshes)])
    starts = np.cumsum([0, *(len(x.connectivity) for x in meshes)])
    mesh = FieldMesh(
        np.concatenate([x.points for x in meshes]),
        np.concatenate([x.connectivity + first for x, first in zip(meshes, nodes, strict=False)]),
        np.concatenate([x.offsets + first for x, first in zip(meshes, starts, strict=False)]),
        np.concatenate([x.types for x in meshes]),
        meshes[0].prefers_cells,
    )
    return mesh, np.concatenate(values)


def vtu_files(path: Path) -> list[Path]:
    """Return a file, and any pieces that it lists."""
    if path.suffix.lower() != ".pvtu":
        return [path]
    pieces = ElementTree.parse(path).iter("Piece")
    return [path, *(path.parent / piece.attrib["Source"] for piece in pieces)]


class _File:
    def __init__(self, path: Path) -> None:
        # Appended data may be raw bytes, which are not XML.
        text, is_appended, appended = path.read_bytes().partition(b"<AppendedData")
        self.root = ElementTree.fromstring(text + b"</VTKFile>" * bool(is_appended))
        start = appended.find(b"_") + 1
        self.is_raw, self.appended = b"raw" in appended[:start], memoryview(appended)[start:]
        if (kind := self.root.get("type")) != "UnstructuredGrid":
            raise UnusableMesh(f"it holds a {kind}, and not an UnstructuredGrid")
        self.compressor = self.root.get("compressor")
        if self.compressor and self.compressor not in _DECOMPRESSORS:
            raise UnusableMesh(f"it is compressed by {self.compressor}; save it with ZLib or LZMA")
        self.header = self._dtype(self.root.get("header_type", "UInt32"))

    def pieces(self, is_alone: bool) -> Iterator[tuple[np.ndarray, list[Block], bool]]:
        """Give each piece's points and blocks, and whether it was converted from gmsh."""
        pieces = self.root.findall("UnstructuredGrid/Piece")
        for piece in pieces:
            if not (count := int(piece.attrib["NumberOfCells"])):
                continue
            points, nodes, ends, types = self._geometry(piece)
            arrays = self._whole_numbers(piece, tries_floats=is_alone and len(pieces) == 1)
            _check_counts(count, *arrays.values())
            sizes = np.diff(ends, prepend=0)
            tags, blocks = tag_arrays(arrays), []
            layouts = members_by_value(types * len(nodes) + types + sizes).values()
            for rows in sorted(layouts, key=lambda rows: rows[0]):
                kind, size = int(types[rows[0]]), int(sizes[rows[0]])
                if size and kind != _EMPTY:
                    shape, order = self._layout(kind, size)
                    own = nodes[(ends[rows] - size)[:, None] + order]
                    blocks.append(tagged_block(shape, own, {n: x[rows] for n, x in tags.items()}))
            yield points, blocks, any(name.startswith("gmsh:") for name in arrays)

    def fields(self, name: str | None) -> Iterator[tuple[FieldMesh, np.ndarray]]:
        """Give each piece with its array of this name, which is sought on the points first."""
        for piece in self.root.iterfind("UnstructuredGrid/Piece"):
            if not int(piece.attrib["NumberOfCells"]):
                continue
            points, nodes, ends, types = self._geometry(piece)
            starts, is_on_cells = np.append(0, ends[:-1]), False
            values: np.ndarray = np.empty(0)
            if len(own := starts[(types == LAGRANGE_HEXAHEDRON) & (ends - starts == 27)]):
                order = self._layout(LAGRANGE_HEXAHEDRON, 27)[1]
                nodes[own[:, None] + np.arange(27)] = nodes[own[:, None] + order]
            if name is not None:
                arrays = {
                    x.attrib["Name"]: (x, tag == "CellData")
                    for tag in ("CellData", "PointData")
                    for x in piece.iterfind(f"{tag}/DataArray[@Name]")
                }
                if (found := find_name(name, arrays)) is None:
                    raise UnusableMesh(unknown_name("point or cell array", name, arrays))
                array, is_on_cells = arrays[found]
                width = int(array.get("NumberOfComponents", "").strip() or 1)
                values = self._array(array).reshape(len(types if is_on_cells else points), width)
                values = values[:, 0] if width == 1 else values
            # A polyhedron's faces are not kept.
            types[types == _POLYHEDRON] = _CONVEX
            yield FieldMesh(in_space(points), nodes, ends, types, is_on_cells), values

    def _geometry(self, piece: Element) -> tuple[np.ndarray, ...]:
        """Return the points, the cells' nodes, where each cell's end, and their types."""
        (coordinates,) = piece.findall("Points/DataArray")
        points = self._array(coordinates).reshape(int(piece.attrib["NumberOfPoints"]), -1)
        cells = {x.get("Name"): x for x in piece.iterfind("Cells/DataArray")}
        nodes, ends, types = (
            self._array(cells[name]).astype(np.int64)
            for name in ("connectivity", "offsets", "types")
        )
        _check_counts(int(piece.attrib["NumberOfCells"]), ends, types)
        if ends[-1] != len(nodes) or np.diff(ends, prepend=0).min() < 0:
            raise ValueError("its offsets do not fit its connectivity")
        return points, nodes, ends, types

    def _whole_numbers(self, piece: Element, tries_floats: bool) -> dict[str, np.ndarray]:
        """Return the cells' arrays of integers or, if none has tags, of floats that are whole."""
        scalars = [
            (x.attrib["Name"], x.attrib["type"], x)
            for x in piece.iterfind("CellData/DataArray[@Name]")
            if x.get("NumberOfComponents", "").strip() in "1"
        ]
        arrays = {n: self._array(x) for n, kind, x in scalars if "Int" in kind or n == GMSH_TAGS}
        if tries_floats and not tag_arrays(arrays):
            floats = {name: self._array(x) for name, kind, x in scalars if "Float" in kind}
            arrays |= {
                n: x for n, x in floats.items() if np.isfinite(x).all() and not (x % 1).any()
            }
        return arrays

    def has_ghosts(self) -> bool:
        """Return whether some cells or nodes are marked as copies of another piece's."""
        marks = self.root.iterfind(".//DataArray[@Name='vtkGhostType']")
        return any((self._array(array) & 1).any() for array in marks)

    def _layout(self, kind: int, size: int) -> tuple[str, list[int]]:
        """Return a cell's shape, and the file's place of each of its nodes."""
        order = _ORDERS.get(kind, list(range(size)))
        if kind in _CHAINS:
            return _CHAINS[kind], order
        if kind not in _TYPES:
            raise unknown_cells(_OTHER_TYPES.get(kind, f"{kind}, in VTK's numbering"))
        shape, sizes = _TYPES[kind]
        if size not in sizes:
            raise unknown_cells(f"{'Lagrange ' * (kind >= _FIRST_LAGRANGE)}{shape} of {size} nodes")
        # Version 2.1 of the format swapped the middles of two edges.
        is_old = float(self.root.get("version", 0)) < 2.1
        if kind == LAGRANGE_HEXAHEDRON and size == 27 and is_old:
            order[18:20] = 19, 18
        return shape, order

    def _dtype(self, name: str) -> np.dtype:
        is_big = self.root.get("byte_order") == "BigEndian"
        return np.dtype(name.lower()).newbyteorder(">" if is_big else "<")

    def _array(self, array: Element) -> np.ndarray:
        dtype = self._dtype(array.attrib["type"])
        text = "".join([array.text or "", *(child.tail or "" for child in array)])
        match array.get("format", "ascii"):
            case "ascii":
                return np.fromstring(text.strip(), dtype.newbyteorder("="), sep=" ")
            case "binary":
                data = _from_base64(text.encode())
            case _ if self.is_raw:
                data = self.appended[int(array.attrib["offset"]) :]
            case _:
                start = int(array.attrib["offset"])
                offsets = (int(x.get("offset", 0)) for x in self.root.iter("DataArray"))
                end = min((x for x in offsets if x > start), default=None)
                data = _from_base64(bytes(self.appended[start:end]).partition(b"<")[0])
        return np.frombuffer(self._unpacked(data), dtype)

    def _unpacked(self, data: memoryview) -> bytes | memoryview:
        """The data start with their length or, if they are compressed, with a table of blocks."""
        first, width = int(np.frombuffer(data, self.header, 1)[0]), self.header.itemsize
        if not self.compressor:
            return data[width : width + first]
        _, full, _, *sizes = np.frombuffer(data, self.header, 3 + first).tolist()
        if (first - 1) * full > _MOST_BYTES:
            raise UnusableMesh(f"an array is larger than the limit of {_MOST_BYTES // 10**9} GB")
        starts = (3 + first) * width + np.cumsum([0, *sizes])
        return b"".join(
            _DECOMPRESSORS[self.compressor]().decompress(data[start : start + size], max(full, 1))
            for start, size in zip(starts, sizes, strict=False)
        )


def _check_counts(count: int, *arrays: np.ndarray) -> None:
    if any(len(x) != count for x in arrays):
        raise ValueError(f"its arrays do not describe the {count} cells that it announces")


def _from_base64(text: bytes) -> memoryview:
    """A header and its data may be encoded apart, each with its own padding."""
    return memoryview(b"".join(map(base64.b64decode, re.findall(rb"[^=]+=*", text))))
