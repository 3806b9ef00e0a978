"""A study's workers, and what it does about runs that fail."""

import concurrent.futures
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from plomfx.runs.executors.dispatch import Dispatch
from plomfx.runs.executors.executor import Executor, Request
from plomfx.runs.executors.pool import Pool
from plomfx.runs.executors.registry import EXECUTORS
from plomfx.runs.executors.this_process import ThisProcess
from plomfx.runs.outages import LAST_STREAK, Outages
from plomfx.runs.progress import Progress
from plomfx.runs.run import Outcome, Run
from plomfx.runs.simulator import SimulationError, Traits
from plomfx.runs.store import RunStore
from plomfx.runs.streams import borrowing_random

T = TypeVar("T")

#: A study stops if this many first runs all fail.
TRIAL_RUNS = 10
#: The setting that tells whether any run drew random numbers. Older stores may lack it.
DRAWS = "draws"


class _Hopeless(Exception):
    """All of the first runs failed."""


class _Streak(Exception):
    """So many runs failed in a row that no more should start before it is known why."""


class Workers:
    """This process, and ``helpers`` others that are reached through an executor.

    Where this process makes runs too, the others start once a batch has lasted ``delay`` seconds.
    """

    def __init__(
        self,
        simulate: Any,
        helpers: int,
        executor: Executor | concurrent.futures.Executor | None,
        delay: float = 0.0,
    ) -> None:
        if executor is None:
            executor = ThisProcess(simulate)
        elif not isinstance(executor, Executor):
            executor = Pool(simulate, helpers, executor)
        self.simulate, self.helpers, self.executor, self.delay = simulate, helpers, executor, delay
        self._outages = Outages()

    def complete(
        self, store: RunStore, required: Sequence[str], progress: Progress, *, strict: bool = True
    ) -> None:
        """Execute the store's pending runs, which must return the ``required`` outputs.

        Unless ``strict``, a failure is stored and the work goes on, if any of the first runs
        succeeded. Otherwise it raises ``SimulationError``, and the run stays pending. So does
        an outage.
        """
        if DRAWS not in store.settings and store.planned() == store.pending_count():
            store.remember(DRAWS, False)
        trial = min(TRIAL_RUNS, store.planned())

        def record(run: Run, outcome: Outcome) -> None:
            if outcome.failure and strict:
                raise SimulationError(f"{run} failed: {outcome.failure}")
            if outcome.drew and not outcome.failure and not store.settings.get(DRAWS):
                store.remember(DRAWS, True)
            store.record(run, outcome)
            progress.advance()
            if outcome.failure and run.number < trial:
                failures = store.failures()
                if all(number in failures for number in range(trial)):
                    raise _Hopeless(f"the first {trial} runs all failed; the first: {failures[0]}")
            self._outages.note(run, outcome)
            if outcome.failure and self._outages.suspected:
                raise _Streak

        while runs := store.pending():
            try:
                self.execute(runs, required, record)
            except _Hopeless as error:
                store.forget_failures()
                raise SimulationError(*error.args) from None
            if self._outages.suspected:
                self._check_for_outage(store, required)

    def check_last_runs(self, store: RunStore, required: Sequence[str]) -> None:
        """Raise ``SimulationError`` if a study is about to draw its conclusion from an outage."""
        if self._outages.longest_streak >= LAST_STREAK:
            self._check_for_outage(store, required)

    def _check_for_outage(self, store: RunStore, required: Sequence[str]) -> None:
        self._outages.check(store, functools.partial(self._try, required), self.helpers + 1)

    def _try(self, required: Sequence[str], run: Run) -> Outcome:
        """Return the outcome of a run that is not to be stored."""
        outcomes = list[Outcome]()
        self.execute([run], required, lambda _, outcome: outcomes.append(outcome))
        return outcomes[0]

    def execute(
        self, runs: Sequence[Run], required: Sequence[str], record: Callable[[Run, Outcome], None]
    ) -> None:
        """Make some runs, and hand each outcome to ``record`` as it ends. Nothing is stored."""
        dispatch = Dispatch(runs, required, record)
        with borrowing_random():
            if self.executor.is_joined:
                self.delay = dispatch.share(ThisProcess(self.simulate), self.executor, self.delay)
            else:
                dispatch.feed(self.executor)
        for error in dispatch.errors:
            if not isinstance(error, _Streak):
                raise error


def coordinate(simulate: Any, job: Callable[[Workers], T], workers: int | None = None) -> T:
    """Call ``job`` once, with the workers that are to run ``simulate``, and return its result.

    Under an MPI launcher every rank must call this. The ranks are then the workers, and each gets
    the job's result or its exception. Otherwise there are ``workers`` local processes, by default
    one for each core that memory allows. BLAS uses one thread, so no result depends on the cores.
    """
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1: {workers}")
    request = Request(simulate, Traits.of(simulate), workers)
    kind = next(kind for kind in EXECUTORS if kind.suits(request))
    with threadpool_limits(1, "blas"):
        return kind.lead(request, lambda x: job(Workers(x.simulate, x.helpers, x, x.delay)))
