"""The outcome of an optimization, and its files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from plomfx.design.answer import Answer, SurfaceFit
from plomfx.design.bands import Bands, write_bands
from plomfx.design.discretization import MeshCheck
from plomfx.design.evidence import ErrorParts
from plomfx.design.experiments.measured import MeasuredRow
from plomfx.design.failures import despite_failures
from plomfx.design.limiting import Criterion, runs_at
from plomfx.design.numbers import aligned
from plomfx.design.problem import DesignProblem
from plomfx.design.propagation import Propagation
from plomfx.design.randomness import IF_MEANT_TO_BE_RANDOM
from plomfx.design.search.deterministic import ranked_runs
from plomfx.design.search.planner import MAX_BUDGET, VERIFY
from plomfx.design.statistics import Constraint, Statistic
from plomfx.estimate import Estimate
from plomfx.runs import (
    FAILURE,
    FIDELITY,
    Arrays,
    RunCheck,
    plain,
    planners_table,
    succeeded,
    write_records,
)
from plomfx.units import Units

#: Bounds of one sign that differ by this factor or more hide their small end from the search.
_WIDEST_RATIO = 1000


@dataclass(frozen=True)
class Result:
    problem: DesignProblem
    design: dict[str, Any]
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
    #: How many of the fresh runs at the design failed.
    failed_runs: int = 0
    #: The cause and the log of every run that failed, by its number.
    failures: dict[int, str] = field(default_factory=dict, repr=False)
    #: For the objective and each constraint, why the runs bound it less than they might, or "".
    doubts: Sequence[str] = ()
    #: Whether the model did not scatter, so that the values are those of one run.
    deterministic: bool = False
    #: The outputs that are arrays: ``arrays["curve"]`` has a row for each of ``runs``.
    arrays: Arrays = field(default_factory=Arrays, repr=False, compare=False)
    #: What the model checked of its own solutions, such as a fast solver's residual.
    checks: Sequence[RunCheck] = field(default=(), repr=False)
    #: The ``surfaces``, with the runs that they were fitted to.
    fit: SurfaceFit | None = field(default=None, repr=False, compare=False)
    #: For a table, the best row that was measured.
    best_row: MeasuredRow | None = None
    #: The ``notices`` about a table's rows and columns, or about a design that was passed over.
    caveats: Sequence[str] = ()
    #: Why feasibility is not established whatever the intervals say, or "".
    objection: str = ""
    #: For a study file's part, what finer meshes show. The intervals include their error.
    mesh_check: MeshCheck | None = None
    #: For the objective and each constraint, its sampling error and its mesh's error apart.
    error_parts: Sequence[ErrorParts | None] = ()
    #: For each constraint, the limit that the search kept to, if it left room for a mesh's error.
    aims: Sequence[Constraint] = ()
    #: Statistics to give at the design, besides the problem's.
    statistics: Sequence[Statistic] = ()
    #: The units of the variables and the outputs, for printing and for the report.
    units: Units = field(default_factory=Units, repr=False)

    @classmethod
    def of(cls, problem: DesignProblem, answer: Answer, runs: pd.DataFrame, **how: Any) -> "Result":
        (objective, *constraints), design = answer.estimates, problem.named(answer.design)
        shared = ("failed_runs", "doubts", "deterministic", "fit", "caveats")
        how = {name: getattr(answer, name) for name in shared} | how
        return cls(problem, design, objective, constraints, runs, answer.verification_runs, **how)

    @property
    def surfaces(self) -> Any:
        """The statistics as functions of the design, as they stood when they chose it.

        Called with an array of designs, one in each row, they return the values with shape
        (1 + posterior draws, statistics, designs). The first is the estimate. For a point of a
        Pareto front, the second objective is the last statistic. For a table, the draws show each
        design's own error, and not how those of two designs go together.
        """
        if self.fit is None:
            raise ValueError("only the result of a search has surfaces")
        return self.fit.surfaces

    @property
    def criteria(self) -> list[Criterion]:
        """The objective and then each limit, with the runs at the design."""
        problem, own = self.problem, runs_at(self.runs, self.design)
        estimates, limits = [self.objective, *self.constraints], [None, *problem.constraints]
        aims = [None, *(self.aims or problem.constraints)]
        columns = problem.statistics, estimates, problem.worst_sides, limits, self._error_parts
        return [
            Criterion(statistic, x, worst, own, limit, parts, aim)
            for statistic, x, worst, limit, parts, aim in zip(*columns, aims, strict=True)
        ]

    @cached_property
    def further(self) -> list[Criterion]:
        """The ``statistics``, from the full model's independent fresh runs at the design."""
        wanted = [x for x in self.statistics if x not in self.problem.statistics]
        if not wanted:
            return []
        runs, check, is_exact = self._fresh_runs(), self.mesh_check, self.deterministic
        return Propagation(
            [self.design], runs, wanted, self.seed, {}, mesh_check=check, deterministic=is_exact
        ).criteria()

    @cached_property
    def bands(self) -> Bands:
        """The scatter of each array, from the same runs."""
        rows = self.runs.index.get_indexer(self._fresh_runs().index) if self.arrays else ()
        return Bands(self.arrays, [*map(int, rows)], label="at the design")

    def _fresh_runs(self) -> pd.DataFrame:
        if self.deterministic:
            return runs_at(self.runs, self.design)[:1]
        fidelities = self._verified_fidelities()
        runs = self.runs.loc[fidelities.index[fidelities == 0]]
        return runs[~runs["mirrored"]].drop_duplicates("realization", keep="last")

    @property
    def feasible(self) -> bool | None:
        """True or False where the intervals show it, and None where they establish neither."""
        verdict = self.problem.verdict(self.constraints)
        if verdict and self.objection:
            return None
        return despite_failures(verdict, self.failed_runs, self.verification_runs)

    @property
    def is_open_by_mesh(self) -> bool:
        """Whether a limit that the runs confirm is in doubt once the mesh's error counts."""
        rows = zip(self.problem.constraints, self.constraints, self.error_parts[1:], strict=False)
        return any(parts and c.holds(parts.sampling) and not c.holds(x) for c, x, parts in rows)

    @property
    def runs_needed(self) -> int | None:
        """About how many runs at the design would establish its open constraints, if any would."""
        pairs = list(zip(self.problem.constraints, self.constraints, strict=True))
        doubted = zip(pairs, self.doubts[1:], strict=False)
        if any(doubt and c.holds(x) is None for (c, x), doubt in doubted):
            return None
        if self.mesh_check and self.objection:
            return None
        for index, parts in enumerate(self.error_parts[1:]):
            # More runs narrow only the sampling interval.
            if parts and (c := pairs[index][0]).holds(pairs[index][1]) is None:
                pairs[index] = c, parts.with_worst_mesh(c)
        runs = self.verification_runs or len(self.runs)
        interpolated = not self.verification_runs
        needs = [c.runs_needed(x, runs, interpolated) for c, x in pairs if c.holds(x) is None]
        return None if None in needs else max(filter(None, needs), default=None)

    @property
    def conclusion(self) -> str:
        """The verdict in words, with any failures and the notices."""
        return " ".join([self.verdict, *self.notices])

    @property
    def verdict(self) -> str:
        """The same without the notices."""
        pairs = list(zip(self.problem.constraints, self.constraints, strict=True))
        doubtful = " and ".join(str(c) for c, x in pairs if c.holds(x) is self.feasible)
        if self.feasible:
            text = "The design is feasible." if pairs else "The problem has no constraints."
            if pairs and not (self.verification_runs or self.deterministic):
                text = (
                    "The design is predicted to be feasible, but not confirmed: a jump or a rare "
                    "spike that the runs missed could break a limit. Repeat it to be sure."
                )
        elif self.feasible is False:
            text = f"No feasible design was found. This is the nearest, and it violates {doubtful}."
            if self._others_meet_the_limits():
                text = (
                    f"No feasible design was found. This one violates {doubtful}, but runs at "
                    "other designs meet the limits, so a larger budget may find one."
                )
        elif not doubtful or (self.mesh_check and self.objection):
            cause = self.objection or "too many runs fail at this design"
            text = f"Feasibility is not established, since {cause}."
        else:
            text = f"Not established: {doubtful}."
            if self.is_open_by_mesh:
                text += " The runs confirm that on this mesh, but its error leaves it in doubt."
                text += " Use a finer mesh, or a larger budget."
            elif needed := self.runs_needed:
                text += f" That would take about {needed:,} runs at this design."
                if needed > MAX_BUDGET / 2:
                    text += (
                        " No search has that many, and this one's runs could not resolve the "
                        "limit, so the design may well break it. Check it with plomfx run or "
                        "plomfx.propagate."
                    )
        if (failed := (~succeeded(self.runs)).sum()) and (self.failed_runs or not self.best_row):
            text += f" {failed} of {len(self.runs)} runs failed, {self.failed_runs} at this design."
            text += f" The last cause: {self.runs[FAILURE][~succeeded(self.runs)].iloc[-1]:.200}."
            if cheap := planners_table(self.runs)[FIDELITY][~succeeded(self.runs)].gt(0).sum():
                text += f" The cheap model had {cheap} of the failures."
        if self.failed_runs:
            text += " Failures count against every statistic that they could change."
        if self.failed_runs and self.failures:
            text += (
                " If the cause has passed, repeat them with --retry-failed or"
                " plomfx.runs.forget_failures."
            )
        return text

    @property
    def notices(self) -> list[str]:
        """What to know before relying on the answer, besides its intervals."""
        found = [doubt for doubt in dict.fromkeys(self.doubts) if doubt]
        if self.deterministic and not found:
            found.append(
                "Nothing varied when a design was run again, so the model is taken as "
                "deterministic, and the answer is its best run."
                + f" {IF_MEANT_TO_BE_RANDOM}"
                * (self.mesh_check is None)
            )
        sides = zip(self.problem.statistics, self.problem.worst_sides, strict=True)
        found += filter(None, (statistic.about_side(worst) for statistic, worst in sides))
        found += self.caveats
        found += self.mesh_check.notices if self.mesh_check else []
        if self.best_row:
            return found
        for name, (low, high) in self.problem.bounds.items():
            if (
                min(abs(low), abs(high)) * _WIDEST_RATIO <= max(abs(low), abs(high))
                and low * high > 0
                and name not in self.problem.log
            ):
                found.append(
                    f"The bounds of {name} span decades, but it was searched on a linear scale, "
                    f"which does not resolve sizes below {(high - low) / 100:.1g}. If those may "
                    "matter, search it on a log scale, with the option log."
                )
        return found

    @property
    def basis(self) -> str:
        """Where the values come from, in words."""
        if self.deterministic:
            return "Values from the run at this design"
        fresh = self.verification_runs
        source = f"{fresh} fresh runs at this design" if fresh else "interpolation, unverified"
        if self.leans_on_cheap_model:
            source += f", {self._verified_fidelities().eq(0).sum()} of them with the full model"
        return f"95 % intervals from {source}"

    @property
    def about_surfaces(self) -> list[str]:
        """A sentence on what guided the search, unless that was the usual."""
        text = "The search went by kernel conditionals of PLoM's learned set in every round."
        return [text] * (self.method == "plom")

    @property
    def leans_on_cheap_model(self) -> bool:
        """Whether the values are a cheap model's, corrected by the full one's differences."""
        return bool(self.verification_runs and self._verified_fidelities().any())

    @property
    def _error_parts(self) -> Sequence[ErrorParts | None]:
        return self.error_parts or [None] * len(self.problem.statistics)

    def _others_meet_the_limits(self) -> bool:
        ranking = ranked_runs(
            self.problem, self.problem.coded(self.runs).dropna(subset=self.problem.outputs)
        )
        are_means = all(x.is_average for x in self.problem.statistics[1:])
        return are_means and (ranking["violation"] == 0).sum() > 2

    def _verified_fidelities(self) -> pd.Series:
        """Return the fidelity of each verification run at the design."""
        runs = planners_table(self.runs)
        is_own = (runs[list(self.design)] == pd.Series(self.design)).all(axis=1)
        return runs[FIDELITY][is_own & (runs["stage"] == VERIFY)]

    def to_dict(self) -> dict[str, Any]:
        """Return the content of ``result.json``. An unbounded end of an interval is None."""
        further = [{"name": str(x.statistic), **plain(x.estimate)} for x in self.further]
        first, *parts = [plain(x) or {} for x in self._error_parts]
        rows = zip(self.problem.constraints, self.constraints, parts, strict=True)
        return {
            "design": self.design,
            "objective": {"name": str(self.problem.objective), **plain(self.objective), **first},
            "constraints": [
                {"name": str(c), "limit": c.limit, **plain(x), "holds": c.holds(x), **own}
                for c, x, own in rows
            ],
            **({"statistics": further} if further else {}),
            **({"mesh_check": self.mesh_check.to_dict()} if self.mesh_check else {}),
            **({"best_row": plain(self.best_row)} if self.best_row else {}),
            "feasible": self.feasible,
            "conclusion": self.conclusion,
            "notices": self.notices,
            "runs_needed": self.runs_needed,
            "failed_solves": int((~succeeded(self.runs)).sum()),
            "solves": len(self.runs),
            "verification_solves": self.verification_runs,
            "budget": self.budget,
            "method": self.method,
            "seed": self.seed,
            "problem": self.problem.describe(),
            "units": dict(self.units),
            "timings": self.timings,
            "checks": plain(self.checks),
        }

    def save(self, folder: str | Path, **extra: Any) -> None:
        """Write ``runs.csv``, ``result.json`` with any ``extra`` entries, and any bands."""
        bands = partial(write_bands, bands_of=lambda _: self.bands, designs=1)
        write_records(folder, self.runs, self.to_dict() | extra, self.failures, write_more=bands)

    def __str__(self) -> str:
        rows = [
            (
                str(x.statistic if x.constraint is None else x.constraint),
                x.written(self.units),
                str(x.error_parts) if x.error_parts and not x.error_parts.is_negligible else "",
            )
            for x in (*self.criteria, *self.further)
        ]
        ending = [*(self.mesh_check.findings if self.mesh_check else ()), self.conclusion]
        if self.best_row:
            ending = [self.verdict, str(self.best_row), *self.notices]
        return "\n".join(
            [
                "Design: " + self.problem.space.describe_design(self.design, self.units),
                *aligned(rows),
                *self.bands.lines(self.units),
                f"{self.basis}; {len(self.runs)} runs in all.",
                *self.about_surfaces,
                *ending,
                *self.bands.notices,
            ]
        )
