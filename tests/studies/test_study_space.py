import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from plomfx.studies.user import Study
from plomfx.studies.user.designs import completed

SPACE = """
minimize = "mean(cost)"
rules = ["a + b == 1", "alloy != 'brass' or a <= 0.3"]
budget = 40
[variables]
alloy = { choices = ["steel", "brass"] }
a = { low = 0, high = 1, step = 0.1 }
b = [0, 1]
c = { low = 1e-4, high = 1, log = true }
n = 3
"""
PYTHON = '[model]\npython = "model.py:simulate"'
MODEL = """
from math import log10
def simulate(x, rng):
    base = {"steel": 2, "brass": 1}[x["alloy"]] * len(range(x["n"]))
    return {"cost": base + 9 * (x["b"] - 0.5) ** 2 + log10(x["c"] / 1e-3) ** 2}
"""


def write(text):
    Path("study.toml").write_text(text)
    Path("model.py").write_text(MODEL)


def test_a_study_file_is_searched_within_its_space(command):
    write(SPACE + PYTHON)
    status, text = command("optimize", "study.toml", "--workers", 1)
    design = json.loads(Path("results/study/result.json").read_text())["design"]
    runs = pd.read_csv("results/study/runs.csv")
    assert status == 0 and "alloy = 'brass'" in text
    assert design == {"a": 0.3, "b": 0.7, "c": pytest.approx(1e-3, 0.5), "n": 3, "alloy": "brass"}
    assert (
        np.allclose(runs["a"] + runs["b"], 1) and runs["a"][runs["alloy"] == "brass"].max() == 0.3
    )


def test_a_command_receives_labels_from_a_table_of_designs(command):
    write(SPACE + '[model]\ncommand = ["echo", "cost = {{ n }}{{ a }}\\n{{ alloy }} = {{ c }}"]')
    Path("designs.csv").write_text("a,b,c,Alloy\n0.2,0.8,0.5,Brass\n0.9,0.1,0.25,steel\n")
    assert command("run", "study.toml", "--designs", "designs.csv", "--workers", 1)[0] == 0
    runs = pd.read_csv("results/study-run/runs.csv")
    assert runs["cost"].tolist() == [30.2, 30.9]
    assert runs["brass"][0] == 0.5 and runs["steel"][1] == 0.25


def test_designs_to_run_are_completed_within_the_rules(command):
    write(SPACE + PYTHON)
    study = Study("study.toml")
    (design,) = completed(study.space, [{"Alloy": "brass", "c": "0.012345678901234567"}])
    assert design == {"a": 0.3, "b": 0.7, "c": 0.012345678901234567, "n": 3, "alloy": "brass"}
    status, text = command("run", "study.toml", "--at", "a=0.5", "--at", "b=0.6")
    assert status != 0 and "breaks the rule 'a + b == 1'" in text
    few, many = study.spread(5), study.spread(300)
    assert many[:5] == few and all(abs(x["a"] + x["b"] - 1) < 1e-9 for x in many)


def test_a_choice_reaches_the_geometry_and_the_material(command):
    Path("bar.geo").write_text("""
        SetFactory("OpenCASCADE"); DefineConstant[section = "thin"];
        width = StrCmp(section, "wide") ? 1 : 2;
        Box(1) = {0, 0, 0, 2, width, 1};
        Physical Volume("bar") = {1}; Physical Surface("wall") = {1}; Physical Surface("tip") = {2};
        Mesh.MeshSizeMin = 1;
    """)
    write("""
        [variables]
        section = { choices = ["thin", "wide"] }
        alloy = { choices = ["steel", "titanium"] }
        [model]
        geometry = "bar.geo"
        mesh_check = false
        [materials.bar]
        young = "200 if alloy == 'steel' else 100"
        poisson = 0
        [[supports]]
        on = "wall"
        [[loads]]
        on = "tip"
        force = [1, 0, 0]
        [outputs]
        stretch = { quantity = "displacement", on = "tip", component = 1 }
    """)
    assert command("run", "study.toml", "--spread", 4, "--workers", 1)[0] == 0
    runs = pd.read_csv("results/study-run/runs.csv")
    area, young = 1 + (runs["section"] == "wide"), 100 * (1 + (runs["alloy"] == "steel"))
    assert np.allclose(runs["stretch"], 2 / (area * young), rtol=1e-4)
    assert not runs.duplicated(["section", "alloy"]).any()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("a + b == 1", "a + b == 3", "no design was found"),
        ("'brass' or", "'bras' or", "did you mean 'brass'"),
        ("step = 0.1", "choices = [1, 2]", "does not go with 'choices'"),
        ("low = 1e-4, ", "", "the key low is missing"),
        ('{ choices = ["steel", "brass"] }', '["steel", "brass"]', "{ choices = [...] }"),
    ],
)
def test_a_mistake_in_the_space_is_named_before_any_run(old, new, cause, command):
    write(SPACE.replace(old, new) + PYTHON)
    status, text = command("optimize", "study.toml")
    assert status != 0 and cause in text and not Path("results").exists()


def test_labels_like_numbers_and_whole_steps_reach_a_command_as_written(command):
    write("""
        rules = ["n <= most"]
        [variables]
        grade = { choices = ["304", "007", "NA"] }
        n = { low = 2, high = 12, step = 2 }
        [model]
        command = ["echo", "cost = {{ n }}1\\ng{{ grade }} = 1"]
        parameters = { most = 8 }
    """)
    Path("designs.csv").write_text("grade,n\n007,2\nNA,4\n304,8\n")
    assert command("run", "study.toml", "--designs", "designs.csv", "--workers", 1)[0] == 0
    runs = pd.read_csv("results/study-run/runs.csv", dtype=str, keep_default_na=False)
    assert runs["grade"].tolist() == ["007", "NA", "304"] and {"g007", "gNA"} < set(runs)
    assert runs["n"].tolist() == ["2", "4", "8"]
    assert runs["cost"].astype(float).tolist() == [21, 41, 81]
    status, text = command("run", "study.toml", "--at", "n=10")
    assert status != 0 and "breaks the rule 'n <= 8'" in text
