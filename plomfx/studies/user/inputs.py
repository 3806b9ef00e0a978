"""The inputs of a user's model: design variables, fixed parameters and random inputs."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from plomfx.design.space import DesignSpace, Range
from plomfx.priors.marginals import is_discrete
from plomfx.runs import Run, SimulationError, Traits, realization_rng, succeeded
from plomfx.runs.commands.readings import Remark, Unreadable
from plomfx.studies.user.random_inputs import RandomInputs
from plomfx.studies.user.schema import Model, StudyFile

#: An output this near to the input of its name only repeats it, with fewer digits.
_ECHO_TOLERANCE = 1e-3


def whole_inputs(content: StudyFile, model: Model, random: Mapping[str, Any]) -> list[str]:
    """Return the inputs that are whole numbers by their nature, and not by chance."""
    counts = [name for name, x in random.items() if is_discrete(x) and x.median() % 1 == 0]
    variables = [
        x.name
        for x in DesignSpace.of(**content.space).variables
        if (x.is_whole if isinstance(x, Range) else all(isinstance(y, int) for y in x.labels))
    ]
    return [*variables, *counts, *model.whole_parameters]


@dataclass(frozen=True)
class WithInputs:
    """Draws the random inputs, calls a model with all inputs, and records the draws as outputs."""

    model: Any
    parameters: Mapping[str, float]
    random: RandomInputs
    #: A digest of each file and table that the results depend on.
    sources: Mapping[str, str] = field(default_factory=dict)
    ranks: int = 1
    #: The names that the objectives and the constraints are statistics of.
    measured: Collection[str] = ()
    takes_run: ClassVar[bool] = True
    description: ClassVar[str] = "the model of a study file"

    @property
    def memory(self) -> float:
        return Traits.of(self.model).memory

    @property
    def recorded_inputs(self) -> list[str]:
        return list(self.random)

    def share_with(self, comm: Any) -> None:
        self.model.comm = comm

    def add_failed_draws(self, runs: pd.DataFrame, seed: int) -> None:
        """Fill in the random inputs of the runs that failed, which returned nothing."""
        for row, run in runs[~succeeded(runs)].to_dict("index").items():
            rng = realization_rng(seed, run["realization"], run["mirrored"])
            # A run may have failed because its design gives an input no distribution.
            with contextlib.suppress(ValueError):
                for name, value in self.random.draw(run, rng).items():
                    runs.loc[row, name] = value

    def __call__(self, design: Mapping[str, float], rng: np.random.Generator, run: Run) -> Any:
        drawn = self.random.draw(design, rng)
        outputs = run.call(self.model, {**self.parameters, **design, **drawn}, rng)
        if not hasattr(outputs, "items"):
            return outputs
        for name, value in outputs.items():
            if isinstance(value, Unreadable) and not self.measured:
                raise SimulationError(f"it returned {name} = {value}")
        for name in (name for name in drawn if name in outputs and name in self.measured):
            if isinstance(value := outputs[name], str) or not np.allclose(
                value, drawn[name], rtol=_ECHO_TOLERANCE, atol=0
            ):
                raise SimulationError(
                    f"{name!r} names both a random input and another value that the model "
                    "returned; rename one of them"
                )
        kept = [x for x in outputs if x in self.measured or not isinstance(outputs[x], Remark)]
        return drawn | {f"output_{x}" if x in drawn else x: outputs[x] for x in kept}
