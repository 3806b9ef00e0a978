"""The result of a table: its confirmed design, or else the best that its surfaces show."""

import dataclasses
import time
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from plomfx.design.answer import Answer, SurfaceFit
from plomfx.design.experiments.best import BestDesign
from plomfx.design.experiments.caveats import caveats
from plomfx.design.experiments.confirmation import Confirmation
from plomfx.design.experiments.measured import MeasuredRow
from plomfx.design.experiments.peaks import read_experiments
from plomfx.design.experiments.surfaces import TableSurfaces
from plomfx.design.failures import TOLERATED_SHARE
from plomfx.design.problem import DesignProblem
from plomfx.design.result import Result
from plomfx.design.search.planner import VERIFY
from plomfx.design.verification import Verification
from plomfx.estimate import Estimate


def table_result(
    problem: DesignProblem, table: Any, seed: int, budget: int | None = None
) -> Result:
    """With a search's ``budget``, the rows of the stage "verify" count as fresh runs."""
    start = time.perf_counter()
    fit = SurfaceFit(problem, pd.DataFrame(table), seed, _surfaces)
    with threadpool_limits(1, "blas"):
        choice = BestDesign(fit.surfaces)
        rows, confirmation = choice.rows, Confirmation(choice.rows)
        if series := budget and _confirmed(choice, confirmation):
            answer = series.answer()
            estimates = [_held(x, choice.possible(k)) for k, x in enumerate(answer.estimates)]
            answer = dataclasses.replace(answer, estimates=estimates, fit=fit)
            objection = _about_pending(confirmation, series)
        else:
            answer = Answer(*choice.answer, fit=fit)
            objection = _about_failures(choice.surfaces.failure_share(answer.design))
        return Result.of(
            problem,
            answer,
            rows.table[~rows.is_pending],
            method="table",
            seed=seed,
            budget=budget or len(rows.table),
            best_row=MeasuredRow.best(choice),
            caveats=caveats(choice, answer.design, bool(series)),
            objection=objection,
            timings={"simulator_seconds": 0.0, "wall_seconds": time.perf_counter() - start},
        )


def _surfaces(problem: DesignProblem, table: pd.DataFrame, _: np.random.Generator) -> TableSurfaces:
    return TableSurfaces.of_table(read_experiments(problem, table))


def _confirmed(choice: BestDesign, confirmation: Confirmation) -> Verification | None:
    """Return the latest series that stands, unless later rows show a clearly better design."""
    sound = [each for each in confirmation.series if not confirmation.mostly_fails(each.design)]
    if confirmation.exact or not sound:
        return confirmation.exact
    problem, (design, (objective, *limited)) = choice.rows.problem, choice.answer
    standing = [each for each in sound if each.verdict() is not False]
    series = (standing or sound)[-1]
    if np.array_equal(design, series.design) or not problem.verdict(limited):
        return series
    own = series.objective
    is_outdone = objective.low > own.high if problem.maximize else objective.high < own.low
    later = choice.rows.runs[series.runs.index.max() :]
    is_outdone &= (later["stage"] != VERIFY)[~choice.rows.is_pending[later.index]].any()
    return None if is_outdone or not standing else series


def _held(estimate: Estimate, limits: tuple[float, float]) -> Estimate:
    """Keep a bounded interval within what the statistic can be, as a yield within 100."""
    if not np.isfinite(ends := [estimate.low, estimate.high]).all():
        return estimate
    low, high = np.clip(ends, min(limits[0], estimate.value), max(limits[1], estimate.value))
    return dataclasses.replace(estimate, low=float(low), high=float(high))


def _about_pending(confirmation: Confirmation, series: Verification) -> str:
    """The runs that end last, or never, may be the worst."""
    pending = confirmation.pending_at(series.design)
    if confirmation.rows.problem.constraints and pending > TOLERATED_SHARE * len(series.runs):
        return f"{pending} of the runs at this design are still pending"
    return ""


def _about_failures(share: float) -> str:
    return f"about {share:.0%} of the runs near this design fail" * (share > TOLERATED_SHARE)
