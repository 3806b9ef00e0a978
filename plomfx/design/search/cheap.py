"""A search that leans on a cheap model, and repeats some of its runs with the full one."""

import dataclasses

import numpy as np
import pandas as pd

from plomfx.design.control import CHEAP, merge_models
from plomfx.design.search.planner import EARLIER, Answer, Batch
from plomfx.design.search.sequential import Sequential

#: One pair of cheap runs in this many is repeated with the full model.
REPEAT_EVERY = 5
#: Below this, the full model would have too few runs to correct the cheap one.
LEAST_CHEAP_BUDGET = 200


@dataclasses.dataclass(frozen=True)
class CheapSearch:
    """Plans as ``search`` would on the merged runs, within the same budget for both models."""

    search: Sequential

    def next_batch(self, runs: pd.DataFrame) -> Batch | None:
        merged, variances = merge_models(self.search.problem, runs)
        budget = (self.search.budget - 2) * REPEAT_EVERY // (REPEAT_EVERY + 1)
        # The differences' scatter counts once in verification, and about as much in the search.
        extra = {name: 2 * REPEAT_EVERY * x for name, x in variances.items()}
        batch = dataclasses.replace(self.search, budget=budget, extra_variances=extra).next_batch(
            merged
        )
        earlier = runs["stage"].str.endswith(EARLIER)
        left = self.search.left(runs.assign(stage=runs["stage"].mask(earlier, EARLIER)))
        if batch is None or left <= 0:
            return None
        places = np.arange(min(len(batch.designs), left))
        # A deterministic model's answer is a run of the full model, and its best bets come first.
        is_exact = batch.stage != "explore" and self.search.randomness(merged).may_be_deterministic
        if batch.stage == "verify" and (is_exact or not self.search.problem.has_only_averages):
            return Batch("verify", batch.designs[places], batch.realizations[places])
        repeated = places[(len(merged) + places) // 2 % REPEAT_EVERY == 0]
        if is_exact:
            repeated = places[: max(len(places) // REPEAT_EVERY, 1)]
        if len(repeated) + len(places) > left:
            places = places[: self.search.whole(left - len(repeated))]
            repeated = repeated[repeated < len(places)]
        if not len(places):
            return None
        # The full runs come first, so that the short ones fill the workers' last gaps.
        rows = np.append(repeated, places)
        stages = [str(batch.stage)] * len(repeated) + [f"{CHEAP}{batch.stage}"] * len(places)
        return Batch(stages, batch.designs[rows], batch.realizations[rows])

    def answer(self, runs: pd.DataFrame) -> Answer:
        return self.search.answer(merge_models(self.search.problem, runs)[0])
