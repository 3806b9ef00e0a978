"""The executors that a study can get."""

from plomfx.runs.executors.executor import Executor
from plomfx.runs.executors.local import LocalProcesses
from plomfx.runs.executors.ranks import Ranks
from plomfx.runs.executors.teams import Teams
from plomfx.runs.executors.this_process import ThisProcess

#: A study gets the first that suits it.
EXECUTORS: list[type[Executor]] = [Teams, Ranks, LocalProcesses, ThisProcess]
