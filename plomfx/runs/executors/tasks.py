"""A worker's side of a pool: the tasks that reach it, and the simulator that it keeps for them."""

import dataclasses
import threading
from typing import Any

from threadpoolctl import threadpool_limits

from plomfx.runs.executors import shipping
from plomfx.runs.run import Outcome, Run
from plomfx.runs.watching.scratch import close_scratches, open_scratches

#: A run takes over its process's current folder and global generators, so threads take turns.
_turn = threading.Lock()


@dataclasses.dataclass
class _Kept:
    simulate: Any
    #: The studies that it has made runs for, which may have left workspaces in this process.
    sites: set[str] = dataclasses.field(default_factory=set)


#: A pool gives its tasks no other place for what is to last, such as meshes and solvers.
_kept: dict[str, _Kept] = {}


@dataclasses.dataclass(frozen=True)
class Task:
    """A run, for whichever worker calls it."""

    #: Tells the run's simulator from those of other studies.
    key: str
    run: Run
    required: tuple[str, ...]
    #: The simulator, as ``shipping`` packs it.
    parcel: bytes | None = dataclasses.field(default=None, repr=False)

    def __call__(self) -> Outcome | None:
        """Return the outcome, or None if this worker needs the task again with a parcel."""
        with _turn:
            if self.key not in _kept:
                if self.parcel is None:
                    return None
                unpack(self.key, self.parcel)
            if self.run.site:
                _kept[self.key].sites.add(self.run.site.name)
            return self.run.execute(_kept[self.key].simulate, self.required)


def unpack(key: str, parcel: bytes) -> None:
    """Keep a simulator that was sent. A worker's memory is sized for one, so any other goes."""
    for other in list(_kept):
        forget(other)
    keep(key, shipping.loads(parcel))
    threadpool_limits(1, "blas")


def keep(key: str, simulate: Any) -> None:
    _kept[key] = _Kept(simulate)


def forget(key: str) -> None:
    close_scratches(others=open_scratches() - _kept.pop(key).sites)
