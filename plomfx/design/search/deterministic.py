"""The search on a model that does not scatter. Each run is exact, so the best run is the answer."""

import dataclasses

import numpy as np
import pandas as pd

from plomfx.design.answer import Answer
from plomfx.design.problem import DesignProblem
from plomfx.design.search.choice import Choice
from plomfx.design.search.state import SearchState
from plomfx.design.space import Features
from plomfx.design.verification import Verification


def ranked_runs(problem: DesignProblem, runs: pd.DataFrame) -> pd.DataFrame:
    """Return each admissible design's ``cost`` and ``violation`` from its own run, best first.

    The cost is the objective, with the sign that makes less better. The violation is the worst
    one, relative to its limit, and 0 for a feasible design. The index is that of ``runs``.
    """
    runs = runs.drop_duplicates(problem.variables)
    runs = runs[problem.admits(runs[problem.variables].to_numpy(float))]
    cost, *limited = (x.of_constants(runs[x.output].to_numpy(float)) for x in problem.statistics)
    violation = np.zeros(len(runs))
    for constraint, values in zip(problem.constraints, limited, strict=True):
        excess = constraint.sign * (values - constraint.limit) / (abs(constraint.limit) or 1)
        violation = np.maximum(violation, excess)
    table = pd.DataFrame(
        {"violation": violation, "cost": problem.worst_sides[0] * cost}, runs.index
    )
    return table.sort_values(["violation", "cost"], kind="stable")


def is_exact(state: SearchState) -> bool:
    """Return whether the model is deterministic, and has a run within the bounds."""
    randomness = state.randomness
    return randomness.is_deterministic and len(ranked_runs(state.problem, randomness.runs)) > 0


def exact_run(state: SearchState, row: int) -> Verification:
    """Return what a run shows, with any repeats of its design."""
    randomness = state.randomness
    designs = randomness.runs[state.problem.variables]
    own = randomness.runs[(designs == designs.loc[row]).all(axis=1)]
    return Verification(state.problem, own.assign(mirrored=False), randomness)


def exact_answer(state: SearchState, row: int) -> Answer:
    """The runs themselves chose it, so its surfaces are those of all the runs."""
    return dataclasses.replace(exact_run(state, row).answer(), fit=state.fit)


def promising_designs(
    state: SearchState, choice: Choice, best: np.ndarray, count: int
) -> np.ndarray:
    """Return the surfaces' choice, and then in turn candidate optima and steps from the best run.

    The steps have every size, so they help where the surfaces are poor.
    """
    problem, rng = state.problem, state.rng
    radii = np.exp(rng.uniform(np.log(0.002), np.log(0.1), (count, 1)))
    steps = radii * rng.standard_normal((count, problem.dimension))
    origin = problem.to_unit_cube(best)
    designs = problem.from_unit_cube(
        problem.space.with_other_texts(origin + steps, origin, 0.2, rng)
    )
    optima = rng.choice(choice.optima, count)
    designs[np.arange(count) % 3 < 2] = optima[np.arange(count) % 3 < 2]
    return np.vstack([choice.design, designs])


def new_designs(state: SearchState, designs: np.ndarray, count: int) -> np.ndarray:
    """Return the first designs that have no run, and some that keep exploring."""
    count = max(count, 0)
    designs = _untried(state, designs)[: count - count // 6]
    space = state.problem.space
    others = space.spread(4 * count, state.rng)
    if space.every is not None:
        others = np.vstack([others, state.rng.permutation(space.every)[: 4 * len(state.planned)]])
    return _untried(state, np.vstack([designs, others]))[:count]


def can_try_all(state: SearchState) -> bool:
    """Return whether the budget covers every design. No surface is sure of an untried text."""
    space = state.problem.space
    if space.every is None or not space.is_text.any():
        return False
    return len(_untried(state, space.every)) <= state.left


def _untried(state: SearchState, designs: np.ndarray) -> np.ndarray:
    """Return the designs that have no run yet, finished or pending, each once and in order."""
    problem, tried = state.problem, state.planned[state.problem.variables].to_numpy(float)
    both = np.vstack([tried, designs])
    every = pd.DataFrame(Features.of(problem.space.variables, tried).unit(both).round(9))
    return designs[~every.duplicated().to_numpy()[len(tried) :]]
