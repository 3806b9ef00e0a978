import numpy as np
import pytest
import ufl
from dolfinx import fem

from benchmarks import plain_dolfinx
from plomfx.fem import ConvergenceError, Elasticity, box_mesh, peak_stress, traction_forces
from plomfx.fem.grid import Grid
from plomfx.fields import ElasticityField, isotropic, kelvin, stress_components, von_mises
from tests.helpers import random_stiffness

ALL_FACES = {f"x{axis}_{end}": (0, 1, 2) for axis in "123" for end in ("min", "max")}
CLAMP = {"x1_min": (0, 1, 2)}


def uneven_mesh(cells, rng, distorted=False):
    """Graded lines get the multigrid solver, and distorted cells the algebraic one."""
    mesh = box_mesh((1, 1, 1), cells)
    sizes = [np.cumsum([0, *rng.uniform(0.5, 1.5, count)]) for count in cells]
    mesh.move_lines([size / size[-1] for size in sizes])
    if distorted:
        x = mesh.dolfinx.geometry.x
        x += 0.1 / max(cells) * rng.uniform(-1, 1, x.shape) * ((x > 0) & (x < 1))
        mesh.grid = Grid.detect(mesh.dolfinx)
        assert mesh.grid is None
    return mesh


@pytest.mark.parametrize("distorted", [False, True])
def test_patch_test(distorted, rng, no_room_for_a_factor):
    body = Elasticity(uneven_mesh((9, 8, 11), rng, distorted), ALL_FACES, tolerance=1e-10)
    stiffness, gradient = random_stiffness(rng), rng.standard_normal((3, 3))
    body.stiffness.assign(stiffness)
    exact = (body.mesh.nodes() @ gradient.T + [1, 2, 3])[None]
    solution = body.solve(np.zeros_like(exact), exact)
    np.testing.assert_allclose(solution.displacements, exact, atol=1e-6)
    strain = (gradient + gradient.T)[[0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]] / 2 * kelvin.WEIGHTS
    assert (
        np.abs(body.stress(solution.displacements, body.mesh.cells()) - stiffness @ strain).max()
        < 1e-4
    )


def test_a_manufactured_solution_converges_at_second_order(rng):
    base = random_stiffness(rng)

    def error(cells):
        body = Elasticity(box_mesh((1, 1, 1), (cells,) * 3), ALL_FACES, tolerance=1e-8)
        body.stiffness.assign(lambda x: base * (1 + x[:, 0] * x[:, 2])[:, None, None])
        x = ufl.SpatialCoordinate(body.mesh.dolfinx)
        bubble = ufl.sin(np.pi * x[0]) * ufl.sin(np.pi * x[1]) * ufl.sin(np.pi * x[2])
        exact = bubble * ufl.as_vector([1, x[0], ufl.exp(x[1])])
        s = (1 + x[0] * x[2]) * ufl.as_matrix((base / kelvin.WEIGHTS[:, None]).tolist())
        s = s * plain_dolfinx.kelvin_strain(exact)
        stress = ufl.as_matrix([[s[0], s[5], s[4]], [s[5], s[1], s[3]], [s[4], s[3], s[2]]])
        load = -ufl.inner(ufl.div(stress), ufl.TestFunction(body.stiffness.space)) * ufl.dx(
            degree=4
        )
        forces = fem.assemble_vector(fem.form(load)).array.reshape(1, -1, 3)
        computed = fem.Function(body.stiffness.space)
        computed.x.array[:] = body.solve(forces).displacements.ravel()
        return np.sqrt(fem.assemble_scalar(fem.form((computed - exact) ** 2 * ufl.dx(degree=4))))

    rates = -np.diff(np.log2([error(cells) for cells in (6, 12, 24)]))
    np.testing.assert_allclose(rates, 2, atol=0.1)


@pytest.mark.parametrize(
    ("cells", "distorted"),
    [
        ((2, 3, 4), False),
        ((13, 7, 18), False),
        ((30, 21, 1), False),
        ((1, 1, 200), False),
        ((6, 7, 5), True),
    ],
)
def test_solutions_and_stresses_agree_with_plain_dolfinx(
    cells, distorted, rng, no_room_for_a_factor
):
    mesh = uneven_mesh(cells, rng, distorted)
    body = Elasticity(mesh, CLAMP, tolerance=1e-9)
    body.stiffness.assign(
        ElasticityField(random_stiffness(rng), 0.5, 0.3, extent=1).realization(rng)
    )
    tractions = rng.standard_normal((3, 3))
    solution = body.solve(traction_forces(body.mesh, "x1_max", tractions))
    some = rng.permutation(mesh.cells())[:20]
    stresses = body.stress(solution.displacements, some)
    for traction, displacement, stress in zip(
        tractions, solution.displacements, stresses, strict=True
    ):
        plain = plain_dolfinx.solve(body.stiffness, "x1_min", "x1_max", traction, 1e-12)
        expected = plain_dolfinx.stress_at_gauss_points(body.stiffness, plain, some)
        np.testing.assert_allclose(
            displacement.ravel(), plain.x.array, atol=1e-5 * np.ptp(plain.x.array)
        )
        np.testing.assert_allclose(stress, expected, atol=1e-5 * np.ptp(expected))


def test_a_realization_on_the_quadrature_space_is_the_field_at_its_points(rng):
    stiffness = Elasticity(uneven_mesh((3, 4, 5), rng), CLAMP).stiffness
    realization = ElasticityField(np.eye(6), 0.3, 0.4, extent=1).realization(rng)
    stiffness.assign(realization)
    coordinates = stiffness.function.function_space.tabulate_dof_coordinates()
    np.testing.assert_allclose(
        kelvin.unpack(stiffness.values), realization(coordinates), atol=1e-10
    )


@pytest.mark.parametrize(("length", "young"), [(1.0, 1.0), (1e-9, 2e11), (1e3, 2e11), (1e-3, 1e-6)])
def test_a_bar_on_rollers_stretches_by_hookes_law_in_any_units(length, young):
    rollers = {"x1_min": (0,), "x2_min": (1,), "x3_min": (2,)}
    body = Elasticity(box_mesh((4 * length, length, length), (24, 6, 6)), rollers)
    body.stiffness.assign(isotropic(young=young, poisson=0.3))
    solution = body.solve(traction_forces(body.mesh, "x1_max", [[1e-3 * young, 0, 0], [0, 0, 0]]))
    expected = body.mesh.nodes() * [1e-3, -3e-4, -3e-4]
    np.testing.assert_allclose(solution.displacements[0], expected, atol=1e-7 * length)
    assert not solution.displacements[1].any()


def test_iterations_do_not_grow_with_the_mesh():
    def iterations(cells):
        body = Elasticity(box_mesh((1, 1, 1), (cells,) * 3), CLAMP)
        body.stiffness.assign(isotropic(young=1, poisson=0.3))
        return body.solve(traction_forces(body.mesh, "x1_max", [[0, 0, 1]])).iterations

    assert iterations(36) <= iterations(9) + 3


@pytest.mark.parametrize("distorted", [False, True])
def test_the_direct_solver_takes_over_at_the_limit_of_iterations(distorted, rng):
    body = Elasticity(uneven_mesh((10, 10, 10), rng, distorted), CLAMP, max_iterations=2)
    body.stiffness.assign(isotropic(young=1, poisson=0))
    solution = body.solve(traction_forces(body.mesh, "x1_max", [[1, 0, 0]]))
    assert solution.solver == "direct"
    np.testing.assert_allclose(solution.displacements[0], body.mesh.nodes() * [1, 0, 0], atol=1e-9)


@pytest.mark.parametrize("diagonal", [[1, 1, -1, 1, 1, 1], [1, 1, np.nan, 1, 1, 1]])
def test_an_invalid_material_is_an_error(diagonal):
    body = Elasticity(box_mesh((1, 1, 1), (10, 10, 10)), CLAMP)
    forces = traction_forces(body.mesh, "x1_max", [[0, 0, 1]])
    with pytest.raises(ValueError, match="no valid material"):
        body.solve(forces)
    body.stiffness.assign(np.diag(diagonal))
    with pytest.raises(ConvergenceError, match="positive definite"):
        body.solve(forces)


def test_a_body_that_is_free_to_move_is_refused():
    with pytest.raises(ValueError, match="free to move"):
        Elasticity(box_mesh((1, 1, 1), (2, 2, 2)), {"x1_min": (0,)})


def test_peaks_are_those_of_the_combined_stresses(rng):
    stress, combinations = rng.standard_normal((3, 40, 8, 6)), rng.standard_normal((21, 3))
    combined = np.tensordot(combinations, stress, 1)
    shear = np.abs(stress_components(combined)[..., 3]).max(axis=(1, 2))
    np.testing.assert_allclose(peak_stress(stress, "23", combinations), shear)
    np.testing.assert_allclose(
        peak_stress(stress, "von_mises", combinations), von_mises(combined).max(axis=(1, 2))
    )
