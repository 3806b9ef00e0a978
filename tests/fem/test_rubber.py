"""Nearly incompressible materials neither lock nor have a noisy pressure."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx import fem
from plomfx.fields import ElasticityField, isotropic
from tests.fem.shapes import unit_cell


def tube(kind, count=4, **options):
    """A quarter of a tube with the radii 1 and 2, in plane strain, and a unit pressure within."""
    cell = unit_cell(kind, count)
    x, y, z = cell.points.T
    points = np.column_stack([(1 + x) * np.cos(np.pi / 2 * y), (1 + x) * np.sin(np.pi / 2 * y), z])
    is_inner = cell.centres_and_sizes(cell.cells())[0][:, 0] < 0.5
    regions = {"inner": np.flatnonzero(is_inner), "outer": np.flatnonzero(~is_inner)}
    mesh = fem.TaggedMesh(dataclasses.replace(cell, points=points, regions=regions))
    fixed = np.abs(mesh.nodes()) < 1e-9
    fixed[:, 2:] |= mesh.nodes()[:, 2:] > 1 - 1e-9
    body = fem.Elasticity(mesh, fixed, plane="strain" if mesh.dimension == 2 else None, **options)
    return body, -fem.nodal_areas(mesh, mesh.facets("left"))[1][None]


def radial(body, vectors):
    nodes = body.mesh.nodes()[:, :2]
    radii = np.linalg.norm(nodes, axis=1)
    return radii, (vectors[0, :, :2] * nodes).sum(axis=1) / radii


@pytest.mark.parametrize("kind", ["hexahedron20", "wedge15", "quad8", "quad9", "triangle6"])
def test_a_thick_tube_has_lames_displacement_and_axial_stress(kind):
    body, forces = tube(kind)
    for poisson in (0.48, 0.4999, 0.499999):
        body.stiffness.assign(isotropic(young=1, poisson=poisson))
        moved = body.solve(forces).displacements
        r, u = radial(body, moved)
        np.testing.assert_allclose(
            u, (1 + poisson) * ((1 - 2 * poisson) * r + 4 / r) / 3, rtol=5e-3
        )
        cells = body.mesh.cells()
        for stress in body.nodal_stress(moved, cells), body.stress(moved, cells[::2]):
            np.testing.assert_allclose(stress[..., 2], 2 * poisson / 3, atol=0.015)
        unbalanced = (body.internal_forces(moved) - forces) * ~body.fixed
        assert np.abs(unbalanced).max() < 1e-3 * np.abs(forces).max()


@pytest.mark.parametrize("kind", ["quad", "hexahedron"])
def test_linear_cells_do_not_lock_in_a_tube(kind):
    body, forces = tube(kind, 8)
    body.stiffness.assign(isotropic(young=1, poisson=0.4999))
    r, u = radial(body, body.solve(forces).displacements)
    np.testing.assert_allclose(u, 2 / r, rtol=0.015)


def test_the_plain_elements_lock_if_they_are_asked_for():
    body, forces = tube("quad8", mixed=False)
    body.stiffness.assign(isotropic(young=1, poisson=0.4999))
    assert radial(body, body.solve(forces).displacements)[1].max() < 0.95 * 2


@pytest.mark.parametrize("is_one_function", [False, True])
def test_the_pressure_jumps_from_rubber_to_a_steel_sleeve(is_one_function):
    """With u = a r + b / r, the radial stress is 2 (λ + μ) a − 2 μ b / r², the axial 2 λ a."""
    body, forces = tube("quad8", 8)
    rubber, steel = isotropic(young=1, poisson=0.4999), isotropic(young=50, poisson=0.3)
    body.stiffness.assign({"inner": rubber, "outer": steel})
    if is_one_function:
        body.stiffness.assign(
            lambda x: np.where(np.hypot(*x.T[:2])[:, None, None] < 1.5, rubber, steel)
        )

    def traction(c, r):
        return np.array([c[0, 0] + c[0, 1], -c[5, 5] / r**2])

    conditions = [
        [*traction(rubber, 1), 0, 0],
        [*traction(rubber, 1.5), *-traction(steel, 1.5)],
        [1.5, 1 / 1.5, -1.5, -1 / 1.5],
        [0, 0, *traction(steel, 2)],
    ]
    a, _, sleeve, _ = np.linalg.solve(conditions, [-1, 0, 0, 0])
    moved = body.solve(forces).displacements
    for name, axial in {"inner": 2 * rubber[0, 1] * a, "outer": 2 * steel[0, 1] * sleeve}.items():
        stress = body.nodal_stress(moved, body.mesh.cells(name))[0, body.mesh.nodes_of(name)]
        np.testing.assert_allclose(stress[:, 2], axial, rtol=0.01)


def test_a_random_rubber_bears_a_uniform_pressure_and_does_not_lock():
    field = ElasticityField(isotropic(young=1, poisson=0.4999), 0.2, 1.0)
    realization, found = field.realization(np.random.default_rng(0)), []
    for count in (4, 12):
        body, forces = tube("quad8", count)
        body.stiffness.assign(realization)
        outside = -fem.nodal_areas(body.mesh, body.mesh.facets("right"))[1][None]
        moved = body.solve(np.vstack([forces, forces + outside])).displacements
        stress = body.nodal_stress(moved, body.mesh.cells())
        np.testing.assert_allclose(stress[1, :, :3], -1, atol=0.03)
        found.append([np.vdot(forces, moved[0]), stress[0, :, 2].max()])
    np.testing.assert_allclose(found[0][0], found[1][0], rtol=0.01)
    np.testing.assert_allclose(found[0][1], found[1][1], rtol=0.15)


@pytest.fixture(scope="module")
def coarse():
    return tube("quad8", 2)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.just(0.42) | st.floats(0.41, 0.4999), st.sampled_from([1e-6, 1, 1e11]))
def test_the_stress_is_continuous_in_poissons_ratio_in_any_units(coarse, poisson, young):
    body, forces = coarse
    found = []
    for each, modulus in (poisson - 1e-6, 1), (poisson + 1e-6, young):
        body.stiffness.assign(isotropic(young=modulus, poisson=each))
        assert bool(body.pressure()) == (each > 0.42)
        found.append(body.stress(body.solve(forces).displacements, body.mesh.cells()))
    np.testing.assert_allclose(*found, atol=2e-4)


def test_the_scatter_of_an_ordinary_material_does_not_make_it_a_rubber():
    body, _ = tube("quad8", 12)
    field = ElasticityField(isotropic(young=1, poisson=0.35), 0.5, 0.1)
    body.stiffness.assign(field.realization(np.random.default_rng(0)))
    assert body.pressure() is None
