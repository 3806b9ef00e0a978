"""The [random] table of a study file, with its correlations."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import stats

from plomfx.io.names import find_name, look_up, unknown_name
from plomfx.priors import JointDistribution, maximum_entropy, with_moments
from plomfx.priors.marginals import Staircase
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.schema import StudyFile
from plomfx.studies.user.values import Evaluator, Inputs

_MOMENTS = ("mean", "dispersion", "std")
#: Engineers' names for some of SciPy's families.
_COMMON_NAMES = {
    "norm": "normal",
    "lognorm": "lognormal",
    "gumbel_r": "Gumbel",
    "weibull_min": "Weibull",
    "invweibull": "Frechet",
    "expon": "exponential",
}
_FAMILIES = dict(
    inspect.getmembers(stats, lambda x: isinstance(x, stats.rv_continuous | stats.rv_discrete))
)
_FAMILIES |= {common: _FAMILIES[name] for name, common in _COMMON_NAMES.items()}
_FAMILIES["gaussian"] = stats.norm
_MEANT = {"gauss": "normal", "log-normal": "lognormal", "triangular": "triang"}


class RandomInputs(Mapping[str, Any]):
    """Each random input's distribution at the ``middle`` design, and the draws at any design.

    Their arguments may be expressions of the variables and of the parameters of [model].
    """

    def __init__(self, content: StudyFile, middle: Inputs) -> None:
        self._tables, self._parameters = content.random, content.model.parameters
        spelt = {name: name for name in content.random}
        with at_key("correlations"):
            self._correlations = [
                (look_up(spelt, one, "random input"), look_up(spelt, other, "random input"), value)
                for one, other, value in content.correlations
            ]
        self._evaluator = Evaluator(content.labels)
        self._laws: dict[str, Any] = {}
        #: The variables and the parameters that the arguments name.
        self.used: set[str] = set()
        #: The inputs whose distribution depends on the design.
        self._moving: list[str] = []
        for name in self._tables:
            self._evaluator.used.clear()
            self._laws[name] = self._law(name, middle)
            self.used |= self._evaluator.used
            if self._evaluator.used & set(middle):
                self._moving.append(name)
        #: What looks like a slip.
        self.notices = [x for name in self._tables for x in self._about_dispersion(name, middle)]
        self._variables = sorted(self.used & set(middle))
        self._latest = [middle[x] for x in self._variables], self._joint(self._laws)
        #: Each pair of inputs that is correlated, in the order of their names.
        self.correlations = self._latest[1].correlations

    def __getitem__(self, name: str) -> Any:
        return self._laws[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._laws)

    def __len__(self) -> int:
        return len(self._laws)

    def at(self, design: Inputs) -> JointDistribution:
        """Return the distribution of all of them at a design."""
        if (key := [design[name] for name in self._variables]) != self._latest[0]:
            moved = {name: self._law(name, design) for name in self._moving}
            self._latest = key, self._joint(self._laws | moved)
        return self._latest[1]

    def draw(self, design: Inputs, rng: np.random.Generator) -> dict[str, float]:
        """Each input takes one number, so a cheap model gets the same ones."""
        drawn = self.at(design).from_uniforms([rng.random() for _ in self])
        return {name: float(x) for name, x in drawn.items()}

    def typical(self, parameters: Inputs, design: Inputs) -> dict[str, Any]:
        """Return all of a model's inputs at a design, with each random one at its median."""
        medians = {name: float(law.median()) for name, law in self.at(design).marginals.items()}
        return {**parameters, **medians, **design}

    def describe(self) -> dict[str, str]:
        """Return a phrase for each input: its family, mean and standard deviation."""
        return {name: self._describe(name) for name in self}

    def _describe(self, name: str) -> str:
        law, keys = self[name], self._tables[name]
        is_named = find_name("distribution", keys)
        family = _COMMON_NAMES.get(law.dist.name, law.dist.name.replace("_", " "))
        family += "" if is_named else " (maximum entropy)"
        if name in self._moving:
            given = [f"{key} = {x}".replace("'", "") for key, x in keys.items() if key != is_named]
            return ", ".join([family, *given])
        phrases = [family, f"median {law.median():.5g}", "heavy tails"]
        if stairs := Staircase.of(law):
            # The mean is found by quadrature, so it is never exactly zero.
            mean = stairs.mean if abs(stairs.mean) > 1e-4 * stairs.std else 0
            phrases[1:] = (
                f"mean {_rounded(mean, 5)}",
                f"standard deviation {_rounded(stairs.std, 4)}",
            )
        if np.isfinite(ends := law.support()).all():
            phrases.append(f"from {ends[0]:.5g} to {ends[1]:.5g}")
        return ", ".join(phrases)

    def _about_dispersion(self, name: str, design: Inputs) -> Iterator[str]:
        keys, inputs = self._tables[name], {**self._parameters, **design}
        key = find_name("dispersion", keys)
        if key and (value := self._value(key, keys[key], inputs)) > 1:
            yield (
                f"{name} has dispersion = {value:g}, so its standard deviation is {value:g} times "
                f"its mean. For {value:g} %, write {value / 100:g}; if it is meant, give it as std."
            )

    def _law(self, name: str, design: Inputs) -> Any:
        with at_key(f"random.{name}"):
            keys, inputs = self._tables[name], {**self._parameters, **design}
            family = find_name("distribution", keys)
            return distribution(
                {
                    key: x if key == family else self._value(key, x, inputs)
                    for key, x in keys.items()
                }
            )

    def _value(self, key: str, given: Any, inputs: Inputs) -> Any:
        if isinstance(given, list):
            return [self._value(key, each, inputs) for each in given]
        if not isinstance(given, str):
            return given
        with at_key(f"{key} must be a number, or arithmetic on the variables and the parameters"):
            return self._evaluator.number(given, inputs)

    def _joint(self, laws: Mapping[str, Any]) -> JointDistribution:
        with at_key("correlations"):
            return JointDistribution(laws, self._correlations)


def _rounded(number: float, digits: int) -> str:
    """Below a million, a number is written in full."""
    return f"{float(f'{number:.{digits}g}'):g}"


def distribution(keys: Mapping[str, Any]) -> Any:
    """Return a SciPy distribution by its name and arguments, or else that of maximum entropy."""
    keys = dict(keys)
    if key := find_name("distribution", keys):
        family = look_up(_FAMILIES, str(keys.pop(key)), "SciPy distribution", _MEANT)
        found = _of_family(family, keys)
    else:
        found = maximum_entropy(**_arguments(keys, ["support", *_MOMENTS, "distribution"]))
    if not np.isfinite(found.median()):
        raise ValueError(f"these arguments are outside the distribution's range: {keys}")
    return found


def _of_family(family: Any, keys: Mapping[str, Any]) -> Any:
    shapes = (family.shapes or "").replace(",", " ").split()
    others = ["scale", *_MOMENTS] * isinstance(family, stats.rv_continuous)
    arguments = _arguments(keys, [*shapes, "loc", *others])
    if "mean" in arguments:
        return with_moments(family, **arguments)
    for name in (name for name in _MOMENTS if name in arguments):
        raise ValueError(f"{name} needs the key 'mean'")
    for name in (name for name in shapes if name not in arguments):
        raise ValueError(f"{family.name} needs the key {name!r}")
    return family(**arguments)


def _arguments(keys: Mapping[str, Any], allowed: list[str]) -> dict[str, Any]:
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
    return arguments
