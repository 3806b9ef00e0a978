"""What the environment says about the launcher of this process, such as mpiexec or srun."""

import os
import re
from dataclasses import dataclass

#: Set this to have each task of a launcher work on its own.
ALONE = "PLOMFX_ALONE"
#: For each way to start ranks, the variables of the rank and of the number of ranks.
_PROTOCOLS = {
    "PMI": ("PMI_RANK", "PMI_SIZE"),
    "Open MPI": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    "PMIx": ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
}
#: What a launcher tells one of its tasks. A user's own settings, such as OMPI_MCA_btl or
#: I_MPI_FABRICS, and Slurm's description of the whole job, are not among them.
_TASK_VARIABLE = re.compile(
    r"PMI_|PMIX_(?!MCA_|INSTALL_)|HYDI_|HYDRA_CONTROL|MPI_LOCAL|MV2_COMM_WORLD_|MPIRUN_|PALS_"
    r"|I_MPI_(INFO_|PIN_(INFO|MAPPING|UNIT)|HYDRA_UUID)|PRTE_(LAUNCHED|SHARED_FS)|OPAL_USER_PARAMS"
    r"|OMPI_(COMM_|WORLD_|UNIVERSE_|APP_CTX|NUM_APP|FIRST_RANKS|FILE_LOCATION|ARGV|COMMAND|TOOL_)"
    r"|OMPI_(VERSION|LIBDIR_LOC)|OMPI_MCA_(ess|pmix$|initial_wdir|num_procs|cpu_type|PREFIXES)"
    r"|OMPI_MCA_(orte_(?!default_|rsh_|keep_|allow_)|shmem_RUNTIME|mpi_oversubscribe)"
    r"|SLURM_(PROCID|LOCALID|GTIDS|TASK_PID|STEP|PMI|SRUN_COMM|LAUNCH_NODE|CPU_BIND)"
)


@dataclass(frozen=True)
class Launch:
    #: "PMI", "Open MPI" or "PMIx", or "none" if the tasks have no way to reach each other.
    protocol: str
    rank: int
    #: The number of tasks, where the launcher tells it.
    size: int | None


def find_launch() -> Launch | None:
    """Return how this process was started, if a launcher did it."""
    for protocol, (rank, size) in _PROTOCOLS.items():
        if rank in os.environ:
            return Launch(protocol, _number(rank) or 0, _number(size))
    # A batch script and an interactive shell have a SLURM_PROCID of 0 too, but are alone.
    is_step = (_number("SLURM_STEP_ID") or 0) < 2**31 and "SLURM_PTY_PORT" not in os.environ
    has_step = any(x in os.environ for x in ("SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS"))
    if (task := _number("SLURM_PROCID")) is not None and (task or (has_step and is_step)):
        return Launch("none", task, _number("SLURM_STEP_NUM_TASKS") or _number("SLURM_NTASKS"))
    return None


def is_task_variable(name: str) -> bool:
    """Return whether a launcher sets this variable, to tell a process that it is a rank."""
    return bool(_TASK_VARIABLE.match(name))


def _number(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else None
