"""Size a rubber block of random shear modulus, which Newton's method solves at finite strain.

The block has a square base and is bonded to the floor, and 60 N pull at its top. It should be as
small as possible, extend by 3 mm or more on average, and rarely have a strain above 30 %.
"""

import functools
from pathlib import Path

from mpi4py import MPI  # isort: skip (before DOLFINx, or a study cannot run under mpiexec)

import numpy as np
import ufl
from dolfinx import fem, mesh, plot
from dolfinx.fem.petsc import NonlinearProblem

import plomfx
from plomfx.fem import RandomCoefficient
from plomfx.fields import ScalarField
from plomfx.runs import is_coordinator

FORCE, POISSON = 60.0, 0.3
SHEAR_MODULUS = ScalarField(mean=0.8, dispersion=0.3, correlation_lengths=4.0)  # MPa and mm


class Block:
    def __init__(self, cells):
        self.mesh = mesh.create_unit_cube(MPI.COMM_SELF, *cells, mesh.CellType.hexahedron)
        self.unit_cube = self.mesh.geometry.x.copy()
        self.shear = RandomCoefficient(self.mesh, SHEAR_MODULUS)
        space = fem.functionspace(self.mesh, ("Lagrange", 1, (3,)))
        self.displacement = u = fem.Function(space)
        self.traction = fem.Constant(self.mesh, 0.0)

        floor = fem.locate_dofs_geometrical(space, lambda x: np.isclose(x[2], 0))
        top = mesh.locate_entities_boundary(self.mesh, 2, lambda x: np.isclose(x[2], 1))
        on_top = ufl.ds(1, domain=self.mesh, subdomain_data=mesh.meshtags(self.mesh, 2, top, 1))

        # The compressible neo-Hookean energy, for each unit of shear modulus.
        deformation = ufl.Identity(3) + ufl.grad(u)
        swelling = ufl.ln(ufl.det(deformation))
        energy = (ufl.inner(deformation, deformation) - 3) / 2 - swelling
        energy += POISSON / (1 - 2 * POISSON) * swelling**2
        potential = self.shear.function * energy * self.shear.dx - self.traction * u[2] * on_top
        self.newton = NonlinearProblem(
            ufl.derivative(potential, u),
            u,
            bcs=[fem.dirichletbc(np.zeros(3), floor, space)],
            petsc_options_prefix="block_",
            petsc_options={"pc_type": "lu", "snes_error_if_not_converged": True},
        )
        self.swept_volume = fem.form(u[2] * on_top)

    def solve(self, width, height, rng):
        """Return how far the top rises."""
        self.mesh.geometry.x[:] = self.unit_cube * [width, width, height]
        self.shear.sample(rng)
        self.traction.value = FORCE / width**2
        # Start from rest, so that no run depends on the one before it.
        self.displacement.x.array[:] = 0
        self.newton.solve()
        return fem.assemble_scalar(self.swept_volume) / width**2


@functools.cache
def block():
    """Build the model once in each process that makes runs."""
    return Block(cells=(5, 5, 5))


def simulate(design, rng):
    width, height = design["width"], design["height"]
    extension = block().solve(width, height, rng)
    return {"volume": width**2 * height, "extension": extension, "strain": extension / height}


def draw(design, path):
    from plomfx.report.views import field_mesh, view

    simulate(design, np.random.default_rng(0))
    model = block()
    grid = field_mesh(
        plot.vtk_mesh(model.displacement.function_space),
        cell_data={"shear": model.shear.cell_averages.x.array},
        point_data={"displacement": model.displacement.x.array.reshape(-1, 3)},
    )
    picture = view(grid.warp_by_vector("displacement"), "shear", "", title="MPa", show_edges=True)
    Path(path).write_bytes(picture.png)


def main(budget=200, folder="results/hyperelastic"):
    problem = plomfx.DesignProblem(
        bounds={"width": (9, 14), "height": (9, 16)},
        objective=plomfx.mean("volume"),
        constraints=[plomfx.mean("extension") >= 3, plomfx.quantile("strain", 0.9) <= 0.3],
    )
    result = plomfx.optimize(problem, simulate, budget=budget, random_state=0, folder=folder)
    if is_coordinator():
        print(result)
        draw(result.design, Path(folder, "block.png"))
    return result


if __name__ == "__main__":
    main()
