"""The kernel conditional of one output of a learned set, corrected for its local trend and scale.

A plain kernel conditional (overview 7.1) takes the values of the rows near w as they are. That
blurs the law by the slope, and biases it at an edge, where optima lie. So each row's value is first
carried to w along the kernel regression μ, and scaled to the scatter σ there (Hyndman, Bashtannyk
and Grunwald 1996). Learned rows add no information, so held-out real runs choose every bandwidth.
"""

from dataclasses import dataclass

import numpy as np

from plomfx.surrogates.kernel_conditional import KernelConditional, silverman_bandwidth
from plomfx.surrogates.kernel_trend import kernel_trend
from plomfx.surrogates.regression import Regression
from plomfx.surrogates.selection import Smoothers
from plomfx.surrogates.smoother import Smoother
from plomfx.surrogates.spread import absolute_deviations

#: A shape is held as its quantiles at these probabilities.
_LEVELS = (np.arange(256) + 0.5) / 256
_MOST_CENTRES, _RUNS_PER_CENTRE = 6, 25


@dataclass(frozen=True)
class LearnedLaw:
    """Y = μ(w) + σ(w) ε(w), where all three are kernel statistics of the learned rows."""

    #: The standardized inputs and the output, as (matrices, runs, inputs) and (matrices, runs).
    inputs: np.ndarray
    values: np.ndarray
    #: What was taken from the values, so that round-off does not make a constant output vary.
    origin: float
    trend: Smoother
    #: Of the rows' absolute residuals.
    deviations: KernelConditional
    #: The quantiles of ε at a few centres, and the kernel that blends those.
    shapes: KernelConditional

    @classmethod
    def fit(
        cls, real: Regression, output: int, inputs: np.ndarray, values: np.ndarray, near: np.ndarray
    ) -> "LearnedLaw":
        """Take the settings from the ``real`` runs. Each learned row lies ``near`` one of those.

        Residuals are taken from the runs' own surrogate, as if it had not seen that run. Those of
        the kernel regression would count its misfit as scatter.
        """
        surrogate, groups, rows = real.surrogates[output], real.groups[near], np.vstack([*inputs])
        shift, size, own = real.units.mean[output], real.units.scale[output], surrogate.rows
        pulls = surrogate.held_out_errors - (own.outputs - surrogate.mean(own.inputs))
        errors = values - shift - size * (surrogate.mean(rows).reshape(near.shape) - pulls[near])
        residuals = (errors * np.sqrt(surrogate.noise_shares[near])).reshape(-1, 1)
        deviations, origin = absolute_deviations(residuals), float(values[0, 0])
        spread = next(x for x, own in real.spread.smoothers.columns.items() if output in own)
        scales = spread.smooth(rows, deviations, rows, groups.ravel())
        shapes = residuals / np.where(scales > 0, scales, 1)
        return cls(
            inputs,
            values - origin,
            origin,
            kernel_trend(own),
            KernelConditional(rows, deviations, np.array(spread.bandwidths), np.zeros(1)),
            _local_shapes(real, output, rows, shapes),
        )

    def mean(self, queries: np.ndarray) -> np.ndarray:
        """Each learned matrix has as many rows as the runs, so its kernel widens as theirs does."""
        each = zip(self.inputs, self.values, strict=True)
        return self.origin + np.mean([self.trend.smooth(x, y, queries) for x, y in each], axis=0)

    def scale(self, queries: np.ndarray) -> np.ndarray:
        return self.deviations.expectation(queries, self.deviations.outputs)[:, 0]


def _local_shapes(
    real: Regression, output: int, inputs: np.ndarray, shapes: np.ndarray
) -> KernelConditional:
    """The bandwidths give held-out runs the best ranked probability score. Most are infinite."""
    own, count = real.spread.shapes[:, output, None], len(real.inputs) // _RUNS_PER_CENTRE
    centres, bandwidths = inputs[:1], np.full(inputs.shape[1], np.inf)
    if not shapes.any():
        return KernelConditional(centres, 0 * _LEVELS[None], bandwidths, 0 * _LEVELS)
    if (count := min(count, _MOST_CENTRES, len(np.unique(real.inputs, axis=0)))) > 1:
        below = 1.0 * (own <= np.quantile(own, np.linspace(0.05, 0.95, 10)))
        (smoother,) = Smoothers.select(real.inputs, below, real.groups, (0,), pooled=True).columns
        if np.isfinite(bandwidths := np.array(smoother.bandwidths)).any():
            centres = _centres(real.inputs, bandwidths, count)
    width = silverman_bandwidth(len(shapes), 1) * np.abs(shapes).mean(axis=0) / 2
    law = KernelConditional(inputs, shapes, bandwidths, width)
    quantiles = law.quantile(centres, _LEVELS)[:, 0]
    quantiles -= quantiles.mean(axis=1, keepdims=True)
    # The size of the scatter is σ's to tell.
    quantiles *= np.abs(shapes - shapes.mean()).mean() / np.abs(quantiles).mean(axis=1)[:, None]
    return KernelConditional(centres, quantiles, bandwidths, 0 * _LEVELS)


def _centres(inputs: np.ndarray, bandwidths: np.ndarray, count: int) -> np.ndarray:
    """Return the means of so many cells of the runs, which come from halving the widest."""
    cells = [inputs]
    while len(cells) < count:
        spreads = np.array([len(x) * (x / bandwidths).var(axis=0) for x in cells])
        widest, axis = np.unravel_index(spreads.argmax(), spreads.shape)
        cell = cells.pop(widest)
        cells += np.array_split(cell[np.argsort(cell[:, axis], kind="stable")], 2)
    return np.array([x.mean(axis=0) for x in cells])
