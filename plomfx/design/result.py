"""The outcome of an optimization, and its files."""

import importlib.metadata
import math
import platform
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

import plomfx
from plomfx.design.problem import DesignProblem
from plomfx.estimate import Estimate
from plomfx.io import write_json, write_table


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

        def numbers(estimate: Estimate) -> dict[str, float | None]:
            return {name: x if math.isfinite(x) else None for name, x in asdict(estimate).items()}

        pairs = zip(self.problem.constraints, self.constraints, strict=True)
        return {
            "design": self.design,
            "objective": {"name": str(self.problem.objective), **numbers(self.objective)},
            "constraints": [
                {"name": str(c), "limit": c.limit, **numbers(x), "holds": c.holds(x)}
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
            "versions": versions(),
            "timings": self.timings,
        }

    def save(self, folder: str | Path, **extra: Any) -> None:
        """Write ``runs.csv``, and ``result.json`` with any ``extra`` entries."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        write_table(Path(folder, "runs.csv"), [self.runs], len(self.runs))
        write_json(Path(folder, "result.json"), self.to_dict() | extra)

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


def versions() -> dict[str, str]:
    """Return the versions of what computed a result."""
    found = {"plomfx": plomfx.__version__, "python": platform.python_version()}
    found |= {name: importlib.metadata.version(name) for name in ("numpy", "scipy", "numba")}
    return found | {n: sys.modules[n].__version__ for n in ("dolfinx", "gmsh") if n in sys.modules}
