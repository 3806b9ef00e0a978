"""The kinds of design variable. Each maps between its values and the unit interval.

In an array of designs, a number stands for itself, and a text for its position among its choices.
"""

import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from plomfx.columns.factors import MOST_LEVELS
from plomfx.io.names import find_name

#: What a model receives for a variable.
Label = float | str
MOST_SIZES = 1000


@dataclass(frozen=True)
class Range:
    """The numbers from ``low`` to ``high``, or those a whole number of steps above ``low``."""

    name: str
    low: float
    high: float
    is_log: bool = False
    step: float = 0.0
    #: Whether the model receives it as an int.
    is_whole: bool = False

    @classmethod
    def checked(cls, name: str, ends: Any, is_log: bool, step: Any, is_whole: bool) -> "Range":
        if np.shape(ends) != (2,) or not (all(map(_is_finite, ends)) and ends[0] <= ends[1]):
            raise ValueError(f"the bounds of {name!r} must be finite, with low <= high: {ends}")
        low, high = map(float, ends)
        if is_log and low <= 0:
            raise ValueError(f"the bounds of {name!r} must be above 0 on a log scale: {ends}")
        if is_whole and (low % 1 or high % 1):
            raise ValueError(f"the bounds of {name!r} must be whole numbers: {ends}")
        if step is None:
            return cls(name, low, high, is_log, float(is_whole), is_whole)
        if not (_is_finite(step) and step > 0) or (is_whole and step % 1):
            kind = "whole number" if is_whole else "number"
            raise ValueError(f"the step of {name!r} must be a {kind} above 0: {step!r}")
        if (steps := (high - low) / step + 1e-9) < 1 and low < high:
            raise ValueError(f"the step {step:g} of {name!r} is wider than its bounds {ends}")
        if step < 1e-12 * max(-low, high):
            raise ValueError(f"the step {step:g} of {name!r} is too fine for its bounds {ends}")
        is_whole |= not (low % 1 or step % 1) and max(-low, high) < 2**53
        stepped = cls(name, low, high, is_log, float(step), is_whole)
        last = float(stepped.at(np.floor(steps)))
        return cls(name, low, last, is_log, float(step), is_whole)

    @property
    def count(self) -> float:
        """How many values it can take."""
        if self.low == self.high:
            return 1
        return round((self.high - self.low) / self.step) + 1 if self.step else math.inf

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        """Map evenly, or evenly in the logarithm, with no regard to the steps."""
        low, high = self.low, self.high
        if self.is_log:
            inner = low * np.exp(unit.clip(0, 1) * (np.log(high) - np.log(low)))
        else:
            inner = low + unit * (high - low)
        return np.where(unit >= 1, high, inner.clip(low, high))

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        if self.is_log:
            return np.log(np.maximum(values / self.low, 1e-300)) / np.log(self.high / self.low)
        return (values - self.low) / (self.high - self.low)

    def at(self, places: np.ndarray) -> np.ndarray:
        """Return the values this many steps up, with no more decimals than the user wrote."""
        values = self.low + places * self.step
        decimals = -min(int(Decimal(repr(x)).as_tuple().exponent) for x in (self.low, self.step))
        is_short = max(-self.low, self.high) < 10.0 ** (14 - decimals)
        return (values.round(decimals) if is_short else values).clip(self.low, self.high)

    def place(self, values: np.ndarray) -> np.ndarray:
        return (values - self.low) / self.step

    def nearest(self, values: np.ndarray) -> np.ndarray:
        if self.step == 1 and self.is_whole:
            return np.rint(values.clip(self.low, self.high))
        return (
            self.at(np.rint(self.place(values))) if self.step else values.clip(self.low, self.high)
        )

    def label(self, code: float) -> Label:
        return round(code) if self.is_whole else code

    def codes(self, column: pd.Series) -> np.ndarray:
        """Return a table's column as numbers, with NaN for all else."""
        return _numbers(column)


@dataclass(frozen=True)
class _Listed:
    """One of a list. Each has an equal part of the unit interval."""

    name: str
    labels: tuple[Any, ...]

    @property
    def count(self) -> int:
        return len(self.labels)

    @cached_property
    def values(self) -> np.ndarray:
        return np.arange(self.count, dtype=float)

    @property
    def low(self) -> float:
        return self.values[0]

    @property
    def high(self) -> float:
        return self.values[-1]

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        return (self.place(values) + 0.5) / self.count

    def at(self, places: np.ndarray) -> np.ndarray:
        return self.values[np.nan_to_num(places).clip(0, self.count - 1).astype(int)]

    def place(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.values, np.arange(self.count))

    def nearest(self, values: np.ndarray) -> np.ndarray:
        return self.at(np.rint(self.place(values)))


@dataclass(frozen=True)
class Sizes(_Listed):
    """A list of numbers in rising order, such as stock sizes."""

    is_log: bool = False
    #: Tells 1 from 1.0 and from True, which are equal to Python but not to a model.
    types: tuple[type, ...] = ()

    @cached_property
    def values(self) -> np.ndarray:
        return np.array(self.labels, dtype=float)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return np.interp(unit * self.count - 0.5, np.arange(self.count), self.values)

    def label(self, code: float) -> Label:
        return self.labels[self.labels.index(code)] if code in self.labels else code

    def codes(self, column: pd.Series) -> np.ndarray:
        return _numbers(column)


@dataclass(frozen=True)
class Labels(_Listed):
    """A list of texts, in no order."""

    is_log: ClassVar[bool] = False

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return self.at(np.floor(unit * self.count))

    def label(self, code: float) -> Label:
        return self.labels[round(code)]

    def codes(self, column: pd.Series) -> np.ndarray:
        """Letter case does not matter, and a table may have read the label "304" as a number."""
        places, given = pd.factorize(column)
        words = [f"{x:.15g}" if isinstance(x, float) else str(x) for x in given]
        found = [find_name(word, self.labels) for word in words]
        codes = [np.nan if label is None else self.labels.index(label) for label in found]
        return np.array([*codes, np.nan], dtype=float)[places]


Variable = Range | Sizes | Labels


def listed(name: str, choices: Iterable[Any], is_log: bool) -> Sizes | Labels:
    """Return the variable that is one of some texts, or one of some numbers."""
    if isinstance(choices, str | set | frozenset) or not isinstance(choices, Iterable):
        raise ValueError(f"the choices of {name!r} must be a list: {choices!r}")
    labels: Sequence[Any] = [x.item() if isinstance(x, np.generic) else x for x in choices]
    is_text = all(isinstance(x, str) and x.strip() for x in labels)
    if not (is_text or all(map(_is_finite, labels))):
        raise ValueError(
            f"the choices of {name!r} must be all text or all finite numbers: {labels!r:.80}"
        )
    most = MOST_LEVELS if is_text else MOST_SIZES
    if not 1 <= len(labels) <= most:
        raise ValueError(f"{name!r} must have 1 to {most:,} choices, not {len(labels):,}")
    if len(set(labels)) < len(labels):
        raise ValueError(f"{name!r} has the choice {max(labels, key=labels.count)!r} twice")
    if is_log and (is_text or min(labels) <= 0):
        raise ValueError(f"the choices of {name!r} must be numbers above 0 on a log scale")
    if is_text:
        return Labels(name, tuple(labels))
    return Sizes(name, tuple(sorted(labels)), is_log, tuple(map(type, labels)))


def as_written(value: Label) -> str:
    """Return a text itself, and the shortest text that gives a number back exactly."""
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def _numbers(column: pd.Series) -> np.ndarray:
    """Python reads a text's last digit exactly, which pandas does not."""

    def number(value: Any) -> float:
        try:
            return float({"true": 1, "false": 0}.get(str(value).strip().lower(), value))
        except (TypeError, ValueError):
            return np.nan

    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    return np.array([number(value) for value in column], dtype=float)


def _is_finite(value: object) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)
