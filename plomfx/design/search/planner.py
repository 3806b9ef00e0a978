"""What the driver and a planner exchange."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
import pandas as pd

Conclusion = TypeVar("Conclusion", covariant=True)
MAX_BUDGET = 10_000

#: The stages that runs are stored with.
EXPLORE, REFINE, VERIFY = "explore", "refine", "verify"
#: To a planner, the stage of the runs that were made for an earlier question.
EARLIER = "earlier"


@dataclass(frozen=True)
class Batch:
    stage: str
    #: Shape (runs, variables).
    designs: np.ndarray
    realizations: np.ndarray
    #: For all runs or for each: 0 for the full model, and 1 for the cheap one.
    fidelities: int | np.ndarray = 0


class Planner(Protocol[Conclusion]):
    """Decides from its arguments and its seed alone, so that a replayed study decides the same."""

    def propose(
        self, finished: pd.DataFrame, pending: pd.DataFrame, count: int | None
    ) -> Batch | None:
        """Return the runs to start now, or None. With nothing pending, None ends the study.

        Args:
            finished: The runs that have ended, in the order in which they were planned.
            pending: The runs in progress, with no outputs. They count towards the budget, and
                their realizations are taken.
            count: How many runs are wanted, or None to leave that to the planner. Only runs that
                must be planned together go beyond it.
        """

    def answer(self, finished: pd.DataFrame) -> Conclusion:
        """Return the conclusion, once the study has ended."""
