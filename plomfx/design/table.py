"""The best design from runs that already exist, when none can be added."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.answer import Answer, SurfaceFit
from plomfx.design.problem import DesignProblem
from plomfx.design.randomness import Randomness
from plomfx.design.search.choice import choose
from plomfx.design.surfaces import Surfaces
from plomfx.estimate import Estimate, Z
from plomfx.io.finite import require_finite
from plomfx.io.names import unknown_name
from plomfx.runs import FAILURE, FIDELITY, WEIGHT, realization_groups, succeeded
from plomfx.surrogates import GaussianProcess

#: Multiples of the surface's interval to lie inside a limit by, until the reported one does.
_MARGINS = (1.7, 2.1, 2.8)


def check_table(problem: DesignProblem, table: Any) -> pd.DataFrame:
    """Return a copy of a user's runs, in which a row that lacks an output is marked as failed."""
    runs = pd.DataFrame(table).reset_index(drop=True)
    for name in problem.variables + problem.outputs:
        if name not in runs:
            raise ValueError(f"in the table, {unknown_name('column', name, runs)}")
        if name not in problem.choices and not pd.api.types.is_numeric_dtype(runs[name]):
            raise ValueError(f"the table's column {name!r} does not hold numbers")
    require_finite(problem.designs_of(runs), runs.index, pd.Index(problem.variables))
    if WEIGHT in runs and runs[WEIGHT].nunique() > 1:
        raise ValueError(
            f"the rows differ in {WEIGHT!r}, so they are no fair sample of the outputs' law, which "
            "a search needs; if they are one, remove that column"
        )
    missing = ~np.isfinite(runs[problem.outputs].to_numpy(float)).all(axis=1)
    if missing.any() or FAILURE in runs:
        given = (
            runs[FAILURE].fillna("").astype(str) if FAILURE in runs else pd.Series("", runs.index)
        )
        runs[FAILURE] = given.mask(missing & (given == ""), "it has no outputs")
        runs[problem.outputs] = runs[problem.outputs].where(succeeded(runs), axis=0)
    return runs


def answer_from_table(problem: DesignProblem, runs: pd.DataFrame, seed: int) -> Answer:
    """Search the part of the bounds that the runs span.

    An interval adds the surface's error at the design to the sampling error of as many runs as
    the surface there is worth. Counting both allows for the luck that picked the design.
    """
    # Nothing here would verify a cheap model's runs, so only the full model's count.
    runs = runs[runs[FIDELITY] == 0].reset_index(drop=True)
    good = runs[succeeded(runs)]
    if len(runs) > (most := GaussianProcess.most_rows):
        raise ValueError(f"the table has {len(runs):,} rows; the limit is {most:,}")
    least = 2 * (len(problem.variables) + 2)
    if len(np.unique(realization_groups(good))) < least:
        raise ValueError(f"the table needs at least {least} independent runs that succeeded")
    spanned = {}
    for name, (low, high) in problem.bounds.items():
        slack = 3 * np.ptp(runs[name]) / runs[name].nunique() * (runs[name].nunique() > 20)
        spanned[name] = (max(low, runs[name].min() - slack), min(high, runs[name].max() + slack))
        if name in problem.integers:
            spanned[name] = (np.ceil(spanned[name][0]), np.floor(spanned[name][1]))
        if spanned[name][0] >= spanned[name][1]:
            raise ValueError(f"the runs do not vary {name!r} within its bounds {(low, high)}")
    fit = SurfaceFit(dataclasses.replace(problem, bounds=spanned), runs, seed)
    surfaces = fit.surfaces
    outcomes = Randomness.of(runs, problem.variables, problem.outputs, None).outcomes
    answers = []
    for margin in _MARGINS:
        design = choose(surfaces, 0, caution=margin * Z).design
        answers.append(Answer(design, _estimates(surfaces, design[None], outcomes), fit=fit))
        if problem.verdict(answers[-1].estimates[1:]) is not None:
            return answers[-1]
    return answers[0]


def _estimates(
    surfaces: Surfaces, design: np.ndarray, outcomes: Mapping[str, Sequence[float]]
) -> list[Estimate]:
    problem, regression = surfaces.problem, surfaces.regression
    values, errors = surfaces(design)[:, :, 0], regression.mean_error(surfaces.features(design))[0]
    spreads = regression.scale(surfaces.features(design))[0] * regression.spread.shapes.std(axis=0)
    estimates = []
    for index, (statistic, copies) in enumerate(zip(problem.statistics, values.T, strict=True)):
        k = problem.outputs.index(statistic.output)
        worth = (spreads[k] / errors[k]) ** 2 if errors[k] else np.inf
        count = int(np.clip(worth, 3, regression.groups.max() + 1))
        unseen = outcomes.get(statistic.output, ())
        sampled = surfaces.typical_estimate(index, design[0], count, unseen)
        if not np.isfinite(sampled.value):
            estimates.append(Estimate(copies[0], *statistic.range))
            continue
        below, above = np.hypot(
            [sampled.value - sampled.low, sampled.high - sampled.value], Z * copies[1:].std()
        )
        low, high = np.clip([copies[0] - below, copies[0] + above], *statistic.range)
        estimates.append(Estimate(copies[0], low, high))
    return estimates
