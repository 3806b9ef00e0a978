"""Runs on the ranks of an MPI job."""

import secrets
from collections.abc import Callable
from typing import Any

import cloudpickle

from plomfx.runs.executors import tasks
from plomfx.runs.executors.communicators import check_solves_alone
from plomfx.runs.executors.executor import BUSY_HELPERS, Executor, Request, T
from plomfx.runs.executors.mpi import check_threads, launched_world
from plomfx.runs.executors.pool import Pool
from plomfx.runs.executors.this_process import ThisProcess


class Ranks(Pool):
    """Each rank is a worker, with the simulator that it built itself, and the first also leads."""

    @classmethod
    def suits(cls, request: Request) -> bool:
        return launched_world() is not None

    @classmethod
    def lead(cls, request: Request, job: Callable[[Executor], T]) -> T:
        """Every rank calls this, and gets the job's result or its exception."""
        check_threads()
        ending = cls._take_part(request, job)
        shared = cloudpickle.loads(launched_world().bcast(cloudpickle.dumps(ending)))
        if isinstance(shared, BaseException):
            raise ending if isinstance(ending, BaseException) else shared
        return shared

    @classmethod
    def _take_part(cls, request: Request, job: Callable[[Executor], T]) -> T | BaseException | None:
        """Return the job's result or its exception on the first rank, and None on the others."""
        check_solves_alone(request.simulate, world := launched_world())
        return cls._work_among(world, request.simulate, job)

    @classmethod
    def _work_among(
        cls, comm: Any, simulate: Any, job: Callable[[Executor], T]
    ) -> T | BaseException | None:
        from mpi4py.futures import MPICommExecutor

        if comm.size == 1:
            return _result_or_error(job, ThisProcess(simulate))
        tasks.keep(key := comm.bcast(secrets.token_hex(8)), simulate)
        try:
            # The other ranks serve the first in this call, until it leaves the block.
            with MPICommExecutor(comm) as others:
                if comm.rank:
                    return None
                executor = cls(simulate, comm.size - 1, others, key)
                executor.is_joined = executor.helpers < BUSY_HELPERS
                return _result_or_error(job, executor)
        finally:
            tasks.forget(key)


def _result_or_error(job: Callable[[Executor], T], executor: Executor) -> T | BaseException:
    try:
        return job(executor)
    except BaseException as error:
        return error
