"""A better design, where fresh runs contradict the surfaces that chose theirs."""

import numpy as np

from plomfx.design.search.choice import Choice
from plomfx.design.search.jumps import LARGE_GAIN, with_interval
from plomfx.design.search.state import SearchState
from plomfx.design.verification import Verification, verification_series
from plomfx.estimate import CONFIDENCE

#: A shorter series was only a contest.
_LEAST_RUNS = 10


def second_choice(
    state: SearchState, series: Verification, runs: int, tolerance: float
) -> Choice | None:
    """Return a design that is now clearly far better, and that ``runs`` would probably confirm.

    The surfaces are fitted again only if the series' objective is worse than they promised, or
    than that of a confirmed design which was left for it.
    """
    sign, found = state.problem.worst_sides[0], series.objective
    promised = state.fit_before(series.runs).surfaces(series.design[None])[0, 0, 0]
    shortfalls = [min(sign * (end - promised) for end in (found.low, found.high))]
    for own in verification_series(state.problem, state.runs)[:-1]:
        if (earlier := state.verification(own)).verdict() and len(own) >= _LEAST_RUNS:
            shortfalls.append(sign * (found.value - earlier.objective.value))
    if not any(x > tolerance * abs(found.value) for x in shortfalls):
        return None
    choice = state.choose(state.fit.surfaces, runs)
    gain = np.quantile(_gains(state, series, choice)[1:], 1 - CONFIDENCE)
    is_better = gain > LARGE_GAIN * choice.negligible(tolerance)
    return choice if is_better and choice.chance > 0.5 else None


def misled(state: SearchState, series: Verification, tolerance: float) -> list[str]:
    """Return a notice on such a design, if the search ended without it."""
    problem, runs = state.problem, state.schedule.reserve(state.planned)
    if not (choice := second_choice(state, series, runs, tolerance)):
        return []
    return [
        f"The fresh runs gave a worse {problem.objective} than this design was chosen for. "
        f"At {problem.space.describe_design(problem.named(choice.design))}, it is "
        f"better by {with_interval(_gains(state, series, choice), 3)}, by an unverified estimate. "
        "A larger budget would settle it."
    ]


def _gains(state: SearchState, series: Verification, choice: Choice) -> np.ndarray:
    old, new = state.fit.surfaces(np.vstack([series.design, choice.design]))[:, 0].T
    return state.problem.worst_sides[0] * (old - new)
