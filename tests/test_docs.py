import re
import shutil
import subprocess
import sys

import pytest
import typer

from plomfx import cli
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [x for x in PAGES if blocks(x, "python")], ids=lambda x: x.stem)
def test_the_python_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {"__name__": "example"})
    assert not re.search(r"\bnan\b", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.stem)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())
    assert [x for x in targets if not (page.parent / x).exists()] == []


@pytest.mark.parametrize("name", ["tutorial-cluster", "tutorial-table"])
def test_a_tutorial_runs_to_its_report(name, tmp_path):
    shutil.copy(ROOT / "demos" / "welds.csv", tmp_path)
    script = "\n".join(blocks(ROOT / "docs" / f"{name}.md", "sh"))
    if "plomfx init" in script:
        script = script.replace("optimize study.toml", "optimize study.toml --budget 20")
        script = re.sub(r"(run|optimize) study.toml", r"\g<0> --workers 1", script)
    finished = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert "Design:" in finished.stdout and (tmp_path / "results/study/report.html").exists()


def test_every_command_and_option_in_the_manual_exists_and_every_command_is_listed():
    commands = typer.main.get_command(cli.app).commands
    text = "\n".join(block for page in PAGES for block in blocks(page, "(?:ba)?sh"))
    for name, rest in re.findall(
        r"(?<![/=\"])\bplomfx (?!plomfx|mpiexec)([a-z]+)\b([^#\n]*)", text
    ):
        known = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r" (--?[a-z-]+)", rest)) <= known
    assert all(f"`{name}" in (ROOT / "docs" / "commands.md").read_text() for name in commands)


def test_the_manual_builds_without_warnings(tmp_path):
    command = [sys.executable, "-m", "sphinx", "-W", "-q", ROOT / "docs", tmp_path]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert "homogenize" in (tmp_path / "api.html").read_text()


def test_the_part_tutorial_runs_from_its_step_file_on_a_coarser_mesh(command, tmp_path):
    page, study = ROOT / "docs" / "tutorial-part.md", tmp_path / "study.toml"
    init, faces, _, run = (line.split()[1:] for line in blocks(page, "sh"))
    assert command(*init)[0] == 0
    text, listing = study.read_text(), command(*faces)[1]
    assert blocks(page, "toml") == [text] and len(text.splitlines()) <= 50
    assert "14  the plane x = -12" in listing and "16  the cylinder of radius 8" in listing
    coarser = "[model]\nmesh_size = 15\ncells_per_circle = 10\nmesh_check = false"
    study.write_text(text.replace("[model]", coarser))
    status, printed = command(*run, "-n", 4, "--workers", 1)
    assert status == 0 and "exceedance(ratio, 1" in printed
    report = (tmp_path / "results/study-run/report.html").read_text()
    for heading in ("Answer", "The hot spot", "The model", "Fields as statistics"):
        assert f">{heading}</h2>" in report and "could not be made" not in report
