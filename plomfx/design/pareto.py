"""``plomfx.pareto_front``: verified designs along the trade-off between two objectives."""

import functools
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from plomfx.design.mesh_checker import FinerSolves, MeshChecker
from plomfx.design.numbers import number
from plomfx.design.problem import DesignProblem
from plomfx.design.result import Result
from plomfx.design.search.allowance import Allowance, widened
from plomfx.design.search.driving import (
    check_budget,
    check_method,
    check_size,
    provenance,
    scheduled,
    spend,
)
from plomfx.design.search.front import TradeOff, with_second_objective
from plomfx.design.search.questions import Question, check_study
from plomfx.design.search.schedule import least_budget
from plomfx.design.search.sequential import Sequential
from plomfx.design.search.state import EarlierFits
from plomfx.design.statistics import Statistic
from plomfx.estimate import Estimate, digits_for
from plomfx.runs import Campaign, Simulator, run_campaign, write_records

MAX_POINTS = 20
_LEAST_RUNS_AT_A_POINT = 8


@dataclass(frozen=True)
class Front:
    """Designs in order from the best first objective to the best second one."""

    #: Each design with its first objective and its constraints, from fresh runs.
    points: list[Result]
    second: Statistic
    second_values: list[Estimate]
    maximize_second: bool = False

    @property
    def goals(self) -> str:
        """Such as "minimize mean(mass) and maximize mean(life)"."""
        second = f"{'maximize' if self.maximize_second else 'minimize'} {self.second}"
        return f"{self.points[0].problem.describe()['objective']} and {second}"

    @property
    def runs(self) -> pd.DataFrame:
        return self.points[0].runs

    @property
    def notices(self) -> list[str]:
        """What to know before relying on the designs, besides their intervals."""
        return list(dict.fromkeys(text for point in self.points for text in point.notices))

    @property
    def ends(self) -> tuple[Result, Result]:
        """The first and the last design, each as the answer for its own objective."""
        first, last = self.points[0], self.points[-1]
        turned = replace(last.problem, objective=self.second, maximize=self.maximize_second)
        assert last.fit is not None
        fit = last.fit.serving(turned)
        return first, replace(last, problem=turned, objective=self.second_values[-1], fit=fit)

    def table(self) -> pd.DataFrame:
        """Return a row for each design, with each statistic and the ends of its interval."""
        rows = []
        for point, second in zip(self.points, self.second_values, strict=True):
            first, *others = ((x.statistic, x.estimate) for x in (*point.criteria, *point.further))
            row: dict[str, Any] = {
                "variable_" * (name == "feasible") + name: x for name, x in point.design.items()
            }
            for name, x in (first, (self.second, second), *others):
                row |= {f"{name}": x.value, f"{name} low": x.low, f"{name} high": x.high}
            rows.append(row | {"feasible": point.feasible})
        return pd.DataFrame(rows)

    def save(self, folder: str | Path) -> None:
        """Write ``front.csv``, ``runs.csv`` and ``result.json``."""
        each = [point.to_dict() for point in self.points]
        own = ("design", "objective", "constraints", "statistics", "feasible", "mesh_check")
        front = [
            {name: point[name] for name in own if name in point}
            | {"second_objective": {"name": str(self.second), **vars(second)}}
            for point, second in zip(each, self.second_values, strict=True)
        ]
        shared = {
            name: each[0][name]
            for name in (
                "solves",
                "failed_solves",
                "budget",
                "method",
                "seed",
                "units",
                "timings",
                "checks",
            )
        }
        content = {"front": front, "notices": self.notices, **shared}
        write_records(
            folder, self.runs, content, self.points[0].failures, {"front.csv": self.table()}
        )

    def __str__(self) -> str:
        first, table = self.points[0], self.table()
        shown = pd.DataFrame(x.problem.space.written(x.design, 4) for x in self.points)
        shown = shown.rename(columns=first.units.heading)
        objective, *others = (x.statistic for x in (*first.criteria, *first.further))
        limits = {x.statistic: x.limit for x in first.problem.constraints}
        for x in objective, self.second, *others:
            digits = digits_for(table[str(x)], limits.get(x))
            shown[first.units.heading(x)] = [number(value, digits) for value in table[str(x)]]
        shown.insert(shown.shape[1], "feasible", table["feasible"], allow_duplicates=True)
        lines = [f"Designs that {self.goals}:", shown.to_string(index=False)]
        return "\n".join([*lines, *first.about_surfaces, *self.notices])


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
    method: str = "sequential",
    folder: str | Path | None = None,
    workers: int | None = None,
    progress: bool = True,
    finer: FinerSolves | None = None,
) -> Front:
    """Find up to ``points`` feasible designs that trade the problem's objective against another.

    Each is the best for the first objective under a limit on the ``second``. The other arguments
    are as for :func:`plomfx.optimize`, and ``method`` is "sequential" or "plom".
    """
    start = time.perf_counter()
    check_method(method)
    if not 2 <= points <= MAX_POINTS:
        raise ValueError(f"points must lie between 2 and {MAX_POINTS}: {points}")
    check_budget(
        budget,
        max(2 * _LEAST_RUNS_AT_A_POINT * points, 2 * least_budget(problem)),
        batch_size,
    )
    both = with_second_objective(problem, second, maximize_second)

    statement = problem.describe() | {"second objective": [str(second), maximize_second]}
    question = Question(both, statement | {"points": points}, method)
    check_size(both, budget)

    def study(campaign: Campaign) -> Front:
        store = campaign.store
        check_study(store, folder, {"method": method, "variables": problem.variables})
        planner_for = functools.partial(Sequential, goal=TradeOff(points), fits=EarlierFits())
        schedule = scheduled(both, budget, store, method, pairs=False)
        allowance = Allowance(problem, MeshChecker(campaign, finer)) if finer else None
        while True:
            answers, runs = spend(question, schedule, planner_for, campaign, batch_size, allowance)
            how = {"method": method, "budget": budget, **provenance(campaign, runs, start)}
            results, seconds = [], []
            for answer in answers:
                *first, value = answer.estimates
                result = Result.of(problem, replace(answer, estimates=first), runs, **how)
                result = allowance.checked(result, answer) if allowance else result
                if result.mesh_check:
                    value = widened(
                        result.mesh_check, answer, second, both.worst_sides[-1]
                    ).estimate
                results.append(result)
                seconds.append(value)
            if not (allowance and allowance.learns_from(*results)):
                return Front(results, second, seconds, maximize_second)

    return run_campaign(
        simulate,
        study,
        folder=folder,
        seed=random_state,
        workers=workers,
        progress=progress,
    )
