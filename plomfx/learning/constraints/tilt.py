"""The law of θ in p(u) ∝ p0(u) exp(θ·φ(u)), given measured rows.

Without gaps and noise, the likeliest θ matches the rows' mean of φ exactly (overview 7.37). A
Gaussian prior on θ softens that to n (mean φ − E φ) = θ / Λ, so a few rows move the law only
part of the way. The rows themselves choose the variances Λ, by their evidence.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

#: The values that E ‖θ‖² may take, for the linear features and for the others.
_SHIFTS, _RESHAPINGS = np.geomspace(0.01, 100, 9), np.geomspace(0.003, 3000, 7)
#: A feature's share of that is its strength to one of these powers.
_DECAYS = (0.0, 0.75)
_NEWTON_STEPS, _REFITS = 20, 6
#: A tilt rests on at least this many learned rows.
_LEAST_LEARNED = 100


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

    def completed(self, theta: np.ndarray) -> np.ndarray:
        """Return each measured row's expected φ."""
        own = special.softmax(self.measured @ theta, axis=1)
        return np.einsum("ij,ijk->ik", own, self.measured)

    def gradient(self, theta: np.ndarray) -> np.ndarray:
        return (self.completed(theta) - self.weights(theta) @ self.learned).sum(axis=0)

    def information(self, theta: np.ndarray, *, whole: bool = False) -> np.ndarray:
        """Return the information of ``whole`` rows, or else less what gaps and noise hide."""
        weights = self.weights(theta)
        offsets = (self.learned - weights @ self.learned) * np.sqrt(weights)[:, None]
        information = len(self.measured) * (offsets.T @ offsets)
        if whole or self.measured.shape[1] == 1:
            return information
        own = np.sqrt(special.softmax(self.measured @ theta, axis=1))[..., None]
        hidden = ((self.measured - self.completed(theta)[:, None]) * own).reshape(-1, len(theta))
        values, axes = np.linalg.eigh(information - hidden.T @ hidden)
        return (axes * values.clip(0)) @ axes.T

    def fit(self, strengths: np.ndarray, is_linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the likeliest θ, and the Λ that the rows choose. Each is found given the other."""
        theta, before = np.zeros(len(strengths)), np.full(len(strengths), np.inf)
        for _ in range(_REFITS):
            chosen = self._prior_variances(theta, strengths, is_linear)
            theta, held = self.likeliest(chosen, theta)
            if np.abs(np.log(held / before)).max() < 0.4:
                break
            before = held
        return theta, chosen

    def likeliest(
        self,
        variances: np.ndarray,
        theta: np.ndarray,
        is_broad: Callable[[np.ndarray], bool] = lambda weights: True,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return θ at the mode, and Λ, narrowed until the learned rows' weights are broad enough."""
        while True:
            weights = self.weights(theta := self._mode(variances, theta))
            is_flat = len(weights) * weights.max() < 1.5
            if is_flat or (_LEAST_LEARNED * weights @ weights <= 1 and is_broad(weights)):
                return theta, variances
            variances, theta = 0.4 * variances, 0.7 * theta

    def draws(
        self,
        theta: np.ndarray,
        variances: np.ndarray,
        hidden: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return mirrored draws of θ from Laplace's approximation, with the covariance ``hidden`` added.

        It is blind to a θ that puts much weight where ``theta`` puts none. Such a draw is pulled
        in until it is about as likely as the approximation says.
        """
        precision = self.information(theta) + np.diag(1 / variances)
        values, axes = np.linalg.eigh(np.linalg.inv(precision) + hidden)
        steps = rng.standard_normal((count // 2, len(theta))) * np.sqrt(values.clip(0)) @ axes.T
        steps = np.vstack([steps, -steps])
        squares = (steps @ precision * steps).sum(axis=1)
        lowest = self._log_density(theta[None], variances) - squares / 2 - np.sqrt(squares)
        unlikely = np.arange(count)
        for _ in range(12):
            heights = self._log_density(theta + steps[unlikely], variances)
            if not len(unlikely := unlikely[heights < lowest[unlikely]]):
                break
            steps[unlikely] *= 0.75
        return theta + steps

    def hidden(self, theta: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return the covariance that gaps and noise add to θ."""
        seen, whole = (
            np.linalg.inv(self.information(theta, whole=x) + np.diag(1 / variances))
            for x in (False, True)
        )
        return seen - whole

    def _mode(self, variances: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """Take damped Newton steps from ``theta``."""
        for _ in range(_NEWTON_STEPS):
            gradient = self.gradient(theta) - theta / variances
            step = np.linalg.solve(self.information(theta) + np.diag(1 / variances), gradient)
            if not step @ gradient > 0.05:
                return theta + step
            trials = theta + step * 0.4 ** np.arange(8)[:, None]
            theta = trials[self._log_density(trials, variances).argmax()]
        return theta

    def _prior_variances(
        self, theta: np.ndarray, strengths: np.ndarray, is_linear: np.ndarray
    ) -> np.ndarray:
        """Return Λ, as a mean over a grid of choices, weighted by their evidence near ``theta``.

        Beforehand, each decade of E ‖θ‖² is as likely, up to a shift of about two standard
        deviations. What is averaged is the share of the way that each feature would move.
        """
        information, count = self.information(theta), len(self.measured)
        pull = self.gradient(theta) + information @ theta
        choices, modes, costs = [], [], []
        for decay, shift, reshaping in itertools.product(_DECAYS, _SHIFTS, _RESHAPINGS):
            parts = strengths**decay
            linear, others = parts[is_linear].sum(), parts[~is_linear].sum()
            variances = parts * np.where(is_linear, shift / linear, reshaping / others)
            root = linalg.cho_factor(information + np.diag(1 / variances), check_finite=False)
            choices.append(variances)
            modes.append(linalg.cho_solve(root, pull, check_finite=False))
            volume = np.log(root[0].diagonal() * np.sqrt(variances)).sum()
            costs.append(volume + np.log((1 + shift / 4) * (1 + reshaping)))
        grid, thetas = np.array(choices), np.array(modes)
        evidence = self(thetas) - (thetas**2 / grid).sum(axis=1) / 2 - costs
        share = special.softmax(evidence) @ (count * grid / (1 + count * grid))
        return share / (count * (1 - share))

    def _log_density(self, thetas: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return self(thetas) - thetas**2 @ (0.5 / variances)


def _log_sum(exponents: np.ndarray, axis: int) -> np.ndarray:
    """Return log Σ exp, and overwrite the exponents. It takes a fifth of SciPy's time."""
    largest = exponents.max(axis=axis, keepdims=True)
    exponents -= largest
    return np.log(np.exp(exponents, out=exponents).sum(axis=axis)) + largest.squeeze(axis)
