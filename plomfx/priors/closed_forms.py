"""The maximum-entropy distributions that have closed forms (overview appendix A)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special, stats

from plomfx.priors.checks import check_dispersion, positive_definite


def maximum_entropy(
    support: tuple[float, float] = (-np.inf, np.inf),
    *,
    mean: ArrayLike | None = None,
    dispersion: float | None = None,
    std: float | None = None,
    covariance: ArrayLike | None = None,
) -> Any:
    """Return the SciPy distribution that assumes no more than what is given.

    =========== ================ ===================== =============================
    support     nothing else     mean                  mean, and dispersion or std
    =========== ================ ===================== =============================
    interval    uniform          truncated exponential beta
    half-line                    exponential           gamma
    whole line                                         Gaussian
    =========== ================ ===================== =============================

    Beta and gamma also take E{log(distance to each end)} to be finite, as a modulus must.
    A vector of means gives independent exponentials on a half-line, and with a ``covariance`` a
    multivariate Gaussian on the whole line.

    Args:
        support: The lowest and the highest possible value.
        dispersion: δ, the standard deviation over \\|mean\\|.
    """
    if np.shape(support) != (2,) or not support[0] < support[1]:
        raise ValueError(f"support must be (low, high) with low < high: {support!r}")
    low, high = map(float, support)
    ends = int(np.isfinite(low)) + int(np.isfinite(high))
    spreads = sum(each is not None for each in (dispersion, std, covariance))
    if spreads > 1:
        raise ValueError("give only one of dispersion, std and covariance")
    if mean is None:
        if ends < 2 or spreads:
            raise ValueError("a mean is needed, unless the support is an interval and all you know")
        return stats.uniform(low, high - low)
    centre = np.asarray(mean, dtype=float)
    if centre.ndim > 1 or not ((low < centre) & (centre < high)).all():
        raise ValueError(f"the mean must lie strictly between {low:g} and {high:g}: {mean!r}")
    if ends == 1 and not spreads:
        return (
            stats.expon(low, centre - low)
            if high == np.inf
            else stats.weibull_max(1, high, high - centre)
        )
    if centre.ndim or covariance is not None:
        if ends or covariance is None or np.shape(covariance) != 2 * centre.shape:
            raise ValueError(
                "a vector has a closed form on a half-line, or on the whole line with a covariance "
                "of its size; for anything else use MaximumEntropy"
            )
        return stats.multivariate_normal(
            centre,
            stats.Covariance.from_cholesky(
                np.linalg.cholesky(positive_definite(covariance, "the covariance"))
            ),
        )
    if not spreads:
        if not ends:
            raise ValueError("on the whole line, a mean needs a dispersion or a std")
        return _truncated_exponential(low, high, float(centre))
    return _with_spread(low, high, float(centre), dispersion, std)


def _with_spread(
    low: float, high: float, mean: float, dispersion: float | None, std: float | None
) -> Any:
    below, above = mean - low, high - mean
    is_interval = np.isfinite(high - low)
    # A gamma variable's inverse has a finite variance only below this.
    limit = np.sqrt(below * above) if is_interval else min(below, above) / np.sqrt(2)
    if dispersion is not None:
        if mean == 0:
            raise ValueError("a mean of zero has no dispersion; give std")
        std = check_dispersion(dispersion, limit / abs(mean), zero=False) * abs(mean)
    assert std is not None
    check_dispersion(std, limit, "std", zero=False)
    if is_interval:
        total = (below * above / std**2 - 1) / (high - low)
        return stats.beta(below * total, above * total, low, high - low)
    if np.isfinite(low):
        return stats.gamma((below / std) ** 2, low, std**2 / below)
    return (
        stats.pearson3(-2 * std / above, mean, std) if np.isfinite(high) else stats.norm(mean, std)
    )


def _truncated_exponential(low: float, high: float, mean: float) -> Any:
    share = (mean - low) / (high - low)
    nearest = min(share, 1 - share)
    if nearest > 0.5 - 1e-7:
        return stats.uniform(low, high - low)
    rate = optimize.brentq(
        lambda r: (1 - 1 / special.exprel(r)) / r - nearest, 1e-6, 2 / nearest, xtol=1e-14
    )
    if share < 0.5:
        return stats.truncexpon(rate, low, (high - low) / rate)
    return _RisingExponential(a=0, b=1, name="rising_exponential")(rate, low, high - low)


class _RisingExponential(stats.rv_continuous):
    """The density ∝ exp(rate x) on [0, 1]. SciPy has only the falling one."""

    def _pdf(self, x: np.ndarray, rate: float) -> np.ndarray:
        return rate * stats.truncexpon.pdf(rate * (1 - x), rate)

    def _cdf(self, x: np.ndarray, rate: float) -> np.ndarray:
        return stats.truncexpon.sf(rate * (1 - x), rate)

    def _ppf(self, q: np.ndarray, rate: float) -> np.ndarray:
        return 1 - stats.truncexpon.isf(q, rate) / rate

    def _stats(self, rate: float) -> tuple[Any, ...]:
        mean, variance = stats.truncexpon.stats(rate, scale=1 / rate)
        return 1 - mean, variance, None, None
