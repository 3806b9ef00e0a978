"""The published generator: the reduced ISDE (7.22 to 7.26), which constraints may tilt (7.53)."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from plomfx.learning.sampling.density import shrinkage
from plomfx.learning.sampling.drift import KernelDrift
from plomfx.priors.verlet import stormer_verlet

#: Maps points η, with shape (count, ν), to ∇h(η) λ, with the same shape.
Tilt = Callable[[np.ndarray], np.ndarray]

#: f0, M0 and Δr / ŝ of appendix C.
DAMPING, BURN_IN, STEP = 4.0, 30, 2 * np.pi / 20
#: Chains run together in batches of at most this many, whose matrices hold about this many numbers.
_BATCH_CHAINS, _BATCH_VALUES = 64, 4_000_000


@dataclass(frozen=True)
class Chains:
    """Chains that start from the training set. A matrix has a row for each point, as η_d has."""

    #: η_d, with shape (N, ν).
    scores: np.ndarray
    #: s.
    bandwidth: float
    #: g, with shape (N, m), or None for no reduction, which is plain MCMC.
    vectors: np.ndarray | None
    #: f0.
    damping: float
    #: Δr.
    step: float
    #: M0.
    burn_in: int
    #: The steps between a chain's matrices, and their number.
    spacing: int
    draws: int
    tilts: tuple[Tilt, ...] = ()

    @property
    def width(self) -> float:
        """ŝ."""
        return kernel_deviation(self.bandwidth, len(self.scores))

    @property
    def basis_size(self) -> int:
        return len(self.scores) if self.vectors is None else self.vectors.shape[1]

    @cached_property
    def basis(self) -> np.ndarray | None:
        """An orthonormal basis of g's span. H depends on g only through the projector a gᵀ."""
        return None if self.vectors is None else np.linalg.qr(self.vectors)[0]

    @property
    def centres(self) -> np.ndarray:
        """(ŝ / s) η_d, of the kernels (7.17)."""
        return self.scores * self.width / self.bandwidth

    def tilted(self, tilt: Tilt) -> Self:
        """Return the chains whose density has the further factor exp(−λ·h)."""
        return replace(self, tilts=(*self.tilts, tilt))

    def steps(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield Z of ``count`` chains, with shape (count, ν, m), after each step."""
        density = KernelDrift(self.centres, self.width, self.basis)

        def drift(position: np.ndarray) -> np.ndarray:
            result = density(position)
            if self.tilts:
                matrices = self.expand(position)
                points = matrices.reshape(-1, matrices.shape[2])
                for tilt in self.tilts:
                    result -= self.reduce(tilt(points).reshape(matrices.shape))
            return result

        start = np.tile(self.reduce(self.scores), (count, 1, 1)).astype(np.float32, order="C")
        return stormer_verlet(drift, start, self.step, self.damping, rng)

    def reduce(self, matrices: np.ndarray) -> np.ndarray:
        """Return Z, with shape (..., ν, m), of matrices with shape (..., N, ν)."""
        return matrices.mT if self.basis is None else matrices.mT @ self.basis

    def expand(self, position: np.ndarray) -> np.ndarray:
        """Return the matrices of some Z (7.26)."""
        return position.mT.astype(float) if self.basis is None else self.basis @ position.mT

    def batches(self, count: int) -> list[int]:
        """Split a number of chains into batches, which are even unless they are the last."""
        size = 2 * int(np.clip(_BATCH_VALUES // self.scores.size, 2, _BATCH_CHAINS) // 2)
        return [min(size, count - first) for first in range(0, count, size)]

    def runs(self, count: int, rng: np.random.Generator) -> Iterator[Iterator[np.ndarray]]:
        """Yield each batch of ``count`` chains, as its draws with shape (chains, N, ν)."""
        for size in self.batches(count):
            path = itertools.islice(self.steps(size, rng), self.burn_in - 1, None, self.spacing)
            yield map(self.expand, itertools.islice(path, self.draws))

    def matrices(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield ``count`` learned matrices, each with shape (N, ν)."""
        draws = itertools.chain.from_iterable(self.runs(-(-count // self.draws), rng))
        return itertools.islice((x for batch in draws for x in self._mixed(batch, rng)), count)

    def concentrations(self, count: int, at: list[int], rng: np.random.Generator) -> np.ndarray:
        """Return d² (7.28) of ``count`` chains after some numbers of steps, as (count, len(at))."""
        found = []
        for size in self.batches(count):
            path = enumerate(itertools.islice(self.steps(size, rng), max(at)), 1)
            draws = (self._mixed(self.expand(z), rng) for step, z in path if step in at)
            found.append([((each - self.scores) ** 2).sum(axis=(1, 2)) for each in draws])
        return np.hstack(found).T / (self.scores**2).sum()

    def _mixed(self, matrices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """With no reduction, each row is a chain that may start from any real row (theorem 4).

        To shuffle the rows is to start them in a random order. That gives the stationary d² at
        once, where a chain with many components would never leave its first kernel.
        """
        if self.vectors is not None:
            return matrices
        return np.stack([rng.permutation(each) for each in matrices])


def kernel_deviation(bandwidth: float, rows: int) -> float:
    """Return ŝ, the modified bandwidth of 7.17."""
    return bandwidth * shrinkage(bandwidth, rows)
