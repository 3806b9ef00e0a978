"""The kernel conditional of a learned set as laws of outputs, with errors from the real rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx.surrogates.kernel_conditional import KernelConditional
from plomfx.surrogates.tables.features import Features
from plomfx.surrogates.tables.law import Scatter
from plomfx.surrogates.tables.mixture import Mixture
from plomfx.surrogates.tables.neighbours import Nearby, Neighbours
from plomfx.surrogates.tables.normal_sums import NormalSums

#: The scatter of all real rows counts as this many near the point.
_POOLED_ROWS = 2


@dataclass(frozen=True)
class LearnedKernel:
    """What all outputs share: one set of weights on the learned rows, and one on the real."""

    features: Features
    #: Of the features, and of the outputs on the scales that are smoothed.
    conditional: KernelConditional
    is_logged: np.ndarray
    #: The learned outputs in the user's units, and their sums, which leave out the point masses.
    learned: np.ndarray
    sums: NormalSums
    #: The real rows, each a class of its own, and their outputs as they are and as smoothed.
    real: Neighbours
    real_outputs: np.ndarray
    real_scattered: np.ndarray
    #: Each output's standard deviation in the real rows, as smoothed.
    spreads: np.ndarray
    #: Whether a law is wider where the kernel reaches few real rows. As published, it is not.
    widens: bool

    def widening(self, reach: np.ndarray) -> np.ndarray:
        """Return the (points, outputs) deviation that is added to the kernel's own."""
        return self.widens * (1 - reach[:, None]) * self.spreads

    def independent_rows(self, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return (Σ w)² / Σ w² over the real rows that have each value. A group counts once."""
        is_known, groups = ~np.isnan(values), self.real.groups
        rows = (weights @ is_known) ** 2 / (weights**2 @ is_known + 1e-300)
        return np.maximum(rows * len(np.unique(groups)) / len(groups), 1)


@dataclass(frozen=True)
class LearnedScatter:
    """The continuous part of the laws of some of a kernel's outputs."""

    kernel: LearnedKernel
    outputs: np.ndarray
    shapes = None
    is_learned = follows_rows = True

    def at(self, points: np.ndarray) -> Scatter:
        kernel, k = self.kernel, self.outputs
        features, mixtures, columns = kernel.features(points), [], []
        for some, weights in kernel.conditional.weight_blocks(features, 64 * len(k)):
            nearby, mixture = kernel.real.near(features[some]), kernel.sums.mixture(weights, k)
            if kernel.widens:
                added = kernel.widening(nearby.reach)[:, k].reshape(-1, 1)
                mixture.widths[:] = np.hypot(mixture.widths[:, :1], added)
            mixtures.append(mixture)
            columns.append(self._evidence(nearby))
        errors, rows, stds = (np.vstack(x).reshape(-1, 1) for x in zip(*columns, strict=True))
        is_logged = np.tile(kernel.is_logged[k], len(points))[:, None]
        return Scatter(Mixture.stacked(mixtures), is_logged, errors, rows, np.ones_like(rows), stds)

    def row_weights(self, points: np.ndarray) -> np.ndarray:
        return self.kernel.real.row_weights(self.kernel.features(points))

    def _evidence(self, nearby: Nearby) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the mean's error, and the real rows' number and standard deviation nearby.

        The error is the bias that their residuals show and, as they thin out, the whole spread.
        """
        kernel, (residuals, squares, pooled) = self.kernel, self._residuals
        bias = _known_means(nearby.shares, residuals)
        errors = np.hypot(bias, (1 - nearby.reach[:, None]) * kernel.spreads[self.outputs])
        rows = kernel.independent_rows(nearby.shares, residuals)
        local = (_known_means(nearby.shares, squares) - bias**2).clip(0)
        variances = (rows * local + _POOLED_ROWS * pooled) / (rows - 1 + _POOLED_ROWS)
        return errors, rows, np.sqrt(variances)

    @cached_property
    def _residuals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each real row less the kernel mean at its inputs, the squares, and the mean square."""
        kernel, k = self.kernel, self.outputs
        residuals, learned = kernel.real_scattered[:, k], kernel.sums.centres[k].T
        for some, weights in kernel.conditional.weight_blocks(kernel.real.features, len(k)):
            residuals[some] -= _known_means(weights, learned)
        squares = residuals**2
        return (
            residuals,
            squares,
            _known_means(np.full((1, len(squares)), 1 / len(squares)), squares),
        )


@dataclass(frozen=True)
class LearnedClasses:
    """The chances of the point masses that some of a kernel's outputs all have."""

    kernel: LearnedKernel
    outputs: np.ndarray
    atoms: np.ndarray

    def at(self, points: np.ndarray, may_vanish: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the laws' chances of each point mass and of none, and the rows behind them."""
        kernel, features = self.kernel, self.kernel.features(points)
        is_atom = kernel.learned[:, self.outputs, None] == self.atoms
        flags = np.dstack([is_atom, ~is_atom.any(axis=2)]).reshape(len(is_atom), -1)
        chances = kernel.conditional.expectation(features, flags.astype(float))
        chances = chances.reshape(-1, len(self.atoms) + 1)
        weights = kernel.real.row_weights(features)
        rows = kernel.independent_rows(weights, kernel.real_outputs[:, self.outputs])
        return chances / chances.sum(axis=1, keepdims=True), rows.ravel()

    def row_weights(self, points: np.ndarray) -> np.ndarray:
        return self.kernel.real.row_weights(self.kernel.features(points))


def _known_means(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the weighted means of columns, without their NaN."""
    if not (is_missing := np.isnan(values)).any():
        return weights @ values
    return weights @ np.where(is_missing, 0, values) / (weights @ ~is_missing + 1e-300)
