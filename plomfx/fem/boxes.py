"""Boxes of equal hexahedra, built by gmsh."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import gmsh
import numpy as np

from plomfx.fem.domain import MAX_CELLS, Box, TaggedMesh, last_box_holding
from plomfx.fem.meshing import generated_mesh, gmsh_model
from plomfx.fem.solvers.work import memory_needed
from plomfx.machine import check_memory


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
    check_memory(memory_needed("hexahedron", float(np.prod(cells))), f"a solve on {cells!r} cells")
    spacing = np.divide(size, cells)
    regions = regions or {"body": ((0, 0, 0), size)}
    boundaries = boundaries or _faces(size)

    def in_cells(boxes: Mapping[str, Box]) -> dict[str, Any]:
        places = {name: np.divide(box, spacing) for name, box in boxes.items()}
        for name, place in places.items():
            if not np.allclose(place, np.rint(place).clip(0, cells), rtol=0, atol=1e-6):
                raise ValueError(f"the corners of {name!r} do not lie on the box's grid lines")
        return {name: np.rint(place) for name, place in places.items()}

    with gmsh_model():
        _mesh_unit_cells(cells, in_cells(regions), in_cells(boundaries))
        unit = generated_mesh()
    return TaggedMesh(dataclasses.replace(unit, points=np.rint(unit.points) * spacing))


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
    owners = last_box_holding(centres, regions)
    for index, name in enumerate(regions):
        model.addPhysicalGroup(3, volumes[owners == index], name=name)
    for name, (low, high) in boundaries.items():
        inside = model.getEntitiesInBoundingBox(*np.subtract(low, 0.1), *np.add(high, 0.1), dim=2)
        model.addPhysicalGroup(2, [tag for _, tag in inside], name=name)


def _faces(size: Sequence[float]) -> dict[str, Box]:
    faces: dict[str, Box] = {}
    for axis, along in enumerate(np.diag(size)):
        faces[f"x{axis + 1}_min"] = ((0, 0, 0), size - along)
        faces[f"x{axis + 1}_max"] = (along, size)
    return faces
