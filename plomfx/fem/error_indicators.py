"""Where a mesh is too coarse for a solution, and whether its outline has a corner there."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import basix
import numpy as np

from plomfx.fem.elements import Element, element
from plomfx.fem.physics.elasticity import Elasticity
from plomfx.fem.refinement import cells_around
from plomfx.fields import kelvin
from plomfx.io import Mesh
from plomfx.io.mesh import CELL_TYPES


@dataclass(frozen=True)
class StressErrors:
    """How far each cell's stress is from σ*, its average at the nodes (Zienkiewicz and Zhu)."""

    #: η² = ∫ (σ − σ*) · C⁻¹ (σ − σ*) dx, as a share of the body's ∫ σ · C⁻¹ σ dx, added up over
    #: the load cases.
    energies: np.ndarray
    #: The largest |σ − σ*| at the cell's nodes.
    jumps: np.ndarray
    #: The largest |σ| and |ε| in the cell.
    stresses: np.ndarray
    strains: np.ndarray

    @classmethod
    def of(
        cls, body: Elasticity, stress: np.ndarray, materials: Sequence[np.ndarray]
    ) -> "StressErrors":
        """Return the errors of a (cases, cells, points, 6) stress, for all of the source's cells.

        ``materials`` are the cells of each, since the stress may jump between them.
        """
        mesh, cell = body.mesh, body.mesh.element
        averaged = np.empty((len(stress), *mesh.cell_nodes.shape, 6))
        for cells in materials:
            averaged[:, cells] = body.at_nodes(stress[:, cells], cells)[:, mesh.cell_nodes[cells]]
        stiffness = body.stiffness.values[body.stiffness.cell_rows].mean(axis=1)
        compliance = np.linalg.inv(kelvin.unpack(stiffness))
        strain, gaps = stress @ compliance, stress - cell.shapes(cell.points) @ averaged
        errors = np.einsum("lcpi,lcpi,cp->lc", gaps, gaps @ compliance, body.volumes)
        totals = mesh.comm.allreduce(np.einsum("lcpi,lcpi,cp->l", stress, strain, body.volumes))
        tensors = cell.extrapolation @ stress - averaged, stress, strain
        found = np.zeros((4, len(mesh.source.cell_labels)))
        found[0, mesh.source_cells] = 1 / np.where(totals > 0, totals, np.inf) @ errors
        found[1:, mesh.source_cells] = [np.linalg.norm(x, axis=3).max(axis=(0, 2)) for x in tensors]
        return cls(*mesh.comm.allreduce(found))


def reentrant_angle(mesh: Mesh, point: np.ndarray) -> float:
    """Return the most degrees that the outline turns inwards by, in the cells around a point.

    It is 0 on a smooth or convex outline, 90 in the corner of an L, and 180 at the tip of a crack.
    """
    ((kind, nodes),) = mesh.blocks
    near = np.unique(nodes[cells_around(mesh, point), : CELL_TYPES[kind].corners])
    cells = nodes[np.isin(nodes, near).any(axis=1)][:, element(kind).vtk_places]
    return max(_angle_at(node, cells, mesh.points[:, : len(point)], element(kind)) for node in near)


def _angle_at(node: int, cells: np.ndarray, points: np.ndarray, cell: Element) -> float:
    """Compare the normals that the outer facets have at a node, where two share an edge."""
    corners, shape = cells[:, cell.facet_corners], cell.scalar.cell_type
    facets: dict[frozenset[int], list[tuple[int, int]]] = {}
    for row, side in np.argwhere((corners == node).any(axis=2)):
        facets.setdefault(frozenset(corners[row, side]), []).append((row, side))
    slopes = cell.scalar.basix_element.tabulate(1, basix.geometry(shape))[1:, :, :, 0]
    outer = []
    for key, ((row, side), *others) in facets.items():
        if not others:
            jacobian = slopes[:, np.argmax(cells[row] == node)] @ (
                points[cells[row]] - points[node]
            )
            normal = np.linalg.lstsq(jacobian, basix.cell.facet_outward_normals(shape)[side])[0]
            centre = points[list(key)].mean(axis=0) - points[node]
            outer.append((key, normal / np.linalg.norm(normal), centre))
    angles = [0.0]
    for (one, normal, centre), (other, its_normal, its_centre) in itertools.combinations(outer, 2):
        is_inward = (its_normal - normal) @ (its_centre - centre) <= 1e-9 * np.linalg.norm(centre)
        if is_inward and len(one & other) >= cell.dimension - 1:
            angles.append(np.degrees(np.arccos(np.clip(normal @ its_normal, -1, 1))))
    return max(angles)
