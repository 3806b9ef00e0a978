"""The variables of a design together, whatever the rules between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.space.variables import Labels, Variable


@dataclass(frozen=True)
class Cube:
    """A design is a row of numbers in the user's units, where a text stands as its position.

    The unit cube has an axis for each variable that is not fixed.
    """

    variables: tuple[Variable, ...]

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.variables]

    @cached_property
    def free(self) -> dict[int, Variable]:
        """The variables that are not fixed, by their positions in a design."""
        return {k: each for k, each in enumerate(self.variables) if each.count > 1}

    @cached_property
    def is_text(self) -> np.ndarray:
        """Whether each axis of the unit cube is a choice among texts, and so has no order."""
        return np.array([isinstance(each, Labels) for each in self.free.values()], dtype=bool)

    @property
    def texts(self) -> list[int]:
        """The positions of those choices in a design."""
        return [k for k, each in self.free.items() if isinstance(each, Labels)]

    @property
    def labels(self) -> dict[str, tuple[str, ...]]:
        """The choices of each variable that is a text."""
        return {each.name: each.labels for each in self.variables if isinstance(each, Labels)}

    @property
    def box(self) -> np.ndarray:
        """The least and the greatest value of each variable, with shape (2, variables)."""
        return np.array([(each.low, each.high) for each in self.variables], dtype=float).T

    def rounded(self, designs: np.ndarray) -> np.ndarray:
        """Return the nearest values that each variable can take, whatever the rules say."""
        columns = [each.nearest(designs[..., k]) for k, each in enumerate(self.variables)]
        return np.stack(columns, axis=-1)

    def to_unit_cube(self, designs: np.ndarray) -> np.ndarray:
        return np.stack([each.to_unit(designs[..., k]) for k, each in self.free.items()], axis=-1)

    def unrounded(self, points: np.ndarray) -> np.ndarray:
        """Map points of the unit cube to numbers within the bounds, which may lie between steps."""
        if points.shape[-1] != len(self.free):
            raise ValueError(f"points need {len(self.free)} coordinates, not {points.shape[-1]}")
        designs = np.tile(self.box[0], (*points.shape[:-1], 1))
        for axis, (k, each) in enumerate(self.free.items()):
            designs[..., k] = each.from_unit(points[..., axis])
        return designs

    def with_other_texts(
        self, points: np.ndarray, origins: np.ndarray, share: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Mend steps from ``origins`` in the unit cube, since no text is nearer than another.

        Each text stays the origin's, but for this share of them, which are drawn anew.
        """
        if not self.is_text.any():
            return points
        texts = np.where(rng.random(points.shape) < share, rng.random(points.shape), origins)
        return np.where(self.is_text, texts, points)

    def named(self, design: np.ndarray) -> dict[str, Any]:
        """Return a design as a model receives it."""
        return {
            x.name: x.label(code) for x, code in zip(self.variables, design.tolist(), strict=True)
        }

    def codes(self, table: pd.DataFrame) -> np.ndarray:
        """Return a table's designs, with NaN for a gap and for a text that is no choice."""
        return np.column_stack([each.codes(table[each.name]) for each in self.variables])
