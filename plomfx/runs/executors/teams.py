"""Several MPI ranks that share each solve."""

import dataclasses
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from plomfx.runs.executors.mpi import launched_world, stop_all_ranks
from plomfx.runs.run import Outcome, Run, SimulationError

#: A rank whose run failed waits this long for the rest of its team to end theirs.
PATIENCE_SECONDS = 20.0


class _Team:
    """On the team's first rank, a simulator that has all its ranks execute each run."""

    takes_run = True

    def __init__(self, simulate: Any, comm: Any) -> None:
        self.simulate, self.control = simulate, comm.Dup()
        simulate.share_with(comm)

    def __call__(self, _: object, rng: np.random.Generator, run: Run) -> Mapping[str, Any]:
        outcome = self.execute(self.control.bcast(run))
        if outcome.drew:
            rng.random()
        if outcome.failure:
            raise SimulationError(outcome.failure)
        return outcome.returned

    def execute(self, run: Run) -> Outcome:
        try:
            outcome = run.execute(self.simulate)
        except (MemoryError, OSError) as error:
            stop_all_ranks(f"{run} failed: {type(error).__name__}: {error}", 1)
        arrival, deadline = self.control.Ibarrier(), time.monotonic() + PATIENCE_SECONDS
        while not arrival.Test():
            if outcome.failure and time.monotonic() > deadline:
                stop_all_ranks(f"{run} failed on one rank of its team: {outcome.failure}", 1)
            time.sleep(0.001)
        failure = next(filter(None, self.control.allgather(outcome.failure)), "")
        return dataclasses.replace(outcome, failure=failure)


def team_for(ranks: int) -> Any:
    """Return the communicator of this rank's team. Every rank must call this."""
    world = launched_world()
    if (world.size if world else 1) % ranks:
        raise ValueError(
            f"each solve takes {ranks} ranks, so run it with mpiexec -n a multiple of that"
        )
    return world.Split(world.rank // ranks)


@contextmanager
def team_leader(simulate: Any, world: Any, ranks: int) -> Iterator[tuple[Any, Any]]:
    """Yield the communicator of the teams' first ranks, and the simulator that they are to call.

    The other ranks serve their team until its first leaves the block, and then get None.
    """
    if ranks == 1:
        yield world, simulate
        return
    team = _Team(simulate, team_for(ranks))
    leaders = world.Split(world.rank % ranks)
    if team.control.rank:
        while run := team.control.bcast(None):
            team.execute(run)
        yield None, None
        return
    try:
        yield leaders, team
    finally:
        team.control.bcast(None)
