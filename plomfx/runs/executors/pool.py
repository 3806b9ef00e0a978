"""Runs on anything that turns a function into a future, as the pools of Python and of Dask do."""

import dataclasses
import queue
import secrets
from collections.abc import Sequence
from typing import Any

from plomfx.runs.executors import shipping
from plomfx.runs.executors.executor import Ended, Executor
from plomfx.runs.executors.tasks import Task
from plomfx.runs.run import Run


class Pool(Executor):
    """Sends tasks to ``futures``, and the simulator only after a worker has turned out to lack it.

    So workers may join at any time. If they all keep the simulator already, give its ``key``.
    """

    def __init__(self, simulate: Any, helpers: int, futures: Any, key: str | None = None) -> None:
        super().__init__(simulate, helpers)
        self._futures, self._key = futures, key or secrets.token_hex(8)
        self._parcel = None if key else shipping.dumps(simulate)
        self._done = queue.SimpleQueue[tuple[Task, Any]]()

    def submit(self, run: Run, required: Sequence[str]) -> None:
        self._send(Task(self._key, run, tuple(required)))

    def collect(self, seconds: float) -> list[Ended]:
        try:
            task, future = self._done.get(timeout=seconds)
        except queue.Empty:
            return []
        if (outcome := future.exception() or future.result()) is not None:
            return [(task.run, outcome)]
        if self._parcel is None:
            return [(task.run, RuntimeError("a worker has lost its simulator"))]
        self._send(dataclasses.replace(task, parcel=self._parcel))
        return []

    def _send(self, task: Task) -> None:
        self._futures.submit(task).add_done_callback(lambda done: self._done.put((task, done)))
