"""The law of θ in p(u) ∝ p0(u) exp(θ·φ(u)), given measured rows.

Without gaps and noise, the likeliest θ matches the rows' mean of φ exactly (overview 7.37). A
Gaussian prior on θ softens that to n (mean φ − E φ) = θ / Λ, so a few rows move the law only
part of the way. The rows themselves choose the variances Λ, by their evidence.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, special

#: The values that E ‖θ‖² may take, for the linear features and for the others.
_SHIFTS, _RESHAPINGS = np.geomspace(0.003, 100, 9), np.geomspace(0.003, 3000, 7)
#: A feature's share of that is its strength to one of these powers.
_DECAYS = (0.0, 1.0)
_NEWTON_STEPS, _REFITS = 20, 6
#: A tilt rests on at least this many learned rows.
_LEAST_LEARNED = 100
#: The draws of θ, the largest standard deviation of a step's exponent, and its bound in those.
_DRAWS, _LARGEST_STEP, _REACH = 128, 1.5, 2.5


@dataclass(frozen=True)
class Tilts:
    """Some plausible θ, each the likeliest plus or minus a step.

    The steps are sized where the likeliest θ puts its weight. Elsewhere they would raise regions
    that the rows rule out, so their exponents are bounded.
    """

    theta: np.ndarray
    #: About the largest θ·φ of the learned rows, beyond which nothing is known of the density.
    ceiling: float
    #: E φ, the (steps, features) steps, and the bound on each one's exponent.
    centre: np.ndarray
    steps: np.ndarray
    reach: np.ndarray
    normalizers: np.ndarray | float = 1.0

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Return the density at each row of φ over the prior's, with a column for each θ."""
        factors = np.exp(((features - self.centre) @ self.steps.T).clip(-self.reach, self.reach))
        likeliest = np.exp((features @ self.theta - self.ceiling).clip(-600, 0))
        return likeliest[:, None] * np.hstack([factors, 1 / factors]) / self.normalizers


@dataclass(frozen=True)
class Likelihood:
    """log p(rows | θ) = Σ log E[exp θ·φ | row] − n log E exp θ·φ, with both means under p0."""

    #: φ of learned rows, with shape (rows, features) and unit variances.
    learned: np.ndarray
    #: φ of draws of each measured row's true values, with shape (n, draws, features).
    measured: np.ndarray
    #: The logarithm of a weight for each learned row.
    offsets: np.ndarray | float = 0.0

    def __call__(self, thetas: np.ndarray) -> np.ndarray:
        """Return its value, up to a constant, for each row of ``thetas``."""
        own = _log_sum(self.measured @ thetas.T, axis=1).sum(axis=0)
        return own - len(self.measured) * _log_sum(thetas @ self.learned.T + self.offsets, axis=1)

    def weights(self, theta: np.ndarray) -> np.ndarray:
        return special.softmax(self.learned @ theta + self.offsets)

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
            if np.abs(np.log(held) - before).max() < 0.4:
                break
            before = np.log(held)
        return theta, chosen

    def heavy_tailed(
        self, theta: np.ndarray, variances: np.ndarray, is_free: np.ndarray
    ) -> np.ndarray:
        """Return Λ for a Cauchy prior on some features, since a shift often lies along a few.

        These are steps of EM, on the quadratic that the likelihood has near ``theta``.
        """
        information, own = self.information(theta), variances
        pull = self.gradient(theta) + information @ theta
        for _ in range(4):
            covariance = np.linalg.inv(information + np.diag(1 / own))
            squares = (covariance @ pull) ** 2 + covariance.diagonal()
            own = np.where(is_free, (variances + squares) / 2, variances)
        return own

    def likeliest(
        self,
        variances: np.ndarray,
        theta: np.ndarray,
        is_broad: Callable[[np.ndarray], bool] = lambda weights: True,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return θ at the mode, and Λ, narrowed until the learned rows' weights are broad.

        θ is found from half of them. If it fits only their chance, it blows up in the others.
        """
        half = replace(self, learned=self.learned[: len(self.learned) // 2])
        while True:
            weights = self.weights(theta := half._mode(variances, theta))
            is_flat = len(weights) * weights.max() < 1.5
            if is_flat or (_LEAST_LEARNED * weights @ weights <= 1 and is_broad(weights)):
                return theta, variances
            variances, theta = 0.4 * variances, 0.7 * theta

    def plausible(
        self, theta: np.ndarray, variances: np.ndarray, hidden: np.ndarray, rng: np.random.Generator
    ) -> Tilts:
        """Draw θ from Laplace's approximation, with the covariance ``hidden`` added.

        The draws are centred so that their mean law meets the soft constraints, as the exact
        posterior's does.
        """
        information = self.information(theta)
        values, axes = np.linalg.eigh(np.linalg.inv(information + np.diag(1 / variances)) + hidden)
        steps = rng.standard_normal((_DRAWS // 2, len(theta))) * np.sqrt(values.clip(0)) @ axes.T
        sizes = np.sqrt((steps @ information * steps).sum(axis=1) / len(self.measured)) + 1e-300
        steps *= np.minimum(_LARGEST_STEP / sizes, 1)[:, None]
        centre, reach = self.weights(theta) @ self.learned, _REACH * sizes.clip(max=_LARGEST_STEP)
        factors = Tilts(0 * theta, 0, centre, steps, reach)(self.learned)
        for _ in range(2):
            spread = np.log(factors @ (1 / (self.weights(theta) @ factors)))
            theta = replace(self, offsets=spread)._mode(variances, theta)
        tilts = Tilts(theta, np.sort(self.learned @ theta)[-3], centre, steps, reach)
        return replace(tilts, normalizers=tilts(self.learned).mean(axis=0))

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

        Beforehand, a shift of about one standard deviation is likeliest, and a change of shape is
        as likely in each decade below that. What is averaged is the share of the way that each
        feature would move.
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
            costs.append(volume + np.log((1 + shift / 2) ** 1.5 / shift**0.5 * (1 + reshaping)))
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
