"""What a search knows at the moment when it plans."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from plomfx.design.answer import SurfaceFit
from plomfx.design.control import REPEAT_EVERY, full_model_runs, is_merged, merge_models
from plomfx.design.learned_surfaces import LearnedSurfaces
from plomfx.design.outliers import Outliers
from plomfx.design.problem import DesignProblem
from plomfx.design.randomness import Randomness
from plomfx.design.search.choice import Choice, choose
from plomfx.design.search.planner import VERIFY, Batch
from plomfx.design.search.schedule import BATCH_SHARE, Schedule
from plomfx.design.surfaces import Surfaces
from plomfx.design.verification import Verification, verification_series
from plomfx.runs import FIDELITY, planning_rng

#: The sequential methods, which differ only in their surfaces.
SURFACES: dict[str, type[Surfaces]] = {"sequential": Surfaces, "plom": LearnedSurfaces}


@dataclass(frozen=True)
class EarlierFits:
    """What need not be fitted again while a planner lives. No result depends on it."""

    #: The surfaces that began a verification, by the number of runs that were planned before it.
    choices: dict[int, SurfaceFit] = field(default_factory=dict)
    #: The outliers among the search's runs, by a hash of those.
    outliers: dict[int, Outliers] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class SearchState:
    """The arguments of :meth:`Planner.propose`, and what follows from them."""

    schedule: Schedule
    finished: pd.DataFrame
    pending: pd.DataFrame
    count: int | None
    fits: EarlierFits

    @property
    def problem(self) -> DesignProblem:
        return self.schedule.problem

    @property
    def runs(self) -> pd.DataFrame:
        """The finished runs, where those of a cheap model stand corrected for the full one's."""
        return self._merged[0]

    @cached_property
    def planned(self) -> pd.DataFrame:
        """The finished and the pending runs, in order. A cheap run and its repeat count once."""
        if (pending := self.pending).empty:
            return self.runs
        cheap = [rows["realization"][rows[FIDELITY] > 0] for rows in (self.finished, pending)]
        pending = pending[(pending[FIDELITY] > 0) | ~pending["realization"].isin(pd.concat(cheap))]
        every = pd.concat([self.runs, pending]) if len(self.runs) else pending
        return every.sort_values("batch", kind="stable", ignore_index=True)

    @cached_property
    def left(self) -> int:
        """The runs that the budget still allows."""
        return self.schedule.left(self.planned)

    @cached_property
    def room(self) -> int:
        """Those of them that are not kept for verification."""
        return self.left - self.schedule.reserve(self.planned)

    @property
    def step(self) -> int:
        """The runs of an ordinary batch."""
        return self.schedule.whole(self.count or max(BATCH_SHARE * self.schedule.budget, 4))

    @property
    def is_verifying(self) -> bool:
        return self.planned["stage"].iloc[-1] == VERIFY

    @cached_property
    def rng(self) -> np.random.Generator:
        return planning_rng(self.schedule.seed, len(self.planned))

    @cached_property
    def randomness(self) -> Randomness:
        problem = self.problem
        exact = full_model_runs(problem, self.runs)
        return Randomness.of(exact, problem.variables, problem.outputs, self.schedule.draws)

    @cached_property
    def surfaces(self) -> Surfaces:
        """The surfaces that place the next runs."""
        return SURFACES[self.schedule.method].fit(self.problem, self.runs, self.rng)

    @cached_property
    def fit(self) -> SurfaceFit:
        """The surfaces that choose a design to verify."""
        schedule = self.schedule
        return SurfaceFit(self.problem, self.runs, schedule.seed, SURFACES[schedule.method].fit)

    @property
    def extra_variances(self) -> dict[str, float]:
        """What a cheap model's errors add to the variance of each output's verification runs."""
        # The differences' scatter counts once in verification, and about as much in the search.
        return {name: 2 * REPEAT_EVERY * x for name, x in self._merged[1].items()}

    def choose(self, surfaces: Surfaces, verification_runs: int) -> Choice:
        return choose(surfaces, verification_runs, self.schedule.antithetic, self.extra_variances)

    def batch(self, stage: str, designs: np.ndarray, *, shared: bool = False) -> Batch:
        """Give the designs new realizations, which several have in common if ``shared``."""
        schedule, count = self.schedule, len(designs)
        # A design that came twice with one realization would be the same run twice.
        shared &= self.problem.space.is_box or len(np.unique(designs, axis=0)) == count
        numbers = schedule.shared_numbers(count, self.rng) if shared else np.arange(count)
        return Batch(stage, designs, schedule.realizations(self.planned, numbers))

    def verification(self, own: pd.DataFrame) -> Verification:
        """Return what some runs at one design show, in the light of all the others."""
        extremes = functools.partial(self._extremes, own)
        return Verification(self.problem, own, self.randomness, extremes)

    def keep_fit(self) -> None:
        """Note that ``fit`` chose the designs which are about to be verified."""
        self.fits.choices[len(self.planned)] = self.fit

    def fit_before(self, own: pd.DataFrame) -> SurfaceFit:
        """Return the surfaces that chose the design of some verification runs."""
        first = own["batch"].min()
        if (count := (self.runs["batch"] < first).sum()) not in self.fits.choices:
            then = dataclasses.replace(self, finished=self.finished[self.finished["batch"] < first])
            self.fits.choices[count] = then.fit
        return self.fits.choices[count]

    @cached_property
    def _merged(self) -> tuple[pd.DataFrame, dict[str, float]]:
        return merge_models(self.problem, self.finished)

    def _extremes(self, own: pd.DataFrame) -> Mapping[str, Sequence[float]]:
        """The search's runs stay the same while verification goes on, so they are fitted once."""
        problem = self.problem
        others = self.runs.drop(own.index).dropna(subset=problem.outputs)
        searched = others[others["stage"] != VERIFY]
        are_robust = all(statistic.is_robust for statistic in problem.statistics)
        if are_robust or is_merged(problem, own) or len(searched) < 8:
            return {}
        values = searched[problem.variables + problem.outputs].to_numpy(float)
        if (key := hash(values.tobytes())) not in self.fits.outliers:
            rng = planning_rng(self.schedule.seed, len(searched))
            self.fits.outliers[key] = Outliers.of(Surfaces.fit(problem, searched, rng))
        return self.fits.outliers[key].at(own, verification_series(problem, others))
