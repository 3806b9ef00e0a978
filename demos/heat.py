"""Heat conduction through a square plate of random conductivity, as your own UFL form.

The left edge is at 1 degree and the right edge at 0. In two dimensions, a lognormal conductivity
conducts like its geometric mean, which is well below its mean.
"""

import functools
from pathlib import Path

from mpi4py import MPI  # isort: skip (before DOLFINx, or a study cannot run under mpiexec)

import matplotlib.pyplot as plt
import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem.petsc import LinearProblem

import plomfx
from plomfx.fem import RandomCoefficient
from plomfx.fields import ScalarField
from plomfx.runs import is_coordinator

FIELD = ScalarField(
    mean=2.0, dispersion=1.0, correlation_lengths=0.05, distribution="lognormal", extent=(1, 1)
)


@functools.cache
def plate():
    """Build the model once in each process that makes runs."""
    square = mesh.create_unit_square(MPI.COMM_SELF, 64, 64, mesh.CellType.quadrilateral)
    conductivity = RandomCoefficient(square, FIELD)
    space = fem.functionspace(square, ("Lagrange", 1))
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    form = ufl.inner(conductivity.function * ufl.grad(u), ufl.grad(v)) * conductivity.dx

    left = fem.locate_dofs_geometrical(space, lambda x: np.isclose(x[0], 0))
    right = fem.locate_dofs_geometrical(space, lambda x: np.isclose(x[0], 1))
    problem = LinearProblem(
        form,
        fem.Constant(square, 0.0) * v * ufl.dx,
        bcs=[fem.dirichletbc(1.0, left, space), fem.dirichletbc(0.0, right, space)],
        petsc_options_prefix="plate_",
        petsc_options={"ksp_type": "preonly", "pc_type": "lu", "ksp_error_if_not_converged": True},
    )
    flow = fem.form(-conductivity.function * problem.u.dx(0) * conductivity.dx)
    return conductivity, problem, flow


def simulate(design, rng):
    conductivity, problem, flow = plate()
    conductivity.sample(rng)
    problem.solve()
    return {"heat_flow": fem.assemble_scalar(flow)}


def draw(flows, path):
    conductivity, problem, _ = plate()
    simulate({}, np.random.default_rng(0))
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    x, y, _ = conductivity.points().T
    colours = left.tripcolor(x, y, conductivity.values[:, 0], norm="log", shading="gouraud")
    x, y, _ = problem.u.function_space.tabulate_dof_coordinates().T
    left.tricontour(x, y, problem.u.x.array, np.arange(1, 10) / 10, colors="white", linewidths=1)
    left.set(title="One realization, with its isotherms", aspect=1, xlim=(0, 1), ylim=(0, 1))
    figure.colorbar(colours, label="conductivity")
    right.hist(flows, bins=15, alpha=0.6)
    right.axvline(2 / np.sqrt(2), color="black", label="geometric mean of the conductivity")
    right.axvline(2, color="black", linestyle="--", label="its mean")
    right.set(xlabel="heat flow", ylabel="realizations")
    right.legend(loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    figure.savefig(path)


def main(realizations=200, folder="results/heat"):
    study = plomfx.propagate(simulate, {}, realizations, random_state=0, folder=folder)
    if is_coordinator():
        print(study)
        draw(study.runs["heat_flow"], Path(folder, "heat.png"))
    return study


if __name__ == "__main__":
    main()
