"""Finding out whether this process is one rank of an MPI job."""

import os
from typing import Any

#: MPICH, Open MPI and Slurm each set one of these in the processes that they launch.
_LAUNCHER_VARIABLES = ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK")


def launched_world() -> Any:
    """Return ``MPI.COMM_WORLD`` under an MPI launcher. Otherwise return None, and load no MPI."""
    if not any(variable in os.environ for variable in _LAUNCHER_VARIABLES):
        return None
    from mpi4py import MPI

    return MPI.COMM_WORLD


def is_coordinator() -> bool:
    """Return whether this process should print and write files: it is alone, or it is rank 0."""
    world = launched_world()
    return world is None or world.rank == 0
