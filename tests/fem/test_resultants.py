"""Loads on patches: their quadrature, their resultants, and pins in bores."""

import dataclasses
import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx import fem
from plomfx.fem.elements import KINDS
from tests.fem.rings import TURN, joined, moved, ring
from tests.fem.shapes import unit_cell

vectors = st.lists(st.integers(-100, 100), min_size=3, max_size=3).map(np.array)
quickly = settings(max_examples=20, deadline=None, derandomize=True)


def resultants(mesh, forces, about):
    arms, forces = (
        np.pad(x, [(0, 0), (0, 3 - mesh.dimension)]) for x in (mesh.nodes() - about, forces)
    )
    return np.array([forces.sum(axis=0), np.cross(arms, forces).sum(axis=0)])


@functools.cache
def turned_tube(degrees=360):
    return fem.TaggedMesh(moved(ring(degrees, 2.0, 2, 0.6), shift=100))


@pytest.mark.parametrize("kind", KINDS)
def test_any_cell_integrates_a_pressure_and_a_jump_within_it(kind):
    mesh = fem.TaggedMesh(unit_cell(kind, 2))
    size, whole = mesh.dimension, fem.Patch.of_cells(mesh, mesh.cells())
    for name, outward in (("left", -1), ("right", 1)):
        face = fem.Patch.of_surface(mesh, name)
        np.testing.assert_allclose(
            face.weights @ face.normals, outward * np.eye(size)[0], atol=1e-12
        )
    smooth = fem.VaryingLoad(lambda x: x[..., 1:2] ** 2 * np.ones(size))
    for patch in face, whole:
        assert patch.integrate(smooth)[:, 0] @ mesh.nodes()[:, 1] == pytest.approx(1 / 4)
        for level in (0.07, 0.5):

            def spread(low, high, level=level):
                is_cut = (low[:, 1] < level) & (level < high[:, 1])
                return 1.0 * is_cut, is_cut

            step = fem.VaryingLoad(lambda x, y=level: (x[..., 1:2] < y) * np.ones(size), spread)
            forces = patch.integrate(step)[:, 0]
            assert forces.sum() == pytest.approx(level, rel=1e-3)
            assert forces @ mesh.nodes()[:, 1] == pytest.approx(level**2 / 2, abs=1e-3 * level)


@quickly
@given(vectors, vectors, vectors)
def test_a_force_and_a_moment_are_exact_on_a_curved_face(force, moment, at):
    mesh = turned_tube(180)
    forces = fem.resultant_forces(fem.Patch.of_surface(mesh, "rim"), force, moment, at)
    np.testing.assert_allclose(resultants(mesh, forces, at), [force, moment], atol=1e-6)


@quickly
@given(vectors)
def test_a_bearing_load_is_exact_and_has_no_moment(force):
    mesh = turned_tube()
    forces = fem.Bore(fem.Patch.of_surface(mesh, "bore")).forces(force)
    found = resultants(mesh, forces, TURN[:, 2] + 100)
    np.testing.assert_allclose(found[0], force, atol=1e-7)
    np.testing.assert_allclose(found[1], 0, atol=1e-4 * np.linalg.norm(force))


@pytest.mark.parametrize(("name", "radius", "inward"), [("bore", 1, 1), ("rim", 2, -1)])
def test_a_pin_presses_by_the_cosine_on_one_half(name, radius, inward):
    mesh, direction = fem.TaggedMesh(ring(size=0.3)), np.array([0.6, -0.8])
    surface = fem.Patch.of_surface(mesh, name)
    pushes = inward * surface.points / radius
    exact = surface.forces(2 / np.pi / radius * (pushes @ direction).clip(0)[:, None] * pushes)
    np.testing.assert_allclose(fem.Bore(surface).forces(direction), exact, atol=1e-4)


def test_half_a_bore_on_a_plane_of_symmetry_has_half_of_the_cosine():
    mesh = fem.TaggedMesh(ring(180, size=0.3))
    surface = fem.Patch.of_surface(mesh, "bore")
    bore = fem.Bore(surface, fem.Supports.of(mesh, {"start": "normal", "end": (1,)}))
    exact = surface.forces(2 / np.pi * surface.points[:, :1].clip(0) * surface.points)
    np.testing.assert_allclose(bore.forces([0.5, 0]), exact, atol=1e-4)
    assert bore.forces([0.5, 4e-4])[:, 0].sum() == pytest.approx(0.5, rel=1e-6)
    for force in [1, 1], [1, 0.02], [1, -0.02]:
        with pytest.raises(ValueError, match="must lie in it"):
            bore.forces(force)


@pytest.mark.parametrize("length", [0, 1.5])
def test_a_bore_of_few_flat_facets_takes_a_pin(length):
    source = ring(360, length, 1, 1.0)
    mesh = fem.TaggedMesh(moved(source, shift=100) if length else source)
    force = TURN @ [3, 4, 0] if length else np.array([3, 4])
    forces = fem.Bore(fem.Patch.of_surface(mesh, "bore")).forces(force)
    np.testing.assert_allclose(forces.sum(axis=0), force, atol=1e-6)


def test_a_load_that_is_its_own_image_is_spread_as_on_the_whole():
    mesh = fem.TaggedMesh(moved(ring(90, 1.0), shift=100))
    top = fem.Patch.of_surface(mesh, "top")
    mirrors = fem.Supports.of(mesh, {"start": "normal", "bottom": (0, 1, 2)}).mirrors(top)
    x = ((top.points - 100) @ TURN)[:, :1]
    x -= top.weights @ x / top.weights.sum()
    bending = top.forces(x / (top.weights @ x**2) * TURN[:, 2])
    found = fem.resultant_forces(top, moment=-TURN[:, 1], mirrors=mirrors)
    np.testing.assert_allclose(found, bending, atol=1e-9)
    # The plane may be a smooth wall, so any other load keeps all of its resultants.
    found = fem.resultant_forces(top, moment=[1, 2, 3], mirrors=mirrors)
    np.testing.assert_allclose(resultants(mesh, found, 100), [[0, 0, 0], [1, 2, 3]], atol=1e-9)


@quickly
@given(st.floats(10, 170))
def test_an_open_saddle_takes_any_force_that_points_into_it(degrees):
    mesh, force = (
        fem.TaggedMesh(ring(180)),
        [np.cos(np.radians(degrees)), np.sin(np.radians(degrees))],
    )
    bore = fem.Bore(fem.Patch.of_surface(mesh, "bore"))
    found = resultants(mesh, bore.forces(force), 0)
    np.testing.assert_allclose(found, [[*force, 0], [0, 0, 0]], atol=1e-8)
    with pytest.raises(ValueError, match="no pressure on this part"):
        bore.forces(np.negative(force))


def twice(mesh, scale, shift):
    """The mesh, and a copy whose surfaces have the same names."""
    count, ((kind, cells),) = len(mesh.points), mesh.blocks
    return type(mesh)(
        np.vstack([mesh.points, mesh.points * scale + shift]),
        [(kind, np.vstack([cells, cells + count]))],
        np.arange(2 * count),
        np.arange(2 * len(cells)),
        {},
        {name: np.vstack([x, x + count * (x >= 0)]) for name, x in mesh.surfaces.items()},
        {},
    )


def test_the_two_bores_of_a_clevis_share_a_pin_and_other_faces_are_refused():
    one = ring(360, 0.3, 2, 0.6)
    mesh = fem.TaggedMesh(twice(one, 1, [0, 0, 3]))
    forces = fem.Bore(fem.Patch.of_surface(mesh, "bore")).forces([3, 4, 0])
    np.testing.assert_allclose(forces[mesh.nodes()[:, 2] > 1].sum(axis=0), [1.5, 2, 0], atol=1e-4)
    for source, name in (
        (twice(one, 1, [5, 0, 0]), "bore"),
        (one, "top"),
        (joined(one, both=["bore", "top"]), "both"),
    ):
        with pytest.raises(ValueError, match="needs a round bore"):
            fem.Bore(fem.Patch.of_surface(fem.TaggedMesh(source), name))


def test_a_force_is_spread_along_an_edge_and_shared_between_points():
    source = unit_cell("tetra10", 2)
    x, y, z = source.points.T
    edge = np.flatnonzero((x == 1) & (z == 1))
    sets = {"edge": edge, "corners": edge[np.isin(y[edge], [0, 1])], "point": edge[:1]}
    sets["sloppy"] = np.flatnonzero((x == 1) | (x + y + z == 0))
    mesh = fem.TaggedMesh(dataclasses.replace(source, node_sets=sets))
    for name, shares in (("edge", [1, 1, 2, 4, 4]), ("corners", [6, 6]), ("point", [12])):
        forces = fem.resultant_forces(fem.Patch.of_boundary(mesh, name), [0, 0, 12])[:, 2]
        np.testing.assert_allclose(np.sort(forces[np.abs(forces) > 1e-9]), shares)
    with pytest.raises(ValueError, match="nor a line one about itself"):
        fem.resultant_forces(fem.Patch.of_boundary(mesh, "edge"), moment=[0, 1, 0])
    with pytest.raises(ValueError, match="is no surface"):
        fem.Patch.of_boundary(mesh, "sloppy")


def test_a_plane_of_symmetry_is_held_along_its_normal_alone():
    mesh = fem.box_mesh((1, 1, 1), (2, 2, 1))
    end, faces = fem.Patch.of_surface(mesh, "x1_max"), {"x3_min": (2,), "x3_max": "normal"}
    for hold, count in ((1,), 3), ((0, 1), 2), ((0,), 2):
        assert len(fem.Supports.of(mesh, faces | {"x2_min": hold}).mirrors(end)) == count
