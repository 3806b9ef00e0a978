"""The Lagrange multipliers of p(x) ∝ p0(x) exp(−λ·h(x)) with E[h] = b (overview 7.49 and B).

Newton's step is cov(h)⁻¹ (E[h] − b). A population of chains gives those moments. It follows λ by
being reweighted, resampled and moved, and a step is damped until half of the population counts.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy import special

#: A target is met within this many of its standard deviations, or within sampling error.
TOLERANCE = 0.02
_MAX_ITERATIONS = 150
_PATIENCE = 15
_POLISHING_SWEEPS = 10


class UnreachableTarget(ValueError):
    """No distribution of the family meets a target."""


class Population(Protocol):
    #: h at each chain, with shape (chains, targets).
    values: np.ndarray

    def resample(self, chains: np.ndarray) -> None:
        """Replace the chains by copies of these."""

    def move(self, multipliers: np.ndarray, rng: np.random.Generator) -> None:
        """Advance the chains by a move that keeps the density with these multipliers."""

    def obstacle(self) -> str | None:
        """Return why the population must go no further, if so."""


def solve_multipliers(
    population: Population,
    targets: np.ndarray,
    names: Sequence[str],
    rng: np.random.Generator,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """Return λ, and leave the population distributed by it. It must follow ``start`` at first.

    Raises:
        UnreachableTarget: Naming the target that stayed furthest off, and how near it came.
    """
    multipliers = np.zeros(len(targets)) if start is None else start.copy()
    chains, first_spread = len(population.values), _spread(population.values, targets)
    noise = max(TOLERANCE, 4 / np.sqrt(chains))
    nearest, least, stalled, obstacle = population.values.mean(axis=0), np.full(2, np.inf), 0, None
    for _ in range(_MAX_ITERATIONS):
        means, spread = population.values.mean(axis=0), _spread(population.values, targets)
        if (np.abs(means - targets) <= noise * spread).all():
            return _polish(population, targets, multipliers, rng)
        # Towards a far target, the first sign of progress is that the spread grows.
        distances = np.linalg.norm((means - targets) / [first_spread, spread], axis=1)
        stalled = 0 if (distances < 0.99 * least).any() else stalled + 1
        nearest, least = means if distances[0] < least[0] else nearest, np.minimum(distances, least)
        if stalled > _PATIENCE:
            break
        multipliers += _advance(population, _newton_step(population.values, means, targets), rng)
        for _ in range(2):
            population.move(multipliers, rng)
        if obstacle := population.obstacle():
            break
    worst = np.abs((nearest - targets) / first_spread).argmax()
    raise UnreachableTarget(
        f"cannot reach the target {targets[worst]:.6g} for {names[worst]}: the nearest was "
        f"{nearest[worst]:.6g}, and {obstacle or 'further steps came no nearer'}"
    )


def _polish(
    population: Population, targets: np.ndarray, multipliers: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Take last steps from means over many sweeps, which have less sampling error."""
    for sweeps in (_POLISHING_SWEEPS // 2, _POLISHING_SWEEPS):
        means = np.zeros(len(targets))
        for _ in range(sweeps):
            population.move(multipliers, rng)
            means += population.values.mean(axis=0) / sweeps
        multipliers = multipliers + _advance(
            population, _newton_step(population.values, means, targets), rng
        )
    population.move(multipliers, rng)
    return multipliers


def _spread(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.maximum(values.std(axis=0), 1e-10 * np.abs(targets) + 1e-150)


def _newton_step(values: np.ndarray, means: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A little damping of the matrix lets targets repeat or nearly imply one another."""
    spread = _spread(values, targets)
    scaled = (values - values.mean(axis=0)) / spread
    correlation = scaled.T @ scaled / len(values) + 1e-4 * np.eye(len(targets))
    return np.linalg.solve(correlation, (means - targets) / spread) / spread


def _advance(population: Population, step: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Damp the step, carry the population along it, and return it."""
    return tilt(population, -population.values @ step, rng) * step


def tilt(population: Population, exponents: np.ndarray, rng: np.random.Generator) -> float:
    """Resample by exp(α ``exponents``), with α ≤ 1 such that half the chains count. Return α."""
    chains, damping = len(exponents), 1.0
    while (special.softmax(damping * exponents) ** 2).sum() * chains > 2:
        damping *= 0.7
    population.resample(survivors(damping * exponents, rng))
    return damping


def survivors(exponents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return as many chains again, drawn systematically with the weights exp(``exponents``)."""
    edges = np.cumsum(special.softmax(exponents))[:-1]
    return np.searchsorted(edges, (rng.random() + np.arange(len(exponents))) / len(exponents))
