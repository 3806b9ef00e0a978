"""The set of designs that bounds, steps, choices and rules allow."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import qmc

from plomfx.columns import Relation
from plomfx.design.space.features import Features
from plomfx.design.space.filling import far_apart, walk
from plomfx.design.space.projection import Projection
from plomfx.design.space.rules import MAX_RULES, Combinations, Rule, holds, read_rule
from plomfx.design.space.variables import Label, Labels, Range, Variable, listed
from plomfx.expressions import Expression, Junction
from plomfx.io.names import unknown_name

MAX_VARIABLES = 20
#: With at most this many combinations of steps and choices, every one is looked at.
_MOST_LISTED = 100_000
#: The points from which designs that obey the rules are sought, at first and at most.
_FIRST_TRIALS, _MOST_TRIALS = 1024, 8192
_WALKERS = 512
#: Where the rules leave this share of the cube, random points find the designs.
_ROOMY = 0.02


@dataclass(frozen=True)
class DesignSpace:
    """A design is a row of numbers in the user's units, where a text stands as its position.

    The unit cube has an axis for each variable that is not fixed.
    """

    variables: tuple[Variable, ...]
    rules: tuple[Rule, ...] = ()

    @classmethod
    def of(
        cls,
        bounds: Mapping[str, tuple[float, float]],
        *,
        integers: Sequence[str] = (),
        log: Sequence[str] = (),
        choices: Mapping[str, Sequence[Label]] | None = None,
        steps: Mapping[str, float] | None = None,
        rules: Sequence[str | Relation] = (),
    ) -> "DesignSpace":
        """Check the arguments of :class:`plomfx.DesignProblem`, and that they leave a design."""
        choices, steps = choices or {}, steps or {}
        for name in (name for name in choices if name in (*bounds, *integers, *steps)):
            raise ValueError(f"{name!r} has choices, so it takes no bounds, integers or steps")
        for name in (x for x in (*integers, *log, *steps) if x not in (*bounds, *choices)):
            raise ValueError(unknown_name("variable", name, [*bounds, *choices]))
        variables = (
            *(
                Range.checked(name, ends, name in log, steps.get(name), name in integers)
                for name, ends in bounds.items()
            ),
            *(listed(name, labels, name in log) for name, labels in choices.items()),
        )
        if (free := sum(each.count > 1 for each in variables)) > MAX_VARIABLES:
            raise ValueError(
                f"bounds and choices must name 1 to {MAX_VARIABLES} variables, not {free}"
            )
        if len(rules) > MAX_RULES:
            raise ValueError(f"{len(rules):,} rules are more than the limit of {MAX_RULES}")
        return _checked(cls(variables, tuple(read_rule(rule, variables) for rule in rules)))

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.variables]

    @property
    def ruled(self) -> set[str]:
        """The variables that written rules name."""
        return {name for x in self.rules if isinstance(x, Expression) for name in x.names}

    @cached_property
    def free(self) -> dict[int, Variable]:
        """The variables that are not fixed, by their positions in a design."""
        return {k: each for k, each in enumerate(self.variables) if each.count > 1}

    @cached_property
    def is_text(self) -> np.ndarray:
        """Whether each axis of the unit cube is a choice among texts, and so has no order."""
        return np.array([isinstance(each, Labels) for each in self.free.values()], dtype=bool)

    @cached_property
    def is_box(self) -> bool:
        """Whether it has nothing but ranges, of any numbers or of whole ones."""
        return not self.rules and all(
            isinstance(each, Range) and each.step == each.is_whole for each in self.free.values()
        )

    @property
    def box(self) -> np.ndarray:
        """The least and the greatest value of each variable, with shape (2, variables)."""
        return np.array([(each.low, each.high) for each in self.variables], dtype=float).T

    @cached_property
    def every(self) -> np.ndarray | None:
        """All the designs, if steps and choices leave few enough to list."""
        if self.is_box or math.prod(each.count for each in self.variables) > _MOST_LISTED:
            return None
        axes = [
            each.at(np.arange(each.count)) if each.count > 1 else [each.low]
            for each in self.variables
        ]
        designs = pd.MultiIndex.from_product(axes).to_frame().to_numpy(float)
        return designs[self.obeys(designs)]

    @property
    def is_empty(self) -> bool:
        """Whether no design can be found that obeys the rules."""
        return bool(self.rules) and not len(self._known)

    def obeys(self, designs: np.ndarray) -> np.ndarray:
        """Return whether each design meets every rule."""
        found = np.ones(len(designs), dtype=bool)
        for rule in self.rules:
            found &= holds(rule, self.variables, designs)
        return found

    def admits(self, designs: np.ndarray) -> np.ndarray:
        """Return whether each design meets the bounds, the steps, the choices and the rules."""
        slack = [
            1e-9 * x.step * (not x.is_whole) if isinstance(x, Range) else 0 for x in self.variables
        ]
        return (np.abs(self.rounded(designs) - designs) <= slack).all(axis=1) & self.obeys(designs)

    def rounded(self, designs: np.ndarray) -> np.ndarray:
        """Return the nearest values that each variable can take, whatever the rules say."""
        columns = [each.nearest(designs[..., k]) for k, each in enumerate(self.variables)]
        return np.stack(columns, axis=-1)

    def to_unit_cube(self, designs: np.ndarray) -> np.ndarray:
        return np.stack([each.to_unit(designs[..., k]) for k, each in self.free.items()], axis=-1)

    def from_unit_cube(self, points: np.ndarray) -> np.ndarray:
        """Map points to designs. A point outside the cube or the rules gives a design near it."""
        if not self.rules:
            return self.rounded(self._unrounded(points))
        designs = self.nearest(self._unrounded(np.atleast_2d(points)))
        return designs if points.ndim > 1 else designs[0]

    def nearest(self, designs: np.ndarray) -> np.ndarray:
        """Return an admitted design for each of these: itself, or one near it."""
        found = self.rounded(designs) if self.every is not None else self._repaired(designs)
        if (is_lost := ~self.obeys(found)).any():
            lost = self._features.unit(designs[is_lost].clip(*self.box))
            found[is_lost] = self._known[self._tree.query(lost)[1]]
        return found

    def balanced(self, designs: np.ndarray, held: Sequence[int]) -> np.ndarray:
        """Meet the rules' equalities, as far as the variables at other positions than these can."""
        return self._project(designs, held, inequalities=False)

    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Fill the space evenly, and put some designs on its boundary, where optima often lie."""
        if self.every is not None:
            some = rng.permutation(self.every)[: 3 * count]
            order = far_apart(self._features.unit(some), min(count, len(some)))
            return some[np.resize(order, count)]
        if not self.rules:
            points = qmc.Halton(len(self.free), rng=rng).random(count)
            is_range = [isinstance(each, Range) for each in self.free.values()]
            return self.from_unit_cube(np.where(is_range, 1.1 * points - 0.05, points))
        some = np.vstack([self._inner(3 * count, rng), rng.choice(self._known, count // 6)])
        some = rng.permutation(some)
        return some[far_apart(self._features.unit(some), count)]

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

    def covering(self, size: int) -> np.ndarray:
        """Return the same designs every time: all, or about ``size`` that fill the space."""
        if self.every is not None and len(self.every) <= 2 * size:
            return self.every
        if size not in self._coverings:
            points = qmc.Halton(len(self.free), rng=0).random(size)
            designs = self.from_unit_cube(np.where(self.is_text, points, 1.2 * points - 0.1))
            if self.rules and self.every is None:
                designs = np.vstack(
                    [designs[: size // 2], self._inner(size // 2, np.random.default_rng(0))]
                )
            self._coverings[size] = np.unique(designs, axis=0)
        return self._coverings[size]

    def named(self, design: np.ndarray) -> dict[str, Any]:
        """Return a design as a model receives it."""
        return {
            x.name: x.label(code) for x, code in zip(self.variables, design.tolist(), strict=True)
        }

    def codes(self, table: pd.DataFrame) -> np.ndarray:
        """Return a table's designs, with NaN for a gap and for a text that is no choice."""
        return np.column_stack([each.codes(table[each.name]) for each in self.variables])

    def describe(self) -> dict[str, Any]:
        """Return the space as plain data, with only the kinds of entry that it has."""
        ranges = [each for each in self.variables if isinstance(each, Range)]
        entries = {
            "integers": [x.name for x in ranges if x.is_whole],
            "log": [x.name for x in self.variables if x.is_log],
            "choices": {x.name: list(x.labels) for x in self.variables if not isinstance(x, Range)},
            "steps": {x.name: x.step for x in ranges if x.step != x.is_whole},
            "rules": [rule.text for rule in self.rules],
        }
        bounds = {x.name: [x.low, x.high] for x in ranges}
        return {"bounds": bounds} | {key: value for key, value in entries.items() if value}

    def _unrounded(self, points: np.ndarray) -> np.ndarray:
        if points.shape[-1] != len(self.free):
            raise ValueError(f"points need {len(self.free)} coordinates, not {points.shape[-1]}")
        designs = np.tile(self.box[0], (*points.shape[:-1], 1))
        for axis, (k, each) in enumerate(self.free.items()):
            designs[..., k] = each.from_unit(points[..., axis])
        return designs

    def _repaired(self, designs: np.ndarray) -> np.ndarray:
        """Move designs onto the rules, and round one variable at a time as the others make up."""
        found = self.rounded(designs)
        if not len(rows := np.flatnonzero(~self.obeys(found))):
            return found
        moved, held = self._paired(designs[rows].clip(*self.box))
        moved = self._project(moved, held)
        for k in (k for k in self._project.columns if k not in held):
            if (each := self.variables[k]).count == np.inf:
                continue
            held, places = [*held, k], each.place(moved[:, k])
            before, nearest = moved.copy(), np.rint(places)
            moved[:, k] = each.at(nearest)
            moved = self._project(moved, held)
            if len(again := np.flatnonzero(~self.obeys(moved))):
                before[:, k] = each.at(nearest + np.where(places > nearest, 1, -1))
                other = self._project(before[again], held)
                moved[again[self.obeys(other)]] = other[self.obeys(other)]
        # Newton's method leaves 1e-17 where a rule asks for 0.
        moved = self.rounded(moved)
        tidy = moved.copy()
        for k in (k for k in self._project.columns if k not in held):
            if not (each := self.variables[k]).is_log:
                decimals = 13 - math.ceil(math.log10(max(-each.low, each.high)))
                tidy[:, k] = each.nearest(moved[:, k].round(decimals) + 0.0)
        found[rows] = np.where(self.obeys(tidy)[:, None], tidy, moved)
        return found

    def _paired(self, designs: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """Return the designs with listed combinations, and the positions that those decide."""
        held: list[int] = []
        for rule in (rule for rule in self.rules if isinstance(rule, Combinations)):
            designs, held = rule.nearest(self.variables, designs), [*held, *rule.columns]
        return designs, held

    def _inner(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw designs evenly: by rejection if the rules leave much, and otherwise by a walk."""
        if self._least_share < _ROOMY:
            return self.nearest(self._walk(self._walkers, 10, rng, count))
        sequence, found = qmc.Halton(len(self.free), rng=rng), self._known[:0]
        while len(found) < count:
            designs = self.rounded(self._unrounded(sequence.random(4 * count + 64)))
            found = np.vstack([found, designs[self.obeys(designs)]])
        return found[:count]

    @cached_property
    def _least_share(self) -> float:
        """The share of the cube that obeys the rules, for the text that has least but some."""
        points = qmc.Halton(len(self.free), rng=0).random(_FIRST_TRIALS)
        obeys = self.obeys(designs := self.rounded(self._unrounded(points)))
        texts = [k for k, each in self.free.items() if isinstance(each, Labels)]
        own = [designs[:, k] == code for k in texts for code in np.unique(self._known[:, k])]
        return min(obeys[rows].mean() for rows in [slice(None), *own])

    def _walk(
        self, start: np.ndarray, steps: int, rng: np.random.Generator, count: int, shrink: int = 0
    ) -> np.ndarray:
        held = self._paired(start[:1])[1]
        is_still = self.is_text | np.isin(list(self.free), held)

        def settle(points: np.ndarray, before: np.ndarray) -> np.ndarray:
            designs = self._unrounded(points)
            designs[:, held] = before[:, held]
            designs = self.balanced(designs, held)
            return np.where(self.obeys(designs)[:, None], designs, before)

        designs = start[np.resize(rng.permutation(len(start)), max(count, 32))]
        return walk(designs, self.to_unit_cube, settle, is_still, steps, shrink, rng)

    @cached_property
    def _project(self) -> Projection:
        conditions: tuple[Any, ...] = tuple(x.root for x in self.rules if isinstance(x, Expression))
        return Projection.of(self.variables, Junction(True, conditions), self.ruled)

    @cached_property
    def _features(self) -> Features:
        return Features.of(self.variables)

    @cached_property
    def _known(self) -> np.ndarray:
        """Some designs that obey the rules. There are none only if none could be found."""
        if self.every is not None:
            return self.every
        sequence = qmc.Halton(len(self.free), rng=0)
        for count in _FIRST_TRIALS, _MOST_TRIALS:
            designs = self._repaired(self._unrounded(sequence.random(count)))
            if len(designs := designs[self.obeys(designs)]) >= _FIRST_TRIALS / 32:
                break
        return designs

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._features.unit(self._known))

    @cached_property
    def _walkers(self) -> np.ndarray:
        """Points that lie evenly within the rules, and not yet on the steps."""
        steps, rng = 30 + 10 * len(self.free), np.random.default_rng(0)
        return self._walk(self._known, steps, rng, _WALKERS, shrink=len(self.free))

    @cached_property
    def _coverings(self) -> dict[int, np.ndarray]:
        return {}


@functools.lru_cache(maxsize=16)
def _checked(space: DesignSpace) -> DesignSpace:
    """Refuse rules that leave no design. Equal spaces share what is worked out about them."""
    if not space.is_empty:
        return space
    culprits = list(space.rules)
    for rule in space.rules if len(space.rules) <= 8 else ():
        others = tuple(each for each in culprits if each is not rule)
        if others and DesignSpace(space.variables, others).is_empty:
            culprits = list(others)
    texts = " and ".join(f"{rule.text!r:.80}" for rule in culprits[:8])
    cause = "there is no design" if space.every is not None else "no design was found"
    raise ValueError(
        f"{cause} within the bounds, steps and choices that meets the "
        f"rule{'s' * (len(culprits) > 1)} {texts}{' and the others' * (len(culprits) > 8)}"
    )
