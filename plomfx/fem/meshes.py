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
from plomfx.io import Mesh
from plomfx.io.mesh import CELL_TYPES
from plomfx.io.names import find_name, look_up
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
        self._own_cells = np.full(len(source.cell_labels), -1)
        self._own_cells[self.source_cells] = np.arange(len(self.source_cells))
        self._geometry_nodes = np.empty_like(self.source_nodes)
        self._geometry_nodes[self.cell_nodes] = self.mesh.geometry.dofmaps[0]
        own = {name: self._own_cells[cells] for name, cells in source.regions.items()}
        self.regions = {name: np.sort(cells[cells >= 0]) for name, cells in own.items()}
        self.grid = Grid.detect(self.mesh) if comm.size == 1 else None
        self._facets: dict[str, np.ndarray] = {}

    def nodes(self) -> np.ndarray:
        """Return the (nodes, 3) coordinates, in the order of forces and displacements."""
        return self.mesh.geometry.x.take(self._geometry_nodes, axis=0)

    def cells(self, *regions: str) -> np.ndarray:
        """Return the cells of the named regions, or all cells if none is named."""
        member = np.full(len(self.cell_nodes), not regions)
        for name in regions:
            member[look_up(self.regions, name, "region")] = True
        return np.flatnonzero(member)

    def boundary_nodes(self, boundary: str) -> np.ndarray:
        """Return the nodes of a named surface or set of nodes."""
        if find_name(boundary, self.source.node_sets):
            members = look_up(self.source.node_sets, boundary, "boundary")
        else:
            cells, sides = self._named_facets(boundary).T
            members = self.source_cell_nodes[cells[:, None], self.element.facet_nodes[sides]]
        return np.flatnonzero(np.isin(self.source_nodes, members))

    def facets(self, boundary: str) -> np.ndarray:
        """Return the (facets, 2) facets of a named surface, or those that a set of nodes covers."""
        if boundary not in self._facets:
            self._facets[boundary] = self._own_facets(self._named_facets(boundary))
        return self._facets[boundary]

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

    def _named_facets(self, boundary: str) -> np.ndarray:
        members = look_up(self.source.node_sets | self.source.surfaces, boundary, "boundary")
        facets = self._find_facets(members[members >= 0], members if members.ndim == 2 else None)
        if not len(facets):
            raise ValueError(f"the boundary {boundary!r} covers no face of any cell")
        return facets

    def _find_facets(self, nodes: np.ndarray, keys: np.ndarray | None = None) -> np.ndarray:
        """Return the source's facets among ``nodes``: the outer ones, or each of ``keys`` once."""
        among, sides = np.zeros(len(self.source.points), dtype=bool), self.element.facet_corners
        among[nodes] = True
        facets = np.argwhere(among[self.source_cell_nodes][:, sides].all(axis=2))
        found = Mesh.facet_keys(self.source_cell_nodes[facets[:, :1], sides[facets[:, 1]]])
        together = found if keys is None else np.vstack([found, keys])
        _, firsts, copies, counts = np.unique(together, True, True, True, axis=0)
        wanted = firsts[counts == 1] if keys is None else np.unique(firsts[copies[len(found) :]])
        return facets[wanted[wanted < len(found)]]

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
