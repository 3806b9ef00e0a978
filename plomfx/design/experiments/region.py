"""The problem's designs that keep a table's relations, in digits that can be set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from plomfx.columns import (
    Inequality,
    Relation,
    find_relations,
    find_sums,
    is_logarithmic,
    resolution,
)
from plomfx.design.experiments.rows import Experiments
from plomfx.design.space import DesignSpace, Labels, Range
from plomfx.io.names import listed

#: The search starts from a covering, the best rows, and as many others.
_COVERING, _KNOWN, _PARENTS, _CHILDREN = 1024, 200, 8, 192
_RADII = (0.2, 0.1, 0.05, 0.02, 0.008)
#: A variable gets at least this many values, or the second number if the table's digits give them.
_VALUES, _FEWEST_VALUES = 100, 40
_LOG_DIGITS = 3
_HOW_TO_LIFT = (
    "If that is only a habit, set keep_relations to false, and state real limits as rules"
)


@dataclass(frozen=True, eq=False)
class Region:
    rows: Experiments
    space: DesignSpace
    relations: Sequence[Relation]
    #: The table's relations that the problem's rules contradict.
    lifted: Sequence[Relation]

    @classmethod
    def of(
        cls,
        rows: Experiments,
        bounds: Mapping[str, tuple[float, float]] | None = None,
        only_sums: bool = False,
    ) -> "Region":
        """Add the table's relations and log scales to the problem, within any other bounds."""
        problem = rows.problem
        bounds = problem.bounds if bounds is None else bounds
        columns = dict(zip(problem.variables, rows.designs.T, strict=True))
        logs = [x for x in bounds if bounds[x][0] > 0 and is_logarithmic(columns[x])]
        found = _relations(rows, only_sums) if problem.keep_relations else []
        relations = _compatible(rows, found)
        try:
            space = DesignSpace.of(
                bounds,
                integers=problem.integers,
                log=[*problem.log, *logs],
                choices=problem.choices,
                steps=problem.steps,
                rules=[*problem.rules, *relations],
            )
        except ValueError as error:
            lift = f". {_HOW_TO_LIFT}" * bool(relations)
            raise ValueError(f"within the table's range and relations, {error}{lift}") from None
        return cls(rows, space, relations, [x for x in found if x not in relations])

    @classmethod
    def spanned(cls, rows: Experiments) -> "Region":
        """Keep each variable within the measured rows' range, or a bound that is just beyond it."""
        bounds = {}
        for each, column in zip(rows.problem.space.variables, rows.measured.T, strict=True):
            if not isinstance(each, Range):
                continue
            ends, count = np.array([column.min(), column.max()]), len(np.unique(column))
            if each.count == 1:
                ends[:] = each.low
            elif ends[0] > each.high or ends[1] < each.low:
                raise ValueError(
                    f"the runs do not vary {each.name!r} within its bounds {(each.low, each.high)}"
                )
            else:
                unit = each.to_unit(ends)
                is_near = np.abs(unit - [0, 1]) <= 3 * np.ptp(unit) / count * (count > 20)
                ends = each.nearest(np.where(is_near, [each.low, each.high], ends))
                if not each.step and count > 1:
                    decimals = _decimals(np.ptp(ends), column)
                    ends = np.where(is_near, ends, each.nearest(ends.round(decimals)))
            bounds[each.name] = (float(ends[0]), float(ends[1]))
        if not (region := cls.of(rows, bounds)).space.free:
            raise ValueError("the runs do not vary any variable within its bounds")
        return region

    @property
    def notices(self) -> list[str]:
        kept = f"Kept, as in every row of the table: {listed(self.relations)}. {_HOW_TO_LIFT}."
        lifted = f"In every row, but not kept, since the rules forbid it: {listed(self.lifted)}."
        return [kept] * bool(self.relations) + [lifted] * bool(self.lifted)

    def settable(self, designs: np.ndarray) -> np.ndarray:
        """Round admitted designs to few digits, and drop those that then break a rule.

        If hardly any are left, the variables of the equalities keep their digits.
        """
        rounded = designs.copy()
        for k, decimals in self._decimals.items():
            values = designs[:, k]
            if decimals is None:
                rounded[:, k] = [float(f"{x:.{_LOG_DIGITS}g}") for x in values]
            else:
                rounded[:, k] = values.round(decimals) + 0.0
        rounded = rounded.clip(*self.space.box)
        if (kept := self.space.obeys(rounded)).mean() < 0.1:
            rounded[:, self._equated] = designs[:, self._equated]
            kept = self.space.obeys(rounded)
        return rounded[kept] if kept.any() else designs

    def searched(
        self, cost: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return designs that cover the region and crowd where the cost is least, and their costs.

        ``cost`` gives a row for each criterion, of which the last counts most.
        """
        space = self.space
        designs = space.covering(_COVERING)
        if space.every is not None and len(designs) == len(space.every):
            return designs, cost(designs)
        costs = self.rows.problem.worst_sides[0] * self.rows.outputs[self.rows.is_measured, 0]
        ranked = self.rows.designs[self.rows.is_measured][costs.argsort(kind="stable")]
        known = np.vstack([ranked[:_KNOWN], rng.permutation(ranked[_KNOWN:])[:_KNOWN]])
        designs = untried(self.settable(np.vstack([designs, space.nearest(known)])), known[:0])
        costs, size = cost(designs), len(space.free)
        # A step of a variable with few values must be able to reach its next one.
        least = np.array([0.4 / each.count for each in space.free.values()])
        for radius in np.repeat(_RADII, 1 + size // 4):
            best = np.lexsort(costs)[:_PARENTS]
            parents = space.to_unit_cube(designs[best[rng.integers(len(best), size=_CHILDREN)]])
            steps = np.maximum(radius, least) * rng.standard_normal(parents.shape)
            steps *= rng.random(parents.shape) < rng.uniform(1 / size, 1, (len(parents), 1))
            points = space.with_other_texts(parents + steps, parents, 0.2, rng)
            if len(new := untried(self.settable(space.from_unit_cube(points)), designs)):
                designs, costs = np.vstack([designs, new]), np.hstack([costs, cost(new)])
        return designs, costs

    @cached_property
    def _equated(self) -> list[int]:
        """The positions of the variables that an equality names."""
        rules = [rule for rule in self.space.rules if "==" in rule.text]
        named = {name for rule in rules for name in getattr(rule, "names", ())}
        return [k for k, name in enumerate(self.space.names) if name in named]

    @cached_property
    def _decimals(self) -> dict[int, int | None]:
        """Those of each continuous variable, or None where it has significant digits instead."""
        paired = {k for rule in self.space.rules for k in getattr(rule, "columns", ())}
        free = {k: x for k, x in self.space.free.items() if x.count == np.inf and k not in paired}
        found = {k: _decimals(x.high - x.low, self.rows.designs[:, k]) for k, x in free.items()}
        # The terms of a sum can make up for each other only if they have the same step.
        finest = max((found[k] for k in self._equated if k in found), default=0)
        is_wide = {k: x.is_log and x.high > 10 * x.low for k, x in free.items()}
        return {
            k: finest if k in self._equated else None if is_wide[k] else decimals
            for k, decimals in found.items()
        }


def untried(designs: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """Return the designs that are not among the tried ones, each once and in order."""
    return designs[~_keys(np.vstack([tried, designs])).duplicated().to_numpy()[len(tried) :]]


def are_among(designs: np.ndarray, others: np.ndarray) -> np.ndarray:
    known = {row.tobytes() for row in _keys(others).to_numpy()}
    return np.array([row.tobytes() in known for row in _keys(designs).to_numpy()], bool)


def _keys(designs: np.ndarray) -> pd.DataFrame:
    """Twelve digits are compared, since a spreadsheet may have lost the others."""
    fractions, exponents = np.frexp(designs)
    return pd.DataFrame(np.ldexp(np.rint(fractions * 2.0**40), exponents) + 0.0)


def _decimals(span: float, column: np.ndarray) -> int:
    """Return the decimals for a range, which may be negative."""
    step = 10 ** np.floor(np.log10(max(span, 1e-290) / _VALUES) + 1e-9)
    typed = resolution(column) if np.isfinite(column).any() else 0
    return -round(np.log10(typed if step < typed <= span / _FEWEST_VALUES else step))


def _compatible(rows: Experiments, relations: list[Relation]) -> list[Relation]:
    """Return those that leave room within the problem's rules, which come first."""
    problem = rows.problem
    kept: list[Relation] = []

    def has_room(rules: Sequence[str | Relation]) -> bool:
        try:
            replace(problem, rules=rules)
        except ValueError:
            return False
        return True

    for relation in relations:
        strict = relation
        if isinstance(relation, Inequality):
            # With a ≥ b, the habit a ≤ b would leave only a = b.
            values = relation.values(pd.DataFrame(rows.designs, columns=problem.variables))
            strict = replace(relation, limit=relation.limit - 1e-3 * np.nanstd(values))
        if not problem.rules or has_room([*problem.rules, *kept, strict]) or not has_room([strict]):
            kept.append(relation)
    return kept


def _relations(rows: Experiments, only_sums: bool) -> list[Relation]:
    """Return those among the variables."""
    if not len(designs := np.unique(rows.designs, axis=0)):
        return []
    columns = {
        x.name: pd.Series(codes).map(dict(enumerate(x.labels))) if isinstance(x, Labels) else codes
        for x, codes in zip(rows.problem.space.variables, designs.T, strict=True)
        if not (only_sums and isinstance(x, Labels))
    }
    return list((find_sums if only_sums else find_relations)(pd.DataFrame(columns)))
