"""What one cell of a table is: a gap, a number with or without a unit, or a word."""

import re
from unicodedata import normalize

#: A row's number in the file, as a spreadsheet shows it, and its cells.
Row = tuple[int, tuple[str, ...]]
#: Titles, comments and headers may take this many rows besides the data.
OTHER_ROWS = 1000

#: The forms of a cell. A number with a unit, such as "5 mm" or "5%", has that unit as its form.
GAP, NUMBER, WORD = "<gap>", "<number>", "<word>"
COMMENT_MARKS = ("#", "%")
#: The number format by which a sheet that plomfx wrote marks a label. It looks like "General".
LABEL_FORMAT = "General;\\-General;General;@"

#: A spreadsheet's error in any language, such as #DIV/0! or #Н/Д, or a cell that was too narrow.
_ERROR = r"#[¡¿]?(?:[^\W\d][\w/.]*[!?]|[^\W\d]+/[^\W1-9]|NV|VALUE|REF|NAME|NUM|ERROR)|#{3,}"
_GAP = re.compile(
    rf"|NA|(?i:n/a|n\.a\.?|k\.a\.|[-+]?nan(\(ind\))?|<na>|null|{_ERROR})|[-–—]+|\?+|\.+"
)
#: These are gaps among numbers, but may be levels among words: no additive, or sodium.
_GAP_AMONG_NUMBERS = re.compile(r"na|none|n[./]?d\.?|n[./]m\.?|missing|unknown|tbd|pending", re.I)

_SIMPLE_UNIT = (
    r"(?:[pnµμumcdhkMG]?(?:mol|eq|Pa|Hz|Wh|eV|Nm|bar|rad|cal|Ω|[mgslLNJWVAKMS])|[°º] ?[CF]?|[℃℉%‰]"
    r"|(?:wt|vol|mol|at)\.? ?%|min|sec|hrs?|h|d|days?|weeks?|years?|cycles|deg ?[CF]?|rpm|pp[mb]"
    r"|[pk]si|lb[fs]?|kips?|in|ft|t|atm|dB|H[VB]|HRC|cP|mph)(?:\^?-?[1-4]|[²³])?"
)
UNIT = re.compile(rf"{_SIMPLE_UNIT}(?:[/·*]{_SIMPLE_UNIT})*|1/{_SIMPLE_UNIT}")
_CURRENCY = r"(?:[A-Z]{1,2})?\$|[€£¥₹₩₽]|EUR|USD|GBP|CHF|JPY|CNY|kr\.?|zł"
_DIGITS = (
    r"\d+(?:[.,]\d*)?|[.,]\d+|[1-9]\d{0,2}"
    r"(?:(?:[\s'’]\d{3})+(?:[.,]\d*)?|(?:,\d{3})+(?:\.\d*)?|(?:\.\d{3})+(?:,\d*)?)"
)
# A capital letter right after the digits is part of a name, such as 316L, and no unit. Fortran's
# exponent has a sign or follows decimals, and so 1D2 is a name too.
_QUANTITY = re.compile(
    r"(?!\d+[dD]\d+$)"
    rf"(?P<sign>[-+−–])?(?:(?P<currency>{_CURRENCY})\s*(?P<late_sign>[-−])?)?(?P<digits>{_DIGITS})"
    r"(?P<exponent>[edED][-+−]?\d+)?"
    rf"(?:(?![A-Z]$)\s*(?P<unit>{_CURRENCY}|{UNIT.pattern}))?"
)
_TRUE, _FALSE = (
    "true|wahr|vrai|verdadero|verdadeiro|vero|waar|истина",
    "false|falsch|faux|falso|onwaar|ложь",
)
_NAMED_NUMBER = re.compile(rf"[-+]?inf(?:inity)?|(?P<true>{_TRUE})|(?P<false>{_FALSE})", re.I)
#: Where numbers of a fixed width touch: before a sign, or after an exponent.
TOUCHING = re.compile(
    r"(?<=[\d.])(?=[-+](?:\d+\.|\.\d))|(?:(?<=[edED][-+]\d\d)|(?<=[edED][-+]\d{3}))(?=\d\.\d)"
)
_FULL_WIDTH = {0xFEE0 + code: code for code in range(33, 127)}
_FORMULA_STARTS = ("=", "+", "-", "@")
#: What begins so may be a date or a time.
_LIKE_A_DATE = re.compile(r"\d+[-./:]\d|\d\d?\.?[- ][A-Za-z]{3}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}")


class SheetNumber(str):
    """A number that a workbook holds as a number, so that no decimal mark applies to it."""


class Uncomputed(str):
    """A formula whose result the workbook does not hold."""


def parse_cell(cell: str) -> tuple[str, str]:
    """Return a cell's form and, for a number, its text with no unit and no spaces."""
    cell = (cell if cell.isascii() else cell.translate(_FULL_WIDTH)).strip()
    if match := _QUANTITY.fullmatch(cell):
        sign, currency, late_sign, digits, exponent, unit = match.groups("")
        minus = "-" if (sign or late_sign) not in "+" else ""
        power = f"e{exponent[1:].replace('−', '-')}" if exponent else ""
        digits = "".join(digits.replace("'", "").replace("’", "").split())
        return currency + unit or NUMBER, minus + digits + power
    if match := _NAMED_NUMBER.fullmatch(cell):
        return NUMBER, "1" if match["true"] else "0" if match["false"] else cell
    return GAP if _GAP.fullmatch(cell) or _GAP_AMONG_NUMBERS.fullmatch(cell) else WORD, ""


def form_of(cell: str) -> str:
    return NUMBER if isinstance(cell, Uncomputed) else parse_cell(cell)[0]


def is_number(cell: str) -> bool:
    return form_of(cell) not in (GAP, WORD)


def is_gap_among_words(cell: str) -> bool:
    return _GAP.fullmatch(cell.strip()) is not None


def pattern_of(label: str) -> str:
    """Return what the names of a series share: "a-0" for both A-1 and Mix-12."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", label.strip()))


def is_comment(cells: tuple[str, ...]) -> bool:
    return cells[0].lstrip().startswith(COMMENT_MARKS) and form_of(cells[0]) != GAP


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would compute this text."""
    return text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))


def needs_guard(label: str) -> bool:
    """Whether a label needs a leading ``'`` to be read as the text that it is."""
    text = label.strip()
    return is_formula(label) or (
        text.startswith(("'", *COMMENT_MARKS))
        or is_number(text)
        or bool(text and is_gap_among_words(text))
        or _LIKE_A_DATE.match(text) is not None
    )


def label_of(cell: str) -> str:
    """Return a cell's text without the ``'`` that guards it. Text 'in quotes' keeps both."""
    text = normalize("NFC", cell.strip())
    is_quoted = text.endswith("'") and not needs_guard(text[1:])
    return text if is_quoted else text.removeprefix("'").strip()
