"""Checks of learned rows, against held-out ones and against what the whole table obeys."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist

from plomfx.columns import Relation
from plomfx.io.names import listed
from plomfx.learning.checks.draws import DRAWS, CheckedArray, check_draws, traits
from plomfx.learning.checks.table import check_table
from plomfx.learning.checks.validation import HeldOutCheck, Validation, largest_gap, least_coverage
from plomfx.learning.fitted import Fitted
from plomfx.learning.reduction import Reduction
from plomfx.surrogates import Features, evenly_spaced, held_out_rows

_MOST_ROWS = 2000
_LEAST_ROWS, _ROWS_PER_COMPONENT = 30, 5
_ARRAY_TOLERANCE = 0.1
#: In an array, as in the far tail of a pulse, this share of its range is no difference.
_NEGLIGIBLE = 1e-4


def validate_rows(fit: Fitted) -> Validation:
    columns, learned = fit.checked_rows()
    checks = [
        _enough_rows(fit, columns),
        *_unseen_rows(fit),
        _distributions(fit, columns, learned),
        _copies(fit, columns, learned),
        *_whole_arrays(fit, columns, learned),
        *check_relations(
            fit.dataset.telling_relations, fit.dataset.labelled(learned, columns), "learned rows"
        ),
        *check_table(fit.dataset, columns),
    ]
    return Validation(checks)


def energy_distance(a: np.ndarray, b: np.ndarray) -> float:
    """Return 2 E‖A − B‖ − E‖A − A′‖ − E‖B − B′‖ between two samples."""
    return float(2 * cdist(a, b).mean() - cdist(a, a).mean() - cdist(b, b).mean())


def check_relations(
    relations: Sequence[Relation], table: pd.DataFrame, what: str
) -> list[HeldOutCheck]:
    """Judge some rows by those of the relations whose columns they have."""
    relations = [x for x in relations if all(name in table for name in x.columns)]
    shares = [np.mean(~each.holds(table)) for each in relations]
    if not relations:
        return []
    finding = f"All {what} keep these: {listed(relations)}."
    if max(shares):
        worst = relations[np.argmax(shares)]
        finding = f"{max(shares):.1%} of the {what} break what every real row keeps: {worst}."
    return [HeldOutCheck("Are the table's relations kept?", finding, bool(max(shares) < 0.01))]


def _enough_rows(fit: Fitted, columns: np.ndarray) -> HeldOutCheck:
    """Curves and fields have a component for each row, so only their leading ones count."""
    dimension = fit.dimension
    if fit.dataset.arrays:
        leading = Reduction.fit(fit.complete[:, columns], _ARRAY_TOLERANCE).scores.shape[1]
        dimension = min(dimension, max(leading, len(fit.dataset.outside_arrays)))
    groups, needed = fit.groups.max() + 1, max(_LEAST_ROWS, _ROWS_PER_COMPONENT * dimension)
    finding = (
        f"There are {groups} independent rows for {dimension} dimensions, which need {needed}."
    )
    return HeldOutCheck("Are there enough rows?", finding, bool(groups >= needed))


def _unseen_rows(fit: Fitted) -> list[HeldOutCheck]:
    held, (columns, learned) = held_out_rows(fit.groups), fit.trial.checked_rows()
    factors = fit.dataset.factors_among(columns)
    is_number = ~np.isin(np.arange(len(columns)), list(factors))
    low, high = np.quantile(learned, [0.05, 0.95], axis=0)
    values, groups = fit.dataset.values[held][:, columns], len(np.unique(fit.groups[held]))
    outside = ((values < low) | (values > high))[:, is_number]
    inside = 1 - outside.sum() / max(np.isfinite(values[:, is_number]).sum(), 1)

    real = fit.complete[:, columns]
    features = Features.fit(real, factors, fit.dataset.logarithmic[columns])
    training, unseen, learned = (
        dataclasses.replace(features, axes=None)(x[evenly_spaced(len(x), _MOST_ROWS)])
        for x in (real[~held], real[held], learned)
    )
    by_chance = cdist(unseen, training).mean() * (1 / len(unseen) + 1 / len(training))
    ratio = energy_distance(learned, unseen) / max(energy_distance(training, unseen), by_chance)
    return [
        HeldOutCheck(
            "Do learned rows match unseen ones?",
            f"Their energy distance to held-out rows is {ratio:.2f} times the training rows' own.",
            ratio <= 1.5,
        ),
        HeldOutCheck(
            "Do they span unseen values?",
            f"{inside:.0%} of held-out values lie in the learned 90 % range.",
            bool(inside >= least_coverage(groups, harmless=0.8)),
        ),
    ]


def _distributions(fit: Fitted, columns: np.ndarray, learned: np.ndarray) -> HeldOutCheck:
    """Compare ranks, which see a column that is too wide, or wrong in its lower decades."""
    real, names = fit.dataset.values[:, columns], fit.dataset.columns[columns]
    learned = learned.copy()
    for k in (each.places for each in CheckedArray.among(fit.dataset, columns)):
        middle, step = (
            np.nanmedian(real[:, k], axis=0),
            _NEGLIGIBLE * np.ptp(fit.complete[:, columns[k]]),
        )
        real[:, k], learned[:, k] = (np.rint((x[:, k] - middle) / step) for x in (real, learned))
    pairs = zip(real.T, learned.T, strict=True)
    gaps = [stats.ks_2samp(x[~np.isnan(x)], y, method="asymp").statistic for x, y in pairs]
    worst = int(np.argmax(gaps))
    finding = (
        f"The learned and real shares below any value differ by at most {gaps[worst]:.0%}, "
        f"in {names[worst]}."
    )
    if len(logged := names[fit.dataset.logarithmic[columns]]):
        finding += f" These are learned on a logarithmic scale: {listed(logged)}."
    groups = len(np.unique(fit.groups[~np.isnan(real[:, worst])]))
    passed = gaps[worst] <= largest_gap(groups)
    return HeldOutCheck("Does each column keep its distribution?", finding, bool(passed))


def _whole_arrays(fit: Fitted, columns: np.ndarray, learned: np.ndarray) -> Iterator[HeldOutCheck]:
    arrays, some = CheckedArray.among(fit.dataset, columns), evenly_spaced(len(fit.groups), 200)
    picks = fit.rng(12).integers(len(learned), size=(len(some), DRAWS))
    for array in arrays:
        real = fit.complete[np.ix_(some, columns[array.places])]
        own, drawn = (
            traits(x, real, array.is_curve) for x in (real, learned[:, array.places][picks])
        )
        yield check_draws(array, own, drawn, len(np.unique(fit.groups[some])), len(arrays))


def _copies(fit: Fitted, columns: np.ndarray, learned: np.ndarray) -> HeldOutCheck:
    real, supports = fit.complete[:, columns], fit.supports.take(columns)
    steps = 1e-9 * np.where(np.ptp(real, axis=0) > 0, np.ptp(real, axis=0), 1)
    old, new = (
        pd.util.hash_pandas_object(pd.DataFrame(np.rint((x - real[0]) / steps) + 0.0), index=False)
        for x in (real, learned)
    )
    share, repeats = new.isin(old).mean(), old.duplicated(keep=False).mean()
    finding = f"{share:.1%} of the learned rows are copies of real ones."
    if is_discrete := (supports.levels | (supports.step > 0) | (real == real[0]).all(axis=0)).all():
        finding += " All columns are discrete, so some must be."
    return HeldOutCheck(
        "Are learned rows new?", finding, bool(is_discrete or share <= 0.01 + repeats)
    )
