"""Users' arithmetic and conditions, evaluated over arrays. Only what is listed here can be used.

Every number is a float, so a power that is too large is infinite at once, and costs nothing.
"""

import ast
import functools
import keyword
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plomfx.io.names import find_name, unknown_name

MAX_CHARACTERS, MAX_DEPTH = 2000, 100
#: A condition inside a number doubles the work of evaluating it, so few may be nested.
_MOST_INNER_CONDITIONS = 3
#: Two sides are equal if they differ by this share of their terms' sizes. An inequality allows
#: only for round-off.
EQUALITY_TOLERANCE, ROUND_OFF = 1e-9, 1e-14

Values = Mapping[str, Any]

_CONSTANTS = {"pi": np.pi, "true": 1.0, "false": 0.0}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    **{name: getattr(np, name) for name in ("abs", "sqrt", "exp", "log", "log10", "hypot")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "radians", "floor", "ceil")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2")},
    "min": np.minimum,
    "max": np.maximum,
}
_OPPOSITES: dict[type, type] = {ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Eq: ast.NotEq}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_SYMBOLS = {"^": "**", "=": "==", "≤": "<=", "≥": ">=", "≠": "!=", "×": "*", "−": "-", "\n": " "}
_TOKEN = re.compile(
    r"""(?P<text>"[^"]*"|'[^']*')|`(?P<quoted>[^`]*)`|[\d.]+(?:[eE][-+]?\d+)?|[<>=!]="""
    r"|(?P<word>[^\W\d]\w*)(?P<call>\s*\()?|.",
    re.DOTALL,
)
_LOGIC = ("and", "or", "not", "in", "if", "else")


@dataclass(frozen=True)
class Number:
    """A function of other numbers. With no operands, it is an input's name or a constant."""

    head: Any
    operands: tuple[Any, ...] = ()

    def __call__(self, values: Values) -> Any:
        if self.operands:
            return self.head(*(operand(values) for operand in self.operands))
        return values[self.head] if isinstance(self.head, str) else self.head

    @property
    def is_extreme(self) -> bool:
        """Whether it is the largest or the least of its operands."""
        return self.head in (np.minimum, np.maximum)

    def size(self, values: Values) -> Any:
        """Return the sum of its terms' magnitudes, which its round-off is in proportion to."""
        if self.head in (np.add, np.subtract, np.negative, np.abs):
            return sum(operand.size(values) for operand in self.operands)
        if self.head is np.multiply:
            return self.operands[0].size(values) * self.operands[1].size(values)
        if self.head is np.divide:
            return self.operands[0].size(values) / np.abs(self.operands[1](values))
        return np.abs(self(values))


@dataclass(frozen=True)
class Comparison:
    """``left`` is below, at most, equal to or other than ``right``, by the ``kind`` of ``ast``."""

    kind: type
    left: Number
    right: Number

    def gap(self, values: Values) -> tuple[Any, Any]:
        """Return left − right, and the size of the terms in that."""
        size = self.left.size(values) + self.right.size(values)
        return self.left(values) - self.right(values), np.where(size < np.inf, size, 0)

    def __call__(self, values: Values) -> Any:
        gap, size = self.gap(values)
        if self.kind is ast.Eq:
            return np.abs(gap) <= EQUALITY_TOLERANCE * size
        if self.kind is ast.NotEq:
            return np.abs(gap) > EQUALITY_TOLERANCE * size
        return gap <= ROUND_OFF * size if self.kind is ast.LtE else gap < -ROUND_OFF * size


@dataclass(frozen=True)
class Match:
    """An input of text is, or is not, a label or another such input."""

    name: str
    other: str
    is_label: bool
    is_same: bool

    def __call__(self, values: Values) -> Any:
        other = self.other if self.is_label else values[self.other]
        return np.equal(values[self.name] == other, self.is_same)


@dataclass(frozen=True)
class Junction:
    """All of some conditions, or any of them."""

    needs_all: bool
    parts: tuple["Condition", ...]

    def __call__(self, values: Values) -> Any:
        join = np.logical_and if self.needs_all else np.logical_or
        return functools.reduce(join, (part(values) for part in self.parts))


Condition = Comparison | Match | Junction


@dataclass(frozen=True)
class Expression:
    """Call it with a number, a label or an array for each of its ``names``.

    A name with spaces or signs stands between backticks. Arithmetic that is undefined gives NaN,
    and a comparison with that is false.
    """

    text: str
    names: frozenset[str]
    root: Number | Condition

    @classmethod
    def number(
        cls, text: str, names: Collection[str], labels: Mapping[str, Sequence[str]] | None = None
    ) -> "Expression":
        """Read arithmetic. ``labels`` has the values of those of the ``names`` that are text."""
        reader = _Reader(text, names, labels or {})
        return cls(text, frozenset(reader.used), reader.number(reader.tree))

    @classmethod
    def condition(
        cls, text: str, names: Collection[str], labels: Mapping[str, Sequence[str]] | None = None
    ) -> "Expression":
        """Read comparisons, which may be chained, and joined by and, or, not and if."""
        reader = _Reader(text, names, labels or {})
        if isinstance(reader.tree, ast.BinOp | ast.Call | ast.Constant):
            raise ValueError("it compares nothing; write it like depth <= 2 * width")
        return cls(text, frozenset(reader.used), reader.condition(reader.tree))

    def __call__(self, values: Values) -> Any:
        numbers = {x: values[x] for x in self.names}
        numbers |= {x: 1.0 * y for x, y in numbers.items() if np.asarray(y).dtype.kind in "biu"}
        with np.errstate(all="ignore"):
            return self.root(numbers)


def words_in(text: str) -> list[str]:
    """Return all in a text that could be a name."""
    tokens = (x for x in _TOKEN.finditer(text[:MAX_CHARACTERS]) if not x["call"])
    words = (token["word"] or token["quoted"] for token in tokens)
    return [word for word in words if word and word.lower() not in _LOGIC]


def with_numbers(text: str, numbers: Mapping[str, float], others: Collection[str]) -> str:
    """Put these numbers in the place of their names. The ``others`` are names that stay."""
    texts = {name: repr(number).removesuffix(".0") for name, number in numbers.items()}
    return with_texts(text, {k: f"({x})" if x[0] == "-" else x for k, x in texts.items()}, others)


def with_texts(text: str, texts: Mapping[str, str], others: Collection[str]) -> str:
    """Likewise, put these texts in the place of their names."""

    def replace(token: re.Match[str]) -> str:
        name = find_name(token["word"] or token["quoted"] or "", dict.fromkeys([*others, *texts]))
        return token[0] if name is None or token["call"] else texts.get(name, token[0])

    return _TOKEN.sub(replace, text)


class _Reader:
    """Turns a text into numbers and conditions, and refuses all else."""

    def __init__(
        self, text: str, names: Collection[str], labels: Mapping[str, Sequence[str]]
    ) -> None:
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"it is longer than the limit of {MAX_CHARACTERS:,} characters")
        self.names, self.labels, self.used = names, labels, list[str]()
        self.nesting = 0
        source = _TOKEN.sub(self._translate, text).strip()
        try:
            self.tree = ast.parse(source, mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            raise ValueError("it is no complete expression; check its signs and brackets") from None
        level: list[ast.AST] = [self.tree]
        for _ in range(MAX_DEPTH):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            raise ValueError(f"it nests more than the limit of {MAX_DEPTH} operations")

    def _translate(self, token: re.Match[str]) -> str:
        """Number the inputs, so that their names need not be valid in Python."""
        word, call = token["word"], token["call"] or ""
        if token["text"]:
            return repr(token["text"][1:-1])
        if word is None and token["quoted"] is None:
            if token[0] in "#;":
                raise ValueError(f"{token[0]!r} cannot be used")
            return _SYMBOLS.get(token[0], token[0])
        if word and word not in self.names and word.lower() in _LOGIC:
            return f" {word.lower()}{call}"
        if call and word.lower() in _FUNCTIONS:
            return f"{word.lower()}("
        if (name := find_name(word or token["quoted"], self.names)) is not None:
            self.used.append(name)
            return f" _{len(self.used) - 1} {call}"
        if word and word.lower() in _CONSTANTS:
            return f" {_CONSTANTS[word.lower()]!r} {call}"
        raise ValueError(self._unknown(word or token["quoted"], bool(call)))

    def _unknown(self, word: str, is_called: bool) -> str:
        if any(find_name(word, each) for each in self.labels.values()):
            return f"a label needs quotes, as in '{word}'"
        for name in (x for x in self.names if word.casefold() in re.findall(r"\w+", x.casefold())):
            return f"a name with spaces or signs stands between backticks, as in `{name}`"
        if keyword.iskeyword(word):
            return f"{word!r} cannot be used"
        if is_called:
            return unknown_name("function", word, _FUNCTIONS)
        return unknown_name("name", word, self.names)

    def number(self, node: ast.AST) -> Number:
        match node:
            case ast.Constant(value=int() | float() as value):
                return Number(np.float64(str(value)))
            case ast.Name() | ast.Constant(value=str()) if self._text(node) is not None:
                raise ValueError(
                    f"{self._text(node)!r} is text, so it can only be compared by ==, != or in"
                )
            case ast.Name(id=number):
                return Number(self.used[int(number[1:])])
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return Number(_OPERATORS[type(op)], (self.number(left), self.number(right)))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return Number(_OPERATORS[type(op)], (self.number(operand),))
            case ast.IfExp(test, body, other):
                parts = self._inner(test), self.number(body), self.number(other)
                return Number(np.where, parts)
            case ast.Call(ast.Name(id=name), arguments, []) if name in _FUNCTIONS:
                function, operands = _FUNCTIONS[name], tuple(map(self.number, arguments))
                if name in ("min", "max") and len(operands) > 2:
                    return _paired_off(function, operands)
                if len(operands) != function.nin:
                    raise ValueError(f"{name} takes {function.nin} numbers, not {len(operands)}")
                return Number(function, operands)
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return Number(np.where, (self._inner(node), Number(1.0), Number(0.0)))
        raise ValueError(
            "it may have only numbers, names, + - * / ** // %, comparisons, and, or, not, if, "
            f"and the functions {', '.join(_FUNCTIONS)}"
        )

    def condition(self, node: ast.AST, holds: bool = True) -> Condition:
        """Return the condition that a node is true, or with ``holds`` false that it is not."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self.condition(operand, not holds)
            case ast.BoolOp(op, operands):
                parts = tuple(self.condition(each, holds) for each in operands)
                return Junction(isinstance(op, ast.And) == holds, parts)
            case ast.IfExp(test, body, other):
                cases = [
                    Junction(True, (self._inner(test, case), self.condition(then, holds)))
                    for case, then in ((True, body), (False, other))
                ]
                return Junction(False, tuple(cases))
            case ast.Compare(left, kinds, others):
                links = zip([left, *others], map(type, kinds), others, strict=False)
                return Junction(holds, tuple(self._link(*link, holds) for link in links))
        return Comparison(ast.NotEq if holds else ast.Eq, self.number(node), Number(0.0))

    def _inner(self, node: ast.AST, holds: bool = True) -> Condition:
        if self.nesting == _MOST_INNER_CONDITIONS:
            raise ValueError(
                f"it nests more than {_MOST_INNER_CONDITIONS} conditions in each other"
            )
        self.nesting += 1
        found = self.condition(node, holds)
        self.nesting -= 1
        return found

    def _link(self, left: ast.AST, kind: type, right: ast.AST, holds: bool) -> Condition:
        if kind in (ast.In, ast.NotIn):
            options = right.elts if isinstance(right, ast.Tuple | ast.List | ast.Set) else [right]
            if not (options and isinstance(left, ast.Name)):
                raise ValueError("in needs a name and a list, as in alloy in ['steel', 'iron']")
            is_in = holds == (kind is ast.In)
            return Junction(not is_in, tuple(self._link(left, ast.Eq, x, is_in) for x in options))
        kind = kind if holds else _OPPOSITES[kind]
        if kind in (ast.Eq, ast.NotEq) and None not in (self._text(left), self._text(right)):
            return self._match(left, right, kind is ast.Eq)
        if kind in (ast.Gt, ast.GtE):
            left, kind, right = right, ast.Lt if kind is ast.Gt else ast.LtE, left
        return Comparison(kind, self.number(left), self.number(right))

    def _match(self, left: ast.AST, right: ast.AST, is_same: bool) -> Match:
        left, right = (left, right) if isinstance(left, ast.Name) else (right, left)
        name, other = str(self._text(left)), str(self._text(right))
        if not isinstance(left, ast.Name):
            raise ValueError(f"it compares two labels; a name stands between backticks: `{other}`")
        if isinstance(right, ast.Name):
            return Match(name, other, False, is_same)
        if (label := find_name(other, self.labels[name])) is None:
            raise ValueError(f"for {name}, {unknown_name('choice', other, self.labels[name])}")
        return Match(name, label, True, is_same)

    def _text(self, node: ast.AST) -> str | None:
        """Return a label, or the name of an input of text. For all else, return None."""
        if isinstance(node, ast.Name) and (name := self.used[int(node.id[1:])]) in self.labels:
            return name
        is_label = isinstance(node, ast.Constant) and isinstance(node.value, str)
        return node.value if is_label else None  # type: ignore[attr-defined]


def _paired_off(function: np.ufunc, operands: tuple[Number, ...]) -> Number:
    if not (half := len(operands) // 2):
        return operands[0]
    return Number(
        function, tuple(_paired_off(function, x) for x in (operands[:half], operands[half:]))
    )
