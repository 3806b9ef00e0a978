"""Reading the outputs in what a solver printed or wrote."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from plomfx.runs.outputs import LeftOut

#: Fortran writes D for E in double precision, and no letter before an exponent of three digits.
_NUMBER = r"[-+]?(?:(?:\d+\.\d*|\.\d+)[-+]\d{3}(?![\d.])|(?:\d++\.?\d*|\.\d+)(?:[edq][-+]?\d+)?)"
_NOT_FINITE = r"[-+]?(?:nanq?(?:\(\w*\))?|inf(?:inity)?)"
#: Words with no further number among them. One letter against a number may scale it, as in 2k,
#: and so does SPICE's meg.
_UNIT = r"(?:(?!meg)[^\W\d_]{2}\S*|[%°]\S*)?"
_UNIT += r"(?:\s+[(\[]?(?:1/|(?![edx×][-+\d])[^\W\d_]|[%°#]|-\])\S*)*"
_VALUE = re.compile(rf"(?:({_NUMBER}){_UNIT}|({_NOT_FINITE})(?:\s.*)?)\s*[,;.]?", re.IGNORECASE)
_BARE = re.compile(f"{_NUMBER}|{_NOT_FINITE}", re.IGNORECASE)
#: What was meant as a number: Fortran's overflow, or digits with commas, spaces or a stray sign.
_MANGLED = re.compile(r"\*{2,}|[-+]?[\d.]*\d(?:[, ']\d|\.?#|[-+]\d+$| ?[ed][-+]?\d*$)", re.I)
STARTS_AS_NUMBER = re.compile(rf"[-+]?\.?\d|\*{{2}}|{_NOT_FINITE}\b", re.IGNORECASE)
#: Each line. The two commonest kinds are told at once: a plain value, and a sentence's first word.
_LINES = re.compile(
    r"^( *([^\W\d]\w*) +(?:= +(-?\d++\.?\d*(?:[eE][-+]?\d+)?) *|[^\s=:,;]+ [^\s=:][^=:\n]*)$|.+)",
    re.MULTILINE,
)
_LINE = re.compile(r"\s*([^\s=:,;]+)(\s*[=:][\s=:]*|[\s,;]+)(.*)")
_ASSIGNMENT = re.compile(r"(?<![^\s,;])([^\s=:,;]+)\s*=\s*")
_LATER_COLON = re.compile(r"(?<=[,;:\]|\d])\s+([^\s=:,;]+):(?=\s*([^,;]{0,80}))")
_WITH_UNIT = re.compile(r"\s*([^\s=:,;(\[]+)\s*[(\[][^)\]]*[)\]]\s*[=:](.*)")
_COMMENT_MARKS = ("# ", "// ", "! ")
_QUOTED_CELL = re.compile(r'"[^"]+"[,;\t]')
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_SHOWN_CHARACTERS = 200


class Unreadable(LeftOut):
    """In place of an output that was meant as a number and is not clearly one, its line."""


class Remark(LeftOut):
    """In place of a name that never clearly had a value, as in "status: ok", its line."""


def read_outputs(text: str, patterns: Mapping[str, str], is_json: bool = False) -> dict[str, Any]:
    """Return each output's last value. Where that is no number, return what it is."""
    text = cleaned(text)
    if patterns:
        return {name: _last_match(name, pattern, text) for name, pattern in patterns.items()}
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        if is_json:
            line = _line_at(text, error.pos)
            raise ValueError(f"it is not JSON: {error.msg}, in the line {line!r}") from None
        return _named_values(text)
    if not isinstance(content, dict):
        raise ValueError(f"it gives no names to its values: {_line_at(text, 0)!r}")
    return dict(_flattened(content))


def every_match(name: str, pattern: str, text: str) -> list[float]:
    """Return the number in each match. A value that the pattern skips would shift the others."""
    matches = _matches(name, pattern, text := cleaned(text))
    rest = re.sub(pattern, "\n", text[matches[0].start() :], flags=re.MULTILINE)
    if (missed := _value_missed(pattern, rest, 0)) is not None:
        raise _mismatch(name, "does not match one of its values", rest, missed)
    return [_number_in(name, match) for match in matches]


def cleaned(text: str) -> str:
    """Return it without colours, and with plain minus signs and ends of lines."""
    text = _COLOUR.sub("", text.removeprefix("\ufeff")).replace("−", "-")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_number(text: str) -> float | None:
    """Return the one number that ``text`` is, with or without a unit after it."""
    if not (match := _VALUE.fullmatch(text.strip())):
        return None
    if match[2]:
        return math.nan if "nan" in match[2].lower() else float(match[2])
    return float(re.sub(r"[dDqQ]|(?<=[\d.])(?=[-+])", "e", match[1]))


def bare_number(text: str) -> float | None:
    """Return the number that ``text`` is, with no unit. Old Windows programs write 1.#INF."""
    if re.fullmatch(r"-?1\.#(?:IND|INF|[QS]NAN)0*", text):
        return math.nan
    return read_number(text) if _BARE.fullmatch(text) else None


def _named_values(text: str) -> dict[str, Any]:
    outputs: dict[str, Any] = {}
    for line, first_word, plain in _LINES.findall(text):
        if plain:
            outputs[first_word] = float(plain)
            continue
        if first_word and first_word not in outputs:
            continue
        for name, words, is_clear in _statements(line, outputs):
            number = read_number(words)
            if is_clear and number is not None:
                outputs[name] = number
            elif isinstance(outputs.get(name), float | Unreadable):
                if number != outputs[name]:
                    outputs[name] = Unreadable(_shown(line))
            elif is_clear and _MANGLED.match(words):
                outputs[name] = Unreadable(_shown(line))
            elif is_clear or number is not None:
                outputs[name] = Remark(_shown(line))
    return outputs


def _statements(line: str, known: Mapping[str, Any]) -> Iterator[tuple[str, str, bool]]:
    """Yield each name on a line, its value, and whether that is clearly an output's value."""
    if _QUOTED_CELL.match(line):
        line = line.replace('"', "")
    if not (match := _LINE.match(line)) or line.lstrip().startswith(_COMMENT_MARKS):
        return
    for later in _LATER_COLON.finditer(line):
        yield later[1], later[2], False
    if (labelled := _WITH_UNIT.match(line)) and labelled[1] in known:
        yield labelled[1], labelled[2], False
    name, separator, rest = match.groups()
    assignments = list(_ASSIGNMENT.finditer(line)) if "=" in line else []
    if assignments:
        # "max s = 1" is about something else than s, and "step 2: s = 1" may or may not be.
        label = line[: assignments[0].start()].strip()
        if not label[-1:].isalpha():
            for first, second in itertools.zip_longest(assignments, assignments[1:]):
                yield first[1], line[first.end() : second and second.start()], not label
        if ":" in separator:
            yield name, rest, False
    elif not any(map(str.isalpha, name)):
        return
    elif ":" in separator:
        yield name, rest, True
    elif len(rest.split()) == 1 or (name in known and STARTS_AS_NUMBER.match(rest)):
        if name in known or read_number(rest) is not None or rest.startswith("**"):
            yield name, rest, len(rest.split()) <= 2


def _flattened(content: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in content.items():
        while isinstance(value, list) and len(value) == 1:
            (value,) = value
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, str) and (number := read_number(value)) is not None:
            yield prefix + key, number
        elif isinstance(value, str) and _MANGLED.match(value):
            yield prefix + key, Unreadable(_shown(json.dumps({key: value})))
        else:
            yield prefix + key, value


def _last_match(name: str, pattern: str, text: str) -> float:
    last = _matches(name, pattern, text)[-1]
    if (later := _value_missed(pattern, text, last.end())) is not None:
        raise _mismatch(name, "does not match its last value", text, later)
    return _number_in(name, last)


def _matches(name: str, pattern: str, text: str) -> list[re.Match[str]]:
    if not (matches := list(re.finditer(pattern, text, re.MULTILINE))):
        later = _value_missed(pattern, text, 0)
        hint = f", not even the line {_line_at(text, later)!r}" if later is not None else ""
        raise ValueError(f"the pattern of {name!r} matches nothing{hint}")
    return matches


def _number_in(name: str, match: re.Match[str]) -> float:
    if (number := read_number(match[1] or "")) is None:
        cause = f"gives {match[1]!r}, which is no clear number"
    elif _cuts_a_number(match):
        cause = f"takes only the part {match[1]!r} of a number"
    else:
        return number
    raise _mismatch(name, cause, match.string, max(match.start(1), match.start()))


def _mismatch(name: str, cause: str, text: str, place: int) -> ValueError:
    return ValueError(f"the pattern of {name!r} {cause}, in the line {_line_at(text, place)!r}")


def _cuts_a_number(match: re.Match[str]) -> bool:
    """Whether the group leaves out a sign, digits or an exponent."""
    start, end = match.span(1)
    before, after = match.string[max(0, start - 40) : start], match.string[end : end + 40]
    word, whole = match[1], re.compile(_NUMBER, re.IGNORECASE)
    if re.match(r" ?(?:[eEdD][-+]\d|[x×*] ?10)", after):
        return True
    if re.search(r"\(\.\{\d+\}\)", match.re.pattern):
        # A field may touch its neighbour, if that is a number with a point of its own.
        cuts_end = word[-1] in "0123456789." and re.match(r"\d++(?!\.)", after)
        lead = re.search(r"[^\s=:,;]*$", before)[0]  # type: ignore[index]
        is_neighbour = re.search(r"\.\d+(?:[eEdD][-+]\d+)?$", lead)
        return bool(cuts_end or (word[0] in "0123456789." and lead and not is_neighbour))
    if any(whole.fullmatch(before[-count:] + word) for count in (1, 2, 3) if before):
        return not re.search(r"(?:(?<![\d.][eEdD])\+|\.\.)$", before)
    longest = whole.match(word.lstrip() + after)
    if longest and longest.end() > len(word.lstrip()) and longest[0] != f"{word.lstrip()}.":
        return True
    # Unless the pattern knows of commas, one between digits is a decimal comma.
    has_comma = re.search(r"\d,$", before) or re.match(r",\d", after)
    is_split = has_comma and "." not in word and "," not in match.re.pattern
    return bool(is_split or re.match(r"\.?#", after))


def _value_missed(pattern: str, text: str, start: int) -> int | None:
    """Return where the pattern would match after ``start`` if its group took NaN or stars too."""
    if not (around := _around_group(pattern)):
        return None
    label = re.sub(r"(?:(?:\\s|\\t| )[*+]?)+$", "", around[0])
    gap, is_assignment = around[0][len(label) :], label.endswith(("=", ":"))
    try:
        loose = re.compile(rf"{label}(?:{gap}|(?=\*))(\S+){around[1]}", re.MULTILINE)
    except re.error:
        return None
    for match in loose.finditer(text, start):
        if match[1] and (is_assignment or STARTS_AS_NUMBER.match(match[1])):
            return match.start(1)
    return None


def _around_group(pattern: str) -> tuple[str, str] | None:
    """Return what stands before and after a pattern's one group, if that names anything."""
    depth, start = 0, None
    for token in re.finditer(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\((?:\?(?!P<))?|\)", pattern):
        if start is None:
            start, depth = (token.start(), 1) if token[0] == "(" else (None, 0)
        elif not (depth := depth + token[0].startswith("(") - (token[0] == ")")):
            before, after = pattern[:start], pattern[token.end() :]
            return (before, after) if re.search(r"(?<!\\)[\w=:]", before + after) else None
    return None


def _shown(line: str) -> str:
    return f"the unclear value in the line {_line_at(line, 0)!r}"


def _line_at(text: str, place: int) -> str:
    line = text[text.rfind("\n", 0, place) + 1 :].partition("\n")[0]
    return line.strip()[:_SHOWN_CHARACTERS]
