"""A part's fields and lines against closed forms, and the implant's field."""

import numpy as np
import pytest

from plomfx.io import FieldMesh
from plomfx.runs.lies_on import mesh_of
from plomfx.studies.implant import ImplantWithField, geometry
from plomfx.studies.implant.stress_field import REFERENCE
from plomfx.studies.user import Study
from tests.studies.test_outputs import SYMMETRY, model_of

LAYERS = f"""{SYMMETRY % '{ on = "end", displacement = [0.8, 0, 0], hold = [1] }'}
materials.lower = {{ young = 100, poisson = 0 }}
materials.upper = {{ young = 300, poisson = 0 }}"""
PLATE = """SetFactory("OpenCASCADE"); DefineConstant[width = 1];
Rectangle(1) = {0, 0, 0, 4, width}; Physical Surface("plate") = {1};
Physical Curve("left") = {4}; Physical Curve("right") = {2}; Mesh.MeshSizeMin = 1;"""
STUDY = """model = { geometry = "plate.geo", plane = "stress", thickness = 1, solver = "direct" }
materials.plate = { young = 100, poisson = 0 }
supports = [{ on = "left", hold = [1, 2] }]
loads = [{ on = "right", force = [1, 0] }]
outputs.u = { quantity = "displacement", component = 1, %s }
%s"""


def test_fields_lines_and_points_have_each_materials_own_stress(tmp_path, rng):
    stress = 'quantity = "stress", component = 11'
    outputs = {
        "body": f'{stress}, take = "all"',
        "upper": f'{stress}, take = "all", on = "upper"',
        "side": 'quantity = "displacement", component = 1, take = "all", on = "side"',
        "line": f"{stress}, along = [[4, 1, 0], [4, 1, 2]], points = 6",
        "points": 'quantity = "displacement", component = 1, at = [[2, 1, 1], [6, 0, 0]]',
    }
    model = model_of(tmp_path, LAYERS, outputs)
    found = model(model.typical, rng)
    body, upper, side = (FieldMesh.unpacked(found[mesh_of(x)].tobytes()) for x in [*outputs][:3])
    cells = found["body"][body.connectivity].reshape(len(body.types), -1)
    expected = np.where(body.places(len(cells))[:, 2] < 0.25, 10, 30)
    np.testing.assert_allclose(cells, np.broadcast_to(expected[:, None], cells.shape))
    assert found["upper"] == pytest.approx([30] * len(upper.points))
    assert upper.points[:, 2].min() == pytest.approx(0.25) and len(upper.types) == len(cells) / 2
    assert found["side"] == pytest.approx(0.1 * side.points[:, 0])
    assert not side.points[:, 1].any() and len(side.types) == 6
    np.testing.assert_allclose(found["line"], [10, 30, 30, np.nan, np.nan, np.nan])
    assert found["points"] == pytest.approx([0.2, 0.6])


def test_a_changing_mesh_has_lines_but_no_whole_field(tmp_path):
    (tmp_path / "plate.geo").write_text(PLATE)

    def run(keys, inputs, designs):
        (tmp_path / "study.toml").write_text(STUDY % (keys, inputs))
        return Study(tmp_path / "study.toml").run(tmp_path / "out", designs, 1, workers=1)

    varied, designs = "variables.width = [1, 2]", [{"width": 1}, {"width": 2}]
    random = 'random.width = { distribution = "uniform", loc = 1 }'
    for inputs, own in (varied, designs), (random, [{}]):
        with pytest.raises(ValueError, match="the mesh changes with width"):
            run('take = "all"', inputs, own)
    assert not (tmp_path / "out").exists()
    result = run("along = [[0, 0.5], [4, 0.5]], points = 3", varied, designs)
    np.testing.assert_allclose(result.arrays["u"], [[0, 0.02, 0.04], [0, 0.01, 0.02]], atol=1e-9)
    assert list(result.arrays) == ["u"] and result.bands["u"].abscissa.tolist() == [0, 2, 4]
    assert "could not be made" not in (tmp_path / "out" / "report.html").read_text()


def test_a_signed_array_of_several_load_cases_must_say_which(tmp_path):
    loads = '{ case = "push", on = "right", force = [-1, 0] }, { case = "pull", on = "right"'
    text = STUDY.replace('{ on = "right"', loads)
    (tmp_path / "plate.geo").write_text(PLATE)
    for keys in 'take = "all"', "at = [[1, 0]]":
        (tmp_path / "study.toml").write_text(text % (keys, ""))
        with pytest.raises(ValueError, match=r'either sign.*case = "pu'):
            Study(tmp_path / "study.toml")
    (tmp_path / "study.toml").write_text(text % ('at = [[1, 0]], take = "min"', ""))
    assert Study(tmp_path / "study.toml").content.part_arrays["u"].rule == "min"


def test_the_implants_field_is_its_stress_and_keeps_each_entry_in_its_material(rng):
    implant = ImplantWithField(cells=(1, 20, 20), dispersion=0)
    found = implant(REFERENCE, rng)["stress"]
    body = implant.body
    stress = body.stress(implant.solve(REFERENCE, rng).displacements, body.mesh.cells()).mean(2)
    angles = np.linspace(0, np.pi / 2, 201)[1::2]
    mixed = np.tensordot(np.column_stack([np.cos(angles), np.sin(angles)]), stress, 1)
    squares = 1.5 * (mixed**2).sum(axis=2) - 0.5 * mixed[..., :3].sum(axis=2) ** 2
    np.testing.assert_allclose(found, np.sqrt(squares.mean(axis=0)), rtol=1e-3)
    places = implant.lies_on["stress"].places(len(found))
    np.testing.assert_allclose(places, body.mesh.midpoints())
    other = implant({"a": 0.2, "b": 0.84}, rng)["stress"]
    is_far = places[:, 1] > geometry.WIDTH + 0.2
    assert other[is_far] == pytest.approx(found[is_far], rel=0.2, abs=0.1)
