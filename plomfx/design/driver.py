"""``plomfx.optimize``: runs a method's batches on the workers, through the run store."""

import dataclasses
import numbers
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from threadpoolctl import threadpool_limits

from plomfx.design.copies import without_copies
from plomfx.design.problem import DesignProblem
from plomfx.design.result import Result
from plomfx.design.search.cheap import LEAST_CHEAP_BUDGET, CheapSearch
from plomfx.design.search.paper import OneShot
from plomfx.design.search.planner import MAX_BUDGET, Answer, Method
from plomfx.design.search.questions import Question, check_study
from plomfx.design.search.sequential import Sequential
from plomfx.design.table import answer_from_table, check_table
from plomfx.machine import check_memory
from plomfx.runs import (
    FIDELITY,
    Campaign,
    Fidelities,
    Progress,
    RunStore,
    Simulator,
    Traits,
    choose_seed,
    is_coordinator,
    planners_table,
    planning_rng,
    run_campaign,
)
from plomfx.runs.workers import DRAWS

T = TypeVar("T")
_LARGE_BUDGET = 5000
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
            second realization mirrors the draws of the one before.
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
        folder: Where each run is stored as it ends. The same call then resumes, and another
            objective, limit or bound reuses the runs.
        workers: The number of local processes; by default one for each core.
        progress: Whether to show progress on standard error.
    """
    start = time.perf_counter()
    if method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}")
    if not callable(simulate):
        if method != "sequential" or folder is not None or cheap is not None:
            raise ValueError("method, cheap and folder need a simulator, not a table of runs")
        table = without_copies(problem, check_table(problem, simulate))
        seed = choose_seed(random_state)
        with threadpool_limits(1, "blas"):
            answer = answer_from_table(problem, table, planning_rng(seed, len(table)))
        timings = {"simulator_seconds": 0.0, "wall_seconds": time.perf_counter() - start}
        return Result.of(
            problem, answer, table, method="table", seed=seed, budget=len(table), timings=timings
        )

    least = _METHODS[method].least_budget(problem)
    check_budget(budget, least if cheap is None else LEAST_CHEAP_BUDGET, batch_size)
    check_size(problem, budget)
    if not 0 <= tolerance < 1:
        raise ValueError(f"tolerance must be at least 0 and below 1: {tolerance!r}")
    if explore and (method != "paper" or not set(explore) <= set(problem.bounds)):
        raise ValueError("explore is for method='paper', and takes bounds of design variables")
    if cheap is not None and method == "paper":
        raise ValueError("the paper's method has no use for a cheap model")
    explored = dataclasses.replace(problem, bounds={**problem.bounds, **(explore or {})}).box
    pairs = bool(Traits.of(simulate).antithetic) and problem.has_only_averages
    settings: dict[str, Any] = {"method": method, "variables": problem.variables}
    if method == "paper":
        settings |= {"explored": explored.tolist(), "bounds": problem.describe()["bounds"]}

    def study(campaign: Campaign) -> Result:
        seed = campaign.store.seed
        check_study(campaign.store, folder, settings)
        search = Sequential(problem, int(budget), seed, tolerance, batch_size=batch_size)
        search = with_pairs(search, campaign.store, pairs and method != "paper")

        def planner(draws: bool | None) -> Method[Answer]:
            if method == "paper":
                return OneShot(problem, int(budget), seed, explored)
            informed = dataclasses.replace(search, draws=draws)
            return informed if cheap is None else CheapSearch(informed)

        question = Question(problem, problem.describe(), has_cheap_model=cheap is not None)
        answer, runs = spend(question, planner, campaign, budget)
        how = {"method": method, "budget": int(budget), **provenance(campaign, start)}
        return Result.of(problem, answer, runs, **how)

    models = simulate if cheap is None else Fidelities(simulate, cheap)
    return run_campaign(
        models,
        study,
        folder=folder,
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


def check_size(problem: DesignProblem, budget: int) -> None:
    """Each output's Gaussian process keeps a matrix of all runs, and needs two more to make it."""
    needed = 8.0 * budget**2 * (len(problem.outputs) + 2)
    check_memory(needed, f"planning {budget:,} runs")
    if budget > _LARGE_BUDGET and is_coordinator():
        warnings.warn(
            f"planning {budget:,} runs can take up to {needed / 1e9:.1f} GB and some minutes, "
            "since its time grows with the cube of the budget",
            stacklevel=3,
        )


def with_pairs(search: Sequential, store: RunStore, wanted: bool) -> Sequential:
    """A folder's first question decides whether its odd realizations mirror the even ones."""
    if not store.planned():
        store.remember("antithetic", wanted)
    mirrors = store.settings.get("antithetic", False)
    return dataclasses.replace(
        search, antithetic=mirrors and wanted, even_only=mirrors and not wanted
    )


def spend(
    question: Question,
    planner: Callable[[bool | None], Method[T]],
    campaign: Campaign,
    budget: int,
) -> tuple[T, pd.DataFrame]:
    """Finish any interrupted batch, go on until there are no more, and return answer and runs.

    ``planner`` makes the method, given whether the runs so far drew random numbers.
    """
    store, problem = campaign.store, question.problem
    question = question.resumed(store) or question.posed(store)
    if (planned := (question.end or store.planned()) - question.first) > budget:
        raise ValueError(
            f"the folder already has {planned} runs, which is above the budget {budget}"
        )
    with Progress(budget, planned - len(store.pending()), show=campaign.show_progress) as progress:
        while True:
            campaign.workers.complete(store, problem.outputs, progress, strict=False)
            runs, method = question.runs(store), planner(store.settings.get(DRAWS))
            labelled = question.for_planning(runs)
            if (batch := method.next_batch(labelled)) is None:
                campaign.workers.check_last_runs(store, problem.outputs)
                return method.answer(labelled), runs
            if question.end is not None:
                # Other questions came since, so their runs now count as earlier ones too.
                question, progress.done = question.posed(store), 0
                continue
            progress.stage = batch.stage if isinstance(batch.stage, str) else batch.stage[0]
            labels = planners_table(pd.DataFrame({"stage": batch.stage}, range(len(batch.designs))))
            designs = [problem.named(x) for x in batch.designs]
            store.plan([*labels["stage"]], designs, batch.realizations, fidelities=labels[FIDELITY])


def provenance(campaign: Campaign, start: float) -> dict[str, Any]:
    """Return the seed, the failures and the timings of a study that began at ``start``."""
    store, seconds = campaign.store, time.perf_counter() - start
    timings = {"simulator_seconds": store.simulator_seconds(), "wall_seconds": seconds}
    return {"seed": store.seed, "failures": store.failures(), "timings": timings}
