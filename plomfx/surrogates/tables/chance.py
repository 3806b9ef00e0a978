"""The probability of a class as Φ(f), which falls to nothing far from where the class occurs."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from plomfx.surrogates.selection import clearly_lower
from plomfx.surrogates.tables.latent import Latent
from plomfx.surrogates.tables.surface import Surface

_Z, _LEAST_GAIN = 1.96, 4


class Probit:
    """The ``Likelihood`` of flags, by expectation propagation (Rasmussen and Williams, 3.58)."""

    def start(self, values: np.ndarray) -> np.ndarray:
        return np.array([np.full(len(values), 0.3), values - 0.5])

    def sites(
        self, values: np.ndarray, means: np.ndarray, variances: np.ndarray, fitted: np.ndarray
    ) -> np.ndarray:
        signs, widths = 2 * values - 1, np.sqrt(1 + variances)
        z = signs * means / widths
        ratios = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))
        slopes, bends = signs * ratios / widths, (ratios * (z + ratios)).clip(0, 1) / widths**2
        return np.array([bends, slopes + means * bends]) / (1 - variances * bends)

    def scores(self, values: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return special.log_ndtr((2 * values - 1) * means / np.sqrt(1 + variances))


@dataclass(frozen=True)
class Chance:
    latent: Latent

    @classmethod
    def find(cls, surface: Surface) -> "Chance | None":
        """Return it for the surface of an indicator, unless that clearly forecasts better.

        It takes the rows as independent, so it does not serve the user's groups.
        """
        if surface.rows.found is None:
            return None
        chance = cls(Latent.fit(surface, surface.values, [Probit()]))
        own, other = (
            (means.clip(0, 1) - surface.values) ** 2
            for means in (chance.held_out, surface.held_out(whole_groups=False)[0])
        )
        return None if outdoes(other, own) else chance

    @property
    def held_out(self) -> np.ndarray:
        return _probability(*self.latent.held_out)

    def at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities, and the rows for which Wilson's interval reaches as far."""
        means, variances = self.latent.forecast(points)
        rarer = _probability(-np.abs(means), variances)
        most = special.ndtr(_Z * np.sqrt(variances) - np.abs(means))
        # The mean of a very skewed law lies beyond its 97.5 % quantile.
        most = np.maximum(most, rarer * (1 + np.minimum(variances, 2))).clip(1e-12, 1)
        rows = _Z**2 * most * (1 - most) / ((most - rarer) ** 2 + 1e-300)
        return _probability(means, variances), rows.clip(1, 1e12)


def outdoes(losses: np.ndarray, own: np.ndarray) -> bool:
    """Whether Brier's scores beat a chance's, by more than the luck of a few rows at a border."""
    return bool(clearly_lower(losses, own, errors=2) and own.sum() - losses.sum() > _LEAST_GAIN)


def _probability(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Where f's sign is sure, its posterior is skewed away from 0, so the tail is shortened."""
    shortened = variances / (1 + (means**2 / (9 * variances)) ** 2)
    return special.ndtr(means / np.sqrt(1 + shortened))
