"""Meshes of another order, or of one shape of cell, are still of the same body."""

import dataclasses

import gmsh
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from plomfx import fem
from plomfx.fem.conversion.reference import reference_cell
from plomfx.fem.conversion.sides import Sides
from plomfx.fem.elements import KINDS, element
from plomfx.fields import isotropic
from plomfx.io import Mesh
from tests.fem.shapes import unit_cell


def jacobians(mesh):
    ((kind, cells),) = mesh.blocks
    slopes = reference_cell(kind).slopes(element(kind).points)
    points = (mesh.points[cells] - mesh.points[cells[:, :1]])[:, None, :, : slopes.shape[1]]
    return np.linalg.det(slopes @ points) * element(kind).weights


def outer_corners(mesh):
    sides = Sides.of(mesh.blocks)
    return mesh.points[sides.corners[sides.opposites() < 0]]


def assert_fills_unit_cell(mesh):
    """It has the volume, no gap within, and all of each named face."""
    assert (jacobians(mesh) > 0).all() and jacobians(mesh).sum() == pytest.approx(1)
    tagged = fem.TaggedMesh(mesh)
    centres = outer_corners(mesh).mean(axis=1)[:, : tagged.dimension]
    np.testing.assert_allclose(np.abs(centres - 0.5).max(axis=1), 0.5)
    for x, name in enumerate(["left", "right"]):
        on_face = np.flatnonzero(np.isclose(tagged.nodes()[:, 0], x))
        assert tagged.boundary_nodes(name).tolist() == on_face.tolist()
        assert len(tagged.facets(name)) == len(tagged.facets_among(on_face))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_cell_is_raised_and_lowered_with_its_sets(kind):
    mesh = unit_cell(kind, 2)
    raised = fem.mesh_of_order(mesh)
    assert (raised is mesh) == (KINDS[kind].degree == 2) == (not raised.changes)
    assert KINDS[raised.blocks[0][0]].degree == 2
    assert_fills_unit_cell(raised)
    assert_fills_unit_cell(fem.mesh_of_order(raised, 1))


@pytest.mark.parametrize("kind", ["quad", "quad8", "quad9"])
def test_quadrilaterals_beside_triangles_become_triangles(kind):
    mesh = unit_cell(kind, 2)
    cells = mesh.blocks[0][1]
    blocks = [(kind, cells[1:]), ("triangle", cells[0, [[0, 1, 2], [0, 2, 3]]])]
    cut = fem.mesh_of_order(dataclasses.replace(mesh, blocks=blocks, cell_labels=np.arange(5)))
    assert cut.cell_labels.tolist() == [0, 0, 1, 1, 2, 2, 3, 4]
    assert_fills_unit_cell(cut)


def test_too_many_quadratic_cells_are_refused_with_the_way_out(monkeypatch):
    monkeypatch.setattr("plomfx.machine.total_memory", lambda: 1e5)
    with pytest.raises(ValueError, match=r"hexahedron20, a solve on 8 cells.*order = 1 keeps"):
        fem.mesh_of_order(unit_cell("hexahedron", 2))


def hybrid(order, is_incomplete=False):
    """Hexahedra and wedges below, and pyramids and tetrahedra on top of them."""
    with fem.gmsh_model():
        model, occ = gmsh.model, gmsh.model.occ
        occ.fragment([(2, occ.addRectangle(0, y, 0, 1, 0.5)) for y in (0, 0.5)], [])
        below = occ.extrude(occ.getEntities(2), 0, 0, 0.5, numElements=[1], recombine=True)
        tops = occ.getEntitiesInBoundingBox(-1, -1, 0.4, 2, 2, 0.6, 2)
        occ.extrude(tops, 0, 0, 0.5)
        occ.synchronize()
        model.mesh.setRecombine(2, 1)
        model.addPhysicalGroup(3, [tag for d, tag in below if d == 3], name="below")
        model.addPhysicalGroup(3, [tag for _, tag in model.getEntities(3)], name="body")
        for x, name in enumerate(["left", "right"]):
            found = model.getEntitiesInBoundingBox(x - 0.1, -1, -1, x + 0.1, 2, 2, 2)
            model.addPhysicalGroup(2, [tag for _, tag in found], name=name)
        gmsh.option.setNumber("Mesh.MeshSizeMin", 0.4)
        gmsh.option.setNumber("Mesh.ElementOrder", order)
        gmsh.option.setNumber("Mesh.SecondOrderIncomplete", is_incomplete)
        return fem.generated_mesh()


@pytest.mark.parametrize(
    ("order", "is_incomplete", "pyramid"),
    [(1, False, "pyramid"), (2, True, "pyramid13"), (2, False, "pyramid14")],
)
def test_all_four_shapes_become_tetrahedra_that_fit(order, is_incomplete, pyramid):
    mesh = hybrid(order, is_incomplete)
    assert len(mesh.blocks) == 4 and pyramid in dict(mesh.blocks)
    cut = fem.mesh_of_order(mesh)
    assert_fills_unit_cell(cut)
    assert jacobians(cut)[cut.cells("below")].sum() == pytest.approx(0.5)
    with pytest.raises(ValueError, match=r"cells of type .*wedge.*Leave out order = 1"):
        fem.mesh_of_order(mesh, 1)


COLLAPSED = {
    "tetra": [0, 1, 2, 2, 3, 3, 3, 3],
    "pyramid": [0, 1, 2, 3, 4, 4, 4, 4],
    "wedge": [0, 1, 2, 2, 3, 4, 5, 5],
    "hexahedron": list(range(8)),
}


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.booleans())
def test_cells_fit_however_the_nodes_are_numbered_and_also_if_collapsed(seed, collapses):
    mesh = hybrid(1)
    numbers = np.random.default_rng(seed).permutation(len(mesh.points))
    blocks = [(kind, numbers[cells]) for kind, cells in mesh.blocks]
    if collapses:
        blocks = [("hexahedron", np.vstack([x[:, COLLAPSED[kind]] for kind, x in blocks]))]
    renumbered = dataclasses.replace(
        mesh,
        points=mesh.points[np.argsort(numbers)],
        blocks=blocks,
        surfaces={k: Mesh.facet_keys(np.append(numbers, -1)[x]) for k, x in mesh.surfaces.items()},
        node_sets={name: np.sort(numbers[x]) for name, x in mesh.node_sets.items()},
    )
    assert_fills_unit_cell(fem.mesh_of_order(renumbered))


@pytest.mark.parametrize(("kind", "other"), [("tetra10", "tetra"), ("hexahedron27", "hexahedron")])
def test_linear_cells_share_the_nodes_of_quadratic_neighbours(kind, other):
    mesh = unit_cell(kind, 2)
    cells, corners = mesh.blocks[0][1], reference_cell(kind).corners
    joined = fem.mesh_of_order(
        dataclasses.replace(mesh, blocks=[(kind, cells[:3]), (other, cells[3:, :corners])])
    )
    assert joined.blocks[0][0] == kind and len(joined.nodes(joined.cells())) == len(mesh.points)
    assert_fills_unit_cell(joined)


@pytest.mark.parametrize("kind", ["tetra", "hexahedron", "wedge"])
def test_a_set_of_nodes_gains_those_of_its_faces_lines_or_volume_and_no_others(kind):
    mesh = unit_cell(kind, 3)

    def places(points):
        low, high = np.isclose(points, 0).T, np.isclose(points, 1).T
        return {
            "two faces": low[0] | low[2],
            "rim": low[2] & (low[0] | high[0] | low[1] | high[1]),
            "corners": (low | high).all(axis=0),
            "everything": np.ones(len(points), dtype=bool),
        }

    sets = {name: np.flatnonzero(marks) for name, marks in places(mesh.points).items()}
    sets["points"] = mesh.blocks[0][1][0, :2]
    given = dataclasses.replace(mesh, node_sets=sets, point_sets=frozenset(["points"]))
    raised = fem.mesh_of_order(given)
    assert set(raised.node_sets["points"]) == set(sets["points"])
    for name, marks in places(raised.points).items():
        assert raised.node_sets[name].tolist() == np.flatnonzero(marks).tolist(), name


def test_a_fine_grid_stays_linear_unless_it_is_thin():
    fine = fem.box_mesh((1, 1, 1), (16, 16, 16)).source
    assert fem.mesh_of_order(fine) is fine
    thin = dataclasses.replace(fine, points=fine.points * [1, 1, 0.1])
    assert fem.mesh_of_order(thin).blocks[0][0] == "hexahedron20"


AREA = 64 + 1.6 - 0.5 - 1.5**2 * (1 - np.pi / 4) - np.pi


def holed_plate(kind, facets=16):
    """A square with a hole of radius 1, a fillet, a chamfer, and a kink of 11° in one side."""
    with fem.gmsh_model():
        occ = gmsh.model.occ
        outline = [(-4, -4), (0, -4.4), (4, -4), (4, 3), (3, 4), (-2.5, 4), (-4, 2.5)]
        corners = [occ.addPoint(x, y, 0) for x, y in outline]
        lines = [occ.addLine(*corners[i : i + 2]) for i in range(5)]
        lines.append(occ.addCircleArc(corners[5], occ.addPoint(-2.5, 2.5, 0), corners[6]))
        lines.append(occ.addLine(corners[6], corners[0]))
        hole = occ.addCurveLoop([occ.addCircle(0, 0, 0, 1)])
        plate = occ.addPlaneSurface([occ.addCurveLoop(lines), hole])
        if kind not in ("triangle", "quad"):
            layers = {} if kind == "tetra" else {"numElements": [1], "recombine": True}
            occ.extrude([(2, plate)], 0, 0, 1, **layers)
        occ.synchronize()
        gmsh.model.addPhysicalGroup(2 if kind in ("triangle", "quad") else 3, [1])
        if kind in ("quad", "hexahedron"):
            gmsh.model.mesh.setRecombine(2, plate)
        gmsh.option.setNumber("Mesh.MeshSizeFromCurvature", facets)
        gmsh.option.setNumber("Mesh.MeshSizeMax", 1.2)
        return fem.generated_mesh()


@pytest.mark.parametrize("kind", ["triangle", "quad", "tetra", "wedge", "hexahedron"])
def test_holes_and_fillets_become_round_and_flats_stay_flat(kind):
    mesh = holed_plate(kind)
    turn = Rotation.from_rotvec([0, 0, 1] if kind in ("triangle", "quad") else [1, 2, 3])
    moved = dataclasses.replace(mesh, points=1e-3 * turn.apply(mesh.points) + [5, 7, 0])
    raised = fem.mesh_of_order(moved)
    points = turn.inv().apply(raised.points - [5, 7, 0]) * 1e3
    raised = dataclasses.replace(raised, points=points)
    assert abs(np.abs(jacobians(mesh)).sum() - AREA) > 0.005
    assert np.abs(jacobians(raised)).sum() == pytest.approx(AREA, abs=2e-3)
    used = points[raised.nodes(raised.cells())]
    radii = np.hypot(used[:, 0], used[:, 1])
    np.testing.assert_allclose(radii[radii < 1.01], 1, atol=5e-4)
    assert (
        np.abs(used[:, 0]).max() < 4 + 1e-9
        and -1e-9 < used[:, 2].min() <= used[:, 2].max() < 1 + 1e-9
    )
    assert (used[:, 1] > -4.4 + 0.1 * np.abs(used[:, 0]) - 1e-9).all()


@pytest.mark.parametrize("length", [0.02, 10, 300])
def test_one_layer_of_cells_of_any_length_is_curved_as_its_section(length):
    mesh = holed_plate("wedge")
    raised = fem.mesh_of_order(dataclasses.replace(mesh, points=mesh.points * [1, 1, length]))
    assert jacobians(raised).sum() / length == pytest.approx(AREA, abs=2e-3)


@settings(max_examples=10, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.floats(-4, -0.5), st.integers(3, 8), st.integers(1, 20), st.booleans())
def test_the_wall_of_a_thin_tube_is_curved_and_never_turned_inside_out(
    power, around, layers, grades
):
    mesh = fem.box_mesh((1, 1, 1), (layers, around, 2)).source
    depth, turn, z = mesh.points.T
    radii = 1 + 10**power * depth ** (1 + 2 * grades)
    points = np.column_stack(
        [radii * np.cos(np.pi / 2 * turn), radii * np.sin(np.pi / 2 * turn), z]
    )
    raised = fem.mesh_of_order(dataclasses.replace(mesh, points=points))
    assert (jacobians(raised) > 0).all()
    assert np.hypot(*raised.points[:, :2].T).min() > 1 - 0.1 * (1 - np.cos(np.pi / 4 / around))


def test_a_hole_in_linear_cells_has_the_stress_of_one_that_gmsh_curves():
    def peak(order):
        with fem.gmsh_model():
            occ = gmsh.model.occ
            occ.cut([(2, occ.addRectangle(0, 0, 0, 20, 20))], [(2, occ.addDisk(0, 0, 0, 1, 1))])
            occ.synchronize()
            gmsh.model.addPhysicalGroup(2, [1])
            gmsh.model.mesh.setSizeCallback(lambda _, __, x, y, *___: 0.53 * max(1, np.hypot(x, y)))
            gmsh.option.setNumber("Mesh.ElementOrder", order)
            mesh = fem.TaggedMesh(fem.mesh_of_order(fem.generated_mesh()))
        body = fem.Elasticity(mesh, np.abs(mesh.nodes()) < 1e-9, plane="stress")
        body.stiffness.assign(isotropic(young=1, poisson=0.3))
        end = mesh.facets_among(np.flatnonzero(mesh.nodes()[:, 0] > 19.99))
        moved = body.solve(fem.nodal_areas(mesh, end)[1][None]).displacements
        return body.nodal_stress(moved, mesh.cells())[0, :, 0].max()

    assert peak(1) == pytest.approx(peak(2), rel=5e-3)
