"""Finite elements with DOLFINx. This is the only package that needs DOLFINx, PETSc and gmsh."""

# If PETSc started MPI, it would not allow the threads that feed other ranks.
import mpi4py.MPI  # noqa: F401

from plomfx.fem.boxes import box_mesh
from plomfx.fem.coefficients import QuadratureCoefficient, RandomCoefficient
from plomfx.fem.conversion import mesh_of_order
from plomfx.fem.domain import TaggedMesh
from plomfx.fem.errors import ConvergenceError
from plomfx.fem.geometry import Geometry
from plomfx.fem.homogenization import Specimen, homogenize
from plomfx.fem.lines import fit_lines
from plomfx.fem.loading.adaptive import VaryingLoad
from plomfx.fem.loading.nodal import nodal_areas, nodal_integrals, nodal_loads, traction_forces
from plomfx.fem.loading.patches import Patch
from plomfx.fem.loading.resultants import Bore, resultant_forces
from plomfx.fem.meshing import generated_mesh, gmsh_model
from plomfx.fem.peaks import peak_stress, stress_measure
from plomfx.fem.physics.elasticity import Elasticity, QuadratureStiffness, Solution
from plomfx.fem.physics.heat import HeatConduction
from plomfx.fem.properties import MaterialProperty
from plomfx.fem.solvers.work import memory_needed
from plomfx.fem.strains import kelvin_vector, plane_strain, plane_stress, strain
from plomfx.fem.supports.directions import Supports
from plomfx.fem.supports.reactions import Reaction
from plomfx.solver_names import SOLVERS

__all__ = [
    "SOLVERS",
    "Bore",
    "ConvergenceError",
    "Elasticity",
    "Geometry",
    "HeatConduction",
    "MaterialProperty",
    "Patch",
    "QuadratureCoefficient",
    "QuadratureStiffness",
    "RandomCoefficient",
    "Reaction",
    "Solution",
    "Specimen",
    "Supports",
    "TaggedMesh",
    "VaryingLoad",
    "box_mesh",
    "fit_lines",
    "generated_mesh",
    "gmsh_model",
    "homogenize",
    "kelvin_vector",
    "memory_needed",
    "mesh_of_order",
    "nodal_areas",
    "nodal_integrals",
    "nodal_loads",
    "peak_stress",
    "plane_strain",
    "plane_stress",
    "resultant_forces",
    "strain",
    "stress_measure",
    "traction_forces",
]
