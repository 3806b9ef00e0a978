"""Chains on the kernel density, tilted by exp(−λ·h) (overview 7.42)."""

from collections.abc import Callable

import numpy as np

from plomfx.learning.column_group import ColumnGroup
from plomfx.learning.constraints.decoding import Decoder
from plomfx.priors.multipliers import survivors
from plomfx.priors.verlet import HamiltonianMoves

#: Maps the rows and their coordinates η to h.
Evaluate = Callable[[np.ndarray, np.ndarray], np.ndarray]

#: A distribution that rests on fewer real rows than this is no longer learned from the data.
LEAST_ROWS = 2.0


class TiltedMixture:
    """Each chain is a kernel, that of one real row, and a standard normal offset within it.

    Jumps between kernels carry weight between parts of the data that no trajectory would connect.
    Every move is accepted on h itself, so h needs no gradient. The chains live in η, and only
    the columns of ``decoder``, which h reads, are worked out in a move.
    """

    def __init__(
        self,
        column_groups: list[ColumnGroup],
        groups: np.ndarray,
        decoder: Decoder,
        chains: int,
        rng: np.random.Generator,
    ) -> None:
        self.column_groups, self.groups, self.moves = column_groups, groups, HamiltonianMoves()
        self.decoder = decoder
        self.sizes = [group.reduction.scores.shape[1] for group in column_groups]
        #: The real row behind each chain, for each group of columns.
        self.kernels = np.column_stack(
            [rng.permutation(chains) % len(groups) for _ in column_groups]
        )
        self.offsets = rng.standard_normal((chains, sum(self.sizes)))
        #: What is added to η in the kernel of each real row.
        self.shift = np.zeros((len(groups), sum(self.sizes)))
        #: A fixed factor exp(−energy) of the density, as a function of the rows and at each chain.
        self._energy: Callable[[np.ndarray], np.ndarray] = lambda rows: np.zeros(len(rows))
        self._energies = np.zeros(chains)
        self.values = np.empty((chains, 0))

    def use(self, evaluate: Evaluate) -> None:
        """Set h."""
        self.evaluate = evaluate
        self.values = evaluate(*self.state())

    def weight(self, energy: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator) -> None:
        """Multiply the density by exp(−energy), once, and let the chains follow."""
        self._energy, self._energies = energy, energy(self.state()[0])
        # In the order of their kernels, each kernel gets its share of the chains to within one.
        order = np.argsort(self.kernels[:, 0], kind="stable")
        self.resample(rng.permutation(order[survivors(-self._energies[order], rng)]))

    def state(
        self, chains: np.ndarray | slice = slice(None), decoder: Decoder | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of some chains, in a decoder's columns, and their coordinates η."""
        return self._decode(self.kernels[chains], self.offsets[chains], decoder or self.decoder)

    def centres(self) -> np.ndarray:
        """Return the row at the centre of each kernel."""
        kernels = np.tile(np.arange(len(self.groups))[:, None], len(self.column_groups))
        return self._decode(kernels, np.zeros(self.shift.shape), self.decoder)[0]

    def resample(self, chains: np.ndarray) -> None:
        self.kernels, self.offsets = self.kernels[chains], self.offsets[chains]
        self.values, self._energies = self.values[chains], self._energies[chains]

    def move(self, multipliers: np.ndarray, rng: np.random.Generator) -> None:
        # The offsets' mean is where the tilt pulls them, which guides the trajectories.
        pull = self.offsets.mean(axis=0)
        offsets, kinetic = self.moves.propose(self.offsets, lambda z: pull - z, rng)
        values, energies, gain = self._gain(self.kernels, offsets, multipliers)
        gain += kinetic + (offsets**2 - self.offsets**2).sum(axis=1) / 2
        kept = self.moves.accept(gain, rng)
        self.offsets[kept], self.values[kept] = offsets[kept], values[kept]
        self._energies[kept] = energies[kept]

        chains, kernels = np.arange(len(self.kernels)), self.kernels.copy()
        shares = np.array(
            [np.bincount(each, minlength=len(self.groups)) for each in kernels.T], float
        )
        shares += 0.1 * shares.mean()
        which = rng.integers(len(self.column_groups), size=len(chains))
        for index, weights in enumerate(shares):
            some = which == index
            kernels[some, index] = rng.choice(len(weights), some.sum(), p=weights / weights.sum())
        values, energies, gain = self._gain(kernels, self.offsets, multipliers)
        odds = shares[which, kernels[chains, which]] / shares[which, self.kernels[chains, which]]
        kept = rng.standard_exponential(len(chains)) > gain + np.log(odds)
        self.kernels[kept], self.values[kept] = kernels[kept], values[kept]
        self._energies[kept] = energies[kept]

    def effective_rows(self, weights: np.ndarray | None = None) -> float:
        """Return how many independent real rows the chains amount to, in the narrowest group.

        ``weights`` are for as many of the first chains.
        """
        weights = np.full(len(self.kernels), 1 / len(self.kernels)) if weights is None else weights
        shares = [np.bincount(self.groups[x], weights) for x in self.kernels[: len(weights)].T]
        return float(1 / max(each @ each for each in shares))

    def obstacle(self) -> str | None:
        if self.effective_rows() < LEAST_ROWS:
            return "going further would rest on a single real row"
        return None

    def _gain(
        self, kernels: np.ndarray, offsets: np.ndarray, multipliers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return h and the energies at proposed states, and how far the log of the tilt falls."""
        rows, scores = self._decode(kernels, offsets, self.decoder)
        values, energies = self.evaluate(rows, scores), self._energy(rows)
        return values, energies, (values - self.values) @ multipliers + energies - self._energies

    def _decode(
        self, kernels: np.ndarray, offsets: np.ndarray, decoder: Decoder
    ) -> tuple[np.ndarray, np.ndarray]:
        scores = offsets.copy()
        parts, shifts = (
            np.split(x, np.cumsum(self.sizes)[:-1], axis=1) for x in (scores, self.shift)
        )
        for group, anchors, eta, shift in zip(
            self.column_groups, kernels.T, parts, shifts, strict=True
        ):
            eta += group.reduction.scores[anchors] / group.sampler.bandwidth
            eta *= group.sampler.width
            eta += shift[anchors]
        decoder.allow(self.shift, self.sizes)
        return decoder(parts, kernels), scores
