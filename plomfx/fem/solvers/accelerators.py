"""Which accelerator suits an elastic body, and how hard the body is for any multigrid."""

import numpy as np

from plomfx.fem.domain import TaggedMesh
from plomfx.fem.elements import KINDS
from plomfx.fem.properties import MaterialProperty
from plomfx.fem.solvers.blocks.solver import BlockSolver
from plomfx.fem.solvers.grid.solver import GridSolver
from plomfx.fem.solvers.krylov import quotients
from plomfx.fem.solvers.protocol import Operator, Solver
from plomfx.fields import kelvin

_SAMPLED_CELLS = 24


def elastic_accelerator(operator: Operator, stiffness: MaterialProperty) -> Solver | None:
    mesh = operator.mesh
    if mesh.comm.size > 1 or mesh.dimension != 3:
        return None
    is_grid = mesh.grid is not None and operator.leaders is None and operator.frames is None
    return (GridSolver if is_grid else BlockSolver)(operator, stiffness)


def elastic_difficulty(solver: Solver, stiffness: MaterialProperty, plane: str | None) -> float:
    """Return about how many times the usual number of iterations a body needs.

    The laws are fits to measured counts. A body that they misjudge shows it in its pace.
    """
    mesh = stiffness.mesh
    count = len(mesh.source_corners)
    # Steps of the golden ratio do not fall in with any pattern of the cells.
    sample = (np.arange(_SAMPLED_CELLS) * 0.6180339887 % 1 * count).astype(int)
    if isinstance(solver, GridSolver):
        # Coarse grids lock in bending.
        extents = [line[-1] - line[0] for line in solver.grid.lines]
        shape = (max(extents) / min(extents) / 35) ** 2
    else:
        shape = _shape_difficulty(mesh, sample)
    rows = stiffness.cell_rows[mesh.own_cells(sample), 0]
    matrices = kelvin.unpack(np.vstack(mesh.comm.allgather(stiffness.values[rows])))
    material = 1.0 if plane == "stress" else np.sqrt(max(_incompressibility(matrices) / 8, 1))
    return max(shape, 1) * material


def _shape_difficulty(mesh: TaggedMesh, sample: np.ndarray) -> float:
    """Multigrid suffers from flat or long cells, and less from a sheet that is few cells thick."""
    kind, corners = KINDS[mesh.element.kind], mesh.source.points[mesh.source_corners[sample]]
    widths = np.linalg.svd(corners - corners.mean(axis=1, keepdims=True), compute_uv=False)
    aspect = float(np.median(widths[:, 0] / widths[:, mesh.dimension - 1]))
    aspect = max(aspect / 2 if mesh.element.is_simplex else aspect, 1)
    # Linear cells are too stiff in bending, which is kind to a solver.
    power = 1.6 if kind.degree == 2 else 0.5 if mesh.element.is_simplex else 1
    # The nodes beyond a solid block's share lie on the surface: 1 / n of them, across n cells.
    nodes = mesh.dolfinx.geometry.index_map().size_global
    thinness = nodes / (kind.nodes_per_cell * len(mesh.source_corners)) - 1
    extents = (
        np.sort(np.ptp(corners.reshape(-1, 3), axis=0)) / np.ptp(corners, axis=1).max(1).mean()
    )
    return aspect**power * max(np.sqrt(extents[1] * extents[2]) * thinness / 5, 1) ** 0.8


def _incompressibility(matrices: np.ndarray) -> float:
    """Return the upper quartile of 3 κ / 2 μ, with each stiffness's isotropic part."""
    bulk = matrices[:, :3, :3].sum(axis=(1, 2)) / 3
    shear = (np.trace(matrices, axis1=1, axis2=2) - bulk) / 5
    return np.sort(quotients(bulk, shear))[3 * len(bulk) // 4]
