"""The targets as functions h(η) with gradients, as the constrained ISDE needs them (7.53)."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from plomfx.learning.constraints.measured import Measured
from plomfx.learning.constraints.targets import (
    Features,
    Moments,
    MomentTargets,
    Samples,
    Target,
)
from plomfx.learning.published.fitted import PublishedFit
from plomfx.learning.published.projection import Columns, Projection
from plomfx.surrogates import evenly_spaced, silverman_bandwidth

Pull = Callable[[np.ndarray, np.ndarray], np.ndarray]

#: The moments of this many columns, or directions of H, are all matched one by one.
_FEW = 20
#: A projection that misses by more than this share says so.
_MISS = 0.15
#: Measured rows beyond this many count in b, but get no kernel of their own.
_MOST_KERNELS = 500
#: A function of the rows gets about this many numbers in a call, and is tried on so many rows.
_CALL_VALUES, _PROBED_ROWS = 500_000, 200


@dataclass
class Term:
    """One target's part of E[h(H)] = b. Points η have shape (count, ν)."""

    names: Sequence[str]
    targets: np.ndarray
    values: Callable[[np.ndarray], np.ndarray]
    #: Maps the points and λ to ∇h λ.
    pull: Pull
    #: For a costly h, the points at which a round may evaluate it.
    evaluations: int | None = None
    #: For measured rows, the standard error of each b. The nearest law then serves.
    uncertainty: np.ndarray | None = None
    #: Given learned points, says what these targets leave out.
    shortfalls: Callable[[np.ndarray], list[str]] = field(default=lambda points: [])


def terms_of(
    targets: Sequence[Target | Samples],
    fit: PublishedFit,
    prior: np.ndarray,
    rng: np.random.Generator,
) -> list[Term]:
    """``prior`` holds unconstrained points. All measured rows make one term, the last."""
    terms = [_term(each, fit, prior) for each in targets if not isinstance(each, Samples)]
    if samples := [each for each in targets if isinstance(each, Samples)]:
        if any(each.noise is not None for each in samples):
            raise ValueError("the published method takes measured rows as exact, so give no noise")
        terms.append(_realizations(Measured.read(samples, fit.dataset, rng), fit, rng))
    return terms


def _term(target: Target, fit: PublishedFit, prior: np.ndarray) -> Term:
    if isinstance(target, Moments):
        return _moments(target.parsed(fit.dataset), fit)
    columns = Columns.of(fit)
    rows = columns.cells(prior[: max(20 * _CALL_VALUES // len(columns.mean), 20)])
    return _function(target.features(fit.dataset, rows), columns, rows, fit.parts[0].free.step)


def _moments(moments: MomentTargets, fit: PublishedFit) -> Term:
    """The means, or means and covariance, of more columns than H can follow are projected on it."""
    columns, count = Columns.of(fit, moments.columns), len(moments.columns)
    labels = list(fit.dataset.columns[moments.columns])
    is_whole = len(moments.covariance) == count and not np.isnan(moments.covariance).any()
    are_too_many = is_whole or (not len(moments.covariance) and count > len(columns.loadings))
    if count <= _FEW or not are_too_many or columns.logged.any():
        moments.check_count()
        return _quadratic(moments, columns, labels)
    projection = Projection.of(fit, moments.columns, moments.means[None])
    inverse, covariance = projection.inverse, moments.covariance
    size = inverse.shape[1]
    if is_whole:
        is_matched = np.eye(size, dtype=bool) | (size <= _FEW)
        covariance = np.where(is_matched, inverse.T @ covariance @ inverse, np.nan)
    projected = MomentTargets(np.arange(size), (moments.means - columns.mean) @ inverse, covariance)
    term = _quadratic(projected, projection.coordinates, [f"H{k + 1}" for k in range(size)])

    def shortfalls(points: np.ndarray) -> list[str]:
        cells, spread = columns.cells(points), fit.complete[:, moments.columns].std(axis=0, ddof=1)
        misses = np.abs(cells.mean(axis=0) - moments.means) / np.where(spread > 0, spread, np.inf)
        found = []
        if misses.max() > _MISS:
            found.append(
                f"The means are matched on {size} components, which leaves that of "
                f"{labels[misses.argmax()]!r} {misses.max():.2g} standard deviations off."
            )
        if is_whole:
            units = np.outer(projection.scale, projection.scale)
            wanted = moments.covariance / units
            # The product of two halves' misses is free of their sampling error.
            first, second = (np.cov(x.T) / units - wanted for x in np.array_split(cells, 2))
            if (miss := np.sqrt(max(np.sum(first * second), 0) / np.sum(wanted**2))) > _MISS:
                found.append(
                    f"The covariance is matched through {len(projected.pairs[0])} moments of H, "
                    f"which leaves it {miss:.0%} off. That of up to {_FEW} columns is met in full."
                )
        return found

    term.shortfalls = shortfalls
    return term


def _quadratic(moments: MomentTargets, columns: Columns, labels: list) -> Term:
    count, varied = len(labels), len(moments.covariance)

    def pull(points: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        upper, cells = np.zeros((varied, count)), columns.cells(points, for_pull=True)
        upper[moments.pairs] = multipliers[count:]
        upper[:, :varied] += upper[:, :varied].T.copy()
        slopes = (cells - moments.means)[:, :varied] @ upper + multipliers[:count]
        return columns.chain_rule(cells, slopes)

    names = moments.names(labels)
    return Term(names, moments.targets, lambda x: moments.values(columns.cells(x)), pull)


def _realizations(measured: Measured, fit: PublishedFit, rng: np.random.Generator) -> Term:
    """The weak form of the equality of two Fourier transforms (Soize, arXiv 2205.03078).

    With the measured rows projected to η_r, h_r(η) = exp(−‖η − η_r‖² / (ν s²)), where s is their
    Silverman bandwidth, and b is the mean of h over those rows.
    """
    cells, logged = measured.values.copy(), fit.dataset.logarithmic[measured.columns]
    for row, k in np.argwhere(logged & (cells <= 0)):
        raise ValueError(
            f"measured row {measured.index[row]} holds {cells[row, k]:g} in column "
            f"{fit.dataset.columns[measured.columns[k]]!r}, which is declared positive"
        )
    cells[:, logged] = np.log(cells[:, logged])
    projection = Projection.of(fit, measured.columns, cells)
    points, kept = projection.complete(cells, rng), evenly_spaced(len(cells), _MOST_KERNELS)
    axes, centres = projection.axes, points[kept]
    rate = 1 / (points.shape[1] * silverman_bandwidth(*points.shape) ** 2)
    lifted = 2 * rate * axes @ centres.T

    def values(points: np.ndarray) -> np.ndarray:
        exponents = points @ lifted - rate * (centres**2).sum(axis=1)
        exponents -= rate * ((points @ axes) ** 2).sum(axis=1, keepdims=True)
        return np.exp(exponents.clip(-200, out=exponents), out=exponents)

    def pull(points: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        sums = values(points) @ (multipliers * np.vstack([lifted, np.ones(len(centres))])).T
        return sums[:, :-1] - 2 * rate * sums[:, -1:] * (points @ axes @ axes.T)

    own = values(points @ axes.T)
    names = [f"the kernel at measured row {label}" for label in measured.index[kept]]
    errors = own.std(axis=0) / np.sqrt(len(own))
    return Term(names, own.mean(axis=0), values, pull, None, errors, lambda _: measured.notices)


def _function(features: Features, columns: Columns, prior: np.ndarray, step: float) -> Term:
    """A function of the rows. With no gradient, it is differenced across one step Δr.

    That is exact for a quadratic, as accurate as the integrator otherwise, and it sees a jump.
    """
    size = max(_CALL_VALUES // (len(columns.mean) * min(len(features.targets), 10)), 20)

    def parts(points: np.ndarray, for_pull: bool = False) -> Iterator[np.ndarray]:
        return (columns.cells(points[i : i + size], for_pull) for i in range(0, len(points), size))

    def exact(rows: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        assert features.gradient
        return columns.chain_rule(rows, features.gradient(rows, multipliers))

    def differenced(rows: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        slopes = [
            (features.function(shifted(rows, move)) - features.function(shifted(rows, -move)))
            @ multipliers
            for move in step / 2 * moves
        ]
        return np.column_stack(slopes) / step @ directions

    def shifted(rows: np.ndarray, move: np.ndarray) -> np.ndarray:
        moved = rows + move
        moved[:, columns.logged] = rows[:, columns.logged] * np.exp(move[columns.logged])
        return moved

    moves, directions = columns.loadings, np.eye(len(columns.loadings))
    if not features.gradient and not features.evaluations:
        used = _columns_used(features.function, prior[:_PROBED_ROWS], 0, prior.shape[1])
        if 0 < len(few := list(itertools.islice(used, len(moves)))) < len(moves):
            spreads = np.linalg.norm(moves[:, few], axis=0)
            directions = (moves[:, few] / spreads).T
            moves = spreads[:, None] * np.equal.outer(few, np.arange(prior.shape[1]))
    pull = exact if features.gradient else differenced
    return Term(
        features.names,
        features.targets,
        lambda points: np.vstack([features.function(rows) for rows in parts(points)]),
        lambda points, factors: np.vstack([pull(rows, factors) for rows in parts(points, True)]),
        features.evaluations,
    )


def _columns_used(
    function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, first: int, last: int
) -> Iterator[int]:
    """Yield the columns of a range whose values change the function's, by halving the range."""
    mixed = rows.copy()
    mixed[:, first:last] = rows[::-1, first:last]
    if np.array_equal(function(mixed), function(rows)):
        return
    if last == first + 1:
        yield first
    else:
        yield from _columns_used(function, rows, first, (first + last) // 2)
        yield from _columns_used(function, rows, (first + last) // 2, last)
