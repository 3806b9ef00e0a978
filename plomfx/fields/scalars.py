"""Fields of positive numbers, such as a conductivity or a shear modulus."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from plomfx.fields.germs import GaussianField, GaussianRealization
from plomfx.fields.realizations import Realization, check_points, write_rows
from plomfx.priors.checks import check_dispersion
from plomfx.priors.closed_forms import maximum_entropy

DISTRIBUTIONS = ("maximum_entropy", "lognormal")
#: The germs at which the quantiles are tabulated. Between them, a straight line is off by 1e-6.
_GERMS = np.linspace(-7, 7, 4097)


class ScalarField:
    """The positive random field k(x) = F⁻¹(Φ(U(x))), for a germ U and a distribution F.

    Args:
        mean: A number, or a function from (n, 3) points to n numbers.
        dispersion: δ, the standard deviation over the mean.
        correlation_lengths: The germ's lengths, as for :class:`GaussianField`.
        distribution: "maximum_entropy" is a gamma distribution, whose δ is below 1 / √2, or a beta
            distribution between two ``bounds``. "lognormal" takes any δ.
        bounds: The least and the greatest value, for maximum entropy with a constant mean.
        germ_options: ``correlation``, ``spectrum_uncertainty``, ``frame`` and ``extent``, as for
            :class:`GaussianField`.
    """

    shape: tuple[int, ...] = ()

    def __init__(
        self,
        mean: float | Callable[[np.ndarray], ArrayLike],
        dispersion: float,
        correlation_lengths: ArrayLike,
        *,
        distribution: str = "maximum_entropy",
        bounds: tuple[float, float] | None = None,
        **germ_options: Any,
    ) -> None:
        if distribution not in DISTRIBUTIONS:
            raise ValueError(f"distribution must be {' or '.join(DISTRIBUTIONS)}: {distribution!r}")
        self.mean: Any = mean if callable(mean) else _positive(mean, ())
        self.dispersion = check_dispersion(dispersion, np.inf)
        self.distribution, self.bounds = distribution, bounds
        if bounds is not None:
            if callable(mean) or distribution == "lognormal":
                raise ValueError(
                    "bounds need a constant mean, and the maximum-entropy distribution"
                )
            if np.shape(bounds) != (2,) or not 0 <= bounds[0] < mean < bounds[1]:
                raise ValueError(f"bounds must have 0 ≤ low < mean < high: {bounds!r}")
        # All distributions with so small a dispersion are alike.
        is_lognormal = distribution == "lognormal" or dispersion < 1e-6
        self._law: Any = None if is_lognormal else self._unit_law()
        self.germs = GaussianField(correlation_lengths, 1, **germ_options)

    def realization(self, rng: np.random.Generator) -> "ScalarRealization":
        """Draw one realization, which is a function of position."""
        return ScalarRealization(self, self.germs.realization(rng))

    def sample(self, points: ArrayLike, rng: np.random.Generator) -> np.ndarray:
        """Draw one realization and return its n values at the (n, 3) ``points``."""
        return self.realization(rng)(points)

    def mean_at(self, points: ArrayLike) -> np.ndarray:
        """Return the mean at each of the (n, 3) ``points``."""
        points = check_points(points)
        if callable(self.mean):
            return _positive(self.mean(points), (len(points),))
        return np.full(len(points), self.mean)

    def write(
        self, germs: np.ndarray, points: np.ndarray, out: np.ndarray, rows: np.ndarray
    ) -> None:
        """Map (1, n) germs at ``points`` to values in ``out[rows]``, skipping −1."""
        germ = germs[0, : len(rows)]
        if self._law is None:
            variance = np.log1p(self.dispersion**2)
            ratios = np.exp(np.sqrt(variance) * germ - variance / 2)
        else:
            ratios = np.interp(germ, _GERMS, self._quantiles)
        write_rows((self.mean_at(points) * ratios)[:, None], out, rows)

    @property
    def is_homogeneous(self) -> bool:
        """Whether the mean is the same everywhere."""
        return not callable(self.mean)

    @functools.cached_property
    def _quantiles(self) -> np.ndarray:
        """k over its mean at ``_GERMS``."""
        tails = special.ndtr(_GERMS[_GERMS <= 0])
        return np.concatenate([self._law.ppf(tails), self._law.isf(tails[-2::-1])])

    def _unit_law(self) -> Any:
        low, high = (0, np.inf) if self.bounds is None else np.divide(self.bounds, self.mean)
        if self.bounds is None and self.dispersion >= 0.5**0.5:
            raise ValueError(
                f"the dispersion of a gamma field must be below 0.7071: {self.dispersion}; "
                "distribution='lognormal' takes any"
            )
        return maximum_entropy((low, high), mean=1.0, dispersion=self.dispersion)


@dataclass(frozen=True)
class ScalarRealization(Realization):
    """One realization of a :class:`ScalarField`, the same on any mesh."""

    field: ScalarField
    germs: GaussianRealization


def _positive(mean: Any, shape: tuple[int, ...]) -> np.ndarray:
    values = np.array(mean, dtype=float)
    if values.shape != shape:
        raise ValueError(
            "the mean must be a number, or a function from (n, 3) points to n numbers, but it "
            f"gives the shape {values.shape} in place of {shape}"
        )
    if not ((values > 0) & (values < np.inf)).all():
        raise ValueError(f"the mean must be positive and finite, but reaches {values.min():.4g}")
    return values
