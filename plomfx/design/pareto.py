"""``plomfx.pareto_front``: verified designs along the trade-off between two objectives."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.choice import Choice
from plomfx.design.driver import check_budget, provenance, spend
from plomfx.design.method import Batch
from plomfx.design.problem import DesignProblem
from plomfx.design.result import Result
from plomfx.design.sequential import RESERVE_SHARE, Sequential
from plomfx.design.statistics import Constraint, Statistic
from plomfx.design.surfaces import Surfaces
from plomfx.design.verification import Verification
from plomfx.estimate import Estimate
from plomfx.io import write_table
from plomfx.runs import Campaign, Simulator, planning_rng, run_campaign, write_records

MAX_POINTS = 20
_LEAST_RUNS_AT_A_POINT = 8
#: A limit that every design meets.
_NO_LIMIT = 1e100


@dataclass(frozen=True)
class Front:
    """Designs in order from the best first objective to the best second one."""

    #: Each design with its first objective and its constraints, from fresh runs.
    points: list[Result]
    second: Statistic
    second_values: list[Estimate]

    @property
    def runs(self) -> pd.DataFrame:
        return self.points[0].runs

    def table(self) -> pd.DataFrame:
        """Return a row for each design, with each statistic and the ends of its interval."""
        rows = []
        for point, second in zip(self.points, self.second_values, strict=True):
            first, *limited = point.problem.statistics
            names, values = (
                [first, self.second, *limited],
                [point.objective, second, *point.constraints],
            )
            row: dict[str, Any] = dict(point.design)
            for name, x in zip(names, values, strict=True):
                row |= {f"{name}": x.value, f"{name} low": x.low, f"{name} high": x.high}
            rows.append(row | {"feasible": point.feasible})
        return pd.DataFrame(rows)

    def save(self, folder: str | Path) -> None:
        """Write ``front.csv``, ``runs.csv`` and ``result.json``."""
        each = [point.to_dict() for point in self.points]
        front = [
            {name: point[name] for name in ("design", "objective", "constraints", "feasible")}
            | {"second_objective": {"name": str(self.second), **vars(second)}}
            for point, second in zip(each, self.second_values, strict=True)
        ]
        shared = {
            name: each[0][name] for name in ("solves", "failed_solves", "budget", "seed", "timings")
        }
        write_records(folder, self.runs, {"front": front, **shared}, self.points[0].failures)
        write_table(Path(folder, "front.csv"), [self.table()], len(self.points))

    def __str__(self) -> str:
        table = self.table()
        shown = table[[name for name in table if not name.endswith((" low", " high"))]]
        return shown.to_string(index=False, float_format="{:.4g}".format)


def pareto_front(
    problem: DesignProblem,
    second: Statistic,
    simulate: Simulator,
    *,
    maximize_second: bool = False,
    points: int = 6,
    budget: int = 600,
    batch_size: int | None = None,
    random_state: int | None = None,
    folder: str | Path | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Front:
    """Find up to ``points`` feasible designs that trade the problem's objective against another.

    Each is the best for the first objective under a limit on the ``second``. The other arguments
    are as for :func:`plomfx.optimize`.
    """
    start = time.perf_counter()
    if not 2 <= points <= MAX_POINTS:
        raise ValueError(f"points must lie between 2 and {MAX_POINTS}: {points}")
    check_budget(
        budget,
        max(2 * _LEAST_RUNS_AT_A_POINT * points, 2 * Sequential.least_budget(problem)),
        batch_size,
    )
    both = _limited(problem, second, maximize_second, None)

    def study(campaign: Campaign) -> Front:
        search = Sequential(both, budget, campaign.store.seed, 0, batch_size=batch_size)
        runs = spend(
            both, _Planner(search, problem, second, maximize_second, points), campaign, budget
        )
        last = runs[runs["batch"] == runs["batch"].max()]
        how = {"method": "sequential", "budget": budget, **provenance(campaign, start)}
        results = [
            Result.of(problem, x.answer(), runs, **how) for x in Verification.find(problem, last)
        ]
        return Front(results, second, [x.estimates()[-1] for x in Verification.find(both, last)])

    settings = {
        **problem.describe(),
        "second objective": [str(second), maximize_second],
        "points": points,
    }
    return run_campaign(
        simulate,
        study,
        folder=folder,
        settings=settings,
        seed=random_state,
        workers=workers,
        progress=progress,
    )


@dataclass(frozen=True)
class _Planner:
    search: Sequential
    problem: DesignProblem
    second: Statistic
    maximize_second: bool
    points: int

    def __call__(self, runs: pd.DataFrame) -> Batch | None:
        search, rng = self.search, planning_rng(self.search.seed, len(runs))
        if batch := search.exploration(runs, rng):
            return batch
        left = search.budget - len(runs)
        if runs["stage"].iloc[-1] == "verify" and left < RESERVE_SHARE * search.budget / 2:
            return None
        room, surfaces = (
            left - int(RESERVE_SHARE * search.budget),
            Surfaces.fit(search.problem, runs, rng, consult_learned=False),
        )
        choices = self._choices(surfaces, (left - max(room, 0)) // self.points)
        if room > 0:
            shares = np.array_split(
                np.arange(min(room, search.batch_size or 2 * search.step)), len(choices)
            )
            designs = [
                search.refinement(x, len(share), rng)
                for x, share in zip(choices, shares, strict=True)
            ]
            return search.batch("refine", np.vstack(designs), runs, rng)
        distinct = pd.DataFrame([choice.design for choice in choices]).drop_duplicates().to_numpy()
        # The designs share their realizations, which sharpens the differences between them.
        numbers = runs["realization"].max() + 1 + np.arange(left // len(distinct))
        return Batch(
            "verify", distinct.repeat(len(numbers), axis=0), np.tile(numbers, len(distinct))
        )

    def _choices(self, surfaces: Surfaces, runs: int) -> list[Choice]:
        def best(problem: DesignProblem) -> Choice:
            return self.search.choose(dataclasses.replace(surfaces, problem=problem), runs)

        turned = dataclasses.replace(
            self.problem, objective=self.second, maximize=self.maximize_second
        )
        ends: Sequence[Choice] = best(self.problem), best(turned)
        values = surfaces(np.array([end.design for end in ends]))[0, -1]
        limits = np.linspace(values[0], values[1], self.points)[1:-1]
        between = [
            best(_limited(self.problem, self.second, self.maximize_second, x)) for x in limits
        ]
        return [ends[0], *between, ends[1]]


def _limited(
    problem: DesignProblem, second: Statistic, maximize: bool, limit: float | None
) -> DesignProblem:
    if limit is None:
        limit = -_NO_LIMIT if maximize else _NO_LIMIT
    return dataclasses.replace(
        problem, constraints=[*problem.constraints, Constraint(second, float(limit), not maximize)]
    )
