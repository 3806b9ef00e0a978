"""Better designs that the margin for verification passes over, where variables move in jumps.

Between two bounds, a little more margin costs a little more. Between steps or choices, it may cost
a whole size.
"""

import numpy as np

from plomfx.design.problem import DesignProblem
from plomfx.design.search.candidates import Candidates
from plomfx.design.search.choice import Choice, Margins, choose, slacks
from plomfx.design.search.planner import MAX_BUDGET
from plomfx.design.search.schedule import RESERVE_SHARE
from plomfx.design.search.state import SearchState
from plomfx.design.space import as_written
from plomfx.estimate import CONFIDENCE

#: A gain is worth a try, or a notice, from this many times the search's tolerance.
LARGE_GAIN = 5
#: A notice looks first for a design that this many verification runs could confirm.
_MOST_RUNS = 5000


def has_jumps(problem: DesignProblem) -> bool:
    return bool(problem.constraints and _stepped(problem))


def better_choice(
    state: SearchState, design: np.ndarray, runs: int, caution: float, tolerance: float
) -> Choice | None:
    """Return the choice for so many runs, if it is a jump away from a design and far better."""
    problem, surfaces = state.problem, state.fit.surfaces
    choice = choose(surfaces, runs, state.schedule.antithetic, state.extra_variances, caution)
    gain = problem.worst_sides[0] * (surfaces(design[None])[0, 0, 0] - choice.objective)
    is_far = (choice.design != design)[_stepped(problem)].any()
    is_better = gain > LARGE_GAIN * choice.negligible(tolerance)
    return choice if choice.seems_feasible and is_far and is_better else None


def passed_over(state: SearchState, design: np.ndarray, tolerance: float) -> list[str]:
    """Return a notice on a far better design that seems feasible, if there is one."""
    problem = state.problem
    if not has_jumps(problem):
        return []
    choices = (better_choice(state, design, runs, 0, tolerance) for runs in (_MOST_RUNS, 0))
    if not (choice := next(filter(None, choices), None)):
        return []
    pool = Candidates.of(state.fit.surfaces, np.vstack([choice.design, design]))
    gains = problem.worst_sides[0] * (pool.values[:, 0, 1] - pool.values[:, 0, 0])
    limited = " and ".join(
        f"{constraint.statistic} is {with_interval(pool.values[:, k, 0], 3)}"
        for k, constraint in enumerate(problem.constraints, 1)
    )
    budget = _budget_to_settle(state, choice.design)
    remedy = f"A budget of about {budget:,} would probably settle it."
    if budget > MAX_BUDGET:
        remedy = (
            "That is too near the limit to tell what budget would settle it; check it with "
            "plomfx run or plomfx.propagate."
        )
    return [
        f"A better design may be feasible, but the runs were too few to confirm it: "
        f"{problem.space.describe_design(problem.named(choice.design))}. There {problem.objective} "
        f"is better by {with_interval(gains, 4)}, and {limited}, by unverified estimates. {remedy}"
    ]


def with_interval(values: np.ndarray, digits: int) -> str:
    """Write the surfaces' estimate, and the interval of the draws after it if its ends differ."""
    tails = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    value, low, high = (
        as_written(float(f"{x:.{digits}g}")) for x in (values[0], *np.quantile(values[1:], tails))
    )
    return value if low == high else f"{value} [{low}, {high}]"


def _budget_to_settle(state: SearchState, design: np.ndarray) -> int:
    """Double the budget until its reserve would confirm the limits, if the estimates are right."""
    pool, budget = Candidates.of(state.fit.surfaces, design[None]), 2 * state.schedule.budget
    while budget <= MAX_BUDGET:
        runs = int(RESERVE_SHARE * budget)
        margins = Margins.of(pool, runs, state.schedule.antithetic, state.extra_variances)
        if margins.is_confirmable and (slacks(pool) >= margins.aim).all():
            break
        budget *= 2
    return budget


def _stepped(problem: DesignProblem) -> list[int]:
    return [k for k, each in problem.space.free.items() if each.count < np.inf]
