"""The inputs of a user's model: design variables, fixed parameters and random inputs."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy import stats

from plomfx.io.names import look_up, unknown_name
from plomfx.priors import maximum_entropy
from plomfx.runs import Run

_MAXIMUM_ENTROPY_KEYS = ("support", "mean", "dispersion", "std")


def distribution(keys: Mapping[str, Any]) -> Any:
    """Return a SciPy distribution by its name and arguments, or else that of maximum entropy."""
    keys = {key.lower(): value for key, value in keys.items()}
    build: Any = maximum_entropy
    allowed = [*_MAXIMUM_ENTROPY_KEYS, "distribution"]
    if "distribution" in keys:
        families = dict(
            inspect.getmembers(
                stats, lambda x: isinstance(x, stats.rv_continuous | stats.rv_discrete)
            )
        )
        build = look_up(families, str(keys.pop("distribution")), "SciPy distribution")
        shapes = (build.shapes or "").replace(",", " ").split()
        allowed = [*shapes, "loc", *["scale"] * isinstance(build, stats.rv_continuous)]
        for name in (name for name in shapes if name.lower() not in keys):
            raise ValueError(f"{build.name} needs the key {name!r}")
    for key, value in keys.items():
        if key not in map(str.lower, allowed):
            raise ValueError(unknown_name("key", key, allowed))
        if np.asarray(value).dtype.kind not in "if" or np.shape(value) != (2,) * (key == "support"):
            raise ValueError(
                f"{key} must be {'[low, high]' if key == 'support' else 'a number'}: {value!r}"
            )
    found = build(**{name: keys[name.lower()] for name in allowed if name.lower() in keys})
    if not np.isfinite(found.median()):
        raise ValueError(f"these arguments are outside the distribution's range: {keys}")
    return found


@dataclass(frozen=True)
class WithInputs:
    """Draws the random inputs, calls a model with all inputs, and records the draws as outputs."""

    model: Any
    parameters: Mapping[str, float]
    random: Mapping[str, Any]
    #: A digest of each file and table that the results depend on.
    sources: Mapping[str, str] = field(default_factory=dict)
    ranks: int = 1
    takes_run: ClassVar[bool] = True
    description: ClassVar[str] = "the model of a study file"

    @property
    def memory(self) -> float:
        return getattr(self.model, "memory", 0)

    def share_with(self, comm: Any) -> None:
        self.model.comm = comm

    def draw(self, rng: np.random.Generator) -> dict[str, float]:
        """Each input takes one number, so a cheap model gets the same ones."""
        return {name: float(self.random[name].ppf(rng.random())) for name in sorted(self.random)}

    def __call__(self, design: Mapping[str, float], rng: np.random.Generator, run: Run) -> Any:
        drawn = self.draw(rng)
        outputs = run.call(self.model, {**self.parameters, **design, **drawn}, rng)
        return {**drawn, **outputs} if hasattr(outputs, "items") else outputs
