"""The rules between design variables: whether they hold, and by how much they fail to."""

import ast
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from plomfx.columns import Inequality, Pairing, Relation, Sum
from plomfx.design.space.features import Features
from plomfx.design.space.variables import Labels, Variable
from plomfx.expressions import Comparison, Condition, Expression, Junction, Values
from plomfx.io.names import unknown_name


@dataclass(frozen=True)
class Combinations:
    """Some variables may only take these values together."""

    text: str
    #: Their positions in a design, and the codes of each combination.
    columns: tuple[int, ...]
    rows: tuple[tuple[float, ...], ...]

    def nearest(self, variables: Sequence[Variable], designs: np.ndarray) -> np.ndarray:
        """Return the designs, each with the combination that is most like its own."""
        columns, rows, moved = list(self.columns), np.array(self.rows), designs.copy()
        features = Features.of([variables[k] for k in columns])
        places = np.zeros(len(designs), int)
        if len(rows) > 1:
            own = np.nan_to_num(features.unit(designs[:, columns]))
            places = KDTree(features.unit(rows)).query(own)[1]
        moved[:, columns] = rows[places] if len(rows) else np.nan
        return moved


Rule = Expression | Combinations


def read_rule(rule: str | Relation, variables: Sequence[Variable]) -> Rule:
    """Read a user's text, or a relation that a table's columns have."""
    names = [each.name for each in variables]
    if not isinstance(rule, str | Sum | Inequality | Pairing):
        raise ValueError(f'a rule must be a text like "depth <= width", not {rule!r:.60}')
    try:
        if isinstance(rule, Pairing):
            return _combinations(rule, variables)
        text = rule if isinstance(rule, str) else _written(rule, variables)
        labels = {each.name: each.labels for each in variables if isinstance(each, Labels)}
        if not (read := Expression.condition(text, names, labels)).names:
            raise ValueError("it names no variable")
    except ValueError as error:
        raise ValueError(f"in the rule {str(rule)!r:.80}, {error}") from None
    return read


def holds(rule: Rule, variables: Sequence[Variable], designs: np.ndarray) -> np.ndarray:
    if isinstance(rule, Combinations):
        return np.isclose(rule.nearest(variables, designs), designs, 1e-9, 0).all(axis=1)
    return rule(values_of(variables, designs))


def values_of(variables: Sequence[Variable], designs: np.ndarray) -> Values:
    """Return each variable's numbers or texts, by its name."""
    return {
        each.name: np.array(each.labels)[each.at(codes).astype(int)]
        if isinstance(each, Labels)
        else codes
        for each, codes in zip(variables, np.moveaxis(designs, -1, 0), strict=True)
    }


def comparisons(condition: Any) -> Iterator[Comparison]:
    """Yield the equalities and inequalities that a design can be moved towards."""
    if isinstance(condition, Junction):
        for part in condition.parts:
            yield from comparisons(part)
    elif isinstance(condition, Comparison) and condition.kind is not ast.NotEq:
        yield condition


def needed(condition: Condition, values: Values) -> list[Any]:
    """Return, for each of a condition's ``comparisons``, whether designs need to meet it.

    Of alternatives, each design needs only the one that it is nearest to.
    """
    if not isinstance(condition, Junction):
        return [True for _ in comparisons(condition)]
    needs = [needed(part, values) for part in condition.parts]
    if condition.needs_all:
        return [need for some in needs for need in some]
    distances = np.broadcast_arrays(*(_distance(part, values) for part in condition.parts))
    best = np.argmin(distances, axis=0)
    return [need & (best == k) for k, some in enumerate(needs) for need in some]


def _distance(condition: Condition, values: Values) -> Any:
    """Return how far designs are from a condition, relative to the size of its terms."""
    if isinstance(condition, Junction):
        join = np.add if condition.needs_all else np.minimum
        return functools.reduce(join, (_distance(part, values) for part in condition.parts))
    for comparison in comparisons(condition):
        gap, size = comparison.gap(values)
        return np.where(comparison(values), 0, np.nan_to_num(np.abs(gap) / size, nan=1e300))
    return np.where(condition(values), 0, np.inf)


def _written(relation: Sum | Inequality, variables: Sequence[Variable]) -> str:
    """A sum is met exactly, unless steps or fixed values leave it only the table's rounding."""
    terms = " + ".join(f"{float(c)!r} * `{name}`" for name, c in relation.coefficients.items())
    terms = terms.replace(" + -", " - ").replace(" 1.0 * ", " ").removeprefix("1.0 * ")
    if isinstance(relation, Inequality):
        return f"{terms} <= {float(relation.limit)!r}"
    total, slack = float(relation.total), float(relation.tolerance)
    is_free = any(x.count == np.inf for x in variables if x.name in relation.coefficients)
    if is_free or slack < 1e-9 * abs(total) or not slack:
        return f"{terms} == {total!r}"
    return f"{total - slack!r} <= {terms} <= {total + slack!r}"


def _combinations(pairing: Pairing, variables: Sequence[Variable]) -> Combinations:
    """Keep those that the variables' own bounds, steps and choices allow."""
    names = [each.name for each in variables]
    for name in (name for name in pairing.columns if name not in names):
        raise ValueError(unknown_name("variable", name, names))
    columns = tuple(names.index(str(name)) for name in pairing.columns)
    table = pd.DataFrame({k: variables[k].codes(pairing.combinations[names[k]]) for k in columns})
    for k in columns:
        codes = table[k].to_numpy()
        table = table[np.isclose(variables[k].nearest(codes), codes, 1e-9, 0)]
    return Combinations(str(pairing), columns, tuple(map(tuple, table.to_numpy().tolist())))
