"""A simulator in a process of its own, so that it may crash or hang without harming the study."""

import contextlib
import multiprocessing.connection
import os
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from plomfx.runs.mpi import environment_outside_mpi
from plomfx.runs.run import CachingSimulator, Outcome, Run, SimulationError, describe_simulator

_LOG_BYTES = 4000
# The forked guard waits for the parent's end of a pipe to close, however the parent ends, and then
# kills the whole group: the simulator and any programs that it started.
_CHILD = """
import os, signal, sys
if not os.fork():
    os.close(int(sys.argv[1]))
    os.read(int(sys.argv[2]), 1)
    os.killpg(0, signal.SIGKILL)
sys.path[:] = sys.argv[3:]
from plomfx.runs.isolation import serve
serve(int(sys.argv[1]))
"""


class Isolated(CachingSimulator):
    """Runs ``simulate`` in a child process that is kept between runs, and logs what it prints.

    A run fails if it lasts over ``timeout`` seconds, or if it ends its process twice.
    """

    takes_run = True

    def __init__(self, simulate: Any, timeout: float | None = None) -> None:
        if timeout is not None and not 0 < timeout < np.inf:
            raise ValueError(f"timeout must be a positive number of seconds: {timeout}")
        self.simulate, self.timeout = simulate, timeout
        self.description = describe_simulator(simulate)
        self.sources = getattr(simulate, "sources", {})
        self.memory = getattr(simulate, "memory", 0) + 200e6
        self.antithetic = getattr(simulate, "antithetic", False)

    @cached_property
    def _child(self) -> "_Child":
        return _Child(self.simulate)

    def __call__(self, _: object, __: np.random.Generator, run: Run) -> Mapping[str, float]:
        for _attempt in range(2):
            child, outcome = self._child, None
            try:
                outcome = child.execute(run, self.timeout)
            except (EOFError, ConnectionError):
                status = child.process.wait()
                cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                failure = f"its process ended: {cause}"
                continue
            except TimeoutError:
                failure = f"it passed the time limit of {self.timeout:g} s"
                break
            finally:
                if outcome is None:
                    vars(self).pop("_child").stop()
            if not outcome.failure and np.isfinite(list(outcome.outputs.values())).all():
                return outcome.outputs
            if not (failure := outcome.failure):
                return _Logged(outcome.outputs, child.log())
            break
        raise SimulationError(f"{failure}\n{child.log()}".rstrip())


class _Logged(dict[str, float]):
    """Outputs that may yet count as a failure, with the log of their run."""

    def __init__(self, outputs: Mapping[str, float], log: str) -> None:
        super().__init__(outputs)
        self.log = log


class _Child:
    def __init__(self, simulate: Any) -> None:
        self.output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self.connection, theirs = multiprocessing.Pipe()
        watched, self.lifeline = multiprocessing.Pipe(duplex=False)
        ends = theirs.fileno(), watched.fileno()
        with theirs, watched:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-P", "-c", _CHILD, *map(str, ends), *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=self.output,
                stderr=self.output,
                pass_fds=ends,
                env=environment_outside_mpi(),
                start_new_session=True,
            )
        self.stop = weakref.finalize(self, _kill_group, self.process)
        self._unsent = cloudpickle.dumps(simulate)

    def execute(self, run: Run, timeout: float | None) -> Outcome:
        self.output.truncate(0)
        if self._unsent:
            self.connection.send_bytes(self._unsent)
            self._unsent = self.connection.recv_bytes()
        self.connection.send(run)
        if not self.connection.poll(timeout):
            raise TimeoutError
        if isinstance(outcome := self.connection.recv(), Exception):
            raise outcome
        return outcome

    def log(self) -> str:
        """Return the end of what the latest run printed."""
        self.output.seek(max(0, self.output.seek(0, os.SEEK_END) - _LOG_BYTES))
        return self.output.read().decode(errors="replace")


def _kill_group(process: subprocess.Popen) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def serve(descriptor: int) -> None:
    """In the child, execute each run that arrives."""
    os.set_inheritable(descriptor, False)
    connection = multiprocessing.connection.Connection(descriptor)
    simulate = cloudpickle.loads(connection.recv_bytes())
    threadpool_limits(1, "blas")
    connection.send_bytes(b"")
    while True:
        run = connection.recv()
        try:
            connection.send(run.execute(simulate))
        except (MemoryError, OSError) as error:
            connection.send(error)
