"""Automatic settings for the sampler, judged on pilot chains.

A wide kernel makes the reduced ISDE pull rows towards the modes, and a narrow one leaves them where
they are. The widest is taken that keeps the distribution, the concentration and the spacing of
the data.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import energy_distance

from plomfx.learning.sampling import density
from plomfx.learning.sampling.diffusion import DiffusionMap, jump_width, orthonormal_basis
from plomfx.learning.sampling.sampler import Sampler
from plomfx.surrogates import evenly_spaced

#: The matrices that one chain gives. The next chain starts again from the training set.
DRAWS = 4
MAX_BURN_IN, MAX_SPACING = 20, 6
#: Learned rows may add this share to the training set's own sampling error, in energy distance.
MAX_DISTORTION = 0.2
#: Learned rows may lie this much further from the real rows than those lie from each other.
MAX_SCATTER = 1.1
#: The rows of a learned matrix lie at least this far from each other, relative to the real rows.
LEAST_EVENNESS = 0.95
_MOST_EXTRA_VECTORS = 300
_DIRECTIONS = 16


@dataclass(frozen=True)
class Pilot:
    """The schedule of the chains, and what pilot chains showed."""

    burn_in: int
    spacing: int
    #: d² of overview 7.28.
    concentration: float
    #: The energy distance from learned to training rows, over its mean from training rows to truth.
    distortion: float
    #: The distance from a learned row to the nearest other real row, over that between real rows.
    scatter: float
    #: d² in the chains' last draw over d² in their first. It is 1 for stationary chains.
    growth: float


def tune(
    scores: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
    *,
    bandwidth: float | None = None,
    kernel_width: float | None = None,
    basis_size: int | None = None,
    burn_in: int | None = None,
    spacing: int | None = None,
    may_bunch: bool = False,
) -> tuple[Sampler, DiffusionMap, Pilot]:
    """Choose each setting that is None for the (N, ν) ``scores``.

    Rows that bunch at the modes serve for averages, so ``may_bunch`` allows them.
    """
    rows, dimension = scores.shape
    if basis_size is None:
        basis_size = dimension + 1 + min((rows - dimension - 1) // 4, _MOST_EXTRA_VECTORS)
    elif not dimension < basis_size <= rows:
        raise ValueError(f"basis_size must lie between {dimension + 1} and {rows}: {basis_size}")
    width = kernel_width or jump_width(scores, basis_size)
    diffusion = DiffusionMap.fit(scores, width, min(basis_size + 1, rows))
    basis = orthonormal_basis(scores, diffusion, basis_size)
    trial = bandwidth or density.cross_validated_bandwidth(scores, groups)
    apart = _mean_nearest(scores, scores, groups)
    while True:
        sampler = Sampler(scores, trial, basis)
        pilot, learned = _run_pilot(sampler, groups, apart, burn_in, spacing, rng)
        if bandwidth or trial <= density.MIN_BANDWIDTH:
            return sampler, diffusion, pilot
        faithful = pilot.distortion <= MAX_DISTORTION and pilot.scatter <= MAX_SCATTER
        evenness = 1.0 if may_bunch else _mean_nearest(learned, learned, groups) / apart
        if faithful and evenness >= LEAST_EVENNESS:
            return sampler, diffusion, pilot
        trial = max((0.5 if evenness < 0.8 else 0.7) * trial, density.MIN_BANDWIDTH)


def _run_pilot(
    sampler: Sampler,
    groups: np.ndarray,
    apart: float,
    burn_in: int | None,
    spacing: int | None,
    rng: np.random.Generator,
) -> tuple[Pilot, np.ndarray]:
    """Return the pilot chains' figures and their last matrix. Real rows lie ``apart``."""
    scores = sampler.scores
    steps, start = sampler.steps(4 if len(scores) < 3000 else 2, rng), scores.T @ sampler.basis
    path: list[np.ndarray] = []

    def position(step: int) -> np.ndarray:
        path.extend(z.copy() for z in itertools.islice(steps, max(step - len(path), 0)))
        return path[step - 1]

    def square_distance(step: int, origin: np.ndarray = start) -> float:
        return float(((position(step) - origin) ** 2).sum(axis=(1, 2)).mean() / (start**2).sum())

    # The burn-in ends when d² levels off. The spacing takes a matrix as far from the one before
    # as that is from the training set.
    if burn_in is None:
        level = (
            n for n in range(6, MAX_BURN_IN) if square_distance(n + 3) < 1.1 * square_distance(n)
        )
        burn_in = next(level, MAX_BURN_IN)
    if spacing is None:
        travelled, origin = square_distance(burn_in), position(burn_in)
        far = (n for n in range(2, MAX_SPACING) if square_distance(burn_in + n, origin) > travelled)
        spacing = next(far, MAX_SPACING)
    draws = [burn_in + i * spacing for i in range(DRAWS)]
    learned = np.concatenate([sampler.restore_moments(position(step)) for step in draws])
    pilot = Pilot(
        burn_in,
        spacing,
        concentration=float(((learned - scores) ** 2).mean() / (scores**2).mean()),
        distortion=_distortion(learned, scores),
        scatter=float(np.mean([_mean_nearest(x, scores, groups) for x in learned[-2:]]) / apart),
        growth=square_distance(draws[-1]) / square_distance(draws[0]),
    )
    return pilot, learned[-1]


def _distortion(learned: np.ndarray, scores: np.ndarray) -> float:
    """Compare along fixed directions, where the energy distance needs only a sort."""
    rows, dimension = scores.shape
    directions = np.random.default_rng(0).standard_normal((_DIRECTIONS, dimension))
    distance = sampling_error = 0.0
    for direction in directions:
        real = np.sort(scores @ direction)
        distance += energy_distance((learned @ direction).ravel(), real) ** 2
        sampling_error += 2 * real @ (2 * np.arange(rows) + 1 - rows) / rows**3
    return float(distance / sampling_error)


def _mean_nearest(matrix: np.ndarray, rows: np.ndarray, groups: np.ndarray) -> float:
    """Return the mean distance from a matrix's rows to the nearest of ``rows`` in another group."""
    queries = evenly_spaced(len(rows), 400)
    distances = cdist(matrix[queries], rows, "sqeuclidean")
    distances[groups[queries, None] == groups] = np.inf
    return np.sqrt(distances.min(axis=1)).mean()
