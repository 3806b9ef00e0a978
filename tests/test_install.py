"""A built wheel works from another folder, without the finite-element packages."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT

ABSENT = ["dolfinx", "gmsh", "ufl", "basix", "petsc4py", "mpi4py", "pyvista"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    source, site = (tmp_path_factory.mktemp(name) for name in ("source", "site"))
    shutil.copytree(
        ROOT / "plomfx", source / "plomfx", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target"]
    subprocess.run([sys.executable, "-m", "pip", *install, site, source], check=True)
    for name in ABSENT:
        (site / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    return site


@pytest.fixture(scope="module")
def plomfx(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")

    def run(*words):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run(
            [site / "bin" / "plomfx", *words],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
        )

    return run


def test_the_wheel_holds_every_file_of_every_subpackage(site):
    def files(root):
        paths = (path for path in (root / "plomfx").rglob("*") if path.is_file())
        return {path.relative_to(root) for path in paths if "__pycache__" not in path.parts}

    assert files(site) == files(ROOT)


def test_a_python_study_runs_to_its_report(plomfx):
    assert "model.py" in plomfx("init", "python").stdout
    finished = plomfx("run", "study.toml", "-n", "5")
    assert finished.returncode == 0 and "mean(mass)" in finished.stdout, finished.stderr


def test_a_finite_element_command_says_in_one_line_what_to_install(plomfx):
    plomfx("init", "-o", "part")
    for words in (["implant"], ["optimize", "part/study.toml"]):
        (line,) = plomfx(*words).stderr.splitlines()
        assert "conda install" in line
