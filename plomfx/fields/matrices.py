"""Non-Gaussian fields of positive-definite matrices (overview 5.2 and 5.3)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plomfx.fields import kelvin
from plomfx.fields.coupons import Scatter, matched_fluctuation
from plomfx.fields.fluctuation import Fluctuation, unit_fluctuation
from plomfx.fields.frames import plane_axes
from plomfx.fields.germs import GaussianField, GaussianRealization
from plomfx.fields.realizations import Realization, check_points, write_rows
from plomfx.priors.checks import check_dispersion, positive_definite, symmetric, symmetric_power

#: A matrix, or a function from (n, 3) global points to (n, size, size) matrices.
MatrixFunction = ArrayLike | Callable[[np.ndarray], ArrayLike]

MAX_SIZE = 50


class MatrixField:
    """The random field C(x) = C_ℓ + Ā^½ G(x) Ā^½, with Ā = C̄ − C_ℓ and E{G} = I.

    A 2 × 2 or 3 × 3 field turns with its frame as a second-order tensor, and a 6 × 6 one as a
    Kelvin matrix.

    Args:
        mean: C̄, as a matrix or as a function from (n, 3) points to matrices.
        dispersion: δ of the anisotropic fluctuations, below √((n + 1) / (n + 5)).
        correlation_lengths: The germs' lengths, as for :class:`GaussianField`. The class's germs
            come first, and then those of the upper triangle of L, row by row.
        symmetry: One of ``SYMMETRIES``. With ``dispersion=0`` and a mean of this class, every
            value is of this class.
        class_dispersion: δ_A of the fluctuations within the class.
        lower: C_ℓ, as a multiple of the mean, a matrix or a function; ε C̄ / (1 + ε) by default.
        upper: C_u, as a multiple of the mean or a matrix. Where the mean or the lower bound varies,
            both bounds must be multiples.
        epsilon: ε.
        germ_options: ``correlation``, ``spectrum_uncertainty``, ``frame`` and ``extent``, as for
            :class:`GaussianField`. The mean and the bounds are given in the frame's axes.
    """

    def __init__(
        self,
        mean: MatrixFunction,
        dispersion: float,
        correlation_lengths: ArrayLike,
        *,
        symmetry: str | None = None,
        class_dispersion: float = 0.0,
        lower: MatrixFunction | None = None,
        upper: ArrayLike | None = None,
        epsilon: float = 1e-6,
        **germ_options: Any,
    ) -> None:
        self.size = self._size(mean)
        self.mean = mean if callable(mean) else self._matrices(mean, "the mean")
        if lower is None:
            lower = check_dispersion(epsilon, np.inf, "epsilon") / (1 + epsilon)
        self.lower: Any = lower if callable(lower) else np.asarray(lower, dtype=float)
        if _is_multiple(lower):
            check_dispersion(np.asarray(lower).item(), 1, "lower, as a multiple of the mean,")
        varies = callable(mean) or callable(lower)
        self._constants = None if varies else self._local_terms(np.zeros((1, 3)))
        self.fluctuation = self._fluctuation(dispersion, symmetry, class_dispersion, upper)
        count = self.fluctuation.germ_count
        lengths = correlation_lengths if count or np.ndim(correlation_lengths) < 2 else 1.0
        self.germs = GaussianField(lengths, max(count, 1), **germ_options)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one value."""
        return self.size, self.size

    def realization(self, rng: np.random.Generator) -> "MatrixRealization":
        """Draw one realization, which is a function of position."""
        return MatrixRealization(self, self.germs.realization(rng))

    def sample(self, points: ArrayLike, rng: np.random.Generator) -> np.ndarray:
        """Draw one realization and return its (n, size, size) values at the (n, 3) ``points``."""
        return self.realization(rng)(points)

    def mean_at(self, points: ArrayLike) -> np.ndarray:
        """Return the (n, size, size) mean in the global axes."""
        points = check_points(points)
        mean = (self._constants or self._local_terms(points))[0]
        if (turn := self._turn(points)) is not None:
            mean = turn.mT @ mean @ turn
        return np.broadcast_to(mean, (len(points), self.size, self.size)).copy()

    def write(
        self, germs: np.ndarray, points: np.ndarray, out: np.ndarray, rows: np.ndarray
    ) -> None:
        """Map (count, n) germs at ``points`` to flat or packed ``out[rows]``, skipping −1."""
        mean, lower, root = self._terms(points)
        if self.fluctuation.germ_count and root.ndim == 2 and self.fluctuation.upper is None:
            self.fluctuation.germ_map(root, lower)(germs, out, rows)
            return
        if self.fluctuation.germ_count:
            mean = lower + root.mT @ self.fluctuation(germs)[: len(rows)] @ root
        values = kelvin.pack(mean)
        if out.shape[1] == self.size**2:
            values = kelvin.unpack(values).reshape(*values.shape[:-1], -1)
        write_rows(values, out, rows)

    @property
    def is_homogeneous(self) -> bool:
        """Whether the mean and the bounds are the same everywhere, in the global axes."""
        return self._constants is not None and self.germs.frame is None

    def _fluctuation(
        self, dispersion: float, symmetry: str | None, in_class: float, upper: Any
    ) -> Fluctuation:
        bound = None if upper is None else tuple(self._normalized_upper(upper).ravel())
        return unit_fluctuation(self.size, float(dispersion), symmetry, float(in_class), bound)

    def _size(self, mean: MatrixFunction) -> int:
        with np.errstate(all="ignore"):
            shape = np.shape(mean(np.ones((1, 3))))[1:] if callable(mean) else np.shape(mean)
        if len(shape) != 2 or not 1 <= shape[0] == shape[1] <= MAX_SIZE:
            raise ValueError(
                f"the mean must be a square matrix of size 1 to {MAX_SIZE}, not of shape {shape}"
                + "; a field of numbers is a ScalarField" * (shape == ())
            )
        return shape[0]

    def _matrices(self, value: Any, name: str, points: np.ndarray | None = None) -> np.ndarray:
        shape: tuple[int, ...] = (self.size, self.size)
        if callable(value) and points is not None:
            value, shape = value(points), (len(points), *shape)
        if np.shape(value) != shape:
            raise ValueError(f"{name} must have shape {shape}, not {np.shape(value)}")
        return (positive_definite if name == "the mean" else symmetric)(value, name)

    def _local_terms(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        mean = self._matrices(self.mean, "the mean", points)
        if _is_multiple(self.lower):
            lower = self.lower * mean
        else:
            lower = self._matrices(self.lower, "the lower bound", points)
            least, most = _ratios(lower, mean)
            if least < -1e-12 or most >= 1:
                raise ValueError(
                    "the lower bound must be at least 0 and below 1 times the mean in every "
                    f"direction, but it is {least:.4g} to {most:.4g} times the mean"
                )
        return (
            mean,
            np.broadcast_to(lower, np.broadcast(lower, mean).shape).copy(),
            symmetric_power(mean - lower, 0.5),
        )

    def _terms(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return C̄, C_ℓ and a root of Ā, in the global axes."""
        mean, lower, root = self._constants or self._local_terms(points)
        if (turn := self._turn(points)) is None:
            return mean, lower, root
        return turn.mT @ mean @ turn, turn.mT @ lower @ turn, root @ turn

    def _turn(self, points: np.ndarray) -> np.ndarray | None:
        """Return the map from global components to the frame's, if they differ."""
        if self.germs.frame is None or self.size not in (2, 3, 6):
            return None
        axes = self.germs.frame.axes(points)
        if self.size == 3:
            return axes
        return kelvin.rotation(axes) if self.size == 6 else plane_axes(axes)

    def _normalized_upper(self, upper: Any) -> np.ndarray:
        """Return Ā^-½ (C_u − C_ℓ) Ā^-½."""
        if _is_multiple(upper) and _is_multiple(self.lower):
            mean, lower = np.eye(self.size), self.lower * np.eye(self.size)
        elif self._constants is None or callable(upper):
            raise ValueError("where the mean or a bound varies, give both bounds as its multiples")
        else:
            mean, lower, _ = self._constants
        upper = np.diag(np.full(self.size, float(upper))) @ mean if _is_multiple(upper) else upper
        upper = self._matrices(upper, "the upper bound")
        if (least := _ratios(upper, mean)[0]) <= 1:
            raise ValueError(
                "the upper bound must be above 1 times the mean in every direction, but in one it "
                f"is {least:.4g} times the mean"
            )
        inverse = symmetric_power(mean - lower, -0.5)
        return inverse @ (upper - lower) @ inverse


class ElasticityField(MatrixField):
    """A :class:`MatrixField` of 6 × 6 Kelvin stiffnesses, whose δ is below √(7/11).

    Args:
        young_dispersion: In place of both dispersions, the coefficient of variation of Young's
            modulus along x1, at a point. ``mean`` is then the material with the mean engineering
            constants, which is a little softer than E{C}. With a ``symmetry``, every value is of
            that class. The bounds must be multiples of ``mean``.
        coupon: The sizes of a gauge volume along the axes of the correlation lengths.
            ``young_dispersion`` is then that between such coupons, which is less than at a point.
    """

    def __init__(
        self,
        mean: MatrixFunction,
        dispersion: float = 0.0,
        correlation_lengths: ArrayLike | None = None,
        *,
        young_dispersion: float = 0.0,
        coupon: ArrayLike | None = None,
        **options: Any,
    ) -> None:
        if correlation_lengths is None:
            raise ValueError("a field needs correlation_lengths")
        #: That of Young's modulus at a point, as it follows from ``young_dispersion``.
        self.scatter = Scatter(check_dispersion(young_dispersion, np.inf, "young_dispersion"))
        if coupon is not None:
            germs = GaussianField(
                correlation_lengths, correlation=options.get("correlation", "sinc2")
            )
            self.scatter = Scatter.behind(young_dispersion, coupon, germs)
        super().__init__(mean, dispersion, correlation_lengths, **options)

    def _fluctuation(
        self, dispersion: float, symmetry: str | None, in_class: float, upper: Any
    ) -> Fluctuation:
        # A scatter below round-off is none.
        if self.scatter.dispersion < 1e-12:
            return super()._fluctuation(dispersion, symmetry, in_class, upper)
        if dispersion or in_class:
            raise ValueError(
                "young_dispersion sets dispersion and class_dispersion; leave them out"
            )
        if not (_is_multiple(self.lower) and _is_multiple(upper)):
            raise ValueError("with young_dispersion, give the bounds as multiples of the mean")
        if upper is not None:
            self._normalized_upper(upper := float(upper))
        mean = None if callable(self.mean) else self.mean
        return matched_fluctuation(mean, self.scatter, symmetry, float(self.lower), upper)

    def _size(self, mean: MatrixFunction) -> int:
        if not callable(mean) and np.shape(mean) != (6, 6):
            raise ValueError(f"the mean must be a 6 × 6 Kelvin matrix, not {np.shape(mean)}")
        return 6


@dataclass(frozen=True)
class MatrixRealization(Realization):
    """One realization of a :class:`MatrixField`, the same on any mesh."""

    field: MatrixField
    germs: GaussianRealization


def _is_multiple(bound: Any) -> bool:
    return not callable(bound) and np.ndim(bound) == 0


def _ratios(matrices: np.ndarray, mean: np.ndarray) -> tuple[float, float]:
    """Return the least and the largest eigenvalue of C̄⁻¹ times the matrices."""
    inverse = np.linalg.inv(np.linalg.cholesky(mean))
    values = np.linalg.eigvalsh(inverse @ matrices @ inverse.mT)
    return values.min(), values.max()
