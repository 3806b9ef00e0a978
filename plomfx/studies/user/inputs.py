"""The inputs of a user's model: design variables, fixed parameters and random inputs."""

import inspect
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import stats

from plomfx.design.space import DesignSpace, Range
from plomfx.io.names import find_name, look_up, unknown_name
from plomfx.priors import maximum_entropy
from plomfx.runs import Run, SimulationError, Traits, realization_rng, succeeded
from plomfx.runs.commands.readings import Remark, Unreadable
from plomfx.studies.user.schema import Model, StudyFile

_MAXIMUM_ENTROPY_KEYS = ("support", "mean", "dispersion", "std")
#: An output this near to the input of its name only repeats it, with fewer digits.
_ECHO_TOLERANCE = 1e-3


def distribution(keys: Mapping[str, Any]) -> Any:
    """Return a SciPy distribution by its name and arguments, or else that of maximum entropy."""
    keys = dict(keys)
    build: Any = maximum_entropy
    allowed, shapes = [*_MAXIMUM_ENTROPY_KEYS, "distribution"], list[str]()
    if key := find_name("distribution", keys):
        families = dict(
            inspect.getmembers(
                stats, lambda x: isinstance(x, stats.rv_continuous | stats.rv_discrete)
            )
        )
        build = look_up(families, str(keys.pop(key)), "SciPy distribution")
        shapes = (build.shapes or "").replace(",", " ").split()
        allowed = [*shapes, "loc", *["scale"] * isinstance(build, stats.rv_continuous)]
    arguments = {}
    for key, value in keys.items():
        if (name := find_name(key, allowed)) is None:
            raise ValueError(unknown_name("key", key, allowed))
        if name in arguments:
            raise ValueError(f"the key {name!r} is given twice")
        shape = (2,) * (name == "support")
        if np.asarray(value).dtype.kind not in "if" or np.shape(value) != shape:
            raise ValueError(f"{key} must be {'[low, high]' if shape else 'a number'}: {value!r}")
        arguments[name] = value
    for name in (name for name in shapes if name not in arguments):
        raise ValueError(f"{build.name} needs the key {name!r}")
    found = build(**arguments)
    if not np.isfinite(found.median()):
        raise ValueError(f"these arguments are outside the distribution's range: {keys}")
    return found


def whole_inputs(content: StudyFile, model: Model, random: Mapping[str, Any]) -> list[str]:
    """Return the inputs that are whole numbers by their nature, and not by chance."""
    counts = [
        name
        for name, x in random.items()
        if isinstance(getattr(x, "dist", None), stats.rv_discrete) and x.median() % 1 == 0
    ]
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
    random: Mapping[str, Any]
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

    def share_with(self, comm: Any) -> None:
        self.model.comm = comm

    def draw(self, rng: np.random.Generator) -> dict[str, float]:
        """Each input takes one number, so a cheap model gets the same ones."""
        return {name: float(self.random[name].ppf(rng.random())) for name in sorted(self.random)}

    def add_failed_draws(self, runs: pd.DataFrame, seed: int) -> None:
        """Fill in the random inputs of the runs that failed, which returned nothing."""
        for row, number in runs["realization"][~succeeded(runs)].items():
            for name, value in self.draw(realization_rng(seed, number)).items():
                runs.loc[row, name] = value

    def __call__(self, design: Mapping[str, float], rng: np.random.Generator, run: Run) -> Any:
        drawn = self.draw(rng)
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
