"""Local refinement keeps a mesh whole: its cells fit, and its shape and sets stay."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx.fem.elements import KINDS, element
from plomfx.fem.places.corners import inward_turns, shared_nodes
from plomfx.fem.places.surface import Surface
from plomfx.fem.refinement import cells_around, edge_spans, refined
from plomfx.io import Mesh
from tests.fem.shapes import sphere_in_cube, unit_cell

SPLIT_KINDS = [kind for kind in KINDS if kind != "pyramid"]


def volumes(mesh):
    ((kind, nodes),) = mesh.blocks
    cell = element(kind)
    points = mesh.points[nodes[:, cell.vtk_places], : cell.dimension]
    return np.linalg.det(np.einsum("cai,paj->cpij", points, cell.gradients)) @ cell.weights


def outer_facets(mesh):
    ((kind, nodes),) = mesh.blocks
    sides = element(kind).facet_corners
    corners = nodes[:, element(kind).vtk_places][:, sides]
    corners = np.where(np.diff(sides, prepend=-1) == 0, -1, corners).reshape(-1, sides.shape[1])
    keys, counts = np.unique(Mesh.facet_keys(corners), axis=0, return_counts=True)
    assert counts.max() <= 2
    return keys[counts == 1]


@pytest.mark.parametrize("kind", SPLIT_KINDS)
def test_any_cells_are_halved_with_no_hanging_node(kind):
    own = unit_cell(kind, 2)
    left = np.flatnonzero(own.points[:, 0] == 0)
    own.node_sets.update(left=left, corner=left[:1])
    dimension = element(kind).dimension

    @settings(max_examples=4, derandomize=True, deadline=None)
    @given(st.integers(0, 999))
    def check(seed):
        mesh, rng = own, np.random.default_rng(seed)
        for _ in range(2):
            mesh = refined(mesh, rng.integers(len(mesh.cell_labels), size=2))
        assert np.abs(volumes(mesh)).sum() == pytest.approx(1)
        assert len(np.unique(mesh.points.round(9), axis=0)) == len(mesh.points)
        outer = outer_facets(mesh)
        corners = mesh.points[np.where(outer < 0, outer[:, -1:], outer), :dimension]
        on_sides = np.isclose(np.abs(corners.mean(axis=1) - 0.5), 0.5)
        assert on_sides.any(axis=1).all()
        is_left = np.isclose(corners[..., 0], 0).all(axis=1)
        assert np.array_equal(mesh.surfaces["left"], outer[is_left])
        assert np.array_equal(mesh.node_sets["left"], np.flatnonzero(mesh.points[:, 0] == 0))
        assert np.array_equal(mesh.points[mesh.node_sets["corner"]], own.points[left[:1]])

    check()
    assert len(refined(own, own.cells()).cell_labels) == 2**dimension * len(own.cell_labels)


def test_new_cells_lie_on_the_curved_ones_and_keep_to_their_bound():
    own = sphere_in_cube(0.3, 0.25)
    mesh = refined(own, own.regions["sphere"], most=1.5 * len(own.cell_labels))
    assert 1.2 < len(mesh.cell_labels) / len(own.cell_labels) <= 1.5
    before, after = (volumes(x)[x.regions["sphere"]].sum() for x in (own, mesh))
    assert after == pytest.approx(before, rel=1e-3)
    assert after == pytest.approx(4 / 3 * np.pi * 0.3**3, rel=0.01)


def test_repeated_halving_at_a_point_keeps_the_cells_in_shape():
    mesh, point = unit_cell("tetra", 2), np.zeros(3)

    def worst_shape(mesh):
        return (np.abs(volumes(mesh)) / np.linalg.norm(edge_spans(mesh), axis=2).max(1) ** 3).min()

    first = worst_shape(mesh)
    for _ in range(8):
        mesh = refined(mesh, cells_around(mesh, point))
    assert np.abs(volumes(mesh)).min() < 8.0**-8
    assert worst_shape(mesh) > first / 5


@pytest.mark.parametrize("kind", ["quad8", "hexahedron"])
def test_only_an_inward_turn_of_the_outline_is_reentrant(kind):
    whole = unit_cell(kind, 6)
    nodes = whole.blocks[0][1]
    kept = nodes[(whole.points[nodes].mean(axis=1)[:, :2] < 0.5).any(axis=1)]
    mesh = Mesh(whole.points, [(kind, kept)], whole.node_labels, np.arange(len(kept)), {}, {}, {})
    turns = inward_turns(surface := Surface(mesh), has_true_planes=False)
    assert turns.angles[turns.is_corner] == pytest.approx(np.pi / 2)
    assert not turns.angles[~turns.is_corner].any()
    assert np.unique(mesh.points[shared_nodes(surface)[turns.is_corner], :2]) == pytest.approx(
        [0.5]
    )
