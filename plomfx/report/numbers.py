"""Numbers and intervals as a report writes them."""

from dataclasses import astuple

import numpy as np

from plomfx.estimate import Estimate


def number(value: float, limit: float | None = None) -> str:
    """Return four significant digits, or as many as show on which side of a limit it lies."""
    if not np.isfinite(value):
        return "unknown" if np.isnan(value) else "unbounded"
    for digits in range(4, 13):
        rounded = float(f"{value:.{digits}g}") + 0.0
        if limit is None or np.sign(rounded - limit) == np.sign(value - limit):
            break
    return f"{rounded:.12g}" if 1 <= abs(rounded) < 1e6 else f"{rounded:.{digits}g}"


def interval(estimate: Estimate, limit: float | None = None) -> str:
    low, high = (number(x, limit) for x in (estimate.low, estimate.high))
    if estimate.low == estimate.high:
        return "no scatter"
    if np.isfinite(estimate.low):
        return f"{low} to {high}" if np.isfinite(estimate.high) else f"{low} or more"
    return f"{high} or less" if np.isfinite(estimate.high) else "unbounded"


def with_interval(estimate: Estimate, limit: float | None = None) -> str:
    """Return the same as "2.5 [2.4, 2.7]", and an exact value alone."""
    value, low, high = (
        "-" * (x < 0) + "∞" if np.isinf(x) else number(x, limit) for x in astuple(estimate)
    )
    return value if estimate.low == estimate.high else f"{value} [{low}, {high}]"
