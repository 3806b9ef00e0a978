"""Interval arithmetic: the values that an expression can take, where its inputs lie in ranges."""

import ast
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from plomfx.expressions import Comparison, Condition, Expression, Junction, Number


class Range(NamedTuple):
    """Each may be an array, with an item for each box of the inputs."""

    low: Any
    high: Any
    #: Whether the value may jump or kink within the box.
    is_broken: Any = False


def range_of(expression: Expression, given: Mapping[str, Any]) -> Range:
    """Return bounds that hold wherever it is defined. Each input is a ``Range``, or one value."""
    assert isinstance(expression.root, Number)
    with np.errstate(all="ignore"):
        return _number(expression.root, given)


def _number(node: Number, given: Mapping[str, Any]) -> Range:
    if not node.operands:
        value = node(given)
        return value if isinstance(value, Range) else Range(*np.full(2, value, dtype=float))
    if node.head is np.where:
        options = (_number(x, given) for x in node.operands[1:])
        return _choice(*_truth(node.operands[0], given), *options)
    operands = [_number(x, given) for x in node.operands]
    if all(np.ndim(x.low) == 0 and x.low == x.high for x in operands):
        return Range(*[node.head(*(x.low for x in operands))] * 2)
    rule = _RULES.get(node.head, functools.partial(_monotone, node.head))
    low, high, is_broken = rule(*operands)
    is_broken = functools.reduce(np.logical_or, [x.is_broken for x in operands], is_broken)
    low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    return Range(low, high, is_broken & (low < high))


def _truth(condition: Condition, given: Mapping[str, Any]) -> tuple[Any, Any]:
    """Tell where a condition holds all over the box, and where it may hold in some of it."""
    if isinstance(condition, Junction):
        join = np.logical_and if condition.needs_all else np.logical_or
        must, may = zip(*(_truth(part, given) for part in condition.parts), strict=True)
        return functools.reduce(join, must), functools.reduce(join, may)
    if not isinstance(condition, Comparison):
        return (condition(given),) * 2
    left, right = _number(condition.left, given), _number(condition.right, given)
    # Comparisons allow for round-off, so each is asked at the ends of the ranges.
    compare = Comparison(condition.kind, Number("a"), Number("b"))
    at_least = compare({"a": left.low, "b": right.high})
    at_most = compare({"a": left.high, "b": right.low})
    must, may = at_least & at_most, at_least | at_most
    may_meet = (left.low < right.high) & (right.low < left.high)
    if condition.kind is ast.Eq:
        return must, may | may_meet
    if condition.kind is ast.NotEq:
        return must & ~may_meet, may
    return must, may


def _choice(must: Any, may: Any, one: Range, other: Range) -> Range:
    low, high = np.minimum(one.low, other.low), np.maximum(one.high, other.high)
    options = zip(one, (low, high, low < high), other, strict=True)
    return Range(*(np.where(must, a, np.where(may, both, b)) for a, both, b in options))


def _hull(*values: Any) -> Range:
    return Range(functools.reduce(np.fmin, values), functools.reduce(np.fmax, values))


def _monotone(function: Callable[..., Any], *operands: Range) -> Range:
    """Of a function that only rises or only falls with each operand, within its domain."""
    ends: list[list[Any]] = [[]]
    for x in operands:
        ends = [[*some, end] for some in ends for end in (x.low, x.high)]
    if domain := _DOMAINS.get(function):
        ends = [[np.clip(end, *domain)] for (end,) in ends]
    return _hull(*(function(*some) for some in ends))


def _size(x: Range) -> Range:
    return Range(np.abs(np.clip(0, x.low, x.high)), np.maximum(-x.low, x.high), _has(x, 0))


def _has(x: Range, value: float) -> Any:
    return (x.low < value) & (value < x.high)


def _unless(is_wild: Any, tame: Range, limit: float = np.inf) -> Range:
    return Range(np.where(is_wild, -limit, tame.low), np.where(is_wild, limit, tame.high), is_wild)


def _quotient(x: Range, y: Range) -> Range:
    return _unless((y.low <= 0) & (y.high >= 0), _monotone(np.divide, x, y))


def _power(x: Range, y: Range) -> Range:
    is_whole = (y.low == y.high) & (y.low % 1 == 0)
    x = Range(*(np.where(is_whole, end, np.maximum(end, 0)) for end in x[:2]))
    found = _hull(*_monotone(np.power, x, y)[:2], np.power(np.clip(0, x.low, x.high), y.low))
    return _unless((x.low < 0) & (x.high >= 0) & (y.low < 0), found)


def _steps(function: Callable[..., Any], x: Range) -> Range:
    return Range(low := function(x.low), high := function(x.high), low < high)


def _remainder(x: Range, y: Range) -> Range:
    steps = _steps(np.floor, _quotient(x, y))
    smooth = _monotone(np.subtract, x, _monotone(np.multiply, y, steps))
    return _choice(
        steps.is_broken, steps.is_broken, _hull(0, *y[:2])._replace(is_broken=True), smooth
    )


def _passes(x: Range, angle: float, period: float) -> Any:
    return np.floor((x.low - angle) / period) < np.floor((x.high - angle) / period)


def _wave(function: Callable[..., Any], crest: float, x: Range) -> Range:
    low, high, _ = _monotone(function, x)
    has_trough, has_crest = (_passes(x, angle, 2 * np.pi) for angle in (crest + np.pi, crest))
    return Range(np.where(has_trough, -1, low), np.where(has_crest, 1, high))


def _extreme(function: Callable[..., Any], x: Range, y: Range) -> Range:
    may_cross = (x.low < y.high) & (y.low < x.high)
    return Range(function(x.low, y.low), function(x.high, y.high), may_cross)


def _angle(y: Range, x: Range) -> Range:
    return _unless((x.low <= 0) & (y.low < 0) & (y.high >= 0), _monotone(np.arctan2, y, x), np.pi)


_DOMAINS: dict[Any, tuple[float, float]] = {
    **dict.fromkeys((np.sqrt, np.log, np.log10), (0, np.inf)),
    **dict.fromkeys((np.arcsin, np.arccos), (-1, 1)),
}
#: Every other function is monotone.
_RULES: dict[Any, Callable[..., Range]] = {
    np.abs: _size,
    np.hypot: lambda x, y: _monotone(np.hypot, _size(x), _size(y)),
    np.divide: _quotient,
    np.power: _power,
    np.floor: functools.partial(_steps, np.floor),
    np.ceil: functools.partial(_steps, np.ceil),
    np.floor_divide: lambda x, y: _steps(np.floor, _quotient(x, y)),
    np.mod: _remainder,
    np.sin: functools.partial(_wave, np.sin, np.pi / 2),
    np.cos: functools.partial(_wave, np.cos, 0),
    np.tan: lambda x: _unless(_passes(x, np.pi / 2, np.pi), _monotone(np.tan, x)),
    np.minimum: functools.partial(_extreme, np.minimum),
    np.maximum: functools.partial(_extreme, np.maximum),
    np.arctan2: _angle,
}
