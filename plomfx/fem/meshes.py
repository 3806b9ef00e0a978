"""DOLFINx meshes with named regions and boundaries, and boxes built by gmsh."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import dolfinx
import gmsh
import numpy as np
from dolfinx.io.gmsh import MeshData, model_to_mesh
from mpi4py import MPI
from numpy.typing import ArrayLike

from plomfx.fem.grid import Grid

#: The lowest and the highest corner of a box. A patch of boundary is a flat box.
Box = tuple[Any, Any]

MAX_CELLS = 5_000_000


class TaggedMesh:
    """A DOLFINx mesh on one process, whose cells and boundary facets are known by name.

    Args:
        data: What ``dolfinx.io.gmsh.model_to_mesh`` or ``read_from_msh`` returns.
    """

    def __init__(self, data: MeshData) -> None:
        self.mesh = data.mesh
        self.cell_tags, self.facet_tags = data.cell_tags, data.facet_tags
        groups = data.physical_groups.items()
        self.regions = {name: group.tag for name, group in groups if group.dim == 3}
        self.boundaries = {name: group.tag for name, group in groups if group.dim == 2}
        self.grid = Grid.detect(self.mesh)

    def cells(self, *regions: str) -> np.ndarray:
        """Return the cells of the named regions, or all cells if none is named."""
        assert self.cell_tags is not None
        tags = [_tag(self.regions, name, "region") for name in regions or self.regions]
        return self.cell_tags.indices[np.isin(self.cell_tags.values, tags)]

    def facets(self, boundary: str) -> np.ndarray:
        """Return the facets of a named boundary."""
        tag = _tag(self.boundaries, boundary, "boundary")
        assert self.facet_tags is not None
        return self.facet_tags.find(tag)

    def midpoints(self) -> np.ndarray:
        """Return the (cells, 3) centres of the cells."""
        if self.grid is None:
            return self.mesh.geometry.x[self.mesh.geometry.dofmaps[0]].mean(axis=1)
        centres = [(line[1:] + line[:-1]) / 2 for line in self.grid.lines]
        return self.grid.spread(centres, self.grid.cell_places)

    def move_lines(self, lines: Sequence[ArrayLike]) -> None:
        """Move the grid lines of a box mesh. The connectivity and the tags stay."""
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
        tags = np.array([_tag(self.regions, name, "region") for name in regions], dtype=np.int32)
        values = tags[_last_box_holding(self.midpoints(), regions)]
        cells = np.arange(len(values), dtype=np.int32)
        self.cell_tags = dolfinx.mesh.meshtags(self.mesh, 3, cells, values)


def box_mesh(
    size: Sequence[float],
    cells: Sequence[int],
    *,
    regions: Mapping[str, Box] | None = None,
    boundaries: Mapping[str, Box] | None = None,
) -> TaggedMesh:
    """Mesh the box from the origin to ``size`` with equal hexahedra, using gmsh.

    Args:
        size: The box's lengths along x1, x2 and x3.
        cells: The number of cells along each axis.
        regions: Named boxes that cover the body; a later one overrides an earlier one. The
            default is one region, "body".
        boundaries: Named patches of the surface that do not overlap. The default is the six
            faces, "x1_min" to "x3_max".

    The corners of regions and boundaries must lie on grid lines.
    """
    if len(size) != 3 or not all(0 < length < np.inf for length in size):
        raise ValueError(f"size must be three positive lengths: {size!r}")
    if len(cells) != 3 or not all(isinstance(n, int | np.integer) and n > 0 for n in cells):
        raise ValueError(f"cells must be three positive whole numbers: {cells!r}")
    if np.prod(cells, dtype=float) > MAX_CELLS:
        raise ValueError(f"{cells!r} makes more than the limit of {MAX_CELLS:,} cells")
    spacing = np.divide(size, cells)
    regions = regions or {"body": ((0, 0, 0), size)}
    boundaries = boundaries or _faces(size)

    def in_cells(boxes: Mapping[str, Box]) -> dict[str, Any]:
        places = {name: np.divide(box, spacing) for name, box in boxes.items()}
        for name, place in places.items():
            if not np.allclose(place, np.rint(place).clip(0, cells), rtol=0, atol=1e-6):
                raise ValueError(f"the corners of {name!r} do not lie on the box's grid lines")
        return {name: np.rint(place) for name, place in places.items()}

    started_here = not gmsh.isInitialized()
    if started_here:
        gmsh.initialize(readConfigFiles=False, interruptible=False)
        gmsh.option.setNumber("General.Terminal", 0)
    gmsh.model.add("plomfx box")
    try:
        _mesh_unit_cells(cells, in_cells(regions), in_cells(boundaries))
        data = model_to_mesh(gmsh.model, MPI.COMM_SELF, 0)
    finally:
        gmsh.model.remove()
        if started_here:
            gmsh.finalize()
    data.mesh.geometry.x[:] = np.rint(data.mesh.geometry.x) * spacing
    return TaggedMesh(data)


def _mesh_unit_cells(
    cells: Sequence[int], regions: Mapping[str, Box], boundaries: Mapping[str, Box]
) -> None:
    """Mesh blocks of unit cubes, so that gmsh's tolerances do not depend on the user's units."""
    corners = np.vstack([(0, 0, 0), cells, *regions.values(), *boundaries.values()])
    spans = [itertools.pairwise(np.unique(breaks)) for breaks in corners.T]
    model = gmsh.model
    for block in itertools.product(*spans):
        low, high = np.transpose(block)
        model.occ.addBox(*low, *(high - low))
    model.occ.removeAllDuplicates()
    model.occ.synchronize()
    for _, curve in model.getEntities(1):
        model.mesh.setTransfiniteCurve(curve, round(model.occ.getMass(1, curve)) + 1)
    for _, surface in model.getEntities(2):
        model.mesh.setTransfiniteSurface(surface)
        model.mesh.setRecombine(2, surface)
    volumes = np.array([tag for _, tag in model.getEntities(3)])
    for volume in volumes:
        model.mesh.setTransfiniteVolume(volume)

    centres = np.array([model.occ.getCenterOfMass(3, volume) for volume in volumes])
    owners = _last_box_holding(centres, regions)
    for index, name in enumerate(regions):
        model.addPhysicalGroup(3, volumes[owners == index], name=name)
    for name, (low, high) in boundaries.items():
        inside = model.getEntitiesInBoundingBox(*np.subtract(low, 0.1), *np.add(high, 0.1), dim=2)
        model.addPhysicalGroup(2, [tag for _, tag in inside], name=name)
    model.mesh.generate(3)


def _faces(size: Sequence[float]) -> dict[str, Box]:
    faces: dict[str, Box] = {}
    for axis, along in enumerate(np.diag(size)):
        faces[f"x{axis + 1}_min"] = ((0, 0, 0), size - along)
        faces[f"x{axis + 1}_max"] = (along, size)
    return faces


def _last_box_holding(points: np.ndarray, boxes: Mapping[str, Box]) -> np.ndarray:
    owners = np.full(len(points), -1)
    for index, (low, high) in enumerate(boxes.values()):
        owners[((points > low) & (points < high)).all(axis=1)] = index
    if (owners < 0).any():
        raise ValueError(f"the regions {list(boxes)} do not cover the whole body")
    return owners


def _tag(tags: Mapping[str, int], name: str, kind: str) -> int:
    if name not in tags:
        raise ValueError(f"the mesh has no {kind} {name!r}; it has {', '.join(tags) or 'none'}")
    return tags[name]
