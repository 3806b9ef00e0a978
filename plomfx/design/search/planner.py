"""What the driver and a search method exchange."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
import pandas as pd

from plomfx.estimate import Estimate

Conclusion = TypeVar("Conclusion", covariant=True)
MAX_BUDGET = 10_000
#: To a planner, the stage of the runs that were made for an earlier question.
EARLIER = "earlier"


@dataclass(frozen=True)
class Batch:
    #: One for all runs, or one for each.
    stage: str | list[str]
    #: Shape (runs, variables).
    designs: np.ndarray
    realizations: np.ndarray


@dataclass(frozen=True)
class Answer:
    design: np.ndarray
    #: The objective, and then each constraint's statistic.
    estimates: list[Estimate]
    #: The fresh runs at the design that the estimates come from; 0 if they are interpolated.
    verification_runs: int = 0
    #: How many of those failed.
    failed_runs: int = 0
    #: For each estimate, what keeps the runs from bounding it as their number would, or "".
    doubts: Sequence[str] = ()
    #: Whether the model gave the same outputs again, so that the estimates are one run's.
    deterministic: bool = False


class Method(Protocol[Conclusion]):
    def next_batch(self, runs: pd.DataFrame) -> Batch | None:
        """Return the runs to do next, or None when the study is over."""

    def answer(self, runs: pd.DataFrame) -> Conclusion:
        """Return the conclusion from all runs."""
