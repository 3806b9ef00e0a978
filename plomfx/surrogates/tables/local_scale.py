"""How much more or less than elsewhere the rows scatter near a point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx.surrogates.observations import evenly_spaced
from plomfx.surrogates.selection import clearly_lower
from plomfx.surrogates.smoother import CHUNK_VALUES, Smoother
from plomfx.surrogates.spread import Spread, absolute_deviations
from plomfx.surrogates.tables.neighbours import required_lead

#: The overall scale counts as this many rows beside those near a point.
_PRIOR_ROWS = 2
_JUDGED_OUTPUTS = 200


@dataclass(frozen=True)
class LocalScale:
    """A ``Spread`` that is even unless held-out rows clearly gain, and leans to the overall one."""

    features: np.ndarray
    groups: np.ndarray
    #: The rows' absolute residuals, with shape (rows, outputs).
    deviations: np.ndarray
    smoother: Smoother | None

    @classmethod
    def fit(cls, features: np.ndarray, residuals: np.ndarray, groups: np.ndarray) -> "LocalScale":
        """All outputs share one smoother, which some of them choose."""
        some = evenly_spaced(residuals.shape[1], _JUDGED_OUTPUTS)
        spread = Spread.fit(features, residuals[:, some], groups, pooled=True)
        (smoother,), deviations = spread.smoothers.columns, spread.deviations + 1e-300
        local, even = (cls(features, groups, deviations, each) for each in (smoother, None))

        def losses(each: LocalScale) -> np.ndarray:
            scales = each.at(features, groups)[0]
            return np.bincount(groups, np.mean(deviations / scales + np.log(scales), axis=1))

        is_uneven = np.isfinite(smoother.bandwidths).any()
        lead = required_lead(features)
        is_better = is_uneven and clearly_lower(losses(local), losses(even), lead)
        deviations = absolute_deviations(residuals) + 1e-300
        return cls(features, groups, deviations, smoother if is_better else None)

    @cached_property
    def overall(self) -> np.ndarray:
        return self.deviations.mean(axis=0)

    def at(self, points: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the (points, outputs) scales, and the (points, 1) effective numbers of rows.

        Each point leaves out the rows of its group, if it has one.
        """
        overall, step = self.overall, max(1, CHUNK_VALUES // len(self.groups))
        scales = np.tile(overall, (len(points), 1))
        rows = np.full((len(points), 1), float(len(self.groups)))
        if self.smoother is None:
            return scales, rows
        for start in range(0, len(points), step):
            some = slice(start, start + step)
            own = None if groups is None else groups[some]
            weights = self.smoother.weights(self.features, points[some], self.groups, own)
            rows[some] = 1 / np.einsum("ij,ij->i", weights, weights)[:, None]
            trust = rows[some] / (rows[some] + _PRIOR_ROWS)
            scales[some] *= (weights @ self.deviations / overall) ** trust
        return scales, rows
