"""Fitting the laws of a table's columns given others, each once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plomfx.io.names import look_up
from plomfx.learning.conditionals.learned_set import KERNEL_METHOD, LearnedSet
from plomfx.learning.curves.branches import Branches, find_branches
from plomfx.learning.curves.law import ArrayRoles, CurveLaw
from plomfx.learning.dataset import MIN_ROWS, Dataset
from plomfx.learning.supports import Support, Supports
from plomfx.surrogates import (
    SEPARATE_OUTPUTS,
    SURROGATES,
    Coverage,
    OutputLaw,
    TableRows,
    Values,
    design_numbers,
    held_out_rows,
    plausible_fills,
)

#: Outputs, and the law that they share.
Member = tuple[np.ndarray, OutputLaw]

#: These methods can serve many outputs with one law.
_SHARING = ("auto", "gaussian_process", "local_polynomial", "kernel_mean")


@dataclass
class TableLaws:
    """Inputs and outputs are positions of the ``dataset``'s columns."""

    dataset: Dataset
    supports: Supports
    declared: Mapping[int, Support]
    #: The sets of dependent rows: those with one label, and repeated rows.
    groups: np.ndarray
    #: Returns rows learned from all real rows or, for a trial, without the held-out fifth.
    learn: Callable[[bool], np.ndarray] | None = None
    #: The rows of the kernel conditionals, and the latest of those.
    learned_set: LearnedSet | None = None
    kernel_laws: dict[Any, Any] = field(default_factory=dict)
    _rows: dict[bytes, TableRows] = field(default_factory=dict)
    _laws: dict[tuple[str, bytes, bytes], OutputLaw] = field(default_factory=dict)
    _coverages: dict[tuple[bytes, bytes], Coverage] = field(default_factory=dict)

    def members(self, inputs: np.ndarray, outputs: np.ndarray, method: str) -> list[Member]:
        """Each output has a law of its own, unless they are as many as the points of a curve."""
        look_up({"auto": None, KERNEL_METHOD: None, **SURROGATES}, method, "method")
        shared = self._shared(outputs) if method in _SHARING else outputs[:0]
        members: list[Member] = []
        for k in np.setdiff1d(outputs, shared)[:, None]:
            if (key := (method, inputs.tobytes(), k.tobytes())) not in self._laws:
                self._laws[key] = self._fit(inputs, int(k[0]), method)
            members.append((k, self._laws[key]))
        if len(shared):
            if (key := (method, inputs.tobytes(), shared.tobytes())) not in self._laws:
                self._laws[key] = self._fit_many(inputs, shared, method)
            members.append((shared, self._laws[key]))
        return members

    def rows(self, inputs: np.ndarray) -> TableRows:
        """With no inputs, the rows have one that is constant."""
        if (key := inputs.tobytes()) not in self._rows:
            factors = self.dataset.factors
            own = {i: factors[k] for i, k in enumerate(inputs) if k in factors}
            labels = self.groups if self._has_labels else None
            self._rows[key] = TableRows.of(
                at_least_one(self.dataset.values[:, inputs]), own, labels
            )
        return self._rows[key]

    def coverage(self, inputs: np.ndarray, used: np.ndarray) -> Coverage:
        if (key := (inputs.tobytes(), used.tobytes())) not in self._coverages:
            self._coverages[key] = Coverage.of(self.rows(inputs).take(used))
        return self._coverages[key]

    def known_outputs(self, inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Return a copy of the outputs, with gaps in the rows that have none of the inputs."""
        values, names = self.dataset.values.take(outputs, axis=1), self.dataset.columns
        values[np.isnan(self.rows(inputs).inputs).all(axis=1)] = np.nan
        for k in outputs[np.isnan(values).all(axis=0)]:
            raise ValueError(f"no row has both {names[k]!r} and one of {list(names[inputs])}")
        return values

    @property
    def is_published(self) -> bool:
        return bool(self.learned_set and self.learned_set.is_published)

    def over(self, learned: np.ndarray, effective_rows: float) -> "TableLaws":
        """Return the laws of other learned rows, such as a posterior's.

        They are worth so many independent real rows, for which as many of their own stand in.
        """
        count = min(max(round(effective_rows), MIN_ROWS), len(learned))
        some = np.random.default_rng(0).permutation(len(learned))[:count]
        dataset = replace(self.dataset, values=learned[some], index=pd.RangeIndex(count))
        rows = LearnedSet(self.is_published, len(learned), None, learned)
        return TableLaws(dataset, self.supports, self.declared, np.arange(count), None, rows)

    def _fit(self, inputs: np.ndarray, k: int, method: str) -> OutputLaw:
        supports, declared = self.supports, self.declared.get(k)
        values = Values(
            supports.low[[k]],
            supports.high[[k]],
            supports.step[[k]] > 0,
            has_levels=bool(supports.levels[k]),
            only_levels=bool(declared and declared.levels),
            stays_whole=bool(declared and declared.integer),
            may_have_atoms=declared != Support(),
        )
        output = self.known_outputs(inputs, np.array([k]))[:, 0]
        output[self._copies(self.dataset.values[:, k]) & (not values.only_levels)] = np.nan

        def learn(is_trial: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            assert self.learn
            learned = self.learn(is_trial)
            return at_least_one(learned[:, inputs]), learned[:, k], held_out_rows(self.groups)

        own = learn if self.learn else None
        return OutputLaw.fit(self.rows(inputs), output, values, method, own)

    def _fit_many(self, inputs: np.ndarray, outputs: np.ndarray, method: str) -> OutputLaw:
        """A gap in a curve takes the value of the most similar curve."""
        rows, supports = self.rows(inputs), self.supports.take(outputs)
        used = np.flatnonzero(~self._is_repeat & ~np.isnan(rows.inputs).all(axis=1))
        curves = self.dataset.values[np.ix_(used, outputs)]
        if np.isnan(curves).any():
            scaled = (curves - np.nanmean(curves, axis=0)) / (np.nanstd(curves, axis=0) + 1e-300)
            curves = plausible_fills(curves, scaled, 1)[0]
        values = Values.of_entries(curves, supports.low, supports.high, supports.step > 0)
        arrays = [
            replace(each, positions=np.flatnonzero(np.isin(outputs, each.positions)))
            for each in self.dataset.arrays
        ]
        roles, rows = ArrayRoles(arrays, np.isin(inputs, self._entries)), rows.take(used)
        law: CurveLaw | Branches
        if (branches := find_branches(rows, curves, roles)) is None:
            law = CurveLaw.fit(rows, curves, roles, method)
        else:
            law = Branches.fit(rows, curves, branches, roles, method)
        return OutputLaw(used, used, values, np.empty(0), None, law)

    def _shared(self, outputs: np.ndarray) -> np.ndarray:
        if len(outputs) <= SEPARATE_OUTPUTS:
            return outputs[:0]
        supports = self.supports.take(outputs)
        is_sparse = np.isnan(self.dataset.values).mean(axis=0)[outputs] > 0.2
        is_discrete = supports.levels | np.isfinite(supports.atom)
        is_apart = np.isin(outputs, list(self.dataset.factors)) | is_sparse
        for more in (is_discrete, np.isin(outputs, self.dataset.scalars)):
            if (
                np.sum(is_apart | (more := more & ~np.isin(outputs, self._entries)))
                <= SEPARATE_OUTPUTS
            ):
                is_apart |= more
        return outputs[~is_apart] if np.sum(~is_apart) > SEPARATE_OUTPUTS else outputs[:0]

    def _copies(self, output: np.ndarray) -> np.ndarray:
        """Mark the repeated rows whose output has too many digits to have come twice."""
        values = pd.Series(output[~self._is_repeat & (output != 0)]).dropna()
        single = values[~values.duplicated(keep=False)]
        return self._is_repeat & np.isin(output, single) & (len(single) >= 0.5 * len(values))

    @cached_property
    def _entries(self) -> np.ndarray:
        """The positions of the columns that are in arrays."""
        return np.concatenate([[], *(each.positions for each in self.dataset.arrays)])

    @cached_property
    def _is_repeat(self) -> np.ndarray:
        return pd.Index(design_numbers(self.dataset.values)).duplicated()

    @cached_property
    def _has_labels(self) -> bool:
        return len(np.unique(self.groups)) < np.sum(~self._is_repeat)


def at_least_one(columns: np.ndarray) -> np.ndarray:
    """Return the columns, or one of zeros if there are none."""
    return columns if columns.shape[1] else np.zeros((len(columns), 1))
