import ast
import graphlib

from tests.helpers import ROOT


def imported_names(path):
    """Imports inside functions count too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{each.name}" for each in node.names)


def test_no_modules_of_the_studies_the_commands_and_the_reports_import_each_other():
    graph = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): set(imported_names(path))
        for package in ("studies", "cli", "report")
        for path in (ROOT / "plomfx" / package).rglob("*.py")
    }
    order = list(graphlib.TopologicalSorter(graph).static_order())
    for study in ("implant", "rve", "plate", "interphase", "user"):
        report, runner = (f"plomfx.studies.{study}.{name}" for name in ("report", "study"))
        assert order.index(report) < order.index(runner)
