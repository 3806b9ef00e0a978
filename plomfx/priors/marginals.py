"""A SciPy distribution as a rising function X = F⁻¹(Φ(Y)) of a standard normal variable."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import interpolate, special, stats

#: Some quantile functions are slow, so they are taken at these Y and interpolated.
_NORMALS = np.linspace(-7, 7, 113)
_STEPS = 2001
#: Beyond |Y| = 6, a variable may have this share of its variance.
_HEAVIEST_TAIL = 0.01


@dataclass(frozen=True)
class Staircase:
    """X as steps in Y: a discrete variable's own, or fine ones for a continuous variable."""

    places: np.ndarray
    rises: np.ndarray
    mean: float
    std: float

    @classmethod
    def of(cls, law: Any) -> Self | None:
        """Return None where the tails are too heavy for the variance to be found."""
        normals = np.linspace(_NORMALS[0], _NORMALS[-1], _STEPS)
        if is_discrete(law):
            if not np.isfinite(law.var()):
                return None
            values = np.unique(at_normals(law, normals))
            places = _normal_score(law.cdf(values[:-1]), law.sf(values[:-1]))
        elif np.isfinite(coarse := at_normals(law, _NORMALS)).all():
            values = interpolate.CubicSpline(_NORMALS, coarse)(normals)
            places = (normals[1:] + normals[:-1]) / 2
        else:
            return None
        edges = np.concatenate([[-np.inf], places, [np.inf]])
        shares = np.diff(special.ndtr(edges))
        squares = shares * (values - (mean := (shares * values).sum())) ** 2
        if squares[(edges[:-1] > 6) | (edges[1:] < -6)].sum() > _HEAVIEST_TAIL * squares.sum():
            return None
        return cls(places, np.diff(values), mean, np.sqrt(squares.sum()))


def is_discrete(law: Any) -> bool:
    return isinstance(getattr(law, "dist", law), stats.rv_discrete)


def at_normals(law: Any, normals: np.ndarray) -> np.ndarray:
    """Return F⁻¹(Φ(Y)), accurately in both tails."""
    tails, is_low = special.ndtr(-np.abs(normals)), normals < 0
    values = np.empty(np.shape(normals))
    values[is_low], values[~is_low] = law.ppf(tails[is_low]), law.isf(tails[~is_low])
    return values


def normal_scores(law: Any, values: ArrayLike) -> np.ndarray:
    """Return Φ⁻¹(F(X)). A discrete value is in the middle of its probability."""
    half = law.pmf(values) / 2 if is_discrete(law) else 0
    return _normal_score(law.cdf(values) - half, law.sf(values) + half)


def _normal_score(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Return Φ⁻¹ of the probability ``below``, from the smaller tail."""
    return np.copysign(special.ndtri(np.minimum(below, above).clip(1e-300)), below - above)
