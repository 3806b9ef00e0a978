"""Running a planner's batches on the workers, through the run store."""

import dataclasses
import numbers
import time
import warnings
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.problem import DesignProblem
from plomfx.design.search.allowance import Allowance
from plomfx.design.search.planner import EXPLORE, MAX_BUDGET, Conclusion, Planner
from plomfx.design.search.questions import Question
from plomfx.design.search.schedule import Schedule
from plomfx.design.search.state import SURFACES
from plomfx.design.space import DesignSpace
from plomfx.machine import check_memory
from plomfx.runs import Campaign, Progress, RunStore, is_coordinator, users_table
from plomfx.runs.workers import DRAWS

_LARGE_BUDGET = 5000


def check_method(method: str, known: Collection[str] = SURFACES) -> None:
    if method not in known:
        raise ValueError(f"method must be one of {', '.join(known)}, not {method!r}")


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


def scheduled(
    problem: DesignProblem, budget: int, store: RunStore, method: str, pairs: bool
) -> Schedule:
    """A folder's first question decides whether its odd realizations mirror the even ones."""
    if not store.planned():
        store.remember("antithetic", pairs)
    mirrors = store.settings.get("antithetic", False)
    return Schedule(
        problem,
        int(budget),
        store.seed,
        method=method,
        antithetic=mirrors and pairs,
        even_only=mirrors and not pairs,
        # A kernel mean cannot take shared noise out, so it gains most from independent runs.
        sharing=method != "plom",
    )


def spend(
    question: Question,
    schedule: Schedule,
    planner_for: Callable[[Schedule], Planner[Conclusion]],
    campaign: Campaign,
    batch_size: int | None,
    allowance: Allowance | None = None,
) -> tuple[Conclusion, pd.DataFrame]:
    """Finish any interrupted batch, go on until there are no more, and return answer and runs."""
    store, problem, budget = campaign.store, question.problem, schedule.budget
    question = question.resumed(store) or question.posed(store)
    if (planned := (question.end or store.planned()) - question.first) > budget:
        raise ValueError(
            f"the folder already has {planned} runs, which is above the budget {budget}"
        )
    _keep_to_rules(store, problem.space)
    with Progress(budget, planned - store.pending_count(), show=campaign.show_progress) as progress:
        while True:
            campaign.workers.complete(store, problem.outputs, progress, strict=False)
            if allowance:
                allowance.question = question.first
                schedule = dataclasses.replace(schedule, problem=allowance.tightened(problem))
            planner = planner_for(dataclasses.replace(schedule, draws=store.settings.get(DRAWS)))
            runs = question.runs(store)
            finished = question.for_planning(runs)
            pending = problem.coded(store.in_progress())
            if (batch := planner.propose(finished, pending, batch_size)) is None:
                campaign.workers.check_last_runs(store, problem.outputs)
                return planner.answer(finished), users_table(runs)
            if question.end is not None:
                # Other questions came since, so their runs now count as earlier ones too.
                question, progress.done = question.posed(store), 0
                continue
            spent = (store.planned() - question.first) / budget
            if allowance and allowance.learns_before(batch, runs, spent):
                continue
            progress.stage = batch.stage
            designs = [problem.named(design) for design in batch.designs]
            store.plan(batch.stage, designs, batch.realizations, fidelities=batch.fidelities)


def _keep_to_rules(store: RunStore, space: DesignSpace) -> None:
    """Other questions' runs may break this one's rules, so none such is finished or repeated."""

    def is_barred(designs: np.ndarray) -> np.ndarray:
        return np.isnan(designs).any(axis=1) | ~space.obeys(designs)

    if space.is_box:
        return
    store.may_repeat = lambda design: not is_barred(space.codes(pd.DataFrame([design])))[0]
    if len(pending := store.in_progress()) and (rows := is_barred(space.codes(pending))).any():
        designs = space.codes(pending[rows])
        others = space.nearest(np.where(np.isnan(designs), space.box[0], designs))
        store.replan(pending["run"][rows], EXPLORE, [*map(space.named, others)])


def provenance(campaign: Campaign, runs: pd.DataFrame, start: float) -> dict[str, Any]:
    """Return what a result takes from the store, for a study that began at ``start``."""
    store, seconds = campaign.store, time.perf_counter() - start
    return {
        "seed": store.seed,
        "failures": store.failures(),
        "arrays": campaign.arrays(runs),
        "checks": store.checks(),
        "timings": {"simulator_seconds": store.simulator_seconds(), "wall_seconds": seconds},
    }
