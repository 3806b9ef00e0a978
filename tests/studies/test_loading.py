"""The supports and loads of a study file, against closed forms."""

import subprocess
import sys

import gmsh
import numpy as np
import pytest

from plomfx.fem import Reaction, gmsh_model
from plomfx.fields import stress_components
from plomfx.studies.user import Study
from tests.fem.rings import ring

YOUNG = 1000
CLAMP = 'supports = [{ on = "left" }]\n'
QUARTER = 'supports = [{ on = "start", hold = "Normal" }, { on = "end", hold = "normal" }]\n'
STRESS = 'plane = "Stress", thickness = 4'


@pytest.fixture(scope="module")
def solve(tmp_path_factory):
    """Solves a bar of 8 × 2 × 1 along x from the origin, or a ring with radii 1 and 2."""
    folder = tmp_path_factory.mktemp("loading")
    with gmsh_model():
        model = gmsh.model
        model.occ.addBox(0, -1, -0.5, 8, 2, 1)
        model.occ.synchronize()
        for tag, name in enumerate(["left", "right", "front", "back", "bottom", "top"], 1):
            model.addPhysicalGroup(2, [tag], name=name)
        model.addPhysicalGroup(3, [1], name="body")
        for dimension, name, low in ((1, "edge", -2), (0, "corner", 0.9)):
            found = model.getEntitiesInBoundingBox(7.9, low, 0.4, 9, 2, 1, dimension)
            model.addPhysicalGroup(dimension, [tag for _, tag in found], name=name)
        gmsh.option.setNumber("Mesh.MeshSizeMin", 1)
        gmsh.option.setNumber("Mesh.ElementOrder", 2)
        model.mesh.generate(3)
        gmsh.write(str(folder / "bar.msh"))
    for name, degrees, length, size in (
        ("quarter", 90, 0, 0.15),
        ("half", 180, 0, 0.15),
        ("ring", 360, 0, 0.15),
        ("tube", 360, 2, 0.7),
    ):
        ring(degrees, length, size=size, path=str(folder / f"{name}.msh"))

    def solved(text, mesh="bar", keys="", poisson=0):
        (folder / "study.toml").write_text(
            f'model = {{ geometry = "{mesh}.msh"{", " * bool(keys)}{keys} }}\n'
            f"materials.all = {{ young = {YOUNG}, poisson = {poisson}, density = 3 }}\n"
            f'outputs.size = {{ quantity = "mass" }}\n{text}'
        )
        model = Study(folder / "study.toml").model(folder)
        return model.model.solve(dict(model.parameters), None)

    return solved


def stress(solved):
    body = solved.body
    return stress_components(body.nodal_stress(solved.displacements, body.mesh.cells()))


def reaction(solved, place):
    """The force of the supports on a place, in each case."""
    each = zip(solved.body.cases, solved.displacements, solved.unbalanced, strict=True)
    return np.array(
        [Reaction(case.supports, place).forces(solved.body, *x).sum(axis=0) for case, *x in each]
    )


def statics(solved):
    """The force of the supports in each case, and its moment about the origin."""
    moments = np.cross(solved.body.mesh.nodes(), solved.reactions)
    return np.stack([solved.reactions.sum(axis=1), moments.sum(axis=1)], axis=1)


def test_each_case_is_balanced_as_statics_says(solve):
    solved = solve(
        CLAMP
        + """loads = [
            { acceleration = [0, 0, -1] },
            { case = "Remote", on = "right", force = [0, 1, 0], at = [10, 0, 3] },
            { case = "Remote", on = "top", moment = [1, 2, 3] },
            { case = "edge", on = "edge", force = [2, 0, 0] },
            { case = "corner", on = "corner", force = [0, 0, 1] },
            { case = "water", on = "front", pressure = "3 * (0.5 - z)" },
            { case = "step", on = "top", pressure = "2 if x < 2.7 else 0" },
            { case = "shear", on = "right", traction = [0, 0, "y"] },
            { case = "rising", body_force = [0, "x", 0] },
            { case = "spin", angular_velocity = [0, 0, 2], at = [-1, 0, 0] },
        ]"""
    )
    expected = {
        "Remote": [[0, 1, 0], [-3 + 1, 2, 10 + 3]],
        "edge": [[2, 0, 0], [0, 1, 0]],
        "corner": [[0, 0, 1], [1, -8, 0]],
        "water": [[0, 12, 0], [2, 0, 48]],
        "step": [[0, 0, -10.8], [0, 10.8 * 1.35, 0]],
        "shear": [[0, 0, 0], [2 / 3, 0, 0]],
        "rising": [[0, 64, 0], [0, 0, 64 * 16 / 3]],
        "spin": [[48 * 4 * 5, 0, 0], [0, 0, 0]],
    }
    assert solved.cases == list(expected)
    weight = [[0, 0, -48], [0, 48 * 4, 0]]
    for found, (name, loads) in zip(statics(solved), expected.items(), strict=True):
        tolerance = 0.02 if name == "step" else 1e-3
        np.testing.assert_allclose(-found - weight, loads, atol=tolerance, err_msg=name)


def test_a_moment_bends_a_bar_purely(solve):
    solved = solve(CLAMP + 'loads = [{ on = "right", moment = [0, 1, 2] }]')
    _, y, z = solved.body.mesh.nodes().T
    np.testing.assert_allclose(stress(solved)[0, :, 0], 6 * z - 3 * y, atol=1e-4)


def test_a_moment_twists_a_tube(solve):
    text = 'supports = [{ on = "bottom" }]\nloads = [{ on = "top", moment = [0, 0, 5] }]'
    solved = solve(text, "tube")
    points, rate = solved.body.mesh.nodes(), 5 / (YOUNG / 2 * np.pi / 2 * 15)
    exact = rate * points[:, 2:] * np.cross([0, 0, 1], points)
    np.testing.assert_allclose(solved.displacements[0], exact, atol=5e-3 * exact.max())


@pytest.mark.parametrize(("plane", "axial"), [("stress", 0), ("strain", 0.3 * 2 / 3)])
def test_a_plane_ring_under_pressure_is_lames(solve, plane, axial):
    text = QUARTER + 'loads = [{ on = "bore", pressure = 1 }]'
    solved = solve(text, "quarter", f'plane = "{plane}"', poisson=0.3)
    points = solved.body.mesh.nodes()
    squares = (points**2).sum(axis=1, keepdims=True)
    exact = (0.7 / 3 + 1.3 * 4 / 3 / squares - 0.3 * axial) * points / YOUNG
    np.testing.assert_allclose(solved.displacements[0], exact, atol=1e-3 * exact.max())
    np.testing.assert_allclose(stress(solved)[0, :, 2], axial, atol=0.01)


def test_a_spinning_disc_has_its_hoop_stress(solve):
    solved = solve(QUARTER + "loads = [{ angular_velocity = 2 }]", "quarter", STRESS, poisson=0.3)
    hoop = 3.3 / 4 * 3 * 2**2 * (4 + 0.7 / 3.3)
    assert solved.displacements[0, :, 0].max() == pytest.approx(hoop / YOUNG, rel=1e-3)


def test_a_total_is_spread_over_a_thickness_that_is_an_input(solve):
    text = 'supports = [{ on = "rim" }]\nloads = [{ on = "bore", moment = 6 }, '
    text += (
        '{ on = "bore", force = [3, 0, 0], case = "a" }, { on = "rim", force = [0, 0], case = 2 }]'
    )
    solved = solve(text, "ring", 'plane = "stress", thickness = "t / 2", parameters = { t = 6 }')
    np.testing.assert_allclose(solved.reactions.sum(axis=1), [[-1, 0], [0, 0]], atol=1e-5)
    turn = 6 / 3 / (4 * np.pi * YOUNG / 2) * (1 - 1 / 4)
    assert np.abs(solved.displacements[1]).max() == pytest.approx(turn, rel=2e-3)


def test_half_a_ring_under_half_a_bearing_load_is_the_whole(solve):
    text = 'supports = [{{ on = "rim" }}{}]\nloads = [{{ on = "bore", bearing = [{}, 0] }}]'
    whole = solve(text.format("", 8), "ring", STRESS)
    cuts = ', { on = "start", hold = "normal" }, { on = "end", hold = [2] }'
    half = solve(text.format(cuts, 4), "half", STRESS)
    largest = [np.abs(x.displacements[0]).max(axis=0) for x in (whole, half)]
    np.testing.assert_allclose(*largest, atol=1e-3 * largest[0][0])
    assert stress(whole)[0, :, 0].min() == pytest.approx(-2 * 8 / (np.pi * 4), rel=0.01)


def test_an_interference_fit_needs_no_loads(solve):
    text = QUARTER.replace("]", ', { on = "bore", hold = "normal", displacement = -0.005 }]')
    solved = solve(text, "quarter", STRESS)
    pressure = 0.005 * 3 * YOUNG / 5
    for place, signs in {"start": [0, -1], "end": [-1, 0], "bore": [1, 1]}.items():
        np.testing.assert_allclose(
            reaction(solved, place)[0], pressure * np.array(signs), atol=2e-3
        )


def test_a_support_of_one_case_acts_in_no_other_and_replaces_a_general_one(solve):
    solved = solve(
        """supports = [
            { on = "left" },
            { on = "right", case = "stretch", hold = [1], displacement = [0.08, 5, 5] },
            { on = "right", case = "bend", hold = 1, displacement = "0.08 * y" },
            { on = "left", case = "settle", hold = [3], displacement = -0.1 },
        ]
        loads = [{ on = "right", case = "pull", force = [4, 0, 0] }]"""
    )
    assert solved.cases == ["pull", "stretch", "bend", "settle"]
    y = solved.body.mesh.nodes()[:, 1]
    np.testing.assert_allclose(
        stress(solved)[..., 0], [2 + 0 * y, 10 + 0 * y, 10 * y, 0 * y], atol=1e-3
    )
    np.testing.assert_allclose(solved.displacements[3] - [0, 0, -0.1], 0, atol=1e-6)
    np.testing.assert_allclose(reaction(solved, "right")[:, 0], [0, 20, 0, 0], atol=1e-4)


@pytest.mark.parametrize("name", ["x", "X"])
def test_an_input_hides_the_coordinate_of_its_name(solve, name):
    text = CLAMP + 'loads = [{ on = "right", traction = ["1 * x", "Y**2", 0] }]'
    solved = solve(text, keys=f"parameters = {{ {name} = 3 }}")
    np.testing.assert_allclose(solved.forces[0].sum(axis=0), [6, 2 / 3, 0], atol=1e-9)


def test_a_load_on_held_nodes_is_pointed_out(solve):
    with pytest.warns(UserWarning, match=r"loads\[1\] acts only where the body is held"):
        solved = solve(CLAMP + 'loads = [{ on = "left", force = [1, 0, 0] }]')
    assert solved.reactions[0, :, 0].sum() == pytest.approx(-1)


def load(keys):
    return f'{CLAMP}loads = [{{ on = "right", {keys} }}]'


def support(keys):
    return f'supports = [{{ on = "left" }}, {{ on = "top", {keys} }}]'


@pytest.mark.parametrize(
    ("text", "mesh", "keys", "cause"),
    [
        (load("force = [1, 0]"), "bar", "", r"loads\[1\]: .* needs 3 components"),
        (load('force = ["z", 0, 0]'), "bar", "", "force is one vector .* a traction"),
        (load("pressure = 1, at = [0, 0, 0]"), "bar", "", "'at' goes only with"),
        (load('pressure = "sqrt(y)"'), "bar", "", r"is nan at \(8, -"),
        (load("bearing = [1, 0, 0]"), "bar", "", "needs a round bore"),
        (load("pressure = 1"), "bar", STRESS, "bar.msh is a solid"),
        (load("pressure = 1"), "bar", "thickness = 1", "a thickness needs plane"),
        (CLAMP, "bar", "", "needs loads"),
        (
            load("pressure = 1, case = 'Pull' }, { on = 'top', pressure = 1, case = 'pull'"),
            "bar",
            "",
            r"loads\[2\].case: 'pull' and 'Pull' differ only",
        ),
        (load('pressure = "1 / (y - 0.3)**2"'), "bar", "", r"loads\[1\]: it cannot be integrated"),
        (support("displacement = 1"), "bar", "", "one value of displacement"),
        (support('hold = "sleeve"'), "bar", "", r'supports\[2\].hold: .*"normal"'),
        (support("displacement = [0, 0, 1]"), "bar", "", r"\[1\] and supports\[2\] contradict"),
        (
            load("pressure = 1, case = 'b'").replace('"left"', '"left", case = "a"'),
            "bar",
            "",
            "in the case 'b': .* free to move",
        ),
        (QUARTER + 'loads = [{ on = "rim", pressure = 1 }]', "quarter", "", 'plane = "stress"'),
        (QUARTER + 'loads = [{ on = "rim", pressure = "z" }]', "quarter", STRESS, "only x and y"),
        (
            QUARTER + 'loads = [{ on = "rim", force = [1, 0, 1] }]',
            "quarter",
            STRESS,
            "2 components",
        ),
        (QUARTER + 'loads = [{ on = "rim", moment = [1, 0, 1] }]', "quarter", STRESS, "about z"),
        (
            QUARTER + 'loads = [{ on = "rim", force = [1, 0] }]',
            "quarter",
            'plane = "stress"',
            "needs a thickness",
        ),
        (
            QUARTER + 'loads = [{ on = "rim", pressure = 1 }]',
            "quarter",
            'plane = "strain", thickness = 0',
            "above zero",
        ),
    ],
)
def test_a_mistake_is_named(solve, text, mesh, keys, cause):
    with pytest.raises(ValueError, match=cause):
        solve(text, mesh, keys)


SHARED = """
import sys, numpy as np
from pathlib import Path
from mpi4py import MPI
from plomfx.studies.user import Study
from tests.studies.test_loading import reaction

def solved(comm, solver):
    model = Study(sys.argv[1], solver=solver).model(Path(sys.argv[1]).parent).model
    model.comm = comm
    part = model.solve({}, None)
    reactions = [reaction(part, place) for place in ("end", "rim", "bottom")]
    return part.body.mesh.gather(part.displacements.transpose(1, 0, 2)), np.array(reactions)

alone = solved(MPI.COMM_SELF, "direct")
for solver in ("dolfinx", "direct"):
    for found, expected in zip(solved(MPI.COMM_WORLD, solver), alone):
        np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
"""


def test_two_ranks_agree_with_one_on_slanted_supports_and_every_sort_of_load(tmp_path):
    ring(130, 1.0, size=0.6, path=str(tmp_path / "sector.msh"))
    (tmp_path / "study.toml").write_text(
        """model = { geometry = "sector.msh" }
        materials.all = { young = 1000, poisson = 0.3, density = 3 }
        outputs.mass = { quantity = "mass" }
        supports = [
            { on = "end", hold = "normal" },
            { on = "rim", hold = "normal" },
            { on = "bottom", hold = [3] },
            { on = "rim", hold = "normal", displacement = "-0.001 * z", case = "fit" },
        ]
        loads = [
            { on = "bore", bearing = [2, 1, 1], case = "pin" },
            { on = "top", force = [1, 0, 0], at = [0, 0, 2], case = "remote" },
            { on = "start", pressure = "1 if z < 0.4 else 0", case = "step" },
            { angular_velocity = [0, 0, 0.5] },
        ]"""
    )
    launch = ["mpiexec", "-n", "2", sys.executable, "-m", "mpi4py", "-c", SHARED]
    subprocess.run([*launch, tmp_path / "study.toml"], check=True, timeout=200)
