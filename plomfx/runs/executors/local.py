"""Runs on other processes of this machine."""

import functools
import os
import secrets
import signal
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any

import loky
from loky.backend import spawn
from loky.backend.context import LokyContext
from loky.backend.process import LokyProcess

from plomfx.machine import check_memory, total_memory
from plomfx.runs.executors import shipping, tasks
from plomfx.runs.executors.executor import BUSY_HELPERS, Executor, Request, T
from plomfx.runs.executors.pool import Pool
from plomfx.runs.executors.this_process import ThisProcess

_PROCESS_BYTES = 350e6
_THREADED_LIBRARIES = ("OPENBLAS", "MKL", "NUMBA")


class LocalProcesses(Pool):
    """By default there is a worker for each core that memory allows, and this process is one."""

    #: So a cheap simulator needs no other process.
    delay = 0.5

    @classmethod
    def suits(cls, request: Request) -> bool:
        return _count_workers(request) > 1

    @classmethod
    def lead(cls, request: Request, job: Callable[[Executor], T]) -> T:
        helpers, key = _count_workers(request) - 1, secrets.token_hex(8)
        if (parcel := _pack(request)) is None:
            return ThisProcess.lead(request, job)
        context = LokyContext()
        context.Process = functools.partial(_Helper, os.getcwd())
        processes = loky.ProcessPoolExecutor(
            helpers,
            context=context,
            initializer=_start_helper,
            initargs=(key, parcel, os.getpid()),
            env={f"{library}_NUM_THREADS": "1" for library in _THREADED_LIBRARIES}
            | {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1")},
        )
        executor, is_finished = cls(request.simulate, helpers, processes, key), False
        executor.is_joined = helpers < BUSY_HELPERS
        try:
            result = job(executor)
            is_finished = True
            return result
        finally:
            processes.shutdown(kill_workers=not is_finished)


class _Helper(LokyProcess):
    """A process that starts in the study's folder.

    loky would start it wherever this process is at that moment. A run, or the compiler of a form,
    may then be in a temporary folder that is gone before the helper gets there.
    """

    def __init__(self, home: str, **options: Any) -> None:
        super().__init__(**options)
        self.home = home

    def start(self) -> None:
        prepare = spawn.get_preparation_data
        spawn.get_preparation_data = lambda *given: prepare(*given) | {"dir": self.home}
        try:
            super().start()
        finally:
            spawn.get_preparation_data = prepare


def _count_workers(request: Request) -> int:
    each = _PROCESS_BYTES + request.traits.memory
    count = request.workers or max(1, min(loky.cpu_count(), int(0.7 * total_memory() / each)))
    check_memory(count * each, f"{count} workers" if count > 1 else "one solve")
    return count


def _pack(request: Request) -> bytes | None:
    try:
        return shipping.dumps(request.simulate)
    except Exception as error:
        warnings.warn(
            f"the simulator cannot be sent to other processes ({error}); using one core. For all "
            "cores, build what cannot be pickled in a function under functools.cache",
            stacklevel=5,
        )
        return None


def _start_helper(key: str, parcel: bytes, parent: int) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    tasks.unpack(key, parcel)
