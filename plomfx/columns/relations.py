"""Sums, orderings and fixed pairings among the columns of a table."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class _Linear:
    coefficients: Mapping[Hashable, float]

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return tuple(self.coefficients)

    def rename(self, mapper: Callable[[Hashable], Hashable]) -> Self:
        return replace(self, coefficients={mapper(x): c for x, c in self.coefficients.items()})

    def values(self, table: pd.DataFrame) -> np.ndarray:
        """Return Σ cᵢ xᵢ for each row."""
        return table[list(self.columns)].to_numpy(float) @ list(self.coefficients.values())

    def _round_off(self, table: pd.DataFrame) -> np.ndarray:
        sizes = np.abs(table[list(self.columns)].to_numpy(float))
        return 1e-9 * sizes @ np.abs(list(self.coefficients.values()))

    def _sides(self, constant: float) -> tuple[str, str]:
        def side(sign: int) -> list[str]:
            terms = ((name, sign * c) for name, c in self.coefficients.items() if sign * c > 0)
            return [f"{name}" if c == 1 else f"{c:.6g} × {name}" for name, c in terms]

        right = side(-1) + ([f"{constant:.6g}"] if constant or not side(-1) else [])
        return " + ".join(side(1)), " + ".join(right).replace("+ -", "− ")


@dataclass(frozen=True)
class Sum(_Linear):
    """Σ cᵢ xᵢ = total. Rounded rows miss that by up to the tolerance."""

    total: float
    tolerance: float

    def holds(self, table: pd.DataFrame) -> np.ndarray:
        misses = np.abs(self.values(table) - self.total)
        return ~(misses > self.tolerance + self._round_off(table))

    def __str__(self) -> str:
        return " = ".join(self._sides(self.total))


@dataclass(frozen=True)
class Inequality(_Linear):
    """Σ cᵢ xᵢ ≤ limit: an ordering of two columns, or shares that never exceed the whole."""

    limit: float

    def holds(self, table: pd.DataFrame) -> np.ndarray:
        return ~(self.values(table) > self.limit + self._round_off(table))

    def __str__(self) -> str:
        return " ≤ ".join(self._sides(self.limit))


@dataclass(frozen=True, eq=False)
class Pairing:
    """The first column fixes the others, as a grade fixes a density."""

    #: The distinct rows of those columns.
    combinations: pd.DataFrame

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return tuple(self.combinations.columns)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pairing):
            return NotImplemented
        return self.combinations.to_dict("list") == other.combinations.to_dict("list")

    def __hash__(self) -> int:
        return hash(frozenset(self.columns))

    def rename(self, mapper: Callable[[Hashable], Hashable]) -> "Pairing":
        return Pairing(self.combinations.rename(columns=mapper))

    def holds(self, table: pd.DataFrame) -> np.ndarray:
        rows = table[list(self.columns)]
        known = pd.MultiIndex.from_frame(self.combinations)
        return pd.MultiIndex.from_frame(rows).isin(known) | rows.isna().any(axis=1).to_numpy()

    def __str__(self) -> str:
        key, *others = map(str, self.columns)
        combinations = self.combinations
        if all(x.dtype.kind == "f" and x.is_unique for _, x in combinations.items()):
            return f"{', '.join([key, *others])} keep to their {len(combinations)} combinations"
        return f"{key} fixes {', '.join(others)}"


#: Each has ``columns``, ``holds(table)``, which is true of a row with a gap, and a sentence.
Relation = Sum | Inequality | Pairing
