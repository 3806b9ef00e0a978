"""The units of length that a CAD file can be converted to."""

#: In millimetres, to which OpenCASCADE converts every file.
LENGTH_UNITS = {"um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3, "in": 25.4, "ft": 304.8}
_SPELLINGS = {
    **{name: name for name in LENGTH_UNITS},
    **dict.fromkeys(["μm", "micron", "microns"], "um"),
    **dict.fromkeys(["inch", "inches"], "in"),
    **dict.fromkeys(["foot", "feet"], "ft"),
    **{
        prefix + word: name
        for prefix, name in {"micro": "um", "milli": "mm", "centi": "cm", "": "m"}.items()
        for word in ("metre", "metres", "meter", "meters")
    },
}


def unit_named(text: str) -> str | None:
    """Return the one of ``LENGTH_UNITS`` that a word means, if any."""
    return _SPELLINGS.get(text.strip().casefold())


def known_unit(text: str) -> str:
    if (unit := unit_named(text)) is None:
        raise ValueError(f"{text!r:.40} is none of the units {', '.join(LENGTH_UNITS)}")
    return unit
