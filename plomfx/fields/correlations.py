"""Correlation functions and their spectra.

Distances are in correlation lengths: along any axis, each function's integral from 0 is 1
(overview 5.6).
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special


class Correlation(Hashable, Protocol):
    def __call__(self, lags: np.ndarray) -> np.ndarray:
        """Return the correlation at (..., dimension) lags."""

    def wave_numbers(self, fractions: np.ndarray, extra: np.ndarray) -> np.ndarray:
        """Map uniform (waves, dimension) ``fractions`` in (−1, 1) to draws from the spectrum.

        Small fractions give long waves. ``extra`` is one more uniform number in (0, 1) for each.
        """


@dataclass(frozen=True)
class SincSquared:
    """The product of sinc² functions of overview 5.7. Its spectrum is a triangle on each axis."""

    def __call__(self, lags: np.ndarray) -> np.ndarray:
        return (np.sinc(lags / 2) ** 2).prod(axis=-1)

    def wave_numbers(self, fractions: np.ndarray, extra: np.ndarray) -> np.ndarray:
        return np.pi * fractions / (1 + np.sqrt(1 - np.abs(fractions)))


@dataclass(frozen=True)
class SquaredExponential:
    """exp(−π r² / 4)."""

    def __call__(self, lags: np.ndarray) -> np.ndarray:
        return np.exp(-np.pi / 4 * (lags**2).sum(axis=-1))

    def wave_numbers(self, fractions: np.ndarray, extra: np.ndarray) -> np.ndarray:
        return np.sqrt(np.pi) * special.erfinv(fractions)


@dataclass(frozen=True)
class Matern:
    """2^(1−ν) x^ν K_ν(x) / Γ(ν), with x = r √π Γ(ν + ½) / Γ(ν). ν = ½ gives exp(−r)."""

    #: ν. Realizations have ⌈ν⌉ − 1 derivatives.
    smoothness: float = 1.5

    def __post_init__(self) -> None:
        if not 0.25 <= self.smoothness <= 20:
            raise ValueError(f"smoothness must lie between 0.25 and 20: {self.smoothness}")

    def __call__(self, lags: np.ndarray) -> np.ndarray:
        nu, x = self.smoothness, np.maximum(self._rate * np.linalg.norm(lags, axis=-1), 1e-13)
        return 2 * (x / 2) ** nu * special.kv(nu, x) / special.gamma(nu)

    def wave_numbers(self, fractions: np.ndarray, extra: np.ndarray) -> np.ndarray:
        """The spectrum is Student's distribution with 2 ν degrees of freedom."""
        gammas = special.gammaincinv(self.smoothness, extra)
        return self._rate * special.erfinv(fractions) / np.sqrt(gammas)[:, None]

    @property
    def _rate(self) -> float:
        return np.sqrt(np.pi) * special.poch(self.smoothness, 0.5)


CORRELATIONS: dict[str, Correlation] = {
    "sinc2": SincSquared(),
    "exponential": Matern(0.5),
    "squared_exponential": SquaredExponential(),
    "matern": Matern(1.5),
}
