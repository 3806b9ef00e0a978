"""The sections that any study's report has: what failed, and how it was computed."""

from collections.abc import Mapping, Sequence

import pandas as pd

from plomfx.report.page import Section
from plomfx.runs import FAILURE, RunCheck, succeeded, versions

_MOST_CAUSES = 8
_NO_CHECKS = (
    "No solution was checked: the model used no finite-element solver or accelerator of plomfx, "
    "or a release that made no checks stored its runs."
)


def failure_sections(runs: pd.DataFrame) -> list[Section]:
    """Return the commonest causes of failure, if any run failed."""
    failed = runs[~succeeded(runs)]
    if failed.empty:
        return []
    causes = failed.groupby(FAILURE).size().nlargest(_MOST_CAUSES)
    table = pd.DataFrame({"cause": causes.index}, index=[f"{n} run{'s' * (n > 1)}" for n in causes])
    return [Section("Failed runs", [f"{len(failed)} of {len(runs)} runs failed.", table])]


def provenance(facts: Mapping[str, object], checks: Sequence[RunCheck] | None = None) -> Section:
    """List the settings, and the versions of what computed the result.

    Args:
        checks: A result's ``checks``, if its runs were made by a simulator.
    """
    used = ", ".join(f"{name} {number}" for name, number in versions().items())
    sentences = [] if checks is None else [*map(_sentence, checks)] or [_NO_CHECKS]
    table = pd.DataFrame({"": {**facts, "versions": used}})
    return Section("How it was computed", [*sentences, table])


def _sentence(made: RunCheck) -> str:
    run, fidelity, check = made
    model = ["", ", of the cheap model,", f", of cheap model {fidelity},"][min(fidelity, 2)]
    checked = f"Run {run}{model} checked {check.subject}. It is {check.value:.1e}."
    return f"{checked} {check.remedy}".rstrip()
