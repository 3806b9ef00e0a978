"""The first phase of a search: designs that fill the box."""

import numpy as np
import pandas as pd
from scipy.stats import qmc

from plomfx.design.problem import DesignProblem
from plomfx.design.search.planner import EARLIER, EXPLORE, Batch
from plomfx.design.search.schedule import FIRST_SHARE
from plomfx.design.search.state import SearchState
from plomfx.runs import SimulationError

#: Exploration leaves at least this many runs, without which nothing could be verified.
LEAST_LEFT = 4


def needs_exploration(state: SearchState) -> bool:
    problem, good = state.problem, _succeeded(state)
    if len(state.planned) < _wanted(state) or len(good) < _least(problem):
        return True
    if (state.planned["stage"] != EARLIER).any() or _most(state) <= 0:
        return False
    # A new question may have wider bounds than its earlier runs cover.
    spans = np.ptp(problem.to_unit_cube(good[problem.variables].to_numpy()).clip(0, 1), axis=0)
    return spans.min() <= 0.8


def explore(state: SearchState) -> Batch | None:
    wanted = state.count or max(_wanted(state) - len(state.planned), state.step)
    if (count := min(state.schedule.whole(wanted), _most(state))) > 0:
        return state.batch(EXPLORE, spread(state.problem, count, state.rng), shared=True)
    if len(state.pending):
        return None
    raise SimulationError(
        f"only {len(_succeeded(state))} of {len(state.runs)} runs succeeded, too few to go on"
    )


def spread(problem: DesignProblem, count: int, rng: np.random.Generator) -> np.ndarray:
    """Fill the box evenly, and put some designs on its boundary, where optima often lie."""
    points = qmc.Halton(len(problem.variables), rng=rng).random(count)
    return problem.from_unit_cube(1.1 * points - 0.05)


def _least(problem: DesignProblem) -> int:
    """The runs that must succeed before surfaces can be fitted."""
    return 2 * len(problem.variables) + 4


def _wanted(state: SearchState) -> int:
    return state.schedule.whole(max(FIRST_SHARE * state.schedule.budget, _least(state.problem)))


def _most(state: SearchState) -> int:
    """Pending runs may yet succeed, so half of the search's runs are then kept for refining."""
    schedule = state.schedule
    if state.pending.empty:
        return schedule.whole(state.left - LEAST_LEFT)
    return schedule.whole(state.room - (schedule.budget - schedule.reserve(state.planned)) // 2)


def _succeeded(state: SearchState) -> pd.DataFrame:
    return state.runs.reindex(columns=state.problem.variables + state.problem.outputs).dropna()
