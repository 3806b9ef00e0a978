"""Chains on the kernel density, tilted by exp(−λ·h) (overview 7.42)."""

from collections.abc import Callable

import numpy as np

from plomfx.learning.column_group import ColumnGroup, join
from plomfx.priors.verlet import HamiltonianMoves

#: Maps the rows and their coordinates η to h.
Evaluate = Callable[[np.ndarray, np.ndarray], np.ndarray]

#: A distribution that rests on fewer real rows than this is no longer learned from the data.
LEAST_ROWS = 2.0


class TiltedMixture:
    """Each chain is a kernel, that of one real row, and a standard normal offset within it.

    Jumps between kernels carry weight between parts of the data that no trajectory would connect.
    Every move is accepted on h itself, so h needs no gradient.
    """

    def __init__(
        self,
        column_groups: list[ColumnGroup],
        groups: np.ndarray,
        chains: int,
        rng: np.random.Generator,
    ) -> None:
        self.column_groups, self.groups, self.moves = column_groups, groups, HamiltonianMoves()
        self.sizes = [group.reduction.scores.shape[1] for group in column_groups]
        #: The real row behind each chain, for each group of columns.
        self.kernels = np.column_stack(
            [rng.permutation(chains) % len(groups) for _ in column_groups]
        )
        self.offsets = rng.standard_normal((chains, sum(self.sizes)))
        self.values = np.empty((chains, 0))

    def use(self, evaluate: Evaluate) -> None:
        """Set h."""
        self.evaluate = evaluate
        self.values = evaluate(*self.state())

    def state(self, chains: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and the coordinates η of some chains."""
        return self._decode(self.kernels[chains], self.offsets[chains])

    def resample(self, chains: np.ndarray) -> None:
        self.kernels, self.offsets, self.values = (
            self.kernels[chains],
            self.offsets[chains],
            self.values[chains],
        )

    def move(self, multipliers: np.ndarray, rng: np.random.Generator) -> None:
        # The offsets' mean is where the tilt pulls them, which guides the trajectories.
        pull = self.offsets.mean(axis=0)
        offsets, kinetic = self.moves.propose(self.offsets, lambda z: pull - z, rng)
        values = self.evaluate(*self._decode(self.kernels, offsets))
        gain = (
            kinetic
            + (offsets**2 - self.offsets**2).sum(axis=1) / 2
            + (values - self.values) @ multipliers
        )
        kept = self.moves.accept(gain, rng)
        self.offsets[kept], self.values[kept] = offsets[kept], values[kept]

        chains, kernels = np.arange(len(self.kernels)), self.kernels.copy()
        shares = np.array(
            [np.bincount(each, minlength=len(self.groups)) for each in kernels.T], float
        )
        shares += 0.1 * shares.mean()
        which = rng.integers(len(self.column_groups), size=len(chains))
        for index, weights in enumerate(shares):
            some = which == index
            kernels[some, index] = rng.choice(len(weights), some.sum(), p=weights / weights.sum())
        values = self.evaluate(*self._decode(kernels, self.offsets))
        odds = shares[which, kernels[chains, which]] / shares[which, self.kernels[chains, which]]
        kept = rng.standard_exponential(len(chains)) > (
            values - self.values
        ) @ multipliers + np.log(odds)
        self.kernels[kept], self.values[kept] = kernels[kept], values[kept]

    def effective_rows(self) -> float:
        """Return how many independent real rows the chains amount to, in the narrowest group."""
        shares = [np.bincount(self.groups[each]) / len(each) for each in self.kernels.T]
        return float(1 / max(each @ each for each in shares))

    def obstacle(self) -> str | None:
        if self.effective_rows() < LEAST_ROWS:
            return "going further would rest on a single real row"
        return None

    def _decode(self, kernels: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks, scores = [], np.split(offsets.copy(), np.cumsum(self.sizes)[:-1], axis=1)
        for group, anchors, eta in zip(self.column_groups, kernels.T, scores, strict=True):
            eta += group.reduction.scores[anchors] / group.sampler.bandwidth
            eta *= group.sampler.width
            blocks.append(group.repair.rows(eta, anchors))
        return join(self.column_groups, blocks), np.hstack(scores)
