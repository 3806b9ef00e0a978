"""The Störmer-Verlet scheme for a dissipative Hamiltonian ISDE (overview appendix C)."""

from collections.abc import Callable, Iterator

import numpy as np

Drift = Callable[[np.ndarray], np.ndarray]


def stormer_verlet(
    drift: Drift, start: np.ndarray, step: float, damping: float, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield the position after each step of dZ = Y dr, dY = (L(Z) − f0 Y / 2) dr + √f0 dW.

    With L = ∇ log p, the position's invariant density is p. The yielded array is reused.

    Args:
        drift: L, which maps positions to an array of the same shape.
        start: Z(0). The velocity starts as standard normal.
        step: Δr.
        damping: f0.
    """
    position = np.array(start)
    velocity = rng.standard_normal(position.shape, position.dtype)
    step, beta = float(step), float(damping * step / 4)
    kick = float(np.sqrt(damping * step)) / (1 + beta)
    while True:
        position += step / 2 * velocity
        velocity *= (1 - beta) / (1 + beta)
        velocity += step / (1 + beta) * drift(position)
        velocity += kick * rng.standard_normal(position.shape, position.dtype)
        position += step / 2 * velocity
        yield position
