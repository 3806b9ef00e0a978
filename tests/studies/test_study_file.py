import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plomfx
from plomfx.studies.user import Study
from plomfx.studies.user.statements import parse_constraint

STUDY = """
minimize = "mean(cost)"
budget = 60
[variables]
x = [0, 1]
[random]
noise = { distribution = "norm", scale = 0.01 }
[model]
python = "model.py:simulate"
"""
MODEL = """
import ctypes, time
def simulate(inputs, rng):
    x = inputs["x"]
    {}
    return {{"cost": 1 + (x - 0.3) ** 2 + inputs["noise"]}}
"""


def write(study=STUDY, statement="pass"):
    Path("study.toml").write_text(study)
    Path("model.py").write_text(MODEL.format(statement))


def result():
    return json.loads(Path("results/study/result.json").read_text())


def test_the_calculix_example_meets_its_limit_by_beam_theory(command):
    assert command("init", "command")[0] == 0
    assert command("optimize", "study.toml", "--budget", 110)[0] == 0
    runs = pd.read_csv("results/study/runs.csv")
    theory = 4 * runs["load"] * 500**3 / (runs["young"] * runs["width"] * runs["depth"] ** 3)
    # Shear adds under 1 %, and the clamp stiffens a wide beam by less than plane strain would.
    assert (runs["sag"] / theory).between(1 - 0.3**2, 1.01).all()
    assert result()["feasible"] and result()["design"]["depth"] > 38
    assert "exists already" in command("init", "command")[1]


def test_the_python_example_runs_whole_numbers_and_propagates(command):
    command("init", "python")
    status, text = command("run", "study.toml", "--at", "Coils=6", "-n", 50)
    summary = pd.read_csv("results/study-run/summary.csv").set_index("statistic")
    assert status == 0 and "coils = 6" in text
    assert abs(summary["value"]["mean(force)"] - 200) < 4 * 20 / np.sqrt(50)
    assert command("run", "study.toml", "--spread", 12, "-o", "spread")[0] == 0
    runs = pd.read_csv("spread/runs.csv")
    assert runs["coils"].dtype.kind == "i" and runs["force"].is_unique and len(runs) == 12


def test_the_bracket_example_checks_and_solves(command):
    command("init")
    path = Path("study.toml")
    path.write_text(path.read_text().replace("[model]\n", "[model]\nmesh_check = false\n"))
    assert command("run", "study.toml", "--at", "thickness=8", "-n", 2)[0] == 0
    runs = pd.read_csv("results/study-run/runs.csv")
    volume = 30 * (8 * 122 + 36 * (1 - np.pi / 4)) - np.pi * 49 * 8
    np.testing.assert_allclose(runs["mass"], 2.7e-3 * volume, rtol=1e-3)
    assert Path("results/study-run/fields.vtu").exists()


def test_suggestions_lead_a_table_to_a_verified_optimum(command, rng):
    command("init", "table")
    Path("runs.csv").unlink()
    for _ in range(20):
        if "No more runs" in command("suggest", "study.toml", "-n", 20)[1]:
            break
        batch = pd.read_csv("next.csv")
        heat, pressure, noise = (
            batch["temperature"],
            batch["pressure"],
            rng.normal(size=(2, len(batch))),
        )
        batch["strength"] = (
            60 - ((heat - 235) / 15) ** 2 - ((pressure - 100) / 20) ** 2 + 0.6 * noise[0]
        )
        batch["warp"] = 0.2 + (heat - 180) / 250 + (pressure - 40) / 400 + 0.02 * noise[1]
        batch.to_csv("next.csv", index=False)
        assert "not in the table yet" in command("suggest", "study.toml")[1]
        batch.to_csv("runs.csv", index=False, mode="a", header=not Path("runs.csv").exists())
    assert "overwrite" in command("optimize", "study.toml", "-o", ".")[1]
    assert command("optimize", "study.toml")[0] == 0
    assert result()["feasible"] and result()["verification_solves"] >= 30
    assert result()["objective"]["value"] > 58.3


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("x < 0.8 or 1 / 0", "ZeroDivisionError"),
        ("x < 0.9 or ctypes.string_at(0)", "Segmentation fault"),
        ("x < 0.9 or time.sleep(60)", "time limit of 0.5 s"),
        ("x = x if x < 0.8 else float('nan')", "cost = nan"),
    ],
)
def test_a_run_that_fails_is_recorded_with_its_log_and_the_study_goes_on(statement, cause, command):
    write(STUDY + "timeout = 0.5\n", f"print('solving at', x); {statement}")
    assert command("optimize", "study.toml", "--workers", 1)[0] == 0
    log = Path("results/study/failures.log").read_text()
    assert (
        cause in log
        and "solving at" in log
        and cause in Path("results/study/report.html").read_text()
    )
    assert result()["design"]["x"] == pytest.approx(0.3, abs=0.1) and result()["failed_solves"] > 0


def test_if_the_first_runs_all_fail_it_stops_and_the_mended_model_runs_in_the_same_folder(command):
    write(statement="import absent")
    status, text = command("optimize", "study.toml")
    assert status == 1 and "No module named 'absent'" in text and 'model.py", line 5' in text
    write()
    assert command("optimize", "study.toml")[0] == 0 and result()["failed_solves"] == 0


def test_suggestions_have_the_columns_of_the_table_in_its_order(command):
    command("init", "table")
    table = pd.read_csv("runs.csv")[["warp", "pressure", "strength", "temperature"]]
    table.rename(columns=str.upper).assign(note="a")[["note", *table.columns.str.upper()]].to_excel(
        "runs.xlsx", index=False
    )
    Path("study.toml").write_text(
        Path("study.toml").read_text().replace('"runs.csv"', '"runs.xlsx"')
    )
    assert command("suggest", "study.toml", "-n", 3, "-o", "next.xlsx")[0] == 0
    batch = pd.read_excel("next.xlsx")
    assert list(batch) == ["note", *table.columns.str.upper(), "stage", "realization", "failure"]
    assert batch["WARP"].isna().all() and batch["PRESSURE"].between(40, 120).all()


def test_runs_that_failed_in_an_outage_can_be_repeated(command):
    write(statement="import os; assert inputs['noise'] < 0 or not os.path.exists('outage')")
    Path("outage").touch()
    assert "failed" in command("run", "study.toml", "-n", 12)[1]
    Path("outage").unlink()
    status, text = command("run", "study.toml", "-n", 12, "--retry-failed")
    assert status == 0 and "failed" not in text, text
    assert not Path("results/study-run/failures.log").exists()


def test_a_changed_model_makes_the_runs_stale(command):
    write(statement="import helper")
    Path("helper.py").write_text("")
    assert command("run", "study.toml", "-n", 3)[0] == 0
    Path("helper.py").write_text("factor = 2")
    assert "helper.py has changed" in command("run", "study.toml", "-n", 3)[1]
    Path("helper.py").write_text("")
    write(STUDY.replace("0.01", "0.02"), "import helper")
    assert "[random] has changed" in command("run", "study.toml", "-n", 3)[1]


def test_values_reach_a_command_as_arguments_and_not_through_a_shell(command):
    words = [sys.executable, "echo.py", "{{ x:.3f }}", "$(touch made); {{seed}}"]
    write(
        STUDY.replace(
            'python = "model.py:simulate"',
            f'command = {json.dumps([*words, "{{noise}}"])}\nfiles = "echo.py"',
        )
    )
    Path("echo.py").write_text(
        "import sys\nprint('cost =', sys.argv[1])\nprint('size:', len(sys.argv), '\\nfortran "
        "1.5D+02')"
    )
    assert command("run", "study.toml", "--at", "x=0.12345", "-n", 2)[0] == 0
    runs = pd.read_csv("results/study-run/runs.csv")
    assert runs[["cost", "size", "fortran"]].to_numpy().tolist() == [[0.123, 4, 150]] * 2
    assert not list(Path().rglob("made"))


def test_two_objectives_give_a_front_with_a_report(command):
    write(STUDY.replace("budget = 60", 'maximize = "mean(gain)"\nbudget = 150'))
    Path("model.py").write_text(
        Path("model.py").read_text().replace('{"cost"', '{"gain": x, "cost"')
    )
    assert command("optimize", "study.toml")[0] == 0
    front = pd.read_csv("results/study/front.csv")
    np.testing.assert_allclose(front["x"], np.linspace(0.3, 1, 6), atol=0.06)
    assert "Pareto" in Path("results/study/report.html").read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("budget", "budgit", "did you mean 'budget'"),
        ("budget = 60", 'budget = "many"', "budget: should be a valid integer"),
        ("python =", "pyton =", "model: there is no key 'pyton'; did you mean 'python'"),
        ("[model]", "[model]\nbudget = 9", "above the first"),
        ("mean(", "maen(", "minimize: .*did you mean 'mean'"),
        ("mean(cost)", "quantile(cost)", r"quantile\(NAME, probability\)"),
        ("[0, 1]", "[1, 0]", "bounds of 'x'"),
        ("[0, 1]", "[0.5]", r"variables.x: should be \[low, high\]"),
        ('"norm"', '"nrom"', "random.noise: .*did you mean 'norm'"),
        ("scale = 0.01", "scale = -1", "random.noise: .*range"),
        ("scale = 0.01", "sale = 1", "did you mean 'scale'"),
        ("model.py", "absent.py", "absent.py is missing"),
        ("[variables]", "[variables", "not valid TOML.*line 4"),
        ('python = "model.py:simulate"', 'command = ["no-such-solver"]', "no-such-solver"),
    ],
)
def test_a_mistake_is_named_in_one_line_before_any_run(old, new, cause, command):
    write(STUDY.replace(old, new))
    status, text = command("optimize", "study.toml")
    assert status == 1 and re.search(cause, text) and len(text.splitlines()) == 1
    assert not Path("results").exists()


def test_a_file_as_people_save_it_reads_the_same_and_runs_no_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write()
    Path("model.py").write_text("open('made', 'w')")
    clean = Study("study.toml")
    untidy = (
        STUDY.replace("minimize", "Minimize")
        .replace("[model]", "[MODEL]")
        .replace("mean(", " Mean ( ")
    )
    Path("study.toml").write_bytes(untidy.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Study("study.toml").problem == clean.problem and not Path("made").exists()


@given(st.floats(0.001, 0.999), st.floats(-1e9, 1e9), st.sampled_from(["a", "sag, mm", "σ (MPa)"]))
def test_a_constraint_reads_back_from_its_text(probability, limit, name):
    for statistic in (
        plomfx.cvar(name, probability),
        plomfx.exceedance(name, limit),
        plomfx.std(name),
    ):
        read = parse_constraint(str(statistic >= limit))
        assert (
            read.statistic == statistic and read.limit == pytest.approx(limit) and not read.is_upper
        )
