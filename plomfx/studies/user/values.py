"""The numbers of a study file, each of which may be an expression of the inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plomfx.expressions import Expression
from plomfx.io.names import find_name, unknown_name
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.ranges import Range, range_of

Inputs = Mapping[str, Any]
COORDINATES = ("x", "y", "z")


@dataclass
class Evaluator:
    """Reads each expression once."""

    #: The values of the variables that are a choice of texts.
    labels: Mapping[str, Sequence[str]]
    #: The inputs that the expressions have referred to.
    used: set[str] = field(default_factory=set)
    _expressions: dict[tuple[str, bool], Expression] = field(default_factory=dict)

    def number(self, value: float | str | None, inputs: Inputs) -> float:
        if not isinstance(value, str):
            return value or 0.0
        if not np.isfinite(number := float(self._expression(value, inputs, False)(inputs))):
            raise ValueError(f"{value!r} is {number}, not a finite number")
        return number

    def numbers(self, values: Sequence[float | str | None], inputs: Inputs) -> np.ndarray:
        return np.array([self.number(value, inputs) for value in values], dtype=float)

    def varies(self, values: Sequence[float | str | None], inputs: Inputs) -> bool:
        """Tell whether any of some values depends on the position."""
        texts = (value for value in values if isinstance(value, str))
        return any(self._expression(text, inputs, True).names - set(inputs) for text in texts)

    def at(self, value: float | str | None, inputs: Inputs, points: np.ndarray) -> np.ndarray:
        """Return a value of x, y and z at (..., dimension) points. An input so named hides one."""
        if not isinstance(value, str):
            return np.full(points.shape[:-1], value or 0.0)
        expression = self._expression(value, inputs, True)
        known = dict(zip(COORDINATES, np.moveaxis(points, -1, 0), strict=False)) | dict(inputs)
        if expression.names - set(known):
            raise ValueError(f"{value!r} depends on z, but a plane body has only x and y")
        numbers = np.broadcast_to(expression(known), points.shape[:-1]).astype(float)
        if (is_bad := ~np.isfinite(numbers)).any():
            where = ", ".join(f"{x:.6g}" for x in points[is_bad][0])
            raise ValueError(f"{value!r} is {numbers[is_bad][0]} at ({where}), not a finite number")
        return numbers

    def range(self, value: float | str, inputs: Inputs, low: np.ndarray, high: np.ndarray) -> Range:
        """Return the bounds of a value in boxes with these (boxes, dimension) corners."""
        if not isinstance(value, str):
            return Range(value, value)
        sides = dict(zip(COORDINATES, map(Range, low.T, high.T), strict=False))
        return range_of(self._expression(value, inputs, True), sides | dict(inputs))

    def inputs_in(self, values: Sequence[float | str], inputs: Inputs) -> dict[str, Any]:
        """Return the inputs that some values depend on."""
        used = (self._expression(x, inputs, True).names for x in values if isinstance(x, str))
        return {name: inputs[name] for names in used for name in names if name in inputs}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_expressions": {}}

    def _expression(self, text: str, inputs: Inputs, has_position: bool) -> Expression:
        if (key := (text, has_position)) not in self._expressions:
            position = [x for x in COORDINATES if has_position and not find_name(x, inputs)]
            self._expressions[key] = self._read(text, [*inputs, *position])
        self.used |= self._expressions[key].names & set(inputs)
        return self._expressions[key]

    def _read(self, text: str, inputs: Sequence[str]) -> Expression:
        """A name that stands alone needs no backticks, whatever signs it has."""
        name = text.strip().removeprefix("-").strip()
        if found := find_name(name, inputs):
            text = "-" * text.strip().startswith("-") + f"`{found}`"
        elif name.isidentifier():
            raise ValueError(unknown_name("variable, parameter or random input", name, inputs))
        with at_key(repr(text)):
            return Expression.number(text, inputs, self.labels)
