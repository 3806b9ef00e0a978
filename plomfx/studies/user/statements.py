"""Objectives and constraints as a study file writes them, such as "quantile(sag, 0.95) <= 2"."""

import inspect
import re

from plomfx.design import STATISTICS, Constraint, Statistic
from plomfx.io.names import look_up

_CALL = re.compile(r"\s*(\w+)\s*\((.*)\)\s*")
_WHOLE = re.compile(r"\s*-?[0-9]{1,15}\s*")
_COMPARISON = re.compile(r"(.*\))\s*(<=?|>=?|≤|≥)(.*)")
_BARE = re.compile(r"(\s*[^\W\d][^()<>≤≥]*)(<=?|>=?|≤|≥)([^()<>≤≥]*)")


def parse_statistic(text: str) -> Statistic:
    if not (match := _CALL.fullmatch(text)):
        raise ValueError(f"{text!r} should be like mean(NAME) or quantile(NAME, 0.95)")
    kind = look_up(STATISTICS, match[1], "statistic")
    parameters = list(inspect.signature(kind).parameters)[1:]
    name, *numbers = match[2].rsplit(",", len(parameters))
    if len(numbers) < len(parameters):
        raise ValueError(f"{text!r} should be {match[1]}(NAME, {', '.join(parameters)})")
    # A whole number is shown as it was written.
    values = (int(x) if _WHOLE.fullmatch(x) else _number(x, text) for x in numbers)
    return kind(name.strip().strip("'\""), *values)


def parse_constraint(text: str) -> Constraint:
    if bare := _BARE.fullmatch(text):
        name, sign, limit = (x.strip() for x in bare.groups())
        level = 0.95 if sign[0] in "<≤" else 0.05
        raise ValueError(
            f"{text!r} needs a statistic, as in 'mean({name}) {sign} {limit}' or "
            f"'quantile({name}, {level}) {sign} {limit}'"
        )
    if not (match := _COMPARISON.fullmatch(text)):
        raise ValueError(f"{text!r} should be like mean(NAME) <= 2, or have >=")
    return Constraint(parse_statistic(match[1]), _number(match[3], text), match[2][0] in "<≤")


def _number(word: str, text: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise ValueError(f"{word.strip()!r} is not a number, in {text!r}") from None
