"""A table's objective and constraints as functions of the design, with their errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from plomfx.design.experiments.law import Law
from plomfx.design.experiments.region import Region
from plomfx.design.experiments.rows import Experiments
from plomfx.design.failures import FailureRisk
from plomfx.design.problem import DesignProblem
from plomfx.design.space import Features
from plomfx.design.surfaces import POSTERIOR_DRAWS, made_finite
from plomfx.surrogates import Standardizer

#: A failure with no other among this many nearest rows, and a success beyond it, is bad luck.
_NEIGHBOURS = 3


@dataclass(frozen=True, eq=False)
class TableSurfaces:
    region: Region
    features: Features
    standardize: Standardizer
    #: One for each of the problem's outputs.
    laws: Sequence[Law]

    @classmethod
    def of_table(cls, rows: Experiments) -> "TableSurfaces":
        """Fit them for the region that the rows span, in which the best design is sought."""
        if not rows.can_be_fitted:
            name, count = rows.problem.outputs[rows.counts.argmin()], rows.counts.min()
            need = f"the table needs at least {rows.least} independent runs that succeeded, "
            need += (
                f"but has {count} with {name!r}." if count < rows.least else "of several designs."
            )
            raise ValueError(" ".join([need, *rows.notices]))
        return cls.fit(Region.spanned(rows), is_uneven=True)

    @classmethod
    def fit(cls, region: Region, is_uneven: bool) -> "TableSurfaces":
        """With ``is_uneven``, the scatter may vary with the design."""
        rows = region.rows
        features = Features.of(region.space.variables, rows.designs)
        inputs = features(rows.designs)
        ends = np.vstack([inputs[rows.is_measured], features(region.space.box)])
        low, span = ends.min(axis=0), np.ptp(ends, axis=0)
        standardize = Standardizer(low + span / 2, np.where(span > 0, span, 1) / np.sqrt(12))
        inputs, vagueness = _filled(standardize(inputs), rows.is_measured)
        laws = []
        for k, values in enumerate(rows.outputs.T):
            has, side = ~np.isnan(values), -rows.problem.worst_sides[0] * (k == 0)
            own = inputs[has], values[has], vagueness[has], rows.groups[has]
            laws.append(Law.fit(*own, is_uneven, side))
        return cls(region, features, standardize, laws)

    @property
    def rows(self) -> Experiments:
        return self.region.rows

    @property
    def problem(self) -> DesignProblem:
        return self.rows.problem

    @cached_property
    def marks_failures(self) -> np.ndarray:
        """Whether each row has failed, and not by bad luck among runs that succeed."""
        marks = np.zeros(len(self.rows.table), bool)
        if (failed := self.rows.is_failed[self._ended]).any():
            points = self.inputs(self.rows.designs[self._ended])
            near = KDTree(points).query(points[failed], 1 + _NEIGHBOURS)[1]
            points -= points[~failed].mean(axis=0)
            reaches = (points[failed] @ points[~failed].T).max(axis=1)
            is_outermost = (points[failed] ** 2).sum(axis=1) > reaches
            marks[self._ended[failed]] = is_outermost | (failed[near].sum(axis=1) > 1)
        return marks

    @cached_property
    def risk(self) -> FailureRisk:
        """Where experiments fail."""
        if not self.marks_failures.any():
            return FailureRisk(self.features)
        kept = (~self.rows.is_failed | self.marks_failures)[self._ended]
        return FailureRisk.fit(self.problem, self.rows.runs.iloc[self._ended[kept]])

    def failure_share(self, design: np.ndarray) -> float:
        """Return the share of experiments that fail near a design, by bad luck too."""
        return self._any_risk.share_near(design)

    def inputs(self, designs: np.ndarray) -> np.ndarray:
        return self.standardize(self.features(designs))

    def law(self, output: str) -> Law:
        return self.laws[self.problem.outputs.index(output)]

    def parts(self, designs: np.ndarray) -> np.ndarray:
        """Return what ``Law.at`` does for each output, with shape (outputs, 4, designs)."""
        inputs = self.inputs(designs)
        return np.array([law.at(inputs) for law in self.laws])

    def __call__(self, designs: np.ndarray) -> np.ndarray:
        """Return the (1 + draws, statistics, designs) values. The first is the estimate.

        The draws show each design's own error, and not how those of two designs go together.
        """
        normal = special.ndtri((np.arange(POSTERIOR_DRAWS) + 0.5) / POSTERIOR_DRAWS)
        shifts = np.column_stack([normal, np.random.default_rng(0).permutation(normal)])
        return self._shifted(self.parts(designs), np.vstack([[0, 0], shifts]))

    def ranges(self, parts: np.ndarray, errors: float) -> np.ndarray:
        """Return the estimates, and the least and greatest values within this many standard errors.

        The shape is (3, statistics, designs).
        """
        values = self._shifted(parts, errors * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]]))
        moves = (values[1:] - values[0]).reshape(2, 2, *values.shape[1:])
        below, above = moves.min(axis=1).clip(max=0), moves.max(axis=1).clip(0)
        return np.array([values[0], values[0] - np.hypot(*below), values[0] + np.hypot(*above)])

    @cached_property
    def _ended(self) -> np.ndarray:
        return np.flatnonzero(self.rows.is_complete & ~self.rows.is_pending)

    @cached_property
    def _any_risk(self) -> FailureRisk:
        return FailureRisk.fit(self.problem, self.rows.runs.iloc[self._ended])

    def _shifted(self, parts: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Return the statistics with μ and σ each off by some standard errors."""
        problem, values = self.problem, []
        for statistic, worst in zip(problem.statistics, problem.worst_sides, strict=True):
            k = problem.outputs.index(statistic.output)
            mean, error, scale, doubt = parts[k]
            location, scales = mean + shifts[:, :1] * error, scale * np.exp(shifts[:, 1:] * doubt)
            found = self.laws[k].statistic(statistic, location, scales)
            values.append(made_finite(statistic, found, worst))
        return np.stack(values, axis=1)


def _filled(inputs: np.ndarray, is_complete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fill each gap by regression on the row's other inputs, and return the variance left too."""
    inputs, vagueness, gaps = inputs.copy(), np.zeros(len(inputs)), np.isnan(inputs)
    mean = inputs[is_complete].mean(axis=0)
    centred, size = inputs[is_complete] - mean, inputs.shape[1]
    precision = np.linalg.inv((centred.T @ centred + np.eye(size)) / (len(centred) + 1))
    for row in np.flatnonzero(gaps.any(axis=1)):
        lost = gaps[row]
        covariance = np.linalg.inv(precision[lost][:, lost])
        pull = precision[lost][:, ~lost] @ (inputs[row] - mean)[~lost]
        inputs[row, lost], vagueness[row] = mean[lost] - covariance @ pull, covariance.trace()
    return inputs, vagueness
