"""The report of a study file: its units, and the run that it draws."""

import hashlib
import html
import re
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
import pyvista

from plomfx.studies.user import Study
from plomfx.studies.user.part import fields
from plomfx.studies.user.schema import StudyFile
from tests.helpers import ROOT

#: Two unit cubes along x. Each case gives them a uniform stress.
PART = """
title = "Two <cubes>"
units = { Length = "mm", force = "N", strength = "MPa" }
constraints = ["mean(sag) <= 100", "exceedance(ratio, 1) <= 0.2"]
[random]
pull = { support = [5, 15] }
weight = { support = [2.5, 7.5] }
strength = { support = [20, 30] }
[model]
geometry = "cubes.inp"
mesh_check = false
[materials.all]
young = 1000
poisson = 0
[[supports]]
on = "wall"
[[loads]]
case = "end"
on = "end"
force = ["pull * cos(0)", 0, 0]
[[loads]]
case = "<body>"
on = "end"
force = ["-2 * weight", 0, 0]
[outputs]
sag = { quantity = "displacement" }
peak = { quantity = "von_mises" }
ratio = { expression = "peak / strength" }
"""


def units_of(given):
    return StudyFile.model_validate(tomllib.loads(PART) | {"units": given})


@pytest.mark.parametrize(
    ("length", "force", "stress"),
    [("mm", "N", "MPa"), ("m", "N", "Pa"), ("in", "kip", "ksi"), ("cm", "kgf", "kgf/cm²")],
)
def test_units_follow_from_length_and_force(length, force, stress):
    content = units_of({"length": length, "FORCE": force})
    assert content.named_units == {"pull": force, "sag": length, "peak": stress, "strength": stress}
    assert content.unit_of("moment") == f"{force} {length}" and not content.unit_of("ratio")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"stress": "Pa"}, "stresses are in MPa, not in Pa"),
        ({"pull": "kN"}, "pull is in N, not in kN"),
        ({"strenght": "MPa"}, "did you mean 'strength'"),
    ],
)
def test_units_that_cannot_be_right_are_refused(more, message):
    with pytest.raises(ValueError, match=message):
        units_of({"length": "mm", "force": "N"} | more)


def run(folder, text, count):
    shutil.copy(ROOT / "tests/fixtures/cubes.inp", folder)
    (folder / "study.toml").write_text(text)
    result = Study(folder / "study.toml").run(folder / "out", [{}], count, workers=1)
    return result, (folder / "out/report.html").read_text()


@pytest.mark.filterwarnings("ignore:The file's C3D8R")
def test_the_picture_is_a_labelled_run_at_the_limiting_quantile(tmp_path, monkeypatch):
    result, source = run(tmp_path, PART, 25)
    page, runs = html.unescape(source), pd.read_csv(tmp_path / "out/runs.csv")
    shown = runs.loc[int(re.search(r"Run (\d+) of runs.csv", page)[1])]
    rank = (runs["ratio"] >= shown["ratio"]).sum()
    assert rank in (5, 6) and f"the {rank}th highest of 25 runs" in page
    assert f"pull = {shown['pull']:.4g} N" in page and f"peak = {shown['peak']:.4g} MPa" in page

    mesh = pyvista.read(tmp_path / "out/fields.vtu")
    assert mesh["von_mises"].max() == pytest.approx(shown["peak"], rel=1e-5)
    assert mesh["von_mises_end"] == pytest.approx(shown["pull"], rel=1e-5)
    assert mesh["stress__body_"][:, 0] == pytest.approx(-2 * shown["weight"], rel=1e-5)
    pulled = np.sum(runs["pull"] > 2 * runs["weight"])
    assert 0 < pulled < 25 and f"end in {pulled}" in page and f"<body> in {25 - pulled}" in page

    assert "<h1>Two &lt;cubes&gt;</h1>" in source and source.count("<body>") == 1
    assert hashlib.sha256((tmp_path / "cubes.inp").read_bytes()).hexdigest() in page
    assert re.search(r"mean\(sag\) .* mm", str(result))

    # Other labels keep the runs, and a picture that fails costs nothing else.
    monkeypatch.setattr(fields, "scene", lambda *_, **__: 1 / 0)
    with pytest.warns(UserWarning, match="lacks the section 'The hot spot'"):
        again, page = run(tmp_path, PART.replace("mm", "inch").replace("Two", "2"), 25)
    assert again.runs.equals(result.runs) and (tmp_path / "out/fields.vtu").exists()
    assert "ZeroDivisionError" in page and "holds" in page and "inch" in page
