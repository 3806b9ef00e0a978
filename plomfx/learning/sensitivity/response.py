"""E[Y | X] in the output's own units, since those are what its variance is taken in."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plomfx.surrogates import Surface, TableRows

_LEAST_ROWS = 20


@dataclass(frozen=True)
class Response:
    surface: Surface
    #: The mean of a log-normal scatter, by which the exponential of a logarithm's mean falls short.
    smearing: float
    #: Each row's squared error when held out, or NaN where a gap makes that more than the noise.
    squares: np.ndarray
    #: The part of their mean that is the surface's error, and no noise.
    misfit: float

    @classmethod
    def fit(cls, rows: TableRows, output: np.ndarray, points: np.ndarray) -> "Response":
        """Fit for use at ``points``. Unless those keep to the groups, groups' effects are noise."""
        surface = Surface.fit(rows, output, "gaussian_process")
        are_new = np.mean(surface.rows.groups_of(points) < 0) > 0.1
        if are_new:
            surface = dataclasses.replace(
                surface, rows=dataclasses.replace(surface.rows, found=None)
            )
        means, errors = surface.held_out(whole_groups=bool(are_new))
        noise, smearing = surface.noise_variance, 1.0
        if surface.is_logged:
            means = np.exp(means)
            means *= (smearing := np.nansum(output) / means.sum())
        present, has_gaps = ~np.isnan(output), surface.rows.has_gaps
        # Too few whole rows are joined by those whose gaps matter least.
        count = max(np.sum(~has_gaps), _LEAST_ROWS)
        own = (output[present] - means) ** 2
        own[np.lexsort([surface.scales, has_gaps])[count:]] = np.nan
        squares = np.full(len(output), np.nan)
        squares[present] = own
        doubtful = np.where(has_gaps, 1, errors**2 / (errors**2 + noise))
        return cls(surface, smearing, squares, np.nanmean(own * doubtful))

    def mean(self, points: np.ndarray) -> np.ndarray:
        means = self.surface.mean(points)
        return self.smearing * np.exp(means) if self.surface.is_logged else means

    def draws(
        self, count: int, rng: np.random.Generator
    ) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """Return a function from points and their means to (count, points) posterior draws."""
        surface, errors = self.surface, self.surface.model.error_draws(count, rng)

        def at(points: np.ndarray, means: np.ndarray) -> np.ndarray:
            changes = surface.units.scale * errors(surface.features(points)).T
            return means * np.exp(changes) if surface.is_logged else means + changes

        return at
