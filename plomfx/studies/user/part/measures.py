"""The outputs of the built-in model. Each is the same on all ranks that share the body."""

import numpy as np
from mpi4py import MPI

from plomfx import fem
from plomfx.fields import kelvin


def largest_displacement(
    body: fem.Elasticity, displacements: np.ndarray, nodes: np.ndarray, component: str | None
) -> float:
    """Return the largest length of the displacement, or size of one component."""
    axes = [int(component) - 1] if component else [0, 1, 2]
    sizes = np.linalg.norm(displacements[0, nodes][:, axes], axis=1)
    return body.mesh.comm.allreduce(sizes.max(initial=0), MPI.MAX)


def largest_stress(
    body: fem.Elasticity,
    displacements: np.ndarray,
    cells: np.ndarray,
    measure: str,
    power: float | None,
) -> float:
    """Return the largest value at the nodes, or else (∫ |σ|^p dx / V)^(1/p)."""
    stress = (body.stress if power else body.nodal_stress)(displacements, cells)[0]
    sizes, comm = fem.stress_measure(stress, measure), body.mesh.comm
    largest = comm.allreduce(sizes.max(initial=0), MPI.MAX)
    if not (power and largest):
        return largest
    volumes = body.volumes[cells]
    total = comm.allreduce((volumes * (sizes / largest) ** power).sum())
    return largest * (total / comm.allreduce(volumes.sum())) ** (1 / power)


def work_within(body: fem.Elasticity, displacements: np.ndarray, cells: np.ndarray) -> float:
    """Return ∫ σ : ε over some cells, which is twice their strain energy."""
    stress = body.stress(displacements, cells)[0]
    stiffness = kelvin.unpack(body.stiffness.values[body.stiffness.cell_rows[cells]])
    strain = np.linalg.solve(stiffness, stress[..., None])[..., 0]
    return body.mesh.comm.allreduce(((stress * strain).sum(axis=2) * body.volumes[cells]).sum())
