"""An output is the last value that a solver gave, or else the run fails and shows the line."""

import errno
import json
import math
import os
import signal
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plomfx.runs import Command, Run
from plomfx.runs.commands.readings import read_outputs

FLOATS = st.floats(allow_nan=False, allow_infinity=False).filter(lambda x: abs(x) < 1e300)


@pytest.fixture
def execute(tmp_path):
    def run(script, **options):
        solver = Command(["sh", "-c", script], tmp_path, tmp_path / "runs", **options)
        return Run(0, {}, 0, 0, False, "run").execute(solver, ["s"])

    return run


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("s = 250.0 MPa", 250),
        ("s: 2.5e2 [N/mm^2]", 250),
        ("s = 250MPa", 250),
        ("s 250 MPa", 250),
        ("s,250", 250),
        ('"s";"250"', 250),
        ("s = 12 %", 12),
        ("s = 3 1/s", 3),
        ("s = 0.25D+03;", 250),
        ("s = -.25Q3", -250),
        ("s = 1.0-100", 1e-100),
        ("s = 0.1234+101", 0.1234e101),
        ("s = −4", -4),
        ("t = 1, s = 2, u = 3", 2),
        ("s=2 t=3", 2),
        ("\x1b[32ms = 2\x1b[0m", 2),
        ("s = 1\rs = 2", 2),
        ("max s = 7", 5),
        ("# s = 7", 5),
        ("max s: 7", 5),
        ("s is written to the file", 5),
    ],
)
def test_the_last_value_is_read(line, value):
    assert read_outputs(f"s = 5\r\n{line}\r\n", {})["s"] == value


@pytest.mark.parametrize(
    "line",
    [
        "s = 1,5",
        "s = 1,500.25",
        "s = 1 500",
        "s = ********",
        "s =********",
        "s ********",
        "s = 1.#INF",
        "s = 1.5E+",
        "s = 1.5 E+03",
        "s = 2.5 x 10^3",
        "s = 1.0 2.0 3.0",
        "s = 1/3",
        "s = 2k",
        "s = 0x1p3",
        "s = 1_000",
        "s = diverged",
        "s =",
        "step 2: s = 7",
        "t: 1, s: 7",
        "[12:00:01] s: 7",
    ],
)
def test_an_unclear_last_value_fails_and_shows_its_line(line, execute):
    outcome = execute(f"echo 's = 5'; echo '{line}'")
    assert not outcome.outputs and line in outcome.failure.splitlines()[0]


@pytest.mark.parametrize("word", ["NaN", "-nan", "-nan(ind)", "Infinity", "-inf", "1e999"])
def test_a_value_that_is_not_finite_fails(word, execute):
    assert "not a finite number" in execute(f"echo 's = 5'; echo 's = {word} MPa'").failure


@settings(max_examples=200)
@given(FLOATS, st.sampled_from(["r", ".17e", ".17E", "+.17g"]), st.sampled_from(["", " mm", " °C"]))
def test_any_printed_number_comes_back(value, layout, unit):
    word = repr(value) if layout == "r" else format(value, layout)
    text = f"s = 1\ns = {word.replace('E', 'D')}{unit}\n"
    assert read_outputs(text, {}) == read_outputs(text, {"s": r"s = (\S+)"}) == {"s": value}


@settings(max_examples=300)
@given(FLOATS, st.sampled_from([r"= *([\d.]+)", r"= *(-?\d+)", r"=.*(\d\.\d+\S*)", r"=.*(\d+)"]))
def test_a_careless_pattern_gives_the_whole_last_value_or_an_error(value, pattern):
    try:
        assert read_outputs(f"s = 1\ns = {value!r}\n", {"s": pattern}) == {"s": value}
    except ValueError as error:
        assert f"s = {value!r}" in str(error) or "matches nothing" in str(error)


@pytest.mark.parametrize("last", ["s = NaN", "s =*******", "s = failed", "s = 1,5", "s = 1.0-100"])
def test_a_pattern_does_not_fall_back_on_an_earlier_line(last):
    with pytest.raises(ValueError) as refusal:
        read_outputs(f"s = 5\n{last}\n", {"s": r"s =\s+([\d.]+)"})
    assert last in str(refusal.value)


@pytest.mark.parametrize("pattern", [r"(\d+)", r"s = (\d+)", r"([\d.]+) mm"])
def test_a_pattern_does_not_take_one_side_of_a_decimal_comma(pattern):
    with pytest.raises(ValueError, match="takes only the part"):
        read_outputs("s = 1,5 mm", {"s": pattern})


@pytest.mark.parametrize(
    ("text", "pattern", "value"),
    [
        (" -1   7-1.25000E+00-2.50000E-03", r" -1   7.{12}(.{12})", -2.5e-3),
        ("-1.25000E+00-2.50000E-03", r"^(-?\d\.\d+E[-+]\d\d)", -1.25),
        ("mass......5.5", r"mass\.+(\d\S*)", 5.5),
        ("7,5,3", r"^7,(\d+),", 5),
        ("It took 12.", r"took (\d+)", 12),
        ("u = 1 at tip\nu = 2 at root", r"u = ([\d.]+) at tip", 1),
        ("stress 3.5\nstress written", r"stress\s+([\d.]+)", 3.5),
    ],
)
def test_a_pattern_that_takes_a_whole_number_is_left_alone(text, pattern, value):
    assert read_outputs(text, {"s": pattern}) == {"s": value}


@pytest.mark.parametrize("line", ["s 2", "s , 2", "s\t2", "  s  =  2  ", "s := 2", "s; 2 ", "s=2"])
def test_any_separator_will_do_among_other_lines(line):
    assert read_outputs(f"Using 4 threads\n{line}\n1 0.5\n", {}) == {"s": 2}


def test_standard_error_is_logged_and_read_only_on_its_own(execute, tmp_path):
    for options in ({}, {"patterns": {"s": r"s\W+(\S+)"}}):
        assert execute("echo s = 5.0; echo s: 3 >&2", **options).outputs == {"s": 5}
    assert "s: 3" in (tmp_path / "runs" / "00000" / "plomfx.log").read_text()
    assert execute("echo s = 3 >&2").outputs == {"s": 3}
    assert "standard error is read only" in execute("echo ...; echo s = 3 >&2").failure


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_may_nest_and_quote_its_numbers(encoding, execute, tmp_path):
    content = {"s": "2.5 MPa", "tip": {"u": [3], "state": "ok"}, "curve": [1, 2]}
    (tmp_path / "given").write_text(json.dumps(content, indent=1), encoding)
    for script, options in (("cp given r.json", {"results": "r.json"}), ("cat given", {})):
        assert execute(script, files=["given"], **options).outputs == {"s": 2.5, "tip.u": 3}


@pytest.mark.parametrize("content", ['{"s": "1,5"}', '{"s": 1.5D0}', "[1.5]"])
def test_json_without_a_clear_number_shows_it(content, execute):
    failure = execute(f"echo '{content}' > r.json", results="r.json").failure
    assert content.removeprefix('{"s": ').removesuffix("}") in failure


def test_a_study_shows_the_line_and_minds_only_the_outputs_that_it_needs(command):
    Path("solver.sh").write_text("echo nodes = 1,234; echo s = 1; [ $1 = 1 ] && echo 's = ****'; :")
    Path("study.toml").write_text(
        'minimize = "mean(s)"\n[variables]\nn = { low = 0, high = 1, integer = true }\n'
        '[model]\ncommand = ["sh", "solver.sh", "{{ n }}"]\nfiles = "solver.sh"'
    )
    Path("designs.csv").write_text("n\n0\n1\n")
    assert command("run", "study.toml", "--designs", "designs.csv", "--workers", 1)[0] == 0
    good, bad = pd.read_csv("results/study-run/runs.csv").to_dict("records")
    assert good["s"] == 1 and math.isnan(bad["s"]) and "'s = ****'" in bad["failure"]


def test_much_output_and_a_server_left_behind_hold_nothing_up(execute):
    outputs = execute("seq 200000 >&2; seq 200000; sleep 600 & echo s = $!").outputs
    os.kill(int(outputs["s"]), signal.SIGKILL)
    assert list(outputs) == ["s"]


@pytest.mark.parametrize(
    "script",
    [
        "head -c 9 /dev/zero > /dev/full || exit 1",
        "head -c 9 /dev/zero > /dev/full; echo s = 0",
        "echo 'forrtl: Disk quota exceeded'; seq 5000; exit 38",
    ],
)
def test_a_full_disk_is_not_the_designs_failure(script, execute):
    with pytest.raises(OSError) as stop:
        execute(script)
    assert stop.value.errno == errno.ENOSPC


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("s = -1.234567E-03", "s = (.{12})"),
        ("s = -1.234567E-03", "s = (.{9})"),
        ("s =-1.234567E-03", "s =.(.{12})"),
        ("s = 1234.5", "s = .(.{5})"),
        ("s = 1.5 E-03", r"s = (\S+)"),
        ("s = 1.5 x 10^3", r"s = (\S+)"),
    ],
)
def test_no_kind_of_group_takes_part_of_a_number(text, pattern):
    with pytest.raises(ValueError, match="only the part"):
        read_outputs(text, {"s": pattern})


def test_fields_that_touch_are_told_apart():
    patterns = {"a": "^(.{11})", "b": "^.{11}(.{11})"}
    assert read_outputs("1.25000E+002.50000E-03", patterns) == {"a": 1.25, "b": 2.5e-3}


@pytest.mark.parametrize("last", ["s = 1.5meg", "s (MPa) = 7", "s [MPa]: 7"])
def test_a_scaled_or_relabelled_last_value_is_not_passed_over(last, execute):
    assert last in execute(f"echo s = 5; echo '{last}'").failure
