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


@pytest.mark.parametrize("page", sorted((ROOT / "docs").glob("tutorial-*")), ids=lambda x: x.stem)
def test_a_tutorial_runs_to_its_report(page, tmp_path):
    shutil.copy(ROOT / "demos" / "welds.csv", tmp_path)
    script = "\n".join(blocks(page, "sh"))
    if "plomfx init lug" in script:
        # The same study, on a coarse mesh and with few runs.
        coarser = r"sed -i 's/^geometry.*/&\nmesh_size = 12\nmesh_check = false/' study.toml"
        script = script.replace(
            "plomfx run study.toml", f"{coarser}; plomfx run study.toml -n 4", 1
        )
    elif "plomfx init" in script:
        script = script.replace("optimize study.toml", "optimize study.toml --budget 20")
    finished = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    reports = [x.read_text() for x in tmp_path.glob("results/study*/report.html")]
    assert "95 % intervals" in finished.stdout or "Design:" in finished.stdout
    assert reports and not any("could not be made" in page for page in reports)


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


def test_the_part_tutorial_shows_its_whole_study_file_of_at_most_50_lines():
    study = (ROOT / "plomfx/studies/user/examples/lug/study.toml").read_text()
    assert blocks(ROOT / "docs" / "tutorial-part.md", "toml") == [study]
    assert len(study.splitlines()) <= 50
