"""The fields that are mapped, and the levels whose probability is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plomfx.expressions import Expression
from plomfx.io.names import find_name, unknown_name
from plomfx.runs.tallies.offers import Offer
from plomfx.studies.user import schema
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.values import Evaluator, Inputs

#: An output's reach is this at the points of its place, 1 at other points where its limit means
#: something, and 0 elsewhere.
IN_PLACE = 2
#: Whether a level is passed anywhere in its place, and whether the map fails to give the output.
ANYWHERE, STRAYS = -2, -1
#: A map averages stresses across the border of a region, so it may differ from a peak by this.
_SLACK = 0.03
_WORDS = {"max": "largest", "min": "least", "furthest": "furthest from zero"}


def reach_name(output: schema.Output) -> str:
    """Return the name of an output's reach, in the frame of a run's fields."""
    return f"reach of {output.quantity} on {output.on}"


@dataclass(frozen=True)
class Field:
    """A quantity at each point of the body. Outputs that differ only in their place share one."""

    #: Such as "stress 22", with its axes.
    noun: str
    #: Whether its sign is dropped.
    is_size: bool
    #: The load case, or else the ``Output.rule`` that takes one of several. A lone case has none.
    case: str
    rule: str
    output: schema.Output = field(compare=False)

    @classmethod
    def of(cls, output: schema.Output, cases: list[str]) -> "Field":
        if (case := find_name(output.case, cases) if output.case else "") is None:
            raise ValueError(unknown_name("load case", str(output.case), filter(None, cases)))
        noun, axes, is_size = output.noun, output.orientation, output.rule == "size"
        if axes:
            noun += " in " + ("the material's axes" if isinstance(axes, str) else axes.describe())
        if len(cases) == 1:
            return cls(noun, is_size, "", "", output)
        return cls(noun, is_size, case, "" if case else output.rule, output)

    def in_case(self, case: str, cases: list[str]) -> "Field":
        return Field.of(self.output.model_copy(update={"case": case}), cases)

    @property
    def side(self) -> int:
        """−1 if its least values are the worst, and otherwise 1."""
        return -1 if self.output.rule == "min" else 1

    @property
    def quantity(self) -> str:
        return "size of " * self.is_size + self.noun

    @property
    def title(self) -> str:
        """It tells the field from any other."""
        if self.rule:
            return f"{self.quantity}, {_WORDS.get(self.rule, 'largest')} of the cases"
        return self.quantity + f", case {self.case}" * bool(self.case)

    @property
    def name(self) -> str:
        """Such as "von_mises" or "stress_22_size_pull", for ParaView."""
        output, rule = self.output, self.rule if self.rule in ("min", "furthest") else ""
        words = [output.quantity, output.component, output.orientation and "turned"]
        return plain_name(*words, "size" * self.is_size, rule, self.case)


@dataclass(frozen=True)
class Level:
    """That a field passes a level, or an expression does with fields in place of its outputs.

    As an event of a tally, it has an entry for each point, and then ``ANYWHERE`` and ``STRAYS``.
    """

    #: The output, and the field that stands for each output that it rests on.
    subject: str
    fields: Mapping[str, Field]
    #: 1 for above the level, and −1 for below it.
    side: int
    level: float | str
    #: Those that lead to the subject, in order.
    expressions: Mapping[str, Expression]
    parameters: Inputs
    evaluator: Evaluator
    #: The load case, where the fields are those of each case in turn.
    case: str = ""
    #: Whether the subject is an output of the study, and not just a field that [maps] names.
    is_output: bool = False

    def __call__(self, offer: Offer, values: Mapping[str, Any]) -> np.ndarray:
        known, reach = {**self.parameters, **values}, self.reach(offer.frame)
        with at_key("maps: level"):
            level = self.evaluator.number(self.level, known)
        for name, each in self.fields.items():
            is_within = self._reach_of(each, offer.frame) > 0
            known[name] = np.where(is_within, offer.arrays[each.title].astype(float), 0)
        local = self.side * self.value(known)
        passes = (local > self.side * level) & (reach > 0)
        if self.case or not self.is_output:
            return np.append(passes, [passes[reach == IN_PLACE].any(), False])
        worst = np.where((reach == IN_PLACE) & ~np.isnan(local), local, -np.inf).argmax()
        own = values[self.subject]
        return np.append(passes, [self.side * (own - level) > 0, self._strays(known, worst, own)])

    def _strays(self, known: Mapping[str, Any], point: np.intp, own: float) -> bool:
        """Return whether the expression at its worst point is not the run's output."""
        if not self.expressions:
            return False
        at_point = {name: known[name][point] for name in self.fields}
        changes = {name: _SLACK * x.side * abs(at_point[name]) for name, x in self.fields.items()}
        ends = [
            self.value(
                {**known, **{name: x + sign * changes[name] for name, x in at_point.items()}}
            )
            for sign in (-1, 0, 1)
        ]
        return not min(ends) <= own <= max(ends)

    def value(self, known: Mapping[str, Any]) -> Any:
        known = dict(known)
        for name, expression in self.expressions.items():
            known[name] = expression(known)
        return known[self.subject]

    def reach(self, frame: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.max([self._reach_of(x, frame) for x in self.fields.values()], axis=0)

    def _reach_of(self, each: Field, frame: Mapping[str, np.ndarray]) -> np.ndarray:
        """Of several outputs, each may have its own strength, so each keeps to its place."""
        if each.output.on is None:
            return np.full(len(frame["points"]), IN_PLACE, np.int8)
        reach = frame[reach_name(each.output)]
        return reach if len(self.fields) == 1 else reach * (reach == IN_PLACE)

    @property
    def key(self) -> str:
        """All that it depends on, but for the tables that a store knows its model by."""
        fields = [(x.title, str(x.output.on)) for x in self.fields.values()]
        return f"{self.title}, of {fields}, with {dict(self.parameters)}, {self.is_output}"

    @property
    def title(self) -> str:
        level = self.level if isinstance(self.level, str) else f"{self.level:.12g}"
        condition = f"{self.subject} {'>' if self.side > 0 else '<'} {level}"
        return condition + f", case {self.case}" * bool(self.case)

    @property
    def name(self) -> str:
        """Such as "probability_ratio_above_1", for ParaView."""
        title = self.title.replace(" > ", " above ", 1).replace(" < ", " below ", 1)
        return plain_name("probability", title.replace(", case ", " "))


def plain_name(*words: object) -> str:
    return re.sub(r"[^\w.-]+", "_", " ".join(map(str, filter(None, words)))).strip("_")
