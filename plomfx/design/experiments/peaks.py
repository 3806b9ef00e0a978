"""Results that are too good to be believed from one row: slips, or else discoveries."""

from dataclasses import replace
from typing import Any

import numpy as np

from plomfx.columns import Outlier
from plomfx.design.experiments.region import Region
from plomfx.design.experiments.rows import Experiments
from plomfx.design.experiments.surfaces import TableSurfaces
from plomfx.design.problem import DesignProblem

_LEAST_ROWS = 20
#: A suspect lies this share of the others' range beyond them,
_GAP = 0.3
#: and this many standard deviations from where surfaces that predict this share put it.
_DEVIATIONS, _EXPLAINED = 6, 0.7


def read_experiments(problem: DesignProblem, table: Any) -> Experiments:
    """Also set aside the best results that the other rows clearly contradict.

    A lost digit, or a zero for a failed test, lies too near the rest to be an outlier of its
    column, and would yet become the optimum. A row in the place that the others expect to be best
    is believed, and so are two side by side.
    """
    rows = Experiments.read(problem, table)
    if not len(suspects := _suspects(rows)):
        return rows
    outputs, side = rows.outputs.copy(), problem.worst_sides[0]
    outputs[suspects, 0] = np.nan
    if not (others := replace(rows, outputs=outputs)).can_be_fitted:
        return rows
    surfaces = TableSurfaces.fit(Region.of(others, only_sums=True), is_uneven=False)
    law, values = surfaces.laws[0], rows.outputs[suspects, 0]
    inputs, every = surfaces.inputs(rows.designs[suspects]), surfaces.inputs(rows.designs)
    mean, error, scale, _ = law.at(inputs)
    scaled = np.log(values.clip(1e-300)) if law.is_logged else values
    is_false = np.abs(scaled - mean) > _DEVIATIONS * np.hypot(error, scale * law.shapes.std())
    expected = np.exp(mean) if law.is_logged else mean
    is_false &= (side * expected > np.quantile(side * law.values, 0.1)) & (
        law.explained > _EXPLAINED
    )
    distances = np.linalg.norm(inputs[:, None] - every, axis=2)
    distances[:, np.isnan(rows.outputs[:, 0]) | ~rows.is_complete] = np.inf
    distances[np.arange(len(suspects)), suspects] = np.inf
    is_false &= ~np.isin(distances.argmin(axis=1), suspects)
    outputs[suspects, 0] = np.where(is_false, np.nan, values)
    labels, name = rows.table.index[suspects[is_false]], problem.outputs[0]
    found = [Outlier(row, name, x) for row, x in zip(labels, values[is_false], strict=True)]
    return replace(rows, outputs=outputs, spikes=[*rows.spikes, *found])


def doubted_rows(rows: Experiments) -> np.ndarray:
    """Return the positions of the rows whose outlier would be the best result, if it were real."""
    problem, known = rows.problem, rows.outputs[:, 0]
    side = problem.worst_sides[0]
    best = np.nanmin(side * known, initial=np.inf)
    labels = [
        x.row for x in rows.spikes if x.column == problem.outputs[0] and side * x.value < best
    ]
    return np.flatnonzero(rows.table.index.isin(labels) & rows.is_complete)


def given_the_benefit(rows: Experiments) -> Experiments:
    """Let each of those rows tie with the best one, so that the designs near it get a chance."""
    if not len(doubted := doubted_rows(rows)):
        return rows
    outputs, side = rows.outputs.copy(), rows.problem.worst_sides[0]
    outputs[doubted, 0] = side * np.nanmin(side * outputs[:, 0])
    return replace(rows, outputs=outputs)


def _suspects(rows: Experiments) -> np.ndarray:
    """Return the positions of the few best results that a gap parts from the others."""
    known = np.flatnonzero(rows.is_complete & ~np.isnan(rows.outputs[:, 0]))
    costs = rows.problem.worst_sides[0] * rows.outputs[known, 0]
    order = costs.argsort(kind="stable")
    for count in range(max(2, len(known) // 20), 0, -1) if len(known) >= _LEAST_ROWS else ():
        last, first, worst = costs[order[[count - 1, count, -1]]]
        if first - last > _GAP * (worst - first) > 0:
            return known[order[:count]]
    return known[:0]
