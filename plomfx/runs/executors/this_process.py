"""Runs in the calling process."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from plomfx.runs.executors.executor import Ended, Executor, Request, T
from plomfx.runs.run import Run


class ThisProcess(Executor):
    """Makes a run when it is collected, so in the caller's own thread, where Ctrl-C reaches it."""

    def __init__(self, simulate: Any) -> None:
        super().__init__(simulate, helpers=0)
        self._waiting = deque[tuple[Run, Sequence[str]]]()

    def submit(self, run: Run, required: Sequence[str]) -> None:
        self._waiting.append((run, required))

    def collect(self, seconds: float) -> list[Ended]:
        if not self._waiting:
            return []
        run, required = self._waiting.popleft()
        try:
            return [(run, run.execute(self.simulate, required))]
        except Exception as error:
            return [(run, error)]

    @classmethod
    def suits(cls, request: Request) -> bool:
        return True

    @classmethod
    def lead(cls, request: Request, job: Callable[[Executor], T]) -> T:
        return job(cls(request.simulate))
