"""Whether the runs at a given design show that it keeps a limit."""

from dataclasses import dataclass
from typing import Any

from plomfx.design.evidence import Finding
from plomfx.design.failures import despite_failures
from plomfx.design.statistics import Constraint


@dataclass(frozen=True)
class LimitCheck:
    #: The design's position among those that were run.
    design: int
    constraint: Constraint
    finding: Finding
    #: The runs at the design, and how many of them failed.
    runs: int
    failed: int
    #: Why it is not established whatever the interval says, or "".
    objection: str = ""

    @property
    def holds(self) -> bool | None:
        """True or False where the whole interval shows it, and otherwise None."""
        if self.objection and self._by_interval:
            return None
        return despite_failures(self._by_interval, self.failed, self.runs)

    @property
    def runs_needed(self) -> int | None:
        """About how many runs would establish it, if it is open and any would."""
        if self._by_interval is not None or self.finding.doubt or self.runs == 1:
            return None
        if self.objection or self.failed:
            return None
        parts, estimate = self.finding.parts, self.finding.estimate
        narrowing = parts.with_worst_mesh(self.constraint) if parts else estimate
        return self.constraint.runs_needed(narrowing, self.runs)

    @property
    def verdict(self) -> str:
        return {True: "holds", False: "is violated", None: "is not established"}[self.holds]

    @property
    def _by_interval(self) -> bool | None:
        return self.constraint.holds(self.finding.estimate)

    def to_dict(self) -> dict[str, Any]:
        named = {
            "design": self.design,
            "name": str(self.constraint),
            "limit": self.constraint.limit,
        }
        found = {"holds": self.holds, "runs_needed": self.runs_needed}
        return named | vars(self.finding.estimate) | found

    def __str__(self) -> str:
        text = f"{self.constraint} {self.verdict}"
        if self.holds is None and self.objection:
            return f"{text}, since {self.objection}."
        if (
            self.finding.parts
            and self.holds is None
            and self.constraint.holds(self.finding.parts.sampling)
        ):
            return f"{text}. It holds on this mesh, but the mesh's error leaves it in doubt."
        if self.holds is None and self.failed:
            return f"{text}; {self.failed:,} of the {self.runs:,} runs failed."
        if needed := self.runs_needed:
            return f"{text}; that would take about {needed:,} runs."
        return f"{text}."
