"""A Gaussian process for costly experiments, which claims nothing where it has no rows.

The process of ``plomfx.surrogates`` has a linear trend and weak priors, which suit a simulator's
many runs. With few rows, both put the optimum in a corner that nobody has tried. This one returns
to the table's mean away from the rows, and is rough unless they show it to be smooth.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, optimize
from scipy.linalg import blas, lapack
from scipy.spatial.distance import cdist

from plomfx.surrogates import design_numbers

#: Settings that are within this of each other in log posterior density are both plausible.
_LEAD = 2.0
#: The shares of the variance that are tried as noise, with up to this many sites.
_NOISE_SHARES, _MOST_AMBIGUOUS = (0.95, 0.6, 0.3, 0.1, 0.03, 0.01), 300
_CHUNK_VALUES = 100_000
#: The logarithms of four variances come first among the settings, and then those of the lengths.
_SIGNAL, _NOISE, _GAPS, _SHARED, _LENGTHS = range(5)


@dataclass(frozen=True)
class Sites:
    """The distinct designs of a table, each with the mean of its standardized outputs."""

    #: With shape (sites, features). Each feature spans about √12.
    inputs: np.ndarray
    means: np.ndarray
    counts: np.ndarray
    #: The sum of the rows' squared differences from their site's mean.
    squares: np.ndarray
    #: The variance that filling in its gaps has left in a site's inputs.
    vagueness: np.ndarray
    #: The realization that a site shares with others, or −1.
    shared: np.ndarray

    @classmethod
    def of(
        cls, inputs: np.ndarray, outputs: np.ndarray, vagueness: np.ndarray, groups: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Pool the rows, and also return the site of each."""
        shared = np.where(np.bincount(groups)[groups] > 1, groups, -1)
        places = design_numbers(inputs, vagueness, shared)
        _, first, counts = np.unique(places, return_index=True, return_counts=True)
        means = np.bincount(places, outputs) / counts
        squares = np.bincount(places, (outputs - means[places]) ** 2)
        return cls(inputs[first], means, counts, squares, vagueness[first], shared[first]), places

    @cached_property
    def sharing(self) -> tuple[np.ndarray, np.ndarray]:
        """The two sites of each ordered pair with one realization."""
        some = np.flatnonzero(self.shared >= 0)
        i, j = np.nonzero(self.shared[some, None] == self.shared[some])
        return some[i], some[j]


@dataclass(frozen=True)
class Process:
    """A constant, plus a Matérn process with a length for each input, plus noise."""

    sites: Sites
    settings: np.ndarray
    #: Whether the Matérn kernel has ν = 5/2, and not 3/2.
    is_smooth: bool = False

    @classmethod
    def tuned(cls, sites: Sites) -> "Process":
        """Return the rough process at the mode of its settings."""
        return cls(sites, _prior(sites.inputs.shape[1], False)[0])._at_mode()

    def completed(self, sites: Sites) -> "Process":
        """Try the smoother kernel too, and give the better one all the sites."""
        best = self
        # Lengths that are a little shorter give it the same correlation.
        shift = np.where(np.arange(len(self.settings)) >= _LENGTHS, -0.2, 0)
        smooth = Process(self.sites, self.settings + shift, True)
        if (
            smooth.cost < self.cost + _LEAD
            and (smooth := smooth._at_mode()).cost < self.cost - _LEAD
        ):
            best = smooth
        is_all = len(sites.means) == len(self.sites.means)
        return best if is_all else dataclasses.replace(best, sites=sites)

    def noisiest(self) -> "Process":
        """Return the process with the most noise that the sites leave plausible.

        Few rows cannot tell noise from rough detail, and the lengths were chosen to favour detail.
        """
        sites = self.sites
        allowed = self._misfit + _LEAD + sites.inputs.shape[1] / 2
        for share in _NOISE_SHARES if len(sites.means) <= _MOST_AMBIGUOUS else ():
            if share > self._variances[_NOISE]:
                settings = self.settings.copy()
                settings[[_SIGNAL, _NOISE]] = settings[_SIGNAL] + np.log1p(-share), np.log(share)
                if (other := dataclasses.replace(self, settings=settings))._misfit < allowed:
                    return other
        return self

    @property
    def noise_variance(self) -> float:
        """That of one row."""
        shared = self._variances[_SHARED] * bool(len(self.sites.sharing[0]))
        return float(self._variances[_NOISE] + shared)

    def predict(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the posterior mean and variance of the mean function, and the loadings V.

        Those have shape (sites, queries), and the posterior covariance is the prior's less Vᵀ V.
        """
        covariance = self.covariance(queries, self.sites.inputs)
        loadings = blas.dtrmm(1, self._inverse, covariance.T, lower=True, overwrite_b=True)
        variances = 1 + self._variances[_SIGNAL] - np.einsum("ij,ij->j", loadings, loadings)
        return self._whitened @ loadings, variances.clip(1e-12), loadings

    def covariance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return the prior covariance of the mean function between two sets of inputs."""
        result, step = np.empty((len(a), len(b))), 1 + _CHUNK_VALUES // max(len(b), 1)
        for start in range(0, len(a), step):
            r = self._distances(a[start : start + step], b)
            shape = 1 + r + r * r / 3 if self.is_smooth else 1 + r
            result[start : start + step] = 1 + self._variances[_SIGNAL] * shape * np.exp(-r)
        return result

    def held_out(self, places: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return four numbers for each row, from a fit without its site.

        They are its error in standard deviations, scaled to the noise, and as it is, and then that
        standard deviation.
        """
        sites, (i, j) = self.sites, self.sites.sharing
        noise, precisions = self._variances[_NOISE], np.einsum("ij,ij->j", *[self._inverse] * 2)
        errors = outputs - (sites.means - self._dual / precisions)[places]
        deviations = np.sqrt(1 / precisions + noise * (1 - 1 / sites.counts))[places]
        scores = errors / deviations
        shared = self._variances[_SHARED] * np.bincount(i, self._dual[j], len(precisions))
        return scores, np.sqrt(noise) * scores + shared[places], errors, deviations

    @cached_property
    def cost(self) -> float:
        """The negative logarithm of the settings' posterior density, but for a constant."""
        centres, widths = _prior(self.sites.inputs.shape[1], self.is_smooth)
        return self._misfit + (((self.settings - centres) / widths) ** 2 / 2 + np.log(widths)).sum()

    @cached_property
    def _misfit(self) -> float:
        """The same of the likelihood."""
        sites = self.sites
        between = self._whitened @ self._whitened - 2 * np.log(self._inverse.diagonal()).sum()
        within = sites.squares.sum() / self._variances[_NOISE]
        return (between + within + (sites.counts - 1).sum() * self.settings[_NOISE]) / 2

    def _at_mode(self) -> "Process":
        def with_gradient(settings: np.ndarray) -> tuple[float, np.ndarray]:
            process = Process(self.sites, settings, self.is_smooth)
            return process.cost, process._gradient()

        bounds = [(-7, 7), (-14, 2), (-10, 5), (-12, 2)] + [(-3, 6)] * self.sites.inputs.shape[1]
        options = {"maxiter": 40, "ftol": 1e-4, "gtol": 0.05}
        best = optimize.minimize(
            with_gradient,
            self.settings,
            jac=True,
            bounds=bounds,
            method="L-BFGS-B",
            options=options,
        )
        return Process(self.sites, best.x, self.is_smooth)

    def _gradient(self) -> np.ndarray:
        """Return the cost's gradient, whose main part is tr((K⁻¹ − α αᵀ) ∂K) / 2."""
        sites, variances = self.sites, self._variances
        weights = (self._inverse.T @ self._inverse - np.outer(self._dual, self._dual)) / 2
        r, x = self._distances(sites.inputs, sites.inputs), sites.inputs * self._scale
        decayed = variances[_SIGNAL] * weights * np.exp(-r)
        shape, slopes = 1 + r, decayed
        if self.is_smooth:
            shape, slopes = shape + r * r / 3, decayed * shape / 3
        within = (sites.counts - 1).sum() - sites.squares.sum() / variances[_NOISE]
        parts = [
            np.vdot(decayed, shape),
            variances[_NOISE] * (weights.diagonal() @ (1 / sites.counts)) + within / 2,
            variances[_GAPS] * (weights.diagonal() @ sites.vagueness),
            variances[_SHARED] * weights[sites.sharing].sum(),
        ]
        lengths = 2 * (slopes.sum(axis=1) @ x**2 - (x * (slopes @ x)).sum(axis=0))
        centres, widths = _prior(x.shape[1], self.is_smooth)
        return np.append(parts, lengths) + (self.settings - centres) / widths**2

    def _distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return cdist(a * self._scale, b * self._scale)

    @cached_property
    def _scale(self) -> np.ndarray:
        return np.sqrt(5 if self.is_smooth else 3) / np.exp(self.settings[_LENGTHS:])

    @cached_property
    def _variances(self) -> np.ndarray:
        return np.exp(self.settings[:_LENGTHS])

    @cached_property
    def _inverse(self) -> np.ndarray:
        """L⁻¹, where K = L Lᵀ is the covariance of the sites' means."""
        sites, variances = self.sites, self._variances
        covariance = self.covariance(sites.inputs, sites.inputs)
        own = variances[_NOISE] / sites.counts + variances[_GAPS] * sites.vagueness
        covariance.flat[:: len(own) + 1] += own + 1e-10 * variances[_SIGNAL]
        covariance[sites.sharing] += variances[_SHARED]
        factor, failure = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        if failure:
            raise linalg.LinAlgError("the Gaussian process's covariance is not positive definite")
        return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]

    @cached_property
    def _whitened(self) -> np.ndarray:
        return self._inverse @ self.sites.means

    @cached_property
    def _dual(self) -> np.ndarray:
        return self._whitened @ self._inverse


def _prior(features: int, is_smooth: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and the standard deviations of the settings' normal priors.

    The lengths grow with √features, as the distances between designs do. A smooth process may be
    nearly a polynomial, with long lengths and a large variance.
    """
    centres = [2 * is_smooth, -3, -1, -3] + [np.log(features) / 2 + 0.7 * is_smooth] * features
    return np.array(centres), np.array([1 + is_smooth, 2, 1, 2] + [1] * features)
