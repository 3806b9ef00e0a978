"""The scale on which a column's values are even, and the digits to which they were typed."""

import numpy as np

_LEAST_RATIO = 10
#: The log likelihood that each row must gain. Values even in their logarithm over one decade
#: gain 0.17, and evenly spaced ones lose.
_LEAST_GAIN = 0.1
_MOST_DIGITS, _MOST_SINGLE_DIGITS = 12, 6
#: So many distinct values do not share a divisor by chance.
_LEAST_DISTINCT = 12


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
    is_single = largest < 1e30 and (values.astype(np.float32) == values).all()
    for decimals in range(first, min(300, _MOST_DIGITS - int(np.log10(largest)))):
        scaled, size = values * 10.0**decimals, largest * 10.0**decimals
        is_short = is_single and decimals and size < 10**_MOST_SINGLE_DIGITS
        error = 1e-7 * np.abs(scaled) if is_short else 1e-14 * size
        if np.mean(np.abs(scaled - np.rint(scaled)) <= error) >= share:
            return 10.0**-decimals
    return 0.0


def typed_step(values: np.ndarray, share: float = 1) -> float:
    """Return the resolution, or a multiple such as 0.5 or 0.25 that divides 1 and every value."""
    values = np.unique(values[np.isfinite(values)])
    if not 1e-15 < (digit := resolution(values, share)) < 1 or len(values) < _LEAST_DISTINCT:
        return digit
    return digit * int(np.gcd.reduce(np.rint(np.append(values, 1) / digit).astype(np.int64)))


def rounding_steps(values: np.ndarray) -> np.ndarray:
    """Return each value's last digit, whether they were written to decimals or significant digits.

    The decimals are those of most of the larger values, since a few others may have more.
    """
    sizes = np.abs(values)
    distinct = np.unique(sizes[np.isfinite(sizes)])
    decimal = resolution(distinct[len(distinct) * 2 // 3 :], share=0.8)
    decades = 10.0 ** np.floor(np.log10(np.where(sizes > 1e-300, sizes, np.nan)) + 1e-13)
    # Whole numbers that end in zeros, such as levels of 100 and 200, show no rounding.
    has_digits = len(distinct) >= _LEAST_DISTINCT
    significant = resolution(sizes / decades) * decades if has_digits else np.zeros(len(sizes))
    return np.fmax(decimal, significant)
