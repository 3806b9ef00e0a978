"""The default method: explore, refine where the optimum may be, and verify with fresh runs.

The next batch depends only on the runs so far, the budget and the seed. So a study gives the same
result on any number of workers, and after any interruption.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

from plomfx.design.control import full_model_runs, is_merged
from plomfx.design.outliers import Outliers
from plomfx.design.randomness import MOST_REPEATS, Randomness
from plomfx.design.search.candidates import Candidates
from plomfx.design.search.choice import ASSURANCE, Choice, Margins, choose
from plomfx.design.search.deterministic import promising_designs, ranked_runs
from plomfx.design.search.planner import Answer, Batch
from plomfx.design.search.schedule import Schedule
from plomfx.design.surfaces import Surfaces
from plomfx.design.verification import EARLY_CONFIDENCE, Verification, verification_series
from plomfx.runs import planning_rng

_LEAST_VERIFICATION = 30
#: Verification leaves an unconfirmed design only if that raises the chance of success this much.
_MOVE_GAIN = 0.35
#: A yes-or-no output easily repeats by chance, so a deterministic answer on one has these repeats.
_EVENT_REPEATS = 6
#: The runs that an earlier design gets, to show that it is better than the chosen one.
_CONTEST_RUNS = 4


@dataclass(frozen=True)
class Sequential(Schedule):
    tolerance: float
    #: As for :func:`choose`.
    extra_variances: Mapping[str, float] | None = None
    #: Whether any run drew random numbers from the study, or None if that is not known.
    draws: bool | None = None
    _known_extremes: dict = field(default_factory=dict, compare=False, repr=False)

    def next_batch(self, runs: pd.DataFrame) -> Batch | None:
        """Return the runs to do next, or None when the study is over."""
        rng, left = planning_rng(self.seed, len(runs)), self.left(runs)
        if batch := self.exploration(runs, rng):
            return batch
        randomness = self.randomness(runs)
        if randomness.is_deterministic:
            return self._improve(runs, randomness, rng)
        room, verifying = left - self.reserve(runs), runs["stage"].iloc[-1] == "verify"
        if not verifying and left < 4:
            raise ValueError(
                f"after the {len(runs)} runs so far, the budget is too small to verify. Only runs "
                'with the stage "verify" count for that; keep that column, or raise the budget'
            )
        # After verification has begun there is room only if it ended early, or the budget grew.
        if room >= (self.step if verifying else 1):
            surfaces = Surfaces.fit(self.problem, runs, rng, consult_learned=False)
            choice = self.choose(surfaces, left - room)
            if runs["batch"].max() < 2 or choice.regret > self._negligible(choice):
                slack = 1.0 if self.batch_size else 1.5
                count = room if room < slack * self.step else self.step
                designs = self.with_repeats(
                    self.refinement(choice, count, rng), randomness, surfaces
                )
                return self.batch("refine", designs, runs, rng, shared=not choice.is_constrained)
        if verifying:
            return self._go_on_verifying(runs, randomness, rng)
        choice = self.choose(Surfaces.fit(self.problem, runs, rng), left)
        return self._start_verifying(choice, runs, randomness, rng)

    def answer(self, runs: pd.DataFrame) -> Answer:
        """Estimate everything from one series: the last, unless an earlier one did better."""
        randomness = self.randomness(runs)
        if self.is_exact(randomness):
            best = ranked_runs(self.problem, randomness.runs).index[0]
            return self.exact(randomness, best).answer()
        series = self._series(runs, randomness)
        series = [each for each in series if not each.is_failing] or series
        sign, best = self.problem.worst_sides[0], series[-1]
        for each in series[-2::-1]:
            if not each.verdict(EARLY_CONFIDENCE):
                continue
            ends = [sign * np.array([x.low, x.high]) for x in (each.objective, best.objective)]
            is_grown = len(each.runs) >= _LEAST_VERIFICATION
            if ends[0].max() < ends[1].min() or (is_grown and not best.verdict()):
                best = each
        return best.answer()

    def is_exact(self, randomness: Randomness) -> bool:
        """Return whether the model is deterministic, and has a run within the bounds."""
        return randomness.is_deterministic and len(ranked_runs(self.problem, randomness.runs)) > 0

    def randomness(self, runs: pd.DataFrame) -> Randomness:
        problem = self.problem
        exact = full_model_runs(problem, runs)
        return Randomness.of(exact, problem.variables, problem.outputs, self.draws)

    def verification(
        self, own: pd.DataFrame, runs: pd.DataFrame, randomness: Randomness
    ) -> Verification:
        """Return what ``own`` runs at one design show, in the light of all ``runs``."""
        extremes = functools.partial(self._extremes, own, runs)
        return Verification(self.problem, own, randomness, extremes)

    def exact(self, randomness: Randomness, row: int) -> Verification:
        """Return what a deterministic model's run shows, with any repeats of its design."""
        designs = randomness.runs[self.problem.variables]
        own = randomness.runs[(designs == designs.loc[row]).all(axis=1)]
        return Verification(self.problem, own.assign(mirrored=False), randomness)

    def choose(self, surfaces: Surfaces, verification_runs: int) -> Choice:
        return choose(surfaces, verification_runs, self.antithetic, self.extra_variances)

    def with_repeats(
        self, designs: np.ndarray, randomness: Randomness, surfaces: Surfaces
    ) -> np.ndarray:
        """Begin with repeats, while the model may prove deterministic or its runs look rough.

        The runs that fit the surfaces worst are repeated, as the likeliest to hold any scatter.
        """
        if not randomness.may_be_deterministic:
            return designs
        count, problem = randomness.repeats_wanted, self.problem
        if not (count or surfaces.is_smooth) and len(randomness.runs) > 10 * len(problem.variables):
            count = int(randomness.repeats < MOST_REPEATS)
        once = randomness.runs[problem.variables].drop_duplicates(keep=False)
        repeats = once.reindex(surfaces.roughest).dropna().to_numpy(float)
        repeats = repeats[problem.admits(repeats)][:count]
        return np.vstack([repeats, designs])[: len(designs)]

    def _improve(
        self, runs: pd.DataFrame, randomness: Randomness, rng: np.random.Generator
    ) -> Batch | None:
        """Spend a deterministic model's budget on new designs, while a better one is likely."""
        problem, left = self.problem, self.left(runs)
        ranking = ranked_runs(problem, randomness.runs)
        if ranking.empty:
            return self.new_designs(self.spread(self.step, rng), left, runs, rng)
        best, (violation, cost) = self.exact(randomness, ranking.index[0]), ranking.iloc[0]
        repeats = _EVENT_REPEATS if randomness.outcomes else 0
        if left > repeats:
            surfaces = Surfaces.fit(problem, runs, rng, consult_learned=False)
            choice = self.choose(surfaces, 0)
            gain = np.inf if violation else cost - problem.worst_sides[0] * choice.objective
            if runs["batch"].max() < 2 or max(gain, choice.regret) > self._negligible(choice):
                designs = promising_designs(problem, choice, best.design, self.step, rng)
                if batch := self.new_designs(designs, left - repeats, runs, rng):
                    designs = self.with_repeats(batch.designs, randomness, surfaces)
                    return self.batch("refine", designs, runs, rng)
        if (count := self.whole(min(left, repeats + 1 - len(best.runs)))) <= 0:
            return None
        return self._repeat(best.design, count, runs, rng)

    def _go_on_verifying(
        self, runs: pd.DataFrame, randomness: Randomness, rng: np.random.Generator
    ) -> Batch | None:
        """Add runs at the design, move to a safer or a better one, or stop."""
        if (left := self.left(runs)) <= 0:
            return None
        series = self._series(runs, randomness)
        current, confirmed = series[-1], self._confirmed(series)
        if batch := self._contest(series, runs, rng):
            return batch
        is_young = len(current.runs) < _LEAST_VERIFICATION and not current.is_failing
        is_open = is_young or current.early_verdict(self.tolerance) is None
        more = None
        if is_open or not current.may_stop(self.tolerance):
            # Where only equal values are in doubt, no look is due before the runs have doubled.
            count = self.step if is_open or self.batch_size else self.whole(len(current.runs))
            more = self._repeat(current.design, min(count, left), runs, rng)
        least = _CONTEST_RUNS if current.is_failing else max(self.step, _LEAST_VERIFICATION)
        if left < least or (is_open and (is_young or current.chance(left) > 0.5)):
            return more
        surfaces = Surfaces.fit(self.problem, runs, rng)
        choice = self.choose(surfaces, left)
        worthwhile = choice.chance > _MOVE_GAIN + (current.chance(left, surfaces) if is_open else 0)
        worthwhile |= current.is_failing
        worthwhile |= choice.seems_feasible and current.verdict(EARLY_CONFIDENCE) is False
        worthwhile &= not np.array_equal(choice.design, current.design)
        if confirmed:
            worthwhile &= self._gain(surfaces, confirmed, choice) > self._negligible(choice) / 2
        return self._start_verifying(choice, runs, randomness, rng) if worthwhile else more

    def _contest(
        self, series: list[Verification], runs: pd.DataFrame, rng: np.random.Generator
    ) -> Batch | None:
        """Try an earlier run that far outdoes the first fresh ones, or go back if it was luck.

        A surface can miss what a single run shows, so only the limits are left to it here.
        """
        problem, left, current = self.problem, self.left(runs), series[-1]
        is_tried = len(series) == 2 and len(current.runs) == _CONTEST_RUNS
        if is_tried and not series[0].is_failing and not current.outdoes(series[0]):
            return self._repeat(series[0].design, min(self.step, left), runs, rng)
        is_new = len(current.runs) <= min(left - _CONTEST_RUNS, self._first_count)
        if len(series) > 1 or not is_new or len(costs := current.costs) < 2:
            return None
        others = runs.drop(current.runs.index).dropna(subset=problem.outputs)
        # Scatter alone should hardly ever put one of the other runs this far ahead.
        lead = -special.stdtrit(max(len(costs) - 1, 4), 0.01 / len(others)) * costs.std(ddof=1)
        bar = costs.mean() - max(lead, self.tolerance * abs(costs.mean()))
        ranking = ranked_runs(problem, others)
        ahead = ranking.index[(ranking["violation"] == 0) & (ranking["cost"] < bar)]
        designs = others.loc[ahead, problem.variables].to_numpy(float)
        if len(designs) and problem.constraints:
            pool = Candidates.of(Surfaces.fit(problem, runs, rng, consult_learned=False), designs)
            margins = Margins.of(pool, left, self.antithetic, self.extra_variances)
            designs = designs[(margins.chances(pool) >= ASSURANCE) & (pool.barred <= 0)]
        return self._repeat(designs[0], _CONTEST_RUNS, runs, rng) if len(designs) else None

    def _start_verifying(
        self, choice: Choice, runs: pd.DataFrame, randomness: Randomness, rng: np.random.Generator
    ) -> Batch:
        """The first series begins small enough to leave room for another."""
        left = self.left(runs)
        count = min(left, self._first_count)
        if 2 * count > left and not (runs["stage"] == "verify").any():
            count = self.whole(min(count, max(left // 4, 2 + 2 * self.antithetic)))
        if randomness.may_be_deterministic:
            count = min(count, self.whole(1 + randomness.repeats_wanted))
        return self._repeat(choice.design, count, runs, rng)

    @property
    def _first_count(self) -> int:
        return self.step if self.batch_size else max(2 * self.step, _LEAST_VERIFICATION)

    def _repeat(
        self, design: np.ndarray, count: int, runs: pd.DataFrame, rng: np.random.Generator
    ) -> Batch:
        return self.batch("verify", np.tile(design, (count, 1)), runs, rng)

    def _series(self, runs: pd.DataFrame, randomness: Randomness) -> list[Verification]:
        found = verification_series(self.problem, runs)
        return [self.verification(own, runs, randomness) for own in found]

    def _confirmed(self, series: list[Verification]) -> Verification | None:
        grown = (each for each in series[::-1] if len(each.runs) >= _LEAST_VERIFICATION)
        return next((each for each in grown if each.early_verdict(self.tolerance)), None)

    def _extremes(self, own: pd.DataFrame, runs: pd.DataFrame) -> Mapping[str, Sequence[float]]:
        """The search's runs stay the same while verification goes on, so they are fitted once."""
        problem = self.problem
        others = runs.drop(own.index).dropna(subset=problem.outputs)
        searched = others[others["stage"] != "verify"]
        are_robust = all(statistic.is_robust for statistic in problem.statistics)
        if are_robust or is_merged(problem, own) or len(searched) < 8:
            return {}
        values = searched[problem.variables + problem.outputs].to_numpy(float)
        if (key := hash(values.tobytes())) not in self._known_extremes:
            rng = planning_rng(self.seed, len(searched))
            surfaces = Surfaces.fit(problem, searched, rng, consult_learned=False)
            self._known_extremes[key] = Outliers.of(surfaces)
        return self._known_extremes[key].at(own, verification_series(problem, others))

    def _gain(self, surfaces: Surfaces, series: Verification, choice: Choice) -> float:
        """How much better the surfaces find the choice than the design of a series."""
        objective = surfaces(series.design[None])[0, 0, 0]
        return self.problem.worst_sides[0] * (objective - choice.objective)

    def _negligible(self, choice: Choice) -> float:
        """A change of the objective that is small beside both its value and its range."""
        return self.tolerance * min(abs(choice.objective), 5 * choice.objective_range)
