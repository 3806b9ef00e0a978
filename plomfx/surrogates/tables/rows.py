"""The inputs of a table's rows, with what ties rows together."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.columns import Factor, Groups
from plomfx.surrogates.tables.features import Features, plausible_fills

_FILLS = 6


@dataclass(frozen=True)
class TableRows:
    """Inputs in the user's units, with factors as codes and gaps as NaN."""

    inputs: np.ndarray
    factors: Mapping[int, Factor]
    #: Copies of the inputs with plausible values in the gaps, or just the inputs.
    fills: np.ndarray
    #: Each row's group. The rows of a group share a part of their deviation from the trend.
    groups: np.ndarray
    #: What tells a point's group. Without it the groups are the user's, and every point's is new.
    found: Groups | None

    @classmethod
    def of(
        cls,
        inputs: np.ndarray,
        factors: Mapping[int, Factor] | None = None,
        labels: np.ndarray | None = None,
    ) -> "TableRows":
        """``factors`` are by position. Without ``labels``, the groups are found in the inputs."""
        factors, fills = dict(factors or {}), inputs[None]
        if np.isnan(inputs).any():
            features = Features.fit(inputs, factors).unprojected(inputs)
            fills = plausible_fills(inputs, features, _FILLS)
        found = Groups.find(inputs)
        if labels is None or np.array_equal(labels := pd.factorize(labels)[0], found.numbers):
            return cls(inputs, factors, fills, found.numbers, found)
        return cls(inputs, factors, fills, labels, None)

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: np.ndarray) -> "TableRows":
        return dataclasses.replace(
            self, inputs=self.inputs[rows], fills=self.fills[:, rows], groups=self.groups[rows]
        )

    def encoded(self, features: Features) -> np.ndarray:
        """Return the rows' features, with the mean of the plausible ones in each gap."""
        return np.mean([features(each) for each in self.fills], axis=0)

    def groups_of(self, points: np.ndarray) -> np.ndarray:
        """Return each point's group, or −1 if none of these rows is in it."""
        if self.found is None:
            return np.full(len(points), -1)
        groups = self.found.of(points)
        return np.where(np.isin(groups, self.groups), groups, -1)

    def held_together(self, whole_groups: bool) -> np.ndarray:
        """Number the sets of rows that are held out at once. The user's groups always are."""
        if whole_groups or self.found is None:
            return pd.factorize(self.groups)[0]
        return np.arange(len(self))

    @property
    def group_count(self) -> int:
        return len(np.unique(self.groups))

    @property
    def is_one_group(self) -> bool:
        """Whether the user's groups leave nothing to hold out."""
        return self.found is None and self.group_count == 1

    @property
    def is_on_levels(self) -> bool:
        """Whether some input of numbers has few values, each in several rows."""
        ordered = np.sort(np.delete(self.fills[0], list(self.factors), axis=1), axis=0)
        changes = np.count_nonzero(np.diff(ordered, axis=0), axis=0)
        return bool(((changes > 0) & (changes < len(self) / 2)).any())

    @property
    def has_gaps(self) -> np.ndarray:
        return np.isnan(self.inputs).any(axis=1)

    @property
    def has_specimens(self) -> bool:
        """Whether some of the inputs describe a group, and the others vary within it."""
        return self.found is not None and len(self.found.columns) < self.inputs.shape[1]
