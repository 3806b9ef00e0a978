"""The points at which a function is evaluated, and the shares that its values there give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import qmc

from plomfx.learning.sensitivity.input_law import Block

#: With many inputs, each has a smaller share to resolve, and half the points do.
_POINTS, _MANY_INPUTS = 1024, 12
#: So many points in a row share an order of the inputs, and with it their regression planes.
_RUN = 8


@dataclass(frozen=True)
class Experiment:
    """Points X from the inputs' law, and for several sets S, points X′ that share X's inputs S.

    Then L(S) = E (f(X) − f(X′))² / 2 is the variance that is left when S is known.
    """

    #: With shape (sets, points, inputs). The sets are all inputs, none, each input alone, all but
    #: each, and then the first 1, 2, ... inputs of each point's order and of its reverse.
    points: np.ndarray
    #: The place of each input in each point's order, with shape (points, inputs).
    places: np.ndarray
    #: For each block, the table's two rows that a point rests on, with shape (2 blocks, points).
    sources: np.ndarray
    #: About what each input's shares are off by because a neighbour is only near: 1 / rows.
    biases: np.ndarray

    @classmethod
    def draw(cls, blocks: Sequence[Block], rng: np.random.Generator) -> "Experiment":
        size = sum(len(block.columns) for block in blocks)
        count = _POINTS if size <= _MANY_INPUTS else _POINTS // 2
        uniforms = qmc.Sobol(2 * len(blocks), rng=rng).random(count).T.reshape(-1, 2, count)
        orders = qmc.Sobol(size, rng=rng).random(count // _RUN).argsort(axis=1)
        places = np.repeat(orders.argsort(axis=1), _RUN, axis=0)
        alone = np.eye(size, dtype=bool)
        sets = [np.ones(size, bool), np.zeros(size, bool), *alone, *~alone]
        sets += [order < k for order in (places, size - 1 - places) for k in range(1, size)]
        points, sources = np.empty((len(sets), count, size)), []
        biases = np.zeros(size)
        for block, own in zip(blocks, uniforms, strict=True):
            start, partner = (own * len(block.rows)).astype(int)
            known = [np.broadcast_to(each, places.shape)[:, block.columns] for each in sets]
            points[:, :, block.columns] = block.redraw(start, partner, known, rng)
            is_single = len(block.columns) == 1
            sources += [block.positions[start], block.positions[partner if is_single else start]]
            biases[block.columns] = 0 if is_single else 1 / len(block.rows)
        return cls(points, places, np.array(sources), biases)

    def terms(self, values: np.ndarray) -> np.ndarray:
        """Return each point's term of the Shapley, first-order and total variances.

        ``values`` are a function's at ``points``. The result has shape (3, inputs, points).
        """
        size = self.places.shape[1]
        left = (values - values[0]) ** 2 / 2
        alone, without, *chains = np.split(left[2:], [size, 2 * size, 3 * size - 1])
        places, shapley = self.places.T, np.zeros_like(alone)
        for chain, order in zip(chains, (places, size - 1 - places), strict=True):
            gains = -np.diff(np.vstack([left[1], chain, left[0]]), axis=0)
            shapley += np.take_along_axis(gains, order, axis=0) / 2
        return np.stack([shapley, left[1] - alone, without])
