"""A DOLFINx mesh with its displacement space, and its regions and boundaries by name."""

from collections.abc import Mapping, Sequence
from typing import Any

import dolfinx
import numpy as np
import ufl
from mpi4py import MPI
from numpy.typing import ArrayLike

from plomfx.fem.elements import KINDS, element, memory_needed
from plomfx.fem.grid import Grid
from plomfx.fem.pieces import crack_notices
from plomfx.io import Mesh
from plomfx.io.mesh import CELL_TYPES
from plomfx.io.set_names import Kind, ambiguous_kinds
from plomfx.machine import check_memory

#: The lowest and the highest corner of a box. A patch of boundary is a flat box.
Box = tuple[Any, Any]

MAX_CELLS = 5_000_000


class TaggedMesh:
    """Nodes and cells have DOLFINx's numbers. A facet is a cell and one of its sides.

    Args:
        source: What ``plomfx.io.read_mesh`` returns, with one kind of tetrahedra or hexahedra.
        comm: The ranks that share the cells. Each must give the whole ``source``.
    """

    def __init__(self, source: Mesh, comm: Any = MPI.COMM_SELF) -> None:
        kinds = [kind for kind, _ in source.blocks]
        if len(kinds) > 1 or kinds[0] not in KINDS:
            raise ValueError(
                f"the mesh has cells of type {', '.join(kinds)}; the finite elements need all "
                f"cells of one type, out of {', '.join(KINDS)}"
            )
        if len(source.cell_labels) > MAX_CELLS:
            raise ValueError(f"the mesh has more than the limit of {MAX_CELLS:,} cells")
        cells = len(source.cell_labels)
        check_memory(memory_needed(kinds[0], cells / comm.size), f"a solve on {cells:,} cells")
        self.source, self.comm, self.element = source, comm, element(kinds[0])
        #: The source's (cells, nodes of a cell) connectivity, in the element's order.
        self.source_cell_nodes = source.blocks[0][1][:, self.element.vtk_places]
        self.source_corners = self.source_cell_nodes[:, : CELL_TYPES[kinds[0]].corners]
        corners = np.sort(self.source_corners, axis=1)
        if len(collapsed := source.cell_labels[(np.diff(corners) == 0).any(axis=1)]):
            raise ValueError(
                f"{len(collapsed):,} cells, such as number {collapsed[0]}, are collapsed: they "
                "have a node at two corners, which the finite elements do not allow"
            )
        given = slice(None if comm.rank == 0 else 0)
        self.mesh = dolfinx.mesh.create_mesh(
            comm, self.source_cell_nodes[given], ufl.Mesh(self.element.ufl), source.points[given]
        )
        self.space = dolfinx.fem.functionspace(self.mesh, self.element.ufl)
        self.cell_nodes = self.space.dofmap.list
        #: The source's number of each cell and each node on this rank.
        self.source_cells = np.array(self.mesh.topology.original_cell_index)
        self.source_nodes = np.empty(self.cell_nodes.max() + 1, dtype=np.int64)
        self.source_nodes[self.cell_nodes] = self.source_cell_nodes[self.source_cells]
        # DOLFINx joins cells by their corners alone.
        differs = self.source_nodes[self.cell_nodes] != self.source_cell_nodes[self.source_cells]
        if comm.allreduce(bool(differs.any()), MPI.LOR):
            raise ValueError(
                "some cells share the corners of an edge but not the node between them; merge "
                "those nodes, or check the order of the cells' nodes"
            )
        self._own_cells = np.full(len(source.cell_labels), -1)
        self._own_cells[self.source_cells] = np.arange(len(self.source_cells))
        self._geometry_nodes = np.empty_like(self.source_nodes)
        self._geometry_nodes[self.cell_nodes] = self.mesh.geometry.dofmaps[0]
        own = {name: self._own_cells[cells] for name, cells in source.regions.items()}
        self.regions = {name: np.sort(cells[cells >= 0]) for name, cells in own.items()}
        self.grid = Grid.detect(self.mesh) if comm.size == 1 else None
        #: What a solve on this mesh warns of.
        self.notices = source.notices + (() if self.grid else crack_notices(source.points, corners))
        self._facets: dict[str, np.ndarray] = {}
        self._outer: dict[str, bool] = {}

    def nodes(self) -> np.ndarray:
        """Return the (nodes, 3) coordinates, in the order of forces and displacements."""
        return self.mesh.geometry.x.take(self._geometry_nodes, axis=0)

    def cells(self, *regions: str) -> np.ndarray:
        """Return the cells of the named regions, or all cells if none is named."""
        member = np.full(len(self.cell_nodes), not regions)
        for name in regions:
            member[self.regions[self._sets_named(name, "region")["region"]]] = True
        return np.flatnonzero(member)

    def boundary_nodes(self, boundary: str) -> np.ndarray:
        """Return the nodes of a named surface or set of nodes."""
        return self._own_nodes(self._boundary_nodes(self._sets_named(boundary, "nodes", "surface")))

    def nodes_of(self, place: str) -> np.ndarray:
        """Return the nodes of a named surface, set of nodes or region."""
        found = self._sets_named(place, "nodes", "surface", "region")
        if "region" not in found:
            return self._own_nodes(self._boundary_nodes(found))
        cell_nodes = self.cell_nodes[self.regions[found["region"]]]
        if len(found) == 1:
            return np.unique(cell_nodes)
        # A preprocessor writes a set of faces as their nodes and, under the same name, their cells.
        nodes = self._own_nodes(self._boundary_nodes(found))
        are_one = np.isin(cell_nodes, nodes).any(axis=1).all()
        if not self.comm.allreduce(bool(are_one), MPI.LAND):
            raise ValueError(ambiguous_kinds(found))
        return nodes

    def facets(self, boundary: str) -> np.ndarray:
        """Return the (facets, 2) facets of a named surface, or those that a set of nodes covers."""
        return self._own_facets(self._named_facets(boundary))

    def is_outer(self, boundary: str) -> bool:
        """Tell whether each facet of a boundary has a cell on one side only."""
        if boundary not in self._outer:
            keys = self._keys(self._named_facets(boundary))
            outer = self._keys(self._find_facets(keys[keys >= 0]))
            self._outer[boundary] = len(np.unique(np.vstack([outer, keys]), axis=0)) == len(outer)
        return self._outer[boundary]

    def facets_among(self, nodes: np.ndarray) -> np.ndarray:
        """Return the outer facets whose corners are all among some nodes."""
        return self._own_facets(self._find_facets(self.source_nodes[nodes]))

    def midpoints(self) -> np.ndarray:
        """Return the (cells, 3) centres of the cells."""
        if self.grid is None:
            return self.nodes()[self.cell_nodes].mean(axis=1)
        centres = [(line[1:] + line[:-1]) / 2 for line in self.grid.lines]
        return self.grid.spread(centres, self.grid.cell_places)

    def sum_over_ranks(self, values: np.ndarray) -> np.ndarray:
        """Add up the ranks' (nodes, ...) values at the nodes that they share."""
        if self.comm.size == 1:
            return values
        vector = dolfinx.la.vector(self.space.dofmap.index_map, values[0].size)
        vector.array[:] = values.ravel()
        vector.scatter_reverse(dolfinx.la.InsertMode.add)
        vector.scatter_forward()
        return vector.array.reshape(values.shape).copy()

    def vtk_arrays(self) -> tuple[np.ndarray, ...]:
        """Return VTK's cells, cell types and points."""
        cells = self.cell_nodes[:, np.argsort(self.element.vtk_places)]
        types = np.full(len(cells), CELL_TYPES[self.element.kind].vtk_number)
        return np.insert(cells, 0, cells.shape[1], axis=1).ravel(), types, self.nodes()

    def move_lines(self, lines: Sequence[ArrayLike]) -> None:
        """Move the grid lines of a box mesh. The connectivity and the names stay."""
        if self.grid is None:
            raise ValueError("only a mesh of axis-aligned hexahedra has grid lines to move")
        moved = [np.array(line, dtype=float) for line in lines]
        counts = tuple(len(line) - 1 for line in moved)
        if counts != self.grid.cells or not all((np.diff(line) > 0).all() for line in moved):
            raise ValueError(f"the lines must increase, and bound {self.grid.cells} cells")
        self.grid.lines = moved
        self.mesh.geometry.x[:] = self.grid.spread(moved, self.grid.node_places)

    def retag(self, regions: Mapping[str, Box]) -> None:
        """Give each cell to the last of ``regions`` that holds its centre."""
        owners = last_box_holding(self.midpoints(), regions)
        self.regions = {name: np.flatnonzero(owners == i) for i, name in enumerate(regions)}

    def _sets_named(self, name: str, *kinds: Kind) -> dict[Kind, str]:
        return self.source.sets_named(name, *kinds, regions=self.regions)

    def _boundary_nodes(self, found: dict[Kind, str]) -> np.ndarray:
        """Return the source's nodes of a set of nodes, or else of a surface."""
        if "nodes" not in found:
            return self._facet_nodes(self._surface_facets(found["surface"]))
        self._check_same_place(found)
        nodes = self.source.node_sets[found["nodes"]]
        if not np.isin(self.source_cell_nodes, nodes).any():
            raise ValueError(f"the set {found['nodes']!r} has no node that belongs to a cell")
        return nodes

    def _check_same_place(self, found: dict[Kind, str]) -> None:
        if "nodes" in found and "surface" in found:
            keys = self.source.surfaces[found["surface"]]
            if not np.isin(keys[keys >= 0], self.source.node_sets[found["nodes"]]).all():
                raise ValueError(ambiguous_kinds(found))

    def _named_facets(self, boundary: str) -> np.ndarray:
        """Return the source's facets of a surface, or else those that a set of nodes covers."""
        if boundary not in self._facets:
            found = self._sets_named(boundary, "nodes", "surface")
            self._check_same_place(found)
            self._facets[boundary] = (
                self._surface_facets(found["surface"])
                if "surface" in found
                else self._covered_facets(found["nodes"])
            )
        return self._facets[boundary]

    def _surface_facets(self, name: str) -> np.ndarray:
        keys = self.source.surfaces[name]
        facets = self._find_facets(keys[keys >= 0], keys)
        if not len(keys):
            raise ValueError(f"the boundary {name!r} covers no face of any cell")
        if stray := len(np.unique(keys, axis=0)) - len(facets):
            raise ValueError(
                f"{stray:,} of the {stray + len(facets):,} facets of {name!r} are not faces of any "
                "cell; in gmsh, BooleanFragments joins a surface to a volume"
            )
        return facets

    def _covered_facets(self, name: str) -> np.ndarray:
        facets = self._find_facets(nodes := self.source.node_sets[name])
        if not len(facets):
            raise ValueError(f"the boundary {name!r} covers no face of any cell")
        # The nodes on the edges tell a face from a narrow side between two of the set's faces.
        if (is_whole := np.isin(self._facet_nodes(facets), nodes).all(axis=1)).any():
            facets = facets[is_whole]
        stray = np.setdiff1d(
            np.intersect1d(nodes, self.source_cell_nodes), self._facet_nodes(facets)
        )
        if len(stray):
            raise ValueError(
                f"the set {name!r} is no surface: {len(stray):,} of its nodes, such as number "
                f"{self.source.node_labels[stray[0]]}, lie on no outer face that it covers"
            )
        return facets

    def _find_facets(self, nodes: np.ndarray, keys: np.ndarray | None = None) -> np.ndarray:
        """Return the source's facets among ``nodes``: the outer ones, or each of ``keys`` once."""
        among, sides = np.zeros(len(self.source.points), dtype=bool), self.element.facet_corners
        among[nodes] = True
        facets = np.argwhere(among[self.source_cell_nodes][:, sides].all(axis=2))
        found = self._keys(facets)
        together = found if keys is None else np.vstack([found, keys])
        _, firsts, copies, counts = np.unique(together, True, True, True, axis=0)
        wanted = firsts[counts == 1] if keys is None else np.unique(firsts[copies[len(found) :]])
        return facets[wanted[wanted < len(found)]]

    def _keys(self, facets: np.ndarray) -> np.ndarray:
        corners = self.element.facet_corners[facets[:, 1]]
        return Mesh.facet_keys(self.source_cell_nodes[facets[:, :1], corners])

    def _facet_nodes(self, facets: np.ndarray) -> np.ndarray:
        return self.source_cell_nodes[facets[:, :1], self.element.facet_nodes[facets[:, 1]]]

    def _own_nodes(self, nodes: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self.source_nodes, nodes))

    def _own_facets(self, facets: np.ndarray) -> np.ndarray:
        own = np.column_stack([self._own_cells[facets[:, 0]], facets[:, 1]])
        return own[own[:, 0] >= 0]


def last_box_holding(points: np.ndarray, boxes: Mapping[str, Box]) -> np.ndarray:
    owners = np.full(len(points), -1)
    for index, (low, high) in enumerate(boxes.values()):
        owners[((points > low) & (points < high)).all(axis=1)] = index
    if (owners < 0).any():
        raise ValueError(f"the regions {list(boxes)} do not cover the whole body")
    return owners
