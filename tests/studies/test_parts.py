"""The built-in elasticity model, through study files."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from plomfx.fem import Geometry, TaggedMesh, traction_forces
from plomfx.report.views import pyvista
from plomfx.runs import realization_rng
from plomfx.studies.user import Study
from plomfx.studies.user.part.outputs import output_field
from plomfx.studies.user.schema import Output
from tests.helpers import ROOT
from tests.studies.reports import reported_checks

MESHES = ROOT / "meshes"


def outputs(path, folder):
    """Solve in this process, which is quicker than ``Study.run``."""
    model = Study(path).model(folder)
    return model.model({**model.parameters}, np.random.default_rng(0))


def edited(name, folder, *pairs):
    shutil.copy(MESHES / f"{name}.geo", folder)
    text = (MESHES / f"{name}.toml").read_text()
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def test_a_cantilever_matches_beam_theory(command):
    assert command("run", MESHES / "cantilever.toml", "-n", 1, "-o", "out")[0] == 0
    found, inertia = pd.read_csv("out/runs.csv").iloc[0], 10 * 5**3 / 12
    sag = 100 * 100**3 / (3 * 200e3 * inertia) + 100 * 100 / (5 / 6 * 100e3 * 50)
    assert found["sag"] == pytest.approx(sag, rel=1e-3)
    assert found["compliance"] == pytest.approx(100 * sag, rel=1e-3)
    assert found["bending"] == pytest.approx(100 * 100 * 2.5 / inertia, rel=0.02)
    assert found["mass"] == pytest.approx(7.85e-3 * 5000)


@pytest.mark.parametrize("load", ["acceleration = [0, 0, -10]", "body_force = [0, 0, -0.0785]"])
def test_a_cantilever_under_its_own_weight_and_its_smooth_stress(load, tmp_path):
    more = 'energy = { quantity = "compliance", on = "beam" }\n'
    more += 'smooth = { quantity = "stress", component = 11, smooth = 4 }\nmass ='
    found = outputs(
        edited("cantilever", tmp_path, 'on = "tip"\nforce = [0, 0, -100]', load, "mass =", more),
        tmp_path,
    )
    weight, inertia = 0.0785 * 50, 10 * 5**3 / 12
    assert found["sag"] == pytest.approx(weight * 100**4 / (8 * 200e3 * inertia), rel=5e-3)
    assert found["energy"] == pytest.approx(found["compliance"], rel=1e-5)
    assert found["smooth"] == pytest.approx(
        weight * 100**2 / 2 * 2.5 / inertia / 45**0.25, rel=5e-3
    )


def test_a_plate_with_a_hole_has_howlands_stress_concentration(tmp_path):
    assert outputs(MESHES / "plate_with_hole.toml", tmp_path)["peak"] == pytest.approx(
        3.035, rel=0.01
    )


@pytest.mark.parametrize(
    ("name", "element", "held", "loaded", "traction", "displacement", "stress"),
    [
        ("cantilever", "C3D20", "root, 1, 3", "tip", [0, 0, -2], "sag", "bending"),
        (
            "plate_with_hole",
            "C3D10",
            "across, 1\nalong, 2\nbottom, 3",
            "end",
            [1, 0, 0],
            "stretch",
            "peak",
        ),
    ],
)
def test_calculix_agrees_on_the_same_input_file(
    name, element, held, loaded, traction, displacement, stress, tmp_path
):
    source = Geometry(MESHES / f"{name}.geo").mesh({})
    mesh, region = TaggedMesh(source), next(iter(source.regions))
    lines = [
        "*NODE",
        *(f"{i}, {x:.12g}, {y:.12g}, {z:.12g}" for i, (x, y, z) in enumerate(source.points, 1)),
    ]
    lines.append(f"*ELEMENT, TYPE={element}, ELSET={region}")
    for i, nodes in enumerate(source.blocks[0][1] + 1, 1):
        lines += (
            [", ".join(map(str, [i, *nodes[:5]])) + ",", ", ".join(map(str, nodes[5:]))]
            if len(nodes) > 15
            else [", ".join(map(str, [i, *nodes]))]
        )
    for surface, nodes in source.node_sets.items():
        lines += [f"*NSET, NSET={surface}", *map(str, np.unique(nodes) + 1)]
    lines += [
        "*MATERIAL, NAME=M",
        "*ELASTIC",
        "200e3, 0.3",
        f"*SOLID SECTION, ELSET={region}, MATERIAL=M",
    ]
    lines += ["*BOUNDARY", held, "*STEP", "*STATIC", "*CLOAD"]
    forces, axis = traction_forces(mesh, loaded, traction)[0], np.flatnonzero(traction)[0]
    lines += [
        f"{n + 1}, {axis + 1}, {x:.12g}"
        for n, x in zip(mesh.source_nodes, forces[:, axis], strict=True)
        if x
    ]
    lines += [f"*NODE PRINT, NSET={loaded}", "U", "*EL FILE", "S", "*END STEP", ""]
    (tmp_path / "part.inp").write_text("\n".join(lines))
    subprocess.run(["ccx", "-i", "part"], cwd=tmp_path, check=True, capture_output=True)
    moved = np.array(
        re.findall(r"^ +\d+ +(\S+) +(\S+) +(\S+)$", (tmp_path / "part.dat").read_text(), re.M),
        float,
    )
    block = (tmp_path / "part.frd").read_text().split("STRESS")[1].split("\n -3")[0]
    peak = max(abs(float(line[13:25])) for line in block.splitlines() if line.startswith(" -1"))
    path = edited(name, tmp_path, f'"{name}.geo"', '"part.inp"', "poisson = 0\n", "poisson = 0.3\n")
    found = outputs(path, tmp_path)
    assert found[displacement] == pytest.approx(np.abs(moved[:, axis]).max(), rel=1e-4)
    assert found[stress] == pytest.approx(peak, rel=0.01)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('on = "root"', 'on = "root"\nhold = [1, 3]', "free to move along x2"),
        ('on = "root"', 'on = "rot"', r"supports\[1\].on.*did you mean 'root'"),
        (
            "-100]",
            '"-lod"]\n[random]\nload = { support = [1, 2] }',
            r"loads\[1\].*did you mean 'load'",
        ),
        ("materials.beam", "materials.bean", "materials.bean.*did you mean 'beam'"),
        ("density = 7.85e-3", "", "outputs.mass.*density"),
        ("poisson = 0\n", "poisson = 0.7\n", "materials.beam.*poisson"),
        ("poisson = 0\n", "poisson = 0\ndispersion = 0.1\n", "correlation_length"),
        ("[model]", "[variables]\nlenght = [50, 90]\n[model]", "lenght.*did you mean 'length'"),
        ("[model]", 'minimize = "mean(sagg)"\n[model]', "minimize.*did you mean 'sag'"),
        ("component = 11", "component = 4", "outputs.bending.*11, 22"),
        ('"cantilever.geo"', '"beam.msh"', "beam.msh is missing"),
    ],
)
def test_a_mistake_is_named_before_any_solve(old, new, cause, command, tmp_path):
    status, text = command("run", edited("cantilever", tmp_path, old, new), "-o", "out")
    assert status == 1 and re.search(cause, text) and len(text.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_a_constant_that_the_script_overwrites_is_named():
    with pytest.raises(ValueError, match=r"DefineConstant\[height"):
        Geometry(MESHES / "bracket.geo").mesh({"height": 40})


def test_ranks_that_share_each_solve_agree_with_one_process(command, tmp_path):
    random = "poisson = 0.2\ndispersion = 0.2\ncorrelation_length = 10\n"
    path = edited(
        "cantilever",
        tmp_path,
        "poisson = 0\n",
        random,
        "[model]",
        "[model]\nmesh_check = false\nparameters = { length = 30 }",
    )
    alone = Study(path).model(tmp_path).model
    path.write_text(path.read_text().replace("[model]", "[model]\nranks = 2"))
    assert "mpiexec" in command("run", path, "-n", 2)[1]
    launch = [
        "mpiexec",
        "-n",
        "4",
        sys.executable,
        "-m",
        "plomfx",
        "run",
        path,
        "-n",
        "3",
        "-o",
        "out",
    ]
    subprocess.run(launch, check=True, timeout=200)
    runs = pd.read_csv("out/runs.csv")
    expected = pd.DataFrame([alone({"length": 30}, realization_rng(0, i)) for i in range(3)])
    pd.testing.assert_frame_equal(runs[list(expected)], expected, rtol=1e-4)
    assert json.loads((tmp_path / "out" / "result.json").read_text())["solves"] == 3
    (check,) = reported_checks("out")
    assert check["run"] == 0 and "no accelerator" in check["subject"]
    maps, offered = pyvista.read("out/maps.vtu"), []
    for i in range(3):
        solved = alone.solve({"length": 30}, realization_rng(0, i))
        stress = output_field(solved, Output(quantity="von_mises"))
        offered.append(solved.body.mesh.gather(stress))
    np.testing.assert_allclose(maps["von_mises_mean"], np.mean(offered, axis=0), rtol=2e-3)


def test_a_folder_stored_in_format_1_opens_whole_with_its_failures(tmp_path):
    stored = ROOT / "tests" / "fixtures" / "study-file-format-1.sqlite"
    shutil.copy(stored, tmp_path / "runs.sqlite")
    with pytest.raises(
        ValueError, match=r"order = 1 in \[model\] keeps linear cells\) has changed"
    ):
        Study(stored.with_name("cubes.toml")).run(tmp_path, [{}], 8)
    # Its runs were solved on the file's own linear cells.
    shutil.copy(stored.with_name("cubes.inp"), tmp_path)
    text = (
        stored.with_name("cubes.toml")
        .read_text()
        .replace("[model]", "[model]\norder = 1\nmesh_check = false")
    )
    (tmp_path / "cubes.toml").write_text(text)
    with pytest.warns(UserWarning, match="C3D8R"):
        result = Study(tmp_path / "cubes.toml").run(tmp_path, [{}], 8)
    assert list(result.failures) == [2] and result.runs["sag"].count() == 7
    assert "over 7 runs of the full model" in (tmp_path / "report.html").read_text()
