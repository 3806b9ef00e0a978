"""The continuous part of an output's law: μ + σ ε, or its blend with the rows nearby."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from plomfx.surrogates.selection import clearly_lower
from plomfx.surrogates.tables.kernel_law import KernelLaw
from plomfx.surrogates.tables.law import Scatter
from plomfx.surrogates.tables.location_scale import LocationScale
from plomfx.surrogates.tables.neighbours import required_lead

#: Returns the inputs and the output of rows learned from all real rows, or from a trial's. With
#: a trial, it also returns a mask on the real rows that the trial did not see.
Learn = Callable[[bool], tuple[np.ndarray, np.ndarray, np.ndarray]]

#: With fewer independent rows than this, held-out rows could not tell two laws apart.
_LEAST_ROWS = 25
#: More real rows than this leave nothing for learned ones to fill in, and are slow to learn twice.
_MOST_ROWS_TO_LEARN = 500
#: The kernel conditional's shares of a blend that are tried. The rest keeps the tails smooth.
_SHARES = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.96, 0.99])


class Continuous(Protocol):
    def at(self, points: np.ndarray) -> Scatter:
        """Return the laws by point and then by output."""

    @property
    def follows_rows(self) -> bool:
        """Whether the values of the rows near a point make up most of the law there."""

    def row_weights(self, points: np.ndarray) -> np.ndarray:
        """Return the (points, rows) weights of those rows."""

    @property
    def shapes(self) -> np.ndarray | None:
        """Each row's ε, as (rows, outputs)."""

    @property
    def is_learned(self) -> bool: ...


@dataclass(frozen=True)
class Blend:
    """μ + σ ε, and the kernel conditional's share of the probability wherever rows are near."""

    base: LocationScale
    kernel: KernelLaw | None = None
    share: float = 0

    @classmethod
    def fit(cls, base: LocationScale, learn: Learn | None) -> "Blend":
        """Of the shares whose CRPS is about the least, take the likeliest.

        The CRPS hardly tells a law that fills the gap between two branches from one that does not.
        """
        surface, held = base.surface, base.held
        if held.independent < _LEAST_ROWS or surface.is_exact:
            return cls(base)
        kernel = KernelLaw.of(held.features, surface.values, surface.scales**-2, held.groups)
        judges = kernel.real.judges
        other, values = base.held_out(judges).mixture, surface.values[judges, None]
        blending = kernel.blending(other, bool(surface.is_logged))
        kernel = kernel.tuned(lambda x: blending.best_losses(x, 0.7 * base.has_own_shape))
        nearby = kernel.real.held_out()
        densities = other.density(values)[:, 0], kernel.mixture(nearby).density(values)[:, 0]

        def surprises(share: float) -> np.ndarray:
            blended = densities[0] + share * nearby.reach * (densities[1] - densities[0])
            return -np.log(blended + 1e-4 / surface.values.std())

        is_lower = kernel.real.clearly_lower
        least = min((blending.losses(nearby, x) for x in _SHARES), key=np.mean)
        good = [x for x in _SHARES if not is_lower(least, blending.losses(nearby, x), errors=1)]
        share = min(good, key=lambda x: surprises(x).mean())
        # Where ε has peaks or changes its shape, neither law is the simpler one.
        lead = required_lead(held.features)
        is_better = is_lower(blending.losses(nearby, share), blending.losses(nearby, 0), lead)
        if not (
            is_better
            or is_lower(surprises(share), surprises(0), 1 if base.has_own_shape else 2 * lead)
        ):
            return cls(base)
        blend = cls(base, kernel, share)
        may_gain = blend.follows_rows and len(held.groups) <= _MOST_ROWS_TO_LEARN
        return blend._with_learned_set(kernel, learn) if learn and may_gain else blend

    def at(self, points: np.ndarray) -> Scatter:
        scatter, features = self.base.at(points)
        if not self.kernel:
            return scatter
        nearby, held = self.kernel.near(features), self.base.held
        shares = self.share * nearby.reach
        rows = np.maximum(nearby.rows * held.independent / len(held.groups), 1)
        rows = 1 / (shares**2 / rows + (1 - shares**2) / scatter.rows[:, 0])
        return Scatter(
            scatter.mixture.blended(self.kernel.mixture(nearby), shares),
            scatter.is_logged,
            scatter.error,
            rows[:, None],
            np.maximum(scatter.sampled, shares[:, None]),
        )

    @property
    def follows_rows(self) -> bool:
        return self.share >= 0.5

    def row_weights(self, points: np.ndarray) -> np.ndarray:
        assert self.kernel
        return self.kernel.real.row_weights(self._features(points))

    @property
    def shapes(self) -> np.ndarray:
        return self.base.shapes

    @property
    def is_learned(self) -> bool:
        return bool(self.kernel and self.kernel.learned)

    def _features(self, points: np.ndarray) -> np.ndarray:
        surface = self.base.surface
        return self.base.held.features_at(surface.features(points), surface.mean(points))

    def _with_learned_set(self, kernel: KernelLaw, learn: Learn) -> "Blend":
        """Sum over learned rows, if those of a trial have the lower CRPS on what it did not see."""
        surface = self.base.surface

        def over(inputs: np.ndarray, output: np.ndarray) -> KernelLaw:
            if not surface.is_logged:
                return kernel.over(self._features(inputs), output)
            return kernel.over(self._features(inputs[output > 0]), np.log(output[output > 0]))

        inputs, output, unseen = learn(True)
        if min(unseen.sum(), (~unseen).sum(), len(output)) < _LEAST_ROWS:
            return self
        features, values = kernel.real.features, surface.values
        scores = [
            _crps(law, features[unseen], values[unseen])
            for law in (over(inputs, output), kernel.over(features[~unseen], values[~unseen]))
        ]
        if not clearly_lower(scores[0], scores[1], errors=2):
            return self
        return dataclasses.replace(self, kernel=over(*learn(False)[:2]))


@dataclass(frozen=True)
class FewValues:
    """A wide normal or lognormal law, for values too few to show a trend."""

    values: np.ndarray
    shapes = None
    is_learned = follows_rows = False

    def at(self, points: np.ndarray) -> Scatter:
        values = self.values if len(self.values) else np.ones(1)
        is_logged = bool(values.min() > 0)
        values = np.log(values) if is_logged else values
        std = values.std() * 2 if np.ptp(values) else 0.7 if is_logged else abs(values[0])
        return Scatter.normal(
            len(points), values.mean(), min(std, 1.5) if is_logged else std, is_logged, len(values)
        )

    def row_weights(self, points: np.ndarray) -> np.ndarray:
        return np.ones((len(points), len(self.values))) / len(self.values)


def _crps(kernel: KernelLaw, features: np.ndarray, values: np.ndarray) -> np.ndarray:
    nearby = kernel.near(features)
    thresholds = np.linspace(kernel.values.min(), kernel.values.max(), 60)
    tails = kernel.mixture(nearby).exceedance(thresholds[None])
    return ((tails - (values[:, None] > thresholds)) ** 2).mean(axis=1)
