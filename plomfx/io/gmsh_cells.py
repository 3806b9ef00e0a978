"""gmsh's element types and physical groups, whether they come from a file or from a model."""

from collections.abc import Iterable

import numpy as np

from plomfx.io.cells import SHAPES, Block, Group, UnusableMesh, assemble, unknown_cells
from plomfx.io.mesh import Mesh

#: The shape and the number of nodes of gmsh's element types, up to the fifth order.
_TYPES = {
    number: (shape, nodes)
    for shape, types in {
        "vertex": {15: 1},
        "line": {1: 2, 8: 3, 26: 4, 27: 5, 28: 6},
        "triangle": {2: 3, 9: 6, 20: 9, 21: 10, 22: 12, 23: 15, 24: 15, 25: 21},
        "quad": {3: 4, 16: 8, 10: 9, 39: 12, 36: 16, 40: 16, 41: 20, 37: 25, 38: 36},
        "tetra": {4: 4, 11: 10, 137: 16, 29: 20, 32: 22, 33: 28, 30: 35, 31: 56},
        "pyramid": {7: 5, 19: 13, 14: 14, 125: 21, 126: 29, 118: 30, 127: 37, 119: 55, 120: 91},
        "wedge": {6: 6, 18: 15, 13: 18, 111: 24, 112: 33, 90: 40, 113: 42, 91: 75, 106: 126},
        "hexahedron": {5: 8, 17: 20, 12: 27, 99: 32, 100: 44, 101: 56, 92: 64, 93: 125, 94: 216},
    }.items()
    for number, nodes in types.items()
}
_HEXAHEDRON_EDGES = [8, 11, 13, 9, 16, 18, 19, 17, 10, 12, 14, 15]
_WEDGE_EDGES = [6, 9, 7, 12, 14, 13, 8, 10, 11]
_PYRAMID_EDGES = [5, 8, 10, 6, 7, 9, 11, 12]
#: gmsh's place of each of VTK's nodes, where they differ.
_VTK_ORDERS = {
    11: [*range(8), 9, 8],
    17: [*range(8), *_HEXAHEDRON_EDGES],
    12: [*range(8), *_HEXAHEDRON_EDGES, 22, 23, 21, 24, 20, 25, 26],
    18: [*range(6), *_WEDGE_EDGES],
    13: [*range(6), *_WEDGE_EDGES, 15, 17, 16],
    19: [*range(5), *_PYRAMID_EDGES],
    14: [*range(5), *_PYRAMID_EDGES, 13],
}

#: An element type, the (cells, nodes) tags of some cells' nodes, and the rows in each group.
Elements = tuple[int, np.ndarray, dict[int, np.ndarray]]


def gmsh_mesh(
    tags: np.ndarray,
    points: np.ndarray,
    elements: Iterable[Elements],
    names: dict[tuple[int, int], bytes],
) -> Mesh:
    """Make a mesh of gmsh's nodes and elements.

    Args:
        tags: The tag of each of the ``points``.
        names: Those of the physical groups, by dimension and number.
    """
    return assemble(points, gmsh_blocks(tags, elements, names))


def gmsh_blocks(
    tags: np.ndarray, elements: Iterable[Elements], names: dict[tuple[int, int], bytes]
) -> list[Block]:
    order = np.argsort(tags := tags.astype(np.int64))
    known = tags[order]
    if (repeated := known[1:][known[1:] == known[:-1]]).size:
        raise UnusableMesh(f"it defines node {repeated[0]} twice")
    has_no_gaps = len(known) and known[-1] - known[0] == len(known) - 1
    texts = {key: name_text(name) for key, name in names.items()}
    blocks = []
    for kind, nodes, groups in elements:
        shape, dimension = element_type(kind)[0], element_dimension(kind)
        nodes = nodes[:, _VTK_ORDERS.get(kind, slice(None))].astype(np.int64)
        places = nodes - known[0] if has_no_gaps else np.searchsorted(known, nodes)
        if (missing := nodes[known.take(places, mode="clip") != nodes]).size:
            raise UnusableMesh(f"node {missing[0]} is used but not defined")
        named = {Group(dimension, n, texts.get((dimension, n), "")): x for n, x in groups.items()}
        blocks.append(Block(shape, order[places], named))
    return blocks


def name_text(name: bytes) -> str:
    """gmsh keeps the bytes of a name as the script's editor saved them."""
    try:
        return name.decode()
    except UnicodeDecodeError:
        return name.decode("cp1252", errors="replace")


def element_type(kind: int) -> tuple[str, int]:
    """Return the shape and the number of nodes."""
    if kind not in _TYPES:
        raise unknown_cells(f"{kind}, in gmsh's numbering")
    return _TYPES[kind]


def element_dimension(kind: int) -> int:
    return SHAPES[element_type(kind)[0]][0]
