"""The bandwidths of a kernel conditional that best foretell held-out real rows."""

import numpy as np

from plomfx.surrogates.observations import evenly_spaced
from plomfx.surrogates.selection import SEPARATE_OUTPUTS
from plomfx.surrogates.tables.kernel_law import OUTPUT_BANDWIDTHS, log_likelihood
from plomfx.surrogates.tables.neighbours import Nearby, Neighbours
from plomfx.surrogates.tables.normal_sums import NormalSums

#: The choice is made on so many rows, by the chances of some quantiles of so many outputs.
_MOST_ROWS, _MOST_OUTPUTS, _LEVELS = 1200, 12, np.linspace(0.02, 0.98, 13)


def held_out_bandwidths(
    real: Neighbours, outputs: np.ndarray, scattered: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each input's bandwidth, and each output's in its standard deviations.

    Args:
        outputs: Shape (rows, outputs), with NaN in gaps.
        scattered: The same on the scales that are smoothed, with NaN for point masses too.
    """
    known = np.flatnonzero(~np.isnan(outputs).all(axis=1))
    some = known[np.sort(np.random.default_rng(0).permutation(len(known))[:_MOST_ROWS])]
    real = Neighbours.of(
        real.features[some], np.arange(len(some)), real.weights[some], real.groups[some]
    )
    varied = np.flatnonzero(np.fmax.reduce(outputs[some]) > np.fmin.reduce(outputs[some]))
    ratios = np.full(outputs.shape[1], len(some) ** -0.2)
    if not len(varied) or not np.ptp(real.groups):
        return real.bandwidths, ratios
    judged = varied[evenly_spaced(len(varied), _MOST_OUTPUTS)]
    real = _tuned(real, outputs[np.ix_(some, judged)])
    # The points of a curve get one ratio, which keeps its draws smooth.
    is_many, weights = outputs.shape[1] > SEPARATE_OUTPUTS, real.held_out().shares
    found = [
        _likeliest(scattered[some, k], weights, real.judges)
        for k in (judged if is_many else varied)
    ]
    ratios[varied] = np.median(found) if is_many else found
    narrowing = (len(some) / len(known)) ** (1 / (4 + np.isfinite(real.bandwidths).sum()))
    return narrowing * real.bandwidths, narrowing * ratios


def _tuned(real: Neighbours, outputs: np.ndarray) -> Neighbours:
    """The loss is the CRPS of the outputs' ranks, so that each counts alike."""
    is_known = ~np.isnan(outputs)
    is_below = outputs[:, None] <= np.nanquantile(outputs, _LEVELS, axis=0)
    terms = np.hstack([is_known, is_below.reshape(len(outputs), -1)]).astype(float)

    def loss(nearby: Nearby) -> np.ndarray:
        sums = (nearby.shares @ terms).reshape(len(real.judges), -1, outputs.shape[1])
        misses = sums[:, 1:] / (sums[:, :1] + 1e-300) - is_below[real.judges]
        return (misses**2 * is_known[real.judges, None]).sum(axis=(1, 2))

    return real.tuned(loss)


def _likeliest(values: np.ndarray, weights: np.ndarray, judges: np.ndarray) -> float:
    is_known = ~np.isnan(values[judges])
    if is_known.sum() < 2 or not (deviation := np.nanstd(values)):
        return OUTPUT_BANDWIDTHS[0]
    sums = NormalSums(np.tile(values, (len(OUTPUT_BANDWIDTHS), 1)), deviation * OUTPUT_BANDWIDTHS)
    own, truth = weights[is_known], values[judges[is_known], None]
    likelihoods = [
        log_likelihood(sums.mixture(own, k), truth, deviation)
        for k in np.arange(len(OUTPUT_BANDWIDTHS))[:, None]
    ]
    return OUTPUT_BANDWIDTHS[np.argmax(likelihoods)]
