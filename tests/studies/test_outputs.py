"""Each output of a part against a closed form."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from plomfx import fem
from plomfx.fem.elements import element
from plomfx.fem.places.locating import locate
from plomfx.fields import kelvin
from plomfx.io import Mesh
from plomfx.studies.user import Study
from plomfx.studies.user.part.outputs import output_field, read_outputs

# A bar of 8 × 2 × 1, in two layers along x3, of 0.25 and 0.75.
BAR = """
Point(1) = {0, 0, 0}; Extrude {8, 0, 0} { Point{1}; Layers{{1, 2}, {0.2, 1}}; }
s[] = Extrude {0, 2, 0} { Curve{1}; Layers{2}; Recombine; };
a[] = Extrude {0, 0, 0.25} { Surface{s[1]}; Layers{1}; Recombine; };
b[] = Extrude {0, 0, 0.75} { Surface{a[0]}; Layers{1}; Recombine; };
e = 1e-6;
Physical Volume("lower") = {a[1]}; Physical Volume("upper") = {b[1]};
Physical Surface("root") = Surface In BoundingBox{-e, -e, -e, e, 3, 2};
Physical Surface("end") = Surface In BoundingBox{8 - e, -e, -e, 9, 3, 2};
Physical Surface("side") = Surface In BoundingBox{-e, -e, -e, 9, e, 2};
Physical Surface("bottom") = {s[1]}; Physical Surface("top") = {b[0]};
Physical Surface("joint") = {a[0]}; Physical Curve("edge") = {1};
Physical Point("origin") = {1}; Physical Point("corner") = Point In BoundingBox{-e, 1, -e, e, 3, e};
Mesh.ElementOrder = 2; Mesh.SecondOrderIncomplete = 1;
"""
SYMMETRY = """supports = [
  { on = "root", hold = [1] }, { on = "side", hold = [2] }, { on = "bottom", hold = [3] }, %s
]"""
STEEL = "materials.all = { young = 200, poisson = 0.25, density = 3 }"
PULLED = f"""{SYMMETRY % ""}
{STEEL}
loads = [
  {{ case = "pull", on = "end", traction = [10, 0, 0] }},
  {{ case = "pull", on = "top", pressure = 4 }},
  {{ case = "push", on = "end", traction = [-12, 0, 0] }},
]"""
# A quarter of a ring with the radii 1 and 2.
RING = """
Point(1) = {1, 0, 0}; l[] = Extrude {1, 0, 0} { Point{1}; Layers{8}; };
s[] = Extrude {{0, 0, 1}, {0, 0, 0}, Pi / 2} { Curve{l[1]}; Layers{16}; Recombine; };
Physical Surface("ring") = {s[1]}; Physical Curve("flat") = {l[1]};
Physical Curve("upright") = {s[0]}; Physical Curve("bore") = {Abs(s[3])};
Mesh.ElementOrder = %d;
"""
PRESSED = f"""supports = [{{ on = "flat", hold = [2] }}, {{ on = "upright", hold = [1] }}]
loads = [{{ on = "bore", pressure = 3 }}]
{STEEL}"""
PLANE = 'plane = "stress", thickness = 0.5'


def model_of(folder, tables, outputs, geometry=BAR, keys=""):
    (folder / "part.geo").write_text(geometry)
    lines = "\n".join(f"{name} = {{ {output} }}" for name, output in outputs.items())
    model = ", ".join(filter(None, ['geometry = "part.geo", solver = "direct"', keys]))
    (folder / "study.toml").write_text(f"model = {{ {model} }}\n{tables}\n[outputs]\n{lines}")
    return Study(folder / "study.toml").model(folder).model


def check(folder, tables, expected, rel=1e-6, **options):
    """``expected`` has a value, or a value and its case, for the keys of each output."""
    model = model_of(folder, tables, {f"y{k}": x for k, x in enumerate(expected)}, **options)
    solved = model.solve(model.typical, None)
    readings = dict(zip(expected, read_outputs(solved).values(), strict=True))
    for keys, reading in readings.items():
        value, *case = expected[keys] if isinstance(expected[keys], tuple) else [expected[keys]]
        assert reading.value == pytest.approx(value, rel=rel, abs=1e-8), keys
        assert not case or [reading.case] == case, keys
    return solved, list(readings.values())


def test_uniform_stresses_in_two_cases(tmp_path):
    stress, moved = 'quantity = "stress", component = 11', 'quantity = "displacement"'
    pulled, at = np.array([11, -1.5, -6.5]) / 200, 'at = ["2 * half", 0.3, 0.9]'
    expected = {
        f"{moved}, component = 1, case = 'PULL'": (8 * pulled[0], "pull"),
        stress: (12, "push"),
        f"{stress}, take = 'Max'": (10, "pull"),
        f"{stress}, take = 'min', on = 'edge'": (-12, "push"),
        f"{stress}, take = 'mean', on = 'end'": (-12, "push"),
        f"{stress}, {at}": (-12, "push"),
        f"{stress}, {at}, take = 'max'": (10, "pull"),
        f"{stress}, smooth = 3": (12, "push"),
        f"{stress}, {at}, case = 'pull', "
        "orientation = { first = [1, 0, 1], second = [0, 1, 0] }": 3,
        "quantity = 'stress', component = 12, case = 'pull', take = 'min', "
        "orientation = { degrees = 45 }": -5,
        f"quantity = 'strain', component = 33, {at}": (pulled[2], "pull"),
        f"quantity = 'Von Mises', {at}": (np.sqrt(156), "pull"),
        "quantity = 'tresca', on = 'top'": (14, "pull"),
        "quantity = 'principal_stress'": (10, "pull"),
        "quantity = 'principal_stress', component = 2, case = 'pull'": 0,
        "quantity = 'principal_stress', component = 3": (-12, "push"),
        "quantity = 'principal_stress', component = 3, take = 'max'": (-4, "pull"),
        f"{moved}, {at}, case = 'pull'": np.linalg.norm(pulled * [3, 0.3, 0.9]),
        f"{moved}, component = 3, take = 'min'": (pulled[2], "pull"),
        # The cells differ in length, so a plain mean of the nodes would be wrong.
        **{
            f"{moved}, component = 1, take = 'mean', on = '{place}'": (-4 * 12 / 200, "push")
            for place in ("edge", "top", "joint", "upper", "*")
        },
        "quantity = 'reaction', on = 'root', component = 1": (24, "push"),
        "quantity = 'reaction', on = 'root', component = 1, take = 'min'": (-20, "pull"),
        "quantity = 'reaction', on = 'bottom'": (64, "pull"),
        "quantity = 'reaction', case = 'pull'": np.hypot(20, 64),
        "quantity = 'reaction_moment', on = 'bottom'": 0,
        "quantity = 'reaction_moment', on = 'bottom', about = [0, 0, 0], component = 2": -256,
        "quantity = 'compliance'": (16 * 144 / 200, "push"),
        "quantity = 'compliance', on = 'lower', case = 'pull'": 4 * pulled @ [10, 0, -4],
        "quantity = 'volume', on = 'upper'": (12, ""),
        "quantity = 'mass'": 48,
    }
    solved, readings = check(tmp_path, PULLED, expected, keys="parameters = { half = 1.5 }")
    assert readings[0].point[0] == 8 and readings[5].point.tolist() == [3, 0.3, 0.9]
    for output, reading in zip(solved.setting.content.outputs.values(), readings, strict=True):
        assert output.describe().startswith("the ")
        if output.is_peak:
            field = output_field(solved, output)
            at_point = (solved.body.mesh.nodes() == reading.point).all(axis=1)
            assert field[at_point] == pytest.approx([reading.value])


def test_each_side_of_an_interface_keeps_its_own_stress(tmp_path):
    tables = f"""{SYMMETRY % '{ on = "end", hold = [1], displacement = [0.08, 0, 0] }'}
        materials.lower = {{ young = 300, poisson = 0.25 }}
        materials.upper = {{ young = 100, poisson = 0.25 }}"""
    stress, on_joint = 'quantity = "stress", component = 11', "at = [5, 0.7, 0.25]"
    expected = {
        f"{stress}, on = 'joint'": 3,
        f"{stress}, on = 'joint', take = 'min'": 1,
        f"{stress}, on = 'joint', take = 'mean'": 2,
        f"{stress}, on = 'end', take = 'mean'": 1.5,
        f"{stress}, take = 'mean'": 1.5,
        f"{stress}, {on_joint}": 3,
        f"{stress}, {on_joint}, on = 'upper'": 1,
        f"{stress}, at = [5, 0.7, 0.26]": 1,
        "quantity = 'reaction', on = 'end', component = 1": 3,
        "quantity = 'compliance'": 3 * 0.08,
    }
    check(tmp_path, tables, expected)


def test_a_ring_under_pressure_has_lames_stresses(tmp_path):
    hoop, radial = (
        f"quantity = 'stress', component = {x}, orientation = 'cylindrical'" for x in (22, 11)
    )
    expected = {
        f"{hoop}, at = [0.9, 1.2]": 1 + 4 / 1.5**2,
        f"{radial}, at = [0.9, 1.2, 0]": 1 - 4 / 1.5**2,
        # Rounding has put this point in the hole.
        f"{hoop}, at = [0.707, 0.707]": 5,
        f"{hoop}, on = 'flat', take = 'mean'": 3,
        "quantity = 'principal_stress', on = 'bore'": 5,
        "quantity = 'displacement', component = 1, orientation = 'cylindrical', on = 'bore', "
        "take = 'mean'": (5 + 0.25 * 3) / 200,
        "quantity = 'strain', component = 33, take = 'mean'": -0.25 * 2 / 200,
        "quantity = 'reaction', on = 'flat', component = 2": -3 * 0.5,
        "quantity = 'reaction_moment', on = 'flat', about = [0, 0], component = 3": (
            -0.5 * (1.5 + 4 * np.log(2))
        ),
        "quantity = 'mass'": 3 * 0.5 * 0.75 * np.pi,
        "quantity = 'compliance'": 3 * 5.75 / 200 * np.pi / 2 * 0.5,
    }
    check(tmp_path, PRESSED, expected, rel=0.01, geometry=RING % 2, keys=PLANE)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("quantity = 'von_mises', at = [0.57, 0.76]", r"y: at: \(0.57, 0.76\) is 0.05 outside"),
        ("quantity = 'von_mises', at = [1, 0], on = 'bore'", "on names the region"),
        ("quantity = 'von_mises', case = 'pull'", "no load case 'pull'"),
        ("quantity = 'displacement', component = 3", "a plane body has no displacement 3"),
        ("quantity = 'reaction', on = 'bore'", "no reaction, since the supports are on 'flat'"),
        ("quantity = 'reaction', take = 'mean'", "one value in each load case"),
        ("quantity = 'mass', at = [1, 0]", "'at' does not go with mass"),
        ("quantity = 'von_mises', orientation = 'polar'", "outputs.y.orientation.*no frame"),
        ("quantity = 'strain'", "component must be one of 11"),
    ],
)
def test_a_mistake_in_an_output_is_named_before_any_solve(output, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        model_of(tmp_path, PRESSED, {"y": output}, RING % 2, PLANE)


def test_a_point_on_an_arc_is_found_though_straight_cells_cut_it_off(tmp_path):
    x, y = 2 * np.cos(np.pi / 64), 2 * np.sin(np.pi / 64)
    expected = {f"quantity = 'displacement', at = [{x}, {y}]": 2 * 2 / 200}
    check(tmp_path, PRESSED, expected, rel=0.02, geometry=RING % 1, keys=PLANE)


def test_an_expression_has_the_place_and_the_case_of_the_output_that_governs_it(tmp_path):
    outputs = {
        "margin": "expression = '1 / Usage - 1'",
        "usage": "expression = 'max(pull / strength, -push / 30)'",
        "pull": "quantity = 'stress', component = 11, take = 'max', at = [1, 1, 1]",
        "push": "quantity = 'principal_stress', component = 3",
        "mass": "quantity = 'mass'",
    }
    model = model_of(tmp_path, PULLED, outputs, keys="parameters = { strength = 20 }")
    for strength, margin, source in ((20, 1, "pull"), (40, 1.5, "push")):
        found = read_outputs(model.solve({"strength": strength}, None))
        assert found["margin"].value == pytest.approx(margin) and list(found) == list(outputs)
        assert found["margin"].source == found["margin"].case == source
        assert found["margin"].point is found[source].point
    assert model.content.rests_on("margin") == ["pull", "push"]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(-3, 3), min_size=3, max_size=3), st.integers(0, 99), st.integers(-9, 9))
def test_principal_values_are_those_of_a_turned_diagonal(values, seed, power):
    turn = kelvin.rotation(Rotation.random(rng=seed).as_matrix())
    found = kelvin.principal_values(turn @ [*values, 0, 0, 0] * 10.0**power) / 10.0**power
    assert found == pytest.approx(sorted(values, reverse=True), abs=1e-6)


@pytest.mark.parametrize("kind", ["tetra10", "wedge15", "hexahedron20", "pyramid", "triangle6"])
def test_points_are_located_in_a_bent_cell_far_from_the_origin(kind):
    own, rng = element(kind), np.random.default_rng(0)
    reference = own.scalar.basix_element.points
    nodes = 1e3 + [3e-2, 1e-2, 1e-3][: own.dimension] * (reference + 0.15 * reference[:, ::-1] ** 2)
    cells, labels = np.argsort(own.vtk_places)[None], np.arange(len(nodes))
    points = np.pad(nodes, [(0, 0), (0, 3 - own.dimension)])
    mesh = fem.TaggedMesh(Mesh(points, [(kind, cells)], labels, labels[:1], {}, {}, {}))
    inside = rng.dirichlet(np.full(len(nodes), 0.1), 2000) @ reference
    cloud = own.shapes(inside) @ nodes
    for shapes in own.shapes(np.vstack([inside[:4], reference[:2]])):
        assert locate(mesh, shapes @ nodes, labels[:1]).shapes == pytest.approx(shapes, abs=1e-6)
    for point in nodes.mean(axis=0) + 0.05 * rng.normal(size=(3, own.dimension)):
        nearest = np.linalg.norm(np.vstack([cloud, nodes]) - point, axis=1).min()
        assert 0.9 * nearest < locate(mesh, point, labels[:1]).distance <= nearest + 1e-9


SHARED = """
import sys
from mpi4py import MPI
from plomfx.studies.user import Study
model = Study(sys.argv[1]).model("out").model
model.comm = MPI.COMM_WORLD
found = model({}, None)
if model.comm.rank == 1:
    print(*found.values())
"""


def test_ranks_that_share_a_part_read_the_same_outputs(tmp_path):
    tables = """supports = [{ on = "root" }]
        materials.lower = { young = 300, poisson = 0.3, orientation = { degrees = 20 } }
        materials.upper = { young = 100, poisson = 0.2 }
        loads = [{ on = "end", force = [1, 2, 3] }]"""
    places = ["on = 'origin'", "on = 'joint', take = 'mean'", "take = 'mean'", "at = [8, 2, 1]"]
    places += ["at = [0.1, 0.1, 0.25]", "at = [4.8, 1, 0.5]", "on = 'upper', take = 'min'"]
    fields = ["'displacement'", "'strain', component = 13, orientation = 'material'"]
    keys = [f"{field}, {place}" for field in fields for place in places]
    keys += ["'reaction_moment', on = 'root'", "'compliance', on = 'lower'"]
    model = model_of(tmp_path, tables, {f"y{k}": f"quantity = {x}" for k, x in enumerate(keys)})
    launch = ["mpiexec", "-n", "2", sys.executable, "-c", SHARED, tmp_path / "study.toml"]
    printed = subprocess.run(launch, capture_output=True, text=True, check=True, timeout=200).stdout
    assert list(map(float, printed.split())) == pytest.approx(list(model({}, None).values()))
