"""A smooth function f behind flags or counts, which sees them through their own likelihood."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from plomfx.surrogates.observations import evenly_spaced
from plomfx.surrogates.tables.features import Features
from plomfx.surrogates.tables.surface import Surface

_KNOTS, _TUNING_ROWS, _MOST_STEPS = 60, 600, 30
#: The plane's prior standard deviations that are tried.
_SLOPES = (0.1, 0.5, 2, 8, 30)
#: The curved part's, each after a stretch of the lengths. A sharp border needs no rough f.
_CURVES = ((1, 0.0), (1, 0.3), (1, 1.0), (1, 3.0), (4, 3.0), (4, 15.0), (4, 75.0))
#: The held-out log likelihood by which a curved part must gain. A large one must gain more.
_EVIDENCE = 2


class Likelihood(Protocol):
    """Means and variances are those of f at each row, given all other rows."""

    def start(self, values: np.ndarray) -> np.ndarray:
        """Return first ``sites``."""

    def sites(
        self, values: np.ndarray, means: np.ndarray, variances: np.ndarray, fitted: np.ndarray
    ) -> np.ndarray:
        """Return (τ, ν), so that exp(ν f − τ f² / 2) stands for each row's likelihood."""

    def scores(self, values: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return each row's log probability."""


@dataclass(frozen=True)
class Basis:
    """A constant, a plane, and a Matérn 5/2 process through some knots, with unit weights."""

    features: Features
    lengths: np.ndarray
    knots: np.ndarray
    whitening: np.ndarray

    @classmethod
    def of(cls, surface: Surface, stretch: float) -> "Basis":
        """The lengths are those of a surface of the same rows, times ``stretch``."""
        x, lengths = surface.rows.encoded(surface.features), stretch * surface.lengths
        distinct = np.unique(x / lengths, axis=0)
        knots = distinct[evenly_spaced(len(distinct), _KNOTS)]
        sizes, axes = np.linalg.eigh(_matern(knots, knots))
        return cls(
            surface.features, lengths, knots, axes[:, sizes > 1e-6] / sizes[sizes > 1e-6] ** 0.5
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        curves = _matern(x / self.lengths, self.knots) @ self.whitening
        return np.column_stack([np.ones(len(x)), x, curves])

    def deviations(self, slope: float, curve: float) -> np.ndarray:
        """Return the terms' prior standard deviations. Inputs with short lengths matter most."""
        slopes = slope / self.lengths / np.linalg.norm(1 / self.lengths)
        return np.concatenate(
            [[max(5, 2 * slope, curve)], slopes, [curve] * self.whitening.shape[1]]
        )


@dataclass(frozen=True)
class Latent:
    """The normal law that stands for f's posterior. Held-out rows choose its prior."""

    basis: Basis
    likelihood: Likelihood
    #: The terms' mean weights, and a root of their covariance.
    weights: np.ndarray
    root: np.ndarray
    curve: float
    #: The mean and variance of f at each row, given the others.
    held_out: tuple[np.ndarray, np.ndarray]

    @classmethod
    def fit(
        cls, surface: Surface, values: np.ndarray, likelihoods: Sequence[Likelihood]
    ) -> "Latent":
        """The first of the ``likelihoods`` is the simplest."""
        x, some = surface.rows.encoded(surface.features), evenly_spaced(len(values), _TUNING_ROWS)
        bases = {stretch: Basis.of(surface, stretch) for stretch, _ in _CURVES}
        terms = {stretch: basis(x[some]) for stretch, basis in bases.items()}
        # More rows than were tuned on would show a bend that those cannot.
        curves = _CURVES[len(some) < len(values) :]

        @functools.cache
        def score(slope: float, curve: tuple[int, float], kind: int) -> float:
            (stretch, size), likelihood = curve, likelihoods[kind]
            fit = cls._of(bases[stretch], likelihood, terms[stretch], values[some], slope, size)
            total = likelihood.scores(values[some], *fit.held_out).sum()
            return total - _EVIDENCE * (size > 0) - np.log(max(size, 1)) - (kind > 0)

        slope, curve, kind = 2.0, curves[0], len(likelihoods) // 2
        for _ in range(2):
            slope = max((score(each, curve, kind), each) for each in _SLOPES)[1]
            curve = max((score(slope, each, kind), each) for each in curves)[1]
            kind = max((score(slope, curve, k), k) for k in range(len(likelihoods)))[1]
        basis = bases[curve[0]]
        return cls._of(basis, likelihoods[kind], basis(x), values, slope, curve[1])

    def forecast(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of f. What the knots miss of the prior is added."""
        terms = self.basis(self.basis.features(points))
        missed = 1 - (terms[:, 1 + len(self.basis.lengths) :] ** 2).sum(axis=1)
        variances = ((terms @ self.root) ** 2).sum(axis=1) + self.curve**2 * missed.clip(0)
        return terms @ self.weights, variances

    @classmethod
    def _of(
        cls,
        basis: Basis,
        likelihood: Likelihood,
        terms: np.ndarray,
        values: np.ndarray,
        slope: float,
        curve: float,
    ) -> "Latent":
        """Update all rows' sites at once, with damping, until f stands still."""
        deviations = basis.deviations(slope, curve)
        prior = np.diag(deviations)[:, deviations > 0]
        terms, sites, last = terms @ prior, likelihood.start(values), np.inf
        for _ in range(_MOST_STEPS):
            precision = np.eye(terms.shape[1]) + (terms.T * sites[0]) @ terms
            root = linalg.lapack.dtrtri(linalg.cholesky(precision, check_finite=False))[0]
            halves = terms @ root
            weights = sites[1] @ halves
            fitted, variances = halves @ weights, np.einsum("ij,ij->i", halves, halves)
            kept = (1 - sites[0] * variances).clip(1e-6)
            held_out = (fitted - variances * sites[1]) / kept, variances / kept
            if np.max((fitted - last) ** 2 / variances) < 1e-3:
                break
            sites, last = 0.3 * sites + 0.7 * likelihood.sites(values, *held_out, fitted), fitted
        return cls(basis, likelihood, prior @ root @ weights, prior @ root, curve, held_out)


def _matern(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    r = np.sqrt(5) * cdist(a, b)
    return (1 + r + r**2 / 3) * np.exp(-r)
