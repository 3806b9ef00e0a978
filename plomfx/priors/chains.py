"""Chains for a density ∝ exp(−λ·g(w)) on a support, which need no gradient of g."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from plomfx.priors.verlet import HamiltonianMoves

ENDLESS = (
    "the density spreads without end, so these constraints have no maximum-entropy distribution; "
    "bound the support, or add a constraint on the spread"
)
_MOST_MOVES = 40


class Box:
    """Bounds, and a smooth map onto them from unbounded coordinates z that takes 0 to ``guess``."""

    def __init__(self, support: tuple[ArrayLike, ArrayLike], guess: np.ndarray) -> None:
        self.low, self.high = (np.broadcast_to(np.asarray(x, float), guess.shape) for x in support)
        if not self.holds(guess[None])[0]:
            raise ValueError("the guess must lie strictly inside the support")
        has_low, has_high = np.isfinite(self.low), np.isfinite(self.high)
        self._guess, self._unit = guess, np.where(guess != 0, np.abs(guess), 1)
        self._both, self._one = (
            np.flatnonzero(has_low & has_high),
            np.flatnonzero(has_low ^ has_high),
        )
        self._ends = np.where(has_low, self.low, self.high)[self._one]

    def holds(self, points: np.ndarray) -> np.ndarray:
        return ((self.low < points) & (points < self.high)).all(axis=1)

    def map(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return w, and log \\|∂w/∂z\\| up to a constant."""
        points, one, both = self._guess + self._unit * z, self._one, self._both
        logs = z.take(one, axis=1)
        points[:, one] = self._ends + (self._guess[one] - self._ends) * np.exp(logs)
        low, width = self.low[both], self.high[both] - self.low[both]
        odds = z.take(both, axis=1) + special.logit((self._guess[both] - low) / width)
        points[:, both] = low + width * special.expit(odds)
        return points, logs.sum(axis=1) + (2 * special.log_expit(odds) - odds).sum(axis=1)


@dataclass(frozen=True)
class Guide:
    """The Gaussian whose drift the trajectories follow: z = centre + (standard normal) root."""

    centre: np.ndarray
    root: np.ndarray

    @classmethod
    def of(cls, z: np.ndarray) -> "Guide":
        covariance = np.atleast_2d(np.cov(z.T))
        variances, size = np.diag(covariance), len(covariance)
        # Correlations are shrunk by the share of them that is sampling noise.
        squares = (covariance**2 / np.outer(variances, variances)).sum() - size
        noise = np.clip(size * (size - 1) / len(z) / max(squares, 1e-9), 1e-10, 1)
        covariance += noise * (np.diag(variances) - covariance)
        return cls(z.mean(axis=0), np.linalg.cholesky(covariance, upper=True))


class Chains:
    """A population for ``solve_multipliers``."""

    z: np.ndarray
    values: np.ndarray
    _jacobians: np.ndarray

    def __init__(
        self,
        function: Callable[[np.ndarray], ArrayLike],
        width: int,
        box: Box,
        inside: Callable[[np.ndarray], ArrayLike] | None,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        self.function, self.width, self.box, self.inside = function, width, box, inside
        self.moves = HamiltonianMoves()
        #: The power to which the starting density is still a factor of the chains' own.
        self.start_share = 1.0
        for scale in 0.5 ** np.arange(1, 30):
            z = scale * rng.standard_normal((count, len(box.low)))
            if (valid := self._place(z)).mean() > 0.5:
                break
        else:
            raise ValueError("the guess must lie inside the support, where the function is finite")
        self._start_scale = scale
        self.resample(np.resize(np.flatnonzero(valid), count))

    def points(self) -> np.ndarray:
        return self.box.map(self.z)[0]

    def evaluate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return g, and which points are in the support. g is called on those alone."""
        valid = self.box.holds(points)
        if self.inside is not None:
            valid[valid] = self.inside(points[valid])
        values = np.zeros((len(points), self.width))
        found = np.asarray(self.function(points[valid]), dtype=float)
        if found.shape != (valid.sum(), self.width) and found.shape != (valid.sum() * self.width,):
            raise ValueError(
                f"the function must return a column for each of the {self.width} targets and a "
                f"row for each point, not shape {found.shape}"
            )
        values[valid] = found.reshape(-1, self.width)
        valid &= np.isfinite(values).all(axis=1)
        values[~valid] = 0
        return values, valid

    def start_energy(self) -> np.ndarray:
        """Return −log of the starting density of w."""
        return (self.z**2).sum(axis=1) / (2 * self._start_scale**2) + self._jacobians

    def resample(self, chains: np.ndarray) -> None:
        self.z, self.values = self.z[chains], self.values[chains]
        self._jacobians = self._jacobians[chains]

    def move(self, multipliers: np.ndarray, rng: np.random.Generator) -> None:
        """Move each half under a guide fitted to the other, so that no chain steers itself."""
        halves = np.array_split(np.arange(len(self.z)), 2)
        for own, other in (halves, halves[::-1]):
            half = copy.copy(self)
            half.resample(own)
            half.travel(Guide.of(self.z[other]), multipliers, rng)
            self._take(own, half, slice(None))

    def travel(self, guide: Guide, multipliers: np.ndarray, rng: np.random.Generator) -> None:
        """Move until the chains have gone about one standard deviation along each axis."""
        white, travelled = (self.z - guide.centre) @ np.linalg.inv(guide.root), 0.0
        for _ in range(_MOST_MOVES):
            proposed, kinetic = self.moves.propose(white, np.negative, rng)
            trial = copy.copy(self)
            with np.errstate(over="ignore", invalid="ignore"):
                valid = trial._place(guide.centre + proposed @ guide.root)
                gain = kinetic + trial._energy(multipliers) - self._energy(multipliers)
            kept = self.moves.accept(np.where(valid, gain, np.inf), rng)
            travelled += ((proposed[kept] - white[kept]) ** 2).sum() / white.size
            white[kept] = proposed[kept]
            self._take(kept, trial, kept)
            if travelled > 0.8:
                return

    def obstacle(self) -> str | None:
        return ENDLESS if self.spread().max() > 1e60 else None

    def spread(self) -> np.ndarray:
        """Return the range of the middle 80 % of the chains along each axis."""
        return np.ptp(np.quantile(self.points(), [0.1, 0.9], axis=0), axis=0)

    def _take(self, places: np.ndarray, other: "Chains", theirs: np.ndarray | slice) -> None:
        self.z[places], self.values[places] = other.z[theirs], other.values[theirs]
        self._jacobians[places] = other._jacobians[theirs]

    def _place(self, z: np.ndarray) -> np.ndarray:
        self.z, (points, self._jacobians) = z, self.box.map(z)
        self.values, valid = self.evaluate(points)
        return valid

    def _energy(self, multipliers: np.ndarray) -> np.ndarray:
        return self.values @ multipliers - self._jacobians + self.start_share * self.start_energy()
