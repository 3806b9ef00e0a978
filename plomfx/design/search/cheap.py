"""A search that leans on a cheap model, and repeats some of its runs with the full one."""

import dataclasses

import numpy as np
import pandas as pd

from plomfx.design.answer import Answer
from plomfx.design.control import REPEAT_EVERY
from plomfx.design.search.planner import EXPLORE, VERIFY, Batch
from plomfx.design.search.sequential import Sequential

#: Below this, the full model would have too few runs to correct the cheap one.
LEAST_CHEAP_BUDGET = 200


@dataclasses.dataclass(frozen=True)
class CheapSearch:
    """Plans as ``search`` would, and gives each run its model, within one budget for both."""

    search: Sequential[Answer]

    def propose(
        self, finished: pd.DataFrame, pending: pd.DataFrame, count: int | None
    ) -> Batch | None:
        """The repeats with the full model come on top of ``count``."""
        schedule = self.search.schedule
        budget = (schedule.budget - 2) * REPEAT_EVERY // (REPEAT_EVERY + 1)
        search = dataclasses.replace(
            self.search, schedule=dataclasses.replace(schedule, budget=budget)
        )
        state = search.state(finished, pending, count)
        left = schedule.left(finished) - len(pending)
        if (left := schedule.whole(left)) <= 0 or not (batch := search.next_batch(state)):
            return None
        places = np.arange(min(len(batch.designs), left))
        # A deterministic model's answer is a run of the full model, and its best bets come first.
        is_exact = batch.stage != EXPLORE and state.randomness.may_be_deterministic
        if batch.stage == VERIFY and (is_exact or not state.problem.has_only_averages):
            return Batch(VERIFY, batch.designs[places], batch.realizations[places])
        repeated = places[(len(state.planned) + places) // 2 % REPEAT_EVERY == 0]
        if is_exact:
            repeated = places[: max(len(places) // REPEAT_EVERY, 1)]
        if len(repeated) + len(places) > left:
            places = places[: schedule.whole(left - len(repeated))]
            repeated = repeated[repeated < len(places)]
        if not len(places):
            return None
        # The full runs come first, so that the short ones fill the workers' last gaps.
        rows, fidelities = (
            np.append(repeated, places),
            np.repeat([0, 1], [len(repeated), len(places)]),
        )
        return Batch(batch.stage, batch.designs[rows], batch.realizations[rows], fidelities)

    def answer(self, finished: pd.DataFrame) -> Answer:
        return self.search.answer(finished)
