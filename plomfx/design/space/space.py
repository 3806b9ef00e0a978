"""The set of designs that bounds, steps, choices and rules allow."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc

from plomfx.columns import Relation
from plomfx.design.space.cube import Cube
from plomfx.design.space.filling import Filling
from plomfx.design.space.region import Region
from plomfx.design.space.rules import Rule, read_rule
from plomfx.design.space.variables import Label, Labels, Range, as_written, listed
from plomfx.io.names import unknown_name
from plomfx.units import Units

MAX_VARIABLES, MAX_TEXTS, MAX_RULES = 20, 200, 100


@dataclass(frozen=True)
class DesignSpace(Cube):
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
        if (texts := sum(x.count for x in variables if isinstance(x, Labels))) > MAX_TEXTS:
            raise ValueError(f"{texts} choices of text are more than the limit of {MAX_TEXTS}")
        if len(rules) > MAX_RULES:
            raise ValueError(f"{len(rules):,} rules are more than the limit of {MAX_RULES}")
        return _checked(cls(variables, tuple(read_rule(rule, variables) for rule in rules)))

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def is_box(self) -> bool:
        """Whether it has nothing but ranges, of any numbers or of whole ones."""
        return not self.rules and all(
            isinstance(each, Range) and each.step == each.is_whole for each in self.free.values()
        )

    @cached_property
    def region(self) -> Region:
        return Region(Cube(self.variables), self.rules)

    @property
    def every(self) -> np.ndarray | None:
        """All the designs, if steps and choices leave few enough to list. A box is never listed."""
        return None if self.is_box else self.region.every

    @property
    def is_empty(self) -> bool:
        """Whether no design can be found that obeys the rules."""
        return bool(self.rules) and not len(self.region.known)

    def obeys(self, designs: np.ndarray) -> np.ndarray:
        """Return whether each design meets every rule."""
        return self.region.obeys(designs)

    def admits(self, designs: np.ndarray) -> np.ndarray:
        """Return whether each design meets the bounds, the steps, the choices and the rules."""
        slack = [
            1e-9 * x.step * (not x.is_whole) if isinstance(x, Range) else 0 for x in self.variables
        ]
        return (np.abs(self.rounded(designs) - designs) <= slack).all(axis=1) & self.obeys(designs)

    def from_unit_cube(self, points: np.ndarray) -> np.ndarray:
        """Map points to designs. A point outside the cube or the rules gives a design near it."""
        if not self.rules:
            return self.rounded(self.unrounded(points))
        designs = self.nearest(self.unrounded(np.atleast_2d(points)))
        return designs if points.ndim > 1 else designs[0]

    def nearest(self, designs: np.ndarray) -> np.ndarray:
        """Return an admitted design for each of these: itself, or one near it."""
        return self.region.nearest(designs)

    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Fill the space evenly, and put some designs on its boundary, where optima often lie."""
        if self.rules or self.every is not None:
            return self._filling.spread(count, rng)
        points = qmc.Halton(len(self.free), rng=rng).random(count)
        is_range = [isinstance(each, Range) for each in self.free.values()]
        return self.from_unit_cube(np.where(is_range, 1.1 * points - 0.05, points))

    def covering(self, size: int) -> np.ndarray:
        """Return the same designs every time: all, or about ``size`` that fill the space."""
        if self.every is not None and len(self.every) <= 2 * size:
            return self.every
        if size not in self._coverings:
            points = qmc.Halton(len(self.free), rng=0).random(size)
            designs = self.from_unit_cube(np.where(self.is_text, points, 1.2 * points - 0.1))
            if self.rules and self.every is None:
                designs = np.vstack(
                    [designs[: size // 2], self._filling.draw(size // 2, np.random.default_rng(0))]
                )
            self._coverings[size] = np.unique(designs, axis=0)
        return self._coverings[size]

    def written(self, design: Mapping[str, Any], digits: int) -> dict[str, str]:
        """Return a design's values as text that can be used as it stands.

        Steps and choices are exact. Other numbers have more than these significant digits where
        they would break a rule, or move by a hundredth of their range.
        """
        exact = self.codes(pd.DataFrame([design]))
        rounded, smooth = exact.copy(), [k for k, x in self.free.items() if x.count == np.inf]
        for count in range(digits, 18):
            rounded[0, smooth] = [float(f"{x:.{count}g}") for x in exact[0, smooth]]
            is_far = np.abs(self.to_unit_cube(rounded) - self.to_unit_cube(exact)) > 0.01
            if not is_far.any() and self.obeys(rounded)[0] >= self.obeys(exact)[0]:
                break
        values = {**design, **{self.names[k]: float(rounded[0, k]) for k in smooth}}
        return {name: as_written(value) for name, value in values.items()}

    def describe_design(self, design: Mapping[str, Any], units: Units | None = None) -> str:
        """Return the same as in "width = 2.5 mm, alloy = 'steel'"."""
        after = (units or Units()).after
        return ", ".join(
            f"{name} = {repr(text) if isinstance(design[name], str) else after(text, name)}"
            for name, text in self.written(design, 6).items()
        )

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

    @cached_property
    def _coverings(self) -> dict[int, np.ndarray]:
        return {}

    @cached_property
    def _filling(self) -> Filling:
        return Filling(self.region)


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
