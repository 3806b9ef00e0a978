"""The normalized fluctuation G(x) of a matrix field: its mean is I, and it may have a bound."""

import functools

import numpy as np
from scipy import stats

from plomfx.fields import symmetry as classes
from plomfx.fields.factors import Factor, GermMap, class_dispersion, germ_count
from plomfx.fields.kelvin import unpack
from plomfx.priors.checks import check_dispersion, symmetric_power
from plomfx.priors.matrices import dispersion_limit

_CALIBRATION_POINTS = 4096
_CALIBRATION_ROUNDS = 80


class Fluctuation:
    """G = Tᵀ G0 T, where Tᵀ T = N varies within a symmetry class and G0 is of SG0+.

    Under an upper bound U, G is the parallel sum (K⁻¹ + U⁻¹)⁻¹ of U and an unbounded K. The mean
    and the dispersions of K are then raised, until G has the mean I and the dispersion asked for.

    With a ``root`` R, the unbounded matrix is Rᵀ G R instead, and nothing is raised.
    """

    def __init__(
        self,
        size: int,
        dispersion: float,
        symmetry: str | None,
        dispersion_in_class: float,
        upper: np.ndarray | None,
        root: np.ndarray | None = None,
    ) -> None:
        self.size, self.upper, self._root = size, upper, np.eye(size) if root is None else root
        check_dispersion(dispersion, dispersion_limit(size))
        # Each stage is its blocks, its dispersion, and the bound on that.
        stages = [([classes.Block(np.eye(size)[None])], dispersion, dispersion_limit(size))]
        if symmetry is not None:
            blocks = classes.blocks(symmetry, size)
            limit = class_dispersion(blocks, 1)
            check_dispersion(dispersion_in_class, limit, "class_dispersion")
            stages.insert(0, (blocks, dispersion_in_class, limit))
        elif dispersion_in_class:
            raise ValueError("class_dispersion needs a symmetry, such as symmetry='isotropic'")
        # Fluctuations below round-off are none.
        self._stages = [stage for stage in stages if stage[1] > 1e-15]
        self.germ_count = sum(germ_count(blocks) for blocks, _, _ in self._stages)
        self._scale_dispersions(1)
        if upper is not None and root is None and self.germ_count:
            self._calibrate(upper)

    def __call__(self, germs: np.ndarray) -> np.ndarray:
        """Return the (n, size, size) values of G for (germs, n) germs."""
        packed = np.empty((germs.shape[1], self.size * (self.size + 1) // 2))
        unit = np.eye(self.size)
        self.germ_map(unit, 0 * unit)(germs, packed, np.arange(len(packed)))
        values = unpack(packed)
        if self.upper is None:
            return values
        values = values @ np.linalg.solve(values + self.upper, self.upper)
        return (values + values.mT) / 2

    def germ_map(self, root: np.ndarray, lower: np.ndarray) -> GermMap:
        """Return the map to ``lower`` + rootᵀ G root, where there is no upper bound."""
        return GermMap(self._factors, self._root @ root, lower)

    def _scale_dispersions(self, scale: float) -> None:
        self._factors = [Factor.of(blocks, scale * value) for blocks, value, _ in self._stages]

    def _calibrate(self, upper: np.ndarray) -> None:
        sequence = stats.qmc.MultivariateNormalQMC(np.zeros(self.germ_count), rng=0)
        half = sequence.random(_CALIBRATION_POINTS).T
        germs = np.ascontiguousarray(np.hstack([half, -half]))

        def moments() -> tuple[np.ndarray, float]:
            values = self(germs)
            return values.mean(axis=0), float(np.linalg.norm(values.std(axis=0)))

        def unbounded_root(mean: np.ndarray) -> np.ndarray:
            return symmetric_power(np.linalg.inv(mean) - np.linalg.inv(upper), -0.5)

        self.upper = None
        wanted, self.upper = moments()[1], upper
        self._root = goal = unbounded_root(np.eye(self.size))
        scale, most = 1.0, 0.999 * min(limit / value for _, value, limit in self._stages)
        for _ in range(_CALIBRATION_ROUNDS):
            mean, spread = moments()
            next_scale = min(scale * wanted / spread, most)
            if np.abs(mean - np.eye(self.size)).max() < 1e-5 and abs(next_scale / scale - 1) < 1e-4:
                break
            step = self._root @ np.linalg.solve(unbounded_root(mean), goal)
            self._root, scale = symmetric_power(step.T @ step, 0.5), next_scale
            self._scale_dispersions(scale)
        if spread < 0.998 * wanted:
            reach = " and ".join(f"{value * spread / wanted:.3g}" for _, value, _ in self._stages)
            raise ValueError(
                f"these bounds admit a dispersion from 0 to about {reach}; lower it, or raise the "
                "upper bound"
            )


@functools.lru_cache(maxsize=16)
def unit_fluctuation(
    size: int,
    dispersion: float,
    symmetry: str | None,
    dispersion_in_class: float,
    upper: tuple[float, ...] | None,
) -> Fluctuation:
    """Return the G with the mean I, under a flattened bound. Runs that differ in C̄ share it."""
    bound = None if upper is None else np.reshape(upper, (size, size))
    return Fluctuation(size, dispersion, symmetry, dispersion_in_class, bound)
