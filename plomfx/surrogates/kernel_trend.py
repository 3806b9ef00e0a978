"""The kernel regression of a search's runs, whose settings and errors a learned set takes over."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plomfx.surrogates.local_polynomial import LocalPolynomial
from plomfx.surrogates.observations import Observations
from plomfx.surrogates.selection import Smoothers, clearly_lower
from plomfx.surrogates.smoother import Smoother
from plomfx.surrogates.surrogate import ErrorDraws

_ROWS_PER_TERM = 2
#: A plane with more slopes than this needs all the runs, so no bandwidths are tried for it.
_MOST_LOCAL_TERMS = 16
#: So many mirrored pairs count as much as the belief that mirroring changes nothing.
_PRIOR_PAIRS = 5


class WithSquares(Smoother):
    """A local plane in the inputs and their squares: a quadric for few rows of many inputs."""

    def weights(
        self,
        inputs: np.ndarray,
        queries: np.ndarray,
        groups: np.ndarray | None = None,
        query_groups: np.ndarray | None = None,
    ) -> np.ndarray:
        plane = Smoother(1, self.bandwidths + (np.inf,) * len(self.bandwidths))
        inputs, queries = (np.hstack([x, x**2]) for x in (inputs, queries))
        if groups is None and np.isinf(self.bandwidths).all():
            # One fit then serves every query.
            centre = inputs.mean(axis=0)
            return 1 / len(inputs) + (queries - centre) @ np.linalg.pinv(inputs - centre, 1e-5)
        return plane.weights(inputs, queries, groups, query_groups)


@dataclass(frozen=True)
class KernelTrend(LocalPolynomial):
    """The local polynomial of one output that predicts held-out groups best."""

    @classmethod
    def fit(cls, rows: Observations) -> Self:
        count, dimension = rows.inputs.shape

        def best(kind: type[Smoother], degrees: tuple[int, ...], most_inputs: int) -> Smoother:
            if dimension > most_inputs:
                return kind(1, (np.inf,) * dimension)
            outputs = rows.outputs[:, None]
            chosen = Smoothers.select(rows.inputs, outputs, rows.groups, degrees, kind=kind)
            return next(iter(chosen.columns))

        found = cls(rows, best(Smoother, (1, 2), _MOST_LOCAL_TERMS))
        if dimension < 3 or count < _ROWS_PER_TERM * (2 * dimension + 1):
            return found
        other = cls(rows, best(WithSquares, (1,), _MOST_LOCAL_TERMS // 2))
        is_better = clearly_lower(other.held_out_errors**2, found.held_out_errors**2)
        return other if is_better else found

    @cached_property
    def noise_shares(self) -> np.ndarray:
        inputs, groups = self.rows.inputs, self.rows.groups
        blocks = self.smoother.weight_blocks(inputs, inputs, groups)
        return 1 / (1 + np.concatenate([(weights**2).sum(axis=1) for _, weights in blocks]))

    @property
    def mirror_correlation(self) -> float:
        (i, j, _), signs, errors = self.rows.pairs, self.rows.signs, self.held_out_errors
        one, other = (errors[k[signs[i] > signs[j]]] for k in (i, j))
        if not (size := (one @ one + other @ other) / 2):
            return 0.0
        return float(one @ other / size * len(one) / (len(one) + _PRIOR_PAIRS))

    def error_draws(self, count: int, rng: np.random.Generator) -> ErrorDraws:
        """Smooth the held-out errors, each times a multiplier of its group and one common to all.

        The first is a wild bootstrap. The second adds the bias, which shows as their local trend.
        """
        groups = self.rows.groups
        multipliers = rng.standard_normal((groups.max() + 2, count))
        errors = self.held_out_errors[:, None] * (multipliers[groups] + multipliers[-1])
        return self.refit(self.rows.with_outputs(errors)).mean
