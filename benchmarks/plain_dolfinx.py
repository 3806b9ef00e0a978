"""The baseline: elasticity as DOLFINx's own demo solves it, sharing no code with plomfx's solvers.

Each load case is a ``LinearProblem`` with CG to 1e-6, GAMG and the rigid-body modes.
"""

import numpy as np
import ufl
from dolfinx import fem
from dolfinx.fem.petsc import LinearProblem
from petsc4py import PETSc

from plomfx.studies.implant import geometry, model


def kelvin_strain(u):
    e, r = ufl.sym(ufl.grad(u)), float(np.sqrt(2))
    return ufl.as_vector([e[0, 0], e[1, 1], e[2, 2], r * e[1, 2], r * e[0, 2], r * e[0, 1]])


def stiffness_matrix(packed):
    places = {pair: n for n, pair in enumerate(zip(*np.triu_indices(6), strict=True))}
    return ufl.as_matrix(
        [[packed[places[min(i, j), max(i, j)]] for j in range(6)] for i in range(6)]
    )


def rigid_body_null_space(space):
    x = space.tabulate_dof_coordinates()
    modes = [np.tile(axis, len(x)) for axis in np.eye(3)]
    modes += [np.cross(axis, x).ravel() for axis in np.eye(3)]
    basis = np.linalg.qr(np.transpose(modes))[0].T.copy()
    comm = space.mesh.comm
    vectors = [PETSc.Vec().createWithArray(mode, bsize=3, comm=comm) for mode in basis]
    return PETSc.NullSpace().create(vectors=vectors, comm=comm)


def solve(mesh, packed_stiffness, clamp, loaded, traction, rtol=1e-6):
    """Return the displacement for one uniform traction."""
    space = fem.functionspace(mesh.mesh, ("Lagrange", 1, (3,)))
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    stress = stiffness_matrix(packed_stiffness) * kelvin_strain(u)
    surface = ufl.ds(mesh.boundaries[loaded], subdomain_data=mesh.facet_tags)
    held = fem.locate_dofs_topological(space, 2, mesh.facets(clamp))
    problem = LinearProblem(
        ufl.inner(stress, kelvin_strain(v)) * ufl.dx(degree=2),
        ufl.inner(fem.Constant(mesh.mesh, np.array(traction, dtype=float)), v) * surface,
        bcs=[fem.dirichletbc(np.zeros(3), held, space)],
        petsc_options_prefix="plain_",
        petsc_options={
            "ksp_type": "cg",
            "ksp_rtol": rtol,
            "pc_type": "gamg",
            "ksp_error_if_not_converged": True,
        },
    )
    problem.A.setNearNullSpace(rigid_body_null_space(space))
    return problem.solve()


def stress_at_gauss_points(stiffness, displacement, cells):
    stress = stiffness_matrix(stiffness.function) * kelvin_strain(displacement)
    mesh = displacement.function_space.mesh
    expression = fem.Expression(stress, stiffness.reference_points, mesh.comm)
    return expression.eval(mesh, np.asarray(cells, dtype=np.int32))


def implant(simulate, design, rng, rtol=1e-6):
    """One realization of the implant. The mesh and the field are plomfx's, at no extra cost."""
    simulate.prepare(design, rng)
    mesh, stiffness = simulate.body.mesh, simulate.body.stiffness
    solutions = [solve(mesh, stiffness.function, "clamp", "load", t, rtol) for t in model.TRACTIONS]
    interface, channel = (
        np.array([stress_at_gauss_points(stiffness, u, cells) for u in solutions])
        for cells in (geometry.interface_cells(mesh, design), mesh.cells("channel"))
    )
    return model.outputs(interface, channel, model.ANGLES)
