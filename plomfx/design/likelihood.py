"""A likelihood of measured outputs, estimated from single runs at scattered parameters."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import optimize

#: The runs that each term of the response surfaces needs.
RUNS_PER_TERM = 12


@dataclass(frozen=True)
class Likelihood:
    """Independent Gaussians along the outputs' principal axes, as in a synthetic likelihood.

    Each axis's mean and log variance are polynomials of the parameters, scaled to the unit cube.
    """

    #: The (terms, parameters) exponents, and each axis's coefficients, with shape (terms, axes).
    powers: np.ndarray
    means: np.ndarray
    log_variances: np.ndarray
    #: The number of measurements, and their mean and their variance along each axis.
    count: int
    centre: np.ndarray
    scatter: np.ndarray

    @classmethod
    def fit(cls, points: np.ndarray, outputs: np.ndarray, measured: np.ndarray) -> "Likelihood":
        powers = exponents(points.shape[1], 3)
        if len(points) < 2 * RUNS_PER_TERM * len(powers):
            powers = exponents(points.shape[1], 2)
        terms = _terms(points, powers)
        inverse = np.linalg.pinv(terms)
        origin, scale = outputs.mean(axis=0), outputs.std(axis=0)
        scale[scale == 0] = 1
        residuals = (outputs - terms @ (inverse @ outputs)) / scale
        variances, axes = np.linalg.eigh(residuals.T @ residuals)
        if variances[-1] < 1e-16 * len(points):
            raise ValueError(
                "the simulator has no scatter; add the measurement noise to its outputs"
            )
        axes = axes[:, variances > 1e-10 * variances[-1]] / scale[:, None]
        values, seen = (outputs - origin) @ axes, (measured - origin) @ axes
        means = inverse @ values
        # The logarithm of a squared standard normal has this mean.
        log_variances = inverse @ (np.log((values - terms @ means) ** 2 + 1e-300) + 1.27)
        for _ in range(8):
            weighted = terms.T * np.exp(-terms @ log_variances).T[:, None]
            means = np.linalg.solve(weighted @ terms, weighted @ values.T[:, :, None])[:, :, 0].T
            squares = (values - terms @ means) ** 2 * len(terms) / (len(terms) - len(powers))
            log_variances += inverse @ (squares * np.exp(-terms @ log_variances) - 1).clip(max=30)
        return cls(powers, means, log_variances, len(seen), seen.mean(axis=0), seen.var(axis=0))

    def square_scores(self, points: np.ndarray) -> np.ndarray:
        """Return the measurements' (points, axes) mean square, over the model's variance."""
        terms = _terms(points, self.powers)
        squares = self.scatter + (self.centre - terms @ self.means) ** 2
        return squares * np.exp(-terms @ self.log_variances)

    def deviance(self, points: np.ndarray) -> np.ndarray:
        """Return −2 log likelihood, less a constant."""
        logs = _terms(points, self.powers) @ self.log_variances
        return self.count * (self.square_scores(points) + logs).sum(axis=1)

    def best(
        self, candidates: np.ndarray, held: int = -1, at: float = 0
    ) -> tuple[np.ndarray, float]:
        """Return the likeliest point and its deviance, with one parameter ``held`` at a value."""
        size = candidates.shape[1]
        bounds = np.array([(at, at) if i == held else (0, 1) for i in range(size)], dtype=float)
        candidates, steps = candidates.clip(*bounds.T), 1e-6 * np.eye(size + 1, size, -1)
        start = candidates[self.deviance(candidates).argmin()]

        def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
            values = self.deviance(point + steps)
            return values[0], (values[1:] - values[0]) / 1e-6

        found = optimize.minimize(cost, start, jac=True, bounds=bounds, method="L-BFGS-B")
        return found.x, float(cost(found.x)[0])


def exponents(parameters: int, degree: int) -> np.ndarray:
    """Return the (terms, parameters) exponents of a full polynomial."""
    choices = itertools.combinations_with_replacement(range(parameters + 1), degree)
    return np.array([np.bincount(each, minlength=parameters + 1)[1:] for each in choices])


def _terms(points: np.ndarray, powers: np.ndarray) -> np.ndarray:
    table = (2 * points[:, :, None] - 1) ** np.arange(powers.max() + 1)
    return table[:, np.arange(points.shape[1]), powers].prod(axis=2)
