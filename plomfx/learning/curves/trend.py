"""The mean of many columns as a function of the inputs, entry by entry or by components."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plomfx.surrogates import (
    ManyOutputs,
    Observations,
    Standardizer,
    TableRows,
    evenly_spaced,
    many_models,
)

#: So many leading components tune the kernels.
_TUNED_COMPONENTS, _TUNING_COLUMNS = 6, 2000
_MOST_COMPONENTS = 100
#: A curve is fitted by components if a fifth as many as its rows leave at most this much variance.
_MOST_LEFT = 0.002


def principal_scores(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (rows, components) scores of centred columns, of variance 1, and their shares."""
    if len(values) <= values.shape[1]:
        variances, vectors = np.linalg.eigh(values @ values.T)
    else:
        variances, axes = np.linalg.eigh(values.T @ values)
        vectors = values @ axes / np.sqrt(variances.clip(1e-300))
    kept = np.flatnonzero(variances > 1e-13 * variances[-1] + 1e-280)[::-1]
    signs = np.where(np.sqrt(np.arange(len(values))) @ vectors[:, kept] < 0, -1, 1)
    return np.sqrt(len(values)) * signs * vectors[:, kept], variances[kept] / variances[kept].sum()


@dataclass(frozen=True)
class Forecast:
    """At each point and column: the mean, the deviation of a new row, and the mean's own error."""

    means: np.ndarray
    deviations: np.ndarray
    errors: np.ndarray

    def standardized(self, values: np.ndarray) -> np.ndarray:
        misses = values - self.means
        return np.divide(misses, self.deviations, out=misses, where=self.deviations > 0)


@dataclass(frozen=True)
class Trend:
    """μ(x) = mean + Σ mₖ(x) φₖ, where the φ are single entries or principal components."""

    mean: np.ndarray
    #: The surrogates m, each with its positions among the φ.
    models: list[tuple[np.ndarray, ManyOutputs]]
    #: Whether the rows' groups are the user's, so that a group's effect is scatter.
    is_labelled: bool
    #: The components' φ, as (components, columns), and the variance that they leave in each column.
    loadings: np.ndarray | None = None
    rest: np.ndarray | float = 0

    @classmethod
    def fit(
        cls,
        rows: TableRows,
        features: np.ndarray,
        values: np.ndarray,
        scales: np.ndarray,
        method: str,
        is_curve: bool,
    ) -> "Trend":
        """The components are those of the (rows, columns) ``values`` over their ``scales``."""
        mean, is_labelled = Standardizer.fit(values).mean, rows.found is None
        centred = values - mean
        some = slice(None) if is_curve else evenly_spaced(len(mean), _TUNING_COLUMNS)
        scores, shares = principal_scores(centred[:, some] / scales[some])
        scores = scores[:, :_MOST_COMPONENTS]
        if not scores.size:
            return cls(mean, [], is_labelled, np.empty((0, len(mean))))
        leading = Observations.of(features, scores[:, :_TUNED_COMPONENTS], rows.groups)
        fit = many_models(leading, is_labelled, method)
        if not is_curve or shares[min(len(values) // 5, _MOST_COMPONENTS) :].sum() > _MOST_LEFT:
            return cls(mean, fit(centred), is_labelled)
        loadings = scores.T @ centred / len(values)
        rest = np.mean((centred - scores @ loadings) ** 2, axis=0)
        return cls(mean, fit(scores), is_labelled, loadings, rest)

    def forecast(self, features: np.ndarray, groups: np.ndarray) -> Forecast:
        return self._combined((x.forecast(features, groups) for _, x in self.models), len(groups))

    def held_out(self, rows: TableRows) -> Forecast:
        whole_groups = holds_groups_out(rows)
        return self._combined((x.held_out(whole_groups) for _, x in self.models), len(rows))

    def _combined(self, found: Iterator[tuple[np.ndarray, np.ndarray]], count: int) -> Forecast:
        width = sum(len(columns) for columns, _ in self.models)
        (means, errors), noise = np.empty((2, width, count)), np.empty(width)
        for (columns, model), (own, variances) in zip(self.models, found, strict=True):
            shared = model.group_variance * self.is_labelled
            means[columns], errors[columns] = own.T, (variances - shared).clip(0).T
            noise[columns] = model.noise_variance + shared
        means, errors = means.T, errors.T
        if self.loadings is not None:
            squares = self.loadings**2
            means, errors, noise = means @ self.loadings, errors @ squares, noise @ squares
        means += self.mean
        deviations = errors + (noise + self.rest)
        return Forecast(means, np.sqrt(deviations, out=deviations), np.sqrt(errors, out=errors))


def holds_groups_out(rows: TableRows) -> bool:
    """A few repeated designs would not show the scatter's law, so single rows are held out."""
    return rows.found is None or rows.group_count >= 25
