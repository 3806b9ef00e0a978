"""Moving designs the least way that makes them obey the rules, by Newton's method."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx.design.space.rules import comparisons, needed, values_of
from plomfx.design.space.variables import Labels, Variable
from plomfx.expressions import Comparison, Junction
from plomfx.simd import kernel

_NEWTON_STEPS, _SWEEPS = 30, 200
_DIFFERENCE = 1e-7
#: A design is moved this far inside a plain and a strict inequality, and this near to an equality,
#: relative to the size of its terms.
_MARGIN, _STRICT_MARGIN, _ACCURACY = 1e-11, 1e-6, 1e-15


@dataclass(frozen=True)
class Projection:
    """Steps and lists of numbers are taken as continuous here. Distances are the unit cube's."""

    variables: Sequence[Variable]
    condition: Junction
    #: The positions of the variables that the rules name, and that are numbers and not fixed.
    columns: Sequence[int]

    @classmethod
    def of(
        cls, variables: Sequence[Variable], condition: Junction, names: set[str]
    ) -> "Projection":
        columns = [
            k
            for k, each in enumerate(variables)
            if each.name in names and each.count > 1 and not isinstance(each, Labels)
        ]
        return cls(variables, condition, columns if any(comparisons(condition)) else [])

    def __call__(
        self,
        designs: np.ndarray,
        held: Sequence[int] = (),
        *,
        inequalities: bool = True,
        accuracy: float = _ACCURACY,
    ) -> np.ndarray:
        """Move all but the variables at ``held``. Some designs may still break the rules."""
        designs, rows = designs.copy(), np.arange(len(designs))
        is_wanted = self._is_equality | inequalities
        if not ((columns := [k for k in self.columns if k not in held]) and is_wanted.any()):
            return designs
        for _ in range(_NEWTON_STEPS):
            gaps, misses, is_open = self._state(designs[rows], is_wanted, accuracy)
            if not len(rows := rows[is_open]):
                break
            designs[rows], has_moved = self._step(
                designs[rows], columns, gaps[is_open], misses[is_open]
            )
            rows = rows[has_moved]
        return designs

    def is_met(self, designs: np.ndarray) -> np.ndarray:
        """Return whether designs meet the comparisons as closely as floating point can."""
        return ~self._state(designs, True, _ACCURACY)[2]

    @np.errstate(all="ignore")
    def _state(
        self, designs: np.ndarray, is_wanted: np.ndarray | bool, accuracy: float
    ) -> tuple[np.ndarray, ...]:
        """Return the gaps, the misses to remove or else NaN, and whether each design has any."""
        values, shape = values_of(self.variables, designs), designs.shape[:1]
        pairs = [each.gap(values) for each in self._comparisons]
        gaps, sizes = (_stacked(columns, shape) for columns in zip(*pairs, strict=True))
        is_needed = (
            (_stacked(needed(self.condition, values), shape) > 0) & is_wanted & np.isfinite(gaps)
        )
        is_off = np.where(self._is_equality, np.abs(gaps) > accuracy * sizes, gaps > 0)
        is_off |= (self._margins == _STRICT_MARGIN) & (gaps > -_MARGIN * sizes)
        misses = np.where(is_needed, gaps + self._margins * sizes, np.nan)
        return gaps, misses, (is_off & is_needed).any(axis=1)

    @cached_property
    def _comparisons(self) -> list[Comparison]:
        return list(comparisons(self.condition))

    @cached_property
    def _is_equality(self) -> np.ndarray:
        return np.array([each.kind is ast.Eq for each in self._comparisons], dtype=bool)

    @cached_property
    def _margins(self) -> np.ndarray:
        margins = {ast.Eq: 0.0, ast.LtE: _MARGIN, ast.Lt: _STRICT_MARGIN}
        return np.array([margins[each.kind] for each in self._comparisons])  # type: ignore[index]

    @np.errstate(all="ignore")
    def _step(
        self, designs: np.ndarray, columns: list[int], gaps: np.ndarray, misses: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Solve the linearized rules. Return the designs, and whether each has moved."""
        variables = [self.variables[k] for k in columns]
        low, high = np.transpose([x.to_unit(np.array([x.low, x.high])) for x in variables])
        points = np.column_stack([self.variables[k].to_unit(designs[:, k]) for k in columns])
        shifts = np.where(points > (low + high) / 2, -_DIFFERENCE, _DIFFERENCE)
        shifted = designs[:, None].repeat(len(columns), axis=1)
        for j, (k, each) in enumerate(zip(columns, variables, strict=True)):
            shifted[:, j, k] = each.from_unit(points[:, j] + shifts[:, j])
        values = values_of(self.variables, shifted)
        after = _stacked(
            [x.left(values) - x.right(values) for x in self._comparisons], shifts.shape
        )
        slopes = (after - gaps[:, None]) / shifts[:, :, None]
        slopes = np.ascontiguousarray(np.nan_to_num(slopes, posinf=0, neginf=0).swapaxes(1, 2))
        rules = slopes, np.nan_to_num(misses), ~np.isnan(misses), self._is_equality
        steps = _least_steps(*rules, low - points, high - points)
        # The last small corrections leave a variable on its bound, so that no trace of it is added.
        is_small = np.abs(steps).max(axis=1, keepdims=True) < _DIFFERENCE
        if (is_pinned := is_small & ((points <= low) | (points >= high))).any():
            steps = _least_steps(*rules, (low - points) * ~is_pinned, (high - points) * ~is_pinned)
        for j, (k, each) in enumerate(zip(columns, variables, strict=True)):
            moved = each.from_unit(points[:, j] + steps[:, j])
            designs[:, k] = np.where(steps[:, j] == 0, designs[:, k], moved)
        return designs, np.abs(steps).max(axis=1) > 1e-15


def _stacked(columns: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    stacked = np.empty((*shape, len(columns)))
    for k, column in enumerate(columns):
        stacked[..., k] = column
    return stacked


@kernel
def _least_steps(
    slopes: np.ndarray,
    misses: np.ndarray,
    needs: np.ndarray,
    is_equality: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
) -> np.ndarray:
    """Return the shortest steps s in [least, most] with misses + slopes s = 0, or ≤ 0.

    This is Hildreth's ascent on the multipliers λ, one at a time, where s = clip(−slopesᵀ λ).
    """
    count, rules, size = slopes.shape
    steps = np.zeros((count, size))
    for i in range(count):
        free, multipliers = np.zeros(size), np.zeros(rules)
        for _ in range(_SWEEPS):
            largest = 0.0
            for rule in range(rules):
                miss, norm = misses[i, rule], 0.0
                for j in range(size):
                    miss += slopes[i, rule, j] * steps[i, j]
                    norm += slopes[i, rule, j] ** 2
                if not needs[i, rule] or norm == 0:
                    continue
                change = miss / norm if is_equality[rule] else max(miss / norm, -multipliers[rule])
                multipliers[rule] += change
                largest = max(largest, change**2 * norm)
                for j in range(size):
                    free[j] -= change * slopes[i, rule, j]
                    steps[i, j] = min(max(free[j], least[i, j]), most[i, j])
            if largest < 1e-33:
                break
    return steps
