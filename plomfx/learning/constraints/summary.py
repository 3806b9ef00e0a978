"""Means and quantiles of a constrained distribution, with their 95 % intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from plomfx.estimate import CONFIDENCE

#: More real rows than this are pooled into as many sets, which estimates the same variance.
_MOST_SETS = 200


@dataclass(frozen=True)
class Errors:
    """The standard error of a mean over the chains, as the norm of some contrasts of them."""

    #: Shape (contrasts, chains).
    contrasts: np.ndarray
    #: The standard errors from an estimate to an end of its interval.
    reach: float

    @classmethod
    def of(
        cls,
        origins: np.ndarray,
        features: np.ndarray,
        slack: np.ndarray,
        others: np.ndarray,
        effective_rows: float,
    ) -> "Errors":
        """Add the jackknife over the real rows to some other contrasts.

        Args:
            origins: The independent real row behind each chain, for each group of columns.
            features: The values whose means are held. Other real rows would meet them too, so
                only what they do not explain has an error.
            slack: How loosely each is held: 0 for a target, and 1 / (n Λ) for a measured feature.
            others: The contrasts for the measured rows' own error.
        """
        chains, centred = len(features), features - features.mean(axis=0)
        covariance = centred.T @ centred / chains + np.diag(slack)
        scale = np.sqrt(covariance.diagonal()) + 1e-150
        correlation = covariance / np.outer(scale, scale) + 1e-4 * np.eye(len(scale))
        regression = np.linalg.solve(correlation, (centred / scale).T) / (chains * scale[:, None])
        contrasts = [others]
        for labels in origins.T % _MOST_SETS:
            members = (labels == np.unique(labels)[:, None]) / chains
            shares = members.sum(axis=1, keepdims=True)
            explained = shares / chains + members @ centred @ regression
            leverages = (explained * (members > 0)).sum(axis=1, keepdims=True)
            contrasts.append((members - explained) / np.maximum(1 - leverages, 0.3))
        reach = special.stdtrit(max(effective_rows - 1, 2), (1 + CONFIDENCE) / 2)
        return cls(np.vstack(contrasts).astype(np.float32), reach)

    def half_widths(self, values: np.ndarray) -> np.ndarray:
        """Return those of the means of centred columns, with the chains' own sampling error."""
        squares = ((self.contrasts @ values) ** 2).sum(axis=0, dtype=float)
        return self.reach * np.sqrt(
            squares + np.einsum("ij,ij->j", values, values) / len(values) ** 2
        )


def summarize(
    values: np.ndarray, errors: Errors, doubts: np.ndarray, probabilities: Sequence[float]
) -> dict[str, np.ndarray]:
    """Return statistics of the chains' columns, by name. ``doubts`` add to each half-width.

    A quantile's interval is that of its probability (Woodruff, 1952), carried over by the slope
    of the quantile function, so that it may pass the furthest chain.
    """
    mean, std = values.mean(axis=0), values.std(axis=0)
    standard = ((values - mean) / np.where(std > 0, std, 1)).astype(np.float32)
    half = np.hypot(std * errors.half_widths(standard), doubts)
    table = {"mean": mean, "mean_low": mean - half, "mean_high": mean + half, "std": std}
    ordered = np.sort(values.T, axis=1)
    for probability in probabilities:
        normal = special.ndtri(probability)
        places = special.ndtr(normal + np.array([-0.4, 0, 0.4])) * len(values)
        below, quantile, above = ordered[:, places.astype(int).clip(0, len(values) - 1)].T
        is_below = (values <= quantile).astype(np.float32)
        share = errors.half_widths(is_below - is_below.mean(axis=0))
        density = np.exp(-(normal**2) / 2) / np.sqrt(2 * np.pi)
        # A tail that few real rows reach is known no better than the mean.
        own = np.maximum(np.hypot(share / density * (above - below) / 0.8, doubts), half)
        name = f"q{100 * probability:02g}"
        table |= {name: quantile, f"{name}_low": quantile - own, f"{name}_high": quantile + own}
    return table
