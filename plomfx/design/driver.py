"""``plomfx.optimize``: runs a method's batches on the workers, through the run store."""

import dataclasses
import numbers
import secrets
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from plomfx.design.method import Answer, Method
from plomfx.design.paper import OneShot
from plomfx.design.problem import DesignProblem
from plomfx.design.result import Result
from plomfx.design.sequential import Sequential
from plomfx.design.statistics import mean, rms
from plomfx.design.table import answer_from_table
from plomfx.runs import (
    Progress,
    RunStore,
    Simulator,
    Workers,
    coordinate,
    describe_simulator,
    planning_rng,
)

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
        budget: The most calls of ``simulate``, verification included.
        random_state: The seed. By default it is the folder's, or else a new one.
        method: "sequential", or "paper" for the implant paper's one-shot scheme.
        tolerance: The study stops early once the objective is known, and could improve, by no
            more than this fraction, and feasibility is clear.
        explore: For "paper", the bounds to draw designs from, where they are not the problem's.
        folder: Where each run is stored as it ends. The same call then resumes.
        workers: The number of local processes; by default one for each core.
        progress: Whether to show progress on standard error.
    """
    start = time.perf_counter()
    if random_state is not None and not _is_whole(random_state, 0, 2**63):
        raise ValueError(f"the seed must be a whole number from 0 to 2**63: {random_state!r}")
    if method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}")
    proposed_seed = secrets.randbits(32) if random_state is None else int(random_state)

    def result(answer: Answer, runs: pd.DataFrame, seconds: float, **how: Any) -> Result:
        timings = {"simulator_seconds": seconds, "wall_seconds": time.perf_counter() - start}
        objective, *constraints = answer.estimates
        design, fresh = problem.named(answer.design), answer.verification_runs
        return Result(problem, design, objective, constraints, runs, fresh, timings=timings, **how)

    if not callable(simulate):
        if method != "sequential" or folder is not None:
            raise ValueError("method and folder need a simulator, not a table of runs")
        table = pd.DataFrame(simulate).copy()
        with threadpool_limits(1, "blas"):
            answer = answer_from_table(problem, table, planning_rng(proposed_seed, len(table)))
        return result(answer, table, 0.0, method="table", seed=proposed_seed, budget=len(table))

    least = _METHODS[method].least_budget(problem)
    if not _is_whole(budget, least, MAX_BUDGET):
        raise ValueError(
            f"budget must be a whole number from {least} to {MAX_BUDGET:,}: {budget!r}"
        )
    if not 0 <= tolerance < 1:
        raise ValueError(f"tolerance must be at least 0 and below 1: {tolerance!r}")
    if explore and (method != "paper" or not set(explore) <= set(problem.bounds)):
        raise ValueError("explore is for method='paper', and takes bounds of design variables")
    explored = dataclasses.replace(problem, bounds={**problem.bounds, **(explore or {})}).box
    settings = {"simulator": describe_simulator(simulate), "method": method, **problem.describe()}
    settings |= {"variables": problem.variables, "explored": explored.tolist()}
    # Only for averages can a mirrored pair be reduced to one independent value.
    averages = all(isinstance(statistic, mean | rms) for statistic in problem.statistics)
    antithetic = bool(getattr(simulate, "antithetic", False)) and averages and method != "paper"
    settings["antithetic"] = antithetic
    if random_state is not None:
        settings["seed"] = proposed_seed

    def study(pool: Workers) -> Result:
        with RunStore.open(folder, settings, proposed_seed) as store:
            planner: Method = Sequential(problem, int(budget), store.seed, tolerance, antithetic)
            if method == "paper":
                planner = OneShot(problem, int(budget), store.seed, explored)
            runs = _spend(problem, planner, store, pool, budget, progress)
            how = {"method": method, "seed": store.seed, "budget": int(budget)}
            return result(planner.answer(runs), runs, store.simulator_seconds(), **how)

    return coordinate(simulate, study, workers)


def _spend(
    problem: DesignProblem, planner: Method, store: RunStore, pool: Workers, budget: int, show: bool
) -> pd.DataFrame:
    """Finish any interrupted batch, and go on until the planner has no more."""
    done = len(store.table())
    if (planned := done + len(store.pending())) > budget:
        raise ValueError(
            f"the folder already has {planned} runs, which is above the budget {budget}"
        )
    with Progress(budget, done, show=show) as progress:
        while True:
            pool.complete(store, problem.outputs, progress)
            runs = store.table()
            if (batch := planner.next_batch(runs)) is None:
                return runs
            progress.stage = batch.stage
            store.plan(batch.stage, [problem.named(x) for x in batch.designs], batch.realizations)


def _is_whole(value: object, least: int, most: int) -> bool:
    return isinstance(value, numbers.Integral) and least <= int(value) <= most
