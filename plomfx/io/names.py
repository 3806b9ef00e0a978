"""Matching the names that users type."""

from collections.abc import Hashable, Iterable, Mapping
from difflib import get_close_matches
from typing import TypeVar
from unicodedata import normalize

T = TypeVar("T")


def find_name(name: str, names: Iterable[object]) -> str | None:
    """Return the one of ``names`` that this is, whatever its letter case and outer spaces."""
    known, wanted = [str(each) for each in names], _folded(name.strip())
    alike = [each for each in known if _folded(each) == wanted]
    return name if name in known else alike[0] if len(alike) == 1 else None


def _folded(name: str) -> str:
    return normalize("NFC", name).casefold()


def look_up(
    options: Mapping[str, T], name: str, kind: str, meant: Mapping[str, str] | None = None
) -> T:
    if (found := find_name(name, options)) is None:
        raise ValueError(unknown_name(kind, name, options, meant))
    return options[found]


def unknown_name(
    kind: str, name: Hashable, known: Iterable[Hashable], meant: Mapping[str, str] | None = None
) -> str:
    """Return a message about a misspelt name, with the nearest valid one.

    Args:
        meant: The valid names for some other words, which are in lower case.
    """
    names, usual = [str(each) for each in known], (meant or {}).get(_folded(str(name)))
    close = [usual] if usual and find_name(usual, names) else get_close_matches(str(name), names, 1)
    hint = f"did you mean {close[0]!r}?" if close else f"there are {listed(names, 20) or 'none'}"
    return f"there is no {kind} {name!r}; {hint}"


def listed(items: Iterable[object], most: int = 8) -> str:
    """Return the first few items, and how many follow."""
    every = list(items)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(map(str, every[:most])) + rest
