"""The outcome of an optimization, and its files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from plomfx.design.problem import DesignProblem
from plomfx.estimate import Estimate
from plomfx.runs import plain, write_records


@dataclass(frozen=True)
class Result:
    problem: DesignProblem
    design: dict[str, float]
    objective: Estimate
    #: The statistic of each of the problem's constraints.
    constraints: list[Estimate]
    #: Every simulator call, with its batch, stage and realization number.
    runs: pd.DataFrame = field(repr=False)
    #: The fresh runs at the design that the estimates come from; 0 if they are interpolated.
    verification_runs: int
    method: str
    seed: int
    budget: int
    #: ``simulator_seconds`` over all runs, and ``wall_seconds`` for the call that gave this.
    timings: dict[str, float]

    @property
    def feasible(self) -> bool | None:
        """True or False where the intervals show it, and None where they establish neither."""
        return self.problem.verdict(self.constraints)

    @property
    def conclusion(self) -> str:
        """The verdict in a sentence."""
        pairs = list(zip(self.problem.constraints, self.constraints, strict=True))
        doubtful = " and ".join(str(c) for c, x in pairs if c.holds(x) is self.feasible)
        if self.feasible:
            return "The design is feasible." if pairs else "The problem has no constraints."
        if self.feasible is None:
            return f"The runs do not establish whether {doubtful} holds; more runs would tell."
        return f"No feasible design was found. This is the nearest, and it violates {doubtful}."

    def to_dict(self) -> dict[str, Any]:
        """Return the content of ``result.json``. An unbounded end of an interval is None."""

        pairs = zip(self.problem.constraints, self.constraints, strict=True)
        return {
            "design": self.design,
            "objective": {"name": str(self.problem.objective), **plain(self.objective)},
            "constraints": [
                {"name": str(c), "limit": c.limit, **plain(x), "holds": c.holds(x)}
                for c, x in pairs
            ],
            "feasible": self.feasible,
            "conclusion": self.conclusion,
            "solves": len(self.runs),
            "verification_solves": self.verification_runs,
            "budget": self.budget,
            "method": self.method,
            "seed": self.seed,
            "problem": self.problem.describe(),
            "timings": self.timings,
        }

    def save(self, folder: str | Path, **extra: Any) -> None:
        """Write ``runs.csv``, and ``result.json`` with any ``extra`` entries."""
        write_records(folder, self.runs, self.to_dict() | extra)

    def __str__(self) -> str:
        names = [self.problem.objective, *self.problem.constraints]
        estimates = [self.objective, *self.constraints]
        width = max(len(str(name)) for name in names)
        fresh = self.verification_runs
        basis = f"{fresh} fresh runs at this design" if fresh else "interpolation, unverified"
        return "\n".join(
            [
                "Design: " + ", ".join(f"{name} = {x:.6g}" for name, x in self.design.items()),
                *(f"  {name!s:{width}}  {x}" for name, x in zip(names, estimates, strict=True)),
                f"95 % intervals from {basis}; {len(self.runs)} runs in all.",
                self.conclusion,
            ]
        )
