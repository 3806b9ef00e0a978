"""Text reaches a solver as it is, or is refused. It never runs as code."""

import dataclasses
import os
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import plomfx
from plomfx.runs import Command, Run
from plomfx.runs.commands.templates import Template

PIECES = ["touch made", *" ;&|<>()$`'\"\\\n*?#=,{}~!", "$(", "a", "é", "-", "{{ x }}"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
#: Each writes the text that it is given to the file "got".
SCRIPTS = [f'x={q}{{{{ x }}}}{q}; printf %s "$x" > got' for q in ("", "'", '"')]
AS_ARGUMENT = ["sh", "-c", 'printf %s "$1" > got', "sh", "{{ x }}"]


def execute(folder, text, arguments, script=""):
    (folder / "job.txt").write_text(script)
    command = Command(arguments, folder, folder / "runs", ["job.txt"])
    return Run(0, {"x": text}, 0, 0, False, "run").execute(command), folder / "runs" / "00000"


@settings(max_examples=60)
@given(TEXTS, st.sampled_from(SCRIPTS), st.booleans())
@example("a touch made", SCRIPTS[0], True)
@example("$(touch made)", SCRIPTS[2], False)
def test_text_in_a_script_arrives_whole_or_is_refused(tmp_path_factory, text, script, is_file):
    arguments = ["sh", "job.txt"] if is_file else ["sh", "-c", script]
    outcome, folder = execute(tmp_path_factory.mktemp("run"), text, arguments, script * is_file)
    assert "read as code" in outcome.failure or (folder / "got").read_text() == text
    assert set(os.listdir(folder)) <= {"got", "job.txt", "plomfx.log"}


@settings(max_examples=30)
@given(TEXTS)
def test_any_text_arrives_as_an_argument_of_its_own(tmp_path_factory, text):
    outcome, folder = execute(tmp_path_factory.mktemp("run"), text, AS_ARGUMENT)
    assert not outcome.failure and (folder / "got").read_text() == text
    assert not (folder / "made").exists()


@pytest.mark.parametrize(
    "arguments",
    [["sh", "-c", "{{ x }}"], ["sh", "-ec", "{{ x }}"], ["env", "watch", "a", "{{ x }}"]],
)
def test_an_argument_that_is_code_takes_no_free_text(arguments, tmp_path):
    with pytest.raises(ValueError, match="cannot write 'touch made': it could be read as code"):
        Command(arguments, tmp_path, tmp_path / "runs").check({"x": "touch made"})


def test_text_keeps_to_its_field_and_is_never_taken_for_a_number():
    deck = Template("{{ x:10 }}|", "job.inp")
    deck.check({"x": "0.00"})
    assert deck.fill({"x": "Ti-6Al-4V"}) == "Ti-6Al-4V |"
    assert dataclasses.replace(deck, text="{{ x:>22 }}").fill({"x": "a" * 21}) == " " + "a" * 21
    with pytest.raises(ValueError, match="wider than 10"):
        deck.fill({"x": "Inconel-718-aged"})
    with pytest.raises(ValueError, match="writes 'steel1' and 'steel2' alike"):
        Template("{{ x:.5 }}").check_resolution({"x": "steel1"}, {"x": "steel2"})


def test_a_study_hands_names_to_a_solver(tmp_path):
    Path(tmp_path, "job.sh").write_text('name="{{ alloy }}"; echo "length = ${#name}"')
    command = Command(["sh", "job.sh"], tmp_path, tmp_path / "runs", ["job.sh"])
    designs = [{"alloy": "steel"}, {"alloy": "Ti-6Al-4V (aged)"}]
    runs = plomfx.propagate(command, designs, 1, workers=1).runs
    assert runs["length"].tolist() == [5, 16] and runs["alloy"][1] == "Ti-6Al-4V (aged)"
