"""The mean of a table's output as a function of its inputs, with that mean's error."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from plomfx.columns import is_logarithmic
from plomfx.io.names import look_up
from plomfx.surrogates.contest import SURROGATES
from plomfx.surrogates.gaussian_process import GaussianProcess
from plomfx.surrogates.local_polynomial import KernelMean, LocalPolynomial
from plomfx.surrogates.observations import Observations, Standardizer
from plomfx.surrogates.selection import clearly_lower
from plomfx.surrogates.smoother import Smoother
from plomfx.surrogates.surrogate import ErrorDraws, Surrogate
from plomfx.surrogates.tables.features import Features
from plomfx.surrogates.tables.process import TableProcess, design_numbers, some_rows
from plomfx.surrogates.tables.rows import TableRows
from plomfx.surrogates.tables.shared_process import SharedProcess, shared_processes, tuned_kernels

#: Scales are compared on this many rows.
_SCREENING_ROWS = 150
#: With more designs than the first number, a plane replaces a process that is as good as one.
#: With more than the second, local polynomials do.
_FEW_DESIGNS, _MOST_DESIGNS = 2000, 5000
#: Past this many, local polynomials serve the many entries of a curve or a field.
_MOST_SHARED_DESIGNS = 600
#: The log likelihood by which other scales must beat those that the columns suggest.
_EVIDENCE = 3
_LEAST_GROUPS = 5


class Model(Protocol):
    """What a surface asks of a surrogate. ``TableProcess`` describes the methods."""

    @property
    def noise_variance(self) -> float | np.ndarray: ...
    @property
    def group_variance(self) -> float: ...
    def group_means(self, queries: np.ndarray, groups: np.ndarray) -> np.ndarray: ...
    def forecast(
        self, queries: np.ndarray, groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]: ...
    def held_out(self, whole_groups: bool) -> tuple[np.ndarray, np.ndarray]: ...
    def error_draws(self, count: int, rng: np.random.Generator) -> ErrorDraws: ...


@dataclass(frozen=True)
class Surface:
    """The mean of an output, or of its logarithm, which the data choose between.

    Points are in the user's units, with factors as codes. For example::

        surface = Surface.fit(TableRows.of(inputs, factors), output)
        mean, error = surface.forecast(points)
    """

    #: The rows that have the output, and the output or its logarithm there.
    rows: TableRows
    values: np.ndarray
    is_logged: bool
    features: Features
    units: Standardizer
    model: Model
    #: Each row's noise relative to the others'. Gaps in its inputs raise it.
    scales: np.ndarray

    @classmethod
    def fit(
        cls, rows: TableRows, output: np.ndarray, method: str = "auto", may_log: bool = True
    ) -> "Surface":
        """Fit one output, which may have gaps. ``method`` is "auto" or a name in ``SURROGATES``."""
        known = np.flatnonzero(~np.isnan(output))
        rows, output = rows.take(known), output[known]
        screened = _best_scales(rows, output, may_log)
        features, is_logged = screened.features, screened.is_logged
        values = np.log(output) if is_logged else output
        table = Observations.of(rows.encoded(features), screened.units(values), rows.groups)
        if rows.has_gaps.any():
            means = [screened.model.group_means(features(x), rows.groups) for x in rows.fills]
            unexplained = np.mean(
                (screened.units(screened.values) - screened.model.held_out(False)[0]) ** 2
            )
            doubt = 2 * np.var(means, axis=0, ddof=1) + rows.has_gaps * unexplained / 2
            table = dataclasses.replace(
                table, scales=np.sqrt(1 + doubt / screened.model.noise_variance)
            )
        assert isinstance(screened.model, TableProcess)
        model = _best_model(table, screened.model, method)
        return cls(rows, values, is_logged, features, screened.units, model, table.scales)

    @property
    def noise_variance(self) -> np.ndarray:
        """The variance of a new row about the true mean."""
        shared = self.model.group_variance * (self.rows.found is None)
        return (self.model.noise_variance + shared) * self.units.scale**2

    @property
    def lengths(self) -> np.ndarray:
        """How far along each feature the mean stays alike. Only a process tells them apart."""
        if isinstance(self.model, TableProcess):
            return np.exp(self.model.settings[5:])
        return np.full(self.features(self.rows.inputs[:1]).shape[1], 2.0)

    @property
    def is_exact(self) -> bool:
        """Whether nearly all held-out rows lie on it, to a hundredth of the output's spread."""
        misses = self.values - self.held_out(whole_groups=False)[0]
        return bool(np.quantile(np.abs(misses), 0.9) < 0.01 * self.values.std())

    def mean(self, points: np.ndarray) -> np.ndarray:
        means = self.model.group_means(self.features(points), self.rows.groups_of(points))
        return self.units.restore(means)

    def forecast(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and its standard error, which grows away from the rows."""
        return self._restored(
            *self.model.forecast(self.features(points), self.rows.groups_of(points))
        )

    def held_out(self, whole_groups: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's ``forecast`` from the other rows, or from the other groups."""
        return self._restored(*self.model.held_out(whole_groups))

    def _restored(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shared = self.model.group_variance * (self.rows.found is None)
        return self.units.restore(means), self.units.scale * np.sqrt((variances - shared).clip(0))


@dataclass(frozen=True)
class _Plain:
    """A surrogate that knows of groups only as what to hold out."""

    surrogate: Surrogate
    group_variance = 0.0

    @property
    def noise_variance(self) -> np.ndarray:
        return np.mean(self.surrogate.held_out_errors**2, axis=0)

    def group_means(self, queries: np.ndarray, groups: np.ndarray) -> np.ndarray:
        return self.surrogate.mean(queries)

    def forecast(self, queries: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.surrogate.mean(queries), self.surrogate.error(queries) ** 2

    def held_out(self, whole_groups: bool) -> tuple[np.ndarray, np.ndarray]:
        errors = self.surrogate.held_out_errors
        return self.surrogate.rows.outputs - errors, np.zeros_like(errors)

    def error_draws(self, count: int, rng: np.random.Generator) -> ErrorDraws:
        return self.surrogate.error_draws(count, rng)


ManyOutputs = SharedProcess | _Plain


def many_models(
    leading: Observations, is_labelled: bool, method: str
) -> Callable[[np.ndarray], list[tuple[np.ndarray, ManyOutputs]]]:
    """Return what fits surrogates to many centred outputs, and gives each with its positions.

    The outputs of ``leading`` are typical of those.
    """
    designs = design_numbers(leading.inputs, leading.groups).max() + 1
    if method == "gaussian_process" or (method == "auto" and designs <= _MOST_SHARED_DESIGNS):
        GaussianProcess.check_size(designs)
        kernels = tuned_kernels(leading, is_labelled)
        return lambda outputs: [*shared_processes(leading.with_outputs(outputs), kernels)]

    def local(outputs: np.ndarray) -> list[tuple[np.ndarray, ManyOutputs]]:
        kind = KernelMean if method == "kernel_mean" else LocalPolynomial
        table = _independent(leading)
        ((_, tuned),) = kind.fit_all(
            table.with_outputs(outputs / (outputs.std(axis=0) + 1e-300)), pooled=True
        )
        return [(np.arange(outputs.shape[1]), _Plain(tuned.refit(table.with_outputs(outputs))))]

    return local


def _best_scales(rows: TableRows, output: np.ndarray, may_log: bool) -> Surface:
    """Compare logarithms of inputs and output by the likelihood of some rows, and return its fit.

    All positive inputs are tried as logarithms along with the output, as a power law has them.
    """
    suggested = Features.fit(rows.inputs, rows.factors)
    is_positive = ~(rows.inputs <= 0).any(axis=0) & (suggested.axes is None)
    choices = [(suggested.is_logged, False), (np.zeros_like(is_positive), False)]
    if may_log and 0 < 1.5 * output.min() < output.max():
        choices += [(suggested.is_logged, True), (suggested.is_logged | is_positive, True)]
    is_usable = ~rows.has_gaps if np.sum(~rows.has_gaps) >= min(20, 0.6 * len(rows)) else None
    some = some_rows(rows.groups, _SCREENING_ROWS, is_usable)
    best: dict[tuple[bytes, bool], tuple[float, Surface]] = {}
    for logged_inputs, is_logged in choices:
        if (key := (logged_inputs.tobytes(), is_logged)) in best:
            continue
        features = Features.fit(rows.inputs, rows.factors, logged_inputs) if best else suggested
        values = np.log(output) if is_logged else output
        units, few = Standardizer.fit(values), rows.take(some)
        table = Observations.of(few.encoded(features), units(values[some]), few.groups)
        process = TableProcess.of(table, np.empty(0), rows.found is None).tuned()
        cost = process.cost() + len(some) * np.log(units.scale) + is_logged * values[some].sum()
        cost += _EVIDENCE * (is_logged != (may_log and is_logarithmic(output)))
        cost += _EVIDENCE * (logged_inputs != suggested.is_logged).any() * (not is_logged)
        best[key] = (
            cost,
            Surface(few, values[some], is_logged, features, units, process, table.scales),
        )
    return min(best.values(), key=lambda each: each[0])[1]


def _best_model(table: Observations, screened: TableProcess, method: str) -> Model:
    """Return the surrogate that ``method`` names, or the one with the least held-out errors."""
    designs, plain = design_numbers(table.inputs, table.groups), _independent(table)
    count = designs.max() + 1

    def process() -> TableProcess:
        GaussianProcess.check_size(count)
        if len(screened.cells) == len(designs):
            return screened
        whole = TableProcess.of(table, screened.settings, screened.is_labelled)
        return whole.tuned_on(np.ones(len(designs), bool))

    def squares(model: Model) -> np.ndarray:
        return (table.outputs - model.held_out(plain.groups.max() + 1 < len(designs))[0]) ** 2

    if method != "auto":
        kind = look_up(SURROGATES, method, "surrogate")
        return process() if kind is GaussianProcess else _Plain(kind.fit(plain))
    best: Model = process() if count <= _MOST_DESIGNS else _Plain(LocalPolynomial.fit(plain))
    if isinstance(best, TableProcess) and count > _FEW_DESIGNS and best.is_flat:
        best = _Plain(LocalPolynomial(plain, Smoother(1, (np.inf,) * plain.inputs.shape[1])))
    for kind in SURROGATES.values():
        if kind not in (GaussianProcess, LocalPolynomial) and kind.competes(plain, False):
            challenger = _Plain(kind.fit(plain))
            if clearly_lower(squares(challenger), squares(best), kind.required_lead):
                best = challenger
    return best


def _independent(table: Observations) -> Observations:
    """Number the groups from 0, or take each row as one if they are too few to hold out."""
    groups = pd.factorize(table.groups)[0]
    enough = groups.max() + 1 >= _LEAST_GROUPS
    return dataclasses.replace(table, groups=groups if enough else np.arange(len(groups)))
