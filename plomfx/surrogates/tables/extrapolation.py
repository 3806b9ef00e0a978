"""Telling the points that a table's rows do not vouch for."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from plomfx.surrogates.tables.features import Features
from plomfx.surrogates.tables.rows import TableRows

#: Fewer specimens than this cannot show how much a new one may differ.
_FEW_SPECIMENS = 25
#: So few levels of an input cannot show what happens between them.
_FEW_LEVELS = 3


@dataclass(frozen=True)
class Coverage:
    """The region that the rows cover, on the scales that a surrogate sees."""

    rows: TableRows
    features: Features
    tree: KDTree
    #: The furthest that a point may be from its nearest row.
    radius: float

    @classmethod
    def of(cls, rows: TableRows) -> "Coverage":
        features = Features.fit(rows.inputs, rows.factors)
        tree = KDTree(distinct := np.unique(rows.encoded(features), axis=0))
        spacing = tree.query(distinct[:: 1 + len(distinct) // 1000], [min(4, len(distinct))])[0]
        return cls(rows, features, tree, 1.5 * np.quantile(spacing, 0.95) + 1e-9)

    def misses(self, points: np.ndarray) -> np.ndarray:
        """Return whether each point is outside the rows' range, in a gap, or in no known group."""
        rows = self.rows
        known, values = (self.features.unprojected(x) for x in (rows.fills[0], points))
        slack = 1e-9 + np.ptp(known, axis=0) / self.tree.n
        outside = (values < known.min(axis=0) - slack) | (values > known.max(axis=0) + slack)
        isolated = self.tree.query(self.features(points))[0] > self.radius
        ordered = np.sort(known, axis=0)
        counts = 1 + np.count_nonzero(np.diff(ordered, axis=0), axis=0)
        for k in np.flatnonzero((counts > 1) & (counts <= _FEW_LEVELS)):
            levels = np.unique(ordered[:, k])
            isolated |= np.abs(values[:, k, None] - levels).min(axis=1) > np.diff(levels).min() / 5
        if rows.has_specimens and rows.group_count < _FEW_SPECIMENS:
            isolated |= rows.groups_of(points) < 0
        # Of a spectrum's hundreds of values, some are always the most extreme so far.
        return isolated | (outside.any(axis=1) & (self.features.axes is None))
