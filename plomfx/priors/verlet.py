"""The Störmer-Verlet scheme for a dissipative Hamiltonian ISDE (overview appendix C)."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

Drift = Callable[[np.ndarray], np.ndarray]


def stormer_verlet(
    drift: Drift,
    start: np.ndarray,
    step: float | np.ndarray,
    damping: float,
    rng: np.random.Generator,
    velocity: np.ndarray | None = None,
) -> Iterator[np.ndarray]:
    """Yield the position after each step of dZ = Y dr, dY = (L(Z) − f0 Y / 2) dr + √f0 dW.

    With L = ∇ log p, the position's invariant density is p. The yielded array is reused.

    Args:
        drift: L, which maps positions to an array of the same shape.
        start: Z(0).
        step: Δr, for all chains or for each.
        damping: f0.
        velocity: Y(0), which is updated in place. By default it is standard normal.
    """
    position = np.array(start)
    if velocity is None:
        velocity = rng.standard_normal(position.shape, position.dtype)
    step = np.asarray(step, position.dtype)
    beta = float(damping) * step / 4
    half, memory, push, kick = (
        step / 2,
        (1 - beta) / (1 + beta),
        step / (1 + beta),
        2 * beta**0.5 / (1 + beta),
    )
    while True:
        position += half * velocity
        velocity *= memory
        velocity += push * drift(position)
        if damping:
            velocity += kick * rng.standard_normal(position.shape, position.dtype)
        position += half * velocity
        yield position


@dataclass
class HamiltonianMoves:
    """Short undamped trajectories with a Metropolis test, for many chains at once.

    The test makes the density exact whatever the step, and even if the drift is only a guide.
    The step adapts so that about two in three moves are accepted.
    """

    step: float = 0.3
    steps: int = 4

    def propose(
        self, points: np.ndarray, drift: Drift, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return new (chains, dimension) points, and each chain's gain in kinetic energy."""
        velocity = rng.standard_normal(points.shape)
        before = (velocity**2).sum(axis=1) / 2
        # Uneven steps avoid trajectories that return to their start, and free chains in corners.
        steps = self.step * rng.uniform(0.3, 1.3, (len(points), 1))
        path = stormer_verlet(drift, points, steps, 0, rng, velocity)
        return next(itertools.islice(path, self.steps - 1, None)), (velocity**2).sum(
            axis=1
        ) / 2 - before

    def accept(self, energy_gain: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return which moves to keep, and adapt the step. A gain of NaN is a rejection."""
        accepted = rng.standard_exponential(len(energy_gain)) > energy_gain
        self.step = min(self.step * np.exp(1.5 * (accepted.mean() - 0.65)), 0.5)
        return accepted
