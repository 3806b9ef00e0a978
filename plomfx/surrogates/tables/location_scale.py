"""An output's law as μ(x) + σ(x) ε, and the surface's own error."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.surrogates.tables.bins import Bins
from plomfx.surrogates.tables.held_out import HeldOut
from plomfx.surrogates.tables.law import Scatter
from plomfx.surrogates.tables.local_scale import LocalScale
from plomfx.surrogates.tables.mixture import Mixture
from plomfx.surrogates.tables.neighbours import Blending, Neighbours
from plomfx.surrogates.tables.surface import Surface

_BINS, _BINS_OF_MANY = 32, 16
_LEAST_COMPLETE = 10
#: An exact surface's misses are round-off, and no fair sample of a new row's.
_LEAST_EXACT_FACTOR = 0.3


@dataclass(frozen=True)
class LocationScale:
    """σ is the surface's own deviation of a new row, times a factor that held-out rows give.

    ε has their law, smoothed. Where the surface is less sure than it was of those rows, the excess
    is added as a normal error.
    """

    surface: Surface
    held: HeldOut
    spread: LocalScale
    #: What turns the spread into the factor, for each output.
    factors: np.ndarray
    #: The most variance that the surface gives to usual held-out rows.
    usual: np.ndarray
    #: ε of each row, as (rows, outputs), their bins, and the bandwidth that smooths those.
    shapes: np.ndarray
    bins: Bins
    bandwidths: np.ndarray
    #: The bins' shares near a point, and how much of ε's law those make up.
    neighbours: Neighbours | None = None
    share: float = 0
    #: Whether ε's law changes with the point, or has narrow peaks.
    has_own_shape: bool = False
    #: What the surface's error in a new group is multiplied by, where groups are few.
    caution: float = 1
    least_factor: float = 0

    @classmethod
    def fit(cls, surface: Surface, held: HeldOut) -> "LocationScale":
        """The surface may have one output or many."""
        count = len(held.groups)
        variances = (held.errors**2 + held.noise).reshape(count, -1) + 1e-300
        residuals = held.residuals.reshape(count, -1)
        residuals[np.abs(residuals) < 1e-100] = 0
        has_gaps = surface.rows.has_gaps
        if has_gaps.any() and np.sum(~has_gaps) >= _LEAST_COMPLETE:
            # What a gap adds to a row's miss is a guess, so the complete rows set the size.
            complete, others = (np.abs(residuals[x]).mean(axis=0) for x in (~has_gaps, has_gaps))
            residuals[has_gaps] *= complete / (others + 1e-100)
        spread = LocalScale.fit(held.features, residuals, held.groups)
        shapes = residuals / spread.at(held.features, held.groups)[0]
        sizes = np.sqrt(np.mean(shapes**2, axis=0))
        shapes /= np.where(sizes > 0, sizes, 1)
        bins = Bins.of(shapes, _BINS if shapes.shape[1] == 1 else _BINS_OF_MANY)
        quartiles = np.ptp(np.quantile(shapes, [0.25, 0.75], axis=0), axis=0)
        bandwidths = np.clip(quartiles / 1.35, 0.2, 1) * 1.06 * held.independent**-0.2
        usual = np.quantile(variances[surface.scales <= np.median(surface.scales)], 0.9, axis=0)
        factors = sizes * held.optimism
        law = cls(surface, held, spread, factors, usual, shapes, bins, bandwidths)
        if shapes.shape[1] > 1:
            return law
        if surface.is_exact:
            return dataclasses.replace(law, least_factor=_LEAST_EXACT_FACTOR)
        return law._with_own_shape() if bins.count > 1 else law

    def with_caution(self) -> "LocationScale":
        """Widen the law in new groups until it holds the few groups that there are, held out."""
        held = HeldOut.of(self.surface, whole_groups=True)
        by_group = pd.Series(held.residuals**2).groupby(held.groups).mean()
        return dataclasses.replace(
            self, caution=np.sqrt(max(1, by_group.mean())) * (1 + 2 / len(by_group))
        )

    def at(self, points: np.ndarray) -> tuple[Scatter, np.ndarray]:
        """Return the laws by point and then by output, and the points' features."""
        means, errors = self.surface.forecast(points)
        features = self.held.features_at(self.surface.features(points), means)
        return self._scatter(features, means, errors, None), features

    def held_out(self, rows: np.ndarray) -> Scatter:
        held = self.held
        return self._scatter(
            held.features[rows], held.means[rows], held.errors[rows], held.groups[rows]
        )

    def _scatter(
        self, features: np.ndarray, means: np.ndarray, errors: np.ndarray, groups: np.ndarray | None
    ) -> Scatter:
        means, errors = (x.reshape(len(features), -1) for x in (means, errors))
        factors, rows = self.spread.at(features, groups)
        factors = np.maximum(factors * self.factors, self.least_factor)
        variances = errors**2 + self.surface.noise_variance
        scales = factors * np.sqrt(np.minimum(variances, self.usual))
        excess = (np.maximum(factors, 1) * self.caution) ** 2 * (variances - self.usual).clip(0)
        # The mean of a lognormal law grows without end with its width, however little is known.
        widest = np.where(
            self.surface.is_logged, np.minimum(2 * self.surface.units.scale, 2), np.inf
        )
        excess = np.minimum(excess, widest**2)
        weights, sampled = self.bins.shares[None], np.zeros_like(means)
        if self.neighbours:
            nearby = self.neighbours.near(features, groups)
            sampled = self.share * nearby.reach[:, None]
            weights = (weights[0] + sampled * (nearby.shares - weights[0]))[:, None]
            rows = np.minimum(rows, nearby.rows[:, None] / np.maximum(sampled, 1e-6) ** 2)
        centres, widths = _smoothed(self.bins, self.bandwidths)
        mixture = Mixture.of(
            weights,
            means[..., None] + scales[..., None] * centres,
            np.sqrt((scales[..., None] * widths) ** 2 + excess[..., None]),
        )
        typical = self.factors * self.spread.overall
        errors = errors * np.maximum(np.maximum(factors, typical), 1) * self.caution
        errors = np.minimum(errors, np.sqrt(scales**2 + excess))
        rows = np.maximum(rows * self.held.independent / len(self.shapes), 1)
        is_logged = np.broadcast_to(self.surface.is_logged, means.shape)
        return Scatter(mixture, *(x.reshape(-1, 1) for x in (is_logged, errors, rows, sampled > 0)))

    def _with_own_shape(self) -> "LocationScale":
        """Let ε's law change with the point and have narrow peaks, if held-out rows gain."""
        bins, held = self.bins, self.held
        neighbours = Neighbours.of(
            held.features, bins.numbers[:, 0], self.surface.scales**-2, held.groups
        )
        judges, overall = neighbours.judges, neighbours.held_out()
        blending = Blending.over_bins(
            np.cumsum(overall.shares[:, :-1], axis=1),
            bins.numbers[judges, 0],
            np.diff(bins.centres),
        )
        neighbours = neighbours.tuned(blending.best_losses)
        nearby = neighbours.held_out()
        gains = neighbours.clearly_lower(
            blending.best_losses(nearby), blending.losses(nearby, 0), errors=2.5
        )
        share = min(blending.best_share(nearby), 0.97) if gains else 0
        weights = overall.shares + share * nearby.reach[:, None] * (nearby.shares - overall.shares)

        def losses(bandwidth: np.ndarray) -> np.ndarray:
            mixture = Mixture.of(weights, *_smoothed(bins, bandwidth))
            return -np.log(mixture.density(self.shapes[judges])[:, 0] + 1e-3)

        narrow = min(
            (self.bandwidths * x for x in (0.5, 0.25, 0.1)), key=lambda x: losses(x).mean()
        )
        has_peaks = neighbours.clearly_lower(losses(narrow), losses(self.bandwidths), errors=2.5)
        return dataclasses.replace(
            self,
            bandwidths=narrow if has_peaks else self.bandwidths,
            neighbours=neighbours if gains else None,
            share=share,
            has_own_shape=gains or has_peaks,
        )


def _smoothed(bins: Bins, bandwidths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return centres and widths for ε that keep its variance. The tails' bins are the widest."""
    widths = bins.widths(bandwidths[:, None] * np.maximum(1, np.abs(bins.centres) / 1.5))
    variances = (bins.shares * (bins.centres**2 + widths**2)).sum(axis=1, keepdims=True)
    return bins.centres / np.sqrt(variances), widths / np.sqrt(variances)
