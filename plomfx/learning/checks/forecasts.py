"""What models that had not seen some rows predict for them."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.learning.checks.draws import DRAWS, CheckedArray, traits
from plomfx.learning.conditionals.conditional import Conditional
from plomfx.learning.fitted import Fitted
from plomfx.surrogates import design_numbers, evenly_spaced, shuffled_groups

#: The probabilities of the quantiles. The first and the last bound the 90 % interval.
LEVELS = np.arange(1, 20) / 20
#: Each pattern of gaps needs a fit of its own, so rarer ones are passed over after so many rows.
_ENOUGH_ROWS = 60
#: Draws are compared with up to so many real rows.
_MOST_COMPARED = 200


def predict(fit: Fitted, points: pd.DataFrame, y: np.ndarray) -> Conditional:
    """Return what ``PLoM.given`` would, without using up any of the model's random numbers."""
    return Conditional(fit.laws, points, list(fit.dataset.columns[y]), "auto", fit.rng(8))


def fifths(groups: np.ndarray, enough: int) -> list[np.ndarray]:
    """Return masks of the rows to hold out in turn, until ``enough`` groups have been."""
    folds, count = shuffled_groups(groups) % 5, groups.max() + 1
    return [folds == fold for fold in range(min(5, count, -(-5 * enough // count)))]


@dataclass(frozen=True)
class Forecasts:
    """Each array has an entry for each held-out row. Those by output are NaN for a factor."""

    #: The rows' positions in the table.
    rows: np.ndarray
    is_marked: np.ndarray
    real: np.ndarray
    mean: np.ndarray
    #: With shape (rows, outputs, levels).
    quantiles: np.ndarray
    #: The CRPS or, of a factor, the Brier score; and that of the output's law without any input.
    scores: np.ndarray
    plain_scores: np.ndarray
    #: Whether the 90 % interval holds the value. A factor's is its likeliest levels, up to 90 %.
    is_inside: np.ndarray
    #: The ``traits`` of the row's own array and then of its draws: (rows, arrays, 1 + draws, 6).
    traits: np.ndarray

    @classmethod
    def of(
        cls, fit: Fitted, x: np.ndarray, y: np.ndarray, folds: Sequence[np.ndarray]
    ) -> "Forecasts":
        patterns = design_numbers(np.isnan(fit.dataset.values[:, x]))
        sizes = np.bincount(patterns)
        order = np.argsort(-sizes, kind="stable")
        is_asked = np.isin(patterns, order[np.cumsum(sizes[order]) - sizes[order] < _ENOUGH_ROWS])
        parts = [cls._of_fold(fit, x, y, held, held & is_asked) for held in folds]
        names = (field.name for field in dataclasses.fields(cls))
        return cls(*(np.concatenate([getattr(each, name) for each in parts]) for name in names))

    @classmethod
    def _of_fold(
        cls,
        fit: Fitted,
        x: np.ndarray,
        y: np.ndarray,
        held: np.ndarray,
        asked: np.ndarray,
    ) -> "Forecasts":
        dataset, values = fit.dataset, fit.dataset.values[:, y]
        law, real = predict(fit.without(held), dataset.frame(x)[asked], y), values[asked]
        factors, names = dataset.factors_among(y), dataset.columns[y]

        def numbers(table: pd.DataFrame) -> np.ndarray:
            return table.select_dtypes("number").reindex(columns=names).to_numpy(float, copy=True)

        mean = numbers(law.mean())
        quantiles = np.stack([numbers(law.quantile(p)) for p in LEVELS], axis=-1)
        scores = _crps(quantiles, real)
        plain = _crps(np.nanquantile(values[~held], LEVELS, axis=0).T, real)
        slack = slack_of(values)
        is_inside = (real >= quantiles[..., 0] - slack) & (real <= quantiles[..., -1] + slack)
        for k, factor in factors.items():
            chances = law.probabilities(names[k]).reindex(columns=factor.levels, fill_value=0)
            chances, flags = chances.to_numpy(float), factor.indicators(real[:, k])
            shares = np.nanmean(factor.indicators(values[~held, k]), axis=0)
            scores[:, k], plain[:, k] = (((p - flags) ** 2).sum(axis=1) for p in (chances, shares))
            own = (chances * flags).sum(axis=1, keepdims=True)
            is_inside[:, k] = (chances * (chances > own)).sum(axis=1) < 0.9
            mean[:, k], quantiles[:, k] = np.nan, np.nan
        arrays, whole = CheckedArray.among(dataset, y), fit.complete[:, y]
        found = np.empty((len(real), len(arrays), 1 + DRAWS, 6))
        if arrays:
            drawn = numbers(law.sample(DRAWS)).reshape(len(real), DRAWS, len(y))
            others = whole[~held][evenly_spaced(np.sum(~held), _MOST_COMPARED)]
            drawn = np.concatenate([whole[asked, None], drawn], axis=1)
            for i, array in enumerate(arrays):
                curves, known, top = (
                    x[..., array.places] for x in (drawn, others, quantiles[..., -1])
                )
                found[:, i] = traits(curves, known, array.is_curve, top[:, None])
        rows, is_marked = np.flatnonzero(asked), law.extrapolation.to_numpy()
        return cls(rows, is_marked, real, mean, quantiles, scores, plain, is_inside, found)

    def take(self, rows: np.ndarray) -> "Forecasts":
        return Forecasts(*(getattr(self, field.name)[rows] for field in dataclasses.fields(self)))

    def known(self, k: int) -> "Forecasts":
        """Return those of the rows that have output ``k``."""
        return self.take(~np.isnan(self.real[:, k]))


def slack_of(values: np.ndarray) -> np.ndarray:
    """Return, for each column, a difference that is as good as none."""
    low, high = np.nanquantile(values, [0.25, 0.75], axis=0)
    return 1e-6 * (high - low) + 1e-12 * np.nanmax(np.abs(values), axis=0)


def _crps(quantiles: np.ndarray, real: np.ndarray) -> np.ndarray:
    """The continuous ranked probability score is twice the mean pinball loss of the quantiles."""
    errors = real[..., None] - quantiles
    return 2 * np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(axis=-1)
