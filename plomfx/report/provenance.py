"""The last section of a study's report."""

from collections.abc import Mapping

import pandas as pd

from plomfx.report.page import Section
from plomfx.runs import versions


def provenance(facts: Mapping[str, object]) -> Section:
    """List the settings, and the versions of what computed the result."""
    used = ", ".join(f"{name} {number}" for name, number in versions().items())
    return Section("How it was computed", [pd.DataFrame({"": {**facts, "versions": used}})])
