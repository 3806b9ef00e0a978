"""The features φ by which measured rows tilt the learned distribution."""

import numpy as np
from scipy.spatial.distance import cdist

from plomfx.learning.constraints.readings import Readings
from plomfx.surrogates import evenly_spaced

_SQUARES, _PRODUCTS, _BUMPS, _BUMP_COMPONENTS = 12, 8, 12, 3
#: All but the components are cut off at this many standard deviations, so no lone row rules them.
_CUT_OFF = 6


class Shapes:
    """φ(u): the components, each array's extremes, the leading ones' products, and some bumps."""

    def __init__(self, readings: Readings) -> None:
        scores, strengths, self._extremes = readings.scores, readings.strengths, readings.extremes
        size, extremes = len(strengths), np.ones(self._extremes(scores[:1]).shape[1])
        first, second = np.triu_indices(min(size, _SQUARES))
        is_kept = (first == second) | (second < _PRODUCTS)
        self._first, self._second = first[is_kept], second[is_kept]
        self._leading = np.sqrt(strengths[:_BUMP_COMPONENTS])
        points = scores[:, :_BUMP_COMPONENTS] * self._leading
        order = np.argsort(points[:, 0])[evenly_spaced(len(points), 2 * _BUMPS + 1)]
        self._centres = points[order[1::2]]
        self._width = max(1.5 * cdist(points, self._centres).min(axis=1).mean(), 0.4)
        products = np.sqrt(strengths[self._first] * strengths[self._second])
        #: How much of the measured columns' variation each feature describes.
        self.strengths = np.concatenate(
            [strengths, extremes, products, np.full(len(self._centres), 0.3)]
        )
        self.is_linear = np.arange(len(self.strengths)) < size
        #: Those that a shift of the specimens changes first.
        self.is_shift = np.arange(len(self.strengths)) < size + len(extremes)
        values = self._raw(scores)
        self._centre, self._scale = values.mean(axis=0), np.maximum(values.std(axis=0), 0.05)

    def __call__(self, components: np.ndarray) -> np.ndarray:
        values = (self._raw(components) - self._centre) / self._scale
        others = values[:, components.shape[1] :]
        others.clip(-_CUT_OFF, _CUT_OFF, out=others)
        return values

    def components(self, features: np.ndarray) -> np.ndarray:
        return (features * self._scale + self._centre)[:, self.is_linear]

    def _raw(self, u: np.ndarray) -> np.ndarray:
        squares = cdist(u[:, :_BUMP_COMPONENTS] * self._leading, self._centres, "sqeuclidean")
        bumps = np.exp(-squares / (2 * self._width**2))
        return np.hstack([u, self._extremes(u), u[:, self._first] * u[:, self._second], bumps])
