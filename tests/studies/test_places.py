"""Places by number, plane, cylinder, box, edge and point select what their shape says."""

import json

import gmsh
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from plomfx.fem import Geometry, Patch, TaggedMesh, gmsh_model
from plomfx.fem.places.faces import Faces
from plomfx.fem.places.shapes import in_plane, on_cylinder
from plomfx.studies.user import Study
from plomfx.studies.user.part.model import FiniteElementModel

OCC = 'SetFactory("OpenCASCADE");\n'
BAR = OCC + 'Box(1) = {0, 0, 0, 40, 10, 5}; Physical Surface("3") = {6};\n'
HOLES = (
    OCC
    + """Box(1) = {0, 0, 0, 40, 20, 5};
    Cylinder(2) = {10, 10, 0, 0, 0, 5, 3}; Cylinder(3) = {30, 10, 0, 0, 0, 5, 3};
    BooleanDifference{Volume{1}; Delete;}{Volume{2, 3}; Delete;}"""
)
PLATE = OCC + "Rectangle(1) = {0, 0, 0, 40, 10}; Disk(2) = {10, 5, 0, 2};"
PLATE += "BooleanDifference{Surface{1}; Delete;}{Surface{2}; Delete;}"
COARSE = "mesh_size = 8\ncells_per_circle = 8"


def study(folder, shape, on, model=COARSE, more="", support='{ plane = "x = 0" }'):
    """A study whose load is on a place. ``shape`` is a script, or a file in the folder."""
    if ";" in shape:
        (folder / "part.geo").write_text(shape + "\n")
    (folder / "study.toml").write_text(f"""
        [model]
        geometry = "{"part.geo" if ";" in shape else shape}"
        {model}
        [materials.all]
        young = 1000
        poisson = 0
        [[supports]]
        on = {support}
        [[loads]]
        on = {on}
        force = [100, 0, 0]
        [outputs]
        stretch = {{ quantity = "displacement", component = 1 }}
        {more}""")
    return Study(folder / "study.toml")


def part(stated, inputs=None):
    path = stated.path.parent / stated.content.model.geometry
    model = FiniteElementModel(path, stated.content, inputs or {})
    return model, model.setting(inputs or {})


def loaded(stated):
    """Return the mesh, the name of the load's place, and its nodes' coordinates."""
    model, setting = part(stated)
    mesh, name = TaggedMesh(model.shape.mesh(setting)), str(stated.content.loads[0].on)
    return mesh, name, mesh.nodes()[mesh.boundary_nodes(name)]


def area(mesh, name):
    return Patch.of_surface(mesh, name).weights.sum()


def fixed_mesh(folder, script, size, name="part.msh"):
    (folder / "made.geo").write_text(script + "\n")
    with gmsh_model():
        gmsh.merge(str(folder / "made.geo"))
        for option, value in {"MeshSizeMax": size, "ElementOrder": 2, "SaveAll": 1}.items():
            gmsh.option.setNumber(f"Mesh.{option}", value)
        gmsh.model.mesh.generate(3)
        gmsh.write(str(folder / name))
    return name


@pytest.mark.parametrize(
    ("shape", "on", "wanted"),
    [
        (BAR, "2", 50),
        (BAR, "3", 200),
        (BAR, '"3"', 400),
        (BAR, '[2, "3", { Plane = "Y = 10" }]', 650),
        (BAR, "{ plane = { point = [40, 7, 7], normal = [-2, 0, 0] } }", 50),
        (BAR, "{ box = [[39.9, -1, -1], [40.1, 11, 6]] }", 50),
        (BAR, "{ box = [[27, 2, 4.9], [33, 11, 5.1]] }", 48),
        (BAR, "{ box = [[27, 2, 5], [33, 3, 5]] }", 6),
        (BAR, "{ box = [[inf, inf, inf], [33, -inf, -inf]] }", 50 + 7 * 30),
        (BAR, '{ face = "3", box = [[33, -1, -1], [50, 11, 6]] }', 70),
        (HOLES, "{ cylinder = { radius = 3, point = [30, 10, 99] } }", 30 * np.pi),
        (HOLES, "{ cylinder = { radius = 3 }, box = [[30, 0, 0], [40, 20, 5]] }", 15 * np.pi),
        (PLATE, "{ cylinder = { radius = 2 } }", 4 * np.pi),
        (PLATE, "{ box = [[21, 10], [34, 10]] }", 13),
    ],
)
def test_a_place_has_the_area_of_its_shape(shape, on, wanted, tmp_path):
    plane = '\nplane = "strain"' * (shape == PLATE)
    mesh, name, _ = loaded(study(tmp_path, shape, on, COARSE + plane))
    assert area(mesh, name) == pytest.approx(wanted, rel=1e-9 if shape == BAR else 2e-3)


@pytest.mark.parametrize(
    ("on", "low", "high"),
    [
        ("{ edge = [2, 6] }", [40, 0, 5], [40, 10, 5]),
        ('{ edge = [2, "3", { plane = "y = 0" }] }', [40, 0, 5], [40, 0, 5]),
        ("{ box = [[39.9, -1, 4.9], [40.1, 11, 5.1]] }", [40, 0, 5], [40, 10, 5]),
        ('{ face = [2, 3], plane = "z = 1.7" }', [0, 0, 1.7], [40, 10, 1.7]),
        ("{ point = [13.3, 4.1, 5] }", [13.3, 4.1, 5], [13.3, 4.1, 5]),
        ("{ point = [13.3, 4.1, 2] }", [13.3, 4.1, 2], [13.3, 4.1, 2]),
    ],
)
def test_edges_and_points_get_nodes_even_where_the_geometry_has_none(on, low, high, tmp_path):
    points = loaded(study(tmp_path, BAR, on))[2]
    np.testing.assert_allclose([points.min(axis=0), points.max(axis=0)], [low, high], atol=1e-9)


def test_a_box_of_another_material_is_cut_exactly_and_follows_its_input(tmp_path):
    more = """[variables]
        start = [10, 30]
        [places]
        end = { plane = "x = 40" }
        soft = { box = [["start", -1, -1], [41, 11, 6]] }
        [materials.soft]
        young = 250
        poisson = 0"""
    model, _ = part(study(tmp_path, BAR, '"End"', more=more), {"start": 20})
    for start in (13.0, 27.0):
        found = model({"start": start}, np.random.default_rng(0))["stretch"]
        assert found == pytest.approx(2 * (start / 1000 + (40 - start) / 250), rel=1e-5)
    finer = TaggedMesh(model.shape.finer(model.setting({"start": 27.0}), 0.7, [((0, 0, 0), 1, 1)]))
    assert finer.nodes()[finer.nodes_of("soft"), 0].min() == pytest.approx(27)
    assert len(finer.cells()) > 2 * len(model.body({"start": 27.0}).mesh.cells())


def test_a_fixed_meshs_faces_have_the_same_numbers_at_any_size(tmp_path):
    found = []
    for size in (2.5, 5):
        model, setting = part(study(tmp_path, fixed_mesh(tmp_path, HOLES, size), "8", ""))
        found.append([face.describe() for face in model.shape.faces(setting)])
    assert [x.partition(",")[0] for x in found[0]] == [x.partition(",")[0] for x in found[1]]
    assert len(found[0]) == 8 and found[0][7].startswith("the plane x = 40")
    assert found[0][1] == "the cylinder of radius 3 along (0, 0, 1) through (10, 10, 2.5)"


def test_a_patch_that_a_fixed_mesh_cannot_make_is_refused(tmp_path):
    name = fixed_mesh(tmp_path, BAR, 8)
    with pytest.raises(ValueError, match=r"loads\[1\].on: .* jagged, with an area of"):
        loaded(study(tmp_path, name, "{ box = [[27, 2, 4.9], [29, 4, 5.1]] }", ""))
    with pytest.raises(ValueError, match="mesh_size is for a CAD file"):
        loaded(study(tmp_path, name, "2"))


@pytest.fixture(scope="module")
def drilled(tmp_path_factory):
    (path := tmp_path_factory.mktemp("holes") / "part.geo").write_text(HOLES + "\n")
    return Geometry(path).mesh(size=8, cells_per_circle=8)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999), unit=st.sampled_from([1e-3, 1, 1e3]))
def test_planes_and_cylinders_are_found_however_the_part_lies(drilled, seed, unit):
    rng = np.random.default_rng(seed)
    turn, shift = Rotation.random(rng=rng), rng.normal(0, 1e4, 3)

    def moved(points):
        return unit * (turn.apply(np.array(points, dtype=float)) + shift)

    faces = Faces(type(drilled)(**vars(drilled) | {"points": moved(drilled.points)}))
    end = in_plane(faces, moved([40, 0, 0]), turn.apply([1, 0, 0]))
    bore = on_cylinder(faces, 3 * unit, moved([10, 10, 0]), turn.apply([0, 0, -1]))
    areas = [faces.surface.areas[x].sum() / unit**2 for x in (end, bore)]
    assert areas == pytest.approx([100, 30 * np.pi], rel=2e-3)


@pytest.mark.parametrize(
    ("on", "message"),
    [
        ("99", "there is no face 99; there are"),
        ('{ plane = "x = 41" }', r"no face lies in the plane x = 41; nearest .* the plane x = 40"),
        ("{ cylinder = { radius = 3 } }", r"2 cylinders fit: .*\(10, 10, 2.5\).*\(30, 10, 2.5\)"),
        ("{ cylinder = { radius = 6 } }", "nearest are face .* radius 3"),
        ("{ box = [[50, 0, 0], [60, 5, 5]] }", r"reaches from \(0, 0, 0\) to \(40, 20, 5\)"),
        ("{ point = [41, 0, 0] }", r"the nearest node is at \(40, 0, 0\)"),
        ('{ edge = [{ plane = "x = 0" }, { plane = "x = 40" }] }', "do not meet"),
        ('{ plane = "x + y" }', 'should be like "x = 0"'),
        ('{ plane = "x = length" }', "there is no variable.* 'length'"),
        ("{ plane = { point = [0, 0, 0], normal = [0, 0, 0] } }", "has no direction"),
        ("{ point = [0, 0, 0], face = 1 }", "'face' does not go with 'point'"),
        ("2.5", "should be a name, the number of a face"),
    ],
)
def test_a_place_that_selects_nothing_says_what_is_near(on, message, tmp_path):
    with pytest.raises(ValueError, match=rf"loads\[1\]\.on.*{message}"):
        loaded(study(tmp_path, HOLES, on))


SWAPPING = (
    OCC
    + """DefineConstant[a = 0];
    Box(1) = {0, 0, 0, 40, 20, 5};
    Cylinder(2) = {a < 7 ? 10 : 30, 10, 0, 0, 0, 5, 3};
    Cylinder(3) = {a < 7 ? 30 : 10, 10, 0, 0, 0, 5, 3};
    BooleanDifference{Volume{1}; Delete;}{Volume{2, 3}; Delete;}"""
)


def test_a_number_that_moves_to_another_face_is_caught_before_any_run(tmp_path):
    more = "[variables]\na = [0, 10]"
    model, setting = part(study(tmp_path, SWAPPING, '{ plane = "x = 40" }', more=more), {"a": 5})
    bore = next(face.number for face in model.shape.faces(setting) if face.kind == "cylinder")
    with pytest.raises(ValueError, match=f"face {bore} is the cylinder .* at a = 5, but"):
        study(tmp_path, SWAPPING, str(bore), more=more).model(tmp_path)


def test_numbers_hold_while_a_shape_stretches_and_turns(tmp_path):
    shape = OCC + "DefineConstant[a = 0]; Box(1) = {0, 0, 0, 5 + 10 * a, 10, 5};"
    shape += "Rotate{{0, 0, 1}, {0, 0, 0}, a}{Volume{1};}"
    stated = study(tmp_path, shape, "2", more="[variables]\na = [0, 3]", support="1")
    model, _ = part(stated, {"a": 1.5})
    for a in (0, 3):
        assert area(
            TaggedMesh(model.shape.mesh(model.setting({"a": a}))), "face 2"
        ) == pytest.approx(50)


def test_local_sizes_refine_a_face_a_box_and_a_point(tmp_path):
    sizes = """mesh_size = 8
        local_sizes = [{ on = 2, size = 1.5 }, { on = { point = [0, 0, 0] }, size = 0.5 },
                       { on = { box = [[19, 0, 5], [21, 2, 5]] }, size = 0.7 }]"""
    mesh = loaded(study(tmp_path, BAR, "2", sizes))[0].source
    centres, extents = mesh.centres_and_sizes(mesh.cells())
    for point, size in (([40, 5, 2.5], 1.5), ([0, 0, 0], 0.5), ([20, 1, 5], 0.7)):
        assert extents[np.linalg.norm(centres - point, axis=1).argmin()].max() < 2.5 * size
    assert extents.max() > 4


@pytest.mark.parametrize(
    ("options", "model", "is_new"),
    [
        ("Mesh.MeshSizeMax = 9; Mesh.ElementOrder = 2;", "", False),
        ("Mesh.MeshSizeMax = 9; Mesh.ElementOrder = 1;", "", False),
        ("Mesh.MeshSizeMax = 9;", "order = 1", False),
        ("Mesh.MeshSizeMax = 9;", "", True),
        ("Mesh.ElementOrder = 1;", "", True),
    ],
)
def test_a_folder_is_told_only_if_the_defaults_alter_its_mesh(options, model, is_new, tmp_path):
    sources = study(tmp_path, BAR + options, "2", model).model(tmp_path).sources
    assert set(sources) - {"[model]", "[materials]", "[supports]", "[loads]", "[outputs]"} == {
        "the list of tables",
        *["the order or the sizes of the geometry's cells"] * is_new,
    }
    assert json.loads(sources["[model]"]) == {"geometry": "part.geo"}


def test_a_cad_file_in_metres_is_never_taken_for_millimetres(tmp_path):
    with gmsh_model():
        gmsh.model.occ.addBox(0, 0, 0, 0.04, 0.01, 0.005)
        gmsh.model.occ.synchronize()
        gmsh.write(str(path := tmp_path / "bar.step"))
    path.write_text(path.read_text().replace(".MILLI.", "$"))
    with pytest.warns(UserWarning, match="measures 0.04 × 0.01 × 0.005 m"):
        study(tmp_path, "bar.step", "2", "mesh_size = 0.01").model(tmp_path)
    labels = '[units]\nlength = "mm"'
    with pytest.raises(ValueError, match='give length_unit = "mm"'):
        study(tmp_path, "bar.step", "2", "mesh_size = 0.01", labels).model(tmp_path)
    model, _ = part(study(tmp_path, "bar.step", "2", 'mesh_size = 10\nlength_unit = "MM"', labels))
    assert model({}, np.random.default_rng(0))["stretch"] == pytest.approx(2 * 40 / 1000, rel=1e-5)
