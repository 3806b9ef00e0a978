"""A linear mesh is rounded only where its facets plainly stand for a curve."""

import dataclasses

import gmsh
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx import fem
from tests.fem.shapes import unit_cell

PROFILES = {
    "notch": ([0, 10, 20, 30, 40, 50], [10, 10, 5, 5, 10, 10]),
    "cap": ([0, 10, 20, 30, 40, 50], [4, 8, 10, 10, 8, 4]),
    "tapers": ([0, 10, 20, 30, 40, 50], [4, 9, 10, 10, 10, 7]),
    "zigzag": ([0, 10, 20, 30, 40, 50], [8, 10, 8, 10, 8, 10]),
}


def bar(kind, profile):
    """Five cells long, with one facet on each flat of its top."""
    mesh, (x, height) = unit_cell(kind, 5), np.array(profile, dtype=float)
    u, v, w = mesh.points.T
    step = np.rint(5 * u).astype(int)
    return dataclasses.replace(mesh, points=np.column_stack([x[step], height[step] * v, 20 * w]))


@pytest.mark.parametrize("kind", ["quad", "triangle", "hexahedron", "tetra", "wedge"])
@pytest.mark.parametrize("name", PROFILES)
def test_flats_of_one_facet_each_stay_flat(kind, name):
    mesh = bar(kind, PROFILES[name])
    raised = fem.mesh_of_order(mesh)
    assert np.array_equal(raised.points, fem.mesh_of_order(mesh, round_facets=False).points)
    assert not raised.notices


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10_000))
def test_a_polygon_of_random_heights_keeps_its_shape(seed):
    heights = np.random.default_rng(seed).uniform(6, 10, 6)
    assert not fem.mesh_of_order(bar("hexahedron", [np.arange(6) * 10, heights])).notices


def test_an_arc_is_rounded_and_says_how_far_unless_the_facets_are_to_stay():
    angles = np.radians(np.arange(6) * 15 - 37.5)
    mesh = bar("hexahedron", [50 * np.sin(angles), 50 * np.cos(angles)])
    raised, sag = fem.mesh_of_order(mesh), 50 * (1 - np.cos(np.radians(7.5)))
    assert raised.points[:, 1].max() == pytest.approx(50, abs=1e-3)
    assert f"by up to {sag:.2g}," in raised.notices[0]
    kept = fem.mesh_of_order(mesh, round_facets=False)
    assert kept.blocks[0][0] == "hexahedron20" and not kept.notices
    assert kept.points[:, 1].max() == pytest.approx(50 - sag)


@pytest.mark.parametrize("name", ["notch", "tapers"])
def test_a_turned_profile_is_round_about_its_axis_and_straight_along_it(name):
    mesh, (x, radius) = unit_cell("hexahedron", 5), PROFILES[name]
    u, v, w = mesh.points.T
    radii = 20 + np.interp(50 * u, x, radius) * v
    points = np.column_stack([50 * u, radii * np.cos(np.pi / 2 * w), radii * np.sin(np.pi / 2 * w)])
    points = fem.mesh_of_order(dataclasses.replace(mesh, points=points)).points
    heights = np.hypot(*points[:, 1:].T) - 20 - np.interp(points[:, 0], x, radius)
    assert np.abs(heights[heights > -0.3]).max() < 0.02


def test_tetrahedra_on_a_ball_are_all_rounded():
    with fem.gmsh_model():
        gmsh.model.occ.addSphere(0, 0, 0, 1)
        gmsh.model.occ.synchronize()
        gmsh.option.setNumber("Mesh.MeshSizeMax", 0.35)
        raised = fem.mesh_of_order(fem.generated_mesh())
    radii = np.linalg.norm(raised.points, axis=1)
    np.testing.assert_allclose(radii[radii > 0.96], 1, atol=1e-3)
