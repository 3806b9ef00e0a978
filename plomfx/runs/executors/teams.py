"""Runs on teams of MPI ranks, each of which shares its solves."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from plomfx.runs.executors.executor import Executor, Request, T
from plomfx.runs.executors.mpi import launched_world, stop_all_ranks
from plomfx.runs.executors.ranks import Ranks
from plomfx.runs.run import Outcome, Run, watched
from plomfx.runs.watching.watch import Watch
from plomfx.runs.wrappers import Wrapper

#: A rank whose run failed waits this long for the rest of its team to end theirs.
PATIENCE_SECONDS = 20.0


class Teams(Ranks):
    """The first rank of each team is a worker, and the others follow it."""

    @classmethod
    def suits(cls, request: Request) -> bool:
        return request.traits.ranks > 1

    @classmethod
    def lead(cls, request: Request, job: Callable[[Executor], T]) -> T:
        _world_of_teams(request.traits.ranks)
        return super().lead(request, job)

    @classmethod
    def _take_part(cls, request: Request, job: Callable[[Executor], T]) -> T | BaseException | None:
        world, ranks = launched_world(), request.traits.ranks
        team, leaders = _Team(request.simulate, team_for(ranks)), world.Split(world.rank % ranks)
        if world.rank % ranks:
            team.follow()
            return None
        with contextlib.closing(team):
            return cls._work_among(leaders, team, job)


class _Team(Wrapper):
    """On a team's first rank, a simulator that has all its ranks make each run."""

    def __init__(self, simulate: Any, comm: Any) -> None:
        self.simulate, self._control = simulate, comm.Dup()
        super().__init__()
        self.share_with(comm)

    @property
    def models(self) -> Mapping[str, Any]:
        return {"full": self.simulate}

    def outcome_of(self, run: Run, required: Sequence[str]) -> Outcome:
        # Only this rank's outputs count, and only it decides on another attempt, for all.
        return watched(run, lambda: self._attempt(self._control.bcast(run)).requiring(required))

    def follow(self) -> None:
        """On the other ranks, take part in each run until the first closes the team."""
        while run := self._control.bcast(None):
            with Watch(run.site, run.number) if run.site else contextlib.nullcontext():
                self._attempt(run)

    def close(self) -> None:
        self._control.bcast(None)

    def _attempt(self, run: Run) -> Outcome:
        try:
            outcome = run.execute(self.simulate)
        except (MemoryError, OSError) as error:
            stop_all_ranks(f"{run} failed: {type(error).__name__}: {error}", 1)
        arrival, deadline = self._control.Ibarrier(), time.monotonic() + PATIENCE_SECONDS
        while not arrival.Test():
            if outcome.failure and time.monotonic() > deadline:
                stop_all_ranks(f"{run} failed on one rank of its team: {outcome.failure}", 1)
            time.sleep(0.001)
        failures, drew = zip(*self._control.allgather((outcome.failure, outcome.drew)), strict=True)
        outcome = dataclasses.replace(outcome, drew=any(drew))
        return outcome.failed(next(filter(None, failures))) if any(failures) else outcome


def team_for(ranks: int) -> Any:
    """Return the communicator of this rank's team. Every rank must call this."""
    world = _world_of_teams(ranks)
    return world.Split(world.rank // ranks)


def _world_of_teams(ranks: int) -> Any:
    world = launched_world()
    if (world.size if world else 1) % ranks:
        raise ValueError(
            f"each solve takes {ranks} ranks, so run it with mpiexec -n a multiple of that"
        )
    return world
