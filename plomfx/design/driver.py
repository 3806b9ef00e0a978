"""``plomfx.optimize``: runs a method's batches on the workers, through the run store."""

import dataclasses
import numbers
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from plomfx.design.method import Batch, Method
from plomfx.design.paper import OneShot
from plomfx.design.problem import DesignProblem
from plomfx.design.result import Result
from plomfx.design.sequential import Sequential
from plomfx.design.table import answer_from_table, check_table
from plomfx.design.two_models import LEAST_CHEAP_BUDGET, CheapSearch, TwoModels
from plomfx.runs import Campaign, Progress, Simulator, choose_seed, planning_rng, run_campaign

MAX_BUDGET = 10_000
_METHODS: dict[str, Any] = {"sequential": Sequential, "paper": OneShot}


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
) -> Result:
    """Find the best feasible design, and report it with 95 % intervals.

    Under ``mpiexec`` every rank calls this, and every rank gets the result.

    Args:
        problem: The variables, the objective and the constraints.
        simulate: ``simulate(design, rng)`` returns a dict of outputs, and takes all its randomness
            from ``rng``. Or a table of runs that already exist, where rows with the same value
            in a ``realization`` column count once. If ``simulate.antithetic`` is true, every
            second realization mirrors the normal and uniform draws of the one before.
            A run that raises an error or returns NaN is recorded as failed, and the study goes on.
        budget: The most calls of the simulators, verification included.
        random_state: The seed. By default it is the folder's, or else a new one.
        method: "sequential", or "paper" for the implant paper's one-shot scheme.
        tolerance: The study stops early once the objective is known, and could improve, by no
            more than this fraction, and feasibility is clear.
        cheap: A faster simulator of the same outputs, which turns the same ``rng`` into the same
            realization. It makes five runs in six, and the results stay unbiased for ``simulate``.
        batch_size: The runs that are planned at once; by default 5 % of the budget. Make it a
            multiple of the workers.
        explore: For "paper", the bounds to draw designs from, where they are not the problem's.
        folder: Where each run is stored as it ends. The same call then resumes.
        workers: The number of local processes; by default one for each core.
        progress: Whether to show progress on standard error.
    """
    start = time.perf_counter()
    if method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}")
    if not callable(simulate):
        if method != "sequential" or folder is not None or cheap is not None:
            raise ValueError("method, cheap and folder need a simulator, not a table of runs")
        table, seed = check_table(problem, simulate), choose_seed(random_state)
        with threadpool_limits(1, "blas"):
            answer = answer_from_table(problem, table, planning_rng(seed, len(table)))
        timings = {"simulator_seconds": 0.0, "wall_seconds": time.perf_counter() - start}
        return Result.of(
            problem, answer, table, method="table", seed=seed, budget=len(table), timings=timings
        )

    least = _METHODS[method].least_budget(problem)
    check_budget(budget, least if cheap is None else LEAST_CHEAP_BUDGET, batch_size)
    if not 0 <= tolerance < 1:
        raise ValueError(f"tolerance must be at least 0 and below 1: {tolerance!r}")
    if explore and (method != "paper" or not set(explore) <= set(problem.bounds)):
        raise ValueError("explore is for method='paper', and takes bounds of design variables")
    if cheap is not None and method == "paper":
        raise ValueError("the paper's method has no use for a cheap model")
    explored = dataclasses.replace(problem, bounds={**problem.bounds, **(explore or {})}).box
    antithetic = bool(getattr(simulate, "antithetic", False)) and problem.has_only_averages
    antithetic &= method != "paper"
    settings = {"method": method, **problem.describe(), "variables": problem.variables}
    settings |= {"explored": explored.tolist(), "antithetic": antithetic}

    def study(campaign: Campaign) -> Result:
        seed = campaign.store.seed
        search = Sequential(problem, int(budget), seed, tolerance, antithetic, batch_size)
        planner: Method = search if cheap is None else CheapSearch(search)
        if method == "paper":
            planner = OneShot(problem, int(budget), seed, explored)
        runs = spend(problem, planner.next_batch, campaign, budget)
        return Result.of(
            problem,
            planner.answer(runs),
            runs,
            method=method,
            budget=int(budget),
            **provenance(campaign, start),
        )

    models = simulate if cheap is None else TwoModels(simulate, cheap)
    return run_campaign(
        models,
        study,
        folder=folder,
        settings=settings,
        seed=random_state,
        workers=workers,
        progress=progress,
    )


def check_budget(budget: int, least: int, batch_size: int | None) -> None:
    for name, value, low in ("budget", budget, least), ("batch_size", batch_size or 2, 2):
        if not (isinstance(value, numbers.Integral) and low <= value <= MAX_BUDGET):
            raise ValueError(
                f"{name} must be a whole number from {low} to {MAX_BUDGET:,}: {value!r}"
            )
    if (batch_size or 0) > budget // 3:
        raise ValueError(f"a batch_size of {batch_size} needs a budget of three times that")


def spend(
    problem: DesignProblem,
    plan: Callable[[pd.DataFrame], Batch | None],
    campaign: Campaign,
    budget: int,
) -> pd.DataFrame:
    """Finish any interrupted batch, and go on until there are no more."""
    store = campaign.store
    if (planned := store.planned()) > budget:
        raise ValueError(
            f"the folder already has {planned} runs, which is above the budget {budget}"
        )
    with Progress(budget, planned - len(store.pending()), show=campaign.show_progress) as progress:
        while True:
            campaign.workers.complete(store, problem.outputs, progress, strict=False)
            runs = store.table()
            if (batch := plan(runs)) is None:
                return runs
            progress.stage = batch.stage if isinstance(batch.stage, str) else batch.stage[0]
            store.plan(batch.stage, [problem.named(x) for x in batch.designs], batch.realizations)


def provenance(campaign: Campaign, start: float) -> dict[str, Any]:
    """Return the seed, the failures and the timings of a study that began at ``start``."""
    store, seconds = campaign.store, time.perf_counter() - start
    timings = {"simulator_seconds": store.simulator_seconds(), "wall_seconds": seconds}
    return {"seed": store.seed, "failures": store.failures(), "timings": timings}
