"""A better design, where fresh runs contradict the surfaces that chose theirs."""

import numpy as np

from plomfx.design.search.choice import Choice
from plomfx.design.search.jumps import LARGE_GAIN, with_interval
from plomfx.design.search.state import SearchState
from plomfx.design.verification import Verification
from plomfx.estimate import CONFIDENCE


def second_choice(
    state: SearchState, series: Verification, runs: int, tolerance: float
) -> Choice | None:
    """Return a design that is now clearly far better, and that ``runs`` would probably confirm.

    The surfaces are fitted again only if the series' objective is worse than they promised.
    """
    sign, found = state.problem.worst_sides[0], series.objective
    promised = state.fit_before(series.runs).surfaces(series.design[None])[0, 0, 0]
    shortfall = min(sign * (end - promised) for end in (found.low, found.high))
    if not shortfall > tolerance * abs(found.value):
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
        f"The fresh runs gave a worse {problem.objective} than the surfaces that chose this design "
        f"had promised. At {problem.space.describe_design(problem.named(choice.design))}, it is "
        f"better by {with_interval(_gains(state, series, choice), 3)}, by an unverified estimate. "
        "A larger budget would settle it."
    ]


def _gains(state: SearchState, series: Verification, choice: Choice) -> np.ndarray:
    old, new = state.fit.surfaces(np.vstack([series.design, choice.design]))[:, 0].T
    return state.problem.worst_sides[0] * (old - new)
