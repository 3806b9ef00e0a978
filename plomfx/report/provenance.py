"""The sections that any study's report has: what failed, and how it was computed."""

from collections.abc import Mapping

import pandas as pd

from plomfx.report.page import Section
from plomfx.runs import FAILURE, succeeded, versions

_MOST_CAUSES = 8


def failure_sections(runs: pd.DataFrame) -> list[Section]:
    """Return the commonest causes of failure, if any run failed."""
    failed = runs[~succeeded(runs)]
    if failed.empty:
        return []
    causes = failed.groupby(FAILURE).size().nlargest(_MOST_CAUSES)
    table = pd.DataFrame({"cause": causes.index}, index=[f"{count} runs" for count in causes])
    return [Section("Failed runs", [f"{len(failed)} of {len(runs)} runs failed.", table])]


def provenance(facts: Mapping[str, object]) -> Section:
    """List the settings, and the versions of what computed the result."""
    used = ", ".join(f"{name} {number}" for name, number in versions().items())
    return Section("How it was computed", [pd.DataFrame({"": {**facts, "versions": used}})])
