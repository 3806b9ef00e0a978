"""Checks that a model makes of its own solutions when a study asks, and how it reports failure."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Check:
    """A figure that should be small, such as a solution's relative residual."""

    #: What was measured, as a phrase for the report.
    subject: str
    value: float
    #: What was done about a value that was too large, as a sentence, or "".
    remedy: str = ""


_collected: ContextVar[list[Check] | None] = ContextVar("checks", default=None)


@contextmanager
def collecting(variable: ContextVar[list[T] | None]) -> Iterator[list[T]]:
    """Give a variable a new list within the block."""
    found: list[T] = []
    token = variable.set(found)
    try:
        yield found
    finally:
        variable.reset(token)


def collecting_checks() -> AbstractContextManager[list[Check]]:
    """Ask the code within the block for its checks, which arrive in the list."""
    return collecting(_collected)


def is_check_wanted(subject: str) -> bool:
    """Return whether checks are being collected, and none of this subject has been made yet."""
    found = _collected.get()
    return found is not None and all(check.subject != subject for check in found)


def record_check(check: Check) -> None:
    if (found := _collected.get()) is not None:
        found.append(check)


class ExplainedError(RuntimeError):
    """Its message names the cause in full, so a run that it ends records no traceback."""
