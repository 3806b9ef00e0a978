"""The search for a Pareto front: the best first objective under several limits on the second."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.design.problem import DesignProblem
from plomfx.design.randomness import Randomness
from plomfx.design.search.choice import Choice
from plomfx.design.search.deterministic import promising_designs, ranked_runs
from plomfx.design.search.planner import Answer, Batch
from plomfx.design.search.sequential import Sequential
from plomfx.design.statistics import Constraint, Statistic
from plomfx.design.surfaces import Surfaces
from plomfx.runs import planning_rng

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
class FrontSearch:
    #: Its problem comes from :func:`with_second_objective`.
    search: Sequential
    points: int

    def next_batch(self, runs: pd.DataFrame) -> Batch | None:
        search, rng = self.search, planning_rng(self.search.seed, len(runs))
        if batch := search.exploration(runs, rng):
            return batch
        left, randomness = search.left(runs), search.randomness(runs)
        if left <= 0:
            return None
        if randomness.is_deterministic:
            return self._improve(runs, rng)
        # A budget that grew only a little adds runs to the designs that there are.
        if runs["stage"].iloc[-1] == "verify" and left < search.reserve(runs) / 2:
            return self._verify(np.array([x[0] for x in self._verified(runs)]), runs)
        room = left - search.reserve(runs)
        surfaces = Surfaces.fit(search.problem, runs, rng, consult_learned=False)
        choices = self._choices(surfaces, (left - max(room, 0)) // self.points)
        if room <= 0:
            return self._verify(np.array([choice.design for choice in choices]), runs)
        count = min(room, search.batch_size or 2 * search.step)
        shares = zip(choices, np.array_split(np.arange(count), len(choices)), strict=True)
        designs = np.vstack([search.refinement(x, len(share), rng) for x, share in shares])
        return search.batch("refine", search.with_repeats(designs, randomness, surfaces), runs, rng)

    def answer(self, runs: pd.DataFrame) -> list[Answer]:
        """Return the designs that no other beats, from the best first objective to the worst.

        A design yields only to one whose feasibility is at least as well shown.
        """
        search, randomness = self.search, self.search.randomness(runs)
        if randomness.is_deterministic:
            return [search.exact(randomness, row).answer() for row in self._best_runs(randomness)]
        series = [search.verification(own, runs, randomness) for _, own in self._verified(runs)]
        answers, signs = [each.answer() for each in series], self._signs
        costs = signs * [[x.estimates[0].value, x.estimates[-1].value] for x in answers]
        problem = self._first_problem
        verdicts = [dataclasses.replace(each, problem=problem).verdict() for each in series]
        doubts = np.array([[True, None, False].index(verdict) for verdict in verdicts])
        kept = _undominated(np.column_stack([np.nan_to_num(costs, nan=np.inf), doubts]))
        if (doubts < 2).any():
            kept = kept[doubts[kept] < 2]
        return [answers[index] for index in kept]

    def _verify(self, designs: np.ndarray, runs: pd.DataFrame) -> Batch | None:
        """The designs share their realizations, which sharpens the differences between them."""
        distinct = pd.DataFrame(designs).drop_duplicates().to_numpy()
        if not (count := self.search.left(runs) // len(distinct)):
            return None
        numbers = self.search.realizations(runs, np.arange(count))
        return Batch("verify", distinct.repeat(count, axis=0), np.tile(numbers, len(distinct)))

    def _verified(self, runs: pd.DataFrame) -> list[tuple[np.ndarray, pd.DataFrame]]:
        """Return the designs of the last batch, each with its runs since the search ended."""
        fresh = runs[(runs["stage"] == "verify")[::-1].cummin()[::-1]]
        return [
            (np.array(design, float), own)
            for design, own in fresh.groupby(self.search.problem.variables, sort=False)
            if own["batch"].iloc[-1] == fresh["batch"].iloc[-1]
        ]

    def _improve(self, runs: pd.DataFrame, rng: np.random.Generator) -> Batch | None:
        """Run a deterministic model at the surfaces' own front, and then at its rivals."""
        search = dataclasses.replace(
            self.search, batch_size=self.search.batch_size or 2 * self.search.step
        )
        surfaces = Surfaces.fit(search.problem, runs, rng, consult_learned=False)
        each = [
            promising_designs(search.problem, choice, choice.design, search.step, rng)
            for choice in self._choices(surfaces, 0)
        ]
        designs = np.stack(each, axis=1).reshape(-1, len(search.problem.variables))
        return search.new_designs(designs, search.left(runs), runs, rng)

    def _best_runs(self, randomness: Randomness) -> list[int]:
        """Return rows of exact runs that spread along their own front."""
        ranking = ranked_runs(self._first_problem, randomness.runs)
        ranking = ranking[ranking["violation"] == ranking["violation"].iloc[0]]
        second = self.search.problem.statistics[-1]
        values = second.of_constants(randomness.runs.loc[ranking.index, second.output].to_numpy())
        costs = np.column_stack([ranking["cost"], self._signs[1] * values])
        front = _undominated(costs)
        scaled = costs[front] / np.where(np.ptp(costs[front], 0) > 0, np.ptp(costs[front], 0), 1)
        ends = [(scaled @ weights).argmin() for weights in ([1, _TIE_BREAK], [_TIE_BREAK, 1])]
        limits = np.linspace(scaled[ends[0], 1], scaled[ends[1], 1], self.points)
        nearest = np.abs(scaled[:, 1] - limits[:, None]).argmin(axis=1)
        return ranking.index[front[np.unique(nearest)]].tolist()

    def _choices(self, surfaces: Surfaces, runs: int) -> list[Choice]:
        first, last = self._first_problem, self.search.problem.constraints[-1]
        turned = dataclasses.replace(first, objective=last.statistic, maximize=not last.is_upper)

        def best(problem: DesignProblem, weight: float) -> Choice:
            blended = dataclasses.replace(surfaces, problem=problem, tie_break=weight)
            return self.search.choose(blended, runs)

        # The extent of the front is first taken as that of the runs, and then from its ends.
        designs, ratio = surfaces.visited(), self._signs.prod()
        for _ in range(2):
            extents = np.ptp(surfaces(designs)[0, [0, -1]], axis=1)
            if extents.all():
                ratio = self._signs.prod() * extents[0] / extents[1]
            ends = (
                best(self.search.problem, _TIE_BREAK * ratio),
                best(
                    with_second_objective(turned, first.objective, first.maximize),
                    _TIE_BREAK / ratio,
                ),
            )
            designs = np.array([end.design for end in ends])
        worst, least = surfaces(designs)[0, -1]
        limits = np.linspace(worst, least, self.points)[1:-1]
        between = [
            best(
                with_second_objective(first, last.statistic, turned.maximize, x), _TIE_BREAK * ratio
            )
            for x in limits
        ]
        return [ends[0], *between, ends[1]]

    @property
    def _first_problem(self) -> DesignProblem:
        both = self.search.problem
        return dataclasses.replace(both, constraints=both.constraints[:-1])

    @property
    def _signs(self) -> np.ndarray:
        """For each objective, 1 if less is better, and otherwise −1."""
        return np.array(self.search.problem.worst_sides)[[0, -1]]


def _undominated(costs: np.ndarray) -> np.ndarray:
    """Return the rows that no other is as good as in every column, by their first column."""
    kept: list[int] = []
    for row in np.lexsort(costs.T[::-1]):
        if not (costs[kept] <= costs[row]).all(axis=1).any():
            kept.append(row)
    return np.array(kept)
