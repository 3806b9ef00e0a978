"""Checks of predictions: for new rows, new groups and new values, and where they were asked for."""

import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist

from plomfx.columns import Groups, Pairing, Relation, Sum
from plomfx.io.names import listed
from plomfx.learning.checks.arrays import check_arrays
from plomfx.learning.checks.forecasts import LEVELS, Forecasts, fifths, predict, slack_of
from plomfx.learning.checks.rows import check_relations
from plomfx.learning.checks.table import check_table
from plomfx.learning.checks.validation import (
    FALSE_ALARMS,
    LEAST_SKILL,
    SHARP_SKILL,
    HeldOutCheck,
    Validation,
    largest_gap,
    least_coverage,
)
from plomfx.learning.fitted import Fitted
from plomfx.surrogates import Features, evenly_spaced

_LEAST_GROUPS = 15
#: Each fold is a whole fit, so folds end once so many rows, or groups of rows, were held out.
_ENOUGH_ROWS, _ENOUGH_GROUPS = 200, 36
#: What 90 % intervals must hold of a few groups or levels, whose rows err together.
_LEAST_COVERED = 0.7
_MOST_INPUTS, _MOST_LEVELS, _MOST_LEVEL_FOLDS, _MOST_POINTS, _NEIGHBOURS = 20, 20, 4, 2000, 15


@dataclass(frozen=True)
class PredictionChecks:
    """The checks of the outputs at positions ``y``, as predicted from the inputs at ``x``."""

    fit: Fitted
    x: np.ndarray
    y: np.ndarray
    #: The points that were asked for, as coded values of ``x``. None stands for any.
    points: np.ndarray | None

    def validate(self) -> Validation:
        fit, rows = self.fit, self.forecasts
        groups = self._count(rows)
        enough = f"{groups} independent rows were held out; {_LEAST_GROUPS} or more are wanted."
        arrays = [each.positions for each in fit.dataset.arrays if each.has_one_unit]
        in_arrays = np.concatenate([[], *arrays])
        checks = [
            HeldOutCheck("Are there enough rows?", enough, groups >= _LEAST_GROUPS),
            *map(self._output, np.flatnonzero(~np.isin(self.y, in_arrays)).tolist()),
            *check_arrays(fit.dataset, self.y, rows, groups),
            *self._parts(),
            *self._new_groups(),
            *self._new_values(),
            *self._relations(),
            *check_table(fit.dataset, np.append(self.x[evenly_spaced(len(self.x), 200)], self.y)),
        ]
        caveats = []
        if self.points is not None and len(self.points):
            share = 1 - len(self.unmarked) / min(len(self.points), _MOST_POINTS)
            finding = f"{share:.0%} of the points are marked as extrapolation."
            checks.append(HeldOutCheck("Do the points lie among the data?", finding, share < 0.5))
            caveats = ["No check vouches for a point that is marked as extrapolation."] * (
                share > 0
            )
        is_number = ~np.isnan(rows.mean).all(axis=0)
        kinds = {"real": rows.real, "mean": rows.mean}
        kinds |= {"q05": rows.quantiles[..., 0], "q95": rows.quantiles[..., -1]}
        index, names = fit.dataset.index[rows.rows], self.names[is_number]
        tables = {kind: pd.DataFrame(x[:, is_number], index, names) for kind, x in kinds.items()}
        return Validation(checks, pd.concat(tables, axis=1) if len(names) else None, caveats)

    @cached_property
    def forecasts(self) -> Forecasts:
        rows = self._hold_out(fifths(self.fit.groups, _ENOUGH_ROWS))
        return rows.take(np.argsort(rows.rows))

    @cached_property
    def inputs(self) -> np.ndarray:
        return self.fit.dataset.values[:, self.x]

    @cached_property
    def names(self) -> pd.Index:
        return self.fit.dataset.columns[self.y]

    @cached_property
    def unmarked(self) -> np.ndarray:
        """The points that the model vouches for. With none given, some between inputs' levels."""
        points = self.points
        if points is None:
            points = np.empty((0, len(self.x)))
            for k, levels in self.levels.items():
                if (np.diff(levels) == 1).all():
                    # Counts and grades have no values between them, unless a user asks for some.
                    continue
                moved = self.fit.complete[:, self.x][evenly_spaced(len(self.inputs), 50)]
                above = np.searchsorted(levels, moved[:, k]).clip(1, len(levels) - 1)
                moved[:, k] = (levels[above - 1] + levels[above]) / 2
                points = np.vstack([points, moved])
        if not len(points):
            return points
        points = points[evenly_spaced(len(points), _MOST_POINTS)]
        # An array's entries have the same rows, so one of them spares the fit of all.
        dataset = self.fit.dataset
        y = np.union1d(np.intersect1d(self.y, dataset.outside_arrays), self.y[-1:])
        return points[~predict(self.fit, dataset.labelled(points, self.x), y).extrapolation]

    @cached_property
    def levels(self) -> dict[int, np.ndarray]:
        """The values of each input that is a number and has few, of which one lies between two."""
        factors, most = (
            self.fit.dataset.factors_among(self.x),
            min(_MOST_LEVELS, len(self.inputs) / 2),
        )
        numbers = (k for k in evenly_spaced(len(self.x), _MOST_INPUTS) if k not in factors)
        values = {k: np.unique(self.inputs[~np.isnan(self.inputs[:, k]), k]) for k in numbers}
        return {k: levels for k, levels in values.items() if 3 <= len(levels) <= most}

    def _hold_out(self, folds: list[np.ndarray]) -> Forecasts:
        return Forecasts.of(self.fit, self.x, self.y, folds)

    def _count(self, rows: Forecasts) -> int:
        return len(np.unique(self.fit.groups[rows.rows]))

    def _skill(self, k: int) -> float:
        """Return the share of the score that the inputs remove."""
        rows = self.forecasts.known(k)
        plain = rows.plain_scores[:, k].sum()
        return 1 - rows.scores[:, k].sum() / plain if plain else 1.0

    def _below(self, rows: Forecasts, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the shares of the values that lie below each quantile, without and with ties."""
        gaps = rows.quantiles[:, k] - rows.real[:, k, None]
        slack = slack_of(self.fit.dataset.values[:, self.y[k]])
        return (gaps > slack).mean(axis=0), (gaps >= -slack).mean(axis=0)

    def _output(self, k: int) -> HeldOutCheck:
        rows, name, skill = self.forecasts.known(k), self.names[k], self._skill(k)
        question, groups = f"Is {name} predicted?", self._count(rows)
        if groups < 2:
            return HeldOutCheck(question, f"For {name}, too few values were held out.", False)
        inside, is_factor = rows.is_inside[:, k].mean(), self.y[k] in self.fit.dataset.factors
        covered = np.mean(rows.is_inside[:, k] | rows.is_marked)
        gains = rows.plain_scores[:, k] - rows.scores[:, k]
        faults = []
        if skill < LEAST_SKILL and gains.mean() <= 3 * gains.std() / np.sqrt(groups):
            faults.append("the inputs tell next to nothing")
        if covered < least_coverage(groups, len(self.y)):
            faults.append("the intervals are too narrow")
        elif not is_factor and skill < SHARP_SKILL:
            below, up_to = self._below(rows, k)
            limit = largest_gap(groups, len(self.y))
            if below[14] - up_to[4] > 0.5 + 1.5 * limit:
                faults.append("the intervals are too wide")
            elif (gap := np.maximum(below - LEVELS, LEVELS - up_to).max()) > limit:
                faults.append(f"a quantile's probability is off by {gap:.0%}")
        score, holder = (
            ("Brier score", "likeliest levels hold") if is_factor else ("CRPS", "interval holds")
        )
        finding = (
            f"For {name}, {' and '.join(faults)}{': ' * bool(faults)}the held-out error ({score}) "
            f"is {1 - skill:.1%} of that without inputs, and the 90 % {holder} {inside:.0%} of the "
            "values."
        )
        return HeldOutCheck(question, finding, not faults)

    def _slices(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the name of each part of the inputs' range, and a mask of its held-out rows."""
        dataset, inputs = self.fit.dataset, self.inputs[self.forecasts.rows]
        factors = dataset.factors_among(self.x)
        if self.points is not None and len(self.unmarked):
            features = Features.fit(self.inputs, factors)
            near = cdist(*(np.nan_to_num(features(x)) for x in (self.unmarked, inputs))).argsort()
            yield "near the points", np.isin(np.arange(len(inputs)), near[:, :_NEIGHBOURS])
        for k in evenly_spaced(len(self.x), _MOST_INPUTS):
            name, column = dataset.columns[self.x[k]], inputs[:, k]
            if k in factors:
                for code, level in enumerate(factors[k].levels):
                    yield f"where {name} is {level}", column == code
                continue
            ends = np.nanquantile(self.inputs[:, k], np.linspace(0, 1, 5), method="nearest")
            for low, high in dict.fromkeys(itertools.pairwise(ends)):
                yield f"where {name} is {low:.3g} to {high:.3g}", (column >= low) & (column <= high)

    def _parts(self) -> Iterator[HeldOutCheck]:
        """Errors in one part of the range, as on a wrong scale, can cancel in the whole."""
        slices, faults = list(self._slices()), []
        outputs = evenly_spaced(len(self.y), _MOST_INPUTS)
        tests = len(slices) * len(outputs)
        for k in outputs:
            name, has_bias = self.names[k], self.y[k] not in self.fit.dataset.factors
            has_bias = has_bias and self._skill(k) < SHARP_SKILL
            for where, mask in slices:
                rows = self.forecasts.take(mask & ~self.forecasts.is_marked).known(k)
                if not (groups := self._count(rows)):
                    continue
                if (inside := rows.is_inside[:, k].mean()) < least_coverage(
                    groups, tests, _LEAST_COVERED
                ):
                    faults.append(f"For {name} {where}, the 90 % interval holds {inside:.0%}.")
                elif has_bias:
                    below, up_to = (shares[len(LEVELS) // 2] for shares in self._below(rows, k))
                    most = stats.binom.isf(FALSE_ALARMS / tests / 2, groups, 0.5) / groups
                    if (share := max(below, 1 - up_to)) > max(most, 0.85):
                        side = "below" if below > 0.5 else "above"
                        faults.append(f"For {name} {where}, {share:.0%} lie {side} the median.")
        sound = f"The intervals cover, and are centred, in all {len(slices)} parts that were tried."
        yield HeldOutCheck("Does that hold throughout?", " ".join(faults[:2]) or sound, not faults)

    def _new_groups(self) -> Iterator[HeldOutCheck]:
        found = Groups.find(self.inputs)
        count, rows = len(found.keys), self.fit.groups.max() + 1
        if not 3 <= count < 0.9 * rows or rows < 2 * _LEAST_GROUPS:
            return
        if self.points is not None and (found.of(self.unmarked) >= 0).all():
            return
        held = self._hold_out(fifths(found.numbers, _ENOUGH_GROUPS))
        name, covered = self._worst(held, held.is_inside | held.is_marked[:, None])
        shared = listed(self.fit.dataset.columns[self.x[found.columns]])
        finding = (
            f"The rows form {count} groups by {shared}. "
            f"With whole groups held out, {held.is_marked.mean():.0%} are marked as extrapolation, "
            f"and {covered:.0%} of {name} are marked or in their 90 % interval."
        )
        least = max(
            _LEAST_COVERED, least_coverage(len(np.unique(found.numbers[held.rows])), len(self.y))
        )
        yield HeldOutCheck("Are new groups predicted?", finding, bool(covered >= least))

    def _new_values(self) -> Iterator[HeldOutCheck]:
        """Held-out rows of a plan with few levels say nothing of the values between those."""
        asked = {k: self.unmarked[~np.isnan(self.unmarked[:, k]), k] for k in self.levels}
        new = [k for k, levels in self.levels.items() if not np.isin(asked[k], levels).all()]
        folds = [self.inputs[:, k] == level for k in new for level in self.levels[k][1:-1]]
        folds = [held for held in folds if len(np.unique(self.fit.groups[~held])) >= 5]
        if not folds:
            return
        count = _MOST_LEVEL_FOLDS if len(self.inputs) < 5 * _ENOUGH_ROWS else 2
        held = self._hold_out([folds[i] for i in evenly_spaced(len(folds), count)])
        name, covered = self._worst(held, held.is_inside)
        finding = (
            f"The data have few values of {listed(self.fit.dataset.columns[self.x[new]])}. With "
            f"all rows of an inner value held out, the 90 % interval holds {covered:.0%} of {name}."
        )
        yield HeldOutCheck(
            "Are values between levels predicted?", finding, bool(covered >= _LEAST_COVERED)
        )

    def _worst(self, rows: Forecasts, is_covered: np.ndarray) -> tuple[Hashable, float]:
        is_known = ~np.isnan(rows.real)
        shares = 1 - (is_known & ~is_covered).sum(axis=0) / is_known.sum(axis=0).clip(1)
        return self.names[shares.argmin()], shares.min()

    def _relations(self) -> list[HeldOutCheck]:
        """Means keep orderings and, to a hundredth of the terms' scatter, sums; but no pairing."""
        dataset, rows = self.fit.dataset, self.forecasts
        values = np.hstack([self.inputs[rows.rows], rows.mean])
        table = pd.DataFrame(values, columns=dataset.columns[np.append(self.x, self.y)])
        relations: list[Relation] = []
        for each in dataset.telling_relations:
            if isinstance(each, Pairing) or not self.names.isin(each.columns).any():
                continue
            slack = 0.01 * (table.std() * pd.Series(each.coefficients).abs()).max()
            if isinstance(each, Sum):
                each = replace(each, tolerance=each.tolerance + slack)
            relations.append(each)
        return check_relations(relations, table, "predicted means")
