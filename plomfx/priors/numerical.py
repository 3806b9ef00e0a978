"""The maximum-entropy distribution for any constraints and support (overview appendix B)."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from plomfx.priors.chains import ENDLESS, Box, Chains, Guide
from plomfx.priors.multipliers import UnreachableTarget, solve_multipliers, tilt

MAX_DIMENSION, MAX_CONSTRAINTS = 500, 1000
_FADING_STEPS = 100
_SWEEPS_BETWEEN_DRAWS = 3


class MaximumEntropy:
    """The density p(w) ∝ exp(−λ·g(w)) on a support, with E{g(W)} = b (overview 3.7).

    Chains start from a Gaussian around ``guess``, which is first faded into this family.
    Newton's iteration then carries them to the targets.

    Args:
        function: g, which maps (points, dimension) values to (points, constraints).
        targets: b.
        guess: A typical value of W, inside the support. Its length is the dimension.
        rng: The source of the chains' randomness.
        support: The lower and the upper bounds, for all components or for each.
        inside: Narrows the support to the points for which it returns True.
        names: What messages call the constraints.
        chains: More give more precise multipliers.

    Attributes:
        multipliers: λ.
        errors: Their standard errors, from the number of chains.

    Raises:
        UnreachableTarget: If no such density exists, or a target was not reached.
    """

    def __init__(
        self,
        function: Callable[[np.ndarray], ArrayLike],
        targets: ArrayLike,
        guess: ArrayLike,
        rng: np.random.Generator,
        *,
        support: tuple[ArrayLike, ArrayLike] = (-np.inf, np.inf),
        inside: Callable[[np.ndarray], ArrayLike] | None = None,
        names: Sequence[str] | None = None,
        chains: int = 20_000,
    ) -> None:
        wanted, start = (np.array(each, dtype=float).ravel() for each in (targets, guess))
        if not (1 <= len(start) <= MAX_DIMENSION and 1 <= len(wanted) <= MAX_CONSTRAINTS):
            raise ValueError(
                f"give 1 to {MAX_DIMENSION} dimensions, and 1 to {MAX_CONSTRAINTS:,} targets"
            )
        least = max(1000, 20 * max(len(start), len(wanted)))
        if not least <= chains <= (most := 10**8 // (len(start) + len(wanted))):
            raise ValueError(f"chains must lie between {least:,} and {most:,}: {chains}")
        names = names or [f"constraint {i}" for i in range(len(wanted))]
        if not np.isfinite(wanted).all() or len(names) != len(wanted):
            raise ValueError("the targets must be finite, with one name for each")
        self._chains = Chains(function, len(wanted), Box(support, start), inside, chains, rng)
        self.multipliers = solve_multipliers(
            self._chains, wanted, names, rng, self._fade_start(rng)
        )
        before = self._chains.spread()
        for _ in range(_SWEEPS_BETWEEN_DRAWS):
            self._chains.move(self.multipliers, rng)
        if (self._chains.spread() > 1.3 * before).any():
            raise UnreachableTarget(ENDLESS)
        values = self._chains.values
        scale = np.maximum(values.std(axis=0), 1e-150)
        correlation = np.atleast_2d(np.cov((values / scale).T))
        self.errors = np.sqrt(np.diag(np.linalg.pinv(correlation, hermitian=True)) / chains) / scale

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return (count, dimension) values, from a copy of the chains that runs on."""
        own, others = np.array_split(np.arange(len(self._chains.z)), 2)
        chains, guide, blocks = copy.copy(self._chains), Guide.of(self._chains.z[others]), []
        chains.moves, size = copy.copy(chains.moves), len(own)
        chains.resample(rng.permutation(own)[: max(count, 1)])
        for _ in range(0, max(count, 1), size):
            for _ in range(_SWEEPS_BETWEEN_DRAWS):
                chains.travel(guide, self.multipliers, rng)
            blocks.append(chains.points())
        return np.concatenate(blocks)[:count]

    def log_density(self, points: ArrayLike) -> np.ndarray:
        """Return −λ·g, which is log p up to a constant, and −inf outside the support."""
        points = np.asarray(points, dtype=float).reshape(-1, len(self._chains.box.low))
        values, valid = self._chains.evaluate(points)
        return np.where(valid, -values @ self.multipliers, -np.inf)

    def _fade_start(self, rng: np.random.Generator) -> np.ndarray:
        """Hand what g can express of the starting density over to λ, and let the rest go."""
        chains, multipliers = self._chains, np.zeros(self._chains.width)
        for _ in range(_FADING_STEPS):
            scale = np.maximum(chains.values.std(axis=0), 1e-150)
            features = (chains.values - chains.values.mean(axis=0)) / scale
            energy = chains.start_share * chains.start_energy()
            slopes = np.linalg.lstsq(features.T @ features, features.T @ (energy - energy.mean()))[
                0
            ]
            share = tilt(chains, energy - features @ slopes, rng)
            multipliers = multipliers + share * slopes / scale
            chains.start_share *= 1 - share
            for _ in range(2):
                chains.move(multipliers, rng)
            if chains.start_share == 0:
                return multipliers
        raise UnreachableTarget(ENDLESS)
