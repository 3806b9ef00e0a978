"""The law of θ in p(u) ∝ p0(u) exp(θ·φ(u)), given measured rows.

Without gaps and noise, the likeliest θ matches the rows' mean of φ exactly (overview 7.37). A
Gaussian prior on θ softens that to n (mean φ − E φ) = θ / Λ, so a few rows move the law only
part of the way. The rows themselves choose the variances Λ, by their evidence.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

#: The values that E ‖θ‖² may take, for the linear features and for the others.
_SHIFTS, _RESHAPINGS = np.geomspace(0.01, 100, 9), np.geomspace(0.003, 3000, 7)
#: A feature's share of that is its strength to one of these powers.
_DECAYS = (0.0, 0.5, 1.0)
_NEWTON_STEPS = 20


@dataclass(frozen=True)
class Likelihood:
    """log p(rows | θ) = Σ log E[exp θ·φ | row] − n log E exp θ·φ, with both means under p0."""

    #: φ of learned rows, with shape (rows, features) and unit variances.
    learned: np.ndarray
    #: φ of draws of each measured row's true values, with shape (n, draws, features).
    measured: np.ndarray

    def __call__(self, thetas: np.ndarray) -> np.ndarray:
        """Return its value, up to a constant, for each row of ``thetas``."""
        own = _log_sum(self.measured @ thetas.T, axis=1).sum(axis=0)
        return own - len(self.measured) * self.log_normalizers(thetas)

    def log_normalizers(self, thetas: np.ndarray) -> np.ndarray:
        return _log_sum(self.learned @ thetas.T, axis=0) - np.log(len(self.learned))

    def weights(self, theta: np.ndarray) -> np.ndarray:
        return special.softmax(self.learned @ theta)

    def derivatives(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and the information: that of whole rows, less what gaps hide."""
        count, weights = len(self.measured), self.weights(theta)
        own = special.softmax(self.measured @ theta, axis=1)[..., None]
        mean, means = weights @ self.learned, (own * self.measured).sum(axis=1, keepdims=True)
        whole = (self.learned - mean) * np.sqrt(weights)[:, None]
        hidden = ((self.measured - means) * np.sqrt(own)).reshape(-1, len(theta))
        values, axes = np.linalg.eigh(count * whole.T @ whole - hidden.T @ hidden)
        return means.sum(axis=(0, 1)) - count * mean, (axes * values.clip(0)) @ axes.T

    def likeliest(self, variances: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """Return the θ of greatest posterior density, by damped Newton steps from ``theta``."""
        for _ in range(_NEWTON_STEPS):
            gradient, information = self.derivatives(theta)
            gradient -= theta / variances
            step = np.linalg.solve(information + np.diag(1 / variances), gradient)
            if step @ gradient < 0.01:
                break
            height = self._log_density(theta[None], variances)
            while self._log_density((theta + step)[None], variances) < height - 1e-9:
                step /= 3
            theta = theta + step
        return theta

    def prior_variances(
        self, theta: np.ndarray, strengths: np.ndarray, is_linear: np.ndarray
    ) -> np.ndarray:
        """Return Λ, as a mean over a grid of choices, weighted by their evidence near ``theta``.

        Beforehand, each decade of E ‖θ‖² is as likely, up to a shift of about two standard
        deviations. What is averaged is the share of the way that each feature would move.
        """
        gradient, information = self.derivatives(theta)
        pull, count = gradient + information @ theta, len(self.measured)
        evidence, shares = [], []
        for decay, shift, reshaping in itertools.product(_DECAYS, _SHIFTS, _RESHAPINGS):
            parts = strengths**decay
            linear, others = parts[is_linear].sum(), parts[~is_linear].sum()
            variances = parts * np.where(is_linear, shift / linear, reshaping / others)
            root = np.linalg.cholesky(information + np.diag(1 / variances))
            fit = linalg.solve_triangular(root, pull, lower=True, check_finite=False)
            cost = np.log(root.diagonal() * np.sqrt(variances)).sum()
            evidence.append(fit @ fit / 2 - cost - np.log((1 + shift / 4) * (1 + reshaping)))
            shares.append(count * variances / (1 + count * variances))
        share = special.softmax(evidence) @ np.array(shares)
        return share / (count * (1 - share))

    def draws(
        self, theta: np.ndarray, variances: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return draws of θ from Laplace's approximation, in mirrored pairs.

        It is blind to a θ that puts much weight where ``theta`` puts none. Such a draw is pulled
        in until it is about as likely as the approximation says.
        """
        root = np.linalg.cholesky(self.derivatives(theta)[1] + np.diag(1 / variances))
        normal = rng.standard_normal((count // 2, len(theta)))
        normal = np.vstack([normal, -normal])
        steps = linalg.solve_triangular(root.T, normal.T).T
        squares = (normal**2).sum(axis=1)
        lowest = self._log_density(theta[None], variances) - squares / 2 - np.sqrt(squares)
        unlikely = np.arange(count)
        for _ in range(12):
            heights = self._log_density(theta + steps[unlikely], variances)
            if not len(unlikely := unlikely[heights < lowest[unlikely]]):
                break
            steps[unlikely] *= 0.75
        return theta + steps

    def _log_density(self, thetas: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return self(thetas) - thetas**2 @ (0.5 / variances)


def _log_sum(exponents: np.ndarray, axis: int) -> np.ndarray:
    """Return log Σ exp, and overwrite the exponents. It takes a fifth of SciPy's time."""
    largest = exponents.max(axis=axis, keepdims=True)
    exponents -= largest
    return np.log(np.exp(exponents, out=exponents).sum(axis=axis)) + largest.squeeze(axis)
