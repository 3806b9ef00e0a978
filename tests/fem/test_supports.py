"""Supports along normals, prescribed displacements and reactions."""

import dataclasses

import numpy as np
import pytest

from plomfx import fem
from plomfx.fem.supports.normals import surface_normals
from plomfx.fields import isotropic
from tests.fem.rings import TURN, joined, moved, ring
from tests.fem.shapes import unit_cell

YOUNG, POISSON = 1000.0, 0.3
SECTOR = {"start": "normal", "end": "normal", "bottom": "normal"}


def body_of(source, supports, **options):
    body = fem.Elasticity(fem.TaggedMesh(source), supports, **options)
    body.stiffness.assign(isotropic(young=YOUNG, poisson=POISSON))
    return body


def lame(radius):
    """The radial displacement of the ring in plane stress, under a unit pressure in its bore."""
    return ((1 - POISSON) * radius + (1 + POISSON) * 4 / radius) / (3 * YOUNG)


def lame_field(points):
    radii = np.linalg.norm(points[:, :2], axis=1, keepdims=True)
    return np.hstack(
        [points[:, :2] / radii * lame(radii), -2 * POISSON / 3 / YOUNG * points[:, 2:]]
    )


@pytest.mark.parametrize("solver", ["auto", "dolfinx", "direct"])
def test_a_turned_sector_between_planes_of_symmetry_is_lames_tube(solver, request):
    if solver != "direct":
        request.getfixturevalue("no_room_for_a_factor")
    scale, shift = 1e-3, [50, -20, 30]
    source = moved(ring(50, 1.0, size=0.3), scale=scale, shift=shift)
    body = body_of(source, SECTOR, solver=solver)
    bore = fem.Patch.of_surface(body.mesh, "bore")
    forces = bore.forces(-bore.normals)
    solution = body.solve([forces], check=True)
    exact = lame_field((body.mesh.nodes() - shift) @ TURN / scale)
    np.testing.assert_allclose(solution.displacements[0] @ TURN / scale, exact, atol=3e-3 * lame(1))
    names = {"auto": "algebraic multigrid", "dolfinx": "gamg", "direct": "direct"}
    assert solution.solver == names[solver] and solution.iterations < 35
    # Each cut carries the hoop force p a, and the plane that meets both carries nothing.
    unbalanced = body.internal_forces(solution.displacements)[0] - forces
    start, bottom = (
        fem.Reaction(body.supports, x)
        .forces(body, solution.displacements[0], unbalanced)
        .sum(axis=0)
        for x in ("start", "bottom")
    )
    np.testing.assert_allclose(start @ TURN / scale**2, [0, -1, 0], atol=1e-4)
    np.testing.assert_allclose(bottom / scale**2, 0, atol=1e-4)


def test_an_interference_fit_has_lames_pressure(no_room_for_a_factor):
    body = body_of(moved(ring(50, 1.0, size=0.3)), {"bore": "normal", **SECTOR})
    body.keep_preconditioner()
    prescribed = body.supports.prescribed([-lame(1), 0, 0, 0])
    solution = body.solve([0 * prescribed], prescribed, check=True)
    exact = lame_field(body.mesh.nodes() @ TURN)
    np.testing.assert_allclose(solution.displacements[0] @ TURN, exact, atol=3e-3 * lame(1))
    unbalanced = body.internal_forces(solution.displacements)[0]
    pushes = fem.Reaction(body.supports, "bore").forces(body, solution.displacements[0], unbalanced)
    chord = 2 * np.sin(np.radians(25))
    assert np.linalg.norm(pushes.sum(axis=0)) == pytest.approx(chord, rel=2e-3)


def test_one_support_on_faces_that_meet_at_edges_holds_each_normal():
    source = joined(moved(ring(50, 1.0)), cuts=SECTOR)
    apart, together = body_of(source, SECTOR), body_of(source, {"cuts": "normal"})
    assert set(apart.fixed.sum(axis=1)) == {0, 1, 2}
    np.testing.assert_array_equal(together.fixed.sum(axis=1), apart.fixed.sum(axis=1))


def test_planes_that_meet_at_a_shallow_angle_keep_their_own_normals():
    source = unit_cell("hexahedron", 4)
    x, y, _ = source.points.T
    roof = source.points + np.outer(0.2 * x * np.abs(y - 0.5), [1, 0, 0])
    mesh = fem.TaggedMesh(dataclasses.replace(source, points=roof))
    normals = surface_normals(fem.Patch.of_surface(mesh, "right"))
    assert len(normals.nodes) == 25 + 5
    np.testing.assert_allclose(np.abs(normals.vectors[:, 1] / normals.vectors[:, 0]), 0.2)


def test_planes_along_the_axes_are_plain_components():
    mesh = fem.box_mesh((1, 1, 1), (2, 2, 2))
    normal = fem.Elasticity(mesh, {f"x{i + 1}_min": "normal" for i in range(3)})
    plain = fem.Elasticity(mesh, {f"x{i + 1}_min": (i,) for i in range(3)})
    assert normal.frames is None and (normal.fixed == plain.fixed).all()


@pytest.mark.parametrize(("order", "length"), [(1, 0.3), (1, 2.0), (2, 0.3), (2, 2.0)])
def test_a_sleeve_leaves_the_body_free_to_turn_and_to_slide(order, length):
    mesh = fem.TaggedMesh(moved(ring(360, length, order, 0.6), shift=1e3))
    with pytest.raises(ValueError, match=r"free to move along \(-?0\.\d+, "):
        fem.Elasticity(mesh, {"bore": "normal"})
    with pytest.raises(ValueError, match="free to turn about an axis"):
        fem.Elasticity(mesh, {"bore": "normal", "rim": "normal", "top": "normal"})


def test_an_oval_sleeve_has_the_ellipses_normals_and_stops_turning():
    mesh = fem.TaggedMesh(ring(stretch=1.2))
    normals = surface_normals(fem.Patch.of_surface(mesh, "rim"))
    exact = mesh.source.points[normals.nodes, :2] / [1.2**2, 1]
    np.testing.assert_allclose(normals.vectors, exact / np.hypot(*exact.T)[:, None], atol=1e-7)
    assert fem.Elasticity(mesh, {"rim": "normal"}, plane="stress").frames is not None


def test_a_sleeve_that_is_no_quadric_is_also_known_to_turn():
    source = ring(360, 2.0, 2, 0.6)
    waist = 1 + 0.1 * np.sin(2.5 * source.points[:, 2:]) * [1, 1, 0]
    mesh = fem.TaggedMesh(dataclasses.replace(source, points=source.points * waist))
    with pytest.raises(ValueError, match="free to turn"):
        fem.Elasticity(mesh, {"rim": "normal", "top": "normal"})


def test_displacements_that_contradict_each_other_are_refused():
    body = body_of(moved(ring(50, 1.0)), {"bottom": (0, 1, 2), "bore": "normal"})
    shift = [0.1, 0.2, 0.3]
    prescribed = body.supports.prescribed([shift, shift])
    np.testing.assert_allclose(
        body.solve([0 * prescribed], prescribed).displacements[0] - shift, 0, atol=1e-6
    )
    with pytest.raises(ValueError, match="support 0 and support 1 contradict each other at"):
        body.supports.prescribed([0, 0.1])


def test_a_coarse_arc_of_straight_cells_has_the_circles_normals():
    source = ring(order=1)
    keys = source.surfaces["bore"]
    arc = keys[(source.points[keys[:, 2:], 0] > 0.8).all(axis=1)]
    mesh = fem.TaggedMesh(dataclasses.replace(source, surfaces={"arc": arc}))
    normals = surface_normals(fem.Patch.of_surface(mesh, "arc"))
    assert len(normals.nodes) == 3
    np.testing.assert_allclose(normals.vectors, -mesh.source.points[normals.nodes, :2], atol=1e-9)


def test_a_plane_whose_nodes_a_file_has_rounded_has_one_normal():
    source = moved(ring(50, 1.0), shift=100)
    mesh = fem.TaggedMesh(dataclasses.replace(source, points=source.points.round(3)))
    vectors = surface_normals(fem.Patch.of_surface(mesh, "start")).vectors
    assert not np.ptp(vectors, axis=0).any() and vectors[0] @ TURN[:, 1] < -1 + 1e-6
