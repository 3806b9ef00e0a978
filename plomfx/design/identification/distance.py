"""How far the measurements are from the runs in a box, allowing for all that is not known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special, stats

from plomfx.design.identification.lack_of_fit import Neighbours
from plomfx.design.identification.likelihood import Likelihood, monomials

#: The chance that one test rules out the true parameters.
RISK = 1e-4
#: A lack of fit is harmless below this share of the standard error of the measurements' mean.
_HARMLESS = 0.3
_POPULATION, _GENERATIONS = 256, 60


@dataclass(frozen=True)
class BoxRuns:
    """The runs in a box, with their parameters scaled to its unit cube, and the measurements."""

    points: np.ndarray
    #: NaN for a run that failed.
    outputs: np.ndarray
    measured: np.ndarray
    #: Each output's range over all runs, in this box or not.
    spans: np.ndarray

    @cached_property
    def failed(self) -> np.ndarray:
        return np.isnan(self.outputs).any(axis=1)

    @cached_property
    def successes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.points[~self.failed], self.outputs[~self.failed]

    @cached_property
    def failure_bias(self) -> tuple[float, float]:
        """The most that the failures hide of the mean, in deviations, and of the variance.

        That is where they are one tail of a Gaussian.
        """
        if not (share := self.failed.mean()):
            return 0.0, 0.0
        cut = -special.ndtri(share)
        shift = stats.norm.pdf(cut) / (1 - share)
        lost = shift * (cut + shift)
        return shift / np.sqrt(1 - lost), lost / (1 - lost)


class Distance:
    """A χ² of the measurements' means and variances, as in history matching.

    Its errors are those of the measurements, of the surfaces, of their lack of fit and of the
    failed runs. So it may rule parameters out even where the surfaces do not hold.
    """

    def __init__(self, runs: BoxRuns) -> None:
        points, outputs = runs.successes
        self.runs, count = runs, len(runs.measured)
        self.likelihood = fit = Likelihood.fit(points, outputs, runs.measured)
        terms = monomials(points, fit.powers)
        self._covariance = np.linalg.pinv(terms.T @ terms, hermitian=True)
        scores = fit.residuals / np.sqrt(fit.moments(points)[1])
        self._kurtosis = np.maximum(stats.kurtosis(scores, fisher=False), 3)
        sizes = np.minimum(scores**2, 9)
        sizes, failures = sizes - sizes.mean(axis=0), runs.failed - runs.failed.mean()
        neighbours = Neighbours.of(points)
        of_means, of_variances = map(neighbours.shared_variance, (scores, sizes))
        of_means[of_means < _HARMLESS**2 / count] = 0
        of_variances[of_variances < _HARMLESS**2 * 2 / count] = 0
        self.failures_cluster = bool(
            failures.any() and Neighbours.of(runs.points).shared_variance(failures[:, None])[0]
        )
        #: Whether the surfaces describe the runs, as far as the measurements could tell.
        self.holds = not (of_means.any() or of_variances.any() or self.failures_cluster)
        #: The (runs, columns) residuals in which a lack of fit was found.
        self.unexplained = np.zeros(
            (len(failures), (of_means > 0).sum() + (of_variances > 0).sum())
        )
        self.unexplained[~runs.failed] = np.hstack(
            [scores[:, of_means > 0], sizes[:, of_variances > 0]]
        )
        # The worst residual counts as two standard errors, as far as it is not scatter.
        self._mean_errors = of_means.clip(max=1) * (fit.residuals**2).max(axis=0) / 4
        self._variance_errors = 4 * of_variances + (np.inf if of_means.any() else 0)
        self.statistics = max(2 * scores.shape[1], 1)
        # An output that no run here moves has no axis. A rare move could still have been missed.
        still, measured = np.ptp(outputs, axis=0) == 0, runs.measured
        errors = measured.var(axis=0) / count + 2 * (runs.spans / len(points)) ** 2
        gaps = (measured - outputs[0]).mean(axis=0) ** 2
        self._offset = (gaps / np.maximum(errors, 1e-12 * gaps + 1e-300))[still].sum()

    def __call__(self, points: np.ndarray) -> np.ndarray:
        fit, (mean_bias, variance_bias) = self.likelihood, self.runs.failure_bias
        terms, (means, variances) = monomials(points, fit.powers), fit.moments(points)
        # Twice the leverage leaves room for a lack of fit that is too small to detect.
        leverage = 2 * ((terms @ self._covariance) * terms).sum(axis=1, keepdims=True)
        errors = np.maximum(variances, fit.scatter) / fit.count + self._mean_errors
        of_means = (fit.centre - means) ** 2 / (errors + variances * (leverage + mean_bias**2))
        ratios = fit.scatter * fit.count / (fit.count - 1) / variances
        # The measurements' error follows a gamma law, and that of the surfaces is Gaussian in the
        # logarithm. Counts may all be equal by chance, so a ratio of zero is only a small one.
        ratios = np.where(fit.scatter > 1e-20, ratios, 0.1)
        logs, spread = np.log(ratios), self._kurtosis - 1
        by_chance = 2 * (ratios - 1 - logs) * (fit.count - 1) / spread
        by_surface = logs**2 / (spread * leverage + variance_bias**2 + self._variance_errors)
        of_variances = by_chance * by_surface / (by_chance + by_surface + 1e-300)
        return self._offset + (of_means + of_variances).sum(axis=1)

    def level(self, least: float) -> float:
        """Return the distance that rules a point out, beside one at the ``least`` distance."""
        reach = special.chdtri(self.runs.points.shape[1], RISK)
        return least + reach * max(1, least / self.statistics)

    def plausible(self, rng: np.random.Generator) -> np.ndarray:
        """Return points that fill what cannot be ruled out, with the nearest first.

        They gather there by differential evolution, which keeps separate modes.
        """
        known, size = self.runs.points, self.runs.points.shape[1]
        points = np.vstack([known[-_POPULATION:], rng.random((_POPULATION, size))])
        values = self(points)
        for _ in range(_GENERATIONS * (1 + size // 3)):
            first, second = (rng.permutation(points) for _ in range(2))
            steps = (first - second) * 10 ** rng.uniform(-2, 0, (len(points), 1))
            found = self(moved := (points + steps).clip(0, 1))
            # The nearest tenth only descends, and the others roam below the level.
            roams = values > np.quantile(values, 0.1)
            better = found <= np.maximum(values, roams * self.level(values.min()))
            points[better], values[better] = moved[better], found[better]
        points = points[np.argsort(values)[: (values <= self.level(values.min())).sum()]]
        return np.vstack([points, known[self.runs.failed & self.failures_cluster]])
