"""Arrays that are too large to keep for each run, which a simulator offers to a tally."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np

from plomfx.checks import collecting


@dataclass(frozen=True)
class Offer:
    #: Arrays that say where the values stand, such as a mesh. Only runs that share it add up.
    frame: Mapping[str, np.ndarray]
    #: Each has one dimension.
    arrays: Mapping[str, np.ndarray]


_collected: ContextVar[list[Offer] | None] = ContextVar("offers", default=None)


def collecting_offers() -> AbstractContextManager[list[Offer]]:
    """Ask the code within the block for its arrays, which arrive in the list."""
    return collecting(_collected)


def offer(make: Callable[[], Offer]) -> None:
    """Hand a run's arrays to the study. They are made only if it tallies this run."""
    if (found := _collected.get()) is not None:
        found.append(make())
