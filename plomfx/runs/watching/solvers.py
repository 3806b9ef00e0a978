"""Telling an old result, which a failed solver has left in place, from a file of data.

Both are old, and are read after a program. But a model that reads data also gets something from its
solver. So an old file is taken for a result only if the run got nothing, and the solver either
failed or would be expected to write a file of that name.
"""

import dataclasses
import os
import re
import subprocess
from collections.abc import Iterable

#: A command that only tidies up or prepares, whose failure or silence means nothing.
_HOUSEKEEPING = re.compile(
    r"(\S*sh -c )?(\S*/)?(rm|mkdir|rmdir|ln|touch|chmod|sleep|make|git|pkill|killall)( [^;&|\n]*)?"
)
_LOGS = (".log", ".err", ".sta", ".msg")
#: Results of these kinds are read by native libraries, unseen.
_NATIVE = (".h5", ".hdf5", ".xdmf", ".msh", ".vtu", ".vtk", ".nc", ".exo", ".parquet", ".rst")


@dataclasses.dataclass
class Solve:
    """The programs that a run starts until it reads a result, and the files that it reads."""

    processes: list[subprocess.Popen] = dataclasses.field(default_factory=list)
    #: Those of the decks, and of the words in the commands.
    stems: set[str] = dataclasses.field(default_factory=set)
    old_files: set[str] = dataclasses.field(default_factory=set)
    #: Whether a command of ``os.system`` failed, and whether the run read what a program printed.
    has_failed: bool = False
    is_heard: bool = False

    def old_results(self, written: Iterable[str]) -> set[str]:
        """Return the old files that stood in for results, given what the programs have written."""
        if self.has_failed or any(x.returncode or x.pid is None for x in self.processes):
            return self.old_files
        if self.is_heard or any(path.endswith(_NATIVE) for path in written):
            return set()
        return {path for path in self.old_files if stem(path) in self.stems}


def is_housekeeping(command: str) -> bool:
    return _HOUSEKEEPING.fullmatch(command) is not None


def may_be_result(path: str) -> bool:
    """A solver that fails may still write a log, or an empty file."""
    return not path.endswith(_LOGS) and os.path.getsize(path) > 0


def stem(path: str) -> str:
    """Return a file's name up to its first dot. A solver names its results after its deck."""
    return os.path.basename(path).partition(".")[0]
