"""The first phase of a search: designs that fill the space."""

import numpy as np
import pandas as pd

from plomfx.design.problem import DesignProblem
from plomfx.design.search.planner import EARLIER, EXPLORE, Batch
from plomfx.design.search.schedule import FIRST_SHARE
from plomfx.design.search.state import SearchState
from plomfx.design.space import DesignSpace, Features
from plomfx.runs import SimulationError

#: Exploration leaves at least this many runs, without which nothing could be verified.
LEAST_LEFT = 4


def needs_exploration(state: SearchState) -> bool:
    problem, good = state.problem, _succeeded(state)
    if len(state.planned) < _wanted(state) or len(good) < _least(problem):
        return True
    if (state.planned["stage"] != EARLIER).any() or _most(state) <= 0:
        return False
    return not _covers(problem.space, good[problem.variables].to_numpy(float))


def _covers(space: DesignSpace, designs: np.ndarray) -> bool:
    """A new question may have wider bounds, looser rules or more choices than its earlier runs."""
    features = Features.of(space.variables, designs)
    wanted = features.unit(space.box if space.is_box else space.covering(1024))
    low, high = wanted.min(axis=0), wanted.max(axis=0)
    spans = np.ptp(features.unit(designs).clip(low, high), axis=0)
    # Where a rule or a fixed value has moved the space, the runs may all lie beside it.
    may_move = space.rules or len(space.free) < len(space.variables)
    if may_move and space.admits(designs).sum() < min(len(space.free) + 2, len(wanted)):
        return False
    return bool(((spans > 0.8 * (high - low)) | (low == high)).all())


def explore(state: SearchState) -> Batch | None:
    wanted = state.count or max(_wanted(state) - len(state.planned), state.step)
    if (count := min(state.schedule.whole(wanted), _most(state))) > 0:
        return state.batch(EXPLORE, state.problem.space.spread(count, state.rng), shared=True)
    if len(state.pending):
        return None
    raise SimulationError(
        f"only {len(_succeeded(state))} of {len(state.runs)} runs succeeded, too few to go on"
    )


def _least(problem: DesignProblem) -> int:
    """The runs that must succeed before surfaces can be fitted."""
    return 2 * problem.slopes + 4


def _wanted(state: SearchState) -> int:
    share, every = FIRST_SHARE * state.schedule.budget, state.problem.space.every
    # Two runs of each design show whether there is scatter, and so whether more are of any use.
    share = share if every is None else min(share, 2 * len(every) + 2)
    return state.schedule.whole(max(share, _least(state.problem)))


def _most(state: SearchState) -> int:
    """Pending runs may yet succeed, so half of the search's runs are then kept for refining."""
    schedule = state.schedule
    if state.pending.empty:
        return schedule.whole(state.left - LEAST_LEFT)
    return schedule.whole(state.room - (schedule.budget - schedule.reserve(state.planned)) // 2)


def _succeeded(state: SearchState) -> pd.DataFrame:
    return state.runs.reindex(columns=state.problem.variables + state.problem.outputs).dropna()
