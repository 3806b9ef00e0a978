"""The domain of any physics: a DOLFINx mesh, with its regions and boundaries by name."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import dolfinx
import numpy as np
import ufl
from dolfinx import cpp  # type: ignore[attr-defined]
from mpi4py import MPI
from numpy.typing import ArrayLike

from plomfx.fem.elements import KINDS, element
from plomfx.fem.errors import UNSHARED_NODES
from plomfx.fem.grid import Grid
from plomfx.fem.measures import Subdomains
from plomfx.fem.pieces import crack_notices
from plomfx.io import Mesh
from plomfx.io.mesh import CELL_TYPES
from plomfx.io.set_names import Kind, ambiguous_kinds
from plomfx.machine import check_memory

#: The lowest and the highest corner of a box. A patch of boundary is a flat box.
Box = tuple[Any, Any]

MAX_CELLS = 5_000_000
_CONVERSION = "plomfx.fem.mesh_of_order converts it"


class TaggedMesh:
    """Nodes and cells have DOLFINx's numbers. A facet is a cell and one of its sides.

    Args:
        source: What ``plomfx.io.read_mesh`` returns, with one kind of cell. Triangles and
            quadrilaterals must lie in a plane x3 = constant.
        comm: The ranks that share the cells. Each must give the whole ``source``.
    """

    def __init__(self, source: Mesh, comm: Any = MPI.COMM_SELF) -> None:
        kinds = [kind for kind, _ in source.blocks]
        if len(kinds) > 1 or kinds[0] not in KINDS:
            raise ValueError(
                f"the mesh has cells of type {', '.join(kinds)}; the finite elements need all "
                f"cells of one type, out of {', '.join(KINDS)}. {_CONVERSION}"
            )
        cells = len(source.cell_labels)
        if cells < comm.size:
            raise ValueError(f"{comm.size} ranks cannot share a mesh of {cells} cells; use fewer")
        check_size(kinds[0], cells, comm.size)
        self.source, self.comm, self.element = source, comm, element(kinds[0])
        #: 2 or 3: the number of coordinates of a node.
        self.dimension = self.element.dimension
        #: The source's (cells, nodes of a cell) connectivity, in the element's order.
        self.source_cell_nodes = source.blocks[0][1][:, self.element.vtk_places]
        self.source_corners = self.source_cell_nodes[:, : CELL_TYPES[kinds[0]].corners]
        corners = np.sort(self.source_corners, axis=1)
        if len(collapsed := source.cell_labels[(np.diff(corners) == 0).any(axis=1)]):
            raise ValueError(
                f"{len(collapsed):,} cells, such as number {collapsed[0]}, are collapsed: they "
                f"have a node at two corners, which the finite elements do not allow. {_CONVERSION}"
            )
        if self.dimension == 2:
            _check_flat(source.points[self.source_corners.ravel()])
        _check_shared_nodes(self.source_cell_nodes, self.element.from_corners > 0)
        given = slice(None if comm.rank == 0 else 0)
        #: The ``dolfinx.mesh.Mesh``.
        self.dolfinx = dolfinx.mesh.create_mesh(
            comm,
            self.source_cell_nodes[given],
            ufl.Mesh(self.element.of_shape((self.dimension,))),
            source.points[given, : self.dimension],
        )
        self.cell_nodes = self.dolfinx.geometry.dofmaps[0]
        #: The source's number of each cell and each node on this rank.
        self.source_cells = np.array(self.dolfinx.topology.original_cell_index)
        self.source_nodes = np.empty(len(self.dolfinx.geometry.x), dtype=np.int64)
        self.source_nodes[self.cell_nodes] = self.source_cell_nodes[self.source_cells]
        self._own_cells = np.full(len(source.cell_labels), -1)
        self._own_cells[self.source_cells] = np.arange(len(self.source_cells))
        self.regions = {name: self.own_cells(cells) for name, cells in source.regions.items()}
        self.grid = Grid.detect(self.dolfinx) if comm.size == 1 else None
        #: What a solve on this mesh warns of.
        self.notices = source.notices + (() if self.grid else crack_notices(source.points, corners))
        self._facets: dict[str, np.ndarray] = {}
        self._outer: dict[str, bool] = {}
        self._subdomains = Subdomains(self.dolfinx)

    def function_space(self, shape: tuple[int, ...] = ()) -> dolfinx.fem.FunctionSpace:
        """Return a new DOLFINx space with a value of this shape at each node, in their order."""
        mesh, values = self.dolfinx, self.element.of_shape(shape)
        basis = dolfinx.fem.finiteelement(mesh.topology.cell_type, values, np.float64)._cpp_object
        layout, size = cpp.fem.create_element_dof_layout(basis, []), values.block_size
        nodes = cpp.graph.AdjacencyList_int32(self.cell_nodes.copy())
        # DOLFINx would number the nodes anew, which takes longer than to integrate a load.
        dofmap = cpp.fem.DofMap(layout, mesh.geometry.index_map(), size, nodes, size)
        space = cpp.fem.FunctionSpace_float64(mesh._cpp_object, basis, dofmap)
        return dolfinx.fem.FunctionSpace(mesh, values, space)

    def dx(self, *regions: str) -> ufl.Measure:
        """Return the UFL measure over the named regions, or over all cells if none is named."""
        return self._subdomains.dx(regions, self.cells(*regions))

    def ds(self, boundary: str) -> ufl.Measure:
        """Return the UFL measure over a boundary's ``facets``. An inner one counts once."""
        return self._subdomains.ds(boundary, self.facets(boundary))

    def cell_tags(self, *regions: str) -> dolfinx.mesh.MeshTags:
        """Return DOLFINx's tags 1, 2, ... of the named regions. A later one overrides."""
        return self._tags(self.dimension, [self.cells(name) for name in regions])

    def facet_tags(self, *boundaries: str) -> dolfinx.mesh.MeshTags:
        """Return DOLFINx's tags 1, 2, ... of the named boundaries. A later one overrides."""
        if self.element.kind.startswith(("wedge", "pyramid")):
            raise ValueError("DOLFINx cannot tag the facets of wedges and pyramids; use ds(name)")
        topology, dimension = self.dolfinx.topology, self.dimension
        topology.create_connectivity(dimension, dimension - 1)
        topology.create_connectivity(dimension - 1, dimension)
        links = topology.connectivity(dimension, dimension - 1)
        facets = (self.facets(name).T for name in boundaries)
        return self._tags(dimension - 1, [links.array[links.offsets[c] + s] for c, s in facets])

    def nodes(self) -> np.ndarray:
        """Return the (nodes, 3) coordinates, in the order of forces and displacements."""
        return self.dolfinx.geometry.x[:, : self.dimension].copy()

    def cells(self, *regions: str) -> np.ndarray:
        """Return the cells of the named regions, or all cells if none is named."""
        member = np.full(len(self.cell_nodes), not regions)
        for name in regions:
            member[self.regions[self._sets_named(name, "region")["region"]]] = True
        return np.flatnonzero(member)

    def own_cells(self, source_cells: np.ndarray) -> np.ndarray:
        """Return this rank's numbers for those of the source's cells that it has."""
        cells = self._own_cells[source_cells]
        return np.sort(cells[cells >= 0])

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
        if not self.on_all_ranks(are_one):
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

    def outer_source_facets(self, nodes: np.ndarray) -> np.ndarray:
        """Return the same by the numbers of the source, for nodes that have those too."""
        return self._find_facets(nodes)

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
        vector = dolfinx.la.vector(self.dolfinx.geometry.index_map(), math.prod(values.shape[1:]))
        vector.array[:] = values.ravel()
        vector.scatter_reverse(dolfinx.la.InsertMode.add)
        vector.scatter_forward()
        return vector.array.reshape(values.shape).copy()

    def gather(self, values: np.ndarray) -> np.ndarray:
        """Return the ranks' (nodes, ...) values at all of the source's nodes, on every rank."""
        whole = np.zeros((len(self.source.points), *values.shape[1:]), values.dtype)
        for nodes, part in self.comm.allgather((self.source_nodes, values)):
            whole[nodes] = part
        return whole

    def on_all_ranks(self, holds: bool | np.bool_) -> bool:
        """Tell whether something holds on every rank, so that all of them act alike."""
        return self.comm.allreduce(bool(holds), MPI.LAND)

    def vtk_arrays(self) -> tuple[np.ndarray, ...]:
        """Return VTK's cells, cell types and points."""
        cells = self.cell_nodes[:, np.argsort(self.element.vtk_places)]
        types = np.full(len(cells), CELL_TYPES[self.element.kind].vtk_number)
        points = self.dolfinx.geometry.x.copy()
        return np.insert(cells, 0, cells.shape[1], axis=1).ravel(), types, points

    def move_lines(self, lines: Sequence[ArrayLike]) -> None:
        """Move the grid lines of a box mesh. The connectivity and the names stay."""
        if self.grid is None:
            raise ValueError("only a mesh of axis-aligned hexahedra has grid lines to move")
        moved = [np.array(line, dtype=float) for line in lines]
        counts = tuple(len(line) - 1 for line in moved)
        if counts != self.grid.cells or not all((np.diff(line) > 0).all() for line in moved):
            raise ValueError(f"the lines must increase, and bound {self.grid.cells} cells")
        self.grid.lines = moved
        self.dolfinx.geometry.x[:] = self.grid.spread(moved, self.grid.node_places)

    def retag(self, regions: Mapping[str, Box]) -> None:
        """Give each cell to the last of ``regions`` that holds its centre."""
        owners = last_box_holding(self.midpoints(), regions)
        self.regions = {name: np.flatnonzero(owners == i) for i, name in enumerate(regions)}

    def _tags(self, dimension: int, sets: list[np.ndarray]) -> dolfinx.mesh.MeshTags:
        numbers = self.dolfinx.topology.index_map(dimension)
        tags = dolfinx.la.vector(numbers, dtype=np.int32)
        values = np.zeros_like(tags.array)
        for number, members in enumerate(sets, 1):
            # The rank that names a facet between two ranks need not be the one that owns it.
            tags.array[:] = np.isin(np.arange(len(values)), members)
            tags.scatter_reverse(dolfinx.la.InsertMode.add)
            tags.scatter_forward()
            values[tags.array > 0] = number
        return dolfinx.mesh.meshtags(
            self.dolfinx, dimension, np.flatnonzero(values).astype(np.int32), values[values > 0]
        )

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
        is_repeat = np.diff(corners, prepend=-1) == 0
        return Mesh.facet_keys(
            np.where(is_repeat, -1, self.source_cell_nodes[facets[:, :1], corners])
        )

    def _facet_nodes(self, facets: np.ndarray) -> np.ndarray:
        return self.source_cell_nodes[facets[:, :1], self.element.facet_nodes[facets[:, 1]]]

    def _own_nodes(self, nodes: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(self.source_nodes, nodes))

    def _own_facets(self, facets: np.ndarray) -> np.ndarray:
        own = np.column_stack([self._own_cells[facets[:, 0]], facets[:, 1]])
        return own[own[:, 0] >= 0]


def check_size(kind: str, cells: int, ranks: int = 1) -> None:
    """Refuse more cells than can be solved."""
    if cells > MAX_CELLS:
        raise ValueError(f"the mesh has more than the limit of {MAX_CELLS:,} cells")
    check_memory(KINDS[kind].cell_bytes * cells / ranks, f"a solve on {cells:,} cells")


def _check_shared_nodes(cells: np.ndarray, lies_between: np.ndarray) -> None:
    """Each edge or face must have one node, and each node one place.

    DOLFINx joins cells by their corners alone, and otherwise writes past the end of its arrays.

    Args:
        lies_between: For each node of a cell, which of the cell's corners it lies between.
    """
    count, corners = lies_between.shape
    if count == corners:
        return
    codes = np.random.default_rng(0).integers(2**60, size=cells.max() + 1)
    places = codes[cells[:, :corners]] @ lies_between.T
    codes[cells] = places
    if (codes[cells] != places).any():
        raise ValueError(
            "some nodes are a corner of one cell and the middle of another's edge, or the middle "
            "of two edges, so the cells do not fit together; check the order of the cells' nodes"
        )
    used = np.flatnonzero(np.bincount(cells.ravel()))
    if len(np.unique(codes[used])) < len(used):
        raise ValueError(UNSHARED_NODES)


def _check_flat(points: np.ndarray) -> None:
    if np.ptp(points[:, 2]) > 1e-9 * np.ptp(points[:, :2], axis=0).max():
        raise ValueError(
            "the mesh has only surface cells, and they do not lie in one plane x3 = constant; the "
            "finite elements need a solid, or a plane section of one"
        )


def last_box_holding(points: np.ndarray, boxes: Mapping[str, Box]) -> np.ndarray:
    owners = np.full(len(points), -1)
    for index, (low, high) in enumerate(boxes.values()):
        owners[((points > low) & (points < high)).all(axis=1)] = index
    if (owners < 0).any():
        raise ValueError(f"the regions {list(boxes)} do not cover the whole body")
    return owners
