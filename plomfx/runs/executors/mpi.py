"""Finding out whether this process is one rank of an MPI job."""

import os
import sys
import time
import warnings
from typing import Any, NoReturn

from plomfx.runs.executors.launchers import (
    ALONE,
    Launch,
    find_launch,
    is_task_variable,
)

_GRACE_SECONDS = 3.0
_ADVICE = (
    "Start it with the mpiexec of the MPI library that mpi4py uses, or with srun --mpi=pmi2 for "
    "MPICH and --mpi=pmix for Open MPI. Or start one task, with --workers. If each task is to "
    f"work alone, in a folder of its own, set {ALONE}=1"
)


class LaunchError(RuntimeError):
    """A launcher started several tasks that cannot reach each other."""


def launched_world() -> Any:
    """Return ``MPI.COMM_WORLD`` if a launcher started several ranks. Otherwise return None."""
    if (launch := find_launch()) is None:
        return None
    if launch.size != 1 and not os.environ.get(ALONE) and (world := _join(launch)):
        return world
    if launch.protocol != "none":
        # Local workers would otherwise take themselves for this rank.
        for name in list(filter(is_task_variable, os.environ)):
            del os.environ[name]
    if launch.protocol == "Open MPI" and launch.size == 1:
        _warn_if_bound()
    return None


def _join(launch: Launch) -> Any:
    """Return the world of the launcher's tasks, or None if this one turns out to be alone."""
    is_one_of_several = launch.rank > 0 or (launch.size or 1) > 1
    if launch.protocol != "none" and (world := _start_mpi(launch).COMM_WORLD).size > 1:
        return world
    if is_one_of_several:
        raise LaunchError(f"this is one of several tasks, but MPI does not join them. {_ADVICE}")
    return None


def _start_mpi(launch: Launch) -> Any:
    if (started := sys.modules.get("mpi4py.MPI")) and started.Is_initialized():
        return started
    try:
        import mpi4py

        # MPI aborts under a launcher that it cannot talk to, so its kind is checked first.
        mpi4py.rc(initialize=False, finalize=True)
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise LaunchError(
            f"an MPI launcher started this, but mpi4py cannot be loaded ({error}). Install it with "
            "pip install mpi4py, or start plomfx without the launcher, and give --workers"
        ) from None
    library = MPI.Get_library_version()
    if launch.protocol != "PMI" and library.startswith("MPICH") and "pmix" not in library.lower():
        raise LaunchError(
            f"the launcher uses {launch.protocol}, but the MPICH under mpi4py does not. {_ADVICE}"
        )
    MPI.Init_thread(MPI.THREAD_MULTIPLE)
    return MPI


def _warn_if_bound() -> None:
    if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) <= 2 < (
        os.cpu_count() or 0
    ):
        message = "mpiexec has bound all workers to one core; add --bind-to none, or leave it out"
        warnings.warn(message, stacklevel=3)


def check_threads() -> None:
    """One thread feeds the other ranks while another simulates, and both may call MPI."""
    from mpi4py import MPI

    if MPI.COMM_WORLD.size > 1 and MPI.Query_thread() < MPI.THREAD_MULTIPLE:
        raise RuntimeError(
            "MPI was started without threads; put 'from mpi4py import MPI' before any import of "
            "dolfinx or petsc4py"
        )


def is_coordinator() -> bool:
    """Return whether this process should print and write files: it is alone, or it is rank 0."""
    world = launched_world()
    return world is None or world.rank == 0


def environment_outside_mpi() -> dict[str, str]:
    """Return the environment for a child process, which must not take itself for a rank."""
    is_task = find_launch() is not None
    return {name: x for name, x in os.environ.items() if not (is_task and is_task_variable(name))}


def stop_all_ranks(message: str, status: int) -> NoReturn:
    """Print an error and exit. Other ranks may be waiting for this one, so they are aborted."""
    try:
        world = launched_world()
    except LaunchError:
        world = None
    if world is not None and world.rank:
        # Where every rank has the error, the coordinator reports it once.
        time.sleep(_GRACE_SECONDS)
    print(message.rstrip(), file=sys.stderr, flush=True)
    if world is not None:
        # The launcher forwards output through pipes, which it drops on an abort.
        time.sleep(0.2)
        world.Abort(status)
    sys.exit(status)
