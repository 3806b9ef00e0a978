"""Finding out whether this process is one rank of an MPI job."""

import os
import sys
import time
from typing import Any, NoReturn

_GRACE_SECONDS = 3.0
#: MPICH, Open MPI and Slurm each set one of these in the processes that they launch.
_LAUNCHER_VARIABLES = ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK")


def launched_world() -> Any:
    """Return ``MPI.COMM_WORLD`` under an MPI launcher. Otherwise return None, and load no MPI."""
    if not any(variable in os.environ for variable in _LAUNCHER_VARIABLES):
        return None
    from mpi4py import MPI

    return MPI.COMM_WORLD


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
    launchers = ("PMI_", "PMIX_", "OMPI_COMM_", "HYDI_", "HYDRA_CONTROL")
    return {name: value for name, value in os.environ.items() if not name.startswith(launchers)}


def stop_all_ranks(message: str, status: int) -> NoReturn:
    """Print an error and exit. Other ranks may be waiting for this one, so they are aborted."""
    world = launched_world()
    if not is_coordinator():
        # Where every rank has the error, the coordinator reports it once.
        time.sleep(_GRACE_SECONDS)
    print(message.rstrip(), file=sys.stderr, flush=True)
    if world is not None and world.size > 1:
        # The launcher forwards output through pipes, which it drops on an abort.
        time.sleep(0.2)
        world.Abort(status)
    sys.exit(status)
