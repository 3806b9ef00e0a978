"""A Gaussian process for a table, in which a group has an effect and repeats cost nothing."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import blas

from plomfx.surrogates.gaussian_process import GaussianProcess
from plomfx.surrogates.observations import Observations, shuffled_groups

#: The settings are tuned on up to this many distinct rows.
_TUNING_ROWS = 450
#: The prior standard deviation of the logarithm of each length.
_LENGTH_WIDTH = 1.5
#: The least logarithm of the noise variance within the user's groups. With less, the last digits
#: of near copies would decide the slopes.
_LEAST_LABELLED_NOISE = -9


@dataclass(frozen=True)
class TableProcess(GaussianProcess):
    """Its ``rows`` are the means of the table's rows with equal inputs and groups.

    The shared noise is a group's own departure from the surface, which a point in that group
    inherits. Nothing is mirrored, so the fourth setting is the logarithm of the slopes' variance.
    With given settings, it can forecast several outputs at once.
    """

    #: The table's rows, and for each the position of its mean in ``rows``.
    table: Observations
    cells: np.ndarray
    #: Whether the groups are the user's.
    is_labelled: bool

    @classmethod
    def of(cls, table: Observations, settings: np.ndarray, is_labelled: bool) -> Self:
        cells = design_numbers(table.inputs, table.groups)
        weights = table.scales**-2.0
        totals, first = np.bincount(cells, weights), np.unique(cells, return_index=True)[1]
        sums = sparse.csr_array((weights, (cells, np.arange(len(cells))))) @ table.outputs
        means = (sums.T / totals).T if len(first) < len(cells) else table.outputs
        rows = dataclasses.replace(
            table.with_outputs(weights).take(first), outputs=means, scales=totals**-0.5
        )
        return cls(rows, settings, table, cells, is_labelled)

    def tuned_on(self, is_usable: np.ndarray) -> Self:
        """Return the process of all rows, with settings tuned anew on some of the table's."""
        is_whole = np.bincount(self.cells, ~is_usable) == 0
        some = np.isin(self.cells, some_rows(self.rows.groups, _TUNING_ROWS, is_whole))
        few = self.of(self.table.take(some), self.settings, self.is_labelled)
        return dataclasses.replace(self, settings=few.tuned(self.settings).settings)

    @property
    def noise_variance(self) -> float:
        """Between repeats."""
        return float(np.exp(self.settings[1]))

    @property
    def group_variance(self) -> float:
        return float(np.exp(self.settings[2]))

    @property
    def is_flat(self) -> bool:
        """Whether all but the trend varies by next to nothing between rows, beside the noise."""
        squares = 2 * np.sum(self.rows.inputs.var(axis=0) * self._scale**2)
        # What a plane cannot follow of a Matérn 5/2 process grows as the distance⁴, over 24.
        curved = np.exp(self.settings[0]) * min(1, squares**2 / 24)
        return bool(curved + self.group_variance < 0.02 * self.noise_variance)

    def group_means(self, queries: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return the mean at points in these groups, where −1 is a new one."""
        return np.concatenate([k @ self._dual for _, k in self._covariances(queries, groups)])

    def forecast(self, queries: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return that mean, and the variance of its error."""
        means, variances = [], []
        for x, covariances in self._covariances(queries, groups):
            means.append(covariances @ self._dual)
            variances.append(self._prior_variances(x) - self._explained(covariances.T))
        return np.concatenate(means), (np.concatenate(variances) + self.group_variance).clip(0)

    def held_out(self, whole_groups: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the ``forecast`` of each of the table's rows without it, or without its group."""
        errors, variances = self._both_held_out[int(whole_groups)]
        noise = self.noise_variance * self.rows.scales**2
        means = (self.rows.outputs - errors)[self.cells]
        variances = (variances - noise).clip(0)[self.cells]
        if whole_groups:
            return means, variances
        # The row's repeats then update that, by Bayes's rule.
        own, total = self.table.scales**-2.0, self.rows.scales[self.cells] ** -2.0
        sums = total * (self.rows.outputs[self.cells] - means).T
        sums -= own * (self.table.outputs - means).T
        gains = variances / (self.noise_variance + (total - own).clip(0) * variances)
        return means + (gains * sums * (total > own * (1 + 1e-9))).T, gains * self.noise_variance

    def signal_and_noise(self) -> tuple[np.ndarray, np.ndarray]:
        """Return those two parts of the rows' covariance. The effect of a user's group is noise."""
        signal, pairs = (
            np.array(self._prior(self.rows.inputs, self.rows.inputs)),
            self.rows.pairs[:2],
        )
        noise = np.zeros_like(signal)
        noise[pairs] = self._noise_parts[0]
        (noise if self.is_labelled else signal)[pairs] += self._noise_parts[1]
        return signal, noise

    def squares_of_repeats(self) -> np.ndarray:
        """Return each output's weighted sum of squares about the means of its repeats."""
        deviations = (self.table.outputs - self.rows.outputs[self.cells]).T / self.table.scales
        return np.vecdot(deviations, deviations)

    @cached_property
    def _both_held_out(self) -> list[tuple[np.ndarray, np.ndarray]]:
        precision = self._precision()
        variances = 1 / np.diag(precision)
        return [((self._dual.T * variances).T, variances), self._without_groups(precision)]

    def _covariances(
        self, queries: np.ndarray, groups: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        chunks = self._chunks(queries)
        for x, own in zip(chunks, np.array_split(groups, len(chunks)), strict=True):
            covariances = self._prior(x, self.rows.inputs)
            i, j = np.nonzero(own[:, None] == self.rows.groups)
            squares = ((x[i] - self.rows.inputs[j]) ** 2).sum(axis=1)
            covariances[i, j] += self.group_variance * np.exp(-squares / np.exp(self.settings[4]))
            yield x, covariances

    def _settings_prior(self) -> tuple[np.ndarray, np.ndarray, list[tuple[int, int]]]:
        means, widths, bounds = super()._settings_prior()
        means[3], widths[3], bounds[3] = -np.log(self.rows.inputs.shape[1]), 2, (-12, 7)
        widths[5:] = _LENGTH_WIDTH
        if self.is_labelled:
            bounds[1] = (_LEAST_LABELLED_NOISE, bounds[1][1])
        if not self._has_groups:
            means[2], bounds[2] = -18, (-18, -18)
        return means, widths, bounds

    @property
    def _has_groups(self) -> bool:
        return bool(self.rows.shared_groups) or len(self.cells) > len(self.rows.inputs)

    @property
    def _slope(self) -> float:
        return float(np.exp(self.settings[3]))

    @cached_property
    def _noise_parts(self) -> np.ndarray:
        i, j, squares = self.rows.pairs
        own = self.noise_variance * (i == j) * self.rows.scales[i] ** 2
        shared = self.group_variance * np.exp(-squares / np.exp(self.settings[4]))
        return np.array([own, shared, np.zeros(len(i))])

    def _scatter_of_repeats(self) -> tuple[float, int]:
        """Return their sum of squares over the noise variance, and its degrees of freedom."""
        freedom = len(self.cells) - len(self.rows.inputs)
        return float(self.squares_of_repeats()) / self.noise_variance, freedom

    def _cost(self) -> float:
        squares, freedom = self._scatter_of_repeats()
        return super()._cost() + (squares + freedom * self.settings[1]) / 2

    def _gradient(self, precision: np.ndarray) -> np.ndarray:
        gradient, x = super()._gradient(precision), self.rows.inputs
        squares, freedom = self._scatter_of_repeats()
        gradient[1] += (freedom - squares) / 2
        trace = np.sum(x * blas.dsymm(1, precision.T, x, lower=True))
        gradient[3] = self._slope * (trace - np.sum((self._dual @ x) ** 2)) / 2
        return gradient


def design_numbers(*columns: np.ndarray) -> np.ndarray:
    """Number from 0, in the order of their first rows, the distinct rows of some arrays."""
    rows = np.column_stack(columns) + 0.0
    return pd.factorize(np.array([row.tobytes() for row in rows], dtype=object))[0]


def some_rows(groups: np.ndarray, count: int, is_usable: np.ndarray | None = None) -> np.ndarray:
    """Return scattered rows, with several of each group that they touch, and many groups."""
    rows = np.random.default_rng(0).permutation(len(groups))
    rows = rows if is_usable is None else rows[is_usable[rows]]
    ranks = pd.Series(rows).groupby(groups[rows]).cumcount().to_numpy()
    most = max(5, count // len(np.unique(groups)))
    return np.sort(rows[np.lexsort([shuffled_groups(groups)[rows], ranks // most])[:count]])
