"""The law of outputs given inputs, as location, scale and shape: Y = μ(x) + σ(x) ε."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from plomfx.learning.selection import Smoothers

#: Queries further out than this many standard deviations are answered as if they were there.
_REACH = 1e4
#: The share of the overall spread that every local scale includes, which keeps it positive.
_SCALE_FLOOR = 0.02


@dataclass(frozen=True)
class Standardizer:
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Standardizer":
        shifted = values - values[0]
        scale = shifted.std(axis=0)
        return cls(values[0] + shifted.mean(axis=0), np.where(scale > 0, scale, 1))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / self.scale).clip(-_REACH, _REACH)


@dataclass(frozen=True)
class Regression:
    """Smoothers for μ and σ, with each row's error when its group is left out."""

    standardize: Standardizer
    groups: np.ndarray
    location: Smoothers
    #: What ``location`` smooths: the outputs, less their ``effects``.
    targets: np.ndarray
    #: The part of each output that its group shares, if that was removed.
    effects: np.ndarray
    #: The outputs less μ from the other groups.
    residuals: np.ndarray
    spread: Smoothers
    #: What ``spread`` smooths, so that σ is a mean absolute residual.
    deviations: np.ndarray
    #: ε for each row.
    shapes: np.ndarray

    @classmethod
    def fit(
        cls,
        inputs: np.ndarray,
        outputs: np.ndarray,
        groups: np.ndarray,
        *,
        remove_effects: bool = False,
    ) -> "Regression":
        """Fit (rows, k) ``outputs``. ``groups`` numbers the independent sets of rows from 0.

        ``remove_effects`` suits groups that are common random numbers at unrelated inputs.
        """
        standardize, units = Standardizer.fit(inputs), Standardizer.fit(outputs)
        x, effects = standardize(inputs), np.zeros_like(outputs)
        rounds = 3 if remove_effects and np.bincount(groups).max() > 1 else 1
        for remaining in reversed(range(rounds)):
            targets = outputs - effects
            location = Smoothers.select(x, units(targets), groups)
            residuals = outputs - units.mean - location.predict(targets - units.mean, x, groups)
            if remaining:
                effects = _shared_effects(residuals, groups)
        typical = np.abs(residuals).mean(axis=0)
        deviations = np.abs(residuals) + _SCALE_FLOOR * typical
        relative = deviations / np.where(typical > 0, typical, 1) + (typical == 0)
        spread = Smoothers.select(x, relative, groups, degrees=(0,), loss=_laplace_loss)
        shapes = residuals / np.where(typical > 0, spread.predict(deviations, x, groups), 1)
        return cls(
            standardize, groups, location, targets, effects, residuals, spread, deviations, shapes
        )

    def mean(self, queries: np.ndarray) -> np.ndarray:
        """Return μ, with shape (queries, k)."""
        first = self.targets[0]
        return first + self.location.predict(self.targets - first, self.standardize(queries))

    def scale(self, queries: np.ndarray) -> np.ndarray:
        """Return σ, with shape (queries, k)."""
        return self.spread.predict(self.deviations, self.standardize(queries))

    def mean_error(self, queries: np.ndarray) -> np.ndarray:
        """Return the standard error of μ, with each group counted once and the bias included.

        The variance is that of resampling the groups. The bias is the smoothed residual.
        """
        variances = np.empty((len(queries), self.residuals.shape[1]))
        for some, columns, weights in self.location.weight_blocks(self.standardize(queries)):
            for k in columns:
                shares = self.group_sums(weights.T * self.residuals[:, k, None])
                variances[some, k] = (shares**2).sum(axis=0) + shares.sum(axis=0) ** 2
        return np.sqrt(variances)

    def group_sums(self, values: np.ndarray) -> np.ndarray:
        """Sum the rows of ``values`` within each group."""
        return _membership(self.groups) @ values


def _laplace_loss(deviations: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return deviations / scales + np.log(scales)


def _membership(groups: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))


def _shared_effects(residuals: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Predict each group's random effect, from how much its residuals are correlated."""
    sizes = np.bincount(groups)[:, None]
    sums, squares = _membership(groups) @ residuals, _membership(groups) @ residuals**2
    variance = ((sizes - 1) * squares).sum(axis=0)
    correlation = ((sums**2 - squares).sum(axis=0) / np.where(variance > 0, variance, 1)).clip(0, 1)
    effects = (sizes > 1) * sums * correlation / (1 + (sizes - 1) * correlation)
    shared = sizes[groups] > 1
    return effects[groups] - shared * effects[groups].sum(axis=0) / shared.sum()
