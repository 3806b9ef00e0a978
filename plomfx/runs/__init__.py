"""Running a simulator on all cores or MPI ranks, and keeping every finished run."""

from plomfx.runs.campaign import Campaign, forget_failures, run_campaign
from plomfx.runs.commands.arrays import ArraySource
from plomfx.runs.commands.command import Command
from plomfx.runs.executors.isolation import Isolated
from plomfx.runs.executors.mpi import is_coordinator
from plomfx.runs.executors.teams import team_for
from plomfx.runs.families import Family, family_of
from plomfx.runs.grids import on_grid
from plomfx.runs.identity.comparison import keep_runs
from plomfx.runs.lies_on import read_layouts
from plomfx.runs.progress import Progress
from plomfx.runs.records import plain, versions, write_records
from plomfx.runs.run import Run
from plomfx.runs.simulator import (
    CachingSimulator,
    SimulationError,
    Simulator,
    Traits,
    describe_simulator,
)
from plomfx.runs.store import (
    FAILURE,
    FIDELITY,
    RESERVED_COLUMNS,
    RUN_COLUMNS,
    WEIGHT,
    Arrays,
    RunCheck,
    RunStore,
    planners_table,
    realization_groups,
    succeeded,
    users_table,
)
from plomfx.runs.stored import StoredStudy, read_study
from plomfx.runs.streams import choose_seed, planning_rng, realization_rng
from plomfx.runs.tallies.tally import Tally
from plomfx.runs.workers import Workers, coordinate
from plomfx.runs.wrappers import Fidelities

__all__ = [
    "FAILURE",
    "FIDELITY",
    "RESERVED_COLUMNS",
    "RUN_COLUMNS",
    "WEIGHT",
    "ArraySource",
    "Arrays",
    "CachingSimulator",
    "Campaign",
    "Command",
    "Family",
    "Fidelities",
    "Isolated",
    "Progress",
    "Run",
    "RunCheck",
    "RunStore",
    "SimulationError",
    "Simulator",
    "StoredStudy",
    "Tally",
    "Traits",
    "Workers",
    "choose_seed",
    "coordinate",
    "describe_simulator",
    "family_of",
    "forget_failures",
    "is_coordinator",
    "keep_runs",
    "on_grid",
    "plain",
    "planners_table",
    "planning_rng",
    "read_layouts",
    "read_study",
    "realization_groups",
    "realization_rng",
    "run_campaign",
    "succeeded",
    "team_for",
    "users_table",
    "versions",
    "write_records",
]
