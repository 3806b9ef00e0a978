"""Handing a queue of runs to executors, and each outcome to the caller as soon as it is there."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor

from plomfx.runs.executors.executor import Executor
from plomfx.runs.run import Outcome, Run

#: A thread that waits for outcomes notices within this time that the study was interrupted.
_WAIT_SECONDS = 0.1


class Dispatch:
    """Calls ``record`` for each run as it ends, one call at a time.

    After an error no run is started, and those under way are still recorded.
    """

    def __init__(
        self, runs: Iterable[Run], required: Sequence[str], record: Callable[[Run, Outcome], object]
    ) -> None:
        self._queue, self._required, self._record = deque(runs), required, record
        #: What executors, runs and ``record`` have raised, the earliest first.
        self.errors: list[BaseException] = []
        self._lock, self._is_abandoned = threading.Lock(), False

    def feed(self, executor: Executor) -> None:
        """Keep an executor busy until no run is left."""
        under_way, helpers = dict[int, Run](), executor.helpers
        try:
            while not self._is_abandoned:
                # A spare run keeps a helper busy while this process holds the interpreter lock.
                places = helpers * (2 if len(self._queue) > 4 * helpers else 1) or 1
                while len(under_way) < places and (run := self._take()):
                    executor.submit(run, self._required)
                    under_way[run.number] = run
                if not under_way:
                    return
                for run, outcome in executor.collect(_WAIT_SECONDS):
                    # Any other run is from a dispatch that was abandoned.
                    if (submitted := under_way.get(run.number)) is run or submitted == run:
                        self._finish(under_way.pop(run.number), outcome)
        except Exception as error:
            self._note(error)

    def share(self, own: Executor, other: Executor, delay: float) -> float:
        """Feed one executor from this thread, and after ``delay`` seconds another from a second.

        The other's outcomes are thus recorded at once, however long a run takes in this thread.
        Return the delay for the next time, which is none once the other has started.
        """
        is_done = threading.Event()

        def feed_other() -> None:
            nonlocal delay
            if not is_done.wait(delay):
                delay = 0.0
                self.feed(other)

        feeder = threading.Thread(target=feed_other, daemon=True)
        feeder.start()
        try:
            self.feed(own)
            is_done.set()
            feeder.join()
        finally:
            self._is_abandoned = True
            is_done.set()
            feeder.join()
        return delay

    def _take(self) -> Run | None:
        with self._lock:
            return self._queue.popleft() if self._queue and not self.errors else None

    def _finish(self, run: Run, outcome: Outcome | BaseException) -> None:
        with self._lock:
            if isinstance(outcome, BaseException):
                return self._note(outcome)
            try:
                self._record(run, outcome)
            except Exception as error:
                self._note(error)

    def _note(self, error: BaseException) -> None:
        if isinstance(error, BrokenExecutor):
            error = RuntimeError("a worker process died; the same command resumes")
        self.errors.append(error)
