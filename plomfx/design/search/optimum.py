"""The goal of ``optimize``: the best design that fresh runs show to be feasible."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from plomfx.design.answer import Answer
from plomfx.design.search import deterministic
from plomfx.design.search.choice import Choice
from plomfx.design.search.jumps import passed_over
from plomfx.design.search.misled import misled
from plomfx.design.search.planner import REFINE, Batch
from plomfx.design.search.refinement import designs_around, untried_first, with_repeats
from plomfx.design.search.state import SearchState
from plomfx.design.search.verifying import Verifier, repeat

#: A yes-or-no output easily repeats by chance, so a deterministic answer on one has these repeats.
_EVENT_REPEATS = 6


@dataclass(frozen=True)
class Optimum:
    #: The search ends once the objective is known, and could improve, by at most this fraction.
    tolerance: float

    def improve(self, state: SearchState) -> Batch | None:
        """Try new designs while a better one is likely."""
        problem, randomness = state.problem, state.randomness
        ranking = deterministic.ranked_runs(problem, randomness.runs)
        if ranking.empty:
            designs = problem.space.spread(state.step, state.rng)
            designs = deterministic.new_designs(state, designs, min(state.step, state.left))
            return state.batch(REFINE, designs) if len(designs) else None
        best, (violation, cost) = deterministic.exact_run(state, ranking.index[0]), ranking.iloc[0]
        repeats = _EVENT_REPEATS if randomness.outcomes else 0
        if state.left > repeats:
            choice = state.choose(state.surfaces, 0)
            gain = np.inf if violation else cost - problem.worst_sides[0] * choice.objective
            is_worthwhile = self._is_worthwhile(state, choice, max(gain, choice.regret))
            if is_worthwhile or deterministic.can_try_all(state):
                designs = deterministic.promising_designs(state, choice, best.design, state.step)
                count = min(state.step, state.left - repeats)
                if len(designs := deterministic.new_designs(state, designs, count)):
                    return state.batch(REFINE, with_repeats(state, designs))
        count = state.schedule.whole(min(state.left, repeats + 1 - len(best.runs)))
        return repeat(state, best.design, count) if count > 0 and state.pending.empty else None

    def refine(self, state: SearchState) -> Batch | None:
        choice = state.choose(state.surfaces, state.left - state.room)
        if not self._is_worthwhile(state, choice, choice.regret):
            return None
        # A small rest joins the last batch, unless the size of a batch was asked for.
        count = (
            state.room if state.room < (1.0 if state.count else 1.5) * state.step else state.step
        )
        designs = with_repeats(state, untried_first(state, designs_around(state, choice, count)))
        return state.batch(REFINE, designs, shared=not choice.is_constrained)

    def verify(self, state: SearchState) -> Batch | None:
        return Verifier(state, self.tolerance).next_batch()

    def answer(self, state: SearchState) -> Answer:
        if deterministic.is_exact(state):
            best = deterministic.ranked_runs(state.problem, state.randomness.runs).index[0]
            return deterministic.exact_answer(state, best)
        series = Verifier(state, self.tolerance).best_series()
        caveats = []
        if series.verdict():
            caveats = passed_over(state, series.design, self.tolerance)
            caveats = caveats or misled(state, series, self.tolerance)
        fit = state.fit_before(series.runs)
        return dataclasses.replace(series.answer(), fit=fit, caveats=caveats)

    def _is_worthwhile(self, state: SearchState, choice: Choice, gain: float) -> bool:
        """The surfaces of the first batches are too rough to end the search."""
        return state.runs["batch"].max() < 2 or gain > choice.negligible(self.tolerance)
