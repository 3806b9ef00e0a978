"""Simulators that hand each run on to another, and pass its whole outcome back."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plomfx.checks import record_check
from plomfx.runs.run import Delegator, Outcome, Run
from plomfx.runs.simulator import SimulationError, Traits, describe_simulator
from plomfx.runs.streams import is_unused
from plomfx.runs.watching.watch import current_watch, unwatched


class Wrapper(Delegator):
    """Has the traits of its ``models``. A stored study knows those, and not the wrapper."""

    takes_run = True

    def __init__(self) -> None:
        """Call this once ``models`` can be read."""
        first, *others = traits = [Traits.of(model) for model in self.models.values()]
        if any(each.ranks != first.ranks for each in others):
            counts = ", ".join(str(each.ranks) for each in traits)
            raise ValueError(f"the models of a study must have the same ranks, not {counts}")
        self.description = " and the cheap ".join(map(describe_simulator, self.models.values()))
        self.sources = {name: x for each in reversed(traits) for name, x in each.sources.items()}
        self.antithetic = first.antithetic
        self.lies_on, self.recorded_inputs = first.lies_on, first.recorded_inputs
        self.memory = sum(each.memory for each in traits)

    @property
    @abc.abstractmethod
    def models(self) -> Mapping[str, Any]:
        """The simulators that it wraps, the full one first, by their names in a stored study."""

    @property
    def ranks(self) -> int:
        return max(Traits.of(model).ranks for model in self.models.values())

    def share_with(self, comm: Any) -> None:
        for model in self.models.values():
            model.share_with(comm)

    def __call__(
        self, inputs: Mapping[str, Any], rng: np.random.Generator, run: Run
    ) -> Mapping[str, Any]:
        """Be a step in the run of another simulator, which gets here through ``Run.call``."""
        # The model makes its own generator, which must repeat none of the caller's numbers.
        seed = run.seed if is_unused(rng) else int(rng.integers(2**63))
        with unwatched():
            outcome = self.outcome_of(dataclasses.replace(run, design=dict(inputs), seed=seed), ())
            if outcome.trace and (watch := current_watch()):
                watch.files.trace.include(outcome.trace)
        if outcome.drew:
            stream: Any = rng.bit_generator
            stream.advance(2**64)
        for check in outcome.checks:
            record_check(check)
        if outcome.failure:
            raise SimulationError(outcome.failure)
        return outcome.returned


class Fidelities(Wrapper):
    """The full model and any number of cheaper ones. A run's ``fidelity`` says which makes it."""

    def __init__(self, full: Any, *cheaper: Any) -> None:
        self._models = (full, *cheaper)
        super().__init__()

    @property
    def models(self) -> Mapping[str, Any]:
        names = ["full", "cheap", *(f"cheap_{number}" for number in range(2, len(self._models)))]
        return dict(zip(names, self._models, strict=False))

    def outcome_of(self, run: Run, required: Sequence[str]) -> Outcome:
        if not 0 <= run.fidelity < len(self._models):
            raise ValueError(f"{run} is for a cheaper model than any that this study was given")
        return run.execute(self._models[run.fidelity], required)
