"""The scale on which a column's values are even, and the digits to which they were typed."""

import numpy as np

_LEAST_RATIO = 10
#: The log likelihood that each row must gain. Values even in their logarithm over one decade
#: gain 0.17, and evenly spaced ones lose.
_LEAST_GAIN = 0.1
_MOST_DIGITS = 12


def is_logarithmic(values: np.ndarray, least_ratio: float = _LEAST_RATIO) -> bool:
    """Return whether values are positive, span a decade, and are more even in their logarithm.

    A normal law of log x must fit better than one of x. The outer fortieths have no say, so that a
    wild value decides nothing. Gaps are ignored.
    """
    ordered = np.sort(values[np.isfinite(values)])
    if len(ordered) < 5 or ordered[0] <= 0:
        return False
    trimmed = -(-len(ordered) // 40) if len(ordered) >= 10 else 0
    middle = ordered[trimmed : len(ordered) - trimmed]
    if middle[-1] < least_ratio * middle[0] or len(np.unique(middle)) < 3:
        return False
    logarithms = np.log(middle / middle[-1])
    gain = np.log(np.std(middle / middle[-1]) / logarithms.std()) - logarithms.mean()
    return bool(gain > _LEAST_GAIN)


def resolution(values: np.ndarray, share: float = 1) -> float:
    """Return the largest power of ten, up to 1, that divides this share of the values, or 0."""
    values = values[np.isfinite(values)]
    if not (largest := np.abs(values).max(initial=0)):
        return 1.0
    first = max(0, -int(np.ceil(np.log10(largest))))
    for decimals in range(first, min(300, _MOST_DIGITS - int(np.log10(largest)))):
        scaled = values * 10.0**decimals
        if np.mean(np.abs(scaled - np.rint(scaled)) <= 1e-14 * largest * 10.0**decimals) >= share:
            return 10.0**-decimals
    return 0.0
