"""``plomfx.optimize``: the best feasible design of a simulator or a table."""

import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from plomfx.design.answer import Answer
from plomfx.design.experiments.conclusion import table_result
from plomfx.design.mesh_checker import FinerSolves, MeshChecker
from plomfx.design.problem import DesignProblem
from plomfx.design.result import Result
from plomfx.design.search.allowance import Allowance
from plomfx.design.search.cheap import LEAST_CHEAP_BUDGET, CheapSearch
from plomfx.design.search.driving import (
    check_budget,
    check_method,
    check_size,
    provenance,
    scheduled,
    spend,
)
from plomfx.design.search.optimum import Optimum
from plomfx.design.search.paper import OneShot
from plomfx.design.search.planner import Planner
from plomfx.design.search.questions import Question, check_study
from plomfx.design.search.schedule import Schedule, least_budget
from plomfx.design.search.sequential import Sequential
from plomfx.design.search.state import SURFACES, EarlierFits
from plomfx.runs import (
    Campaign,
    Fidelities,
    Simulator,
    Tally,
    Traits,
    choose_seed,
    run_campaign,
)


def optimize(
    problem: DesignProblem,
    simulate: Simulator | pd.DataFrame,
    *,
    budget: int = 600,
    random_state: int | None = None,
    method: str = "sequential",
    tolerance: float = 0.01,
    cheap: Simulator | None = None,
    batch_size: int | None = None,
    explore: Mapping[str, tuple[float, float]] | None = None,
    folder: str | Path | None = None,
    workers: int | None = None,
    progress: bool = True,
    finer: FinerSolves | None = None,
    tally: Tally | None = None,
) -> Result:
    """Find the best feasible design, and report it with 95 % intervals.

    Under ``mpiexec`` every rank calls this, and every rank gets the result.

    Args:
        problem: The variables, the objective and the constraints.
        simulate: ``simulate(design, rng)`` returns a dict of outputs, and takes all its randomness
            from ``rng``. Or a table of runs that already exist, whose answer stays near its rows
            and is not verified. If ``simulate.antithetic`` is true, every
            second realization mirrors the draws of the one before.
            A run that raises an error or returns NaN is recorded as failed, and the study goes on.
        budget: The most calls of the simulators, verification included.
        random_state: The seed. By default it is the folder's, or else a new one.
        method: "sequential" searches on Gaussian processes. "plom" is the same search and
            verification on the kernel conditionals of PLoM's learned set. "paper" is the implant
            paper's one-shot scheme.
        tolerance: The study stops early once the objective is known, and could improve, by no
            more than this fraction, and feasibility is clear.
        cheap: A faster simulator of the same outputs, which turns the same ``rng`` into the same
            realization. It makes five runs in six, and the results stay unbiased for ``simulate``.
        batch_size: The runs that are planned at once; by default 5 % of the budget. Make it a
            multiple of the workers.
        explore: For "paper", the bounds to draw designs from, where they are not the problem's.
        folder: Where each run is stored as it ends. The same call then resumes, and another
            objective, limit, bound or sequential method reuses the runs.
        workers: The number of local processes; by default one for each core.
        progress: Whether to show progress on standard error.
        finer: Solves runs again on finer meshes, for a study file's part. The search then leaves
            room for the error that this shows, and the intervals include it.
        tally: Adds up large arrays that the runs offer, as a study file's maps do.
    """
    start = time.perf_counter()
    check_method(method, [*SURFACES, "paper"])
    if not callable(simulate):
        if method != "sequential" or folder is not None or cheap is not None:
            raise ValueError("method, cheap and folder need a simulator, not a table of runs")
        return table_result(problem, simulate, choose_seed(random_state))

    least = OneShot.least_budget(problem) if method == "paper" else least_budget(problem)
    check_budget(budget, least if cheap is None else LEAST_CHEAP_BUDGET, batch_size)
    check_size(problem, budget)
    if not 0 <= tolerance < 1:
        raise ValueError(f"tolerance must be at least 0 and below 1: {tolerance!r}")
    if explore and (method != "paper" or not set(explore) <= set(problem.bounds)):
        raise ValueError("explore is for method='paper', and takes bounds of design variables")
    if cheap is not None and method == "paper":
        raise ValueError("the paper's method has no use for a cheap model")
    explored = dataclasses.replace(problem, bounds={**problem.bounds, **(explore or {})}).space
    pairs = bool(Traits.of(simulate).antithetic) and problem.has_only_averages
    settings: dict[str, Any] = {"method": method, "variables": problem.variables}
    if method == "paper":
        # Its designs are drawn once, so a folder serves only the space that they were drawn from.
        stated = problem.space.describe()
        more = {key: x for key, x in stated.items() if key not in ("bounds", "integers")}
        settings |= {"explored": explored.box.tolist(), "bounds": stated["bounds"] | more}

    def study(campaign: Campaign) -> Result:
        check_study(campaign.store, folder, settings)
        schedule = scheduled(problem, budget, campaign.store, method, pairs and method != "paper")
        fits = EarlierFits()

        def planner_for(schedule: Schedule) -> Planner[Answer]:
            if method == "paper":
                return OneShot(problem, schedule.budget, schedule.seed, explored)
            search = Sequential(schedule, Optimum(tolerance), fits)
            return search if cheap is None else CheapSearch(search)

        question = Question(problem, problem.describe(), method, has_cheap_model=cheap is not None)
        allowance = Allowance(problem, MeshChecker(campaign, finer)) if finer else None
        while True:
            answer, runs = spend(question, schedule, planner_for, campaign, batch_size, allowance)
            how = {"method": method, "budget": int(budget), **provenance(campaign, runs, start)}
            result = Result.of(problem, answer, runs, **how)
            result = allowance.checked(result, answer) if allowance else result
            if not (allowance and allowance.learns_from(result)):
                return result

    models = simulate if cheap is None else Fidelities(simulate, cheap)
    return run_campaign(
        models,
        study,
        folder=folder,
        seed=random_state,
        workers=workers,
        progress=progress,
        tally=tally,
    )
