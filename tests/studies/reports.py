import html
import json
from pathlib import Path


def reported_checks(folder):
    """Return the checks of result.json, each of which the report must give too."""
    page = html.unescape(Path(folder, "report.html").read_text())
    checks = json.loads(Path(folder, "result.json").read_text())["checks"]
    assert all(f"{x['subject']}. It is {x['value']:.1e}." in page for x in checks)
    assert ("No solution was checked" in page) == (not checks)
    return checks


def assert_accelerator_checked(folder, fidelities=(0,)):
    """The first solution of each model must have passed, with a residual that is not just zero."""
    checks = reported_checks(folder)
    assert sorted(x["fidelity"] for x in checks) == list(fidelities)
    assert all("multigrid accelerator" in x["subject"] for x in checks)
    assert all(0 < x["value"] < 1e-4 and not x["remedy"] for x in checks)
