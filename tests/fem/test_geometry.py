"""A gmsh script gives the mesh, the groups and the list of files that it describes."""

import gmsh
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx.fem import Geometry, TaggedMesh, box_mesh, generated_mesh, gmsh_model, nodal_areas

BOX = 'SetFactory("OpenCASCADE");\nBox(1) = {0, 0, 0, 3, 2, 1};\nMesh.MeshSizeMin = 2;\n'
BOX += "Mesh.ElementOrder = 1;\n"
#: The areas of the box's surfaces 1 to 6.
AREAS = np.array([2, 2, 3, 3, 6, 6])


def script(folder, text, **files):
    for name, content in files.items():
        (folder / name.replace("_", ".")).write_text(content + "\n")
    (folder / "part.geo").write_bytes(text if isinstance(text, bytes) else f"{text}\n".encode())
    return Geometry(folder / "part.geo")


def area(source, name):
    mesh = TaggedMesh(source)
    return nodal_areas(mesh, mesh.facets(name))[0].sum()


def cells(mesh):
    return {kind: len(nodes) for kind, nodes in mesh.blocks}


signed = st.tuples(st.integers(1, 6), st.sampled_from([1, -1])).map(lambda x: x[0] * x[1])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.booleans(), st.lists(signed, min_size=1)), min_size=1, max_size=4))
def test_groups_may_overlap_and_be_signed_or_unnamed(tmp_path_factory, groups):
    lines, wanted = [], {}
    for number, (is_named, members) in enumerate(groups, 1):
        name = f'"side {number}", ' * is_named
        lines.append(f"Physical Surface({name}{number}) = {{{', '.join(map(str, members))}}};")
        wanted["side " * is_named + str(number)] = AREAS[np.unique(np.abs(members)) - 1].sum()
    mesh = script(tmp_path_factory.mktemp("groups"), BOX + "\n".join(lines)).mesh({})
    assert {name: area(mesh, name) for name in mesh.surfaces} == pytest.approx(wanted)


def test_a_name_in_several_dimensions_holds_them_all_but_a_number_does_not(tmp_path):
    groups = """Physical Surface("wall") = {1}; Physical Curve("wall") = {8};
        Physical Surface(7) = {2}; Physical Point(7) = {1}; Physical Volume(7) = {-1};"""
    mesh = script(tmp_path, BOX + groups).mesh({})
    assert set(mesh.points[mesh.node_sets["wall"], 0]) == {0, 3}
    assert set(mesh.node_sets) == {"wall", "surface 7", "point 7"}
    assert len(mesh.node_sets["point 7"]) == 1 and len(mesh.cells("7")) == len(mesh.cells())


@pytest.mark.parametrize("quiet", ["", "General.Verbosity = 0;"])
def test_a_group_with_a_member_that_does_not_exist_cannot_be_used(quiet, tmp_path):
    groups = 'Physical Surface("a") = {1, 9}; Physical Surface(5) = {2, 9};'
    mesh = script(tmp_path, BOX + quiet + groups + 'Physical Surface("b") = {3};').mesh({})
    assert area(mesh, "b") == pytest.approx(3)
    for name in ("a", "5"):
        with pytest.raises(ValueError, match="lists surface 9"):
            area(mesh, name)


def test_nor_can_one_that_is_not_joined_to_the_body(tmp_path):
    text = 'Point(20) = {1, 1, 1}; Physical Point("a") = {1, 20}; Physical Point("b") = {1};'
    mesh = TaggedMesh(script(tmp_path, BOX + text).mesh({}))
    assert len(mesh.boundary_nodes("b")) == 1
    with pytest.raises(ValueError, match="1 nodes that belong to no cell"):
        mesh.boundary_nodes("a")


def test_a_volume_outside_the_groups_is_not_left_out_in_silence(tmp_path):
    two = BOX + "Box(2) = {5, 0, 0, 1, 1, 1};"
    mesh = script(tmp_path, two + "Physical Volume(1) = {1};").mesh({})
    assert mesh.points.max() == 3 and "volume 2" in mesh.notices[0]
    mesh = script(tmp_path, two + "Physical Volume(1) = {1}; Mesh.SaveAll = 1;").mesh({})
    assert mesh.points.max() == 6 and not mesh.notices
    assert script(tmp_path, two + "Physical Volume(1) = {1:9};").mesh({}).points.max() == 6
    with pytest.raises(ValueError, match="lists volume 3"):
        script(tmp_path, two + "Physical Volume(1) = {1, 3};").mesh({})


@pytest.mark.parametrize(
    ("commands", "kind", "factor"),
    [
        ("Mesh 3; SetOrder 2;", "tetra10", 1),
        ("Mesh 3; RefineMesh; RefineMesh;", "tetra", 64),
        ('Mesh 3; RefineMesh; SetOrder 2; Physical Volume("a") = {1};', "tetra10", 8),
        ('Mesh 3; RefineMesh; SetOrder 2; Save "a.msh"; Exit;', "tetra10", 8),
        ("Mesh.ElementOrder = 2; Mesh 3; RefineMesh;", "tetra10", 8),
        ("Mesh 3; Mesh.ElementOrder = 2;", "tetra10", 1),
        ("Mesh.ElementOrder = 2; Mesh 3; SetOrder 1;", "tetra", 1),
        ("Mesh 2; SetOrder 2;", "tetra10", 1),
        ("Mesh.SubdivisionAlgorithm = 2; Mesh 3;", "hexahedron", 4),
        ("Mesh 3; PartitionMesh 3;", "tetra", 1),
        (
            "Physical Volume(4) = {1}; Mesh.PartitionCreateGhostCells = 1; Mesh 3;PartitionMesh 2;",
            "tetra",
            1,
        ),
        ("General.NumThreads = 2; Mesh 3;", "tetra", 1),
    ],
)
def test_a_scripts_own_meshing_is_honoured(commands, kind, factor, tmp_path):
    start = BOX + 'Physical Surface("top") = {6};'
    plain = script(tmp_path, start).mesh({})
    mesh = script(tmp_path, start + commands).mesh({})
    assert cells(mesh) == {kind: factor * len(plain.cells())}
    assert area(mesh, "top") == pytest.approx(6) and list(mesh.surfaces) == ["top"]
    assert [len(members) for members in mesh.regions.values()] == [len(mesh.cells())]


@pytest.mark.parametrize(
    "text",
    [
        "Mesh.ScalingFactor = 2;",
        "Mesh 3; TransformMesh{2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 2, 0};",
        "Mesh 2; Box(2) = {5, 0, 0, 1, 4, 2};",
        "Mesh 3; Dilate{{0, 0, 0}, 2}{Volume{1};}",
    ],
)
def test_later_changes_of_the_shape_are_honoured(text, tmp_path):
    mesh = script(tmp_path, BOX + text).mesh({})
    np.testing.assert_allclose(mesh.points[mesh.nodes(mesh.cells())].max(axis=0), [6, 4, 2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Mesh.ElementOrder = 3;", "type tetra20"),
        ("Mesh 3; Box(2) = {5, 0, 0, 1, 1, 1};", "volume 2 got no cells"),
        ("Delete{Volume{1};}", "has no volume"),
    ],
)
def test_a_mesh_that_cannot_be_used_is_refused_with_the_cause(text, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        script(tmp_path, BOX + text).mesh({})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_a_script_is_read_as_editors_save_it(encoding, tmp_path):
    text = BOX + 'For i In {0:1}\ns(i) = i + 1;\nEndFor\nPhysical Surface("côté") = s(); // façade'
    mesh = script(tmp_path, text.replace("\n", "\r\n").encode(encoding)).mesh({})
    assert area(mesh, "côté") == pytest.approx(4)


def test_one_mesh_leaves_nothing_behind_for_the_next(tmp_path):
    text = "DefineConstant[a = 1]; Macro M\nb = a + Rand(1);\nReturn\nCall M;\n"
    geometry = script(tmp_path, text + BOX.replace("3,", "b,"))
    first, other, again = (geometry.mesh({"a": a}).points for a in (3, 5, 3))
    assert np.array_equal(first, again) and other.max() == pytest.approx(first.max() + 2)


@pytest.mark.parametrize(
    "text",
    [
        'a() = ListFromFile("data.txt");',
        'a() = ListFromFile(StrCat(StrSub("dataset", 0, 4), ".txt"));',
        'n = "DATA.TXT"; Include LowerCase(n);',
        'S2N["Merge"] StrReplace("date.txt", "e", "a");',
        'a = FileExists(LowerCase("DATA.TXT"));',
        'If (0)\na() = ListFromFile("data.txt");\nEndIf',
        'Field[1] = Structured; Field[1].FileName = "data.txt";',
    ],
)
def test_a_file_is_listed_however_it_is_named(text, tmp_path):
    geometry = script(tmp_path, BOX + text, data_txt="// 1", other_txt="2")
    assert geometry.files == [tmp_path / "part.geo", tmp_path / "data.txt"]


def test_shapes_options_and_nested_scripts_are_listed_but_outputs_are_not(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "a.geo").write_text('v() = ShapeFromFile("../box.step");\n')
    with gmsh_model():
        gmsh.model.occ.addBox(0, 0, 0, 3, 2, 1)
        gmsh.model.occ.synchronize()
        gmsh.write(str(tmp_path / "box.step"))
    text = 'SetFactory("OpenCASCADE"); Include "sub/a.geo"; Save "out.msh";'
    geometry = script(tmp_path, text, part_geo_opt="Mesh.ElementOrder = 2;", out_msh="old")
    names = {str(path.relative_to(tmp_path)) for path in geometry.files}
    assert names == {"part.geo", "sub/a.geo", "box.step", "part.geo.opt"}
    assert list(cells(geometry.mesh({}))) == ["tetra10"]


def test_a_file_that_only_other_constants_select_is_listed_or_refused(tmp_path):
    files, box = {"l1_txt": "4", "l2_txt": "5"}, BOX.replace("3,", "l(0),")
    text = 'DefineConstant[n = 1]; l() = ListFromFile(StrCat("l", Sprintf("%g", n), ".txt"));'
    geometry = script(tmp_path, text + box, **files)
    assert tmp_path / "l2.txt" in geometry.files and geometry.mesh({"n": 2}).points.max() == 5
    text = 'DefineConstant[n = 1]; l() = ListFromFile(LowerCase(Sprintf("L%g.TXT", n)));'
    with pytest.raises(ValueError, match=r'also = "l2\.txt"'):
        script(tmp_path, text + box).mesh({"n": 2})
    assert script(tmp_path, text + 'also = "l2.txt";' + box).mesh({"n": 2}).points.max() == 5


def test_a_size_field_is_read_from_beside_the_script(tmp_path):
    text = (
        BOX
        + """Field[1] = Structured; Field[1].FileName = "sizes.txt"; Field[1].TextFormat = 1;
        Background Field = 1; Mesh.MeshSizeMin = 0;"""
    )
    grid = "-1 -1 -1 5 5 5 2 2 2"
    coarse, fine = (
        script(tmp_path, text, sizes_txt=grid + f" {x}" * 8).mesh({}) for x in (0.3, 0.15)
    )
    assert len(fine.cells()) > 4 * len(coarse.cells())


def test_a_list_loses_no_number(tmp_path):
    text = 'l() = ListFromFile("l.txt");' + BOX.replace("3,", "l(0) + l(1),")
    for content in ("\ufeff4 5", "x1 x2\n4, 5"):
        assert script(tmp_path, text, l_txt=content).mesh({}).points.max() == 9
    with pytest.raises(ValueError, match="would skip ',5'"):
        script(tmp_path, text, l_txt="4,5 6").mesh({})


def test_the_callers_gmsh_session_neither_changes_nor_interferes(tmp_path):
    options = {"Mesh.ElementOrder": 2, "Mesh.ScalingFactor": 3, "Mesh.Binary": 0, "Mesh.SaveAll": 1}

    def session(interrupt):
        gmsh.initialize(readConfigFiles=False, interruptible=False)
        try:
            for name, value in {"General.Terminal": 0, **options}.items():
                gmsh.option.setNumber(name, value)
            gmsh.option.setString("Geometry.OCCTargetUnit", "M")
            gmsh.option.setColor("Mesh.Color.Nodes", 1, 2, 3)
            gmsh.model.add("mine")
            gmsh.model.occ.addRectangle(0, 0, 0, 50, 20)
            gmsh.model.occ.synchronize()
            gmsh.model.add("later")
            gmsh.model.setCurrent("mine")
            gmsh.parser.setNumber("a", [7])
            interrupt()
            gmsh.model.mesh.generate(2)
            gmsh.write(str(tmp_path / "all.opt"))
            lines = (tmp_path / "all.opt").read_text().splitlines()
            state = gmsh.model.list(), gmsh.model.getCurrent(), gmsh.parser.getNumber("a").tolist()
            return (
                state,
                [x for x in lines if "read-only" not in x],
                gmsh.model.mesh.getNodes()[1].tolist(),
            )
        finally:
            gmsh.finalize()

    def use_plomfx():
        assert cells(script(tmp_path, BOX + "Mesh.Algorithm = 5;").mesh({})).keys() == {"tetra"}
        assert cells(box_mesh((1, 1, 1), (2, 2, 2)).source) == {"hexahedron": 8}
        with pytest.raises(ValueError), gmsh_model():
            gmsh.option.setNumber("Mesh.MeshSizeFactor", 5)
            gmsh.model.occ.addSphere(0, 0, 0, 1)
            gmsh.model.occ.synchronize()
            gmsh.model.mesh.setTransfiniteVolume(1)
            generated_mesh()

    assert session(use_plomfx) == session(lambda: None)
