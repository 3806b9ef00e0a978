"""What a study maps: the fields, quantiles and levels of its own statistics, or of [maps]."""

import dataclasses
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design import Constraint, Propagation, Result, Statistic
from plomfx.design.search.planner import VERIFY
from plomfx.machine import total_memory
from plomfx.runs import Run, Tally
from plomfx.runs.tallies.sketch import ENTRY_BYTES
from plomfx.studies.user import schema
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.maps.fields import Field, Level
from plomfx.studies.user.values import Evaluator, Inputs

QUANTILE = 0.95
#: Up to this many load cases have maps of their own, besides those of the worst.
MOST_CASES = 4


@dataclass(frozen=True)
class Maps:
    #: Each field, with the probabilities of its quantiles. Those of the limits come first.
    fields: Mapping[Field, Sequence[float]]
    levels: Sequence[Level]
    #: The outputs with a limit or a level that no field has at each point.
    unmapped: Sequence[str]
    #: It holds the totals, once the study has ended.
    tally: Tally


def plan_maps(
    model: Any, statistics: Sequence[Statistic | Constraint], design: Inputs | None
) -> Maps | None:
    """Have a ``FiniteElementModel`` offer the fields for its maps, unless memory is too small.

    They are of the runs at a design, or with None of those that verify an optimum.
    """
    fields, levels, unmapped = _fields_and_levels(model.content, model.typical, statistics)
    if (needed := len(fields) * model.node_count * ENTRY_BYTES) > total_memory() / 2:
        warnings.warn(
            f"there will be no maps, since they need {needed / 1e9:,.1f} GB, which is over half "
            "of this machine's memory; maps = false leaves them out",
            stacklevel=2,
        )
        return None
    model.mapped, events = list(fields), {level.key: level for level in levels}
    tally = _tally([x.title for x in fields], events, design)
    return Maps(fields, [*events.values()], unmapped, tally)


def _fields_and_levels(
    content: schema.StudyFile, typical: Inputs, statistics: Sequence[Statistic | Constraint]
) -> tuple[dict[Field, list[float]], list[Level], list[str]]:
    assert content.maps is not None
    planner, cases = _Planner(content, typical), content.cases
    quantiles: dict[Field, list[float]] = {}
    stated, unmapped = list[Level](), list[str]()
    for key, mapped in content.maps.stated.items():
        with at_key(key):
            quantiles[field := Field.of(mapped, cases)] = []
        if mapped.level is not None:
            stated.append(planner.level(field.name, {field.name: field}, field.side, mapped.level))
    levels, replaced = list(stated), {x for level in stated for x in level.fields.values()}
    for each in statistics:
        statistic = each.statistic if isinstance(each, Constraint) else each
        fields = planner.fields_under(statistic.output)
        peaks = {name: x for name, x in fields.items() if x.output.is_peak}
        for field in (peaks or fields).values():
            quantiles.setdefault(field, []).extend(_probabilities(statistic, field, fields))
        if fields and replaced.isdisjoint(peaks.values()) and (limit := _limit_of(each)):
            level = planner.level_of(statistic.output, peaks, *limit)
            levels += [level] if level else []
            unmapped += [] if level else [statistic.output]
    usual = [Field.of(schema.Output(quantity=x), cases) for x in ("von_mises", "displacement")]
    apart = cases if 1 < len(cases) <= MOST_CASES else []
    tail = next((max(p, 1 - p) for each in quantiles.values() for p in each), QUANTILE)
    for field in usual:
        quantiles.setdefault(field, [])
    for field, case in ((field, case) for field in usual for case in apart):
        quantiles.setdefault(field.in_case(case, cases), quantiles[field])
    for level in [x for x in levels if set(x.fields.values()) <= set(usual)]:
        for case in apart:
            fields = {name: x.in_case(case, cases) for name, x in level.fields.items()}
            levels.append(dataclasses.replace(level, fields=fields, case=case))
    chosen = {
        field: [*dict.fromkeys(content.maps.quantile or own or [_on_side(tail, field)])]
        for field, own in quantiles.items()
    }
    return chosen, levels, unmapped


@dataclass(frozen=True)
class _Planner:
    content: schema.StudyFile
    typical: Inputs

    def fields_under(self, name: str) -> dict[str, Field]:
        """Return the outputs in an output that are taken from a field, with their fields."""
        every = self.content.every_output
        outputs = {x: every[x] for x in self.content.rests_on(name)}
        return {name: Field.of(x, self.content.cases) for name, x in outputs.items() if x.is_field}

    def level_of(
        self, name: str, peaks: Mapping[str, Field], side: int, value: float
    ) -> Level | None:
        """Return an output's level, with the local fields in place of the ``peaks`` in it.

        Some point passes the level where the extreme does, so the side is that of large fields.
        The ratio or the difference of two peaks has no such side.
        """
        level = self.level(name, peaks, side, value)
        sides = {self._trend(level, each) for each in peaks} - {0} or {side}
        if not peaks or len(sides) > 1:
            return None
        return dataclasses.replace(level, side=sides.pop(), is_output=True)

    def _trend(self, level: Level, name: str) -> int:
        """Return 1 if the subject grows as one of its fields gets worse, and −1 if it falls."""
        known = {**self.typical, **dict.fromkeys(self.content.every_output, 1.0)}
        side = level.fields[name].side
        small, large = (level.value(known | {name: side * size}) for size in (1e-15, 1e15))
        return int(large > small) - int(large < small)

    def level(self, subject: str, fields: Mapping[str, Field], side: int, value: Any) -> Level:
        content, needed = self.content, {subject} - fields.keys()
        expressions = content.formulas(content.model).expressions
        for name in reversed(list(expressions)):
            needed |= expressions[name].names - fields.keys() if name in needed else set()
        own = {name: x for name, x in expressions.items() if name in needed}
        parameters, evaluator = content.model.parameters, Evaluator(content.labels)
        return Level(subject, fields, side, value, own, parameters, evaluator)


def _limit_of(each: Statistic | Constraint) -> tuple[int, float] | None:
    """Return the side and the level of an output, which a limit on a spread does not have."""
    statistic, side = (each.statistic, each.sign) if isinstance(each, Constraint) else (each, 1)
    if (level := getattr(statistic, "level", None)) is not None:
        return side, level
    follows_output = statistic.of_constants(np.array([2.0]))[0] == 2
    return (side, each.limit) if isinstance(each, Constraint) and follows_output else None


def _probabilities(
    statistic: Statistic, field: Field, fields: Mapping[str, Field]
) -> Iterator[float]:
    """Where an expression stands between, the quantile is that of the field's worse tail."""
    if (probability := getattr(statistic, "probability", None)) is not None:
        yield probability if statistic.output in fields else _on_side(probability, field)


def _on_side(probability: float, field: Field) -> float:
    return round(0.5 + field.side * abs(probability - 0.5), 14)


def _tally(arrays: list[str], events: Mapping[str, Level], design: Inputs | None) -> Tally:
    def follows(run: Run) -> bool:
        return run.fidelity == 0 and (
            run.stage == VERIFY if design is None else run.design == design
        )

    def chosen(result: Result | Propagation) -> pd.DataFrame:
        if isinstance(result, Propagation):
            return result.runs
        runs, values = result.runs, pd.Series(result.design, dtype=object)
        return runs[(runs["stage"] == VERIFY) & (runs[values.index] == values).all(axis=1)]

    return Tally(arrays, events, follows, chosen)
