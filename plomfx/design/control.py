"""A cheap model as a control variate for the full one, with which it shares realizations."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from plomfx.design.logarithms import Logarithms
from plomfx.design.problem import DesignProblem
from plomfx.design.statistics import Statistic, mean
from plomfx.estimate import Estimate, are_equal
from plomfx.runs import FAILURE, FIDELITY, realization_groups, succeeded
from plomfx.surrogates import Regression

#: One pair of cheap runs in this many is repeated with the full model.
REPEAT_EVERY = 5
#: A cheap model whose scatter is off by more than this factor has little to rescale.
_MOST_RESCALING = 5
#: A sum corrects an output well enough, unless its largest value is this many times its least.
_WIDE_RANGE = 10
#: So many of the latest runs show where a search has got to.
_LATEST = 12


def control_columns(output: str) -> list[str]:
    """Name the columns of a merged table with what the cheap and the full model returned."""
    return [f"{output} (cheap)", f"{output} (full)"]


def is_merged(problem: DesignProblem, runs: pd.DataFrame) -> bool:
    """Return whether any of the rows has a cheap model's outputs, corrected."""
    cheap = control_columns(problem.outputs[0])[0]
    return cheap in runs and bool(runs[cheap].notna().any())


def full_model_runs(problem: DesignProblem, runs: pd.DataFrame) -> pd.DataFrame:
    """Return a merged table with the full model's own outputs, and NaN where it did not run."""
    if not is_merged(problem, runs):
        return runs
    exact = runs.copy()
    for name in problem.outputs:
        cheap, full = (exact.pop(column) for column in control_columns(name))
        exact[name] = runs[name].where(cheap.isna(), full)
    return exact


def controlled_estimate(
    statistic: Statistic,
    cheap: np.ndarray,
    full: np.ndarray,
    confidence: float,
    unseen: Sequence[float] = (),
) -> Estimate:
    """Estimate an average without bias, where ``full`` is mostly NaN.

    It is the cheap model's mean, plus the mean difference on the runs that have both.
    """
    scatters = not are_equal(cheap[~np.isnan(cheap)])
    cheap, full = (statistic.terms(x)[0].reshape(len(x), -1).mean(axis=1) for x in (cheap, full))
    cheap, differences = cheap[~np.isnan(cheap)], (full - cheap)[~np.isnan(cheap)]
    count = int((~np.isnan(differences)).sum())
    if count < 3:
        return Estimate(np.nan, *statistic.range)
    shift = np.nanmean(differences)
    # These terms have the estimate as their mean, and its variance as that of their mean.
    gain = len(cheap) / np.sqrt(count * (count - 1))
    terms = cheap + shift + gain * np.nan_to_num(differences - shift)
    if scatters and are_equal(terms) and not len(unseen):
        # The mirror images cancel the scatter, as for an output that is linear in the draws.
        return Estimate(*statistic.of_means(np.full(3, terms.mean())))
    share = min(1, len(cheap) / count * np.nanvar(differences, ddof=1) / (terms.var(ddof=1) or 1))
    freedom = 1 / (share**2 / (count - 1) + (1 - share) ** 2 / (len(cheap) - 1))
    wider = special.stdtr(len(cheap) - 1, special.stdtrit(freedom, (1 + confidence) / 2))
    confidence = max(confidence, min(2 * wider - 1, 1 - 1e-12))
    estimate = mean(statistic.output).estimate_with_gaps(
        terms, 1, confidence, statistic.terms(np.array(unseen, float))[0].tolist()
    )
    return Estimate(*statistic.of_means(np.array([estimate.value, estimate.low, estimate.high])))


def merge_models(
    problem: DesignProblem, runs: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, float]]:
    """Return a row for each design and realization, as if the full model had run them all.

    Also return the variance of each output's differences between the models, at one design.
    """
    if FIDELITY not in runs or not (is_cheap := runs[FIDELITY] > 0).any():
        return runs, {}
    keys, outputs = ["realization", *problem.variables], problem.outputs
    cheap = runs[is_cheap].assign(**{FIDELITY: 0})
    full = runs[~is_cheap].drop_duplicates(keys)
    partners = cheap[keys].merge(full, how="left", on=keys).set_axis(cheap.index)
    pairs = (partners[outputs] - cheap[outputs]).dropna().index
    for name in outputs:
        cheap[control_columns(name)] = np.column_stack([cheap[name], partners[name]])
    if FAILURE in runs:
        cheap[FAILURE] = cheap[FAILURE].where(~succeeded(cheap), partners[FAILURE].fillna(""))
    variances = {}
    if len(pairs) > 3:
        cheap[outputs], found = _corrected(problem, cheap, partners, pairs)
        variances = dict(zip(outputs, found.tolist(), strict=True))
    cheap[outputs] = cheap[outputs].where(succeeded(cheap), axis=0)
    alone = runs[~is_cheap & ~runs["realization"].isin(cheap["realization"])]
    return pd.concat([cheap, alone]).sort_index().reset_index(drop=True), variances


def _corrected(
    problem: DesignProblem, runs: pd.DataFrame, partners: pd.DataFrame, pairs: pd.Index
) -> tuple[np.ndarray, np.ndarray]:
    """Return ρ Y + δ(w) for each cheap output Y, and the variance of the differences around δ.

    δ is a Gaussian process through what is left of the differences. The factor ρ gives Y the full
    model's scatter, if any of its statistics depends on that, and is otherwise 1. An output of wide
    range is corrected in logarithms, where that predicts held-out pairs better.
    """
    known, paired = runs[problem.variables].to_numpy(float), runs.index.get_indexer(pairs)
    designs, groups = problem.features(known, known), realization_groups(runs.loc[pairs])
    cheap, full = (x[problem.outputs].to_numpy(float) for x in (runs, partners))
    rescaled = np.isin(problem.outputs, [x.output for x in problem.statistics if not x.is_average])

    def fitted(values: np.ndarray) -> Regression:
        return Regression.fit_runs(designs[paired], values[paired], groups, np.ones(len(paired)))

    def shifted(cheap: np.ndarray, full: np.ndarray, some: np.ndarray) -> list[np.ndarray]:
        cheap, full, own = cheap[:, some], full[:, some], rescaled[some]
        if own.any():
            wanted, given = (fitted(x[:, own]).residuals.std(axis=0) for x in (full, cheap))
            ratios = np.divide(wanted, given, out=np.ones(own.sum()), where=wanted * given > 0)
            cheap[:, own] *= ratios.clip(1 / _MOST_RESCALING, _MOST_RESCALING)
        gap = fitted(full - cheap)
        return [cheap + gap.mean(designs), gap.residuals]

    values, residuals = shifted(cheap, full, np.ones(len(rescaled), bool))
    variances, good = (residuals**2).mean(axis=0), np.flatnonzero(~np.isnan(cheap).any(axis=1))
    rows, both = np.append(good, paired), np.vstack([cheap[good], full[paired]])
    logarithms = Logarithms.fit(
        designs[rows],
        both,
        realization_groups(runs)[rows],
        np.ones(len(rows)),
        wide_range=_WIDE_RANGE,
    )
    cheap, full = logarithms(cheap), logarithms(full)
    for k in map(int, np.flatnonzero(logarithms.is_logged)):
        logs, errors = shifted(cheap, full, np.array([k]))
        if np.abs(errors).mean() < (np.abs(residuals[:, k]) / np.exp(full[paired, k])).mean():
            values[:, k] = logarithms.of(k).restore(logs[:, 0])
            # The differences scatter with the output, so they are sized where the latest runs lie.
            noise = np.median(fitted(cheap[:, [k]]).spread.deviations) / special.ndtri(0.75)
            sizes = np.exp([logs[good[-_LATEST:], 0], cheap[good[-_LATEST:], k]])
            squares = (noise * (sizes[0] - sizes[1])) ** 2 + np.median(errors**2) * sizes[1] ** 2
            variances[k] = np.median(squares)
    return values, variances
