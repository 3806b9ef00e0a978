"""A simulator in a process of its own, so that it may crash or hang without harming the study."""

import fcntl
import multiprocessing.connection
import os
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from plomfx.runs.executors import shipping
from plomfx.runs.executors.guard import Guard
from plomfx.runs.executors.mpi import environment_outside_mpi
from plomfx.runs.run import STOPPING_ERRORS, Outcome, Run, describe_failure
from plomfx.runs.simulator import CachingSimulator, SimulationError
from plomfx.runs.watching import scratch
from plomfx.runs.wrappers import Wrapper

_CHILD_BYTES = 200e6
_LOG_BYTES = 4000
_CHILD = """
import sys
sys.path[:] = sys.argv[2:]
from plomfx.runs.executors.isolation import serve
serve(int(sys.argv[1]))
"""


class Isolated(Wrapper, CachingSimulator):
    """Runs ``simulate`` in a child process that is kept between runs, and logs what it prints.

    A run fails if it lasts over ``timeout`` seconds, or if it ends its process twice.
    """

    def __init__(self, simulate: Any, timeout: float | None = None) -> None:
        if timeout is not None and not 0 < timeout < np.inf:
            raise ValueError(f"timeout must be a positive number of seconds: {timeout}")
        self.simulate, self.timeout = simulate, timeout
        super().__init__()
        self.memory += _CHILD_BYTES
        if self.ranks > 1:
            raise ValueError(
                f"a simulator whose {self.ranks} ranks share each solve cannot be isolated or have "
                "a timeout, since a child process is no rank; leave Isolated out, or let the "
                "simulator start mpiexec itself"
            )

    @property
    def models(self) -> Mapping[str, Any]:
        return {"full": self.simulate}

    def outcome_of(self, run: Run, required: Sequence[str]) -> Outcome:
        if run.site and self._close not in (closers := scratch.scratch_for(run.site).closers):
            # The child has the simulator as it was, and the programs of one study.
            self._close()
            closers.append(self._close)
        timeout = self.timeout and self.timeout * run.effort
        for _attempt in range(2):
            child, start, outcome = self._child, time.time_ns(), None
            try:
                outcome = child.execute(run, required, timeout)
                return outcome.with_log(child.log()) if outcome.failure else outcome
            except (EOFError, ConnectionError):
                status = child.process.wait()
                cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                failure = f"its process ended: {cause}"
            except TimeoutError:
                failure = f"it passed the time limit of {timeout:g} s"
                break
            except OSError as error:
                failure = describe_failure(error)
                break
            finally:
                if outcome is None:
                    self._close(discard=False)
                    if run.site:
                        scratch.salvage(child.process.pid, run.site, run.number, start)
        return Outcome({}, (time.time_ns() - start) / 1e9, failure).with_log(child.log())

    @cached_property
    def _child(self) -> "_Child":
        try:
            parcel = shipping.dumps(self.simulate)
        except Exception as error:
            cause = f"the simulator cannot be sent to a process of its own ({error})"
            raise SimulationError(f"{cause}; leave Isolated out") from error
        return _Child(parcel)

    def _close(self, discard: bool = True) -> None:
        if child := vars(self).pop("_child", None):
            child.stop()
            if discard:
                scratch.remove_workspaces(child.process.pid)


class _Child:
    def __init__(self, parcel: bytes) -> None:
        self.output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        # Or else the child would go on writing at its old offset once the file is emptied.
        fcntl.fcntl(self.output, fcntl.F_SETFL, os.O_APPEND)
        self.connection, theirs = multiprocessing.Pipe()
        guard = Guard()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-P", "-c", _CHILD, str(theirs.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=self.output,
                stderr=self.output,
                pass_fds=[theirs.fileno()],
                env=environment_outside_mpi() | {guard.mark: "1"},
                start_new_session=True,
            )
        guard.add_session(self.process.pid)
        guard.add_folders(scratch.workspaces_of(self.process.pid))
        self.stop = weakref.finalize(self, _end, self.process, guard)
        weakref.finalize(self, self.output.close)
        self._unsent = parcel

    def execute(self, run: Run, required: Sequence[str], timeout: float | None) -> Outcome:
        self.output.truncate(0)
        if self._unsent:
            self.connection.send_bytes(self._unsent)
            self._unsent = self.connection.recv_bytes()
        self.connection.send((run, required))
        left = timeout or np.inf
        # The time that a run spends waiting for files does not count.
        while True:
            start = time.monotonic()
            if isinstance(message := self._receive(left), Exception):
                raise message
            if isinstance(message, Outcome):
                return message
            left -= time.monotonic() - start
            self._receive(np.inf)

    def _receive(self, seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        # A program that the child forked can hold the connection open after the child has ended.
        while not self.connection.poll(min(1.0, max(0.0, deadline - time.monotonic()))):
            if self.process.poll() is not None:
                raise EOFError
            if time.monotonic() >= deadline:
                raise TimeoutError
        return self.connection.recv()

    def log(self) -> str:
        """Return the end of what the latest run printed."""
        self.output.seek(max(0, self.output.seek(0, os.SEEK_END) - _LOG_BYTES))
        return self.output.read().replace(b"\0", b"").decode(errors="replace")


def _end(process: subprocess.Popen, guard: Guard) -> None:
    guard.close()
    process.kill()
    process.wait()


def serve(descriptor: int) -> None:
    """In the child, execute each run that arrives."""
    os.set_inheritable(descriptor, False)
    connection = multiprocessing.connection.Connection(descriptor)
    simulate = shipping.loads(connection.recv_bytes())
    threadpool_limits(1, "blas")
    connection.send_bytes(b"")
    scratch.on_waiting = connection.send
    while True:
        run, required = connection.recv()
        try:
            connection.send(run.execute(simulate, required))
        except (*STOPPING_ERRORS, OSError) as error:
            connection.send(error)
