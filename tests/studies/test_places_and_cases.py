"""Reactions on parts of supports, places that are spelt in two ways, and expressions of cases."""

import pytest

from plomfx.studies.user.part.outputs import read_outputs
from tests.studies.test_outputs import PULLED, STEEL, check, model_of

BLOCK = 'SetFactory("OpenCASCADE"); Box(1) = {0, 0, 0, 4, 2, 2};'
ROOT, LOW, HIGH = (
    f"{{ plane = 'x = 0'{box} }}"
    for box in ("", ", box = [[-1, -1, -1], [1, 3, 0.6]]", ", box = [[-1, -1, 0.6], [1, 3, 3]]")
)
PINS = "{ on.point = [0, 0, 0], hold = [2, 3] }, { on.point = [0, 2, 0], hold = [3] }"
COARSE = {"geometry": BLOCK, "keys": "mesh_size = 1.5"}


@pytest.mark.parametrize("places", [[ROOT], [LOW, HIGH], [ROOT, LOW]], ids=["one", "two", "twice"])
def test_each_part_of_a_support_has_its_own_share_of_bending(places, tmp_path):
    supports = ", ".join(f"{{ on = {place}, hold = [1] }}" for place in places)
    tables = f"""{STEEL}\nsupports = [{supports}, {PINS}]
        loads = [{{ on.plane = "x = 4", traction = ["1 + z", 0, 0] }}]"""
    force, moment = "quantity = 'reaction', component = 1", "quantity = 'reaction_moment'"
    expected = {
        f"{force}, on = {ROOT}": -8,
        f"{force}, on = {LOW}": -2 * 0.78,
        f"{force}, on = {HIGH}": -8 + 2 * 0.78,
        f"{force}, on = {{ plane = 'x = 0', box = [[-1, 0.8, 1], [1, 1.2, 1.4]] }}": -0.16 * 2.2,
        f"{moment}, component = 2, on = {LOW}, about = [0, 0, 0]": -2 * (0.18 + 0.072),
    }
    check(tmp_path, tables, expected, **COARSE)


def test_faces_that_share_an_edge_and_an_axis_each_have_their_own_force(tmp_path):
    """The stress is a uniform shear, so of two faces that hold x, only one takes a force."""
    tables = f"""{STEEL}
        supports = [{{ on.plane = "z = 0" }}, {{ on = {ROOT}, displacement = ["z / 80", 0, 0] }}]
        loads = [
          {{ on.plane = "z = 2", traction = [1, 0, 0] }},
          {{ on.plane = "x = 4", traction = [0, 0, 1] }},
        ]"""
    expected = {f"quantity = 'reaction', on = {ROOT}": 4, "quantity = 'reaction', on = 5": 8}
    check(tmp_path, tables, expected, **COARSE)


def test_a_point_on_a_supported_face_is_a_place_of_its_own(tmp_path):
    tables = f"""{STEEL}\nsupports = [{{ on = {ROOT}, hold = [1] }}, {PINS}]
        loads = [{{ on.plane = "x = 4", force = [3, 0, 4] }}]"""
    expected = {
        f"quantity = 'reaction', on = {ROOT}": 3,
        "quantity = 'reaction', on.point = [0, 2, 0]": 2,
        f"quantity = 'reaction', on = [{ROOT}, {{ point = [0, 2, 0] }}]": 5,
    }
    check(tmp_path, tables, expected, **COARSE)
    with pytest.raises(ValueError, match="must be a surface too"):
        model_of(tmp_path, tables, {"y": "quantity = 'reaction', on.edge = [1, 6]"}, **COARSE)


@pytest.mark.parametrize("general", ["{ plane = 'x = 4' }", "[1, 2]"])
def test_a_case_replaces_a_displacement_however_the_place_is_spelt(general, tmp_path):
    tables = f"""{STEEL}\nsupports = [
        {{ on = {ROOT}, hold = [1] }}, {PINS}, {{ on = {general}, hold = [1] }},
        {{ on = 2, hold = "normal", displacement = 0.02, case = "a" }},
    ]"""
    check(tmp_path, tables, {"quantity = 'reaction', on = 2, component = 1": 4}, **COARSE)


def test_half_a_part_under_a_remote_force_in_its_plane_has_the_whole_ones_stress(tmp_path):
    tables = f"""{STEEL}\nsupports = [
        {{ on = {ROOT}, hold = [1] }}, {{ on.plane = "y = 0", hold = [2] }},
        {{ on.point = [0, 0, 0], hold = [3] }},
    ]
    loads = [{{ on.plane = "x = 4", force = [4, 0, 0], at = [9, 0, 2] }}]"""
    stress = "quantity = 'stress', component = 11, at = [4, {}, 2]"
    check(tmp_path, tables, {stress.format(y): 1 + 3 for y in (0, 2)}, **COARSE)


#: In the cases pull and push, they are 10 and −12, and −4 and 0.
STRESSES = {
    "along": "quantity = 'stress', component = 11, at = [1, 1, 1]",
    "across": "quantity = 'stress', component = 33, at = [1, 1, 1]",
}


def test_an_expression_is_worked_out_in_one_case_or_in_each(tmp_path):
    expected = {
        "expression = 'Along - across', take = 'max'": (14, "pull"),
        "expression = 'along - across', take = 'min'": (-12, "push"),
        "expression = 'half - across', case = 'Pull'": (9, "pull"),
        "expression = 'max(abs(along) / 24, abs(across) / 4)'": (1, "pull"),
        "expression = 'y0 - y1'": (26, "pull"),
    }
    outputs = {f"y{k}": x for k, x in enumerate(expected)} | {"half": "expression = 'along / 2'"}
    found = read_outputs(model_of(tmp_path, PULLED, outputs | STRESSES).solve({}, None))
    assert list(found) == [*outputs, *STRESSES] and found["half"].value == pytest.approx(-6)
    for reading, (value, case) in zip(found.values(), expected.values(), strict=False):
        assert (reading.value, reading.case) == (pytest.approx(value), case)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("expression = 'along', case = 'pul'", "did you mean 'pull'"),
        ("expression = 'along', take = 'mean'", '"max" or the "min"'),
    ],
)
def test_a_mistake_in_an_expressions_case_is_named(keys, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        model_of(tmp_path, PULLED, {"y": keys} | STRESSES)


@pytest.mark.parametrize(
    ("text", "value"), [("along - across", -8), ("1 if across < 0 and along > 0 else 0", 0)]
)
def test_an_expression_of_outputs_from_different_cases_says_so(text, value, tmp_path):
    with pytest.warns(UserWarning, match="in y, each of across, along is that of its own worst"):
        model = model_of(tmp_path, PULLED, {"y": f"expression = '{text}'"} | STRESSES)
        model.check({})
    assert read_outputs(model.solve({}, None))["y"].value == pytest.approx(value)


def test_an_output_in_one_case_has_its_unit(tmp_path):
    outputs = {"y": "expression = 'along - across', case = 'pull'"} | STRESSES
    model = model_of(tmp_path, "units.stress = 'MPa'\n" + PULLED, outputs)
    assert model.content.unit_of(read_outputs(model.solve({}, None))["y"].source) == "MPa"
