"""One call of a simulator."""

import dataclasses
import errno
import functools
import math
import numbers
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from plomfx.checks import Check
from plomfx.runs.outputs import RUN_ARRAY_BYTES, LeftOut, kind_of, sort_outputs
from plomfx.runs.streams import Draws
from plomfx.runs.watching.trace import ModelChanged, SharedFile, Site, Trace
from plomfx.runs.watching.watch import Watch, current_watch, enter_workspace, unwatched

#: A design: each input's number or text, by its name.
Inputs = Mapping[str, float | str]
Simulator = Callable[[dict[str, Any], np.random.Generator], Mapping[str, Any]]

#: These say nothing about a design, so they stop the study and are not stored as failures.
STOPPING_ERRORS = (MemoryError, ModelChanged, SharedFile)
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class SimulationError(RuntimeError):
    """A run failed. The first line of the message is the cause, and any others are its log."""


@dataclasses.dataclass(frozen=True)
class Outcome:
    outputs: dict[str, float]
    seconds: float
    #: For a run that failed, the cause on the first line, and then its log.
    failure: str = ""
    #: Whether the run drew any random number.
    drew: bool = False
    #: What each output is that is not stored.
    left_out: dict[str, LeftOut] = dataclasses.field(default_factory=dict)
    #: What it read and wrote, if anything.
    trace: Trace | None = None
    #: The outputs that are arrays of numbers.
    arrays: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    #: What the model checked of its own solutions, in a run that ``is_checked``.
    checks: Sequence[Check] = ()

    @property
    def returned(self) -> dict[str, Any]:
        """What a wrapper of the simulator is to return, so that no output goes unnamed."""
        return {**self.outputs, **self.arrays, **self.left_out}


@dataclasses.dataclass(frozen=True)
class Run:
    """A planned call. Runs with one ``realization`` get the same random numbers."""

    number: int
    design: dict[str, Any]
    seed: int
    realization: int
    mirrored: bool
    stage: str
    #: Without one, the run is made in the current folder, and is not watched.
    site: Site | None = dataclasses.field(default=None, repr=False, compare=False)
    #: 0 for the full model, and 1, 2, ... for cheaper ones.
    fidelity: int = 0
    #: Its weight in an average over runs.
    weight: float = 1.0
    #: Whether the model is asked to check its solutions.
    is_checked: bool = False
    #: The most bytes of arrays that it keeps.
    array_bytes: int = dataclasses.field(default=RUN_ARRAY_BYTES, repr=False, compare=False)

    def execute(self, simulate: Any, required: Sequence[str] = ()) -> Outcome:
        """Call the simulator, and check what it returns.

        A lack of memory or disk is raised, since it says nothing about the design.
        """
        if self.site is None or current_watch():
            return self._attempt(simulate, required)
        with Watch(self.site, self.number) as watch:
            outcome = self._attempt(simulate, required)
            while watch.should_repeat(bool(outcome.failure)):
                outcome = self._attempt(simulate, required)
        if watch.trace is None:
            return outcome
        if watch.trace.confused:
            raise SharedFile(watch.trace.confused)
        return dataclasses.replace(outcome, trace=watch.trace)

    def _attempt(self, simulate: Any, required: Sequence[str]) -> Outcome:
        start = time.perf_counter()
        draws = Draws(self.seed, self.realization, self.mirrored)
        outputs, left_out, failure = dict[str, float](), dict[str, LeftOut](), ""
        arrays: dict[str, np.ndarray] = {}
        try:
            with draws:
                returned = self.call(simulate, dict(self.design), draws.rng)
            outputs, arrays, left_out = _checked(returned, required, self.array_bytes)
        except SimulationError as error:
            failure = str(error)
        except (Exception, SystemExit) as error:
            if isinstance(error, STOPPING_ERRORS) or getattr(error, "errno", 0) in _DISK_FULL:
                raise
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            failure = f"{cause}\n{traceback.format_exc()}"
        seconds = time.perf_counter() - start
        return Outcome(outputs, seconds, failure, draws.used, left_out, arrays=arrays)

    def call(self, simulate: Any, inputs: dict[str, float], rng: np.random.Generator) -> Any:
        """A simulator whose ``takes_run`` is true also gets this run."""
        is_ours = type(simulate).__module__.startswith("plomfx.")
        if self.site and self.site.writes_unseen and not is_ours:
            enter_workspace()
        if getattr(simulate, "takes_run", False):
            return simulate(inputs, rng, self)
        if is_ours and not getattr(simulate, "calls_users_code", False):
            # A built-in model declares its files, and keeps its scratch files apart by itself.
            with unwatched():
                return simulate(inputs, rng)
        return simulate(inputs, rng)

    def __str__(self) -> str:
        return f"run {self.number} ({describe_design(self.design)})"


def describe_design(design: Inputs) -> str:
    """Return a design as in "width = 2.5, alloy = 'steel'"."""
    return ", ".join(
        f"{name} = {x:.6g}" if isinstance(x, numbers.Real) else f"{name} = {x!r}"
        for name, x in design.items()
    )


class CachingSimulator:
    """A simulator whose cached properties, such as solvers, are rebuilt in each process."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in dict(vars(self)).items()
            if not isinstance(getattr(type(self), name, None), functools.cached_property)
        }


def _checked(
    returned: Any, required: Sequence[str], array_bytes: int
) -> tuple[dict[str, float], dict[str, np.ndarray], dict[str, LeftOut]]:
    """Return the outputs that are numbers, those that are arrays, and what the others are."""
    if not hasattr(returned, "items"):
        raise SimulationError(f"it returned a {type(returned).__name__}, not a dict")
    outputs, arrays, left_out = sort_outputs(returned, array_bytes)
    for name in required:
        if name not in returned:
            raise SimulationError(f"it returned no {name!r}, only {list(returned)}")
        if not math.isfinite(outputs.get(name, math.nan)):
            value = outputs[name] if name in outputs else kind_of(returned[name])
            cause = f"it returned {name} = {value}, not a finite number"
            raise SimulationError(f"{cause}\n{getattr(returned, 'log', '')}".rstrip())
    return outputs, arrays, left_out


def describe_simulator(simulate: Any) -> str:
    """Name a simulator, with its settings if it is a dataclass."""
    if hasattr(simulate, "description"):
        return str(simulate.description)
    if isinstance(simulate, functools.partial):
        return f"{describe_simulator(simulate.func)} with {simulate.args} {simulate.keywords}"
    if dataclasses.is_dataclass(simulate):
        return repr(simulate)
    return getattr(simulate, "__qualname__", type(simulate).__qualname__)
