"""Which accelerator suits an elastic body, and how hard the body is for any multigrid."""


from plomfx.fem.properties import MaterialProperty
from plomfx.fem.solvers.blocks.solver import BlockSolver
from plomfx.fem.solvers.grid.solver import GridSolver
from plomfx.fem.solvers.protocol import Operator, Solver

_SAMPLED_CELLS = 24


def elastic_accelerator(operator: Operator, stiffness: MaterialProperty) -> Solver | None:
    mesh = operator.mesh
    if mesh.comm.size > 1 or mesh.dimension != 3:
        return None
    is_grid = mesh.grid is not None and operator.leaders is None
    return (GridSolver if is_grid else BlockSolver)(operator, stiffness)


def elastic_difficulty(stiffness: MaterialProperty, plane: str | None) -> float:
    """Return about how many times the usual number of iterations a body needs."""
    return 1.0
