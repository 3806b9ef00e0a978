"""Choosing a smoother for each output by leaving out one group of rows at a time."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plomfx.surrogates.observations import evenly_spaced
from plomfx.surrogates.smoother import CHUNK_VALUES, Smoother, term_count

#: Maps held-out outputs and their predictions to a loss for each value.
Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]

#: More outputs than this share one smoother.
SEPARATE_OUTPUTS = 32
#: With more inputs than this, only a kernel mean with one bandwidth is tried.
MOST_INPUTS = 24
_QUERIES = 1200
#: Bandwidths are 4 · 2^(−rung / 2) standard deviations, and rung 0 is infinite.
_LAST_RUNG = 16


def squared_error(outputs: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return (outputs - predictions) ** 2


@dataclass(frozen=True)
class Smoothers:
    """The smoother of each output column, on standardized ``inputs``."""

    inputs: np.ndarray
    #: Each smoother in use, with the output columns that it serves.
    columns: dict[Smoother, list[int]]

    @classmethod
    def select(
        cls,
        inputs: np.ndarray,
        outputs: np.ndarray,
        groups: np.ndarray,
        degrees: tuple[int, ...] = (1, 2),
        loss: Loss = squared_error,
        pooled: bool = False,
        kind: type[Smoother] = Smoother,
    ) -> "Smoothers":
        """Search degrees and bandwidths, starting from a global fit of the first degree.

        The outputs share one smoother if they are ``pooled``, or many.
        """
        rows, dimension = inputs.shape
        queries = evenly_spaced(rows, min(_QUERIES, CHUNK_VALUES // rows))
        pooled |= outputs.shape[1] > SEPARATE_OUTPUTS
        judged = outputs[:, evenly_spaced(outputs.shape[1], 200)]
        degrees = tuple(
            d for d in degrees if d < 2 or term_count(dimension, d) <= min(rows / 6, 36)
        )

        if dimension > MOST_INPUTS:
            degrees = (0,)

        @functools.cache
        def losses(smoother: Smoother) -> np.ndarray:
            weights = smoother.weights(inputs, inputs[queries], groups, groups[queries])
            values = loss(judged[queries], weights @ judged)
            return values.mean(axis=1)[None] if pooled else values.T.copy()

        columns: dict[Smoother, list[int]] = {}
        for i in range(1 if pooled else outputs.shape[1]):
            best = _search(lambda smoother, i=i: losses(smoother)[i], dimension, degrees, kind)  # type: ignore[misc]
            columns.setdefault(best, []).extend(range(outputs.shape[1]) if pooled else [i])
        return cls(inputs, columns)

    def predict(
        self, outputs: np.ndarray, queries: np.ndarray, groups: np.ndarray | None = None
    ) -> np.ndarray:
        """Smooth the (rows, columns, ...) ``outputs``; the result is (queries, columns, ...)."""
        result = np.empty((len(queries), *outputs.shape[1:]))
        for smoother, columns in self.columns.items():
            result[:, columns] = smoother.smooth(self.inputs, outputs[:, columns], queries, groups)
        return result


def clearly_lower(losses: np.ndarray, others: np.ndarray, errors: float = 0.5) -> np.ndarray:
    """Return whether paired ``losses`` are lower by this many standard errors."""
    gains = others - losses
    return gains.mean(axis=0) > errors * gains.std(axis=0) / np.sqrt(len(gains)) + 1e-14


def _search(
    losses: Callable[[Smoother], np.ndarray],
    dimension: int,
    degrees: tuple[int, ...],
    kind: type[Smoother],
) -> Smoother:
    """Find the best common bandwidth for each degree, and then adjust one input at a time."""

    @functools.cache
    def smoother(degree: int, rungs: tuple[int, ...]) -> Smoother:
        return kind(degree, tuple(4 * 2 ** (-r / 2) if r else np.inf for r in rungs))

    best = smoother(degrees[0], (0,) * dimension)
    for degree in degrees:

        def loss(rungs: tuple[int, ...], degree: int = degree) -> float:
            return losses(smoother(degree, rungs)).mean()

        rungs = (0,) * dimension
        for rung in range(2, _LAST_RUNG + 1, 2):
            rungs = min(rungs, (rung,) * dimension, key=loss)
            if rung >= max(rungs[0] + 4, 8):
                break
        for moves in ((-_LAST_RUNG, -2, 2, 4), (-2, 2), (-1, 1)):
            for k in range(dimension if dimension <= MOST_INPUTS else 0):
                for move in moves:
                    moved = (*rungs[:k], min(max(rungs[k] + move, 0), _LAST_RUNG), *rungs[k + 1 :])
                    if clearly_lower(
                        losses(smoother(degree, moved)), losses(smoother(degree, rungs))
                    ):
                        rungs = moved
        if clearly_lower(losses(smoother(degree, rungs)), losses(best), errors=1):
            best = smoother(degree, rungs)
    return best
