"""The choice of solver in each study, and the check that its folder reports."""

import json
import shutil
from functools import partial
from pathlib import Path

import meshio
import numpy as np
import pytest

import plomfx
from benchmarks.solver_agreement import difference, implant_outputs, plate_outputs
from plomfx.checks import collecting_checks
from plomfx.studies import implant
from plomfx.studies.interphase import Nanocomposite
from plomfx.studies.plate import Plate
from plomfx.studies.plate.model import StoredSolves
from plomfx.studies.rve import RandomCube
from plomfx.studies.user import Study
from tests.helpers import ROOT
from tests.studies.reports import reported_checks

CANTILEVER = ROOT / "meshes" / "cantilever.toml"
#: Each model as its stored fixtures have it, with their design.
MODELS = {
    "implant": (partial(implant.Implant, (1, 10, 10)), {"a": 0.2, "b": 0.86}),
    "rve": (RandomCube, {"length": 0.4}),
    "plate": (lambda **how: StoredSolves(Plate((0.3, 0.3, 0.1), (4, 4, 2), **how), Path()), {}),
    "interphase": (
        partial(Nanocomposite, cell_size=1.5),
        {"dispersion": 0.2, "radial_length": 0.5, "angular_length": 3.5},
    ),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("outputs", "cells"), [(implant_outputs, (2, 50, 50)), (plate_outputs, (12, 12, 3))]
)
def test_every_solver_gives_the_same_outputs(outputs, cells, seed):
    exact = outputs(seed, cells=cells, solver="direct")
    for solver in ("auto", "dolfinx"):
        with collecting_checks() as checks:
            assert difference(outputs(seed, cells=cells, solver=solver), exact) < 1e-4
        assert ["no accelerator" in x.subject for x in checks] == [solver == "dolfinx"]


@pytest.mark.parametrize("stored", ["by-description", "by-parts"])
@pytest.mark.parametrize("name", MODELS)
def test_a_folder_from_before_the_choice_resumes_under_another_solver(
    name, stored, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests" / "fixtures" / "models" / f"{name}-{stored}.sqlite", "runs.sqlite")
    model, design = MODELS[name]
    result = plomfx.propagate(model(solver="direct"), design, 3, folder=".", workers=1)
    # The first run that is made now is checked, so the two stored ones were not repeated.
    ((run, _, check),) = result.checks
    assert run == 2 and "direct" in check.subject and check.value < 1e-9


@pytest.mark.parametrize("name", MODELS)
def test_a_model_refuses_an_unknown_solver_as_it_is_made(name):
    with pytest.raises(ValueError, match=r"'mumps'.*auto, dolfinx, direct"):
        MODELS[name][0](solver="mumps")


@pytest.mark.parametrize(
    "words",
    [[x] for x in MODELS] + [["run", CANTILEVER], ["optimize", CANTILEVER]],
    ids=lambda words: words[0],
)
def test_a_command_refuses_an_unknown_solver_in_one_line(words, command, tmp_path):
    status, text = command(*words, "--solver", "mumps", "-o", "out")
    assert status == 2 and len(text.splitlines()) == 1 and "'auto', 'dolfinx', 'direct'" in text
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["python", "command", "table"])
def test_a_model_without_finite_elements_takes_no_solver(kind, command):
    command("init", kind)
    status, text = command("optimize", "study.toml", "--solver", "direct")
    assert status == 1 and "finite elements" in text and repr(kind) in text
    path = Path("study.toml")
    path.write_text(path.read_text().replace("[model]\n", '[model]\nsolver = "direct"\n'))
    assert f"'solver' does not go with '{kind}'" in command("optimize", path)[1]
    assert not Path("results").exists()


def test_the_quick_implant_runs_to_its_report_without_an_accelerator(command, monkeypatch):
    monkeypatch.setattr(implant.model, "QUICK_CELLS", (1, 12, 12))
    words = [
        "implant",
        "--quick",
        "--solver",
        "dolfinx",
        "--budget",
        "30",
        "--workers",
        "1",
        "-o",
        "out",
    ]
    assert command(*words)[0] == 0
    (check,) = reported_checks("out")
    assert "no accelerator" in check["subject"] and check["value"] < 1e-4
    assert json.loads(Path("out", "result.json").read_text())["model"]["solver"] == "dolfinx"


def test_the_command_overrides_the_files_solver_and_resumes_its_folder(command, tmp_path):
    path = bar(tmp_path, 'solver = "auto"', poisson=0.3)
    plomfx.propagate(Study(path).model("out"), {}, 1, random_state=0, folder="out", workers=1)
    assert command("run", path, "-n", 2, "-o", "out", "--workers", 1, "--solver", "Direct")[0] == 0
    first, second = reported_checks("out")
    assert (first["run"], second["run"]) == (0, 1)
    assert "multigrid accelerator" in first["subject"] and "direct" in second["subject"]


def test_each_model_of_a_study_file_has_its_own_solver_unless_one_is_given(tmp_path):
    path = bar(tmp_path, 'solver = "direct"\n[cheap_model]\ngeometry = "bar.geo"', poisson=0.3)
    for given, expected in {None: ["direct", "auto"], "dolfinx": ["dolfinx"] * 2}.items():
        study = Study(path, solver=given)
        assert [
            study.model("out", x).model.setting({}).model.solver for x in ("model", "cheap_model")
        ] == expected
    with pytest.raises(ValueError, match=r"'mumps'.*auto, dolfinx, direct"):
        Study(path, solver="mumps")
    with pytest.raises(ValueError, match=r"model\.solver.*'auto', 'dolfinx' or 'direct'"):
        Study(bar(tmp_path, 'solver = "mumps"', poisson=0.3))


def test_a_nearly_incompressible_bar_is_solved_by_default(tmp_path):
    found = Study(bar(tmp_path, "", poisson=0.4999)).model("out").model({}, None)
    assert found == pytest.approx({"longer": 4 / 100, "thinner": 0.4999 / 100}, rel=1e-5)


def test_a_plate_a_thousandth_as_thick_as_long_is_solved_by_default(tmp_path):
    inputs = {"width": 100, "depth": 0.1}
    found = Study(CANTILEVER).model(tmp_path).model(inputs, None)
    assert found["sag"] == pytest.approx(100 * 100**3 / (3 * 200e3 * 100 * 0.1**3 / 12), rel=1e-3)


def test_a_mesh_in_two_dimensions_is_refused_in_the_words_of_the_study_file(tmp_path):
    path = bar(tmp_path, "", poisson=0.3)
    meshio.write_points_cells(
        tmp_path / "flat.vtu", np.eye(3) * [1, 1, 0], {"triangle": [[0, 1, 2]]}
    )
    path.write_text(path.read_text().replace("bar.geo", "flat.vtu"))
    with pytest.raises(ValueError, match=r"flat\.vtu has only triangle cells.* plane ="):
        Study(path).model("out")


def bar(folder, keys, poisson):
    """Write the study of a bar in uniform tension, on three planes of symmetry."""
    (folder / "bar.geo").write_text("""
        SetFactory("OpenCASCADE");
        Box(1) = {0, 0, 0, 4, 1, 1};
        Physical Volume("bar") = {1};
        Physical Surface("x1") = {1}; Physical Surface("x2") = {3}; Physical Surface("x3") = {5};
        Physical Surface("end") = {2};
        Mesh.MeshSizeMax = 0.2; Mesh.ElementOrder = 2;
    """)
    (folder / "bar.toml").write_text(f"""
        supports = [{{on = "x1", hold = [1]}}, {{on = "x2", hold = [2]}}, {{on = "x3", hold = [3]}}]
        loads = {{on = "end", traction = [1, 0, 0]}}
        materials.bar = {{young = 100, poisson = {poisson}}}
        outputs.longer = {{quantity = "displacement", component = 1}}
        outputs.thinner = {{quantity = "displacement", component = 2}}
        [model]
        geometry = "bar.geo"
        mesh_check = false
        {keys}
    """)
    return folder / "bar.toml"
