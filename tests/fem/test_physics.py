"""Each physics and kind of cell, against closed forms."""

import dataclasses
import re

import numpy as np
import pytest
import ufl
from dolfinx import fem

from plomfx.fem import (
    Elasticity,
    HeatConduction,
    TaggedMesh,
    box_mesh,
    nodal_areas,
    nodal_loads,
    traction_forces,
)
from plomfx.fem.elements import KINDS
from plomfx.fields import isotropic
from plomfx.io.mesh import CELL_TYPES
from tests.fem.shapes import ALL_KINDS, block, stretched, unit_cell
from tests.helpers import ROOT, random_stiffness

HALVES = {"a": ((0, 0, 0), (1, 1, 1)), "b": ((0.5, 0, 0), (1, 1, 1))}


def test_every_kind_of_cell_that_is_read_has_an_element():
    assert set(KINDS) == set(CELL_TYPES) - {"pyramid13", "pyramid14"}


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ALL_KINDS])
def test_a_bar_of_plane_cells_wedges_or_pyramids_follows_hookes_law(kind):
    mesh = TaggedMesh(stretched(unit_cell(kind, 2), [3, -2, 1]))
    x, axes = mesh.nodes(), mesh.dimension
    body = Elasticity(mesh, np.abs(x) < 1e-9, plane="stress" if axes == 2 else None, tolerance=1e-9)
    body.stiffness.assign(isotropic(young=2, poisson=0.25))
    displacements = body.solve(nodal_areas(mesh, mesh.facets("right"))[1][None]).displacements
    np.testing.assert_allclose(displacements[0], x * [0.5, -0.125, -0.125][:axes], atol=1e-7)
    stress = body.nodal_stress(displacements, mesh.cells())[0]
    np.testing.assert_allclose(stress - np.eye(6)[0], 0, atol=1e-7)


@pytest.mark.parametrize("plane", ["stress", "strain"])
def test_a_plane_body_of_any_anisotropy_has_the_stress_of_its_assumption(plane, rng):
    mesh, stiffness = TaggedMesh(unit_cell("triangle6", 2)), random_stiffness(rng)
    x, gradient = mesh.nodes(), rng.standard_normal((2, 2))
    body = Elasticity(mesh, (np.abs(x - 0.5) > 0.49).any(axis=1)[:, None], plane=plane)
    body.stiffness.assign(stiffness)
    solution = body.solve(np.zeros((1, *x.shape)), x @ gradient.T)
    strain, within = [*np.diag(gradient), (gradient[0, 1] + gradient[1, 0]) / 2**0.5], [0, 1, 5]
    expected = stiffness[:, within] @ strain
    if plane == "stress":
        expected = np.zeros(6)
        expected[within] = np.linalg.solve(np.linalg.inv(stiffness)[np.ix_(within, within)], strain)
    stress = body.stress(solution.displacements, mesh.cells())
    np.testing.assert_allclose(stress - expected, 0, atol=1e-4)


def test_a_plane_mesh_must_be_flat_and_say_which_plane_state_it_has():
    square = unit_cell("triangle", 2)
    with pytest.raises(ValueError, match='needs plane="stress" or plane="strain"'):
        Elasticity(TaggedMesh(square), {"left": (0, 1)})
    with pytest.raises(ValueError, match=r"must be among \(0, 1\)"):
        Elasticity(TaggedMesh(square), {"left": (0, 1, 2)}, plane="strain")
    with pytest.raises(ValueError, match="free to move along x2"):
        Elasticity(TaggedMesh(square), {"left": (0,)}, plane="strain")
    with pytest.raises(ValueError, match="do not lie in one plane"):
        TaggedMesh(dataclasses.replace(square, points=square.points[:, [0, 1, 0]]))


def test_named_measures_may_overlap_in_one_form_and_agree_with_the_tags():
    source = box_mesh((1, 1, 1), (4, 2, 2), regions=HALVES).source
    cells = source.blocks[0][1][source.regions["a"]]
    middle = source.facet_keys(cells[source.points[cells, 0] == 0.5].reshape(-1, 4))
    mesh = TaggedMesh(dataclasses.replace(source, surfaces=source.surfaces | {"middle": middle}))
    w = ufl.TestFunction(mesh.function_space())
    volumes = w * mesh.dx() + 10 * w * mesh.dx("b") + 100 * w * mesh.dx("a", "b")
    areas = 1e3 * w * mesh.ds("x2_max") + 1e4 * w * mesh.ds("middle")
    assert nodal_loads(volumes + areas).sum() == pytest.approx(11106)
    dx = ufl.dx(2, domain=mesh.dolfinx, subdomain_data=mesh.cell_tags("a", "b"))
    ds = ufl.ds(2, domain=mesh.dolfinx, subdomain_data=mesh.facet_tags("x1_min", "x2_max"))
    x = ufl.SpatialCoordinate(mesh.dolfinx)
    assert fem.assemble_scalar(fem.form(x[0] * dx + x[1] * ds)) == pytest.approx(0.375 + 1)


def test_internal_forces_give_the_reactions_and_are_those_of_the_matrix(rng):
    body = Elasticity(TaggedMesh(block("tetra")), {"left": (0, 1, 2)}, tolerance=1e-9)
    body.stiffness.assign(random_stiffness(rng))
    displacements = body.solve(traction_forces(body.mesh, "right", [1, 2, 3])).displacements
    internal = body.internal_forces(displacements)[0]
    np.testing.assert_allclose((internal * body.fixed).sum(axis=0), [-1, -2, -3], atol=1e-6)
    product = body.stiffness_matrix() @ displacements.ravel()
    np.testing.assert_allclose(product, internal.ravel(), atol=1e-9)


@pytest.mark.parametrize("solver", ["auto", "dolfinx"])
def test_a_wall_of_two_layers_with_convection_has_their_resistances_in_series(solver):
    mesh = box_mesh((1, 1, 1), (8, 6, 6), regions=HALVES)
    wall = HeatConduction(mesh, {"x1_min": 100}, {"x1_max": (4, 20)}, solver=solver)
    wall.conductivity.assign(2.0, "a")
    wall.conductivity.assign(0.5, "b")
    flux = (100 - 20) / (0.5 / 2 + 0.5 / 0.5 + 1 / 4)
    exact = np.interp(mesh.nodes()[:, 0], [0, 0.5, 1], [100, 100 - flux / 4, 20 + flux / 4])
    np.testing.assert_allclose(wall.solve(), exact, rtol=1e-6)


def test_quadratic_cells_are_exact_for_a_source_and_a_flux_in_an_anisotropic_bar():
    mesh = TaggedMesh(unit_cell("quad8", 2))
    bar = HeatConduction(mesh, {"left": 5}, anisotropic=True)
    bar.conductivity.assign(np.diag([2.0, 7.0]))
    x = mesh.nodes()[:, 0]
    exact = 5 + (3 * (x - x**2 / 2) + 4 * x) / 2
    np.testing.assert_allclose(bar.solve(sources={"body": 3}, fluxes={"right": 4}), exact)


def test_the_temperature_converges_at_second_order():
    def error(cells):
        plate = HeatConduction(TaggedMesh(unit_cell("triangle", cells)), {"left": 0, "right": 1})
        plate.conductivity.assign(lambda x: 1 + 3 * x[:, 0])
        return np.abs(plate.solve() - np.log(1 + 3 * plate.mesh.nodes()[:, 0]) / np.log(4)).mean()

    rates = -np.diff(np.log2([error(cells) for cells in (16, 32, 64)]))
    np.testing.assert_allclose(rates, 2, atol=0.15)


def test_a_body_that_no_heat_can_leave_is_refused():
    with pytest.raises(ValueError, match="needs a temperature or convection"):
        HeatConduction(box_mesh((1, 1, 1), (2, 2, 2)), {})


def test_the_recipe_for_a_new_physics_gives_a_membranes_parabola():
    (recipe,) = re.findall(
        r"```python\n([^`]*class Membrane[^`]*)```", (ROOT / "docs/architecture.md").read_text()
    )
    exec(recipe, names := {})
    mesh = TaggedMesh(unit_cell("triangle6", 2))
    membrane = names["Membrane"](mesh, ["left", "right"])
    membrane.tension.assign(2.0)
    x = mesh.nodes()[:, 0]
    np.testing.assert_allclose(membrane.solve(3.0), 3 / 2 * x * (1 - x) / 2, atol=1e-7)
