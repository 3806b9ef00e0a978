"""An uncertain spectral measure (overview 5.2 iv)."""

import numpy as np

#: The spectrum is cut into this many bands of equal mass along each axis.
BANDS = 4
#: At this coefficient of variation, a uniform factor reaches zero.
MAX_UNCERTAINTY = 1 / np.sqrt(3)


def perturb(
    masses: np.ndarray, fractions: np.ndarray, uncertainty: float, rng: np.random.Generator
) -> np.ndarray:
    """Scale the mass in each cell of the spectrum by its own uniform factor, keeping the total.

    Args:
        masses: Each wave's share of the variance.
        fractions: Each wave's (..., dimension) quantiles of \\|k\\| along the axes.
        uncertainty: δ_s, the factors' coefficient of variation.
    """
    if uncertainty == 0:
        return masses
    reach = uncertainty / MAX_UNCERTAINTY
    factors = rng.uniform(1 - reach, 1 + reach, [BANDS] * fractions.shape[-1])
    masses = masses * factors[tuple(np.moveaxis((BANDS * fractions).astype(int), -1, 0))]
    return masses / masses.sum()
