"""Where a search places its runs, once surfaces say where the optimum may be."""

import numpy as np

from plomfx.design.randomness import MOST_REPEATS
from plomfx.design.search.choice import Choice
from plomfx.design.search.deterministic import new_designs
from plomfx.design.search.state import SearchState


def designs_around(state: SearchState, choice: Choice, count: int) -> np.ndarray:
    """Scatter designs around the candidate optima, so that slopes show, and keep exploring."""
    problem, rng = state.problem, state.rng
    optima = problem.to_unit_cube(choice.optima)
    near = optima[rng.integers(len(optima), size=count - count // 6)]
    if choice.is_constrained:
        # The constraints' level at the choice itself decides how wide its margin must be.
        near[::2] = problem.to_unit_cube(choice.design)
    steps = (0.03 + 0.5 * optima.std(axis=0)) * rng.standard_normal(near.shape)
    near = problem.space.with_other_texts(near + steps, near, 0.05, rng)
    return np.vstack([problem.from_unit_cube(near), problem.space.spread(count // 6, rng)])


def untried_first(state: SearchState, designs: np.ndarray) -> np.ndarray:
    """Steps and choices bring many runs to one design, which helps only if the model scatters."""
    space = state.problem.space
    has_room = space.is_box or any(each.count == np.inf for each in space.free.values())
    if has_room or not state.randomness.may_be_deterministic:
        return designs
    return np.vstack([new_designs(state, designs, len(designs)), designs])[: len(designs)]


def with_repeats(state: SearchState, designs: np.ndarray) -> np.ndarray:
    """Begin with repeats, while the model may prove deterministic or its runs look rough.

    The runs that fit the surfaces worst are repeated, as the likeliest to hold any scatter.
    """
    problem, randomness, surfaces = state.problem, state.randomness, state.surfaces
    if not randomness.may_be_deterministic:
        return designs
    count = randomness.repeats_wanted
    if not (count or surfaces.is_smooth) and len(randomness.runs) > 10 * problem.slopes:
        count = int(randomness.repeats < MOST_REPEATS)
    tried = randomness.runs[problem.variables]
    if len(state.pending) and len(state.pending.merge(tried, on=problem.variables)):
        return designs
    repeats = tried.drop_duplicates(keep=False).reindex(surfaces.roughest).dropna().to_numpy(float)
    return np.vstack([repeats[problem.admits(repeats)][:count], designs])[: len(designs)]
