import subprocess
import sys

import basix.ufl
import dolfinx
import numpy as np
import pytest
import ufl
from dolfinx import fem
from dolfinx.mesh import CellType
from hypothesis import given
from hypothesis import strategies as st
from mpi4py import MPI
from scipy.sparse.linalg import spsolve

from plomfx.fem import RandomCoefficient, plane_strain, plane_stress, strain
from plomfx.fields import (
    Cylindrical,
    ElasticityField,
    GaussianField,
    MatrixField,
    ScalarField,
    cubic,
    isotropic,
)
from plomfx.runs import realization_rng
from tests.helpers import assert_mean, random_stiffness

STEEL = isotropic(young=210, poisson=0.3)
CONDUCTIVITY = ScalarField(2.0, 0.3, 0.2)
FIELDS = {
    "germ": GaussianField(0.3),
    "germs": GaussianField(0.3, 4, extent=3),
    "scalar": ScalarField(lambda points: 5 + points[:, 0], 0.4, 0.3, distribution="lognormal"),
    "bounded scalar": ScalarField(2, 0.2, 0.3, bounds=(1, 4), extent=3),
    "1 x 1": MatrixField([[2.0]], 0.3, 0.3),
    "4 x 4": MatrixField(np.eye(4) + 1, 0.3, 0.3, extent=3),
    "elasticity": ElasticityField(
        cubic(young=100, poisson=0.3, shear=80),
        0,
        0.3,
        symmetry="cubic",
        class_dispersion=0.2,
        upper=3,
        frame=Cylindrical(1, origin=(-2, -2)),
    ),
}


def square(cells=3, kind=CellType.triangle):
    return dolfinx.mesh.create_unit_square(MPI.COMM_SELF, cells, cells, kind)


def bent_cell(cell, order, dimension):
    element = basix.ufl.element("Lagrange", cell, order, shape=(dimension,))
    flat = element.basix_element.points
    flat = np.pad(flat, [(0, 0), (0, dimension - flat.shape[1])])
    nodes = flat + 0.1 * np.sin(3 * np.roll(flat, 1, axis=1))
    return dolfinx.mesh.create_mesh(MPI.COMM_SELF, [np.arange(len(nodes))], element, nodes)


def halves(mesh):
    dimension = mesh.topology.dim
    cells = np.arange(mesh.topology.index_map(dimension).size_local, dtype=np.int32)
    is_right = dolfinx.mesh.compute_midpoints(mesh, dimension, cells)[:, 0] > 0.5
    return dolfinx.mesh.meshtags(mesh, dimension, cells, (1 + is_right).astype(np.int32))


def assert_holds(coefficient, function):
    expected = function(coefficient.function.function_space.tabulate_dof_coordinates())
    np.testing.assert_allclose(coefficient.function.x.array, expected.ravel(), 1e-5, 1e-5)


def solve(form, is_held, displacement):
    """Return the matrix of a form, and its solution with these values where it is held."""
    matrix = fem.assemble_matrix(form).to_scipy().tocsr()
    solution, free = displacement * is_held, ~is_held
    solution[free] = spsolve(matrix[free][:, free], -(matrix @ solution)[free])
    return matrix, solution


def conduction(k):
    """Return a function that gives the conductance between x1 = 0 and x1 = 1."""
    space = fem.functionspace(k.dolfinx_mesh, ("Lagrange", 1))
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    form = fem.form(ufl.inner(k.function * ufl.grad(u), ufl.grad(v)) * k.dx)
    x = space.tabulate_dof_coordinates()[:, 0]

    def conductance():
        matrix, temperature = solve(form, np.isclose(np.abs(x - 0.5), 0.5), x)
        return temperature @ matrix @ temperature

    return conductance


@given(
    st.sampled_from(
        [("interval", 1), ("interval", 3), ("triangle", 2), ("triangle", 3), ("quadrilateral", 2)]
        + [(x, 3) for x in ("quadrilateral", "tetrahedron", "hexahedron", "prism", "pyramid")]
    ),
    st.integers(1, 2),
    st.integers(1, 6),
    st.sampled_from(list(FIELDS)),
)
def test_any_field_on_any_cell_has_its_values_at_dolfinx_points(cell, order, degree, name):
    k = RandomCoefficient(bent_cell(cell[0], order, cell[1]), FIELDS[name], degree)
    assert k.weights.min() > 0 and k.degree >= degree
    assert_holds(k, FIELDS[name].mean_at)
    k.sample(np.random.default_rng(degree))
    assert_holds(k, FIELDS[name].realization(np.random.default_rng(degree)))


@pytest.mark.parametrize("name", ["germs", "bounded scalar", "4 x 4"])
@pytest.mark.parametrize("kind", [CellType.triangle, CellType.quadrilateral])
def test_samples_follow_a_mesh_that_moves_on_and_off_a_grid(name, kind, rng):
    k = RandomCoefficient(mesh := square(9, kind), FIELDS[name])
    nodes = mesh.geometry.x[:, :2]
    for factors, is_grid in (1, True), ([2, 0.5], True), (1 + 0.01 * rng.random((100, 2)), False):
        nodes *= factors
        assert_holds(k, k.sample(rng))
        assert (k.grid() is not None) == is_grid


def test_single_precision_meshes_work(rng):
    mesh = dolfinx.mesh.create_unit_square(MPI.COMM_SELF, 3, 3, dtype=np.float32)
    k = RandomCoefficient(mesh, CONDUCTIVITY)
    assert_holds(k, k.sample(rng))


def test_a_bar_conducts_with_the_harmonic_mean(rng):
    k = RandomCoefficient(dolfinx.mesh.create_unit_interval(MPI.COMM_SELF, 2000), CONDUCTIVITY)
    conductance = conduction(k)
    assert conductance() == pytest.approx(2)
    values = k.sample(rng)(np.outer(np.arange(0.5, 777) / 777, [1, 0]))
    assert conductance() == pytest.approx(1 / np.mean(1 / values), rel=1e-5)


def test_a_lognormal_plate_conducts_with_the_geometric_mean(rng):
    """By Keller's duality, log K has the mean of log k, for a square of any size."""
    field = ScalarField(3, 1.0, (0.06, 0.06), distribution="lognormal", extent=1)
    conductance = conduction(k := RandomCoefficient(square(48, CellType.quadrilateral), field))
    excess = []
    for _ in range(60):
        k.sample(rng)
        excess.append(np.log(conductance()) - np.log(k.values).mean())
    # The arithmetic and the harmonic mean would be 0.35 away.
    assert_mean(excess, 0)
    assert np.std(excess) < 0.1


def test_a_matrix_conducts_as_it_is_turned():
    field = MatrixField(np.diag([4.0, 1.0]), 0, (1, 1), frame=Cylindrical(1, origin=(0.5, -1e6)))
    assert conduction(RandomCoefficient(square(), field))() == pytest.approx(1)


@pytest.mark.parametrize("plane", [plane_stress, plane_strain])
def test_plane_stiffnesses_pass_the_patch_test(plane, rng):
    mesh, stiffness = square(3, CellType.quadrilateral), random_stiffness(rng)
    nodes = mesh.geometry.x[:, :2]
    nodes += 2 * rng.random(nodes.shape) * np.prod(nodes * (1 - nodes), axis=1, keepdims=True)
    k = RandomCoefficient(mesh, ElasticityField(stiffness, 0, (1, 1)))
    k.sample(rng)
    space = fem.functionspace(mesh, ("Lagrange", 1, (2,)))
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    form = fem.form(ufl.inner(plane(k.function) * strain(u), strain(v)) * k.dx)
    x = space.tabulate_dof_coordinates()[:, :2]
    linear = (x @ [[1, 0.4], [0.6, -2]]).ravel()
    matrix, found = solve(form, np.isclose(np.abs(x - 0.5), 0.5).any(axis=1).repeat(2), linear)
    np.testing.assert_allclose(found, linear, atol=1e-12)
    inside, strains = np.ix_([0, 1, 5], [0, 1, 5]), np.array([1, -2, 0.5**0.5])
    relaxed = np.linalg.inv(np.linalg.inv(stiffness)[inside])
    expected = relaxed if plane is plane_stress else stiffness[inside]
    assert found @ matrix @ found == pytest.approx(strains @ expected @ strains)


def test_a_solid_has_the_energy_of_hookes_law():
    mesh = dolfinx.mesh.create_unit_cube(MPI.COMM_SELF, 1, 1, 1)
    k = RandomCoefficient(mesh, ElasticityField(isotropic(bulk=5, shear=3), 0.3, 1))
    gradient = np.arange(9.0).reshape(3, 3) ** 2
    strains = strain(ufl.as_matrix(gradient) * ufl.SpatialCoordinate(mesh))
    energy = fem.assemble_scalar(fem.form(ufl.inner(k.function * strains, strains) * ufl.dx))
    tensor = (gradient + gradient.T) / 2
    assert energy == pytest.approx(3 * np.trace(tensor) ** 2 + 6 * (tensor**2).sum())


def test_each_tag_has_its_own_field_and_its_own_measure(rng):
    mesh = square(8, CellType.quadrilateral)
    right = ScalarField(7, 0.3, 0.1, extent=(0.5, 1))
    k = RandomCoefficient(mesh, {1: 3.0, 2: right}, cell_tags=halves(mesh))
    other = RandomCoefficient(mesh, ScalarField(2, 0, 1), degree=3)
    form = fem.form(k.function * other.function * k.dx(2))
    assert fem.assemble_scalar(form) == pytest.approx(7)
    drawn, on_right = k.sample(rng)[2], k.points()[:, 0] > 0.5
    np.testing.assert_allclose(k.values[on_right, 0], drawn(k.points()[on_right]))
    assert (k.values[~on_right] == 3).all()
    assert fem.assemble_scalar(form) == pytest.approx(k.values[on_right].mean())


def test_cell_averages_follow_the_samples(rng):
    k = RandomCoefficient(mesh := square(30), MatrixField(np.eye(2), 0.4, (0.5, 0.5)))
    averages, realization = k.cell_averages, k.sample(rng)
    centres = averages.function_space.tabulate_dof_coordinates()
    np.testing.assert_allclose(averages.x.array, realization(centres).ravel(), atol=3e-3)
    assert averages.function_space.mesh is mesh


def laplacian(k, degree, measure):
    space = fem.functionspace(k.dolfinx_mesh, ("Lagrange", degree))
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    return ufl.dot(k.function * ufl.grad(u), ufl.grad(v)) * measure


def mass(k, degree):
    space = fem.functionspace(k.dolfinx_mesh, ("Lagrange", degree))
    return ufl.TrialFunction(space) * ufl.TestFunction(space) * k.dx


def energy(k, degree):
    u = fem.Function(fem.functionspace(k.dolfinx_mesh, ("Lagrange", degree)))
    return k.function * ufl.grad(u) ** 2 * k.dx


def on(k, field=CONDUCTIVITY, **options):
    return RandomCoefficient(k.dolfinx_mesh, field, **options)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda k: laplacian(k, 3, k.dx), "degree=4"),
        (lambda k: fem.form(laplacian(k, 3, ufl.dx)), "degree=4"),
        (lambda k: energy(k, 4), "degree=6"),
        (lambda k: mass(k, 2), "degree=4"),
        (lambda k: fem.form(k.function * ufl.ds), "cell_averages"),
        (lambda k: fem.form(k.function("+") * ufl.dS), "cell_averages"),
        (lambda k: fem.Expression(k.function, np.eye(3, 2)), "cell_averages"),
        (lambda k: k.function.eval([0, 0, 0], [0]), "cell_averages"),
        (lambda k: k.function * k.dx(degree=5), "degree 2 and 5"),
        (lambda k: fem.form(k.function * ufl.dx(degree=5)), "degree 2 and 5"),
        (lambda k: on(k, degree=4).function * k.dx, "degree 2 and 4"),
        (lambda k: k.function * k.dx(1), "give cell_tags"),
        (
            lambda k: 1 * k.dx((1, 3), subdomain_data=halves(k.dolfinx_mesh)),
            "no cell has the tag 3",
        ),
        (lambda k: on(k, {1: CONDUCTIVITY}), "needs cell_tags"),
        (lambda k: on(k, {1: CONDUCTIVITY}, cell_tags=halves(k.dolfinx_mesh)), "needs one field"),
        (lambda k: on(k, {1: CONDUCTIVITY, 2: STEEL}, cell_tags=halves(k.dolfinx_mesh)), "shape"),
        (lambda k: on(k, cell_tags=halves(square())), "another mesh"),
        (lambda k: on(k, ScalarField(lambda x: 1 + x[0], 0.1, 1)), r"\(n, 3\) points"),
        (lambda k: k.sample(0), "default_rng"),
        (lambda k: on(k, degree=0), "whole number"),
        (lambda k: on(k, STEEL), "needs a field"),
        (lambda k: RandomCoefficient("part.msh", CONDUCTIVITY), "DOLFINx mesh"),
    ],
)
def test_what_would_be_wrong_is_refused(mistake, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        mistake(RandomCoefficient(square(), CONDUCTIVITY))


@pytest.mark.parametrize("kind", [CellType.triangle, CellType.quadrilateral])
def test_the_least_degree_that_is_accepted_leaves_no_hourglass_mode(kind):
    degree = 4 if kind == CellType.triangle else 6
    with pytest.raises(ValueError, match=f"degree={degree}"):
        laplacian(k := RandomCoefficient(square(1, kind), CONDUCTIVITY, degree - 1), 3, k.dx)
    form = laplacian(k := on(k, degree=degree), 3, k.dx)
    assert np.linalg.matrix_rank(fem.assemble_matrix(fem.form(form)).to_dense(), 1e-9) == 15


def test_a_compiler_that_was_killed_does_not_block_a_users_form(tmp_path):
    form = (k := RandomCoefficient(square(), CONDUCTIVITY)).function * k.dx
    (tmp_path / f"{fem.form(form).module.__name__}.c").touch()
    first, second = (fem.form(form, jit_options={"cache_dir": tmp_path}) for _ in range(2))
    assert fem.assemble_scalar(second) == pytest.approx(2)
    assert first.code[0] and not second.code[0]


ON_RANKS = """
from mpi4py import MPI
import dolfinx, numpy as np, pytest
from plomfx.fem import RandomCoefficient
from plomfx.fields import MatrixField, ScalarField

comm, seeded = MPI.COMM_WORLD, np.random.default_rng
ghosts = dolfinx.mesh.GhostMode.shared_facet
kind = dolfinx.mesh.CellType.quadrilateral
whole = dolfinx.mesh.create_unit_square(comm, 12, 12, kind, ghost_mode=ghosts)
in_corner = dolfinx.mesh.locate_entities(whole, 2, lambda x: x[0] + x[1] < 0.3)
for mesh in dolfinx.mesh.create_submesh(whole, 2, in_corner)[0], whole:
    owned = np.arange(mesh.topology.index_map(2).size_local, dtype=np.int32)
    tags = dolfinx.mesh.meshtags(mesh, 2, owned, 5)
    assert comm.allreduce(len(owned) == 0) == (mesh is not whole)
    for field in ScalarField(1, 0.3, 0.2), MatrixField(np.eye(2), 0.3, (0.2, 0.1), extent=1):
        k = RandomCoefficient(mesh, {5: field}, cell_tags=tags)
        k.sample(seeded(1))
        points = k.function.function_space.tabulate_dof_coordinates()
        np.testing.assert_allclose(k.values.ravel(), field.sample(points, seeded(1)).ravel(), 1e-5)
        assert k.cell_averages.x.array.size * 4 == k.values.size
with pytest.raises(ValueError, match="different generators"):
    k.sample(seeded(comm.rank))
with pytest.raises(ValueError, match="points span"):
    RandomCoefficient(mesh, ScalarField(1, 0.3, 0.2, extent=(1, 0.9))).sample(seeded(1))
with pytest.raises(ValueError, match="must be positive"):
    RandomCoefficient(mesh, ScalarField(lambda x: x.sum(axis=1) - 0.1, 0.3, 0.2))
"""


def test_ranks_share_one_realization_and_one_error():
    command = ["mpiexec", "-n", "2", sys.executable, "-m", "mpi4py", "-c", ON_RANKS]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert finished.returncode == 0, finished.stderr


STUDY = """
import functools, sys
from mpi4py import MPI
import dolfinx, numpy as np, plomfx.runs
from plomfx.fem import RandomCoefficient
from plomfx.fields import GaussianField

@functools.cache
def model():
    k = RandomCoefficient(dolfinx.mesh.create_unit_square(MPI.COMM_SELF, 4, 4), GaussianField(0.3))
    return k, dolfinx.fem.form(k.function * k.dx)

def simulate(design, rng):
    k, form = model()
    k.sample(rng)
    return {"average": dolfinx.fem.assemble_scalar(form)}

study = plomfx.propagate(simulate, {}, int(sys.argv[1]), random_state=0, folder="runs")
if plomfx.runs.is_coordinator():
    np.save("averages", study.runs["average"])
"""


def test_a_study_starts_on_two_ranks_and_resumes_on_one(tmp_path):
    (tmp_path / "study.py").write_text(STUDY)
    for launcher, count in (["mpiexec", "-n", "2"], "6"), ([], "10"):
        command = [*launcher, sys.executable, "-W", "error::UserWarning", "study.py", count]
        finished = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
        assert finished.returncode == 0, finished.stderr.decode()
    points = RandomCoefficient(square(4), CONDUCTIVITY).points()
    expected = [GaussianField(0.3).sample(points, realization_rng(0, n)).mean() for n in range(10)]
    np.testing.assert_allclose(np.load(tmp_path / "averages.npy"), expected)


def test_a_mass_term_within_a_sum_needs_its_degree_and_a_pressure_only_its_own():
    k = RandomCoefficient(square(1, CellType.triangle), CONDUCTIVITY)
    with pytest.raises(ValueError, match="degree=4"):
        space = fem.functionspace(k.dolfinx_mesh, ("Lagrange", 2))
        u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
        (u * v + k.function * ufl.inner(ufl.grad(u), ufl.grad(v))) * k.dx

    def mixed(*elements):
        space = fem.functionspace(k.dolfinx_mesh, basix.ufl.mixed_element(elements))
        return *ufl.TrialFunctions(space), *ufl.TestFunctions(space)

    linear = basix.ufl.element("DG", "triangle", 1)
    u, p, v, q = mixed(basix.ufl.element("BDM", "triangle", 2), linear)
    with pytest.raises(ValueError, match="degree=4"):
        (ufl.dot(u, v) / k.function - p * ufl.div(v) - q * ufl.div(u)) * k.dx
    u, p, v, q = mixed(basix.ufl.element("Lagrange", "triangle", 2, shape=(2,)), linear)
    viscous = k.function * ufl.inner(ufl.grad(u), ufl.grad(v))
    assert ((viscous - p * ufl.div(v) - q * ufl.div(u) + p * q) * k.dx).integrals()


def test_a_term_without_the_coefficient_keeps_its_own_rule_beside_one_with_plain_dx():
    k = RandomCoefficient(square(1, CellType.triangle), CONDUCTIVITY)
    x = ufl.SpatialCoordinate(k.dolfinx_mesh)
    area = fem.assemble_scalar(fem.form(1 * k.dx))
    total = fem.assemble_scalar(fem.form(k.function * ufl.dx + x[0] ** 8 * ufl.dx))
    assert total == pytest.approx(k.values[0, 0] * area + 1 / 9, rel=1e-12)


def test_a_cell_average_weighs_each_point_by_its_volume():
    trapezoid = square(1, CellType.quadrilateral)
    trapezoid.geometry.x[:, 1] *= 1 + 4 * trapezoid.geometry.x[:, 0]
    k = RandomCoefficient(trapezoid, CONDUCTIVITY)
    k.sample(np.random.default_rng(0))
    integral = fem.assemble_scalar(fem.form(k.function * k.dx))
    assert k.cell_averages.x.array[0] == pytest.approx(integral / 3)
