"""Learned matrices from the reduced ISDE (overview 7.22 to 7.26)."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plomfx.learning.sampling.density import shrinkage
from plomfx.learning.sampling.drift import KernelDrift
from plomfx.priors.verlet import stormer_verlet

#: Δr / ŝ. The mixture is nowhere stiffer than one kernel, whose period is 2π ŝ.
STEP = 2 * np.pi / 10
#: f0 ŝ. This is half of critical damping in one kernel, which forgets the start fastest.
DAMPING = 2.0


@dataclass(frozen=True)
class Sampler:
    """The reduced ISDE for one set of normalized rows."""

    #: η_d, with shape (N, ν).
    scores: np.ndarray
    #: s.
    bandwidth: float
    #: The orthonormal g, with shape (N, m).
    basis: np.ndarray

    @property
    def width(self) -> float:
        """ŝ."""
        return self.bandwidth * shrinkage(self.bandwidth, len(self.scores))

    def drift(self) -> KernelDrift:
        return KernelDrift(self.scores * self.width / self.bandwidth, self.width, self.basis)

    def steps(self, chains: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield Z, with shape (chains, ν, m), after each step from the training set."""
        start = np.tile(self.scores.T @ self.basis, (chains, 1, 1)).astype(np.float32)
        return stormer_verlet(self.drift(), start, STEP * self.width, DAMPING / self.width, rng)

    def matrices(
        self, chains: int, burn_in: int, spacing: int, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """Yield learned matrices, with shape (chains, N, ν), each with the data's moments."""
        for position in itertools.islice(self.steps(chains, rng), burn_in - 1, None, spacing):
            yield self.restore_moments(position)

    def restore_moments(self, position: np.ndarray) -> np.ndarray:
        """Return the (chains, N, ν) matrices nearest to Z gᵀ with zero mean and unit covariance.

        The first basis vector is constant, so the mean is Z's first column. The rest is replaced
        by its polar factor.
        """
        left, _, right = np.linalg.svd(position[:, :, 1:].astype(float), full_matrices=False)
        frames = np.sqrt(len(self.scores) - 1) * (left @ right)
        return self.basis[:, 1:] @ frames.transpose(0, 2, 1)
