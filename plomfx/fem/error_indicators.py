"""Where a mesh is too coarse for a solution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plomfx.fem.physics.elasticity import Elasticity
from plomfx.fields import kelvin


@dataclass(frozen=True)
class StressErrors:
    """How far each cell's stress is from σ*, its average at the nodes (Zienkiewicz and Zhu).

    Each array has the shape (cases, cells).
    """

    #: η² = ∫ (σ − σ*) · C⁻¹ (σ − σ*) dx, as a share of the body's ∫ σ · C⁻¹ σ dx.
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
        found = np.zeros((4, len(stress), len(mesh.source.cell_labels)))
        found[0][:, mesh.source_cells] = errors / np.where(totals > 0, totals, np.inf)[:, None]
        found[1:, :, mesh.source_cells] = [np.linalg.norm(x, axis=3).max(axis=2) for x in tensors]
        return cls(*mesh.comm.allreduce(found))
