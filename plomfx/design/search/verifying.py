"""The last phase of the search for an optimum: series of fresh runs, each at one design."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from plomfx.design.search.candidates import Candidates
from plomfx.design.search.choice import ASSURANCE, Choice, Margins
from plomfx.design.search.deterministic import ranked_runs
from plomfx.design.search.exploration import LEAST_LEFT
from plomfx.design.search.jumps import better_choice, has_jumps
from plomfx.design.search.misled import second_choice
from plomfx.design.search.planner import VERIFY, Batch
from plomfx.design.search.state import SearchState
from plomfx.design.verification import EARLY_CONFIDENCE, Verification, verification_series

_LEAST_VERIFICATION = 30
#: Verification leaves an unconfirmed design only if that raises the chance of success this much.
_MOVE_GAIN = 0.35
#: The runs that an earlier design gets, to show that it is better than the chosen one.
_CONTEST_RUNS = 4
#: With a confirmed design to fall back on, this chance makes a far better one worth a try.
_VENTURE_CHANCE = 0.15


def repeat(state: SearchState, design: np.ndarray, count: int) -> Batch:
    """Return up to ``count`` verification runs at a design."""
    count = min(count, state.step) if state.count else count
    return state.batch(VERIFY, np.tile(design, (count, 1)))


@dataclass(frozen=True)
class Verifier:
    state: SearchState
    tolerance: float

    def next_batch(self) -> Batch | None:
        """Start a series, add runs to it, move to a safer or a better design, or stop."""
        state = self.state
        if not state.is_verifying:
            # Most of the budget rests on the choice, so it waits for all the search's runs.
            if len(state.pending):
                return None
            if state.left < LEAST_LEFT:
                raise ValueError(
                    f"after the {len(state.planned)} runs so far, the budget is too small to "
                    'verify. Only runs with the stage "verify" count for that; keep that column, '
                    "or raise the budget"
                )
            return self._start(state.choose(state.fit.surfaces, state.left))
        if state.left <= 0:
            return None
        if len(state.pending):
            return self._while_pending()
        return self._contest() or self._retreat() or self._move() or self._venture() or self._more()

    def best_series(self) -> Verification:
        """Return the last series, unless an earlier one did better."""
        series = [each for each in self._series if not each.is_failing] or self._series
        sign, best = self.state.problem.worst_sides[0], series[-1]
        for each in series[-2::-1]:
            if not each.verdict(EARLY_CONFIDENCE):
                continue
            ends = [sign * np.array([x.low, x.high]) for x in (each.objective, best.objective)]
            is_grown = len(each.runs) >= _LEAST_VERIFICATION
            if ends[0].max() < ends[1].min() or (is_grown and not best.verdict()):
                best = each
        return best

    @cached_property
    def _series(self) -> list[Verification]:
        state = self.state
        return list(map(state.verification, verification_series(state.problem, state.runs)))

    @property
    def _current(self) -> Verification:
        return self._series[-1]

    @cached_property
    def _is_young(self) -> bool:
        return len(self._current.runs) < _LEAST_VERIFICATION and not self._current.is_failing

    @cached_property
    def _is_open(self) -> bool:
        """Whether feasibility is unclear, or the objective is not yet known well enough."""
        return self._is_young or self._current.early_verdict(self.tolerance) is None

    @cached_property
    def _is_promising(self) -> bool:
        """Whether the series is open, and no other design need be looked for yet."""
        return self._is_open and (self._is_young or self._current.chance(self.state.left) > 0.5)

    @property
    def _first_count(self) -> int:
        state = self.state
        return state.step if state.count else max(2 * state.step, _LEAST_VERIFICATION)

    def _start(self, choice: Choice) -> Batch:
        """The first series begins small enough to leave room for another."""
        state, schedule = self.state, self.state.schedule
        count = min(state.left, self._first_count)
        if 2 * count > state.left and not self._series:
            count = schedule.whole(min(count, max(state.left // 4, 2 + 2 * schedule.antithetic)))
        if state.randomness.may_be_deterministic:
            count = min(count, schedule.whole(1 + state.randomness.repeats_wanted))
        state.keep_fit()
        return repeat(state, choice.design, count)

    def _more(self) -> Batch | None:
        state, current = self.state, self._current
        if not self._is_open and current.may_stop(self.tolerance):
            return None
        # Where only equal values are in doubt, no look is due before the runs have doubled.
        doubled = state.schedule.whole(len(current.runs))
        count = state.step if self._is_open or state.count else doubled
        return repeat(state, current.design, min(count, state.left))

    def _while_pending(self) -> Batch | None:
        """Only add to the latest series. Leaving or ending it waits for the pending runs."""
        state = self.state
        latest = verification_series(state.problem, state.planned)[-1]
        design = latest[state.problem.variables].to_numpy(float)[0]
        if not (self._series and np.array_equal(self._current.design, design)):
            # While nothing is known of it, a first series gets at most half of what remains.
            count = state.schedule.whole(min(state.step, (state.left - len(latest)) / 2))
            is_trial = len(self._series) > 0 or state.randomness.may_be_deterministic
            return repeat(state, design, count) if count > 0 and not is_trial else None
        if len(self._series) == 2 and len(latest) <= _CONTEST_RUNS:
            return None
        return self._challenge() or (self._more() if self._is_promising else None)

    def _retreat(self) -> Batch | None:
        """Leave a design that was chosen for an objective which it does not have.

        A look may cost a fit, so there is one each time that the series has doubled.
        """
        state, batches = self.state, self._current.runs["batch"]
        counts = len(batches), int((batches < batches.max()).sum())
        now, before = ((x // _LEAST_VERIFICATION).bit_length() for x in counts)
        if now == before or state.left < _LEAST_VERIFICATION or self._current.is_failing:
            return None
        choice = second_choice(state, self._current, state.left, self.tolerance)
        return self._start(choice) if choice else None

    def _move(self) -> Batch | None:
        """Start a series at the surfaces' present choice, if that is worth the runs."""
        state, current, left = self.state, self._current, self.state.left
        least = _CONTEST_RUNS if current.is_failing else max(state.step, _LEAST_VERIFICATION)
        if left < least or self._is_promising:
            return None
        surfaces = state.fit.surfaces
        choice = state.choose(surfaces, left)
        staying = current.chance(left, surfaces) if self._is_open else 0
        worthwhile = choice.chance > _MOVE_GAIN + staying or current.is_failing
        worthwhile |= choice.seems_feasible and current.verdict(EARLY_CONFIDENCE) is False
        worthwhile &= not np.array_equal(choice.design, current.design)
        grown = (each for each in self._series[::-1] if len(each.runs) >= _LEAST_VERIFICATION)
        if confirmed := next((x for x in grown if x.early_verdict(self.tolerance)), None):
            objective = surfaces(confirmed.design[None])[0, 0, 0]
            gain = state.problem.worst_sides[0] * (objective - choice.objective)
            worthwhile &= gain > choice.negligible(self.tolerance) / 2
        return self._start(choice) if worthwhile else None

    def _venture(self) -> Batch | None:
        """Spend the runs that a confirmed design leaves on one that its margin passed over."""
        state, current, left = self.state, self._current, self.state.left
        if state.problem.space.is_box or not has_jumps(state.problem) or self._is_open:
            return None
        if left < _LEAST_VERIFICATION or not current.verdict(EARLY_CONFIDENCE):
            return None
        runs = left + max((len(each.runs) for each in self._series[:-1]), default=0)
        caution = special.ndtri(_VENTURE_CHANCE)
        if not (choice := better_choice(state, current.design, runs, caution, self.tolerance)):
            return None
        surfaces = state.fit.surfaces
        own = next((x for x in self._series if np.array_equal(x.design, choice.design)), None)
        if own and own.verdict() is False:
            return None
        chance = own.chance(left, surfaces) if own else choice.chance
        return self._start(choice) if chance >= _VENTURE_CHANCE else None

    def _contest(self) -> Batch | None:
        """Try an earlier run that far outdoes the first fresh ones, or go back if it was luck."""
        state, first, current = self.state, self._series[0], self._current
        is_tried = len(self._series) == 2 and len(current.runs) == _CONTEST_RUNS
        if is_tried and not first.is_failing and not current.outdoes(first):
            return repeat(state, first.design, min(state.step, state.left))
        if len(self._series) == 2 and state.step <= len(current.runs) < _CONTEST_RUNS:
            # Batches that are smaller than a contest make it up between them.
            return repeat(state, current.design, min(_CONTEST_RUNS - len(current.runs), state.left))
        return self._challenge()

    def _challenge(self) -> Batch | None:
        """A surface can miss what a single run shows, so only the limits are left to it here."""
        state, problem, current = self.state, self.state.problem, self._current
        is_new = len(current.runs) <= min(state.left - _CONTEST_RUNS, self._first_count)
        if len(self._series) > 1 or not is_new or len(costs := current.costs) < 2:
            return None
        others = state.runs.drop(current.runs.index).dropna(subset=problem.outputs)
        # Scatter alone should hardly ever put one of the other runs this far ahead.
        lead = -special.stdtrit(max(len(costs) - 1, 4), 0.01 / len(others)) * costs.std(ddof=1)
        bar = costs.mean() - max(lead, self.tolerance * abs(costs.mean()))
        ranking = ranked_runs(problem, others)
        ahead = ranking.index[(ranking["violation"] == 0) & (ranking["cost"] < bar)]
        designs = others.loc[ahead, problem.variables].to_numpy(float)
        if len(designs) and problem.constraints:
            pool = Candidates.of(state.surfaces, designs)
            margins = Margins.of(pool, state.left, state.schedule.antithetic, state.extra_variances)
            designs = designs[(margins.chances(pool) >= ASSURANCE) & (pool.barred <= 0)]
        return repeat(state, designs[0], _CONTEST_RUNS) if len(designs) else None
