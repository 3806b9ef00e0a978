"""Preconditioned conjugate gradients, for all load cases together."""

from typing import Protocol

import numpy as np

from plomfx.fem.errors import INDEFINITE, ConvergenceError
from plomfx.simd import aligned_zeros


class System(Protocol):
    """The operations on a solver's own layout of vectors. Scalars come one for each load."""

    def precondition(self, residual: np.ndarray) -> np.ndarray: ...

    def subtract_product(self, x: np.ndarray, y: np.ndarray) -> None: ...

    def dots(self, x: np.ndarray, y: np.ndarray) -> np.ndarray: ...

    def step(self, lengths: np.ndarray, *vectors: np.ndarray) -> None:
        """Add multiples of the direction and the reaction to the solution and the residual."""

    def turn(self, ratios: np.ndarray, direction: np.ndarray, smoothed: np.ndarray) -> None:
        """Scale ``direction``, and add ``smoothed``."""


def conjugate_gradients(
    system: System,
    solution: np.ndarray,
    residual: np.ndarray,
    direction: np.ndarray,
    aim: np.ndarray,
    budget: int,
) -> int:
    """Iterate in place until each load's rᵀ M r meets its ``aim``, and return the count.

    ``direction`` must start as M r.
    """
    reaction, energy = (
        aligned_zeros(residual.shape, residual.dtype),
        system.dots(residual, direction),
    )
    for iteration in range(1, budget + 1):
        reaction.fill(0)
        system.subtract_product(direction, reaction)
        curvature = -system.dots(direction, reaction)
        if not ((curvature > 0) | (energy == 0)).all() or not (energy >= 0).all():
            raise ConvergenceError(INDEFINITE)
        system.step(_ratio(energy, curvature), direction, reaction, solution, residual)
        smoothed = system.precondition(residual)
        previous, energy = energy, system.dots(residual, smoothed)
        if (np.abs(energy) <= aim).all():
            return iteration
        system.turn(_ratio(energy, previous), direction, smoothed)
    raise ConvergenceError("the solver did not reach its tolerance within max_iterations")


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with zero for a load that is already solved exactly."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator != 0)
