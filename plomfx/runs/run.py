"""One call of a simulator."""

import abc
import contextlib
import dataclasses
import errno
import math
import numbers
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from plomfx.checks import Check, ExplainedError, collecting_checks
from plomfx.runs.outputs import RUN_ARRAY_BYTES, LeftOut, kind_of, sort_outputs
from plomfx.runs.simulator import SimulationError, calls_users_code, is_built_in, takes_run
from plomfx.runs.streams import Draws
from plomfx.runs.tallies.offers import Offer, collecting_offers
from plomfx.runs.watching.trace import ModelChanged, SharedFile, Site, Trace
from plomfx.runs.watching.watch import Watch, current_watch, enter_workspace, unwatched
from plomfx.units import Units

#: A design: each input's number or text, by its name.
Inputs = Mapping[str, float | str]

#: These say nothing about a design, so they stop the study and are not stored as failures.
STOPPING_ERRORS = (MemoryError, ModelChanged, SharedFile)
ONLY_NUMBERS = (
    "an array gets bands, but a statistic or an expression needs an output that is one number, "
    "such as its peak"
)
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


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
    #: The arrays that it offered, in a run that ``is_tallied``. No store keeps them.
    offer: Offer | None = None

    @property
    def returned(self) -> dict[str, Any]:
        """What the simulator returned, as far as that is kept."""
        return {**self.outputs, **self.arrays, **self.left_out}

    def requiring(self, names: Sequence[str]) -> "Outcome":
        """Return this outcome, or a failure if one of these outputs is no finite number."""
        for name in () if self.failure else names:
            if not math.isfinite(self.outputs.get(name, math.nan)):
                if name not in self.returned:
                    return self.failed(f"it returned no {name!r}, only {list(self.returned)}")
                value = self.outputs[name] if name in self.outputs else kind_of(self.returned[name])
                hint = f"; {ONLY_NUMBERS}" * (name in self.arrays)
                return self.failed(f"it returned {name} = {value}, not a finite number{hint}")
        return self

    def failed(self, failure: str) -> "Outcome":
        return dataclasses.replace(
            self, outputs={}, arrays={}, left_out={}, offer=None, failure=failure
        )

    def with_log(self, log: str) -> "Outcome":
        """Return a failure with what its run printed."""
        return self.failed(f"{self.failure}\n{log}".rstrip())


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
    #: Whether the model is asked for the arrays that a tally adds up.
    is_tallied: bool = dataclasses.field(default=False, repr=False, compare=False)
    #: It may take this many times the model's time limit.
    effort: float = dataclasses.field(default=1, repr=False, compare=False)

    def execute(self, simulate: Any, required: Sequence[str] = ()) -> Outcome:
        """Call the simulator, and check what it returns.

        A lack of memory or disk is raised, since it says nothing about the design.
        """
        if isinstance(simulate, Delegator):
            return simulate.outcome_of(self, required)
        attempt = self._attempt_asking if self.is_checked or self.is_tallied else self._attempt
        return watched(self, lambda: attempt(simulate).requiring(required))

    def _attempt_asking(self, simulate: Any) -> Outcome:
        with contextlib.ExitStack() as asking:
            checks = asking.enter_context(collecting_checks()) if self.is_checked else []
            offers = asking.enter_context(collecting_offers()) if self.is_tallied else []
            outcome = self._attempt(simulate)
        offer = offers[-1] if offers and not outcome.failure else None
        return dataclasses.replace(outcome, checks=tuple(checks), offer=offer)

    def _attempt(self, simulate: Any) -> Outcome:
        start = time.perf_counter()
        draws = Draws(self.seed, self.realization, self.mirrored)
        try:
            with draws:
                returned = self.call(simulate, dict(self.design), draws.rng)
            if not hasattr(returned, "items"):
                raise SimulationError(f"it returned a {type(returned).__name__}, not a dict")
            outputs, arrays, left_out = sort_outputs(returned, self.array_bytes)
        except (Exception, SystemExit) as error:
            return Outcome({}, time.perf_counter() - start, describe_failure(error), draws.used)
        seconds = time.perf_counter() - start
        return Outcome(outputs, seconds, "", draws.used, left_out, arrays=arrays)

    def call(self, simulate: Any, inputs: dict[str, Any], rng: np.random.Generator) -> Any:
        """A simulator whose ``takes_run`` is true also gets this run."""
        if self.site and self.site.writes_unseen and not is_built_in(simulate):
            enter_workspace()
        if takes_run(simulate):
            return simulate(inputs, rng, self)
        if calls_users_code(simulate):
            return simulate(inputs, rng)
        # A built-in model declares its files, and keeps its scratch files apart by itself.
        with unwatched():
            return simulate(inputs, rng)

    def __str__(self) -> str:
        return f"run {self.number} ({describe_design(self.design)})"


class Delegator(abc.ABC):
    """What a run knows of a ``wrappers.Wrapper``: it has the run made, and returns the outcome."""

    @abc.abstractmethod
    def outcome_of(self, run: Run, required: Sequence[str]) -> Outcome:
        """Return what ``run.execute`` is to return."""


def short_number(value: float) -> str:
    """Return six significant digits, or all of a number that seems to have been written by hand."""
    text = f"{value:.12g}"
    return text if float(text) == value else f"{value:.6g}"


def describe_design(design: Inputs, units: Units | None = None) -> str:
    """Return a design as in "width = 2.5 mm, alloy = 'steel'"."""
    after = (units or Units()).after
    return ", ".join(
        f"{name} = {after(short_number(float(x)), name)}"
        if isinstance(x, numbers.Real) and not isinstance(x, bool)
        else f"{name} = {x!r}"
        for name, x in design.items()
    )


def watched(run: Run, attempt: Callable[[], Outcome]) -> Outcome:
    """Make a run at its site, again if its files call for that, and add its trace."""
    if run.site is None or current_watch():
        return attempt()
    with Watch(run.site, run.number) as watch:
        outcome = attempt()
        while watch.should_repeat(bool(outcome.failure)):
            outcome = attempt()
    if watch.trace is None:
        return outcome
    if watch.trace.confused:
        raise SharedFile(watch.trace.confused)
    return dataclasses.replace(outcome, trace=watch.trace)


def describe_failure(error: BaseException) -> str:
    """Return an error as a run's cause and log, or raise it if it says nothing about the design."""
    if isinstance(error, STOPPING_ERRORS) or getattr(error, "errno", 0) in _DISK_FULL:
        raise error
    if isinstance(error, ExplainedError) and str(error):
        return str(error)
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    return f"{cause}\n{''.join(traceback.format_exception(error))}"
