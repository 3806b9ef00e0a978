"""What to know before relying on a table's best design."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from plomfx.columns import Factor
from plomfx.design.experiments.best import BestDesign
from plomfx.design.space import Labels, Range
from plomfx.estimate import are_equal
from plomfx.io.names import listed
from plomfx.runs import RESERVED_COLUMNS

#: A surface that predicts less than this share of an output's variance is called weak.
_WEAK = 0.2
#: An unused column is named if it explains this share of what the variables leave, and chance
#: would let any of the columns do so this seldom.
_LEAST_SHARE, _CHANCE = 0.05, 0.01
_BINS = 4


def caveats(choice: BestDesign, design: np.ndarray, is_confirmed: bool) -> list[str]:
    """A confirmed design's values come from its own runs, so the surfaces' limits matter less."""
    found = [] if is_confirmed else [*_support(choice, design), *_weak_surfaces(choice)]
    found += [*_unused_columns(choice), *_untested(choice, design), *choice.region.notices]
    return [*found, *choice.rows.notices, *_spikes(choice, design, is_confirmed)]


def _spikes(choice: BestDesign, design: np.ndarray, is_confirmed: bool) -> Iterator[str]:
    for k, statistic in enumerate(choice.rows.problem.statistics):
        if shift := choice.spike_shift(k, design):
            allowed = "allows" if k and not is_confirmed else "does not allow"
            yield (
                f"If the outliers on the bad side are real and occur at any design, {statistic} is "
                f"{'higher' if shift > 0 else 'lower'} by about {abs(shift):.3g}. Its interval "
                f"{allowed} for that."
            )


def _weak_surfaces(choice: BestDesign) -> Iterator[str]:
    problem = choice.rows.problem
    for name, law in zip(problem.outputs, choice.surfaces.laws, strict=True):
        # A few designs with many repeats cannot predict each other, and need not.
        is_judged = (
            problem.objective.is_average and len(law.process.sites.means) >= choice.rows.least * 2
        )
        if are_equal(law.values):
            yield f"Every row has the same {name}, so the table does not show what changes it."
        elif law.explained < _WEAK and is_judged and name == problem.objective.output:
            yield (
                f"The variables predict only {max(law.explained, 0):.0%} of the variance of {name} "
                "in held-out rows, so other designs may be just as good."
            )


def _support(choice: BestDesign, design: np.ndarray) -> Iterator[str]:
    if choice.remoteness(design[None])[0] > 1:
        yield (
            "No row lies near the designs that the bounds and rules allow, so the answer is an "
            "extrapolation."
        )
    for k, estimate in enumerate(choice.estimates(design)):
        statistic = choice.rows.problem.statistics[k]
        is_event = choice.surfaces.law(statistic.output).outcomes
        if estimate.high == choice.possible(k)[1] < statistic.range[1] and not is_event:
            yield f"{statistic.output} looks like a share, so it is held to {estimate.high:g}."


def _untested(choice: BestDesign, design: np.ndarray) -> Iterator[str]:
    """Name the parts of the bounds and choices that the answer was kept out of."""
    pairs = zip(choice.rows.problem.space.variables, choice.region.space.variables, strict=True)
    edges = []
    for k, (stated, spanned) in enumerate(pairs):
        if isinstance(stated, Labels):
            codes = np.setdiff1d(stated.values, choice.rows.measured[:, k])
            if len(codes):
                labels = listed(repr(stated.label(code)) for code in codes)
                yield f"Not considered, since no row has them: {labels} for {stated.name}."
        elif isinstance(stated, Range) and (
            stated.low < spanned.low == design[k] or stated.high > spanned.high == design[k]
        ):
            edges.append(f"{stated.name} = {design[k]:.6g}")
    if edges:
        yield (
            f"At the end of the rows' range, short of the bounds: {listed(edges)}. Experiments "
            "beyond may do better."
        )


def _unused_columns(choice: BestDesign) -> Iterator[str]:
    """Name the columns that go with the errors of held-out rows."""
    rows, problem = choice.rows, choice.rows.problem
    # A lab may number its own runs and batches, and those can matter.
    records = set(RESERVED_COLUMNS) - (set() if "mirrored" in rows.table else {"run", "batch"})
    used = {*problem.variables, *problem.outputs, *records}
    others = rows.table.loc[:, [name not in used for name in rows.table]]
    for name, values, law in zip(
        problem.outputs, rows.outputs.T, choice.surfaces.laws, strict=True
    ):
        if others.empty or are_equal(law.values) or law.explained > 0.995:
            continue
        errors, shares = pd.Series(law.scores).rank().to_numpy(), {}
        for other, column in others[~np.isnan(values)].items():
            share, chance = _share_explained(errors, _classes(column))
            if share > _LEAST_SHARE and chance < _CHANCE / others.shape[1]:
                shares[other] = share
        if shares:
            ranked = sorted(shares, key=shares.__getitem__, reverse=True)
            yield (
                f"Columns outside the problem explain part of the remaining scatter in {name}: "
                f"{listed(f'{x} ({shares[x]:.0%})' for x in ranked)}. The answer averages over "
                "such a column. If it is a setting, make it a variable, which may be fixed."
            )


def _classes(column: pd.Series) -> np.ndarray:
    """Number a column's levels or quarters from 0, with −1 for a gap or for a row's own name."""
    if not pd.api.types.is_numeric_dtype(column):
        factor = Factor.find(column)
        codes = factor.codes(column) if factor else np.full(len(column), np.nan)
    elif column.nunique() > 2 * _BINS:
        codes = np.ceil(_BINS * column.rank(pct=True).to_numpy(float, na_value=np.nan))
    else:
        return pd.factorize(column)[0]
    return pd.factorize(codes)[0]


def _share_explained(values: np.ndarray, classes: np.ndarray) -> tuple[float, float]:
    """Return the adjusted share of the variance between classes, and the chance of the F test."""
    values, classes = values[classes >= 0], classes[classes >= 0]
    sizes = np.bincount(classes)
    between, within = len(sizes) - 1, len(values) - len(sizes)
    if min(between, within) < 1 or are_equal(values):
        return 0.0, 1.0
    left = (values - (np.bincount(classes, values) / sizes)[classes]).var() / values.var()
    return 1 - left * (between + within) / within, special.betainc(within / 2, between / 2, left)
