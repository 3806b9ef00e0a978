"""The numbers of a study file, each of which may be an expression of the inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plomfx.expressions import Expression
from plomfx.io.names import unknown_name
from plomfx.studies.user.mistakes import at_key

Inputs = Mapping[str, Any]


@dataclass
class Evaluator:
    """Reads each expression once."""

    #: The values of the variables that are a choice of texts.
    labels: Mapping[str, Sequence[str]]
    #: The inputs that the expressions have referred to.
    used: set[str] = field(default_factory=set)
    _expressions: dict[str, Expression] = field(default_factory=dict)

    def number(self, value: float | str | None, inputs: Inputs) -> float:
        if not isinstance(value, str):
            return value or 0.0
        if value not in self._expressions:
            self._expressions[value] = self._read(value, inputs)
        self.used |= (expression := self._expressions[value]).names
        if not np.isfinite(number := float(expression(inputs))):
            raise ValueError(f"{value!r} is {number}, not a finite number")
        return number

    def numbers(self, values: Sequence[float | str | None], inputs: Inputs) -> np.ndarray:
        return np.array([self.number(value, inputs) for value in values], dtype=float)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_expressions": {}}

    def _read(self, text: str, inputs: Inputs) -> Expression:
        """A name that stands alone needs no backticks, whatever signs it has."""
        if (name := text.strip().removeprefix("-").strip()) in inputs:
            text = "-" * text.strip().startswith("-") + f"`{name}`"
        elif name.isidentifier():
            raise ValueError(unknown_name("variable, parameter or random input", name, inputs))
        with at_key(repr(text)):
            return Expression.number(text, inputs, self.labels)
