"""Designs as a surrogate sees them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plomfx.design.space.variables import Labels, Range, Variable


@dataclass(frozen=True)
class Features:
    """A column for each number or its logarithm, and an indicator for each text.

    Of two texts, only the second has one. A fixed variable has no column.
    """

    #: The variables that have columns, by their positions in a design.
    variables: dict[int, Variable]
    #: Whether the features are the designs themselves.
    are_plain: bool

    @classmethod
    def of(cls, variables: Sequence[Variable], known: np.ndarray | None = None) -> "Features":
        """A fixed variable is kept if ``known`` designs have other values of it."""
        kept: dict[int, Variable] = {}
        for k, each in enumerate(variables):
            if each.count > 1:
                kept[k] = each
            elif known is not None and not isinstance(each, Labels):
                low, high = np.nanmin(seen := np.append(known[:, k], each.low)), np.nanmax(seen)
                if low < high:
                    kept[k] = Range(each.name, low, high, each.is_log and low > 0)
        is_changed = any(isinstance(each, Labels) or each.is_log for each in kept.values())
        return cls(kept, len(kept) == len(variables) and not is_changed)

    def __call__(self, designs: np.ndarray) -> np.ndarray:
        if self.are_plain:
            return designs
        columns = [_columns(each, designs[..., k]) for k, each in self.variables.items()]
        return np.stack([column for some in columns for column in some], axis=-1)

    def unit(self, designs: np.ndarray) -> np.ndarray:
        """Return the features, scaled so that the bounds are 0 and 1."""
        ends = [
            np.sort(column) if not isinstance(each, Labels) else (0, 1)
            for each in self.variables.values()
            for column in _columns(each, np.array([each.low, each.high]))
        ]
        low, high = np.array(ends, dtype=float).T
        return (self(designs) - low) / (high - low)

    @property
    def names(self) -> list[str]:
        names = []
        for each in self.variables.values():
            if isinstance(each, Labels):
                names += [f"{each.name} = {x}" for x in each.labels[each.count == 2 :]]
            else:
                names.append(f"ln({each.name})" if each.is_log else each.name)
        return names


def _columns(variable: Variable, values: np.ndarray) -> list[np.ndarray]:
    if isinstance(variable, Labels):
        codes = range(variable.count == 2, variable.count)
        return [np.where(np.isnan(values), np.nan, values == code) for code in codes]
    return [np.log(np.maximum(values, 1e-300)) if variable.is_log else values]
