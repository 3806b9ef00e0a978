"""A study file's folder knows its model."""

import os
import shutil
import sqlite3
from pathlib import Path

import pandas as pd
import pytest

from plomfx.studies.user import Study
from tests.helpers import ROOT
from tests.runs import projects

project = projects.project

HEAD = "[variables]\nx = [0, 9]\n[model]\n"
PYTHON = 'python = "model.py"'


def python(expression, before=""):
    body = f"def simulate(inputs, rng): return {{'y': ({expression}) * inputs['x']}}"
    return {"model.py": f"import os, subprocess, sys\n{before}\n{body}"}


def run(project, xs=(1, 2), study="study.toml", folder="out"):
    """Run the model in this process, which is quicker than in one of its own."""
    project.forget_modules()
    return project.run(Study(study).model(folder), xs, folder)["y"].tolist()


# The last file of each holds the 17 that the test changes.
CASES = {
    "the function": (PYTHON, python("17")),
    "a helper": (PYTHON, python("helper.A", "import helper") | {"helper.py": "A = 17"}),
    "through sys.path": (
        PYTHON,
        python("helper.A", "sys.path.insert(0, '../lib'); import helper")
        | {"../lib/helper.py": "A = 17"},
    ),
    "imported in the run": (
        PYTHON,
        python("__import__('helper').A", "sys.path.insert(0, 'lib')") | {"lib/helper.py": "A = 17"},
    ),
    "data": (PYTHON, python("float(open('load.txt').read())") | {"load.txt": "17"}),
    "data read once": (PYTHON, python("A", "A = float(open('a/b').read())") | {"a/b": "17"}),
    "a program's data": (
        PYTHON,
        python("float(subprocess.getoutput('cat lo*'))") | {"load.txt": "17"},
    ),
    "a script by its path": (
        'command = ["sh", "$ROOT/solve.sh", "{{ x }}"]',
        {"solve.sh": "echo y = $((17 * $1))"},
    ),
    "a script on the PATH": (
        'command = ["solver", "{{ x }}"]',
        {"../bin/solver": "#!/bin/sh\necho y = $((17 * $1))"},
    ),
    "what a template names": (
        'command = ["sh", "deck"]\ntemplates = "deck"',
        {"deck": ". $ROOT/../a.inc\necho y = $((A * {{ x }}))", "../a.inc": ". $ROOT/../b.inc"}
        | {"../b.inc": "A=17"},
    ),
    "a listed folder": (
        'command = ["sh", "in/solve.sh", "{{ x }}"]\nfiles = "in"',
        {"in/solve.sh": "echo y = $((17 * $1))"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_changed_file_is_named_and_the_same_model_resumes(case, project):
    model, files = CASES[case]
    project.write({"study.toml": HEAD + model} | files)
    assert run(project) == [17, 34]
    project.write(files | {"notes.txt": "unrelated"})
    assert run(project, (1, 3)) == [17, 51]
    name, text = list(files.items())[-1]
    project.write({name: text.replace("17", "34")})
    with pytest.raises(ValueError, match=f"{Path(name).stem}.* changed .* --keep-runs"):
        run(project)


@pytest.mark.filterwarnings("error::UserWarning")
def test_comments_a_time_limit_and_a_move_change_nothing(project):
    files = CASES["data"][1] | {"study.toml": HEAD + PYTHON}
    project.write({f"a/{name}": text for name, text in files.items()})
    run(project, study="a/study.toml", folder="a/out")
    Path("a").rename("b")
    commented = f'"""A beam."""\n# In newtons.\n\n{files["model.py"]}  # linear'
    project.write({"b/model.py": commented, "b/study.toml": f"{HEAD}{PYTHON}\ntimeout = 9 # s"})
    assert run(project, (2, 3), "b/study.toml", "b/out") == [34, 51]
    project.write({"b/load.txt": "34"})
    with pytest.raises(ValueError, match=r"^load\.txt has changed"):
        run(project, study="b/study.toml", folder="b/out")


def test_the_command_keeps_scratch_files_apart_names_a_text_and_keeps_runs(command, project):
    model = """
        import pathlib, subprocess
        def simulate(inputs, rng):
            pathlib.Path("job.inp").write_text(str(inputs["x"]))
            subprocess.run(["cp", "job.inp", "job.out"])
            return {"y": float(open("job.out").read()) * float(open("a").read()), "note": "ok"}
        """
    project.write({"study.toml": HEAD + PYTHON, "model.py": model, "a": "1", "job.out": "7"})
    words = "run", "study.toml", "--spread", 3, "--workers", 1, "-o", "out"
    status, text = command(*words)
    assert status == 0 and "left out: 'note' (the text 'ok')" in text
    runs = pd.read_csv("out/runs.csv")
    assert runs["y"].equals(runs["x"]) and Path("job.out").read_text() == "7"
    assert float(Path("out/runs/00002/job.out").read_text()) == pytest.approx(runs["x"][2])
    project.write({"a": "1.0"})
    status, text = command(*words)
    assert status == 1 and "a has changed" in text and len(text.splitlines()) == 1
    assert command(*words, "--keep-runs")[0] == 0 and command(*words)[0] == 0
    assert sorted(os.listdir("out/runs")) == ["00000", "00001", "00002"]


def test_a_list_that_a_geometry_reads_is_known(project):
    from plomfx.runs.identity.fingerprint import Fingerprint

    shape = (
        'SetFactory("OpenCASCADE"); a() = ListFromFile("sizes.txt"); Box(1) = {0,0,0, a(0),1,1};'
    )
    tables = """
        [model]
        geometry = "bar.geo"
        mesh_check = false
        [materials.all]
        young = 1
        poisson = 0.3
        [[supports]]
        on = "wall"
        [[loads]]
        body_force = [0, 0, 1]
        [outputs]
        y = { quantity = "displacement" }
        """
    groups = 'Physical Surface("wall") = {1}; Physical Volume("bar") = {1}; Mesh.MeshSizeMin = 1;'
    project.write({"study.toml": tables, "bar.geo": f"{shape}\n{groups}\n", "sizes.txt": "2"})
    assert os.path.abspath("sizes.txt") in Fingerprint(Study("study.toml").model("out")).files


def test_a_script_edited_during_a_study_stops_it(project):
    script = "[ $1 = 2 ] && sed -i s/17/34/ $ROOT/load.inc\n. $ROOT/load.inc\necho y = $((A * $1))"
    model = CASES["a script by its path"][0]
    project.write({"study.toml": HEAD + model, "solve.sh": script, "load.inc": "A=17"})
    with pytest.raises(ValueError, match=r"load\.inc changed while the study was running"):
        run(project, (1, 2, 3))
    with sqlite3.connect("out/runs.sqlite") as store:
        assert store.execute("SELECT count(outputs) FROM runs").fetchone() == (1,)


def test_a_python_models_store_of_the_first_release_resumes_and_is_then_known_well(project):
    files = python("float(open('load.txt').read())") | {"load.txt": "17"}
    project.write({"study.toml": HEAD + PYTHON} | files)
    os.mkdir("out")
    shutil.copy(ROOT / "tests" / "fixtures" / "python-model-format-1.sqlite", "out/runs.sqlite")
    project.write({"model.py": files["model.py"].replace("*", "+")})
    with pytest.raises(ValueError, match=r"model\.py has changed"):
        run(project)
    project.write(files)
    with pytest.warns(UserWarning, match="knew less of a model"):
        assert run(project, (1, 2, 3)) == [17, 34, 51]
    assert project.run(Study("study.toml").model("out"))["batch"].tolist() == [0, 0, 1]
    project.write({"load.txt": "34"})
    with pytest.raises(ValueError, match=r"load\.txt has changed"):
        run(project)
