import ast
import subprocess
import sys

import pytest

import plomfx
from tests.helpers import ROOT

MAY_IMPORT = {
    "report": {"surrogates", "design", "learning", "runs", "io"},
    "design": {"surrogates", "learning", "runs", "priors", "io"},
    "fem": {"fields", "io"},
    "learning": {"surrogates", "priors", "io"},
    "fields": {"priors", "io"},
    "runs": {"priors", "io"},
    "priors": set(),
    "io": set(),
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    for path in (ROOT / "plomfx" / package).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("plomfx."):
                assert node.module.split(".")[1] in MAY_IMPORT[package] | {
                    package,
                    "simd",
                    "estimate",
                    "machine",
                    "checks",
                }, path


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import plomfx, plomfx.cli", ["numpy", "numba", "pandas", "matplotlib", "dolfinx"]),
        (
            "from plomfx import *; import plomfx.fields",
            ["dolfinx", "mpi4py", "vtkmodules", "matplotlib"],
        ),
    ],
)
def test_importing_loads_nothing_heavy(code, absent):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not set(absent) & set(loaded)


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(plomfx, "optimise")
