"""Nothing that a study file asks of a slender, thin or assembled part is dropped or made up."""

import gmsh
import numpy as np
import pytest

from plomfx.fem import ConvergenceError, Geometry, gmsh_model
from plomfx.runs.run import describe_failure
from tests.fem.test_cad import INCH, box, volume, written
from tests.studies.test_places import BAR, OCC, SWAPPING, area, fixed_mesh, loaded, part, study

LONG = OCC + "Box(1) = {0, 0, 0, 1000, 10, 5};"
FOIL = OCC + "Box(1) = {0, 0, 0, 1000, 100, 0.08};"
CUBE = OCC + "Box(1) = {0, 0, 0, 1000, 1000, 1000};"
STRIP = OCC + "Rectangle(1) = {0, 0, 0, 1000, 10};"


@pytest.mark.parametrize(
    ("shape", "on", "wanted"),
    [
        (LONG, "{ box = [[985, -1, -1], [1001, 11, 6]] }", 50 + 15 * 30),
        (LONG, "{ box = [[985, -inf, -inf], [inf, inf, inf]] }", 50 + 15 * 30),
        (LONG, "{ box = [[985, -1, 4.5], [1001, 11, 5.1]] }", 150 + 0.5 * 40),
        (CUBE, "{ box = [[985, -1, -1], [1001, 1001, 1001]] }", 1e6 + 15 * 4000),
        (FOIL, "{ box = [[900, -1, 0.08], [950, 101, 1]] }", 5000),
        (FOIL, '{ plane = "z = 0.08" }', 1e5),
        (STRIP, "{ box = [[985, -1], [1020, 11]] }", 10 + 2 * 15),
    ],
)
def test_a_box_takes_all_that_is_more_than_its_margin(shape, on, wanted, tmp_path):
    model = "mesh_size = 300" + '\nplane = "strain"' * (shape == STRIP)
    mesh, name, _ = loaded(study(tmp_path, shape, on, model))
    assert area(mesh, name) == pytest.approx(wanted) and not mesh.notices


def test_a_margin_that_is_left_out_is_named(tmp_path):
    on = "{ box = [[999, -1, -1], [1001, 11, 6]] }"
    mesh, name, _ = loaded(study(tmp_path, LONG, on, "mesh_size = 300"))
    assert area(mesh, name) == pytest.approx(50)
    assert "reaches only 1 into faces 3, 4, 5, 6" in mesh.notices[0]


def test_a_narrow_strip_of_a_fixed_meshs_long_facets_is_refused(tmp_path):
    name = fixed_mesh(tmp_path, LONG, 300)
    with pytest.raises(ValueError, match="area of 50 in place of about 13"):
        loaded(study(tmp_path, name, "{ box = [[997, -1, -1], [1001, 11, 6]] }", ""))


def test_a_thin_layer_of_a_region_is_cut_off(tmp_path):
    more = "[places]\ncore = { box = [[-1, -1, 0.02], [41, 11, 6]] }\n"
    more += "[materials.core]\nyoung = 1\npoisson = 0"
    assert volume(loaded(study(tmp_path, BAR, "2", more=more))[0].source, "core") == pytest.approx(
        400 * 4.98
    )


def test_the_middle_of_a_foil_is_neither_of_its_sides(tmp_path):
    with pytest.raises(ValueError, match="no face lies in"):
        loaded(study(tmp_path, FOIL, '{ plane = "z = 0.04" }', "mesh_size = 300"))
    points = loaded(study(tmp_path, FOIL, "{ point = [1000, 0, 0.04] }", "mesh_size = 300"))[2]
    np.testing.assert_allclose(points, [[1000, 0, 0.04]], atol=1e-9)


def test_an_exact_radius_is_no_other_that_is_near(tmp_path):
    shape = """Box(1) = {0, 0, 0, 40, 20, 5};
        Cylinder(2) = {10, 10, 0, 0, 0, 5, 5}; Cylinder(3) = {30, 10, 0, 0, 0, 5, 5.02};
        BooleanDifference{Volume{1}; Delete;}{Volume{2, 3}; Delete;}"""
    assert (
        loaded(study(tmp_path, OCC + shape, "{ cylinder = { radius = 5.02 } }"))[2][:, 0].min() > 24
    )


def test_a_face_may_be_any_place(tmp_path):
    points = loaded(study(tmp_path, BAR, '{ face = { plane = "z = 5" }, plane = "x = 23" }'))[2]
    np.testing.assert_allclose([points.min(axis=0), points.max(axis=0)], [[23, 0, 5], [23, 10, 5]])


@pytest.mark.parametrize(
    ("corner", "where"), [((3, 2, 0), "along lines"), ((3, 2, 1), r"at a point, \[3.0, 2.0, 1.0\]")]
)
def test_a_solid_that_hangs_on_a_line_or_a_point_needs_supports_of_its_own(corner, where, tmp_path):
    written(tmp_path / "a.step", lambda occ: (box(occ), occ.addBox(*corner, 1, 1, 1)))
    with pytest.raises(ValueError, match=f"meets the rest only {where}.*solid 2"):
        study(tmp_path, "a.step", "2", "mesh_size = 2").model(tmp_path)
    both = '[{ plane = "x = 0" }, { plane = "x = 4" }]'
    with pytest.warns(UserWarning, match="share no face"):
        study(tmp_path, "a.step", "2", "mesh_size = 2", support=both).model(tmp_path)


def test_a_solver_that_fails_leaves_no_traceback():
    assert describe_failure(ConvergenceError("it is too slow")) == "it is too slow"


def test_a_gap_is_bonded_within_a_tolerance_in_the_converted_unit(tmp_path):
    written(tmp_path / "a.step", lambda occ: (box(occ), occ.addBox(3.01, 0, 0, 3, 2, 1)))
    keys = 'length_unit = "m"\nmesh_size = 2e-3\nlocal_sizes = { on = 1, size = 1e-3 }\n'
    keys += "bonding_tolerance = "
    on = "{ box = [[4e-3, 0, 1e-3], [5e-3, 2e-3, 1e-3]] }"
    with pytest.raises(ValueError, match="bonding_tolerance wider than the gap"):
        study(tmp_path, "a.step", on, keys + "2e-6").model(tmp_path)
    with pytest.raises(ValueError, match="would distort solid"):
        study(tmp_path, "a.step", on, keys + "1e-3").model(tmp_path)
    mesh, name, _ = loaded(study(tmp_path, "a.step", on, keys + "2e-5"))
    assert area(mesh, name) == pytest.approx(2e-6) and not mesh.notices


def test_an_inch_needs_no_type_and_an_iges_foil_is_a_solid(tmp_path):
    path = written(tmp_path / "a.step", box)
    inch = INCH.replace("LENGTH_MEASURE(2.54)", "2.54")
    path.write_text(
        path.read_text().replace("( LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.MILLI.,.METRE.) );", inch)
    )
    assert Geometry(path, "mm").mesh(size=50).points.max() == pytest.approx(3 * 25.4)
    assert Geometry(path).mesh(size=2).points.max() == pytest.approx(3)
    foil = written(tmp_path / "a.igs", lambda occ: occ.addBox(0, 0, 0, 1000, 100, 0.08))
    assert volume(Geometry(foil).mesh(size=300)) == pytest.approx(8000)


def test_faces_that_cannot_be_meshed_are_located(tmp_path):
    shape = OCC + "Box(1) = {0, 0, 0, 3, 2, 1}; Delete{Volume{1};} Delete{Surface{6};}"
    shape += "Surface Loop(9) = {1:5}; Volume(9) = {9};"
    (tmp_path / "a.geo").write_text(shape + "\n")
    with pytest.raises(ValueError, match=r"reaches from \(0, 0, 0\) to \(3, 2, 1\)"):
        Geometry(tmp_path / "a.geo").mesh(size=2)


def test_round_facets_keeps_a_polygon_without_locking(tmp_path):
    with gmsh_model():
        gmsh.model.occ.addCylinder(0, 0, 0, 10, 0, 0, 2)
        gmsh.model.occ.synchronize()
        gmsh.option.setNumber("Mesh.MeshSizeMax", 1)
        gmsh.model.mesh.generate(3)
        gmsh.write(str(tmp_path / "a.msh"))
    volumes = []
    for key in ("", "Round_Facets = false"):
        model, setting = part(study(tmp_path, "a.msh", '{ plane = "x = 10" }', key))
        volumes.append(volume(mesh := model.shape.mesh(setting)))
        assert mesh.blocks[0][0] == "tetra10" and bool(mesh.notices) == (not key)
    assert volumes[0] == pytest.approx(40 * np.pi, rel=1e-3) and volumes[1] < 0.98 * volumes[0]


def test_a_folder_is_told_if_new_bounds_give_a_number_to_another_face(tmp_path):
    def sources(bounds):
        return (
            study(tmp_path, SWAPPING, "7", more=f"[variables]\na = {bounds}")
            .model(tmp_path)
            .sources
        )

    assert sources([0, 4]) == sources([1, 6]) != sources([8, 10])


def test_a_folder_is_told_if_some_runs_are_of_rubber(tmp_path):
    def sources(high):
        more = f'[variables]\nnu = [0.1, {high}]\n[materials."*"]\nyoung = 1\npoisson = "nu"'
        return study(tmp_path, BAR, "2", more=more).model(tmp_path).sources

    assert sources(0.3) == sources(0.41) != sources(0.45)


def test_a_hole_of_few_linear_cells_is_still_a_cylinder(tmp_path):
    shape = """Box(1) = {0, 0, 0, 40, 20, 5}; Cylinder(2) = {20, 10, 0, 0, 0, 5, 5};
        BooleanDifference{Volume{1}; Delete;}{Volume{2}; Delete;}"""
    keys = "order = 1\ncells_per_circle = 0\nmesh_size = 12"
    points = loaded(study(tmp_path, OCC + shape, "{ cylinder = { radius = 5 } }", keys))[2]
    np.testing.assert_allclose(np.hypot(*(points[:, :2] - [20, 10]).T), 5)
