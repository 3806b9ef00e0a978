"""The key ``units``: those that the file names, and those that follow from them."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from plomfx.expressions import Expression, Number
from plomfx.io.names import find_name, unknown_name
from plomfx.units import Units

QUANTITIES = ("length", "force", "stress", "moment", "energy", "mass", "density", "acceleration")
#: The quantity of each kind of output, and of the values of each key of a part.
_QUANTITY_OF = {
    **dict.fromkeys(("displacement", "correlation_length", "thickness", "mesh_size"), "length"),
    **dict.fromkeys(("reaction", "force", "bearing"), "force"),
    **dict.fromkeys(("stress", "von_mises", "tresca", "principal_stress"), "stress"),
    **dict.fromkeys(("young", "stiffness", "pressure", "traction"), "stress"),
    **dict.fromkeys(("E1", "E2", "E3", "G12", "G13", "G23"), "stress"),
    **{name: name for name in ("moment", "mass", "volume", "density", "acceleration")},
    "compliance": "energy",
    "reaction_moment": "moment",
}
_INCH, _POUND = 0.0254, 4.4482216152605
#: The size of some common units, in metres, newtons and pascals.
_SIZES = {
    "length": {"m": 1, "cm": 1e-2, "mm": 1e-3, "µm": 1e-6, "um": 1e-6, "in": _INCH, "ft": 0.3048},
    "force": {"N": 1, "kN": 1e3, "MN": 1e6, "mN": 1e-3, "lbf": _POUND, "kip": 1e3 * _POUND},
    "stress": {"Pa": 1, "kPa": 1e3, "MPa": 1e6, "GPa": 1e9}
    | {"psi": _POUND / _INCH**2, "ksi": 1e3 * _POUND / _INCH**2},
}
_KEEP_UNIT = (np.add, np.subtract, np.negative, np.abs, np.minimum, np.maximum, np.hypot)
_LABELS_ONLY = "units are labels, and convert no number"


def units_of_quantities(given: Mapping[str, str]) -> Units:
    """Return the unit of each quantity that is given, or follows from length and force."""
    named = Units({x: given[key] for x in QUANTITIES if (key := find_name(x, given))})
    length, force, found = named.of("length"), named.of("force"), Units()
    if length and force:
        found.update(dict.fromkeys(("moment", "energy"), f"{force} {length}"))
        found["stress"] = _stress_unit(length, force) or f"{force}/{length}²"
    if length:
        found["volume"] = f"{length}³"
    if length and (mass := named.of("mass")):
        found["density"] = f"{mass}/{length}³"
    return Units(found | named)


def units_of_part(
    given: Mapping[str, str], inputs: Collection[str], tables: Mapping[str, Any]
) -> Units:
    """Return the units of a part's inputs and outputs, and refuse those that cannot be right.

    An input that is a term of a force, a pressure or the like has that quantity's unit.

    Args:
        tables: The file's tables of the part, as plain data.
    """
    quantities, outputs = units_of_quantities(given), tables["outputs"]
    length, force, stress = map(quantities.of, ("length", "force", "stress"))
    if (right := _stress_unit(length, force)) and stress in _SIZES["stress"] and stress != right:
        raise ValueError(
            f"units: with {length} and {force}, stresses are in {right}, not in {stress}; "
            + _LABELS_ONLY
        )
    uses = {(name, kind) for text, kind in _uses(tables) for name in _terms_in(text, inputs)}
    kinds = {name: kind for name, kind in uses if sum(name == other for other, _ in uses) == 1}
    kinds |= {name: _QUANTITY_OF.get(x.get("quantity"), "") for name, x in outputs.items()}
    found = Units({name: quantities.of(kind) for name, kind in kinds.items()})
    for key, unit in given.items():
        if (name := find_name(key, [*inputs, *outputs])) is None:
            if find_name(key, QUANTITIES) is None:
                known = [*QUANTITIES, *inputs, *outputs]
                raise ValueError(f"units: {unknown_name('quantity, input or output', key, known)}")
        elif not (find_name(key, QUANTITIES) and found.of(name)):
            sizes = _SIZES.get(kinds.get(name, ""), {})
            if unit in sizes and sizes.get(found.of(name), sizes[unit]) != sizes[unit]:
                raise ValueError(
                    f"units: {name} is in {found[name]}, not in {unit}; {_LABELS_ONLY}"
                )
            found[name] = unit
    named = {name.casefold() for name, unit in found.items() if unit}
    # A name without a unit must not take that of one which differs only in its letter case.
    return Units({x: found.get(x, "") for x in (*inputs, *outputs) if x.casefold() in named})


def with_expressions(
    units: Units, expressions: Mapping[str, Expression], statements: Collection[str]
) -> Units:
    """Add the units that follow from sums, and from ratios that are compared with 1.

    Args:
        statements: The file's statistics and constraints.
    """
    found = Units(units)
    for name, expression in expressions.items():
        root, alike = expression.root, [name]
        assert isinstance(root, Number)
        terms = _terms(root)
        one = rf"\(\s*{re.escape(name)}\s*(,\s*1(\.0*)?\s*\)|(,.*)?\)\s*[<>≤≥=]+\s*1(\.0*)?\s*$)"
        if root.head is np.divide and any(re.search(one, x, re.IGNORECASE) for x in statements):
            terms, alike = [x for operand in root.operands for x in _terms(operand)], []
        alike += terms
        if all(alike) and len(known := {*map(found.of, alike)} - {""}) == 1:
            found.update(dict.fromkeys(alike, known.pop()))
    return found


def _terms(node: Any) -> list[str]:
    """Return the names that have the unit of some arithmetic, and "" for each other term."""
    if not (isinstance(node, Number) and node.operands):
        return [head if isinstance(head := getattr(node, "head", 0), str) else ""]
    if node.head in _KEEP_UNIT:
        return [name for operand in node.operands for name in _terms(operand)]
    factors = [x for x in node.operands if not _is_projection(x)]
    return _terms(factors[0]) if node.head is np.multiply and len(factors) == 1 else [""]


def _is_projection(node: Any) -> bool:
    head = getattr(node, "head", None)
    return _is_projection(node.operands[0]) if head is np.negative else head in (np.sin, np.cos)


def _terms_in(text: str, inputs: Collection[str]) -> list[str]:
    """A mistake in the text is named where it is evaluated."""
    try:
        return [x for x in _terms(Expression.number(text, [*inputs, *"xyz"]).root) if x in inputs]
    except ValueError:
        return []


def _stress_unit(length: str, force: str) -> str:
    """Return the name that force / length² has, if it has one."""
    size = _SIZES["force"].get(force, math.nan) / _SIZES["length"].get(length, math.nan) ** 2
    return next((name for name, x in _SIZES["stress"].items() if math.isclose(x, size)), "")


def _uses(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield each text, and the quantity of its key."""
    if isinstance(value, str) and key in _QUANTITY_OF:
        yield value, _QUANTITY_OF[key]
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from _uses(each, name)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _uses(each, key)
