"""The law of a simulator's outputs, as location, scale and shape: Y = μ(x) + σ(x) ε."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from plomfx.surrogates.contest import Assignment, choose_surrogates
from plomfx.surrogates.observations import Observations, Standardizer
from plomfx.surrogates.spread import Spread
from plomfx.surrogates.surrogate import Surrogate


@dataclass(frozen=True)
class Regression:
    """Each output's μ is a surrogate, and ε is one of the real rows' standardized residuals.

    So the law at a query is a weighted sample, from which any statistic follows.
    """

    standardize: Standardizer
    units: Standardizer
    #: The standardized inputs, and the outputs as they were given.
    inputs: np.ndarray
    outputs: np.ndarray
    groups: np.ndarray
    surrogates: Assignment
    #: The outputs less μ from the other groups.
    residuals: np.ndarray
    spread: Spread

    @classmethod
    def fit_runs(
        cls,
        inputs: np.ndarray,
        outputs: np.ndarray,
        groups: np.ndarray,
        signs: np.ndarray,
        method: str | type[Surrogate] = "auto",
    ) -> "Regression":
        """Fit simulator runs whose groups share random numbers, mirrored where ``signs`` is −1.

        The scatter is the simulator's own. Where it is uneven, μ is fitted again with it.
        """
        # Runs crowd around an optimum, so their range is a better scale than their spread.
        span = np.where(np.ptp(inputs, axis=0) > 0, np.ptp(inputs, axis=0), 1)
        standardize = Standardizer(inputs.min(axis=0) + span / 2, span / np.sqrt(12))
        units = Standardizer.fit(outputs)
        x = standardize(inputs)
        rows = Observations(x, units(outputs), groups, np.ones(len(x)), signs)

        def fitted(chosen: Assignment) -> "Regression":
            residuals = units.scale * chosen.gather(lambda each: each.held_out_errors, len(x))
            shares = chosen.gather(lambda each: each.noise_shares, len(x))
            spread = Spread.fit(x, residuals * np.sqrt(shares), groups)
            return cls(standardize, units, x, outputs, groups, chosen, residuals, spread)

        even = fitted(choose_surrogates(rows, method))
        surrogates = [even.surrogates[k] for k in range(outputs.shape[1])]
        scales = even.spread(x)
        uneven = np.flatnonzero(np.ptp(scales, axis=0) > 0.3 * scales.mean(axis=0))
        for k in uneven:
            own = dataclasses.replace(surrogates[k].rows, scales=scales[:, k] / scales[:, k].mean())
            surrogates[k] = surrogates[k].refit(own)
        return fitted(Assignment.of(list(enumerate(surrogates)))) if len(uneven) else even

    def mean(self, queries: np.ndarray) -> np.ndarray:
        """Return μ, with shape (queries, k)."""
        x = self.standardize(queries)
        return self.units.restore(self.surrogates.gather(lambda each: each.mean(x), len(x)))

    def scale(self, queries: np.ndarray) -> np.ndarray:
        """Return σ, with shape (queries, k)."""
        return self.spread(self.standardize(queries))

    def mean_error(self, queries: np.ndarray) -> np.ndarray:
        """Return the standard error of μ, widened where rows scatter more than it assumes."""
        x = self.standardize(queries)
        errors = self.units.scale * self.surrogates.gather(lambda each: each.error(x), len(x))
        if modelled := [k for k in range(errors.shape[1]) if self.surrogates[k].models_noise]:
            typical = self.spread.deviations[:, modelled].mean(axis=0)
            relative = self.spread(x)[:, modelled] / np.where(typical > 0, typical, 1)
            errors[:, modelled] *= np.maximum(relative, 1) * (typical > 0)
        return errors
