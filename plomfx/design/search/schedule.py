"""How a search divides its budget into batches, and numbers their realizations."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd

from plomfx.design.problem import DesignProblem
from plomfx.design.search.planner import EARLIER

#: Shares of the budget: the first batch, each later one, and the reserve for verification.
FIRST_SHARE, BATCH_SHARE, RESERVE_SHARE = 0.1, 0.05, 0.6
#: The runs of earlier questions count towards the budget, up to this share of it.
EARLIER_SHARE = 0.5
#: The designs that get the same random numbers, when differences between them are what matters.
SHARING = 4


def least_budget(problem: DesignProblem) -> int:
    return 4 * (problem.slopes + 2)


@dataclass(frozen=True)
class Schedule:
    problem: DesignProblem
    budget: int
    seed: int
    _: KW_ONLY
    #: The name of the method, which decides what surfaces the search goes by.
    method: str = "sequential"
    #: Whether runs come in pairs, of an even realization and the odd one that mirrors it.
    antithetic: bool = False
    #: Whether to leave the odd realizations out, since they mirror others and runs are not paired.
    even_only: bool = False
    #: Whether designs may share random numbers.
    sharing: bool = True
    #: Whether any run drew random numbers from the study, or None if that is not known.
    draws: bool | None = None

    def left(self, planned: pd.DataFrame) -> int:
        """Return the runs that the budget still allows."""
        return self.whole(self._own_budget(planned) - (planned["stage"] != EARLIER).sum())

    def reserve(self, planned: pd.DataFrame) -> int:
        """Return the runs that are kept for verification."""
        return self.whole(min(RESERVE_SHARE * self.budget, 0.8 * self._own_budget(planned)))

    def whole(self, count: float) -> int:
        """Round a number of runs down, to whole pairs if runs come in pairs."""
        return int(count) - int(count) % (1 + self.antithetic)

    def realizations(self, planned: pd.DataFrame, numbers: np.ndarray) -> np.ndarray:
        """Return the new realizations that are numbered from 0 by ``numbers``."""
        first = planned["realization"].max() + 1 if len(planned) else 0
        if self.antithetic or self.even_only:
            first += first % 2
        return first + numbers * (1 + self.even_only)

    def shared_numbers(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Number ``count`` runs from 0, so that several have each number."""
        distinct = max(count // SHARING, min(count // 2, 8)) * (1 + self.antithetic)
        return rng.permutation(count) % distinct if self.sharing and distinct else np.arange(count)

    def _own_budget(self, planned: pd.DataFrame) -> int:
        if not (is_earlier := planned["stage"] == EARLIER).any():
            return self.budget
        usable = planned[is_earlier].reindex(columns=self.problem.outputs).dropna()
        return self.budget - min(len(usable), int(EARLIER_SHARE * self.budget))
