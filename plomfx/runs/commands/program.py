"""Running a solver's program, with what it prints kept in a log."""

import errno
import os
import re
import selectors
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from plomfx.runs.executors.mpi import environment_outside_mpi
from plomfx.runs.folders import LOG_NAME

_TAIL_BYTES = 2000
#: Output may trail a program's end by this long. A server that it left behind is not waited for.
_TRAILING_SECONDS = 0.5
_DISK_FULL = re.compile(
    rb"no space left on device|disk quota exceeded|disk (is )?full"
    rb"|(insufficient|not enough|out of) disk space",
    re.IGNORECASE,
)


@dataclass
class Finished:
    status: int = 0
    #: Standard output, or standard error if the program printed only there.
    output: bytes = b""
    #: The end of standard error, and the end of the log, which has both streams.
    errors: bytes = b""
    tail: bytes = b""

    @property
    def says_disk_is_full(self) -> bool:
        """Whether its last errors do. Elsewhere, a program that works may only be giving advice."""
        return bool(_DISK_FULL.search(self.errors))


def run_program(arguments: Sequence[str], folder: Path, keep_output: bool) -> Finished:
    """Run a program in ``folder``. Its words pass through pipes, so a full disk cannot mute it."""
    environment = {
        "OMP_NUM_THREADS": "1",
        **environment_outside_mpi(),
        "PWD": str(folder.absolute()),
    }
    finished, output, errors, deadline = Finished(), bytearray(), bytearray(), None
    with (
        open(folder / LOG_NAME, "ab") as log,
        selectors.DefaultSelector() as streams,
        subprocess.Popen(
            arguments,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process,
    ):
        for stream in filter(None, (process.stdout, process.stderr)):
            streams.register(stream, selectors.EVENT_READ)
        try:
            while streams.get_map():
                is_last = deadline is not None and time.monotonic() > deadline
                for key, _ in streams.select(0.1):
                    if not (chunk := os.read(key.fd, 2**20)):
                        streams.unregister(key.fileobj)
                    log.write(chunk)
                    log.flush()
                    finished.tail = (finished.tail + chunk)[-_TAIL_BYTES:]
                    if key.fileobj is process.stderr:
                        finished.errors = (finished.errors + chunk)[-_TAIL_BYTES:]
                    if keep_output:
                        (errors if key.fileobj is process.stderr else output).extend(chunk)
                if is_last:
                    break
                if deadline is None and process.poll() is not None:
                    deadline = time.monotonic() + _TRAILING_SECONDS
            finished.status, finished.output = process.wait(), bytes(output or errors)
        finally:
            process.kill()
    return finished


def check_room(folder: Path) -> None:
    """Raise the system's error if the disk or the quota is full, so that results may be cut off."""
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.write(bytes(8192))


def check_log(folder: Path) -> None:
    """Raise ENOSPC if a program that failed said that the disk was full."""
    with open(folder / LOG_NAME, "rb") as log:
        for lines in iter(lambda: log.readlines(2**20), []):
            if _DISK_FULL.search(b"".join(lines)):
                cause = "the solver found the disk full"
                raise OSError(errno.ENOSPC, cause, str(folder / LOG_NAME))
