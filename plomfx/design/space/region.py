"""The part of the cube that the rules leave, and the way from any design into it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import qmc

from plomfx.design.space.cube import Cube
from plomfx.design.space.features import Features
from plomfx.design.space.projection import Projection
from plomfx.design.space.rules import Combinations, Rule, holds
from plomfx.expressions import EQUALITY_TOLERANCE, Expression, Junction

#: With at most this many combinations of steps and choices, every one is looked at.
_MOST_LISTED = 100_000
#: The points from which designs that obey the rules are sought, at first and if few lead to one.
_TRIALS, _FEW = (1024, 8192), 32
#: While variables are being rounded, equalities need only hold to this.
_ROUGH = EQUALITY_TOLERANCE / 2


@dataclass(frozen=True)
class Region:
    cube: Cube
    rules: tuple[Rule, ...]

    @cached_property
    def every(self) -> np.ndarray | None:
        """All the designs, if steps and choices leave few enough to list."""
        variables = self.cube.variables
        if math.prod(each.count for each in variables) > _MOST_LISTED:
            return None
        axes = [x.at(np.arange(x.count)) if x.count > 1 else [x.low] for x in variables]
        designs = pd.MultiIndex.from_product(axes).to_frame().to_numpy(float)
        return designs[self.obeys(designs)]

    @cached_property
    def known(self) -> np.ndarray:
        """Some designs that obey the rules. There are none only if none could be found."""
        if self.every is not None:
            return self.every
        sequence = qmc.Halton(len(self.cube.free), rng=0)
        for count in _TRIALS:
            designs = self._repaired(self.cube.unrounded(sequence.random(count)))
            if len(designs := designs[self.obeys(designs)]) >= _FEW:
                break
        return designs

    @cached_property
    def features(self) -> Features:
        return Features.of(self.cube.variables)

    @property
    def names(self) -> set[str]:
        """The variables that written rules name."""
        return {name for x in self.rules if isinstance(x, Expression) for name in x.names}

    @property
    def paired(self) -> list[int]:
        """The positions of the variables that take only listed combinations."""
        return [k for x in self.rules if isinstance(x, Combinations) for k in x.columns]

    def obeys(self, designs: np.ndarray) -> np.ndarray:
        found = np.ones(len(designs), dtype=bool)
        for rule in self.rules:
            found &= holds(rule, self.cube.variables, designs)
        return found

    def nearest(self, designs: np.ndarray) -> np.ndarray:
        """Where a design cannot be moved onto the rules, the nearest known one takes its place."""
        found = self.cube.rounded(designs) if self.every is not None else self._repaired(designs)
        if (is_lost := ~self.obeys(found)).any():
            lost = self.features.unit(designs[is_lost].clip(*self.cube.box))
            found[is_lost] = self.known[self._tree.query(lost)[1]]
        return found

    def balanced(self, designs: np.ndarray, held: Sequence[int]) -> np.ndarray:
        """Meet the rules' equalities, as far as the variables at other positions than these can."""
        return self._project(designs, held, inequalities=False)

    def _repaired(self, designs: np.ndarray) -> np.ndarray:
        """Move designs onto the rules, and round one variable at a time as the others make up."""
        variables, found = self.cube.variables, self.cube.rounded(designs)
        if not len(rows := np.flatnonzero(~self.obeys(found))):
            return found
        moved, held = designs[rows].clip(*self.cube.box), self.paired
        for rule in (rule for rule in self.rules if isinstance(rule, Combinations)):
            moved = rule.nearest(variables, moved)
        moved = self._project(moved, held)
        for k in self._project.columns:
            if k not in held and variables[k].count < np.inf:
                moved = self._with_rounded(moved, k, held := [*held, k])
        found[rows] = self._tidied(self.cube.rounded(self._project(moved, held)), held)
        return found

    def _with_rounded(self, designs: np.ndarray, k: int, held: list[int]) -> np.ndarray:
        """Round one variable to its nearest value, or the other way if the rules need that."""
        variable, designs = self.cube.variables[k], designs.copy()
        nearest = np.rint(places := variable.place(designs[:, k]))
        designs[:, k] = variable.at(nearest)
        moved = self._project(designs, held, accuracy=_ROUGH)
        if len(again := np.flatnonzero(~self.obeys(moved))):
            designs[:, k] = variable.at(nearest + np.where(places > nearest, 1, -1))
            other = self._project(designs[again], held, accuracy=_ROUGH)
            moved[again[self.obeys(other)]] = other[self.obeys(other)]
        return moved

    def _tidied(self, designs: np.ndarray, held: list[int]) -> np.ndarray:
        """Newton's method leaves 1e-17 for 0, and 0.59999999999 for 0.6. Drop such digits."""

        def with_digits(digits: int) -> np.ndarray:
            tidy = designs.copy()
            for k in (k for k in self._project.columns if k not in held):
                each = self.cube.variables[k]
                size = designs[:, k] if each.is_log else max(-each.low, each.high)
                scale = 10.0 ** (digits - np.ceil(np.log10(size))).clip(-300, 300)
                tidy[:, k] = each.nearest(np.rint(designs[:, k] * scale) / scale + 0.0)
            return tidy

        if set(self._project.columns) <= set(held):
            return designs
        coarse, fine = with_digits(9), with_digits(13)
        fine = np.where(self.obeys(fine)[:, None], fine, designs)
        return np.where((self._project.is_met(coarse) & self.obeys(coarse))[:, None], coarse, fine)

    @cached_property
    def _project(self) -> Projection:
        conditions: tuple[Any, ...] = tuple(x.root for x in self.rules if isinstance(x, Expression))
        return Projection.of(self.cube.variables, Junction(True, conditions), self.names)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.features.unit(self.known))
