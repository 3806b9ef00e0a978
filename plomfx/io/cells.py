"""From the cells and groups that a file lists, of every dimension, to a ``Mesh``."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from plomfx.io.mesh import CELL_TYPES, Mesh, in_space

#: The dimension of each shape, and its number of corners.
SHAPES = {
    "vertex": (0, 1),
    "line": (1, 2),
    "triangle": (2, 3),
    "quad": (2, 4),
    "tetra": (3, 4),
    "pyramid": (3, 5),
    "wedge": (3, 6),
    "hexahedron": (3, 8),
}
#: gmsh's word for what has each dimension.
ENTITIES = ("point", "curve", "surface", "volume")
#: An array of whole numbers with more values than this numbers the cells, and does not tag them.
_MOST_TAGS = 1000
#: The name under which converters keep gmsh's groups.
GMSH_TAGS = "gmsh:physical"
_STRAY = (
    "has {} nodes that belong to no cell of the body; in gmsh, join it to the volume with "
    "BooleanFragments, or embed it"
)


class UnusableMesh(ValueError):
    """A file could be understood, but gives no mesh. Any other error means damage."""


class Group(NamedTuple):
    dimension: int
    number: int
    name: str = ""
    #: The array of tags that it comes from, in a format that can have several.
    array: str = ""


class Block(NamedTuple):
    """Cells of one type."""

    shape: str
    #: Shape (cells, nodes of a cell): rows of the points, in VTK's order.
    nodes: np.ndarray
    #: The rows of ``nodes`` that each group holds.
    groups: Mapping[Group, np.ndarray]

    @property
    def dimension(self) -> int:
        return SHAPES[self.shape][0]

    @property
    def kind(self) -> str:
        count = self.nodes.shape[1]
        return self.shape if count == SHAPES[self.shape][1] else f"{self.shape}{count}"


def unknown_cells(kind: str) -> UnusableMesh:
    return UnusableMesh(f"it has cells of type {kind}; the known ones are {', '.join(CELL_TYPES)}")


def assemble(points: np.ndarray, blocks: Sequence[Block]) -> Mesh:
    """The cells of the highest dimension are the body, and the others only mark its boundaries."""
    blocks = [block for block in blocks if len(block.nodes)]
    dimension = max((block.dimension for block in blocks), default=0)
    if dimension < 2:
        raise UnusableMesh("it has no surface or volume cells")
    _check_nodes(points, blocks)
    names = _names({group for block in blocks for group in block.groups}, dimension)
    regions: dict[str, list[np.ndarray]] = {}
    surfaces: dict[str, list[np.ndarray]] = {}
    node_sets: dict[str, list[np.ndarray]] = {}
    body, count = [], 0
    for kind in dict.fromkeys(block.kind for block in blocks if block.dimension == dimension):
        if kind not in CELL_TYPES:
            raise unknown_cells(kind)
        alike = [block for block in blocks if block.kind == kind]
        cells, numbers = distinct_cells(np.vstack([block.nodes for block in alike], dtype=np.int64))
        for block in alike:
            for group, members in block.groups.items():
                regions.setdefault(names[group], []).append(count + numbers[members])
            numbers = numbers[len(block.nodes) :]
        body.append((kind, cells))
        count += len(cells)
    for block in (block for block in blocks if block.dimension < dimension):
        for group, members in block.groups.items():
            node_sets.setdefault(names[group], []).append(block.nodes[members].ravel())
            if block.dimension == dimension - 1:
                corners = block.nodes[members, : SHAPES[block.shape][1]]
                surfaces.setdefault(names[group], []).append(Mesh.facet_keys(corners))
    nodes = {name: _union(parts) for name, parts in node_sets.items()}
    on_body = _on_body(len(points), blocks)
    stray = {name: np.count_nonzero(~on_body[members]) for name, members in nodes.items()}
    return Mesh(
        in_space(points),
        body,
        np.arange(len(points)) + 1,
        np.arange(count) + 1,
        {name: _union(parts) for name, parts in regions.items()},
        {name: distinct_cells(np.vstack(parts))[0] for name, parts in surfaces.items()},
        nodes,
        point_sets=frozenset(nodes) - {names[x] for x in names if 0 < x.dimension < dimension},
        faulty_sets={("nodes", name): _STRAY.format(n) for name, n in stray.items() if n},
    )


def _on_body(count: int, blocks: Sequence[Block]) -> np.ndarray:
    """Return whether each node belongs to a cell of the highest dimension."""
    dimension = max((block.dimension for block in blocks if len(block.nodes)), default=0)
    marks = np.zeros(count, dtype=bool)
    for block in (block for block in blocks if block.dimension == dimension):
        marks[block.nodes] = True
    return marks


def _check_nodes(points: np.ndarray, blocks: Sequence[Block]) -> None:
    if any(x.nodes.size and not 0 <= x.nodes.min() <= x.nodes.max() < len(points) for x in blocks):
        raise UnusableMesh("some cells refer to nodes that it does not have")


def _union(parts: Sequence[np.ndarray]) -> np.ndarray:
    return np.flatnonzero(np.bincount(np.concatenate(parts, dtype=np.int64)))


def _names(groups: set[Group], dimension: int) -> dict[Group, str]:
    """A group without a name is known by its number, after a word if others have it too."""

    def short(group: Group) -> tuple[bool, str]:
        return group.dimension == dimension, group.name or str(group.number)

    def long(group: Group) -> str:
        if group.array and arrays[group.array, short(group)] == 1:
            return f"{group.array} {group.number}"
        return f"{group.array} {ENTITIES[group.dimension]} {group.number}".strip()

    uses = Counter(map(short, groups))
    arrays = Counter((group.array, short(group)) for group in groups)
    return {x: short(x)[1] if x.name or uses[short(x)] == 1 else long(x) for x in groups}


def distinct_cells(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell once, whatever the order of its nodes, and the number of each listed one."""
    # Cells with the same nodes have the same sum of any function of them. This one is a hash.
    mixed = cells.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    sums = np.sort((mixed * (mixed >> np.uint64(29))).sum(axis=1))
    if (sums[1:] != sums[:-1]).all():
        return cells, np.arange(len(cells))
    rows = np.ascontiguousarray(np.sort(cells, axis=1))
    _, firsts, copies = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), True, True)
    order = np.argsort(firsts)
    return cells[firsts[order]], np.argsort(order)[copies]


def members_by_value(values: np.ndarray) -> dict[int, np.ndarray]:
    """Return the places of each value in an array."""
    order = np.argsort(values, kind="stable")
    found, starts = np.unique(values[order], return_index=True)
    return dict(zip(map(int, found), np.split(order, starts[1:]), strict=False))


def tag_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return those of a file's arrays of whole numbers, one for each cell, that define groups."""
    if GMSH_TAGS in arrays:
        return {GMSH_TAGS: np.abs(arrays[GMSH_TAGS])}
    return {
        name: values
        for name, values in arrays.items()
        if not name.startswith(("vtk", "gmsh:")) and len(np.unique(values)) <= _MOST_TAGS
    }


def tagged_block(shape: str, nodes: np.ndarray, tags: Mapping[str, np.ndarray]) -> Block:
    """Return cells with a group for each value of each array. In gmsh's, 0 is no group."""
    groups = {
        Group(SHAPES[shape][0], number, array="" if array == GMSH_TAGS else array): members
        for array, values in tags.items()
        for number, members in members_by_value(values).items()
        if number or array != GMSH_TAGS
    }
    return Block(shape, nodes, groups)


def check_all_on_body(points: np.ndarray, blocks: Sequence[Block]) -> None:
    """Refuse shells and beams that stick out of the body, which would otherwise be lost."""
    _check_nodes(points, blocks)
    on_body = _on_body(len(points), blocks)
    for block in (x for x in blocks if x.dimension and not on_body[x.nodes].all()):
        raise UnusableMesh(
            f"it has cells of type {block.kind} that do not lie on the nodes of the other cells. "
            "If they mark a boundary, merge the nodes that coincide, as ParaView's Clean to Grid "
            "does; shells and beams cannot be part of a body"
        )


def join_pieces(pieces: Sequence[tuple[np.ndarray, list[Block]]]) -> tuple[np.ndarray, list[Block]]:
    """Join the points and blocks of pieces, which each repeat the nodes that they share."""
    if len(pieces) == 1:
        return pieces[0]
    sizes = [len(points) for points, _ in pieces]
    points = np.vstack([points for points, _ in pieces])
    for piece in pieces:
        _check_nodes(*piece)
    _, firsts, places = np.unique(_places(points, _tolerance(pieces)), True, True)
    owners = np.repeat(np.arange(len(pieces)), sizes)
    copies = np.bincount(places)
    holders = np.bincount(np.unique(places * len(pieces) + owners) // len(pieces))
    if (unclear := (holders > 1) & (copies > holders)).any():
        raise UnusableMesh(
            f"its pieces meet at {points[firsts[unclear][0]].tolist()}, where one of them has "
            "several nodes, so it is unclear which are joined; save it in one piece"
        )
    same = np.where(holders[places] > 1, firsts[places], np.arange(len(points)))
    kept, numbers = np.unique(same, return_inverse=True)
    joined = []
    for piece, own in zip(pieces, np.split(numbers, np.cumsum(sizes)), strict=False):
        joined += [block._replace(nodes=own[block.nodes]) for block in piece[1]]
    return points[kept], joined


def _tolerance(pieces: Sequence[tuple[np.ndarray, list[Block]]]) -> float:
    """Each piece may round a shared node in its own way, but by far less than a cell's size."""
    tolerance = 1e-5 * max(np.abs(points).max(initial=0) for points, _ in pieces)
    for points, blocks in pieces:
        for block in (block for block in blocks if block.dimension):
            edges = np.linalg.norm(points[block.nodes[:, 0]] - points[block.nodes[:, 1]], axis=1)
            tolerance = 1e-2 * edges[edges > 0].min(initial=100 * tolerance)
    return tolerance


def _places(points: np.ndarray, tolerance: float) -> np.ndarray:
    """Return a number for each point, which is the same for those that coincide."""
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    distinct, copies = np.unique(points, return_inverse=True, axis=0)
    pairs = KDTree(distinct).query_pairs(tolerance, output_type="ndarray")
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(distinct),) * 2)
    return csgraph.connected_components(links, directed=False)[1][copies]


def equal_records(
    numbers: np.ndarray, layout: Callable[[np.ndarray], tuple[int, list[int]]]
) -> Iterator[np.ndarray]:
    """Split a stream of records into tables, each of successive records that are laid out alike.

    Args:
        layout: From the numbers that start with a record, gives its length and the places within
            it that decide the layout.
    """
    most = 1
    while len(numbers):
        length, places = layout(numbers)
        if not max(places) < length <= len(numbers):
            raise ValueError("its list of cells is cut short")
        table = numbers[: min(most, len(numbers) // length) * length].reshape(-1, length)
        differs = (table[:, places] != table[0, places]).any(axis=1)
        count = int(differs.argmax()) or len(table)
        yield table[:count]
        numbers, most = numbers[count * length :], 4 * count
