"""The law of a count of events: Poisson or negative binomial, with a smooth log rate."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from plomfx.surrogates.selection import clearly_lower
from plomfx.surrogates.tables.latent import Latent
from plomfx.surrogates.tables.law import Scatter
from plomfx.surrogates.tables.mixture import Mixture
from plomfx.surrogates.tables.rows import TableRows
from plomfx.surrogates.tables.surface import Surface

_LEAST_ROWS = 20
#: Counts that are all larger than this are served as well by a rounded continuous law.
_SMALL = 2
_DISPERSIONS = (1e-6, 0.03, 0.1, 0.3, 1, 2.5)
#: The normal scores of the edges of the bins that stand for the law.
_EDGES = np.linspace(-4.5, 6, 64)


@dataclass(frozen=True)
class NegativeBinomial:
    """The ``Likelihood`` of counts with mean μ = exp f and variance μ + α μ²."""

    #: α.
    dispersion: float

    def start(self, values: np.ndarray) -> np.ndarray:
        first = np.log((values + values.mean()) / 2)
        return self.sites(values, first, first, first)

    def sites(
        self, values: np.ndarray, means: np.ndarray, variances: np.ndarray, fitted: np.ndarray
    ) -> np.ndarray:
        rates = _rates(fitted)
        return np.array([rates, rates * np.log(rates) + values - rates]) / (
            1 + self.dispersion * rates
        )

    def scores(self, values: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return stats.nbinom.logpmf(values, *self.parameters(means, variances))

    def parameters(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return SciPy's n and p for a new row. The doubt about f adds to the dispersion."""
        sizes = 1 / (self.dispersion + (1 + self.dispersion) * np.expm1(np.minimum(variances, 1)))
        return sizes, sizes / (sizes + _rates(means))


@dataclass(frozen=True)
class Counts:
    latent: Latent
    likelihood: NegativeBinomial
    shapes: np.ndarray
    is_learned = follows_rows = False

    @classmethod
    def find(cls, rows: TableRows, output: np.ndarray) -> "Counts | None":
        """Return the law of independent whole numbers, if held-out rows bear it out.

        Ratings, grades and rounded measurements have other shapes, or pile up at their top.
        """
        is_small = 0 <= output.min() <= _SMALL and 1 < output.max() < 1e6
        if not is_small or len(output) < _LEAST_ROWS or rows.found is None or rows.has_specimens:
            return None
        roots = np.sqrt(output + 3 / 8)
        surface = Surface.fit(rows, roots, may_log=False)
        # The root of a Poisson count has a variance of 1/4, and less only at rates below 1.
        if surface.noise_variance < 0.12 * np.mean(np.minimum(output, 1)):
            return None
        latent = Latent.fit(surface, output, [NegativeBinomial(x) for x in _DISPERSIONS])
        assert isinstance(latent.likelihood, NegativeBinomial)
        law = stats.nbinom(*latent.likelihood.parameters(*latent.held_out))
        shares = np.arange(1, len(output) + 1) * (5**0.5 - 1) / 2 % 1
        levels = (law.cdf(output - 1) + shares * law.pmf(output)).clip(1e-9, 1 - 1e-9)
        shapes, zeros = special.ndtri(levels), law.pmf(0)
        expected = np.sqrt(law.mean() + 3 / 8) * (1 - law.var() / (8 * (law.mean() + 1) ** 2)).clip(
            0.6
        )
        other = surface.held_out(whole_groups=False)[0]
        is_refuted = (
            stats.kstest(levels, "uniform").pvalue < 0.003
            or abs(np.corrcoef(np.abs(shapes), latent.held_out[0])[0, 1])
            > 2.8 / np.sqrt(len(output))
            or abs(np.log(shapes.std())) > 3 / np.sqrt(2 * len(output))
            or (np.sum(output == 0) - zeros.sum()) ** 2 > 1 + 9 * zeros @ (1 - zeros)
            or law.sf(output.max()).sum() > 4
            or clearly_lower((roots - other) ** 2, (roots - expected) ** 2, errors=2.5)
        )
        return None if is_refuted else cls(latent, latent.likelihood, shapes[:, None])

    def at(self, points: np.ndarray) -> Scatter:
        """Each small count is a narrow term of the mixture, and larger ones share theirs."""
        means, variances = (x[:, None] for x in self.latent.forecast(points))
        sizes, chances = self.likelihood.parameters(means, variances)
        rates, steps = _rates(means), np.arange(len(_EDGES))
        # Wilson and Hilferty's quantiles of the gamma law with these moments.
        ninths = 1 / (9 * rates * chances)
        tops = np.floor(rates * (1 - ninths + _EDGES * np.sqrt(ninths)).clip(0) ** 3)
        tops = np.maximum.accumulate(tops - steps, axis=1) + steps
        weights = np.diff(special.betainc(sizes, tops + 1, chances), prepend=0).clip(0)
        spans = np.diff(tops, prepend=-1) - 1
        weights /= weights.sum(axis=1, keepdims=True)
        mixture = Mixture.of(weights, tops - spans / 2, 0.02 + spans / 2)
        # The rate's error, as the share of a count's variance. Its upper end is the further one.
        share = rates * chances * np.expm1(2 * np.sqrt(np.minimum(variances, 4))) ** 2 / 4
        rows = (1 / share).clip(1, len(self.shapes))
        return Scatter(mixture, rows < 0, 0 * rows, rows, share * rows)

    def row_weights(self, points: np.ndarray) -> np.ndarray:
        return np.ones((len(points), len(self.shapes))) / len(self.shapes)


def _rates(logarithms: np.ndarray) -> np.ndarray:
    return np.exp(logarithms.clip(-14, 25))
