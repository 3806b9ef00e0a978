"""Numbers and intervals as a report and a terminal show them."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from plomfx.estimate import Estimate


def number(value: float, digits: int = 4) -> str:
    if not np.isfinite(value):
        return "unknown" if np.isnan(value) else "unbounded"
    rounded = float(f"{value:.{digits}g}") + 0.0
    return f"{rounded:.12g}" if 1 <= abs(rounded) < 1e6 else f"{rounded:.{digits}g}"


def interval(estimate: Estimate, limit: float | None = None) -> str:
    low, high = (number(x, estimate.digits(limit)) for x in (estimate.low, estimate.high))
    if estimate.low == estimate.high:
        return "no scatter"
    if np.isfinite(estimate.low):
        return f"{low} to {high}" if np.isfinite(estimate.high) else f"{low} or more"
    return f"{high} or less" if np.isfinite(estimate.high) else "unbounded"


def with_interval(estimate: Estimate, limit: float | None = None, infinity: str = "∞") -> str:
    """Return the same as "2.5 [2.4, 2.7]", and an exact value alone."""
    digits = estimate.digits(limit)
    value, low, high = (
        "-" * (x < 0) + infinity if np.isinf(x) else number(x, digits) for x in astuple(estimate)
    )
    return value if estimate.low == estimate.high else f"{value} [{low}, {high}]"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return an indented line for each row, with its cells in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
