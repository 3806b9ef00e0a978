"""The outputs that are expressions of the inputs and of other outputs."""

import functools
import graphlib
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from plomfx.expressions import Expression
from plomfx.runs import Run, SimulationError
from plomfx.runs.outputs import kind_of, sort_outputs
from plomfx.runs.run import describe_design
from plomfx.studies.user.mistakes import at_key

MAX_EXPRESSIONS = 200
_NUDGE = 1 + 1e-6


@dataclass(frozen=True)
class Formulas:
    #: Each comes after those that it uses.
    expressions: Mapping[str, Expression]
    #: The inputs that are a choice of texts.
    texts: Collection[str] = ()

    @staticmethod
    def read(
        texts: Mapping[str, str], names: Collection[str], labels: Mapping[str, Sequence[str]]
    ) -> "Formulas":
        """Read each output's expression, of the ``names`` and of the other expressions."""
        frozen = tuple((name, tuple(each)) for name, each in labels.items())
        return _read(tuple(texts.items()), tuple(names), frozen)

    @property
    def names(self) -> set[str]:
        """All that the expressions use, other than each other."""
        return {x for each in self.expressions.values() for x in each.names} - {*self.expressions}

    def rests_on(self, name: str) -> set[str]:
        """Return the ``names`` that an output uses, at any remove. Any other rests on itself."""
        found = {name}
        for each in reversed(list(self.expressions)):
            if each in found:
                found = found - {each} | self.expressions[each].names
        return found

    def __call__(self, given: Mapping[str, Any]) -> dict[str, float]:
        """Return each expression's value, or fail the run where one has none."""
        used = {name: given[name] for name in sorted(self.names)}
        values: dict[str, Any] = used | sort_outputs(used, 0)[0]
        for name, expression in self.expressions.items():
            own, stated = {x: values[x] for x in sorted(expression.names)}, repr(expression.text)
            for x in (x for x in own if not (isinstance(own[x], float) or x in self.texts)):
                raise SimulationError(
                    f"{name} = {stated} needs a number, but {x} is {kind_of(own[x])}"
                )
            values[name] = float(expression(own))
            if not math.isfinite(values[name]):
                where = f", where {describe_design(own)}" if own else ""
                raise SimulationError(f"{name} = {stated} is {values[name]}{where}")
        return {name: values[name] for name in self.expressions}

    def influence(self, name: str, operand: str, values: Mapping[str, Any]) -> float:
        """Return |y ∂f/∂y|, of an expression f and one of the values y in it."""
        nudged = self.expressions[name]({**values, operand: values[operand] * _NUDGE})
        change = abs(float(nudged) - values[name]) / (_NUDGE - 1)
        return math.inf if math.isnan(change) else change


@dataclass(frozen=True)
class WithExpressions:
    """Adds the expressions to the outputs of a function or a command.

    As in the table of runs, an output with the name of an input is ``output_NAME``.
    """

    model: Any
    texts: Mapping[str, str]
    labels: Mapping[str, Sequence[str]]
    takes_run: ClassVar[bool] = True

    def __call__(self, inputs: Mapping[str, Any], rng: np.random.Generator, run: Run) -> Any:
        outputs = run.call(self.model, dict(inputs), rng)
        if not hasattr(outputs, "items"):
            return outputs
        for name in (name for name in self.texts if name in outputs):
            raise SimulationError(
                f"{name!r} names both an expression and a value that the model returned; rename "
                "one of them"
            )
        values = {f"output_{x}" if x in inputs else str(x): y for x, y in outputs.items()}
        values |= inputs
        try:
            formulas = Formulas.read(self.texts, values, self.labels)
        except ValueError as error:
            raise SimulationError(str(error)) from None
        return {**outputs, **formulas(values)}


@functools.lru_cache(maxsize=16)
def _read(
    texts: tuple[tuple[str, str], ...],
    names: tuple[str, ...],
    labels: tuple[tuple[str, tuple[str, ...]], ...],
) -> Formulas:
    if len(texts) > MAX_EXPRESSIONS:
        raise ValueError(f"outputs: there are more than the limit of {MAX_EXPRESSIONS} expressions")
    known, read = dict.fromkeys([*names, *dict(texts)]), {}
    for name, text in texts:
        with at_key(f"outputs.{name}: {text!r:.80}"):
            read[name] = Expression.number(text, known, dict(labels))
    uses = {name: sorted(x.names & read.keys()) for name, x in read.items()}
    try:
        order = list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        circle = " needs ".join(reversed(error.args[1]))
        raise ValueError(f"outputs: the expressions go round in a circle: {circle}") from None
    return Formulas({name: read[name] for name in order}, frozenset(dict(labels)))
