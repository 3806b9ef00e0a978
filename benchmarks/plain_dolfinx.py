"""The tests' reference: elasticity as DOLFINx's demo solves it, with none of plomfx's solvers.

Each load case is a ``LinearProblem`` with CG to 1e-6, GAMG and the rigid-body modes.
"""

import numpy as np
import ufl
from dolfinx import fem
from dolfinx.fem.petsc import LinearProblem
from dolfinx.mesh import exterior_facet_indices, meshtags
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


def rigid_body_null_space(x):
    modes = [np.tile(axis, len(x)) for axis in np.eye(3)]
    modes += [np.cross(axis, x).ravel() for axis in np.eye(3)]
    basis = np.linalg.qr(np.transpose(modes))[0].T.copy()
    comm = PETSc.COMM_SELF
    vectors = [PETSc.Vec().createWithArray(mode, bsize=3, comm=comm) for mode in basis]
    return PETSc.NullSpace().create(vectors=vectors, comm=comm)


def facet_numbers(mesh, boundary):
    """Return DOLFINx's own numbers of a boundary's facets."""
    topology, (cells, sides) = mesh.dolfinx.topology, mesh.facets(boundary).T
    topology.create_connectivity(3, 2)
    topology.create_connectivity(2, 3)
    links = topology.connectivity(3, 2)
    return np.sort(links.array[links.offsets[cells] + sides])


def solve_problem(stiffness, load, conditions, rtol):
    space = stiffness.space
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    stress = stiffness_matrix(stiffness.function) * kelvin_strain(u)
    problem = LinearProblem(
        ufl.inner(stress, kelvin_strain(v)) * ufl.dx(degree=stiffness.degree),
        load(v),
        bcs=conditions,
        petsc_options_prefix="plain_",
        petsc_options={
            "ksp_type": "cg",
            "ksp_rtol": rtol,
            "pc_type": "gamg",
            "ksp_error_if_not_converged": True,
        },
    )
    problem.A.setNearNullSpace(rigid_body_null_space(space.tabulate_dof_coordinates()))
    return problem.solve()


def solve(stiffness, clamp, loaded, traction, rtol=1e-6):
    """Return the displacement for one uniform traction."""
    mesh = stiffness.mesh
    tags = meshtags(mesh.dolfinx, 2, facet_numbers(mesh, loaded), 1)
    held = fem.locate_dofs_topological(stiffness.space, 2, facet_numbers(mesh, clamp))
    force = fem.Constant(mesh.dolfinx, np.array(traction, dtype=float))
    conditions = [fem.dirichletbc(np.zeros(3), held, stiffness.space)]
    surface = ufl.ds(1, subdomain_data=tags)
    return solve_problem(stiffness, lambda v: ufl.inner(force, v) * surface, conditions, rtol)


def stress_at_gauss_points(stiffness, displacement, cells):
    stress = stiffness_matrix(stiffness.function) * kelvin_strain(displacement)
    mesh = stiffness.mesh
    expression = fem.Expression(stress, mesh.element.points, mesh.comm)
    return expression.eval(mesh.dolfinx, np.asarray(cells, dtype=np.int32))


def homogenize(stiffness, rtol=1e-6):
    """Return the mean stress under each affine displacement of the boundary."""
    mesh, space = stiffness.mesh.dolfinx, stiffness.space
    mesh.topology.create_connectivity(2, 3)
    held = fem.locate_dofs_topological(space, 2, exterior_facet_indices(mesh.topology))
    nothing, affine, columns = fem.Constant(mesh, np.zeros(3)), fem.Function(space), []
    cell_volume = ufl.JacobianDeterminant(mesh)
    points, weights = stiffness.mesh.element.points, stiffness.mesh.element.weights
    cells = np.arange(len(stiffness.cell_rows), dtype=np.int32)
    volumes = np.abs(fem.Expression(cell_volume, points, mesh.comm).eval(mesh, cells)) * weights
    for i, j in [(0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1)]:
        strain = np.zeros((3, 3))
        strain[i, j] = strain[j, i] = 1 if i == j else 0.5**0.5
        affine.interpolate(strain.dot)
        conditions = [fem.dirichletbc(affine, held)]
        u = solve_problem(stiffness, lambda v: ufl.inner(nothing, v) * ufl.dx, conditions, rtol)
        columns.append(np.tensordot(volumes, stress_at_gauss_points(stiffness, u, cells), 2))
    return np.transpose(columns) / volumes.sum()


def implant(simulate, design, rng, rtol=1e-6):
    """One realization of the implant. The mesh and the field are plomfx's, at no extra cost."""
    simulate.prepare(design, rng)
    mesh, stiffness = simulate.body.mesh, simulate.body.stiffness
    solutions = [solve(stiffness, "clamp", "load", t, rtol) for t in model.TRACTIONS]
    interface, channel = (
        np.array([stress_at_gauss_points(stiffness, u, cells) for u in solutions])
        for cells in (geometry.interface_cells(mesh, design), mesh.cells("channel"))
    )
    return model.outputs(interface, channel, model.ANGLES)
