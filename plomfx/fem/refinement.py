"""Local refinement of any mesh, by halving edges. The new cells lie on the old, curved ones.

Each cell bisects its marked edges from the longest down, so two neighbours split their common face
alike (Plaza and Carey, 2000). A quadrilateral, a hexahedron or a wedge halves its parallel edges
together, so a whole layer of such cells is split, and no node is left hanging.
"""

import dataclasses
import functools
import itertools

import basix
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from plomfx.fem.conversion.nodes import scrambled
from plomfx.fem.elements import element
from plomfx.io import Mesh
from plomfx.io.mesh import CELL_TYPES, linear_kind

#: The nodes of a halved quadratic cell lie on a lattice with this many steps along each axis.
_STEPS = 4
#: An edge is short below this share of the longest one of its cell.
_SHORT = 0.7


def refined(mesh: Mesh, cells: np.ndarray, most: float = np.inf, least: int = 1) -> Mesh:
    """Halve some cells, and split others as far as they must be to fit. All sets are carried along.

    Args:
        mesh: It has one kind of cell.
        cells: The most urgent first. The last are left out if the mesh would pass ``most`` cells,
            but the first ``least`` are always halved.
    """
    edges = _Edges(mesh)
    fitting, failing = least, len(cells) + 1
    count = len(cells)
    while failing - fitting > 1 + fitting // 10:
        if len(edges.children(cells[:count])[0]) <= most:
            fitting = count
        else:
            failing = count
        count = round(np.sqrt(fitting * failing))
    return _assembled(mesh, *edges.children(cells[:fitting]))


def cells_around(mesh: Mesh, point: np.ndarray, ring: bool = True) -> np.ndarray:
    """Return the cells at the node nearest to a point, and then a ``ring`` of neighbours."""
    nodes = mesh.blocks[0][1]
    distances = np.linalg.norm(mesh.points[:, : len(point)] - point, axis=1)[nodes].min(axis=1)
    inner = distances == distances.min()
    cells = np.flatnonzero(np.isin(nodes, nodes[inner]).any(axis=1) if ring else inner)
    return cells[np.argsort(distances[cells], kind="stable")]


def edge_spans(mesh: Mesh) -> np.ndarray:
    """Return the (cells, edges, 3) vector along each edge of each cell."""
    ((kind, nodes),) = mesh.blocks
    cell = element(kind)
    ends = mesh.points[nodes[:, cell.vtk_places][:, basix.topology(cell.scalar.cell_type)[1]]]
    return ends[:, :, 1] - ends[:, :, 0]


@functools.cache
def _directions(kind: str) -> list[np.ndarray]:
    """Return each set of parallel edges of the reference cell, as (edges, 2) corners."""
    if kind == "pyramid":
        raise ValueError("pyramids cannot be split into pyramids; use mesh_of_order first")
    cell = element(kind).scalar.cell_type
    corners, found = basix.geometry(cell), dict[tuple[float, ...], list[list[int]]]()
    for edge in basix.topology(cell)[1]:
        found.setdefault(tuple(corners[edge[1]] - corners[edge[0]]), []).append(edge)
    return [np.array(edges) for edges in found.values()]


class _Edges:
    """A mesh's edges, in groups that can only be halved together."""

    def __init__(self, mesh: Mesh) -> None:
        ((self.kind, nodes),) = mesh.blocks
        directions = _directions(self.kind)
        ends = np.sort(nodes[:, element(self.kind).vtk_places][:, np.vstack(directions)], axis=2)
        keys = ends[..., 0].astype(np.int64) * len(mesh.points) + ends[..., 1]
        keys, numbers = np.unique(keys, return_inverse=True)
        counts = [len(edges) for edges in directions]
        firsts = numbers[:, np.cumsum(counts) - counts]
        pairs = firsts.repeat(counts, axis=1).ravel(), numbers.ravel()
        links = sparse.coo_array((np.ones(numbers.size), pairs), (len(keys), len(keys)))
        groups = csgraph.connected_components(links, directed=False)[1]
        spans = np.subtract(*mesh.points[np.array(np.divmod(keys, len(mesh.points)))])
        lengths = np.bincount(groups, np.linalg.norm(spans, axis=1)) / np.bincount(groups)
        self.lengths = np.append(0, np.sort(lengths))
        #: The (cells, directions) group of each cell's edges. Groups count from 1, by length.
        self.groups = 1 + np.argsort(np.argsort(lengths, kind="stable"))[groups[firsts]]

    def children(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each new cell's parent, and its corners as lattice points of that parent."""
        reference = basix.geometry(element(self.kind).scalar.cell_type) * _STEPS
        parents, due = np.arange(len(self.groups)), self.groups * self._marked(cells)[self.groups]
        corners = np.tile(reference.astype(np.int8), (len(parents), 1, 1))
        directions = _directions(self.kind)
        while due.any():
            turns = np.where(due.any(axis=1), due.argmax(axis=1), -1)
            parts = [(parents[turns < 0], corners[turns < 0], due[turns < 0])]
            for turn, edges in enumerate(directions):
                rows = np.flatnonzero(turns == turn)
                for moved in edges.T:
                    half = corners[rows]
                    half[:, moved] = half[:, edges].sum(axis=2) // 2
                    is_kept = [not np.isin(x, moved).any(axis=1).all() for x in directions]
                    parts.append((parents[rows], half, due[rows] * is_kept))
            parents, corners, due = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(parents, kind="stable")
        return parents[order], corners[order]

    def _marked(self, cells: np.ndarray) -> np.ndarray:
        """A simplex that halves only short edges would degenerate, so it halves its longest too."""
        marked, longest = np.zeros(self.groups.max() + 1, dtype=bool), self.groups.max(axis=1)
        marked[self.groups[cells]] = True
        while element(self.kind).is_simplex:
            halved = (self.lengths * marked)[self.groups].max(axis=1)
            is_due = (halved > 0) & (halved < _SHORT * self.lengths[longest])
            if not is_due.any():
                break
            marked[longest[is_due]] = True
        return marked


def _assembled(mesh: Mesh, parents: np.ndarray, corners: np.ndarray) -> Mesh:
    """Give the new cells their nodes and sets.

    A new node is known by the hashes of its parent's corners, weighted by their linear shape
    functions there, which all cells that share it agree on.
    """
    ((kind, old),) = mesh.blocks
    cell, linear = element(kind), element(linear_kind(kind))
    old, count = old[:, cell.vtk_places], CELL_TYPES[kind].corners
    lattice = np.array(list(itertools.product(range(_STEPS + 1), repeat=cell.dimension))) / _STEPS
    strides = (_STEPS + 1) ** np.arange(cell.dimension)[::-1]
    places = np.rint((corners @ strides) @ cell.from_corners.T).astype(int)
    weights = np.rint(linear.shapes(lattice) * _STEPS**3).clip(0).astype(np.uint64)
    tags = scrambled(np.arange(len(mesh.points)))
    corner_tags = tags[old[parents, :count]]
    keys = sum(weights[places, k] * corner_tags[:, [k]] for k in range(count))
    _, firsts, nodes = np.unique(keys, return_index=True, return_inverse=True)
    sources = old[parents[firsts // places.shape[1]]]
    shapes = cell.shapes(lattice).round(12)[places.ravel()[firsts]]
    origins = mesh.points[sources[np.arange(len(sources)), shapes.argmax(axis=1)]]
    points = origins + np.einsum("na,nai->ni", shapes, mesh.points[sources] - origins[:, None])

    # A new facet lies on the old one whose corners are those that have a weight on it.
    spanned = (weights > 0)[places[:, cell.facet_corners]].any(axis=2)
    on_facet = (spanned * corner_tags[:, None]).sum(axis=2)
    is_repeat = np.diff(cell.facet_corners, prepend=-1) == 0

    def surface(facet_keys: np.ndarray) -> np.ndarray:
        wanted = (tags[facet_keys] * (facet_keys >= 0)).sum(axis=1)
        rows, sides = np.nonzero(np.isin(on_facet, wanted))
        found = np.where(is_repeat[sides], -1, nodes[rows[:, None], cell.facet_corners[sides]])
        return np.unique(Mesh.facet_keys(found), axis=0)

    def node_set(name: str) -> np.ndarray:
        is_within = (np.isin(sources, mesh.node_sets[name]) | (shapes == 0)).all(axis=1)
        return np.flatnonzero(
            is_within & ((shapes == 1).any(axis=1) | (name not in mesh.point_sets))
        )

    return dataclasses.replace(
        mesh,
        points=points,
        blocks=[(kind, nodes[:, np.argsort(cell.vtk_places)])],
        node_labels=np.arange(1, len(points) + 1),
        cell_labels=mesh.cell_labels[parents],
        regions={name: np.flatnonzero(np.isin(parents, x)) for name, x in mesh.regions.items()},
        surfaces={name: surface(x) for name, x in mesh.surfaces.items()},
        node_sets={name: node_set(name) for name in mesh.node_sets},
        node_instances=None,
        cell_instances=None,
    )
