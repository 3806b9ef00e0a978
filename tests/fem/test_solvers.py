"""The choice among the solvers, their agreement, and the check of a solution."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx.checks import collecting_checks
from plomfx.fem import (
    SOLVERS,
    ConvergenceError,
    Elasticity,
    HeatConduction,
    TaggedMesh,
    box_mesh,
    homogenize,
    traction_forces,
)
from plomfx.fem.solvers.blocks import cells as block_kernels
from plomfx.fem.solvers.grid import hexahedra
from plomfx.fields import ElasticityField, isotropic
from tests.fem.shapes import block, stretched
from tests.helpers import ROOT


def cantilever(kind, size=(1, 1, 1), cells=(9, 9, 9), poisson=0.3, **options):
    mesh = TaggedMesh(stretched(block(kind, cells, cells), np.divide(size, cells)))
    body = Elasticity(mesh, {"left": (0, 1, 2)}, **options)
    body.stiffness.assign(isotropic(young=1, poisson=poisson))
    return body, traction_forces(mesh, "right", [0, 0, 1])


def error(values, exact):
    return np.abs(values - exact).max() / np.abs(exact).max()


@pytest.mark.parametrize("boundary", ["affine", "periodic", "traction"])
def test_every_solver_gives_the_same_apparent_stiffness(boundary):
    mesh, field = box_mesh((1, 1, 1), (7, 8, 9)), ElasticityField(np.eye(6), 0.4, 0.3)
    first, *others = (
        homogenize(mesh, field, np.random.default_rng(0), boundary=boundary, solver=solver)
        for solver in SOLVERS
    )
    assert max(error(other, first) for other in others) < 1e-6


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_plate_of_a_thousandth_of_its_length_bends_as_a_beam(solver):
    body, forces = cantilever("hexahedron20", (1, 0.25, 1e-3), (16, 4, 1), 0, solver=solver)
    solution = body.solve(forces)
    assert solution.solver == "direct"
    assert solution.displacements[..., 2].max() == pytest.approx(4 / 1e-3**2, rel=2e-3)


@settings(max_examples=12)
@given(st.floats(-3, 0), st.floats(-4, -0.5), st.sampled_from(["hexahedron", "tetra10"]))
def test_a_chosen_displacement_is_recovered_at_any_thickness_and_compressibility(a, b, kind):
    body, _ = cantilever(kind, (1, 0.5, 10**a), (10, 5, 2), 0.5 - 10**b)
    x, _, z = body.mesh.nodes().T
    bent = np.column_stack([-2 * x * z, 0 * x, x**2])[None]
    # The forces' round-off comes back times the condition number, about (L / t)⁴ λ / μ.
    limit = max(1e-4, 0.01 * np.finfo(float).eps * 10 ** (-4 * a - b))
    assert error(body.solve(body.internal_forces(bent)).displacements, bent) < limit


@pytest.mark.parametrize("kind", ["hexahedron", "tetra"])
@pytest.mark.parametrize("is_pressed", [False, True])
def test_iterations_on_a_rubber_go_on_until_it_is_right(kind, is_pressed, request):
    def solve(solver):
        mesh = TaggedMesh(block(kind, cells=(9, 9, 9)))
        body = Elasticity(mesh, {"left": (0, 1, 2), "right": (0,) * is_pressed}, solver=solver)
        body.stiffness.assign(isotropic(young=1, poisson=0.4999))
        forces = traction_forces(mesh, "right", [0, 0, 1 - is_pressed])
        solution = body.solve(forces, mesh.nodes() * [-0.1, 0, 0])
        return solution, body.stress(solution.displacements, mesh.cells())

    direct, exact = solve("direct")
    request.getfixturevalue("no_room_for_a_factor")
    solution, stress = solve("auto")
    assert "multigrid" in solution.solver
    assert error(solution.displacements, direct.displacements) < 3e-5
    assert error(stress, exact) < 1e-4


def test_single_precision_does_not_spoil_a_thin_layer_of_rubber():
    layers = {"steel": ((0, 0, 0), (1, 1, 1)), "rubber": ((0, 0, 0), (0.1, 1, 1))}
    mesh, found = box_mesh((1, 1, 1), (10, 6, 6), regions=layers), {}
    for solver in ("auto", "direct"):
        body = Elasticity(mesh, {"x1_min": (0, 1, 2)}, solver=solver)
        body.stiffness.assign(isotropic(young=100, poisson=0.3), "steel")
        body.stiffness.assign(isotropic(young=1, poisson=0.49999), "rubber")
        solution = body.solve(traction_forces(mesh, "x1_max", [0, 0, 1]))
        found[solution.solver] = solution.displacements
    assert error(found["geometric multigrid"], found["direct"]) < 1e-5


def test_a_factor_that_does_not_fit_is_named(no_room_for_a_factor):
    with pytest.raises(ValueError, match=r"direct solver would need about .* GB"):
        cantilever("hexahedron", solver="direct")
    body, forces = cantilever("hexahedron", max_iterations=2)
    with pytest.raises(ConvergenceError, match="in 2 iterations, and the direct solver would need"):
        body.solve(forces)


def test_iterations_that_crawl_unforeseen_are_given_up_early(monkeypatch):
    body, forces = cantilever("hexahedron", (1, 0.5, 1e-3), (40, 20, 2))
    solver, steps = body.linear_solver, []
    solver.difficulty, step = lambda _: 1, solver.iterative.step
    monkeypatch.setattr(solver.iterative, "step", lambda *x: steps.append(step(*x)))
    assert body.solve(forces).solver == "direct"
    assert 0 < solver.iterative.work(1).total(len(steps)) < 0.5 * solver.direct.work(1).total(1)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_solve_does_not_depend_on_those_before_it(solver):
    body, forces = cantilever("hexahedron", solver=solver)
    found = []
    for poisson in (0.3, 0.49999, 0.3, 0.49999):
        body.stiffness.assign(isotropic(young=1, poisson=poisson))
        found.append(body.solve(forces).displacements)
    np.testing.assert_array_equal(found[:2], found[2:])
    fresh, _ = cantilever("hexahedron", poisson=0.49999, solver=solver)
    np.testing.assert_array_equal(fresh.solve(forces).displacements, found[1])


def test_a_solve_does_not_depend_on_the_shape_that_was_solved_first():
    def last_of(lengths):
        body, forces = cantilever("hexahedron")
        first, *others = body.mesh.grid.lines
        for length in lengths:
            body.mesh.move_lines([length * first, *others])
            solution = body.solve(forces)
        return solution.displacements

    np.testing.assert_array_equal(last_of([3, 1]), last_of([1]))


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_part_that_hangs_on_an_edge_is_an_error(solver):
    whole = block("hexahedron", (2, 1, 2), (2, 1, 2))
    cells = whole.blocks[0][1]
    x, _, z = whole.points[cells].mean(axis=1).T
    hinged = dataclasses.replace(
        whole,
        blocks=[("hexahedron", cells[(x < 1) == (z < 1)])],
        cell_labels=np.arange(2),
        regions={},
    )
    mesh = TaggedMesh(hinged)
    with pytest.raises(ValueError, match="meets the rest only along lines"):
        Elasticity(mesh, mesh.nodes()[:, :1] < 1e-9, solver=solver)


@pytest.mark.parametrize("solver", SOLVERS)
def test_nodes_with_one_leader_are_held_where_any_of_them_is(solver):
    mesh = box_mesh((1, 1, 1), (8, 8, 8))
    end, leaders = mesh.boundary_nodes("x1_max"), np.arange(9**3)
    leaders[end] = end[0]
    fixed = np.repeat(mesh.nodes()[:, :1] == 0, 3, axis=1)
    fixed[end[-1], 0] = True
    body = Elasticity(mesh, fixed, leaders=leaders, solver=solver)
    body.stiffness.assign(isotropic(young=1, poisson=0))
    stretch = mesh.nodes()[None] * [1, 0, 0]
    assert error(body.solve(0 * stretch, stretch).displacements, stretch) < 1e-4
    with pytest.raises(ValueError, match="free to move"):
        Elasticity(mesh, {}, leaders=leaders, solver=solver)


@pytest.mark.parametrize(
    ("kind", "module", "kernel"),
    [("hexahedron", hexahedra, "spread_over_lanes"), ("tetra", block_kernels, "assemble")],
)
def test_the_check_finds_an_accelerator_that_is_a_thousandth_wrong(
    kind, module, kernel, monkeypatch
):
    body, forces = cantilever(kind)
    body.keep_preconditioner()
    right, sound = body.solve(forces, check=True), getattr(module, kernel)
    assert "multigrid" in right.solver and 0 < right.residual < 1e-5

    def faulty(*arguments):
        sound(*arguments)
        arguments[-1][:] *= 1.001

    monkeypatch.setattr(module, kernel, faulty)
    assert error(body.solve(forces).displacements, right.displacements) > 5e-4
    with collecting_checks() as checks:
        mended = body.solve(forces)
    assert error(mended.displacements, right.displacements) < 1e-5
    assert checks[0].value == pytest.approx(1e-3, rel=0.05) and checks[0].remedy
    assert checks[1].value < 1e-5 and "PETSc" in checks[1].subject


SHARED = """
import numpy as np
from mpi4py import MPI
from plomfx import fem
from plomfx.fields import isotropic
from tests.fem.shapes import block

source = block("hexahedron", cells=(6, 5, 4))
x, found = source.points.round(9), []
images = np.where(x == [2, 1, 2], 0, x)
leaders = np.array([np.flatnonzero((x == image).all(axis=1))[0] for image in images])
for comm, solver in [(MPI.COMM_SELF, "auto"), *((MPI.COMM_WORLD, each) for each in fem.SOLVERS)]:
    mesh = fem.TaggedMesh(source, comm)
    own = leaders if comm.size > 1 else np.argsort(mesh.source_nodes)[leaders[mesh.source_nodes]]
    body = fem.Elasticity(mesh, {"left": (0, 1, 2)}, leaders=own, solver=solver, tolerance=1e-8)
    body.stiffness.assign(lambda x: isotropic(young=1, poisson=0.3) * (1 + x[:, 1, None, None]))
    solution = body.solve(fem.traction_forces(mesh, "right", [1, 2, 3]), 0.5, check=True)
    assert solution.residual < 1e-5
    heat = fem.HeatConduction(mesh, {"left": 1}, {"right": (1, 3)}, solver=solver)
    heat.conductivity.assign(1.0)
    np.testing.assert_allclose(heat.solve(), 1 + mesh.nodes()[:, 0])
    assert comm.allreduce(len(mesh.facet_tags("right").find(1))) == 20
    found.append(mesh.gather(solution.displacements[0]))
    np.testing.assert_allclose(found[-1], found[0], atol=1e-5)
    np.testing.assert_allclose(found[-1], found[-1][leaders])
"""


def test_ranks_that_share_a_periodic_body_agree_with_one_rank():
    command = ["mpiexec", "-n", "2", sys.executable, "-m", "mpi4py", "-c", SHARED]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr


def layers(is_stiff, contrast):
    material = isotropic(young=1, poisson=0)
    return lambda x: np.where(is_stiff(x[:, 0]), contrast, 1.0)[:, None, None] * material


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("contrast", [1e6, 1e9, 1e12])
def test_a_stiff_grip_that_is_moved_stretches_springs_in_series(solver, contrast):
    mesh = box_mesh((4, 1, 1), (32, 8, 8))
    x, prescribed = mesh.nodes()[:, 0], np.zeros((1, *mesh.nodes().shape))
    prescribed[0, x > 3.99, 0] = 1
    body = Elasticity(mesh, {"x1_min": (0, 1, 2), "x1_max": (0, 1, 2)}, solver=solver)
    body.stiffness.assign(layers(lambda x: (x > 3.5) | (abs(x - 2) < 0.5), contrast))
    exact = np.interp(x, [0, 1.5, 2.5, 3.5, 4], [0, 0.6, 0.6, 1, 1])
    assert error(body.solve(0 * prescribed, prescribed).displacements[0, :, 0], exact) < 1e-4


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("contrast", [1e8, 1e12])
def test_a_laminate_with_a_very_soft_layer_has_the_harmonic_mean(solver, contrast):
    material = layers(lambda x: abs(x - 0.5) > 0.25, contrast)
    found = homogenize(box_mesh((1, 1, 1), (12,) * 3), material, boundary="periodic", solver=solver)
    np.testing.assert_allclose(np.diag(found)[[0, 4, 5]], 2 / (1 + 1 / contrast), rtol=1e-5)


def test_weak_convection_sets_the_temperature_of_a_good_conductor():
    mesh = box_mesh((1, 1, 1), (16,) * 3)
    wall = HeatConduction(mesh, {}, {"x1_max": (1, 300)}, solver="dolfinx")
    wall.conductivity.assign({"body": 2e9})
    assert error(wall.solve(fluxes={"x1_min": 1}), 301) < 1e-7
