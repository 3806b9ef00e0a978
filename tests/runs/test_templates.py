"""Values reach a solver's input intact, and every other byte stays as it was."""

import math
import re
import unicodedata
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx.runs.commands.templates import Template, format_value

FLOATS = st.floats(-1e300, 1e300, allow_subnormal=False)
CUBE = """*NODE, NSET=N
{nodes}
*ELEMENT, TYPE=C3D8, ELSET=E
1,1,2,4,3,5,6,8,7
*MATERIAL, NAME=M
*ELASTIC
1000, 0
*BOUNDARY
1,1,3
2,1,3
3,1,3
4,1,3
*SOLID SECTION, ELSET=E, MATERIAL=M
*STEP
*STATIC
*DLOAD
1, P2, PLACEHOLDER
*NODE PRINT, NSET=N
U
*END STEP
""".format(nodes="\n".join(f"{i + 1},{i % 2},{i // 2 % 2},{i // 4}" for i in range(8)))


def runs():
    return pd.read_csv("results/study-run/runs.csv")


@pytest.mark.parametrize("placeholder", ["{{ p }}", "{{ p:.16e }}"])
def test_calculix_gets_a_small_negative_pressure_whole(placeholder, command):
    Path("cube.inp").write_text(CUBE.replace("PLACEHOLDER", placeholder))
    Path("study.toml").write_text(
        "[random]\np = { support = [-3e-11, -1e-11] }\n"
        '[model]\ncommand = ["ccx", "-i", "cube"]\ntemplates = "cube.inp"\nresults = "cube.dat"\n'
        "patterns.lift = '^ +8 +\\S+ +\\S+ +(\\S+)'"
    )
    assert command("run", "study.toml", "-n", 3, "--workers", 1)[0] == 0
    assert runs()["lift"].tolist() == pytest.approx(-runs()["p"] / 1000, rel=1e-6, abs=0)


@settings(max_examples=500)
@given(FLOATS)
def test_a_bare_value_fits_20_characters_with_a_point_and_13_digits(value):
    text = format_value(value, "")
    assert len(text) <= 20 and "." in text and math.isclose(float(text), value, rel_tol=1e-12)
    assert float(text) == value or len(repr(value)) > 18


@settings(max_examples=300)
@given(FLOATS.filter(lambda x: 1e-9 < abs(x) < 1e9), st.sampled_from(["8", "10", "<16", "10.4f"]))
def test_a_width_is_filled_exactly(value, layout):
    text, width = format_value(value, layout), int(re.search(r"\d+", layout)[0])
    assert len(text) == width and "." in text
    assert float(text) == pytest.approx(
        value, rel=10.0 ** (7 - width) / 2, abs=5e-5 * ("f" in layout)
    )


def test_an_explicit_format_is_pythons():
    for layout in (".6g", "1.3f", "8.6e", "+.2E", "12.4f", "010.2f"):
        assert format_value(-1234.5678, layout) == format(-1234.5678, layout)


def test_whole_inputs_arrive_whole_and_others_with_a_point(command):
    Path("deck").write_text("{{ ribs }} {{ steps }} {{ cracks }} {{ size }} {{ x }} {{ size:4d }}")
    Path("study.toml").write_text(
        "[variables]\nribs = { low = 2, high = 4, integer = true }\nx = [0, 2]\n"
        '[random]\ncracks = { distribution = "randint", low = 7, high = 8 }\n'
        '[model]\ncommand = ["true"]\ntemplates = "deck"\nparameters = { steps = 20, size = 5.0 }'
    )
    assert command("run", "study.toml", "-n", 1)[0] == 0
    assert Path("results/study-run/runs/00000/deck").read_text() == "3 20 7 5.0 1.0    5"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
def test_a_template_keeps_its_encoding_and_its_line_ends(encoding, tmp_path):
    text = (
        "\ufeff" * (encoding == "utf-16-be") + "** 20 °C, à 5 €\r\n{{ épaisseur }}, {{wall t}}\r\n"
    )
    (tmp_path / "in").write_bytes(text.encode(encoding))
    Template.read(tmp_path, "in").write(tmp_path / "out", {"épaisseur": 2.5, "wall t": 3})
    filled = text.replace("{{ épaisseur }}", "2.5").replace("{{wall t}}", "3")
    assert (tmp_path / "out").read_bytes() == filled.encode(encoding)


def test_a_name_may_be_composed_either_way():
    text = unicodedata.normalize("NFD", "{{ é }} {{ σ }}")
    assert Template(text).fill({"é": 1.5, "σ": 2.5}) == "1.5 2.5"


@given(st.binary().filter(lambda x: b"{" not in x))
def test_any_other_bytes_pass_through(tmp_path_factory, content):
    folder = tmp_path_factory.mktemp("template")
    (folder / "in").write_bytes(b"#" + content + b"{{ x }}" + content)
    Template.read(folder, "in").write(folder / "out", {"x": 0.5})
    assert (folder / "out").read_bytes() == b"#" + content + b"0.5" + content


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{{ densty }}", "did you mean 'density'"),
        ("{{ Density }}", "did you mean 'density'"),
        ("{{ densité }}", "did you mean 'density'"),
        ("{{ density }", "no whole placeholder"),
        ("{{density:.3g}, 5", "no whole placeholder"),
        ("{{ densty }", "no whole placeholder"),
        ("{ density }}", "no whole placeholder"),
        ("{{ density, 0.3", "no whole placeholder"),
        ("{ { density } }", "no whole placeholder"),
        ("{{ 2 * density }}", "no arithmetic"),
        ("{{ density | round }}", "no arithmetic"),
        ("{{ density:%g }}", "cannot write"),
        ("{{ density:d }}", "not a whole number"),
        ("{{ density:.6f }}", "as 0.000000"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, cause):
    with pytest.raises(ValueError, match=f"in deck, line 2, .*{cause}"):
        Template(f"{{{{ density }}}}\n{text}\nend", "deck").check({"density": 7.85e-9})


@pytest.mark.parametrize(
    "text",
    ['{"a": {"b": 1}}', "{{1, 2}, {3, 4}}", "m = {{1, 2}};", "${a:-${x}}", "{if (y) {print x}}"],
)
def test_a_solvers_own_braces_stay(text):
    assert Template(text + " {{{ x }}}").fill({"x": 1}) == text + " {1}"


def test_a_format_that_hides_the_scatter_is_refused_and_failed_runs_show_their_draws(command):
    study = '[random]\nu = {support = [0.0011, 0.0014]}\n[model]\ncommand = ["sh", "-c", "%s"]'
    Path("study.toml").write_text(study % "echo y = {{ u:.3f }}")
    assert "alike; leave the format out" in command("run", "study.toml")[1]
    Path("study.toml").write_text(study % "awk 'BEGIN { exit {{ u }} > 0.00125 }' && echo y = 1")
    command("run", "study.toml", "-n", 12, "--workers", 1)
    assert runs()["failure"].notna().equals(runs()["u"] > 0.00125) and runs()["failure"].any()
