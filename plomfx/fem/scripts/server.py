"""The process that holds a fresh gmsh, and forks a confined copy of itself for each job.

Forking takes milliseconds, where loading gmsh takes tenths of a second, and no script can leave
anything behind for the next.
"""

import contextlib
import json
import os
import re
import select
import signal
import sys
import time
from typing import Any

import gmsh
import numpy as np

from plomfx.fem.scripts.job import ANSWER_END, MESHING, SCRIPT_ENDED, Job, execute
from plomfx.fem.scripts.model import model_mesh

_CHUNK = 1 << 20
_STEP = re.compile(r"Info +: (Done )?(?:meshing|optimizing|refining|partitioning) ", re.IGNORECASE)
_MISSING_MEMBER = re.compile(r"Warning *: Skipping unknown (\w+) (\d+) in physical \w+ (\d+)")
#: ListFromFile passes over words, which is harmless unless a number is stuck to them.
_LOST_NUMBER = re.compile(r"Warning *: .*Ignoring '([^\w]+\d.*)' in file '(.*)'")


def serve() -> None:
    """Answer each line of JSON on standard input with a line, and then the bytes that it counts."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    _warm_up()

    def answer(reply: dict[str, Any], data: bytes = b"") -> None:
        replies.write(json.dumps([reply, len(data)]).encode() + b"\n")
        replies.write(data)
        replies.flush()

    # Forks start and end between jobs, while the caller solves.
    fork = _Fork()
    for request in map(json.loads, sys.stdin):
        if "options" in request:
            answer(option_values(request["options"]))
        else:
            answer(*fork.supervise(Job(**request)))
            fork.end()
            fork = _Fork()


def option_values(kinds: dict[str, str]) -> dict[str, Any]:
    """Return the values of options, each of which is a "Number", a "String" or a "Color"."""
    return {name: getattr(gmsh.option, f"get{kind}")(name) for name, kind in kinds.items()}


def _warm_up() -> None:
    """OpenCASCADE and NumPy load parts of themselves on first use. Spare each fork that."""
    gmsh.option.setNumber("General.Terminal", 0)
    gmsh.model.occ.addBox(0, 0, 0, 1, 1, 1)
    gmsh.model.occ.synchronize()
    gmsh.model.mesh.generate(1)
    model_mesh()
    np.median([0.0])
    gmsh.clear()
    # The IGES reader asks once for the user's name, which takes a socket that no fork may open.
    with contextlib.suppress(Exception):
        gmsh.model.occ.importShapes(os.devnull, format="iges")
    gmsh.clear()
    gmsh.option.setNumber("General.Terminal", 1)


class _Log:
    """What gmsh's messages say of its progress, and of anything that it passed over."""

    def __init__(self) -> None:
        self.is_meshing = self._script_ended = self._script_is_meshed = False
        self.fault, self._unfinished = "", b""
        #: The kind of entity, the tag and the group of each member that does not exist.
        self.missing: list[tuple[str, int, int]] = []

    def add(self, data: bytes) -> None:
        *lines, rest = (self._unfinished + data).split(b"\n")
        self._unfinished = rest[:_CHUNK]
        for line in (line.decode(errors="replace") for line in lines):
            if step := _STEP.match(line):
                self.is_meshing = self._script_is_meshed or not step[1]
            elif line == SCRIPT_ENDED:
                self._script_ended = True
            elif line == MESHING and self._script_ended:
                self.is_meshing = self._script_is_meshed = True
            elif found := _LOST_NUMBER.match(line):
                self.fault = (
                    f"gmsh would skip {found[1]!r} in {found[2]}; separate numbers by spaces"
                )
            elif self._script_ended and (found := _MISSING_MEMBER.match(line)):
                self.missing.append((found[1], int(found[2]), int(found[3])))


class _Fork:
    """A process that confines itself, and then waits for its one job."""

    def __init__(self) -> None:
        (jobs, self._jobs), (self._log, log), (self._answer, answer) = (os.pipe() for _ in range(3))
        self._pid = os.fork()
        if not self._pid:
            try:
                for descriptor, pipe in enumerate((jobs, log, log, answer)):
                    os.dup2(pipe, descriptor)
                os.closerange(4, os.sysconf("SC_OPEN_MAX"))
                execute(os.fdopen(0, "rb"), os.fdopen(3, "wb"))
            finally:
                os._exit(1)
        for pipe in (jobs, log, answer):
            os.close(pipe)

    def supervise(self, job: Job) -> tuple[dict[str, Any], bytes]:
        with contextlib.suppress(BrokenPipeError), open(self._jobs, "w") as jobs:
            json.dump(job, jobs)
        log, answer, pipes = _Log(), bytearray(), {self._log, self._answer}
        left, then = list(job.seconds), time.monotonic()
        while pipes and min(left) > 0:
            ready = select.select([0, *pipes], [], [], 0.5)[0]
            if 0 in ready:
                sys.exit()  # The caller has ended. The kernel ends the fork with this process.
            # A longer gap means that the whole job was suspended.
            left[log.is_meshing] -= min((now := time.monotonic()) - then, 1)
            then = now
            for pipe in ready:
                if not (data := os.read(pipe, _CHUNK)):
                    pipes.remove(pipe)
                (log.add if pipe == self._log else answer.extend)(data)
        reply = {
            "status": None if answer.endswith(ANSWER_END) else self.end(),
            "is_late": [seconds <= 0 for seconds in left],
            "fault": log.fault,
            "missing": log.missing,
        }
        return reply, bytes(answer)

    def end(self) -> int:
        """Return the exit status."""
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            self._pid, self._status = 0, os.waitpid(self._pid, 0)[1]
            os.close(self._log)
            os.close(self._answer)
        return os.waitstatus_to_exitcode(self._status)
