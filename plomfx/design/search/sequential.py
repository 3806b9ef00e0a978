"""The default planner: explore, refine where the optimum may be, and verify with fresh runs."""

import enum
from dataclasses import dataclass, field
from typing import Generic, Protocol

import pandas as pd

from plomfx.design.search.exploration import explore, needs_exploration
from plomfx.design.search.planner import Batch, Conclusion
from plomfx.design.search.schedule import Schedule
from plomfx.design.search.state import EarlierFits, SearchState


class Phase(enum.Enum):
    #: Fill the box, until enough runs have succeeded to fit surfaces.
    EXPLORE = enum.auto()
    #: The model is deterministic, so the rest of the budget goes to new designs.
    IMPROVE = enum.auto()
    #: Place runs where the answer may be, as far as the reserve for verification allows.
    REFINE = enum.auto()
    #: Repeat the chosen designs with fresh realizations.
    VERIFY = enum.auto()

    @classmethod
    def of(cls, state: SearchState) -> "Phase":
        if needs_exploration(state):
            return cls.EXPLORE
        if state.randomness.is_deterministic:
            return cls.IMPROVE
        # After verification has begun there is room only if it ended early, or the budget grew.
        least_room = state.step if state.is_verifying else 1
        return cls.REFINE if state.room >= least_room else cls.VERIFY


class Goal(Protocol[Conclusion]):
    """What a search looks for. It gives the runs of each phase, or None if it needs no more."""

    def improve(self, state: SearchState) -> Batch | None: ...

    def refine(self, state: SearchState) -> Batch | None: ...

    def verify(self, state: SearchState) -> Batch | None: ...

    def answer(self, state: SearchState) -> Conclusion: ...


@dataclass(frozen=True)
class Sequential(Generic[Conclusion]):
    schedule: Schedule
    goal: Goal[Conclusion]
    fits: EarlierFits = field(default_factory=EarlierFits, repr=False)

    def propose(
        self, finished: pd.DataFrame, pending: pd.DataFrame, count: int | None
    ) -> Batch | None:
        return self.next_batch(self.state(finished, pending, count))

    def answer(self, finished: pd.DataFrame) -> Conclusion:
        return self.goal.answer(self.state(finished, finished[:0], None))

    def state(
        self, finished: pd.DataFrame, pending: pd.DataFrame, count: int | None
    ) -> SearchState:
        """Runs that ended before an earlier one count as pending, until that one ends too.

        A run's time may depend on its outcome, so those that end first are no fair sample.
        """
        if len(pending) and (is_early := finished["run"] > pending["run"].min()).any():
            early = finished[is_early].reindex(columns=pending.columns)
            finished, pending = finished[~is_early], pd.concat([pending, early]).sort_values("run")
        return SearchState(self.schedule, finished, pending, count, self.fits)

    def next_batch(self, state: SearchState) -> Batch | None:
        match Phase.of(state):
            case Phase.EXPLORE:
                return explore(state)
            case Phase.IMPROVE:
                return self.goal.improve(state)
            case Phase.REFINE:
                return self.goal.refine(state) or self.goal.verify(state)
            case Phase.VERIFY:
                return self.goal.verify(state)
