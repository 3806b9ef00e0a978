"""Uniform numbers that depend on each other as the real rows' ranks do, for joint draws."""

import numpy as np
from scipy import special

from plomfx.learning.curves.residuals import Moves

#: A draw's dependence between outputs is one row's, with noise made of this many others.
_NOISE_ROWS = 8


def rank_levels(keys: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the ranks in each column of ``keys`` as shares. Ties and gaps fall at random."""
    is_known, ties = ~np.isnan(keys), rng.permutation(len(keys))
    order = ties[np.argsort(keys[ties], axis=0, kind="stable")]
    ranks = np.argsort(order, axis=0) + 0.5
    return np.where(is_known, ranks / np.maximum(is_known.sum(axis=0), 1), rng.random(keys.shape))


def local_levels(
    levels: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Pick rows by their (points, rows) ``weights``, and rank each among those near the point.

    Returns:
        The (points, count, outputs) levels, and the (points, count) rows.
    """
    order, picks = np.argsort(levels, axis=0), np.empty((len(weights), count), int)
    result = np.empty((*picks.shape, levels.shape[1]))
    for own, picked, out in zip(weights, picks, result, strict=True):
        ends = np.empty(levels.shape)
        np.put_along_axis(ends, order, np.cumsum(own[order], axis=0), axis=0)
        picked[:] = rng.choice(len(own), count, p=own / own.sum())
        out[:] = ends[picked] - own[picked, None] * rng.random(out.shape)
    return result.clip(0, 1), picks


def smoothed_levels(
    levels: np.ndarray, shape: tuple[int, int], rng: np.random.Generator, moves: Moves | None = None
) -> np.ndarray:
    """Add normal noise that has the rows' covariance to a row's normal scores.

    With the ``moves`` of curves, what their residuals explain of the scores moves with them.
    """
    scores = special.ndtri(levels)
    scores = (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-300)
    if moves:
        explained = moves.scores @ (moves.scores.T @ scores) / len(scores)
        picks, scores = moves.anchors.reshape(shape), scores - explained
    else:
        picks = rng.integers(len(scores), size=shape)
    mix = min(0.9, 1.2 * len(scores) ** -0.2)
    drawn = np.sqrt(1 - mix**2) * scores[picks]
    for _ in range(_NOISE_ROWS):
        sizes = rng.normal(0, mix / np.sqrt(_NOISE_ROWS), (*shape, 1))
        drawn += sizes * scores[rng.integers(len(scores), size=shape)]
    return special.ndtr(drawn + moves.of(explained).reshape(drawn.shape) if moves else drawn)
