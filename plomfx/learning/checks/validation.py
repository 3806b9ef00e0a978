"""The verdict on a model, from checks against rows that it had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from scipy import stats

#: The chance that one kind of check fails a sound model, however many columns it looks at.
FALSE_ALARMS = 0.005
#: Without a fifth of fewer groups than this, too few are left to learn from.
LEAST_GROUPS = 7
#: The share of the score that the inputs must remove; and that past which caution does no harm.
LEAST_SKILL, SHARP_SKILL = 0.05, 0.85


@dataclass(frozen=True)
class HeldOutCheck:
    question: str
    finding: str
    passed: bool


@dataclass(frozen=True)
class Validation:
    """The checks of a model, which was fitted again without some of its independent rows."""

    checks: list[HeldOutCheck]
    #: For predictions: the held-out rows' numeric outputs, and their mean, q05 and q95, by output.
    predictions: pd.DataFrame | None = None
    #: What the verdict does not extend to, in sentences.
    caveats: Sequence[str] = ()

    @classmethod
    def of_too_few(cls, groups: int) -> "Validation":
        finding = f"There are {groups} independent rows, too few to hold any out."
        return cls([HeldOutCheck("Are there enough rows?", finding, False)])

    def joined(self, other: "Validation") -> "Validation":
        """Add the checks of other outputs. Of two with one question, a failed one is kept."""
        checks = {check.question: check for check in self.checks}
        for check in other.checks:
            if check.question not in checks or checks[check.question].passed > check.passed:
                checks[check.question] = check
        tables = [x.predictions for x in (self, other) if x.predictions is not None]
        predictions = pd.concat(tables, axis=1) if tables else None
        return Validation(list(checks.values()), predictions, self.caveats)

    @property
    def trusted(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def verdict(self) -> str:
        failed = [check.finding for check in self.checks if not check.passed]
        more = [f"And {len(failed) - 3} more."] * (len(failed) > 3)
        if failed:
            opening = "Do not rely on this model without care."
        else:
            opening = "You can trust this model within the data's range: it passed every check."
        return " ".join([opening, *failed[:3], *more, *self.caveats])

    def table(self) -> pd.DataFrame:
        rows = {c.question: ("yes" if c.passed else "NO", c.finding) for c in self.checks}
        return pd.DataFrame.from_dict(rows, orient="index", columns=["passed", "finding"])

    def __str__(self) -> str:
        return self.verdict


def least_coverage(groups: int, checks: int = 1, harmless: float = 0.85) -> float:
    """Return the coverage below which 90 % intervals are too narrow, beyond chance and harm."""
    return min(harmless, stats.binom.ppf(FALSE_ALARMS / checks, groups, 0.9) / groups)


def largest_gap(groups: int, checks: int = 1) -> float:
    """Return the gap between two distribution functions that is beyond chance and harm."""
    return max(0.15, stats.kstwo.isf(FALSE_ALARMS / checks, groups))
