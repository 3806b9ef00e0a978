"""Checking measured rows against the runs, once, at the boundary."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.io.finite import require_finite
from plomfx.io.names import listed
from plomfx.learning.constraints.targets import Samples
from plomfx.learning.dataset import Dataset
from plomfx.surrogates import evenly_spaced

#: An update reads no more of the measured points of curves and fields, and no more rows.
MOST_POINTS, MOST_ROWS = 500, 5000
#: A cell is out of scale this many standard deviations beyond the runs, or by this factor.
_FAR = 10


@dataclass(frozen=True)
class Measured:
    """The measured cells that can update a model."""

    #: The positions of their columns in the data, in order.
    columns: np.ndarray
    #: In the user's units, with codes for levels and NaN for gaps.
    values: np.ndarray
    #: The labels of the rows.
    index: pd.Index
    #: The standard deviation of each column's noise, or NaN if it is not known.
    noise: np.ndarray
    #: Sentences about what was left out.
    notices: list[str]

    @classmethod
    def read(
        cls, targets: Sequence[Samples], dataset: Dataset, rng: np.random.Generator
    ) -> "Measured":
        """Several tables are taken as one, with gaps where a table lacks a column."""
        tables = [each.table(dataset) for each in targets]
        table = pd.concat(tables, ignore_index=len(tables) > 1)
        table = table.iloc[:, np.argsort(dataset.locate(table.columns))]
        values, columns = dataset.coded(table), dataset.locate(table.columns)
        require_finite(np.where(np.isnan(values), 0, values), table.index, table.columns)
        noise = np.fmax.reduce([each.noises(dataset)[columns] for each in targets])

        runs, notices = dataset.values[:, columns], []
        low, high = np.nanmin(runs, axis=0), np.nanmax(runs, axis=0)
        is_fixed = high - low <= 1e-12 * np.maximum(high, -low)
        differs = np.abs(values - low) > 1e-6 * np.abs(low) + 3 * np.nan_to_num(noise)
        if len(names := table.columns[is_fixed & differs.any(axis=0)]):
            notices.append(
                f"The runs do not vary in {listed(list(names))}, so the other values that were "
                "measured there cannot update them."
            )
        values[:, is_fixed] = np.nan
        is_far = _out_of_scale(values, runs, np.nan_to_num(noise))
        # A column over decades has a long tail, so its logarithm must be far out too.
        logged = np.flatnonzero(dataset.logarithmic[columns] & (low > 0))
        logs, own = np.log(runs[:, logged]), np.log(values[:, logged].clip(1e-300))
        is_far[:, logged] &= np.abs(own - np.nanmean(logs, axis=0)) > 5 * np.nanstd(logs, axis=0)
        is_far[:, np.isin(columns, list(dataset.factors))] = False
        _check_units(values, runs, is_far, np.isin(columns, dataset.scalars), table)
        # A peak may lie where no run has one, so an entry may take what its whole array does.
        for array in (x.positions for x in dataset.arrays if x.has_one_unit):
            if is_far[:, own := np.isin(columns, array)].any():
                least, most = (f(dataset.values[:, array]) for f in (np.nanmin, np.nanmax))
                slack = (most - least) / 2
                ends = (max(least - slack, least / 2) if least > 0 else least - slack, most + slack)
                is_far[:, own] &= (values[:, own] < ends[0]) | (values[:, own] > ends[1])
        if is_far.any():
            cells = [f"{table.columns[k]} in row {table.index[i]}" for i, k in np.argwhere(is_far)]
            notices.append(
                f"Measured cells far outside the runs are taken as gaps: {listed(cells)}."
            )
            values[is_far] = np.nan

        kept = np.flatnonzero(~np.isnan(values).all(axis=0))
        is_scalar = np.isin(columns[kept], dataset.scalars)
        points = kept[~is_scalar]
        kept = np.union1d(kept[is_scalar], points[evenly_spaced(len(points), MOST_POINTS)])
        if not len(rows := np.flatnonzero(~np.isnan(values[:, kept]).all(axis=1))):
            raise ValueError(
                "the measured rows have no value in any column that varies in the runs"
            )
        if len(rows) > MOST_ROWS:
            rows = np.sort(rng.choice(rows, MOST_ROWS, replace=False))
            kept = kept[~np.isnan(values[np.ix_(rows, kept)]).all(axis=0)]
        values = values[np.ix_(rows, kept)]
        return cls(columns[kept], values, table.index[rows], noise[kept], notices)


def _out_of_scale(values: np.ndarray, runs: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Mark the cells that lie far beyond the runs, or beyond them and in another decade."""
    beyond = np.maximum(values - np.nanmax(runs, axis=0), np.nanmin(runs, axis=0) - values)
    spread, sizes = np.hypot(np.nanstd(runs, axis=0), noise), np.abs(runs)
    is_small = _FAR * (np.abs(values) + 3 * noise) < np.nanmin(sizes, axis=0)
    is_large = np.abs(values) - 3 * noise > _FAR * np.nanmax(sizes, axis=0)
    return (beyond > _FAR * spread) | ((beyond > spread) & (is_small | is_large))


def _check_units(
    values: np.ndarray,
    runs: np.ndarray,
    is_far: np.ndarray,
    is_scalar: np.ndarray,
    table: pd.DataFrame,
) -> None:
    """Refuse a column, or a row's curves, that is mostly out of scale.

    Single points of a curve may well be, where the runs all but agree and the noise is larger.
    """

    def refuse(what: str, measured: np.ndarray, simulated: np.ndarray) -> ValueError:
        first, second = (f"{np.nanmin(x):.4g} to {np.nanmax(x):.4g}" for x in (measured, simulated))
        return ValueError(
            f"{what} is measured as {first}, but the runs have {second}; check its units, give "
            "its noise if that is so large, or leave it empty if its channel is dead"
        )

    is_known = ~np.isnan(values)
    for k in np.flatnonzero(is_scalar & (2 * is_far.sum(axis=0) > is_known.sum(axis=0))):
        raise refuse(repr(table.columns[k]), values[:, k], runs[:, k])
    is_known &= ~is_scalar
    # A point counts by its size, so that a curve's faint tail does not decide.
    sizes = np.nanmean(np.abs(runs), axis=0)
    centres, reach = np.nanmean(runs, axis=0), np.nanmax(np.abs(runs), axis=0)
    is_off = (is_far & is_known) @ sizes > is_known @ sizes / 2
    # Nor does a single cell, such as 9999.
    measured = np.where(is_known, np.minimum(np.abs(values), 3 * _FAR * reach), 0).sum(axis=1)
    is_off |= measured > _FAR * (is_known @ reach)
    # A curve that swings about zero stays within the runs' range when it is scaled down.
    is_off |= (is_known.sum(axis=1) >= _FAR) & (_FAR**2 * measured < is_known @ np.abs(centres))
    for i in np.flatnonzero(is_off):
        what = f"in row {table.index[i]}, the curve or field of {table.columns[is_known[i]][0]!r}"
        raise refuse(what, values[i, is_known[i]], runs[:, is_known[i]])
