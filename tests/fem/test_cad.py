"""CAD files give their solids, names and units, and geometry is meshed well by default."""

import re

import gmsh
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from plomfx.fem import Elasticity, Geometry, TaggedMesh, gmsh_model, nodal_areas, traction_forces
from plomfx.fem.elements import element
from plomfx.fields import isotropic

OCC = 'SetFactory("OpenCASCADE");\n'


def written(path, build):
    """Write what ``build`` draws, in the format of the suffix."""
    with gmsh_model():
        build(gmsh.model.occ)
        gmsh.model.occ.synchronize()
        gmsh.write(str(plain := path.with_suffix(path.suffix.lower())))
    return plain.rename(path)


def script(folder, text):
    (folder / "part.geo").write_text(text + "\n")
    return Geometry(folder / "part.geo")


def jacobians(mesh):
    kind, cells = mesh.blocks[0]
    own = element(kind)
    nodes = mesh.points[cells[:, own.vtk_places]][..., : own.dimension]
    return np.linalg.det(own.gradients.transpose(0, 2, 1) @ nodes[:, None]) * own.weights


def volume(mesh, *regions):
    return np.abs(jacobians(mesh)[mesh.cells(*regions)]).sum()


def box(occ):
    return occ.addBox(0, 0, 0, 3, 2, 1)


def hollow(occ):
    occ.cut([(3, box(occ))], [(3, occ.addBox(1, 0.5, 0.25, 1, 1, 0.5))])


@pytest.mark.parametrize("name", ["a.step", "a.Stp", "a.IGES", "a.igs", "a.bRep"])
def test_each_format_gives_the_solid_with_its_cavity(name, tmp_path):
    mesh = Geometry(written(tmp_path / name, hollow)).mesh(size=1)
    assert mesh.blocks[0][0] == "tetra10" and not mesh.notices
    assert volume(mesh, "body") == pytest.approx(5.5)


def test_a_flat_face_is_a_plane_body(tmp_path):
    def ring(occ):
        occ.cut([(2, occ.addDisk(0, 0, 4, 2, 2))], [(2, occ.addDisk(0, 0, 4, 1, 1))])

    mesh = Geometry(written(tmp_path / "a.step", ring)).mesh()
    assert mesh.blocks[0][0] == "triangle6" and volume(mesh) == pytest.approx(3 * np.pi)


INCH = """(CONVERSION_BASED_UNIT('INCH', #9001) LENGTH_UNIT() NAMED_UNIT(#9003));
#9001 = LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(2.54), #9002);
#9002 = (LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT(.CENTI., .METRE.));
#9003 = DIMENSIONAL_EXPONENTS(1., 0., 0., 0., 0., 0., 0.);"""


@pytest.mark.parametrize(
    ("name", "old", "new", "millimetres"),
    [
        ("a.step", r"\.MILLI\.", "$", 1000),
        ("a.step", r"\( LENGTH_UNIT[^;]*;", INCH, 25.4),
        ("a.igs", ",2,2HMM,", ",4,2HFT,", 304.8),
    ],
)
def test_lengths_are_the_files_own_unless_a_unit_is_given(name, old, new, millimetres, tmp_path):
    path = written(tmp_path / name, box)
    path.write_text(re.sub(old, new, path.read_text()))
    assert Geometry(path).mesh(size=2).points.max() == pytest.approx(3)
    converted = Geometry(path, "Millimetres").mesh(size=2 * millimetres)
    assert converted.points.max() == pytest.approx(3 * millimetres) and len(converted.cells()) < 99


def test_solids_are_bonded_and_keep_their_names_and_those_of_their_faces(tmp_path):
    path = written(tmp_path / "a.step", lambda occ: (box(occ), occ.addBox(3, 0, 0, 1, 1, 1)))
    text = path.read_text().replace("ADVANCED_FACE(''", r"ADVANCED_FACE('c\X2\00F4\X0\t''e; #1'", 1)
    path.write_text(text.replace("SOLID_BREP(''", "SOLID_BREP('Block'", 1))
    source = Geometry(path).mesh(size=2)
    assert [volume(source, x) for x in ("block", "solid 2")] == pytest.approx([6, 1])
    mesh = TaggedMesh(source)
    assert nodal_areas(mesh, mesh.facets("côt'e; #1"))[0].sum() == pytest.approx(2)
    assert not mesh.notices
    Elasticity(mesh, {"côt'e; #1": [0, 1, 2]})


def test_the_faces_of_two_solids_that_meet_are_sewn_into_one(tmp_path):
    path = written(tmp_path / "a.igs", lambda occ: (box(occ), occ.addBox(3, 0, 0, 1, 2, 1)))
    assert volume(Geometry(path).mesh(size=2)) == pytest.approx(8)


def test_solids_that_overlap_or_lie_apart_are_named(tmp_path):
    def three(occ):
        box(occ), occ.addBox(2.5, 0, 0, 1, 1, 1), occ.addBox(9, 0, 0, 1, 1, 1)

    mesh = Geometry(written(tmp_path / "a.step", three)).mesh(size=2)
    assert volume(mesh) == pytest.approx(7.5)
    assert "overlap: solid 1 and solid 2 by 0.5" in mesh.notices[0]
    assert mesh.notices[1].endswith("supports of their own: solid 3")


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("a.step", lambda text: "", "it is empty"),
        ("a.step", lambda text: text[: len(text) // 2], "cut short"),
        ("a.step", lambda text: "solid a\nendsolid", "not a STEP file"),
        (
            "a.step",
            lambda text: re.sub(r"#\d+ = ADVANCED_FACE[^;]*;", "", text, count=1),
            "damaged",
        ),
        ("a.step", lambda text: re.sub(r"#\d+ = VERTEX_POINT[^;]*;", "", text, count=1), "damaged"),
        ("a.igs", lambda text: text[: len(text) // 2], "cut short"),
        ("a.brep", lambda text: text[: len(text) // 2], "cut short"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(name, damage, message, tmp_path):
    path = written(tmp_path / name, box)
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        Geometry(path).mesh(size=2)


def test_faces_that_enclose_nothing_are_refused(tmp_path):
    def open_box(occ):
        occ.remove([(3, box(occ))])
        occ.remove([(2, 6)])

    with pytest.raises(ValueError, match="5 faces do not enclose one: 4 edges are open"):
        Geometry(written(tmp_path / "a.igs", open_box)).mesh()


def test_a_script_without_options_does_not_lock(tmp_path):
    text = (
        OCC
        + "Box(1) = {0, 0, 0, 100, 10, 5}; Physical Surface(1) = {1}; Physical Surface(2) = {2};"
    )
    mesh = TaggedMesh(script(tmp_path, text + "Mesh.MeshSizeMax = 5;").mesh())
    body = Elasticity(mesh, {"1": [0, 1, 2]})
    body.stiffness.assign_cells(isotropic(young=200e3, poisson=0), mesh.cells())
    sag = body.solve(traction_forces(mesh, "2", [0, 0, 2])).displacements[0, :, 2].max()
    assert sag == pytest.approx(1.6 + 100 * 100 / (5 / 6 * 100e3 * 50), rel=2e-3)


def test_a_thin_fin_on_a_block_gets_cells_that_can_bend_and_the_same_each_time(tmp_path):
    text = OCC + "Box(1) = {-50, 0, 0, 50, 50, 50}; Box(2) = {0, 0, 20, 15, 20, 0.2};"
    geometry = script(tmp_path, text + "BooleanUnion{Volume{1}; Delete;}{Volume{2}; Delete;}")
    mesh = geometry.mesh(order=1)
    centres, extents = mesh.centres_and_sizes(mesh.cells())
    assert np.median(extents[centres[:, 0] > 0].max(axis=1)) < 10 * 0.2 < extents.max() / 3
    assert np.array_equal(mesh.points, geometry.mesh(order=1).points)


@settings(max_examples=5, deadline=None, derandomize=True)
@example(thickness=2, radius=5)
@given(thickness=st.floats(0.7, 8), radius=st.floats(3, 12))
def test_no_cell_of_a_plate_is_flat(tmp_path_factory, thickness, radius):
    text = f"""Box(1) = {{0, 0, 0, 120, 50, {thickness}}};
        Cylinder(2) = {{0, 0, 0, 0, 0, {thickness}, {radius}}};
        BooleanDifference{{Volume{{1}}; Delete;}}{{Volume{{2}}; Delete;}}"""
    volumes = np.abs(jacobians(script(tmp_path_factory.mktemp("plate"), OCC + text).mesh()))
    assert volumes.min() > 1e-5 * volumes.mean()
    assert volumes.sum() == pytest.approx((6000 - np.pi * radius**2 / 4) * thickness, rel=1e-5)


def test_tiny_fillets_leave_a_small_hole_its_cells_and_no_cell_inside_out(tmp_path):
    text = """Box(1) = {0, 0, 0, 200, 100, 20}; Fillet{1}{9, 10}{0.05}
        Cylinder(9) = {50, 50, 19, 0, 0, 1, 1};
        BooleanDifference{Volume{1}; Delete;}{Volume{9}; Delete;}"""
    mesh = script(tmp_path, OCC + text).mesh(size=40, cells_per_circle=8)
    rim = np.isclose(np.hypot(*(mesh.points[:, :2] - 50).T), 1) & (mesh.points[:, 2] == 20)
    assert rim.sum() >= 16 and len(mesh.cells()) < 20_000
    assert jacobians(mesh).min() > 0 or jacobians(mesh).max() < 0


def test_cells_on_a_coarse_thin_tube_are_mended(tmp_path):
    text = """Cylinder(1) = {0, 0, 0, 0, 0, 20, 10}; Cylinder(2) = {0, 0, 0, 0, 0, 20, 9};
        BooleanDifference{Volume{1}; Delete;}{Volume{2}; Delete;}"""
    mesh = (geometry := script(tmp_path, OCC + text)).mesh(size=5, cells_per_circle=0)
    assert jacobians(mesh).min() > 0 or jacobians(mesh).max() < 0
    assert volume(mesh) == pytest.approx(np.pi * 19 * 20, rel=5e-3)
    with pytest.raises(ValueError, match="too large for their curved faces"):
        geometry.mesh(size=7, cells_per_circle=0)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("Transfinite Curve{:} = 3;", {"size": 1}, "lays out its own cells"),
        ("", {"size": 1e-3}, "needs about 2.4e.10 cells"),
        ("", {"size": 0}, "must be above zero"),
        ("", {"cells_per_circle": 1}, "between 4 and 1000"),
    ],
)
def test_sizes_that_cannot_be_had_are_refused(text, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        script(tmp_path, OCC + "Box(1) = {0, 0, 0, 3, 2, 1};" + text).mesh(**options)
