"""Objectives and constraints as a study file writes them, such as "quantile(sag, 0.95) <= 2"."""

import dataclasses
import re

import plomfx
from plomfx.design import Constraint, Statistic
from plomfx.io.names import look_up

_STATISTICS = {
    each.__name__: each
    for each in (
        plomfx.mean,
        plomfx.rms,
        plomfx.std,
        plomfx.quantile,
        plomfx.cvar,
        plomfx.exceedance,
    )
}
_CALL = re.compile(r"\s*(\w+)\s*\((.*)\)\s*")
_COMPARISON = re.compile(r"(.*\))\s*(<=?|>=?|≤|≥)(.*)")


def parse_statistic(text: str) -> Statistic:
    if not (match := _CALL.fullmatch(text)):
        raise ValueError(f"{text!r} should be like mean(NAME) or quantile(NAME, 0.95)")
    kind = look_up(_STATISTICS, match[1], "statistic")
    name, number = match[2], []
    if len(fields := dataclasses.fields(kind)) > 1:
        name, comma, last = name.rpartition(",")
        if not comma:
            raise ValueError(f"{text!r} should be {kind.__name__}(NAME, {fields[1].name})")
        number = [_number(last, text)]
    return kind(name.strip().strip("'\""), *number)


def parse_constraint(text: str) -> Constraint:
    if not (match := _COMPARISON.fullmatch(text)):
        raise ValueError(f"{text!r} should be like mean(NAME) <= 2, or have >=")
    return Constraint(parse_statistic(match[1]), _number(match[3], text), match[2][0] in "<≤")


def _number(word: str, text: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise ValueError(f"{word.strip()!r} is not a number, in {text!r}") from None
