"""The Gaussian kernel density of the normalized data, and its bandwidth (overview 7.17)."""

import numpy as np
from scipy.spatial.distance import cdist

from plomfx.surrogates import evenly_spaced, silverman_bandwidth

#: Single precision resolves no narrower kernel.
MIN_BANDWIDTH = 0.005
_QUERIES = 500


def shrinkage(bandwidth: float, rows: int) -> float:
    """Return ŝ / s. Shrinking the centres and the bandwidth by it keeps the covariance (7.19)."""
    return (bandwidth**2 + (rows - 1) / rows) ** -0.5


def cross_validated_bandwidth(scores: np.ndarray, groups: np.ndarray) -> float:
    """Return the s, at most Silverman's, that best predicts each row from the other groups.

    Silverman's value blurs data that lie near a manifold. The worst 2 % of rows are left out of
    the likelihood, so that a few outliers cannot widen the kernel for all.
    """
    rows, dimension = scores.shape
    queries = evenly_spaced(rows, _QUERIES)
    squares = cdist(scores[queries], scores, "sqeuclidean")
    squares[groups[queries, None] == groups] = np.inf
    neighbours = min(rows, 200)
    squares = np.partition(squares, neighbours - 1, axis=1)[:, :neighbours]
    nearest = squares.min(axis=1)
    typical = nearest <= np.quantile(nearest, 0.98, method="higher")
    excess, nearest = (squares - nearest[:, None])[typical], nearest[typical]

    def log_likelihood(bandwidth: float) -> float:
        exponents = np.maximum(-excess / (2 * bandwidth**2), -50)
        sums = np.log(np.exp(exponents).sum(axis=1)) - nearest / (2 * bandwidth**2)
        return sums.mean() - dimension * np.log(bandwidth)

    candidates = np.geomspace(silverman_bandwidth(rows, dimension), MIN_BANDWIDTH, 24)
    return float(max(candidates, key=log_likelihood))
