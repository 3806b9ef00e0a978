"""Running a simulator on all cores or MPI ranks, and keeping every finished run."""

from plomfx.runs.execution import Workers, coordinate
from plomfx.runs.mpi import is_coordinator
from plomfx.runs.progress import Progress
from plomfx.runs.run import Run, SimulationError, Simulator, describe_simulator
from plomfx.runs.store import RUN_COLUMNS, RunStore
from plomfx.runs.streams import realization_rng

__all__ = [
    "RUN_COLUMNS",
    "Progress",
    "Run",
    "RunStore",
    "SimulationError",
    "Simulator",
    "Workers",
    "coordinate",
    "describe_simulator",
    "is_coordinator",
    "realization_rng",
]
