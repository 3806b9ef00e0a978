"""What each row of a table is: measured, failed, still pending, or in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from plomfx.columns import Outlier, find_outliers
from plomfx.design.copies import without_copies
from plomfx.design.experiments.slips import drop_slips
from plomfx.design.problem import DesignProblem
from plomfx.design.space import Features, Labels
from plomfx.design.table import STAGES, checked_columns, failures_of, stages_of, with_failures
from plomfx.io.names import listed
from plomfx.runs import FAILURE, FIDELITY, planners_table, realization_groups

MOST_ROWS = 10_000


def named_rows(labels: Sequence[object] | pd.Index) -> str:
    return f"row{'s' * (len(labels) > 1)} {listed(labels)}"


def is_empty(problem: DesignProblem, table: pd.DataFrame) -> np.ndarray:
    """Return whether each row has neither an output nor a cause of failure."""
    has_none = np.isnan(_numbers(table, problem.outputs)).all(axis=1)
    return has_none & (failures_of(table) == "")


def is_proposed(table: pd.DataFrame) -> np.ndarray:
    """Return whether each row was asked for. Only a stored study fills in "mirrored"."""
    is_stored = table["mirrored"].notna() if "mirrored" in table else False
    return np.isin(stages_of(table), STAGES) & ~np.asarray(is_stored)


@dataclass(frozen=True, eq=False)
class Experiments:
    problem: DesignProblem
    #: The user's rows under their own labels, with the cause of any failure.
    table: pd.DataFrame
    #: With shape (rows, variables). A gap or an outlier is NaN.
    designs: np.ndarray
    #: With shape (rows, outputs). A gap, a failure or an outlier is NaN.
    outputs: np.ndarray
    #: The outputs' outliers that are no code for a failure, and so may be real.
    spikes: Sequence[Outlier]
    #: Sentences about the rows and cells that are not used.
    remarks: Sequence[str]

    @classmethod
    def read(cls, problem: DesignProblem, given: Any) -> "Experiments":
        table, remarks = _usable_rows(problem, checked_columns(problem, given))
        designs = problem.designs_of(table)
        designs[~np.isfinite(designs)] = np.nan
        for kind, slips in drop_slips(problem, designs, table.index, is_proposed(table)).items():
            remarks.append(f"Taken as gaps, since they {kind}: {listed(slips)}.")
        outputs = _numbers(table, problem.outputs)
        causes = np.where(np.isinf(outputs).any(axis=1), "an output is infinite", "").astype(object)
        outputs[np.isinf(outputs) | (failures_of(table) != "")[:, None]] = np.nan
        spikes = []
        for cell in _lone_outliers(problem, designs, pd.DataFrame(outputs)):
            row, name = int(cell.row), problem.outputs[cell.column]  # type: ignore[call-overload]
            outputs[row, problem.outputs.index(name)] = np.nan
            if cell.is_code:
                causes[row] = f"{name} is {cell.value:g}, which is taken as a code for a failure"
            else:
                spikes.append(Outlier(table.index[row], name, cell.value))
        outputs[causes != ""] = np.nan
        return cls(
            problem, with_failures(problem, table, causes), designs, outputs, spikes, remarks
        )

    @cached_property
    def is_failed(self) -> np.ndarray:
        return failures_of(self.table) != ""

    @cached_property
    def is_pending(self) -> np.ndarray:
        return is_empty(self.problem, self.table)

    @cached_property
    def is_complete(self) -> np.ndarray:
        """Whether a row has every variable."""
        return ~np.isnan(self.designs).any(axis=1)

    @cached_property
    def is_measured(self) -> np.ndarray:
        """Whether a row has every variable, and an output that is used."""
        return self.is_complete & ~np.isnan(self.outputs).all(axis=1)

    @cached_property
    def measured(self) -> np.ndarray:
        """The distinct designs of those rows."""
        return np.unique(self.designs[self.is_measured], axis=0)

    @cached_property
    def tried(self) -> np.ndarray:
        """The distinct designs of all rows, whatever became of them."""
        return np.unique(self.designs[self.is_complete], axis=0)

    @property
    def least(self) -> int:
        """The results that each output needs for a fit."""
        return int(np.clip(2 * self.problem.slopes + 2, 5, 10))

    @cached_property
    def counts(self) -> np.ndarray:
        """For each output, the independent results of rows that have every variable."""
        has = ~np.isnan(self.outputs) & self.is_complete[:, None]
        return np.array([len(np.unique(self.groups[rows])) for rows in has.T])

    @property
    def can_be_fitted(self) -> bool:
        return self.counts.min() >= self.least and len(self.measured) > 1

    @property
    def shows_a_way(self) -> bool:
        """Whether it can be fitted, and some designs did better than others."""
        return self.can_be_fitted and np.nanmin(self.outputs[:, 0]) < np.nanmax(self.outputs[:, 0])

    @cached_property
    def groups(self) -> np.ndarray:
        """Numbers the rows that share a realization."""
        return realization_groups(self.runs)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The rows by position, with codes for choices, and each with a stage and a realization."""
        table, problem = self.table, self.problem
        numbers, mirrored = _numbers(table, ["realization", "mirrored"]).T
        numbers = np.where(self._is_replicate, np.nan, numbers)
        unused = np.nanmin(numbers, initial=0) - 2 * np.arange(len(table), 0, -1)
        return pd.DataFrame(
            {
                **dict(zip(problem.variables, self.designs.T, strict=True)),
                **dict(zip(problem.outputs, _numbers(table, problem.outputs).T, strict=True)),
                "stage": stages_of(table),
                "realization": np.where(np.isnan(numbers), unused, numbers),
                "mirrored": mirrored == 1,
                FAILURE: failures_of(table),
            }
        )

    @cached_property
    def _is_replicate(self) -> np.ndarray:
        """Whether a row's realization is a lab's count of its repeats: 1, 2, 3 at many designs."""
        numbers = _numbers(self.table, ["realization"])[:, 0]
        is_own = ~np.isin(stages_of(self.table), STAGES) & ~np.isnan(numbers)
        count = len(np.unique(numbers[is_own]))
        is_count = count < self.least <= int(is_own.sum()) - count
        return is_own & (is_count and "mirrored" not in self.table)

    @property
    def notices(self) -> list[str]:
        """Sentences about every row that is left out, or used only in part."""
        labels, found = self.table.index, list(self.remarks)
        if self._is_replicate.any():
            found.append(
                "The column realization has so few values that it is taken to number repeats, and "
                "the rows as independent. If they share their random inputs, trust no interval."
            )
        if self.spikes:
            found.append(
                f"Left out of the fit, as outliers: {listed(self.spikes)}. Correct any slip. If "
                "such a value is real, repeat its experiment: two that agree are used."
            )
        if self.is_pending.any():
            found.append(
                f"Pending, since they have no outputs yet: {named_rows(labels[self.is_pending])}. "
                f"If one has failed, give its cause in a column named {FAILURE}."
            )
        if self.is_failed.any():
            causes = self.table[FAILURE][self.is_failed]
            cases = (f"{named_rows(x.index)} ({cause:.80})" for cause, x in causes.groupby(causes))
            found.append(f"Failed: {listed(cases)}. The values describe the runs that succeed.")
        has_gap = ~self.is_complete | np.isnan(_numbers(self.table, self.problem.outputs)).any(
            axis=1
        )
        if (rows := has_gap & ~self.is_pending & ~self.is_failed).any():
            found.append(f"Used in part, since they have gaps: {named_rows(labels[rows])}.")
        return found


def _numbers(table: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Return some columns, with NaN for all that is no number."""
    found = np.full((len(table), len(names)), np.nan)
    for k, name in enumerate(names):
        if name in table:
            found[:, k] = pd.to_numeric(table[name].to_numpy(), errors="coerce")
    return found


def _usable_rows(problem: DesignProblem, table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Leave out a cheap model's rows, those with a text that is no choice, and copies."""
    remarks = []
    may_be_cheap = FIDELITY in table or any(" " in stage for stage in stages_of(table))
    if may_be_cheap and (is_cheap := planners_table(table)[FIDELITY] > 0).any():
        table = table[~is_cheap]
        remarks.append(f"Left out {is_cheap.sum():,} runs of a cheap model.")
    for each in (x for x in problem.space.variables if isinstance(x, Labels)):
        column = table[each.name]
        if (is_other := column.notna() & np.isnan(each.codes(column))).any():
            table = table[~is_other]
            remarks.append(
                f"Left out {named_rows(column.index[is_other])}, since {each.name} is none of its "
                f"choices there, but {listed(map(repr, column[is_other].unique().tolist()))}."
            )
    if len(table) > MOST_ROWS:
        raise ValueError(f"the table has {len(table):,} rows; the limit is {MOST_ROWS:,}")
    outputs = _numbers(table, problem.outputs)
    values = np.hstack([problem.space.codes(table), outputs])[~np.isnan(outputs).all(axis=1)]
    if len({row.tobytes() for row in values}) == len(values):
        return table, remarks
    if len(copies := table.index.difference((kept := without_copies(problem, table)).index)):
        remarks.append(f"Counted once, as copies of earlier rows: {named_rows(copies)}.")
    return kept, remarks


def _lone_outliers(
    problem: DesignProblem, designs: np.ndarray, outputs: pd.DataFrame
) -> list[Outlier]:
    """Return the codes, and the outliers that the nearest row does not bear out.

    Two such values side by side are a real peak, or a real cliff.
    """
    # Outputs do not vouch for each other, since one may be computed from another's slip.
    if not (cells := [cell for k in outputs for cell in find_outliers(outputs[[k]])]):
        return []
    points = Features.of(problem.space.variables, designs).unit(designs)
    points, lone = np.nan_to_num(points, nan=0.5), []
    for k, column in outputs.items():
        own, rows = [x for x in cells if x.column == k], column.dropna().index.to_numpy()
        middle, tree = column.median(), KDTree(points[rows])
        sides = {x.row: x.value > middle for x in own if not x.is_code}
        for cell in own:
            near = next(x for x in rows[tree.query(points[cell.row], 2)[1]] if x != cell.row)  # type: ignore[call-overload]
            if cell.is_code or sides.get(near) != sides[cell.row]:
                lone.append(cell)
    return lone
