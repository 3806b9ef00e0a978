"""Preconditioned conjugate gradients for all load cases together, and when to stop them."""

from typing import Protocol

import numpy as np
from scipy import linalg

from plomfx.fem.errors import INDEFINITE, ConvergenceError
from plomfx.fem.solvers.protocol import Limits
from plomfx.simd import aligned_zeros

#: The bound on the error is pessimistic, so it may be this many times the tolerance.
_SLACK = 5
#: The estimate of λ comes from above. One below this may have far to go, and gets a margin.
_TRUSTED_EIGENVALUE = 0.02
#: The rate of convergence is judged after each this many iterations.
_REVIEW = 4


class Vectors(Protocol):
    """The operations on a solver's own layout of vectors. Scalars come one for each load."""

    def precondition(self, residual: np.ndarray) -> np.ndarray: ...

    def subtract_product(self, x: np.ndarray, y: np.ndarray) -> None: ...

    def dots(self, x: np.ndarray, y: np.ndarray) -> np.ndarray: ...

    def step(self, lengths: np.ndarray, *vectors: np.ndarray) -> None:
        """Add multiples of the direction and the reaction to the solution and the residual."""

    def turn(self, ratios: np.ndarray, direction: np.ndarray, smoothed: np.ndarray) -> None:
        """Scale ``direction``, and add ``smoothed``."""


class Convergence:
    """The progress of one solve, through any restarts.

    With a good preconditioner M, rᵀ M r is the error's energy, and must fall by the square of the
    tolerance. With a poor one the error's energy may be rᵀ M r / λ, where λ is the least
    eigenvalue of M K. So that must be small too, beside the energy of the solution.

    Args:
        first: Each load's first rᵀ M r.
        held_energy: uᵀ K u of the prescribed values alone, which relaxes as the solve goes on.
    """

    def __init__(self, limits: Limits, first: np.ndarray, held_energy: np.ndarray) -> None:
        self.limits, self.first, self.held_energy = limits, first, held_energy
        self.iterations, self.least_eigenvalue = 0, 1.0
        #: The rᵀ M r that each load must reach, as far as is known.
        self.goal = limits.tolerance**2 * first
        self._gained = np.zeros_like(first)
        self._history: list[float] = []

    def is_reached(self, energy: np.ndarray) -> bool:
        return bool(((energy >= 0) & (energy <= self.goal)).all())

    @property
    def has_cancelled(self) -> bool:
        """Whether the solution's energy is lost in the rounding of single precision."""
        return bool((np.abs(self.held_energy - self._gained) < 1e-6 * self._gained).any())

    def count(self, gained: np.ndarray, energy: np.ndarray) -> None:
        """Note one iteration: the energy that its step took from the error, and the new rᵀ M r."""
        self.iterations += 1
        self._gained += gained
        self._history.append(_worst_logarithm(energy, self.first))

    def restart(self, energy: np.ndarray) -> None:
        """Note the true rᵀ M r. The iterations' own has drifted, so the pace is judged by this."""
        line = np.linspace(0, _worst_logarithm(energy, self.first), self.iterations + 1)
        self._history = line[1:].tolist()
        self.check_pace(energy)

    def revise_goal(self, lengths: np.ndarray, ratios: np.ndarray) -> None:
        """Estimate λ from the (iterations, loads) coefficients since the last restart."""
        for length, ratio in zip(lengths.T, ratios.T, strict=True):
            if (length > 0).all():
                self.least_eigenvalue = min(self.least_eigenvalue, _least_ritz_value(length, ratio))
        # Prescribed values that move the body rigidly leave it no energy at all.
        energy = np.maximum(np.abs(self.held_energy - self._gained), 1e-8 * self._gained)
        least = max(self.least_eigenvalue, 0)
        bound = _SLACK**2 * least * min(least / _TRUSTED_EIGENVALUE, 1) * energy
        self.goal = self.limits.tolerance**2 * np.minimum(self.first, bound)

    def check_pace(self, energy: np.ndarray) -> None:
        """Give up at the limit, or if the rate of the latter half of the iterations is too slow."""
        done = self.iterations
        if done >= self.limits.max_iterations:
            raise ConvergenceError(f"the solver did not reach its tolerance in {done} iterations")
        if done % _REVIEW == 0 and done > _REVIEW:
            latter, places = self._history[done // 2 :], np.arange(1 - done // 2, done // 2, 2) / 2
            rate = float(-(places @ latter) / (places @ places))
            remaining = _worst_logarithm(energy, self.goal) / rate if rate > 0 else np.inf
            if self.limits.is_crawling(done, remaining):
                raise ConvergenceError("the solver is too slow to reach its tolerance")


def conjugate_gradients(
    vectors: Vectors,
    solution: np.ndarray,
    residual: np.ndarray,
    direction: np.ndarray,
    convergence: Convergence,
    *,
    margin: float = 1.0,
    floor: np.ndarray | float = 0.0,
) -> None:
    """Iterate in place, until each rᵀ M r is down to ``margin`` times its goal, or to ``floor``.

    ``direction`` must start as M r.
    """

    def is_done() -> bool:
        return bool((np.abs(energy) <= np.maximum(margin * convergence.goal, floor)).all())

    reaction = aligned_zeros(residual.shape, residual.dtype)
    energy, lengths, ratios = vectors.dots(residual, direction), [], []
    while True:
        reaction.fill(0)
        vectors.subtract_product(direction, reaction)
        curvature = -vectors.dots(direction, reaction)
        if not ((curvature > 0) | (energy == 0)).all() or not (energy >= 0).all():
            raise ConvergenceError(INDEFINITE)
        lengths.append(quotients(energy, curvature))
        vectors.step(lengths[-1], direction, reaction, solution, residual)
        smoothed = vectors.precondition(residual)
        previous, energy = energy, vectors.dots(residual, smoothed)
        ratios.append(quotients(energy, previous))
        convergence.count(lengths[-1] * previous, energy)
        if is_done():
            convergence.revise_goal(np.array(lengths), np.array(ratios))
            if is_done():
                return
        convergence.check_pace(energy)
        vectors.turn(ratios[-1], direction, smoothed)


def quotients(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with zero for a load that is already solved exactly."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator != 0)


def _worst_logarithm(energy: np.ndarray, reference: np.ndarray) -> float:
    return float(np.log(max(np.abs(quotients(energy, reference)).max(), 1e-300)))


def _least_ritz_value(lengths: np.ndarray, ratios: np.ndarray) -> float:
    """Conjugate gradients are the Lanczos process on M K, and these give its tridiagonal matrix."""
    diagonal = 1 / lengths + np.append(0, ratios[:-1] / lengths[:-1])
    beside = np.sqrt(ratios[:-1]) / lengths[:-1]
    return linalg.eigvalsh_tridiagonal(diagonal, beside, "i", (0, 0), check_finite=False)[0]
