"""The designs that a user asks to run."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.space import DesignSpace, Labels, Range, Variable
from plomfx.io import read_table
from plomfx.io.names import find_name, unknown_name
from plomfx.runs.run import describe_design


def read_designs(space: DesignSpace, path: Path) -> list[dict[str, Any]]:
    """Return the rows of a table. It needs a column for each variable that is not fixed."""
    table, columns = read_table(path, labels=space.labels), {}
    for note in table.notes:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    for each in space.variables:
        if (column := table.find(each.name)) is not None:
            columns[each.name] = table.column(column)
        elif each.count > 1:
            raise ValueError(f"{path} has no column for {each.name}")
    rows = pd.DataFrame(columns)
    for row, place in np.argwhere(rows.isna().to_numpy() | rows.isin([""]).to_numpy()):
        raise ValueError(f"{path}: row {rows.index[row]}, column {rows.columns[place]!r} is empty")
    return rows.to_dict("records")


def completed(space: DesignSpace, designs: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Return the designs with every variable, or refuse one that breaks a rule.

    A number may lie beyond its bounds or between its steps. A variable that is not given is in the
    middle of its bounds or has its first text, as far as the rules allow.
    """
    spellings = {x: find_name(x, space.names) for x in {x for design in designs for x in design}}
    for given in sorted(x for x in spellings if spellings[x] is None):
        raise ValueError(unknown_name("variable", given, space.names))
    if not (space.variables and designs):
        return [{} for _ in designs]
    rows = [{spellings[given]: x for given, x in design.items()} for design in designs]
    is_given = np.array([[name in row for name in space.names] for row in rows])
    table = pd.DataFrame(rows, columns=space.names, dtype=object)
    codes = np.where(is_given, space.codes(table), [_middle(each) for each in space.variables])
    for each, column in zip(space.variables, codes.T, strict=True):
        _check(each, column, table[each.name])
    for row in np.flatnonzero(~space.obeys(codes)):
        codes[row] = _within_rules(space, codes[row], is_given[row], rows[row])
    return [space.named(design) for design in codes]


def _middle(variable: Variable) -> float:
    if isinstance(variable, Labels):
        return 0
    if isinstance(variable, Range) and not variable.is_log:
        return float(variable.nearest(np.array((variable.low + variable.high) / 2)))
    return float(variable.nearest(variable.from_unit(np.array(0.5))))


def _check(variable: Variable, codes: np.ndarray, given: pd.Series) -> None:
    is_whole = isinstance(variable, Range) and variable.is_whole
    for value in given[~np.isfinite(codes) | (is_whole & (np.rint(codes) != codes))]:
        if isinstance(variable, Labels):
            raise ValueError(
                f"for {variable.name}, {unknown_name('choice', value, variable.labels)}"
            )
        raise ValueError(
            f"{variable.name} must be a {'whole' if is_whole else 'finite'} number: {value}"
        )


def _within_rules(
    space: DesignSpace, design: np.ndarray, is_given: np.ndarray, stated: Mapping[Any, Any]
) -> np.ndarray:
    """Move the variables that were not given."""
    variables = tuple(
        _fixed(each, code) if is_own else each
        for each, code, is_own in zip(space.variables, design.tolist(), is_given, strict=True)
    )
    rest = dataclasses.replace(space, variables=variables)
    if is_given.all() or not rest.free or rest.is_empty:
        broken = next(
            x for x in space.rules if not DesignSpace(space.variables, (x,)).obeys(design[None])
        )
        raise ValueError(f"the design {describe_design(stated)} breaks the rule {broken.text!r}")
    is_text = is_given & [isinstance(each, Labels) for each in variables]
    return np.where(is_given, design, rest.nearest(np.where(is_text, 0, design)[None])[0])


def _fixed(variable: Variable, code: float) -> Variable:
    if isinstance(variable, Labels):
        return Labels(variable.name, (variable.label(code),))
    return Range(variable.name, code, code)
