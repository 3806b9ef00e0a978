"""Arrays that are too large to keep for each run, which a simulator offers to a tally."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Offer:
    #: Arrays that say where the values stand, such as a mesh. Only runs that share it add up.
    frame: Mapping[str, np.ndarray]
    #: Each has one dimension.
    arrays: Mapping[str, np.ndarray]


_collected: ContextVar[list[Offer] | None] = ContextVar("offers", default=None)


@contextmanager
def collecting_offers() -> Iterator[list[Offer]]:
    """Ask the code within the block for its arrays, which arrive in the list."""
    found: list[Offer] = []
    token = _collected.set(found)
    try:
        yield found
    finally:
        _collected.reset(token)


def offer(make: Callable[[], Offer]) -> None:
    """Hand a run's arrays to the study. They are made only if it tallies this run."""
    if (found := _collected.get()) is not None:
        found.append(make())
