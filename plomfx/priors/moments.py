"""SciPy's distributions by their mean and scatter, as engineers give them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, special

from plomfx.priors.checks import check_dispersion


def _weibull_power(dispersion: float, sign: int) -> float:
    """Return c where X is an exponential variable to the power ±1 / c."""

    def excess(log_power: float) -> float:
        power = sign * np.exp(log_power)
        ratio = special.gammaln(1 + 2 * power) - 2 * special.gammaln(1 + power)
        return ratio - np.log1p(dispersion**2)

    ends = np.log([1e-6, 20 if sign > 0 else 0.5 - 1e-9])
    if not excess(ends[0]) < 0 < excess(ends[1]):
        raise ValueError(f"this distribution cannot have a dispersion of {dispersion:.4g}")
    return np.exp(-optimize.brentq(excess, *ends, xtol=1e-14))


#: The families on a half-line whose one shape follows from the dispersion.
_SHAPES: dict[str, Callable[[float], float]] = {
    "lognorm": lambda dispersion: np.sqrt(np.log1p(dispersion**2)),
    "gamma": lambda dispersion: dispersion**-2,
    "weibull_min": lambda dispersion: _weibull_power(dispersion, 1),
    "invweibull": lambda dispersion: _weibull_power(dispersion, -1),
}


def with_moments(
    family: Any,
    mean: float,
    *,
    std: float | None = None,
    dispersion: float | None = None,
    **arguments: float,
) -> Any:
    """Return the member of a continuous SciPy family that has this mean and scatter.

    ``lognorm``, ``gamma``, ``weibull_min`` and ``invweibull`` start at ``loc``, by default 0, and
    get their shape and scale. Any other family, or one whose shape is given, is moved and scaled.

    Args:
        dispersion: δ, the coefficient of variation: ``std`` over \\|mean\\|.
        arguments: SciPy's own, other than ``scale``.
    """
    if (std is None) == (dispersion is None):
        raise ValueError("a mean needs exactly one of std and dispersion")
    if not np.isfinite(mean):
        raise ValueError(f"the mean must be finite: {mean}")
    if dispersion is not None:
        if mean == 0:
            raise ValueError("a mean of zero has no dispersion; give std")
        std = check_dispersion(dispersion, np.inf, zero=False) * abs(mean)
    assert std is not None
    check_dispersion(std, np.inf, "std", zero=False)
    if family.name in _SHAPES and set(arguments) <= {"loc"}:
        if not mean > (least := arguments.get("loc", 0.0)):
            raise ValueError(f"the mean must be above the least value, {least:g}: {mean}")
        shape = _SHAPES[family.name](std / (mean - least))
        return family(shape, loc=least, scale=(mean - least) / family.mean(shape))
    for key in sorted({"loc", "scale"} & set(arguments)):
        raise ValueError(f"{key} follows from the mean and the scatter, so leave it out")
    for key in (x for x in (family.shapes or "").replace(",", " ").split() if x not in arguments):
        raise ValueError(f"{family.name} needs the key {key!r}")
    own_mean, variance = family.stats(**arguments)
    if not 0 < variance < np.inf:
        raise ValueError(f"with these arguments, {family.name} has no standard deviation")
    scale = std / np.sqrt(variance)
    return family(**arguments, loc=mean - scale * own_mean, scale=scale)
