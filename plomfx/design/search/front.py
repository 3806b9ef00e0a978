"""The goal of ``pareto_front``: the best first objective under several limits on the second."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.design.answer import Answer
from plomfx.design.problem import DesignProblem
from plomfx.design.search import deterministic
from plomfx.design.search.choice import Choice, choose
from plomfx.design.search.planner import REFINE, VERIFY, Batch
from plomfx.design.search.refinement import designs_around, untried_first, with_repeats
from plomfx.design.search.state import SearchState
from plomfx.design.statistics import Constraint, Statistic
from plomfx.design.surfaces import Surfaces
from plomfx.estimate import CONFIDENCE

#: A limit that every design meets.
_NO_LIMIT = 1e100
#: Each objective has this share of the other added, over the front's extent. Otherwise a variable
#: that one objective ignores would be left to chance.
_TIE_BREAK = 0.05


def with_second_objective(
    problem: DesignProblem, second: Statistic, maximize: bool, limit: float | None = None
) -> DesignProblem:
    """Return the problem with a limit on another objective as its last constraint."""
    if limit is None:
        limit = -_NO_LIMIT if maximize else _NO_LIMIT
    return dataclasses.replace(
        problem, constraints=[*problem.constraints, Constraint(second, float(limit), not maximize)]
    )


@dataclass(frozen=True)
class TradeOff:
    """The search's problem comes from :func:`with_second_objective`."""

    points: int

    def improve(self, state: SearchState) -> Batch | None:
        """Run the model at the surfaces' own front, and then at the candidate optima."""
        if state.left <= 0:
            return None
        count = _batch_size(state)
        each = [
            deterministic.promising_designs(state, choice, choice.design, count)
            for choice in self._choices(state, state.surfaces, 0)
        ]
        designs = np.stack(each, axis=1).reshape(-1, len(state.problem.variables))
        designs = deterministic.new_designs(state, designs, min(count, state.left))
        return state.batch(REFINE, designs) if len(designs) else None

    def refine(self, state: SearchState) -> Batch:
        choices = self._choices(state, state.surfaces, (state.left - state.room) // self.points)
        shares = np.array_split(np.arange(min(state.room, _batch_size(state))), len(choices))
        designs = [designs_around(state, x, len(n)) for x, n in zip(choices, shares, strict=True)]
        return state.batch(REFINE, with_repeats(state, untried_first(state, np.vstack(designs))))

    def verify(self, state: SearchState) -> Batch | None:
        """Plan all that is left at once. Shared realizations sharpen the designs' differences."""
        if state.left <= 0 or len(state.pending):
            return None
        # A budget that grew only a little adds runs to the designs that there are.
        if state.is_verifying and state.left < state.schedule.reserve(state.planned) / 2:
            designs = [design for design, _ in _verified(state.problem, state.planned)]
        else:
            choices = self._choices(state, state.fit.surfaces, state.left // self.points)
            designs = [choice.design for choice in choices]
            state.keep_fit()
        distinct = pd.DataFrame(designs).drop_duplicates().to_numpy()
        if not (count := state.left // len(distinct)):
            return None
        numbers = state.schedule.realizations(state.planned, np.arange(count))
        return Batch(VERIFY, distinct.repeat(count, axis=0), np.tile(numbers, len(distinct)))

    def answer(self, state: SearchState) -> list[Answer]:
        """Return the designs that no other beats, from the best first objective to the worst.

        A design yields only to one whose feasibility is at least as well shown.
        """
        if state.randomness.is_deterministic:
            return [deterministic.exact_answer(state, row) for row in self._best_runs(state)]
        series = [state.verification(own) for _, own in _verified(state.problem, state.runs)]
        answers = [each.answer() for each in series]
        values = [[x.estimates[0].value, x.estimates[-1].value] for x in answers]
        costs = np.nan_to_num(_signs(state.problem) * values, nan=np.inf)
        problem = _first_problem(state.problem)
        verdicts = [dataclasses.replace(each, problem=problem).verdict() for each in series]
        doubts = np.array([[True, None, False].index(verdict) for verdict in verdicts])
        kept = _undominated(np.column_stack([costs, doubts]))
        if (doubts < 2).any():
            kept = kept[doubts[kept] < 2]
        fit = state.fit_before(series[-1].runs)
        return [dataclasses.replace(answers[index], fit=fit) for index in kept]

    def _best_runs(self, state: SearchState) -> list[int]:
        """Return rows of exact runs that spread along their own front."""
        runs, second = state.randomness.runs, state.problem.statistics[-1]
        ranking = deterministic.ranked_runs(_first_problem(state.problem), runs)
        ranking = ranking[ranking["violation"] == ranking["violation"].iloc[0]]
        values = second.of_constants(runs.loc[ranking.index, second.output].to_numpy())
        costs = np.column_stack([ranking["cost"], _signs(state.problem)[1] * values])
        front = _undominated(costs)
        scaled = costs[front] / np.where(np.ptp(costs[front], 0) > 0, np.ptp(costs[front], 0), 1)
        ends = [(scaled @ weights).argmin() for weights in ([1, _TIE_BREAK], [_TIE_BREAK, 1])]
        limits = np.linspace(scaled[ends[0], 1], scaled[ends[1], 1], self.points)
        nearest = np.abs(scaled[:, 1] - limits[:, None]).argmin(axis=1)
        return ranking.index[front[np.unique(nearest)]].tolist()

    def _choices(self, state: SearchState, surfaces: Surfaces, runs: int) -> list[Choice]:
        both, sign = state.problem, _signs(state.problem).prod()
        first, last = _first_problem(both), both.constraints[-1]
        turned = dataclasses.replace(first, objective=last.statistic, maximize=not last.is_upper)
        turned_both = with_second_objective(turned, first.objective, first.maximize)

        def best(problem: DesignProblem, weight: float) -> Choice:
            blended = dataclasses.replace(surfaces, problem=problem, tie_break=weight)
            # The limit on the other objective only spaces the designs, so it needs no margin.
            return choose(blended, runs, confirmed=len(first.constraints))

        def end(problem: DesignProblem, weight: float) -> Choice:
            choice = best(problem, weight)
            limit = _limit_of_rivals(dataclasses.replace(surfaces, problem=problem), choice)
            if limit is None:
                return choice
            limits = [*first.constraints, limit]
            return best(dataclasses.replace(problem, constraints=limits), weight)

        # The extent of the front is first taken as that of the runs, and then from its ends.
        designs, ratio = surfaces.visited(), sign
        for _ in range(2):
            extents = np.ptp(surfaces(designs)[0, [0, -1]], axis=1)
            if extents.all():
                ratio = sign * extents[0] / extents[1]
            ends = end(both, _TIE_BREAK * ratio), end(turned_both, _TIE_BREAK / ratio)
            designs = np.array([end.design for end in ends])
        worst, least = surfaces(designs)[0, -1]
        limited = [
            with_second_objective(first, last.statistic, turned.maximize, limit)
            for limit in np.linspace(worst, least, self.points)[1:-1]
        ]
        return [ends[0], *(best(each, _TIE_BREAK * ratio) for each in limited), ends[1]]


def _limit_of_rivals(surfaces: Surfaces, end: Choice) -> Constraint | None:
    """Return a limit on the other objective that keeps to texts which are better for it.

    An end needs that where such texts may be the best for its own objective too, since noise must
    not choose steel over aluminium.
    """
    other, is_text = surfaces.problem.constraints[-1], surfaces.problem.space.is_text
    if not len(rivals := end.optima[(end.optima != end.design)[:, is_text].any(axis=1)]):
        return None
    own, *costs = other.sign * surfaces(np.vstack([end.design, rivals]))[0, -1]
    if len(better := [x for x in costs if x < own]) < (1 - CONFIDENCE) / 2 * len(end.optima):
        return None
    return dataclasses.replace(other, limit=other.sign * float(max(better)))


def _batch_size(state: SearchState) -> int:
    return state.count or 2 * state.step


def _verified(problem: DesignProblem, runs: pd.DataFrame) -> list[tuple[np.ndarray, pd.DataFrame]]:
    """Return the designs of the last batch, each with its runs since the search ended."""
    fresh = runs[(runs["stage"] == VERIFY)[::-1].cummin()[::-1]]
    return [
        (np.array(design, float), own)
        for design, own in fresh.groupby(problem.variables, sort=False)
        if own["batch"].iloc[-1] == fresh["batch"].iloc[-1]
    ]


def _first_problem(both: DesignProblem) -> DesignProblem:
    return dataclasses.replace(both, constraints=both.constraints[:-1])


def _signs(both: DesignProblem) -> np.ndarray:
    """For each objective, 1 if less is better, and otherwise −1."""
    return np.array(both.worst_sides)[[0, -1]]


def _undominated(costs: np.ndarray) -> np.ndarray:
    """Return the rows that no other is as good as in every column, by their first column."""
    kept: list[int] = []
    for row in np.lexsort(costs.T[::-1]):
        if not (costs[kept] <= costs[row]).all(axis=1).any():
            kept.append(row)
    return np.array(kept)
