"""New residuals from the real rows' own, by probabilistic learning on their manifold."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.learning.curves.trend import principal_scores
from plomfx.learning.sampling import tuning
from plomfx.learning.sampling.sampler import Sampler
from plomfx.surrogates import evenly_spaced, silverman_bandwidth

#: The share of the residuals' variance that their components may leave out.
_TOLERANCE = 0.002
#: With fewer rows than this for each component, the rows show no manifold.
_ROWS_PER_COMPONENT = 5
_MOST_COMPONENTS, _MOST_ROWS, _MOST_MATRICES, _COLUMNS = 300, 1000, 400, 1000


@dataclass(frozen=True)
class Moves:
    """Learned rows, each as a real row and a step from it along the residuals' components."""

    #: η of the real rows, as (rows, ν), with a variance of 1.
    scores: np.ndarray
    anchors: np.ndarray
    steps: np.ndarray

    def of(self, values: np.ndarray) -> np.ndarray:
        """Return the learned rows' values of some (rows, columns) residuals."""
        moved = np.linalg.multi_dot([self.steps, self.scores.T / len(values), values])
        moved += values[self.anchors]
        return moved


@dataclass(frozen=True)
class Residuals:
    """The joint law of the arrays' ε.

    With no ``sampler`` it is the kernel density of overview 7.17 itself, which is what PLoM draws
    from when its basis is complete.
    """

    scores: np.ndarray
    sampler: Sampler | None = None
    pilot: tuning.Pilot | None = None

    @classmethod
    def fit(cls, shapes: list[np.ndarray], groups: np.ndarray) -> "Residuals":
        """Each of the (rows, columns) ``shapes`` has the same weight."""
        thinned = [each[:, evenly_spaced(each.shape[1], _COLUMNS)] for each in shapes]
        joined = np.hstack([each / np.sqrt(each.shape[1]) for each in thinned])
        scores, shares = principal_scores(joined - joined.mean(axis=0))
        count, rows = np.sum(np.cumsum(shares[::-1]) > _TOLERANCE), len(scores)
        if not 0 < _ROWS_PER_COMPONENT * count <= groups.max() + 1 or rows > _MOST_ROWS:
            return cls(scores[:, :_MOST_COMPONENTS])
        scores = np.ascontiguousarray(scores[:, :count])
        sampler, _, pilot = tuning.tune(scores, groups, np.random.default_rng(0), may_bunch=True)
        return cls(scores, sampler, pilot)

    def moves(self, anchors: np.ndarray, rng: np.random.Generator) -> Moves:
        """Return a learned row that stems from each of these real rows."""
        (rows, dimension), real = self.scores.shape, self.scores[anchors]
        if not (self.sampler and self.pilot):
            bandwidth = silverman_bandwidth(rows, dimension)
            learned = real + bandwidth * rng.standard_normal(real.shape)
            return Moves(self.scores, anchors, learned / np.hypot(1, bandwidth) - real)
        uses = pd.Series(anchors).groupby(anchors).cumcount().to_numpy() % _MOST_MATRICES
        chains = 1 + uses.max(initial=0) // tuning.DRAWS
        draws = self.sampler.matrices(chains, self.pilot.burn_in, self.pilot.spacing, rng)
        matrices = np.concatenate([*itertools.islice(draws, tuning.DRAWS)])
        return Moves(self.scores, anchors, matrices[uses, anchors] - real)
