"""What a part's study says of the slips that a newcomer makes."""

import json

import pytest

from plomfx.studies.user import Study

SCRIPT = """SetFactory("OpenCASCADE");
Rectangle(1) = {0, 0, 0, 50, 10};
Physical Surface("part") = {1};
"""
STUDY = """
maps = false
constraints = ["mean(u) <= 1"]
random.F = { distribution = "normal", mean = 1000, dispersion = 0.05 }
model = { geometry = "strip.geo", plane = "stress", thickness = 1, mesh_check = false }
materials.part = { young = 200e3, poisson = 0 }
supports = [{ on = { plane = "x = 0" } }]
loads = [{ on = { plane = "x = 50" }, force = ["-F", 0] }]
[outputs]
u = { quantity = "displacement" }
volume = { quantity = "volume" }
"""


def study(folder, old, new):
    assert old in STUDY
    (folder / "strip.geo").write_text(SCRIPT)
    (folder / "study.toml").write_text(STUDY.replace(old, new))
    return Study(folder / "study.toml")


def test_a_modulus_in_the_wrong_unit_is_named_everywhere(tmp_path):
    result = study(tmp_path, "200e3", "200").run(tmp_path / "out", [{}], 3, workers=1)
    notice = result.notices[0]
    assert f"strains reach {result.runs['F'].max() / 10 / 200:.3g}" in notice and "units" in notice
    assert notice in str(result) and "no scatter" in str(result)
    assert notice in json.loads((tmp_path / "out/result.json").read_text())["notices"]
    assert "Linear elasticity does not hold" in (tmp_path / "out/report.html").read_text()


def test_a_translation_is_no_distortion_and_a_name_takes_any_case(tmp_path):
    old = '} }]\nloads = [{ on = { plane = "x = 50" }, force = ["-F"'
    new = old.replace("} }]", "}, displacement = [500, 0] }]").replace("-F", "-f")
    part = study(tmp_path, old, new).model(tmp_path).model
    assert part({"F": 1000}, None)["u"] == pytest.approx(500, rel=1e-3)
    assert part.distortion == pytest.approx(100 / 200e3, rel=0.05)


def test_a_dispersion_in_per_cent_is_noticed(tmp_path):
    assert not study(tmp_path, "0.05", "0.9").random.notices
    assert "For 15 %, write 0.15" in study(tmp_path, "0.05", "15").random.notices[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("poisson", "nu", "did you mean 'poisson'"),
        ("young", "E", "did you mean 'young'"),
        ("normal", "Gauss", "did you mean 'normal'"),
        ("supports =", "#", r"this file has no \[\[supports\]\]"),
        ('"-F", 0', '"-F", 0, 0, 0', "should have at most 3 items, not 4$"),
        ('plane = "x = 50"', "box = [0, 0, 0, 1, 1, 1]", "two opposite corners"),
        ("[outputs]", '[outputs]\nstatistics = ["mean(u)"]', "must stand above"),
        ("mean(u) <= 1", "u >= 1", r"'quantile\(u, 0.05\) >= 1'"),
        ('quantity = "volume"', 'expression = "f0(u)"', "there are abs, .* min, max"),
        ('"displacement"', '"displacement", at = [-30, 0.01]', r"\(-30, 0.01\) is 30 outside"),
    ],
)
def test_a_slip_is_named(old, new, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        study(tmp_path, old, new).model(tmp_path)
