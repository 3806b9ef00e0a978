"""The fluctuation of an elasticity field, from the scatter that tests show in Young's modulus.

With C = C̄^½ H C̄^½, a uniaxial stress along the Kelvin axis k finds the modulus
Ē_k / (vᵀ H⁻¹ v), for the unit vector v along C̄^-½ e_k. If H is a 6 × 6 Wishart matrix with m
degrees of freedom and the mean I, that is Ē_k χ²(m − 5) / m, whatever C̄ and the direction are.
Bounds and symmetry classes have no such closed form, and are matched on quasi-random germs.
"""

import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from plomfx.fields import symmetry as classes
from plomfx.fields.correlations import Correlation
from plomfx.fields.factors import class_dispersion, germ_count
from plomfx.fields.fluctuation import Fluctuation
from plomfx.fields.germs import GaussianField
from plomfx.priors.checks import check_dispersion, symmetric_power
from plomfx.priors.matrices import dispersion_limit

#: The coefficient of variation at m = 11, which is the most that the ensemble SG0+ has.
_LARGEST = 3**-0.5
#: Up to this scatter at a point, a coupon's modulus is near the average over its volume.
_LARGEST_IN_COUPON = 0.2
_POINTS, _ROUNDS, _TOLERANCE = 2048, 200, 1e-4

#: For each block of a class, the share of each block in the compliance of the test that sets it.
Shares = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Scatter:
    """Of Young's modulus at a point."""

    #: Its coefficient of variation.
    dispersion: float
    #: Its mean, over the mean that the tests give.
    mean: float = 1.0

    @classmethod
    def behind(cls, young_dispersion: float, coupon: ArrayLike, germs: GaussianField) -> Self:
        """Return the scatter with which boxes of the sizes ``coupon`` have the given one.

        A coupon averages the modulus over each cross-section, and the inverse of that along its
        longest side. So the variance between its sections lowers its mean.
        """
        sizes = np.array(coupon, dtype=float)
        if sizes.shape not in ((2,), (3,)) or not ((sizes > 0) & (sizes < np.inf)).all():
            raise ValueError(
                f"coupon must be three positive sizes, or two in a plane: {sizes.tolist()}"
            )
        sizes = sizes[:2] if germs.is_plane else sizes
        spans = sizes / germs.three_lengths()[0, : len(sizes)]
        whole = _variance_reduction(germs.correlation, tuple(spans))
        section = _variance_reduction(germs.correlation, tuple(np.delete(spans, sizes.argmax())))
        if (found := young_dispersion / np.sqrt(whole)) > _LARGEST_IN_COUPON:
            raise ValueError(
                f"a scatter of {young_dispersion:g} between such coupons needs {found:.3g} at a "
                f"point, and the limit is {_LARGEST_IN_COUPON}; the correlation length must be "
                "longer to explain it, or else leave out the coupon"
            )
        return cls(found, 1 + (section - whole) * found**2)


def matched_fluctuation(
    mean: np.ndarray | None,
    scatter: Scatter,
    symmetry: str | None,
    lower: float,
    upper: float | None,
) -> Fluctuation:
    """Return the G with which E1 has this scatter about that of C̄.

    Args:
        mean: C̄, which matters only within a class.
        lower, upper: The bounds, as multiples of C̄.
    """
    check_dispersion(scatter.dispersion, _LARGEST, "young_dispersion")
    if symmetry is None:
        return _matched(scatter, None, ((1.0,),), lower, upper)
    if mean is None or np.abs(classes.project(mean, symmetry) - mean).max() > 1e-5 * mean.max():
        raise ValueError(
            f"with young_dispersion, symmetry={symmetry!r} needs a constant mean of that class"
        )
    tests = symmetric_power(mean, -0.5)
    tests /= np.linalg.norm(tests, axis=0)
    bases = [np.vstack(list(block.vectors)) for block in classes.blocks(symmetry, 6)]
    shares = np.array([((basis @ tests) ** 2).sum(axis=0) for basis in bases])
    # Rounded, they recur from run to run where a Poisson's ratio is random.
    rows = shares[:, (shares > 1e-9).argmax(axis=1)].T.round(3)
    return _matched(scatter, symmetry, tuple(map(tuple, rows)), lower, upper)


@functools.lru_cache(maxsize=64)
def _variance_reduction(correlation: Correlation, spans: tuple[float, ...]) -> float:
    """Return the mean correlation of two points in a box with these sides over the lengths."""
    nodes, weights = np.polynomial.legendre.leggauss(32)
    # The lags are squares, so that they crowd near 0. Two points have the density 2 (1 − lag).
    roots = (nodes + 1) / 2
    weights = functools.reduce(
        np.multiply.outer, [2 * weights * roots * (1 - roots**2)] * len(spans)
    )
    lags = np.stack(np.meshgrid(*np.outer(spans, roots**2), indexing="ij"), axis=-1)
    return float((weights * correlation(lags)).sum())


@functools.lru_cache(maxsize=1024)
def _matched(
    goal: Scatter, symmetry: str | None, shares: Shares, lower: float, upper: float | None
) -> Fluctuation:
    """Scale each block until, on average, it takes its own part of the strain in its test."""
    wanted, freedom = goal.dispersion, 5 + 2 / goal.dispersion**2
    if symmetry is None and upper is None and lower < _TOLERANCE:
        root = np.sqrt(goal.mean * freedom / (freedom - 5)) * np.eye(6)
        return Fluctuation(6, np.sqrt(7 / freedom), None, 0, None, root)
    blocks = classes.blocks(symmetry, 6) if symmetry else [classes.Block(np.eye(6)[None])]
    bases = [np.vstack(list(block.vectors)) for block in blocks]
    most = 0.999 * (class_dispersion(blocks, 1) if symmetry else dispersion_limit(6))
    top = np.inf if upper is None else (upper - lower) / (1 - lower)
    bound = None if upper is None else top * np.eye(6)

    def unbounded(stiffness: Any) -> Any:
        """Undo both bounds."""
        return 1 / ((1 - lower) / (stiffness - lower) - 1 / top)

    if upper is not None and upper <= goal.mean:
        raise ValueError(f"upper leaves no room for a young_dispersion of {wanted:.3g}: {upper}")
    scales = np.full(len(blocks), unbounded(goal.mean))
    dispersion = min(np.sqrt(7 / freedom), most)
    for _ in range(_ROUNDS):
        root = sum(np.sqrt(x) * basis.T @ basis for x, basis in zip(scales, bases, strict=True))
        both = (0.0, dispersion) if symmetry else (dispersion, 0.0)
        found = Fluctuation(6, both[0], symmetry, both[1], bound, root)
        values = lower * np.eye(6) + (1 - lower) * found(_germs(germ_count(blocks)))
        means, scatter = _tested(np.linalg.inv(values), bases, np.array(shares))
        following = min(dispersion * wanted / scatter, most)
        miss = np.abs(means - goal.mean).max()
        if max(miss, abs(following / dispersion - 1)) < _TOLERANCE:
            break
        scales *= unbounded(goal.mean) / unbounded(means)
        dispersion = following
    if scatter < 0.995 * wanted or miss > 10 * _TOLERANCE:
        limits = "this symmetry" if upper is None and lower < _TOLERANCE else "these bounds"
        raise ValueError(
            f"within {limits}, young_dispersion can be at most about "
            f"{scatter:.3g} at a point: {wanted:.3g}"
        )
    return found


def _tested(
    inverses: np.ndarray, bases: list[np.ndarray], shares: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return each block's stiffness as its test finds it, and the dispersion of the first test.

    All the directions within a block have the same law, so each of them is a sample.
    """
    own = [
        ((inverses @ basis.T) * basis.T).sum(axis=1)[:, np.arange(6) % len(basis)]
        for basis in bases
    ]
    compliances = np.reshape(own, (len(bases), -1))
    moduli = shares.sum(axis=1, keepdims=True) / (shares[:, :, None] * compliances).sum(axis=1)
    means = moduli.mean(axis=1) / (moduli * compliances).mean(axis=1)
    return means, moduli[0].std() / moduli[0].mean()


@functools.cache
def _germs(count: int) -> np.ndarray:
    sequence = stats.qmc.MultivariateNormalQMC(np.zeros(count), rng=0)
    return np.ascontiguousarray(sequence.random(_POINTS).T)
