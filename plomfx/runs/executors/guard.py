"""Ending the programs that a simulator started, wherever they have gone since.

A program can leave its parent, its process group and its session, as under ``timeout``, ``setsid``
or ``nohup``. It keeps its environment, so a variable there marks it.

This file is also the guard's own program, and so imports nothing of plomfx.
"""

import contextlib
import glob
import os
import shutil
import subprocess
import sys

_DISMISSED, _CLOSED = b"dismissed", b"closed"


class Guard:
    """A process that ends the marked programs once this one lets go of it, or ends in any way."""

    PREFIX = "PLOMFX_GUARD_"

    def __init__(self) -> None:
        #: Put this in the environment of each program that is to be ended.
        self.mark = self.PREFIX + os.urandom(8).hex()
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__, self.mark],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=os.sep,
            start_new_session=True,
        )

    def add_session(self, leader: int) -> None:
        """Also end the processes of a session, even those that cleared their environment."""
        self._send(b"%d" % leader)

    def add_folders(self, pattern: str) -> None:
        """Remove the folders that match, if this process ends without closing the guard."""
        self._send(os.fsencode(pattern))

    def close(self, *, dismiss: bool = False) -> None:
        """Return once the programs have ended, or else ``dismiss`` the guard and let them be."""
        self._send(_DISMISSED if dismiss else _CLOSED)
        self._process.communicate()

    def _send(self, line: bytes) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(line + b"\n")


def _keep_watch(mark: str) -> None:
    sessions, patterns = set(), []
    while (line := sys.stdin.buffer.readline().strip()) not in (b"", _CLOSED, _DISMISSED):
        if line.isdigit():
            sessions.add(int(line))
        else:
            patterns.append(line)
    if line != _DISMISSED:
        _end_programs(mark, sessions)
    for pattern in () if line else patterns:
        for folder in glob.glob(pattern):
            shutil.rmtree(folder, ignore_errors=True)


def _end_programs(mark: str, sessions: set[int]) -> None:
    import psutil

    def is_marked(process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(process.pid) in sessions or process.ppid() in {x.pid for x in stopped}:
                return True
            return mark in process.environ()
        return False

    # All are stopped before any is killed, so that none starts another or loses its parent.
    stopped = set[psutil.Process]()
    while found := {x for x in psutil.process_iter() if x not in stopped and is_marked(x)}:
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.suspend()
        stopped |= found
    for process in stopped:
        with contextlib.suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    _keep_watch(sys.argv[1])
