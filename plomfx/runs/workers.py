"""Spreading runs over processes.

The calling process is one of the workers. It simulates on its main thread, while a second
thread feeds the others, which are local processes or the other MPI ranks.
"""

import contextlib
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from typing import Any, TypeVar

import cloudpickle
import loky
from threadpoolctl import threadpool_limits

from plomfx.machine import check_memory, total_memory
from plomfx.runs.executors import shipping
from plomfx.runs.executors.mpi import check_threads, launched_world
from plomfx.runs.executors.teams import team_leader
from plomfx.runs.outages import LAST_STREAK, Outages
from plomfx.runs.progress import Progress
from plomfx.runs.run import Outcome, Run, SimulationError
from plomfx.runs.store import RunStore

T = TypeVar("T")
Record = Callable[[Run, Outcome], None]

#: Local processes start only once a batch has lasted this long, so cheap simulators need none.
START_DELAY_SECONDS = 0.5
#: A study stops if this many first runs all fail.
TRIAL_RUNS = 10
#: The setting that tells whether any run drew random numbers. Older stores may lack it.
DRAWS = "draws"
#: With this many helpers, the calling process only feeds them.
BUSY_HELPERS = 32
_PROCESS_BYTES = 350e6
_THREAD_VARIABLES = ("OPENBLAS", "MKL", "NUMBA")

#: In a helper process or rank, the simulator. It keeps its meshes and solvers between runs.
_simulate: Any


class _Hopeless(Exception):
    """All of the first runs failed."""


class _Streak(Exception):
    """So many runs failed in a row that no more should start before it is known why."""


class Workers:
    """This process, and ``helpers`` others that are reached through an executor."""

    def __init__(
        self, simulate: Any, helpers: int, executor: Executor | None, delay: float = 0.0
    ) -> None:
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
        if DRAWS not in store.settings and store.planned() == len(store.pending()):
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
            if self._outages.suspected:
                raise _Streak

        while runs := store.pending():
            try:
                with contextlib.suppress(_Streak):
                    self._execute(runs, required, record)
            except _Hopeless as error:
                store.forget_failures()
                raise SimulationError(*error.args) from None
            if self._outages.suspected:
                self._outages.check(store, self.simulate, required, self.helpers + 1)

    def check_last_runs(self, store: RunStore, required: Sequence[str]) -> None:
        """Raise ``SimulationError`` if a study is about to draw its conclusion from an outage."""
        if self._outages.longest_streak >= LAST_STREAK:
            self._outages.check(store, self.simulate, required, self.helpers + 1)

    def _execute(self, runs: Sequence[Run], required: Sequence[str], record: Record) -> None:
        """Execute ``runs``, calling ``record`` for each as it ends, one call at a time.

        After an error no run is started, those under way are recorded, and the error is raised.
        """
        queue, errors = deque(runs), list[Exception]()
        lock, drained, abandoned = threading.Lock(), threading.Event(), threading.Event()

        def take() -> Run | None:
            with lock:
                return queue.popleft() if queue and not errors else None

        def finish(run: Run, wait_for_outcome: Callable[[], Outcome]) -> None:
            try:
                outcome = wait_for_outcome()
                with lock:
                    record(run, outcome)
            except BrokenExecutor:
                errors.append(RuntimeError("a worker process died; the same command resumes"))
            except Exception as error:
                errors.append(error)

        def feed_helpers() -> None:
            if self.executor is None or drained.wait(self.delay):
                return
            self.delay = 0.0
            flying: dict[Future, Run] = {}
            while not abandoned.is_set():
                # A spare run keeps a helper busy while this process holds the interpreter lock.
                depth = 2 if len(queue) > 4 * self.helpers else 1
                while len(flying) < depth * self.helpers and (run := take()):
                    try:
                        flying[self.executor.submit(_execute, run, required)] = run
                    except Exception as error:
                        errors.append(error)
                if not flying:
                    return
                for future in wait(flying, 0.1, FIRST_COMPLETED).done:
                    finish(flying.pop(future), future.result)

        feeder = threading.Thread(target=feed_helpers, daemon=True)
        feeder.start()
        try:
            if self.helpers < BUSY_HELPERS:
                while run := take():
                    finish(run, lambda: run.execute(self.simulate, required))
                drained.set()
            feeder.join()
        finally:
            abandoned.set()
            drained.set()
            feeder.join()
        if errors:
            raise next((each for each in errors if not isinstance(each, _Streak)), errors[0])


def coordinate(simulate: Any, job: Callable[[Workers], T], workers: int | None = None) -> T:
    """Call ``job`` once, with the workers that are to run ``simulate``, and return its result.

    Under an MPI launcher every rank must call this. The ranks are then the workers, and each gets
    the job's result or its exception. Otherwise there are ``workers`` local processes, by default
    one for each core that memory allows. BLAS uses one thread, so no result depends on the cores.
    """
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1: {workers}")
    world, ranks = launched_world(), getattr(simulate, "ranks", 1)
    with threadpool_limits(1, "blas"):
        if world is None and ranks == 1:
            return _coordinate_locally(simulate, job, _local_workers(simulate, workers) - 1)
        check_threads()
        outcome: T | BaseException | None = None
        with team_leader(simulate, world, ranks) as (leaders, leading):
            if leading is not None:
                outcome = _coordinate_ranks(leading, job, leaders)
        shared = cloudpickle.loads(world.bcast(cloudpickle.dumps(outcome)))
        if isinstance(shared, BaseException):
            raise outcome if isinstance(outcome, BaseException) else shared
        return shared


def _local_workers(simulate: Any, workers: int | None) -> int:
    """A simulator's ``memory``, if it has that, is the bytes that it takes in each process."""
    each = _PROCESS_BYTES + getattr(simulate, "memory", 0)
    count = workers or max(1, min(loky.cpu_count(), int(0.7 * total_memory() / each)))
    check_memory(count * each, f"{count} workers" if count > 1 else "one solve")
    return count


def _coordinate_ranks(
    simulate: Any, job: Callable[[Workers], T], comm: Any
) -> T | BaseException | None:
    """Return the job's result or its exception on the first rank, and None on the others."""
    from mpi4py.futures import MPICommExecutor

    global _simulate
    _simulate = simulate
    with MPICommExecutor(comm) if comm.size > 1 else contextlib.nullcontext() as executor:
        try:
            return job(Workers(simulate, comm.size - 1, executor)) if comm.rank == 0 else None
        except BaseException as error:
            return error


def _coordinate_locally(simulate: Any, job: Callable[[Workers], T], helpers: int) -> T:
    try:
        pickled = shipping.dumps(simulate) if helpers else None
    except Exception as error:
        message = f"the simulator cannot be sent to other processes ({error}); using one core"
        warnings.warn(message, stacklevel=4)
        pickled = None
    if pickled is None:
        return job(Workers(simulate, 0, None))
    executor = loky.ProcessPoolExecutor(
        helpers,
        initializer=_start_helper,
        initargs=(pickled, os.getpid()),
        env={f"{library}_NUM_THREADS": "1" for library in _THREAD_VARIABLES}
        | {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1")},
    )
    finished = False
    try:
        result = job(Workers(simulate, helpers, executor, START_DELAY_SECONDS))
        finished = True
        return result
    finally:
        executor.shutdown(kill_workers=not finished)


def _start_helper(pickled: bytes, parent: int) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    global _simulate
    _simulate = cloudpickle.loads(pickled)


def _execute(run: Run, required: Sequence[str]) -> Outcome:
    return run.execute(_simulate, required)
