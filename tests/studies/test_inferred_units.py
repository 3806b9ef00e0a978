"""The units that follow from how inputs and outputs are used."""

from plomfx.studies.user.schema import read_study_file

PART = """
units = { length = "mm", force = "N" }
statistics = ["exceedance(ratio, 1)", "exceedance(scaled, 250)"]
model = { geometry = "part.geo", parameters = { a = 1, b = 1, c = 1, r = 1, k = 1, yields = 1 } }
materials.all = { young = 1, poisson = 0 }
supports = [{ on = "left" }]
loads = [{ on = "right", force = ["-cos(r / 2) * (a + b)", "1000 * c", 0] }]
[outputs]
stress = { quantity = "von_mises" }
R = { quantity = "reaction" }
room = { quantity = "volume" }
ratio = { expression = "stress / yields" }
scaled = { expression = "stress / k" }
reserve = { expression = "yields - stress" }
shifted = { expression = "stress + 10" }
"""


def test_terms_of_a_load_or_a_sum_share_a_unit_and_factors_do_not(tmp_path):
    (tmp_path / "study.toml").write_text(PART)
    units = read_study_file(tmp_path / "study.toml").named_units
    assert [*map(units.of, ["a", "b", "R", "room"])] == ["N", "N", "N", "mm³"]
    assert units.of("yields") == units.of("reserve") == "MPa"
    assert not any(map(units.of, ["c", "r", "k", "ratio", "scaled", "shifted"]))
