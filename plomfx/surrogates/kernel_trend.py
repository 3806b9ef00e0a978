"""The kernel regression that suits a search's runs, which a learned set takes over."""

import numpy as np

from plomfx.surrogates.local_polynomial import LocalPolynomial
from plomfx.surrogates.observations import Observations
from plomfx.surrogates.selection import Smoothers, clearly_lower
from plomfx.surrogates.smoother import Smoother

_ROWS_PER_TERM = 2
#: A plane with more slopes than this needs all the runs, so no bandwidths are tried for it.
_MOST_LOCAL_TERMS = 16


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


def kernel_trend(rows: Observations) -> Smoother:
    """Return the local polynomial of one output that predicts held-out groups best."""
    count, dimension = rows.inputs.shape

    def best(kind: type[Smoother], degrees: tuple[int, ...], most_inputs: int) -> Smoother:
        if dimension > most_inputs:
            return kind(1, (np.inf,) * dimension)
        outputs = rows.outputs[:, None]
        chosen = Smoothers.select(rows.inputs, outputs, rows.groups, degrees, kind=kind)
        return next(iter(chosen.columns))

    found = best(Smoother, (1, 2), _MOST_LOCAL_TERMS)
    if dimension < 3 or count < _ROWS_PER_TERM * (2 * dimension + 1):
        return found
    other = best(WithSquares, (1,), _MOST_LOCAL_TERMS // 2)
    losses, others = (LocalPolynomial(rows, x).held_out_errors ** 2 for x in (other, found))
    return other if clearly_lower(losses, others) else found
