import ast
import graphlib
import re
import subprocess
import sys

import pytest

import plomfx
from tests.helpers import ROOT
from tests.imports import Sources

#: Small modules that any package may use. Of the packages, they may use only io.
SHARED = {
    *("checks", "estimate", "expressions", "machine", "simd", "solver_names", "threads", "units")
}
LIBRARY = {
    "report": {"design", "learning", "surrogates", "columns", "runs", "io"},
    "design": {"learning", "surrogates", "columns", "runs", "priors", "io"},
    "fem": {"fields", "io"},
    "learning": {"surrogates", "columns", "runs", "priors", "io"},
    "surrogates": {"columns", "priors", "io"},
    "columns": {"io"},
    "fields": {"priors", "io"},
    "runs": {"priors", "io"},
    "priors": set(),
    "io": set(),
}
MAY_IMPORT = {
    "__main__": {"cli"},
    "cli": {"studies", *LIBRARY},
    "studies": set(LIBRARY),
    **LIBRARY,
    **{name: {"io"} for name in SHARED},
}
#: Other packages use only the names that these export.
SEALED = {"plomfx.learning", "plomfx.surrogates"}


@pytest.fixture(scope="module")
def sources():
    return Sources(ROOT / "plomfx")


@pytest.fixture(scope="module")
def uses(sources):
    """Each module that uses a name, the module that it takes it from, and the name."""
    modules = [module for module in sources.trees if module != "plomfx"]
    return [(module, *use) for module in modules for use in sorted(sources.uses(module))]


def package_of(module):
    return module.split(".")[1]


def test_every_package_has_its_directions(sources):
    assert {package_of(module) for module in sources.trees if "." in module} == set(MAY_IMPORT)


def test_every_folder_of_modules_is_a_package(sources):
    assert {module.rpartition(".")[0] for module in sources.trees} - {""} <= sources.packages


def test_imports_point_one_way(uses):
    assert not [
        f"{user} imports {source}"
        for user, source, _ in uses
        if package_of(source) not in {package_of(user), *MAY_IMPORT[package_of(user)], *SHARED}
    ]


def test_no_modules_import_each_other(uses):
    order = graphlib.TopologicalSorter()
    for user, source, _ in uses:
        order.add(user, *{source} - {user})
    order.prepare()


def test_others_use_only_the_exported_names_of_learning_and_surrogates(sources, uses):
    assert not [
        f"{user} uses {source}.{name}"
        for user, source, name in uses
        if (package := f"plomfx.{package_of(source)}") in SEALED
        and package_of(user) != package_of(source)
        and (source != package or name not in {"", *sources.exported(package)})
    ]


def test_no_module_forwards_names(sources, uses):
    """Only a package's ``__init__`` may hand on what it imports."""

    def is_forwarding(node):
        if isinstance(node, ast.Assign):
            is_alias = isinstance(node.value, ast.Name | ast.Attribute)
            return is_alias or ast.unparse(node.targets[0]) == "__all__"
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return is_docstring or isinstance(node, ast.Import | ast.ImportFrom)

    plain = sources.trees.keys() - sources.packages
    assert not [module for module in plain if all(map(is_forwarding, sources.trees[module].body))]
    handed_on = {module: dict(sources.imported(module)) for module in plain}
    assert not [
        f"{user} takes {name} from {source}, which only imports it"
        for user, source, name in uses
        if name in handed_on.get(source, ())
    ]


@pytest.mark.parametrize(
    "code",
    [
        "import top.high.inner",
        "import top.high.inner as short",
        "from top.high import inner",
        "from top import high",
        "from top import lazy",
        "from ...high.inner import thing",
        "from ... import high",
        "import top\ntop.lazy()",
        "import top.low\ntop.high.inner.thing",
        "def function():\n    from top.high.inner import thing",
        "import importlib\nimportlib.import_module('top.high')",
    ],
)
def test_an_import_is_seen_however_it_is_written(code, tmp_path):
    files = {"__init__": "from top.high import lazy", "low/room/deep": code, "high/inner": ""}
    files |= {f"{name}/__init__": "" for name in ("high", "low", "low/room")}
    for name, text in files.items():
        (path := tmp_path / "top" / f"{name}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    used = Sources(tmp_path / "top").uses("top.low.room.deep")
    assert "high" in {package_of(source) for source, _ in used}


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


def test_every_dotted_name_of_the_manual_needs_only_import_plomfx():
    pages = "\n".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    used = re.sub(r"(?m)^(from|import) .*|https?://\S+", "", pages)
    names = sorted(set(re.findall(r"\bplomfx(?:\.\w+){2,}", used)))
    assert "plomfx.report.write_report" in names
    subprocess.run([sys.executable, "-c", "\n".join(["import plomfx", *names])], check=True)
