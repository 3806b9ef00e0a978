"""What every executor does: it takes runs, and hands back their outcomes as they end."""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from plomfx.runs.run import Outcome, Run
from plomfx.runs.simulator import Traits

T = TypeVar("T")
#: A run with its outcome, or with an error that is to stop the study.
Ended = tuple[Run, Outcome | BaseException]

#: With this many helpers, the calling process only feeds them.
BUSY_HELPERS = 32


@dataclasses.dataclass(frozen=True)
class Request:
    """What a study asks for, by which its executor is chosen."""

    simulate: Any
    traits: Traits
    #: The number of local processes, if the user gave one.
    workers: int | None


class Executor(abc.ABC):
    """Makes runs of ``simulate``, up to ``helpers`` at a time outside the calling thread.

    A run may be submitted while others are under way. Only one thread at a time calls an executor.
    """

    #: Whether the calling process should make runs too, while it waits for these.
    is_joined = False
    #: If it is joined, the seconds that a batch must last before it is worth starting.
    delay = 0.0

    def __init__(self, simulate: Any, helpers: int) -> None:
        self.simulate, self.helpers = simulate, helpers

    @abc.abstractmethod
    def submit(self, run: Run, required: Sequence[str]) -> None:
        """See to ``run.execute(simulate, required)``, and return without waiting for it."""

    @abc.abstractmethod
    def collect(self, seconds: float) -> list[Ended]:
        """Return runs that have ended, each only once. If none has, wait up to ``seconds``."""

    @classmethod
    def suits(cls, request: Request) -> bool:
        """Return whether to take on a study. Executors are asked in the order of the registry."""
        return False

    @classmethod
    def lead(cls, request: Request, job: Callable[["Executor"], T]) -> T:
        """Start the helpers, call ``job`` once with an executor, and end them whatever happens."""
        raise NotImplementedError(f"{cls.__name__} cannot start helpers of its own")
