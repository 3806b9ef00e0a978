"""Writing the inputs' values into a solver's input files and arguments."""

import codecs
import math
import numbers
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plomfx.io.names import unknown_name
from plomfx.runs.run import Inputs

#: CalculiX reads this many characters of a number, and drops the rest in silence.
FIELD_WIDTH = 20
#: A format's width from here on is a field of a fixed layout, which a number must not overrun.
_LEAST_FIELD_WIDTH = 8
_BRACES = re.compile(r"\{\{([^{}]*)\}\}")
_FORMAT = re.compile(r"(?P<align>.?[<>^])?[-+ ]?0?(?P<width>\d*)(?P<rest>.*)", re.DOTALL)
#: Text that is one word to a shell, a script or a deck, and text that is one between quotes.
_WORD = re.compile(r"[\w.+/:@%-]*")
_QUOTED_WORDS = re.compile(r"[\w.+/:@%,=() -]*")


@dataclass(frozen=True)
class Template:
    """Text with ``{{ name }}`` or ``{{ name:.6g }}`` wherever an input's value belongs."""

    text: str
    #: Says where a mistake is.
    label: str = "the command"
    encoding: str = "utf-8"
    #: Whether it is an argument that reaches its program as data, and so may be any text.
    is_data: bool = False

    @classmethod
    def read(cls, folder: Path, name: str) -> "Template":
        content = (folder / name).read_bytes()
        encoding = encoding_of(content)
        return cls(content.decode(encoding, "surrogateescape"), name, encoding)

    def inputs(self, names: Collection[str]) -> set[str]:
        """Return those of ``names`` that it uses."""
        return {name for _, name, _ in self._placeholders(names)}

    def check(self, typical: Inputs) -> None:
        """Name any mistake that shows with typical values."""
        for match, name, layout in self._placeholders(typical):
            written = self._write(match, value := typical[name], layout)
            is_zero = re.fullmatch(r"\s*[-+]?0\.0+\s*", written)
            if is_zero and not isinstance(value, str) and abs(value) > 1e-15:
                cause = f"writes {value:g} as {written.strip()}; leave the format out"
                raise self._mistake(match, f"{match[0]} {cause}")

    def check_resolution(self, low: Inputs, high: Inputs) -> None:
        """Name a format that writes two clearly different values of an input alike."""
        for match, name, layout in self._placeholders(low):
            ends = low[name], high[name]
            if ends[0] != ends[1] and len({self._write(match, x, layout) for x in ends}) == 1:
                shown = " and ".join(repr(x) if isinstance(x, str) else f"{x:g}" for x in ends)
                cause = f"writes {shown} alike; leave the format out"
                raise self._mistake(match, f"{match[0]} {cause}")

    def fill(self, values: Inputs) -> str:
        parts, end = [], 0
        for match, name, layout in self._placeholders(values):
            parts += [self.text[end : match.start()], self._write(match, values[name], layout)]
            end = match.end()
        return "".join([*parts, self.text[end:]])

    def write(self, path: Path, values: Inputs) -> None:
        """Every byte outside the placeholders stays as it was."""
        path.write_bytes(self.fill(values).encode(self.encoding, "surrogateescape"))

    def _placeholders(self, names: Collection[str]) -> Iterator[tuple[re.Match[str], str, str]]:
        """Yield each placeholder with its input and its format. Other braces are the solver's."""
        spellings = {spelling: name for name in names for spelling in _spellings(name)}
        known, starts = "|".join(map(re.escape, spellings)) or "(?!)", set()
        for match in _BRACES.finditer(self.text):
            word, _, layout = (part.strip() for part in match[1].partition(":"))
            if word in spellings:
                starts.add(match.start())
                yield match, spellings[word], layout
            elif re.fullmatch(r"[^\W\d][\w .-]*|", word, re.ASCII) or not word.isascii():
                raise self._mistake(match, unknown_name("input", _printable(word), names))
            elif re.search(rf"(?<![\w\"'])(?:{known})(?![\w\"'])", match[1]):
                cause = "holds more than a name and a format; a template does no arithmetic"
                raise self._mistake(match, f"{match[0]} {cause}")
        # What follows a brace in {{ name, in {{ misspelt }, in { name }} and in { { name } }.
        name = rf"[ \t]*(?:{known})[ \t]*(?::[^{{}}\n]*)?"
        broken = (
            rf"\{{[ \t]*(?:{known})(?!\w)",
            r"\{[ \t]+[^\W\d]\w*[ \t]*(?::[^{}\n]*)?(?:\}(?!\})|\r?$)",
            rf"(?<![{{$]\{{){name}\}}\}}",
            rf"[ \t]+\{{{name}\}}[ \t]*\}}",
        )
        for match in re.finditer(rf"\{{(?:{'|'.join(broken)})", self.text, re.MULTILINE):
            if match.start() not in starts:
                cause = "is no whole placeholder; write it like {{ name }}"
                raise self._mistake(match, f"{match[0].strip()!r} {cause}")

    def _write(self, match: re.Match[str], value: Any, layout: str) -> str:
        try:
            text = format_value(value, layout)
            if isinstance(value, str):
                self._check_text(match, value)
                return text
        except ValueError as error:
            shown = repr(value) if isinstance(value, str) else value
            raise self._mistake(match, f"{match[0]} cannot write {shown}: {error}") from None
        is_cut = self.label.lower().endswith(".inp") and len(text.strip()) > FIELD_WIDTH
        return format_value(value, "") if is_cut else text

    def _check_text(self, match: re.Match[str], text: str) -> None:
        """Any file or argument may turn out to be a script, so text must be harmless in one."""
        around = self.text[: match.start()][-1:] + self.text[match.end() :][:1]
        if not (
            (self.is_data and match[0] == self.text)
            or (_QUOTED_WORDS if around in ('""', "''") else _WORD).fullmatch(text)
        ):
            raise ValueError(
                "it could be read as code. Text may have letters, digits and _ . + - / : @ % here, "
                "and between quotes also spaces and , = ( ). Other text must be a whole argument"
            )

    def _mistake(self, match: re.Match[str], cause: str) -> ValueError:
        line = self.text.count("\n", 0, match.start()) + 1
        place = f"{self.label}, line {line}" if "\n" in self.text else self.label
        return ValueError(f"in {place}, {_printable(cause)}")


def encoding_of(content: bytes) -> str:
    """Return a codec that shows the ASCII in ``content``. Only UTF-16 hides it from UTF-8."""
    marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    return marks.get(content[:2], "utf-8")


def format_value(value: Any, layout: str) -> str:
    """Write a value by a Python format, with all the digits that fit if that names none."""
    align, width, rest = _FORMAT.fullmatch(layout).groups("")  # type: ignore[union-attr]
    room = int(width) if int(width or 0) >= _LEAST_FIELD_WIDTH else None
    if not isinstance(value, numbers.Real):
        if len(text := format(value, layout)) > (room or len(text)):
            raise ValueError(f"it is wider than {room} characters")
        return text
    if rest == "d" or (not rest and isinstance(value, numbers.Integral)):
        if value % 1:
            raise ValueError("it is not a whole number")
        if len(text := format(math.floor(value), layout)) > (room or len(text)):
            raise ValueError(f"it is wider than {room} characters")
        return text
    if not rest:
        text = _fitted(float(value), min(room or FIELD_WIDTH, FIELD_WIDTH))
        return format(text, f"{align or '>'}{width}")
    text = format(float(value), layout)
    if room and len(format(1.0, layout)) <= room < len(text):
        return format(_fitted(float(value), room), f"{align or '>'}{width}")
    return text


def _fitted(value: float, width: int) -> str:
    """Return the nearest number of at most ``width`` characters.

    It has a decimal point, without which Nastran and YAML do not take it for a real number.
    """
    shortest = re.sub(r"^(-?\d)e", r"\1.0e", repr(value))
    if len(shortest) <= width:
        return shortest
    forms = [f"{value:#.{digits}f}" for digits in range(width)]
    forms += [re.sub(r"e([-+])0", r"e\1", f"{value:#.{digits}e}") for digits in range(width)]
    fitting = [form for form in forms if len(form) <= width]
    return min(fitting, key=lambda form: (abs(float(form) - value), len(form)))


def _spellings(name: str) -> set[str]:
    """Return how a name reads in a template that was saved as UTF-8 or as Windows-1252."""
    forms = {name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}
    windows = unicodedata.normalize("NFC", name).encode("cp1252", "xmlcharrefreplace")
    return forms | {windows.decode("utf-8", "surrogateescape")}


def _printable(text: str) -> str:
    return text.encode("utf-8", "replace").decode()
