"""The constraints that keep H normalized (overview 7.2.3)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

#: What each kind of normalization holds.
KINDS = {
    "squares": "the mean squares",
    "variances": "the means and the variances",
    "covariance": "the means and the covariance",
}


@dataclass(frozen=True)
class Normalization:
    """h lists η_k (but for "squares"), then η_k², then for "covariance" η_j η_k with j < k."""

    kind: str
    dimension: int
    #: ŝ.
    width: float

    @cached_property
    def _pairs(self) -> np.ndarray:
        """The two factors of each product."""
        crossed = np.triu_indices(self.dimension * (self.kind == "covariance"), 1)
        return np.hstack([np.diag_indices(self.dimension), crossed])

    @property
    def _means(self) -> int:
        return self.dimension * (self.kind != "squares")

    @property
    def targets(self) -> np.ndarray:
        return np.append(np.zeros(self._means), self._pairs[0] == self._pairs[1])

    def values(self, points: np.ndarray) -> np.ndarray:
        first, second = self._pairs
        return np.hstack([points[:, : self._means], points[:, first] * points[:, second]])

    def pull(self, points: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        linear, quadratic = np.split(multipliers, [self._means])
        if self.kind == "covariance":
            upper = np.zeros((self.dimension, self.dimension))
            upper[tuple(self._pairs)] = quadratic
            return points @ (upper + upper.T) + linear
        return points * (2 * quadratic) + (linear if self._means else 0)

    def hessian(self, points: np.ndarray) -> np.ndarray:
        """Return ŝ² E‖∇h‖², the response of points that each stay in one kernel."""
        first, second = self._pairs
        # Chains that have collapsed respond far more strongly than their small squares suggest.
        squares = np.maximum((points**2).mean(axis=0), 1)
        products = (squares[first] + squares[second]) * (1 + (first == second))
        return self.width**2 * np.append(np.ones(self._means), products)
