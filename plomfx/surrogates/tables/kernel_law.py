"""The law of an output in the rows near a point, in bins, as a part of the default's blend."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from plomfx.surrogates.tables.bins import Bins
from plomfx.surrogates.tables.mixture import Mixture
from plomfx.surrogates.tables.neighbours import Blending, Loss, Nearby, Neighbours

_BINS = 80
#: The output's bandwidths that are tried, in its standard deviations.
OUTPUT_BANDWIDTHS = 2.0 ** -np.arange(0.5, 8, 0.75)


@dataclass(frozen=True)
class KernelLaw:
    """p(y | x) ∝ Σ K(x − xᵢ) N(y; yᵢ, h²), over the real rows or over learned ones.

    Learned rows add no information, so the real rows choose the bandwidths and give the errors.
    """

    real: Neighbours
    values: np.ndarray
    #: h.
    bandwidth: float
    #: The bins of the rows that are summed over, and those rows if they are learned.
    bins: Bins
    learned: Neighbours | None = None

    @classmethod
    def of(
        cls, features: np.ndarray, values: np.ndarray, weights: np.ndarray, groups: np.ndarray
    ) -> "KernelLaw":
        """Return the law that ignores the inputs, which ``tuned`` starts from."""
        bins = Bins.of(values[:, None], _BINS)
        neighbours = Neighbours.of(features, bins.numbers[:, 0], weights, groups)
        return cls(neighbours, values, values.std() * len(values) ** -0.2, bins)

    def blending(self, other: Mixture, is_logged: bool) -> Blending:
        """Return the CRPS of blends with another law, which is given at the judged rows."""
        bins = self.bins
        steps = np.diff(np.exp(bins.centres) if is_logged else bins.centres)
        below = 1 - other.exceedance(bins.edges[None])
        return Blending.over_bins(below, bins.numbers[self.real.judges, 0], steps / steps.sum())

    def tuned(self, loss: Loss) -> "KernelLaw":
        """Choose the inputs' bandwidths by a loss, and h by likelihood."""
        law = dataclasses.replace(self, real=self.real.tuned(loss))
        nearby, values = law.real.held_out(), self.values[self.real.judges, None]
        deviation = self.values.std()
        return max(
            (dataclasses.replace(law, bandwidth=x) for x in deviation * OUTPUT_BANDWIDTHS),
            key=lambda each: log_likelihood(each.mixture(nearby), values, deviation),
        )

    def over(self, features: np.ndarray, values: np.ndarray) -> "KernelLaw":
        """Sum over these rows in the place of the real ones."""
        bins, count = Bins.of(values[:, None], _BINS), len(values)
        rows = Neighbours(
            features, bins.numbers[:, 0], np.ones(count), np.zeros(count, int), self.real.bandwidths
        )
        return dataclasses.replace(self, bins=bins, learned=rows)

    def near(self, features: np.ndarray) -> Nearby:
        nearby = self.real.near(features)
        return (
            nearby._replace(shares=self.learned.near(features).shares) if self.learned else nearby
        )

    def mixture(self, nearby: Nearby) -> Mixture:
        return Mixture.of(nearby.shares, self.bins.centres, self.bins.widths(self.bandwidth))


def log_likelihood(laws: Mixture, values: np.ndarray, deviation: float) -> float:
    """A floor keeps one stray value from deciding."""
    return np.log(laws.density(values) + 3e-3 / deviation).sum()
