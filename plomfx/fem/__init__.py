"""Linear elasticity with DOLFINx. This is the only package that needs DOLFINx, PETSc and gmsh."""

from plomfx.fem.elasticity import Elasticity, Solution
from plomfx.fem.errors import ConvergenceError
from plomfx.fem.lines import fit_lines
from plomfx.fem.meshes import TaggedMesh, box_mesh
from plomfx.fem.peaks import peak_stress
from plomfx.fem.quadrature import QuadratureStiffness

__all__ = [
    "ConvergenceError",
    "Elasticity",
    "QuadratureStiffness",
    "Solution",
    "TaggedMesh",
    "box_mesh",
    "fit_lines",
    "peak_stress",
]
