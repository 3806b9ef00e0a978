"""XDMF meshes, with their tags, as DOLFINx, FEniCS, meshio and ParaView write them."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from plomfx.io.cells import (
    SHAPES,
    Block,
    UnusableMesh,
    assemble,
    check_all_on_body,
    equal_records,
    join_pieces,
    tag_arrays,
    tagged_block,
    unknown_cells,
)
from plomfx.io.listing import Listing
from plomfx.io.mesh import Mesh

_SHAPES = {
    "polyvertex": "vertex",
    "polyline": "line",
    "edge": "line",
    "triangle": "triangle",
    "tri": "triangle",
    "quadrilateral": "quad",
    "quad": "quad",
    "tetrahedron": "tetra",
    "tet": "tetra",
    "pyramid": "pyramid",
    "wedge": "wedge",
    "hexahedron": "hexahedron",
    "hex": "hexahedron",
}
#: The types within a mixed topology. The first two give their number of nodes in each record.
_MIXED = {
    1: "Polyvertex",
    2: "Polyline",
    4: "Triangle",
    5: "Quadrilateral",
    6: "Tetrahedron",
    7: "Pyramid",
    8: "Wedge",
    9: "Hexahedron",
    34: "Edge_3",
    35: "Quadrilateral_9",
    36: "Triangle_6",
    37: "Quadrilateral_8",
    38: "Tetrahedron_10",
    39: "Pyramid_13",
    40: "Wedge_15",
    41: "Wedge_18",
    48: "Hexahedron_20",
    49: "Hexahedron_24",
    50: "Hexahedron_27",
}
_UNKNOWN_MIXED = {3: "polygon", 16: "polyhedron"}


def read_xdmf(path: Path) -> Mesh:
    return assemble(*_points_and_blocks(path))


def list_xdmf(path: Path) -> Listing:
    points, blocks = _points_and_blocks(path)
    count = sum(len(block.nodes) for block in blocks)
    return Listing.of(points, np.arange(len(points)), blocks, np.arange(count))


def _points_and_blocks(path: Path) -> tuple[np.ndarray, list[Block]]:
    file = _File(path)
    #: Grids with the same points are one mesh: its cells, and then some of them with tags.
    meshes: list[tuple[np.ndarray, list[Block]]] = []
    for domain in file.root.iterfind("Domain"):
        for points, blocks in file.grids(domain):
            if meshes and not np.array_equal(points, meshes[0][0]):
                raise UnusableMesh("it holds several meshes; save the one that you want by itself")
            meshes.append((points, blocks))
    if not meshes:
        raise UnusableMesh("it has no grid")
    points, blocks = meshes[0][0], [block for _, own in meshes for block in own]
    # gmsh also meshes the curves and surfaces that only served to construct a shape.
    if not any(x.get("Name", "").startswith("gmsh:") for x in file.root.iter("Attribute")):
        check_all_on_body(points, blocks)
    return points, [file.with_names(block) for block in blocks]


def xdmf_files(path: Path) -> list[Path]:
    """Return a file, and those that hold its arrays."""
    file = _File(path)
    items = (x for x in file.root.iter("DataItem") if x.get("Format", "XML").upper() != "XML")
    return [path, *dict.fromkeys(file.storage(item)[0] for item in items)]


def _shape_and_size(kind: str) -> tuple[str, int]:
    name, _, size = kind.lower().partition("_")
    if name not in _SHAPES or not (size.isdigit() or not size):
        raise unknown_cells(kind)
    return _SHAPES[name], int(size or SHAPES[_SHAPES[name]][1])


def _mixed_layout(record: np.ndarray) -> tuple[int, list[int]]:
    if (kind := int(record[0])) not in _MIXED:
        raise unknown_cells(_UNKNOWN_MIXED.get(kind, f"{kind}, in XDMF's numbering"))
    if kind <= 2:
        return 2 + int(record[1]), [0, 1]
    return 1 + _shape_and_size(_MIXED[kind])[1], [0]


class _File:
    def __init__(self, path: Path) -> None:
        self.folder, self.root = path.parent, ElementTree.parse(path).getroot()
        self.document = Element("")
        self.document.append(self.root)
        #: meshio keeps the names of gmsh's groups as XML within the text of an element.
        self.names = {
            (int(entry.attrib["dim"]), int(entry.text or 0)): entry.attrib["key"]
            for information in self.root.iter("Information")
            if (information.text or "").strip().startswith("<main")
            for entry in ElementTree.fromstring((information.text or "").strip())
        }

    def with_names(self, block: Block) -> Block:
        groups = block.groups.items()
        return block._replace(
            groups={x._replace(name=self.names.get(x[:2], "")): rows for x, rows in groups}
        )

    def grids(
        self, parent: Element, is_result: bool = False
    ) -> Iterator[tuple[np.ndarray, list[Block]]]:
        """Give the points and blocks of each grid. Of a series in time, only the first counts."""
        grids = self._children(parent, "Grid")
        if parent.get("CollectionType", "").lower() == "temporal":
            grids, is_result = grids[:1], True
        for grid in grids:
            if (kind := grid.get("GridType", "Uniform").lower()) == "uniform":
                yield self._grid(grid, is_result)
            elif kind not in ("collection", "tree"):
                raise UnusableMesh(
                    f"it has a grid of type {grid.get('GridType')}, which is not read"
                )
            elif pieces := list(self.grids(grid, is_result)):
                yield join_pieces(pieces)

    def _grid(self, grid: Element, is_result: bool) -> tuple[np.ndarray, list[Block]]:
        topology, geometry = (self._children(grid, tag)[0] for tag in ("Topology", "Geometry"))
        cells = list(self._cells(topology))
        kind = geometry.get("GeometryType", geometry.get("Type", "XYZ")).upper()
        if kind not in ("XY", "XYZ", "X_Y", "X_Y_Z"):
            raise UnusableMesh(f"its geometry is of type {kind}; the known ones are XY and XYZ")
        columns = [self._array(item) for item in self._children(geometry, "DataItem")]
        points = np.column_stack(columns).reshape(-1, len(kind.replace("_", "")))
        ends = np.cumsum([len(nodes) for _, nodes in cells])
        arrays = {}
        for attribute in self._children(grid, "Attribute"):
            if attribute.get("Center", "").lower() == "cell":
                values = self._array(self._children(attribute, "DataItem")[0])
                # As text, DOLFINx does not say that its tags are integers.
                is_whole = values.dtype.kind in "iu" or not (is_result or (values % 1).any())
                if is_whole and len(ends) and values.size == ends[-1]:
                    arrays[attribute.get("Name", "")] = values
        tags = tag_arrays(arrays)
        return points, [
            tagged_block(shape, nodes, {n: x[end - len(nodes) : end] for n, x in tags.items()})
            for (shape, nodes), end in zip(cells, ends, strict=True)
        ]

    def _cells(self, topology: Element) -> Iterator[tuple[str, np.ndarray]]:
        kind = topology.get("TopologyType", topology.get("Type", ""))
        if "Order" in topology.attrib:
            raise UnusableMesh("its topology has an Order of its own, which is not read")
        is_mixed, base = kind.lower() == "mixed", int(topology.get("BaseOffset", 0))
        shape, size = ("", 0) if is_mixed else _shape_and_size(kind)
        nodes = self._array(self._children(topology, "DataItem")[0]).astype(np.int64)
        if is_mixed:
            for table in equal_records(nodes, _mixed_layout):
                shape = _shape_and_size(_MIXED[table[0, 0]])[0]
                yield shape, table[:, 2 if table[0, 0] <= 2 else 1 :] - base
        else:
            size = int(topology.get("NodesPerElement", 0)) or size
            yield shape, nodes.reshape(-1, size) - base

    def _children(self, parent: Element, tag: str) -> list[Element]:
        """Return an element's children of one kind, with those that it takes from elsewhere."""
        found = []
        for child in parent:
            if child.tag.endswith("}include"):
                if child.get("href"):
                    raise UnusableMesh(f"it includes {child.get('href')}, which is not read")
                path = child.attrib["xpointer"].removeprefix("xpointer(").removesuffix(")")
                if f"self::{tag}" in path or "self::" not in path:
                    found += self._find(re.sub(r"\[self::.*\]", "", path), tag)[:1]
            elif child.tag == tag and (path := child.get("Reference", "")):
                found.append(self._find((child.text or "") if path == "XML" else path, tag)[0])
            elif child.tag == tag:
                found.append(child)
        return found

    def _find(self, path: str, tag: str) -> list[Element]:
        return [x for x in self.document.iterfind(f".{path.strip()}") if x.tag == tag]

    def storage(self, item: Element) -> tuple[Path, str]:
        """Return the file that holds an array, and the array's name within it."""
        file, name = (item.text or "").strip(), ""
        if item.attrib["Format"].upper() == "HDF":
            file, _, name = file.rpartition(":")
        # meshio names a binary file from the folder that it ran in.
        path = self.folder / file
        return path if name or path.exists() else self.folder / path.name, name

    def _array(self, item: Element) -> np.ndarray:
        """Return an array's values in one row."""
        if (kind := item.get("ItemType", item.get("Type", "Uniform"))).lower() != "uniform":
            raise UnusableMesh(f"it has a DataItem of type {kind}, which is not read")
        number = item.get("NumberType", item.get("DataType", "Float")).lower()
        count = int(np.prod([int(word) for word in item.attrib["Dimensions"].split()]))
        match item.get("Format", "XML").upper():
            case "XML":
                text = (item.text or "").strip()
                values = np.fromstring(text, float if number == "float" else np.int64, sep=" ")
            case "HDF":
                import h5py

                path, name = self.storage(item)
                path.stat()
                with h5py.File(path, "r") as file:
                    values = file[name][()].ravel()
            case _:
                size = 1 if number.endswith("char") else item.get("Precision", "4")
                order = {"Big": ">", "Little": "<"}.get(item.get("Endian", ""), "=")
                dtype = np.dtype(f"{order}{number[0].replace('c', 'i')}{size}")
                start = int(item.get("Seek", 0))
                values = np.fromfile(self.storage(item)[0], dtype, count, offset=start)
        if values.size != count:
            raise ValueError(f"an array has {values.size} values where it announces {count}")
        return values
